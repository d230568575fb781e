//! Futures and streams that are dropped.

use std::{future::pending, time::Duration};

use dedup_oracle::client::{Verdict::*, *};
use futures_util::{FutureExt, poll};

use super::support::*;

#[tokio::test]
async fn a_call_that_is_dropped_in_the_queue_is_never_sent() {
    let (_server, client) = start(&[]);
    let request = ReserveRequest::new(USER, Items::texts(["a"]));
    assert!(client.check_and_reserve(&request).now_or_never().is_none());
    assert_eq!(verdicts(&client, &["a"]).await, [New]);
    assert_eq!(client.get_stats(None, Namespaces::All).await.unwrap().verdict_counts.new, 0);
}

#[tokio::test]
async fn the_retry_of_a_dropped_filter_keeps_its_items() {
    let (_server, client) = start(&[]);
    // A strict call is polled once to reserve, and once more to commit.
    for (text, strict, states) in
        [("a", false, &[Duplicate][..]), ("b", true, &[Pending, Duplicate])]
    {
        let client = client.with_strict(strict);
        let mut call = Box::pin(client.filter(USER, [text]));
        for &state in states {
            assert!(poll!(&mut call).is_pending());
            eventually("it arrives", async || verdicts(&client, &[text]).await == [state]).await;
            wait_for_replies(&client).await;
        }
        drop(call);
        assert_eq!(client.filter(USER, [text]).await.unwrap(), [text]);
        assert_eq!(verdicts(&client, &[text]).await, [Duplicate]);
    }
}

#[tokio::test]
async fn a_guard_that_is_dropped_in_its_write_commits_what_it_settled() {
    let (_server, client) = start(&[]);
    let (started, has_started) = tokio::sync::oneshot::channel();
    let mut started = Some(started);
    let write = client.guard(USER, &["a", "b"]).lease(HOUR).run(|mut claims| {
        claims.remove(0).commit("1");
        started.take().unwrap().send(()).unwrap();
        pending()
    });
    tokio::select! {
        _ = write => unreachable!(),
        _ = has_started => {}
    }
    let settled = async || verdicts(&client, &["a", "b"]).await == [Duplicate, Pending];
    eventually("the first is committed", settled).await;
}

#[tokio::test]
async fn an_operation_that_has_run_is_recorded_though_its_parts_are_not() {
    let (_server, client) = start(&[]);
    let (ran, has_run) = tokio::sync::oneshot::channel();
    let once = || client.idempotent(USER, "k", "p").wait(Duration::from_secs(20));
    let first = once().run(|| async {
        ran.send(()).unwrap();
        Ok("x".repeat(5_000))
    });
    tokio::select! {
        biased;
        _ = has_run => {}
        _ = first => unreachable!(),
    }
    let repeat = once().run(|| async { panic!("it has already run") }).await;
    assert_eq!(repeat.unwrap_err().kind(), ErrorKind::ResultTooLarge);
}

#[tokio::test]
async fn a_stream_that_is_dropped_off_its_runtime_releases_what_was_not_received() {
    let (_server, client) = start(&[]);
    let mut stream = client.check_and_reserve_stream();
    for text in ["read", "unread"] {
        stream.send(&ReserveRequest::new(USER, Items::texts([text]))).unwrap();
    }
    stream.receive().await.unwrap().unwrap();
    std::thread::spawn(move || drop(stream)).join().unwrap();
    assert_eq!(verdicts(&client, &["read", "unread"]).await, [Duplicate, New]);
}

/// Makes many round trips, after which the replies to earlier requests have been taken in.
async fn wait_for_replies(client: &Client) {
    for _ in 0..10 {
        verdicts(client, &["other"]).await;
    }
}
