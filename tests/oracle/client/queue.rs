//! More calls at once than the client's queue holds.

use std::time::Duration;

use dedup_oracle::client::*;

use super::support::*;

const PAST_THE_BOUND: usize = 10_500;

async fn filter_at_once(client: &Client) -> usize {
    let calls = numbered(PAST_THE_BOUND).into_iter().map(|text| {
        let client = client.clone();
        tokio::spawn(async move { client.filter(USER, [text]).await.unwrap().len() })
    });
    futures_util::future::try_join_all(calls).await.unwrap().into_iter().sum()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn callers_wait_for_room_and_all_are_answered() {
    let (_server, client) = start(&[]);
    assert_eq!(filter_at_once(&client.with_strict(true)).await, PAST_THE_BOUND);
    assert_eq!(filter_at_once(&client).await, 0);
    assert_eq!(client.fail_open_count(), 0);
}

#[tokio::test]
async fn callers_who_wait_for_room_fail_open_when_the_oracle_hangs() {
    let (_listener, silent) = silent_port();
    let client = builder(silent).timeout(Duration::from_millis(50)).build().unwrap();
    assert_eq!(filter_at_once(&client).await, PAST_THE_BOUND);
    assert_eq!(client.fail_open_count(), PAST_THE_BOUND as u64);
}
