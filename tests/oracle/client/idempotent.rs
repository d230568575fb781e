//! `idempotent` on tasks of its own. The conformance suite tests the rest.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use dedup_oracle::client::*;

use super::support::*;

#[tokio::test]
async fn concurrent_repeats_wait_for_the_first() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let (_server, client) = start(&[]);
    let calls = (0..8).map(|caller| {
        let watcher = client.clone();
        tokio::spawn(client.idempotent(USER, "k", "p").run(move || async move {
            RUNS.fetch_add(1, SeqCst);
            while watcher.get_stats(None, Namespaces::All).await?.verdict_counts.pending < 7 {
                tokio::task::yield_now().await;
            }
            Ok(caller.to_string())
        }))
    });
    let results = futures_util::future::try_join_all(calls).await.unwrap();
    let results: Vec<_> = results.into_iter().map(Result::unwrap).collect();
    assert_eq!(results, vec![results[0].clone(); 8]);
    assert_eq!(RUNS.load(SeqCst), 1);
}
