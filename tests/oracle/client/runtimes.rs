//! One client on several Tokio runtimes.

use futures_util::FutureExt;
use tokio::runtime::{Builder, Runtime};

use super::support::*;

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

#[test]
fn a_client_outlives_the_runtime_that_it_first_ran_on() {
    let (_server, client) = start(&[]);
    let client = client.with_strict(true);
    for expected in [vec!["a"], vec![]] {
        assert_eq!(runtime().block_on(client.filter(USER, ["a"])).unwrap(), expected);
    }
}

#[test]
fn a_runtime_that_sits_idle_with_calls_in_its_queue_stalls_no_other() {
    let (_server, client) = start(&[]);
    let (client, idle) = (client.with_strict(true), runtime());
    idle.block_on(async {
        client.filter(USER, ["a"]).await.unwrap();
        for _ in 0..10 {
            assert!(client.filter(USER, ["b"]).now_or_never().is_none());
        }
    });
    assert_eq!(runtime().block_on(client.filter(USER, ["a", "b"])).unwrap(), ["b"]);
}

#[test]
fn runtimes_that_run_at_once_keep_each_text_once() {
    let (_server, client) = start(&[]);
    let filter_each = async || {
        let calls = numbered(200).into_iter().map(|text| client.filter(USER, [text]));
        futures_util::future::try_join_all(calls).await.unwrap().concat().len()
    };
    let kept = std::thread::scope(|scope| {
        [(); 3]
            .map(|()| scope.spawn(|| runtime().block_on(filter_each())))
            .map(|it| it.join().unwrap())
    });
    assert_eq!(kept.iter().sum::<usize>(), 200);
}
