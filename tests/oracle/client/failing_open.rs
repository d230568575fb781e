//! Outages and refusals.

use std::time::Duration;

use dedup_oracle::client::{Verdict::*, *};

use super::support::*;

const SHORT: Duration = Duration::from_millis(50);

#[tokio::test]
async fn a_strict_client_returns_the_outage_and_writes_nothing() {
    let ((_socket, refusing), (_listener, silent)) = (refusing_port(), silent_port());
    for (settings, kind) in [
        (builder(refusing), ErrorKind::Unavailable),
        (builder(silent).timeout(SHORT), ErrorKind::Timeout),
    ] {
        let (client, store) = (settings.strict(true).build().unwrap(), Store::default());
        assert_eq!(client.filter(USER, ["a"]).await.unwrap_err().kind(), kind);
        let error = client.guard(USER, &["a"]).run(|it| store.write(it)).await.unwrap_err();
        assert_eq!((error.kind(), store.rows().len(), client.fail_open_count()), (kind, 0, 0));
    }
}

#[tokio::test]
async fn a_wrong_token_writes_logs_the_cause_once_and_counts_every_call() {
    let ((server, _), log) = (start(&["--token", "the-right-long-token"]), Log::capture());
    let client = builder(server.address()).token("the-wrong-long-token").build().unwrap();
    for _ in 0..4 {
        assert_eq!(client.filter(USER, ["private"]).await.unwrap(), ["private"]);
    }
    assert_eq!(client.fail_open_count(), 4);
    assert_eq!((log.count("failing open"), log.count("TOKEN_INVALID")), (1, 1));
    assert_eq!(log.count("long-token") + log.count("private"), 0);
    let refusal = client.with_strict(true).filter(USER, ["a"]).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Unauthenticated, "a refusal must not open the breaker");
}

#[tokio::test]
async fn a_failed_later_part_is_undone_if_strict_and_kept_if_not() {
    let (_server, client) = start(&["--max-entries-per-user", "10001"]);
    let texts = numbered(10_005);
    client.filter(USER, [&texts[0]]).await.unwrap();

    let error = client.with_strict(true).filter(USER, &texts).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ResourceExhausted);
    assert_eq!(verdicts(&client, &texts[..2]).await, [Duplicate, New]);
    client.check_and_reserve(&ReserveRequest::new(USER, Items::texts(&texts))).await.unwrap_err();
    assert_eq!(verdicts(&client, &texts[..2]).await, [Duplicate, New]);

    assert!(client.filter(USER, &texts).await.unwrap().into_iter().eq(&texts[1..]));
    assert_eq!(client.fail_open_count(), 1);
}
