//! `filter`, and the calls that map to one RPC each.

use std::time::{Duration, UNIX_EPOCH};

use dedup_oracle::client::{Verdict::*, *};

use super::support::*;

#[tokio::test]
async fn filter_by_gives_back_the_callers_own_items() {
    let (_server, client) = start(&[]);
    let rows = [(1, "a"), (2, "b"), (3, "b")];
    assert_eq!(client.filter_by(USER, rows, |row| row.1).await.unwrap(), [(1, "a"), (2, "b")]);
}

#[tokio::test]
async fn two_steps_by_hand() {
    let (server, client) = start(&[]);
    let (a, b) = (Items::texts(["a"]), Items::texts(["b"]));
    let request = ReserveRequest::new(USER, Items::texts(["a", "b"])).lease(HOUR);
    let id = client.check_and_reserve(&request).await.unwrap().id;
    assert_eq!(verdicts(&client, &["a", "b", "a"]).await, [Pending, Pending, Repeated]);

    assert_eq!(client.commit(USER, &a, "other", &[]).await.unwrap(), [CommitOutcome::Lost]);
    let outcomes = client.commit(USER, &a, &id, &["row".into()]).await.unwrap();
    assert_eq!(outcomes, [CommitOutcome::Committed]);
    assert_eq!(client.release(USER, &b, &id).await.unwrap(), [true]);
    assert_eq!(client.commit(USER, &b, &id, &[]).await.unwrap(), [CommitOutcome::Expired]);

    let by_hash = Items::hashes([content_hash("a").to_uppercase()]);
    let mut found = client.check_with_originals(USER, &by_hash).await.unwrap();
    let original = found.decisions.remove(0).original.unwrap();
    assert_eq!(original.receipt, "row");
    assert_eq!(original.record_time, UNIX_EPOCH + Duration::from_millis(server.clock().now_ms()));

    assert_eq!(client.forget_if(USER, &a, &["wrong".into()]).await.unwrap(), [false]);
    let no_receipts = client.forget_if(USER, &a, &[]).await.unwrap_err();
    assert_eq!(no_receipts.reason(), Some("RECEIPT_COUNT_MISMATCH"));
    assert_eq!(client.forget(USER, &a).await.unwrap(), [true]);
}

#[tokio::test]
async fn imports_counts_and_forgets_a_user() {
    let (server, client) = start(&["--window", "2h"]);
    let now = UNIX_EPOCH + Duration::from_millis(server.clock().now_ms());
    let record = |text: &String| Record::new(content_hash(text), now - HOUR);
    let mut records: Vec<_> = numbered(10_001).iter().map(record).collect();
    records.push(Record::new(content_hash("old"), now - 3 * HOUR));
    let counts = client.import_records(USER, &records).await.unwrap();
    assert_eq!((counts.imported, counts.skipped), (10_001, 1));
    client.with_namespace("other").filter(USER, ["a", "a"]).await.unwrap();

    let stats = client.get_stats(None, Namespaces::All).await.unwrap();
    assert_eq!((stats.entry_count, stats.window, stats.mode), (10_002, 2 * HOUR, Mode::Enforce));
    assert_eq!((stats.verdict_counts.new, stats.verdict_counts.repeated), (1, 1));
    assert_eq!(client.forget_user(USER, Namespaces::Current).await.unwrap(), 10_001);
    assert_eq!(client.forget_user(USER, Namespaces::All).await.unwrap(), 1);
}

#[tokio::test]
async fn a_window_shortens_the_servers_and_a_cut_is_logged_once() {
    let ((server, client), log) = (start(&["--window", "3h"]), Log::capture());
    client.filter(USER, ["a"]).await.unwrap();
    server.clock().advance(2 * HOUR);
    assert_eq!(verdicts(&client.with_window(HOUR), &["a"]).await, [New]);
    for _ in 0..2 {
        let found = client.with_window(9 * HOUR).check(USER, &Items::texts(["a"])).await.unwrap();
        assert_eq!((found.decisions[0].verdict, found.applied_window), (Duplicate, Some(3 * HOUR)));
    }
    assert_eq!(log.count("cut the window"), 1);
}

#[tokio::test]
async fn a_bad_item_late_in_a_split_batch_is_named_and_changes_nothing() {
    let (_server, client) = start(&[]);
    let mut texts = numbered(10_001);
    let mut hashes: Vec<_> = texts.iter().map(|text| content_hash(text)).collect();
    texts.push(String::new());
    hashes.push("a secret".into());
    for (items, reason) in
        [(Items::texts(texts), "TEXT_EMPTY"), (Items::hashes(hashes), "HASH_INVALID")]
    {
        let error = client.check_and_reserve(&ReserveRequest::new(USER, items)).await.unwrap_err();
        assert_eq!((error.kind(), error.reason()), (ErrorKind::InvalidArgument, Some(reason)));
        assert!(error.to_string().contains("[10001]") && !error.to_string().contains("secret"));
    }
    assert_eq!(client.get_stats(None, Namespaces::All).await.unwrap().verdict_counts.new, 0);
}
