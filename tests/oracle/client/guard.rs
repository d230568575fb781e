//! `guard` with items of any type, errors of any type, panics and threads.

use std::{io, sync::Arc, time::Duration};

use dedup_oracle::client::{Status, Verdict::*, *};

use super::support::*;

#[tokio::test]
async fn success_commits_all_that_was_not_released() {
    let (_server, client) = start(&[]);
    let outcomes = client.guard_by(USER, &[7, 7, 8], u8::to_string).run(|mut claims| async move {
        assert_eq!((claims[1].item(), claims[1].place()), (&8, 2));
        claims.remove(0).release();
        Ok(())
    });
    let statuses: Vec<_> = outcomes.await.unwrap().iter().map(|it| it.status).collect();
    assert_eq!(statuses, [Status::NotWritten, Status::NotWritten, Status::Written]);
    assert_eq!(verdicts(&client, &["7", "8"]).await, [New, Duplicate]);
}

#[tokio::test]
async fn a_sure_failure_releases_and_an_unsure_one_leaves_the_lease_to_run_out() {
    for (is_sure, rest) in [(true, New), (false, Pending)] {
        let (server, client) = start(&[]);
        let result = client.guard(USER, &["a", "b"]).run(|mut claims| async move {
            claims.remove(0).commit("1");
            let cause = io::Error::other("the store failed");
            Err(if is_sure { WriteError::not_written(cause) } else { cause.into() })
        });
        let error = result.await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WriteFailed);
        assert!(error.into_source().unwrap().is::<io::Error>());
        assert_eq!(verdicts(&client, &["a", "b"]).await, [Duplicate, rest]);
        server.clock().advance(Duration::from_secs(31));
        assert_eq!(verdicts(&client, &["a", "b"]).await, [Duplicate, New]);
    }
}

#[tokio::test]
async fn a_panicking_write_commits_what_it_settled_and_keeps_holding_the_rest() {
    let (_server, client) = start(&[]);
    let write = client.guard(USER, &["a", "b"]).run(|mut claims| async move {
        claims.remove(0).commit("1");
        panic!("the writer has a bug")
    });
    assert!(tokio::spawn(write).await.unwrap_err().is_panic());
    let settled = async || verdicts(&client, &["a", "b"]).await == [Duplicate, Pending];
    eventually("the first is committed", settled).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn racing_writers_store_each_text_once_whatever_their_order() {
    let ((_server, client), store) = (start(&[]), Arc::new(Store::default()));
    let writers = (0..16).map(|writer| {
        let (client, store, mut texts) = (client.with_strict(true), store.clone(), numbered(32));
        texts.rotate_left(writer * 2);
        tokio::spawn(async move {
            for turn in texts.chunks(5) {
                let guard = client.guard(USER, turn).exists(|_, _| async { Ok(true) });
                let outcomes = guard.run(|it| store.write(it)).await.unwrap();
                for (text, outcome) in turn.iter().zip(outcomes) {
                    assert_eq!(&store.rows()[outcome.receipt.parse::<usize>().unwrap() - 1], text);
                }
            }
        })
    });
    futures_util::future::try_join_all(writers).await.unwrap();
    assert_eq!(store.rows().len(), 32);
}
