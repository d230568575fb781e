//! A directory of each released format version must open whole, for good. Never rewrite one.
//!
//! `tests/fixtures/format-1` was left by a server that was stopped abruptly at the manual clock's
//! first second, with entries in every state in both its snapshot and its log. `format-1-busy` was
//! left three weeks before that under `--fsync interval`, with frames of kind 4 and zeros in its log.

use std::path::Path;

use dedup_oracle::testing::proto::*;

use super::{duplicates, files_in, numbered, text_of};
use crate::harness::TestServer;

const MD5: &str = "0123456789abcdef0123456789abcdef";
const SHA256: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

fn copy_of(fixture: &str) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(fixture);
    for (name, bytes) in files_in(&fixture) {
        std::fs::write(directory.path().join(name), bytes).unwrap();
    }
    directory
}

#[tokio::test]
async fn a_busy_log_of_format_1_opens_whole() {
    let directory = copy_of("format-1-busy");
    let server = TestServer::start(&["--data-dir", text_of(directory.path()), "--window", "30d"]);
    assert_eq!(duplicates(&mut server.client(), "ann", numbered(0..1)).await, 0);
    assert_eq!(duplicates(&mut server.client(), "ann", numbered(1..2101)).await, 2100);
}

#[tokio::test]
async fn format_1_opens_whole() {
    let directory = copy_of("format-1");
    let mut server = TestServer::start(&["--data-dir", text_of(directory.path())]);
    for _ in 0..2 {
        for user in ["in the snapshot", "in the lög"] {
            expect_entries(&server, user).await;
        }
        let all = GetStatsRequest { all_namespaces: true, ..Default::default() };
        assert_eq!(server.client().get_stats(all).await.unwrap().into_inner().entry_count, 10);
        server.restart();
    }
}

async fn expect_entries(server: &TestServer, user: &str) {
    use Verdict::{Duplicate, New, Pending};
    let now_secs = server.clock().now_ms() as i64 / 1000;
    let texts = ["held", "uncommitted", "committed", "forgotten"].map(String::from).to_vec();
    let ask = CheckRequest { user: user.into(), include_originals: true, ..Default::default() };
    let check = async |request| {
        let reply: CheckResponse = server.client().check(request).await.unwrap().into_inner();
        let describe =
            |it: &Original| (now_secs - it.record_time.unwrap().seconds, it.receipt.clone());
        (
            reply.verdicts().collect::<Vec<_>>(),
            reply.originals.iter().map(describe).collect::<Vec<_>>(),
        )
    };
    assert_eq!(
        check(CheckRequest { texts: texts.clone(), ..ask.clone() }).await,
        (vec![Pending, Duplicate, Duplicate, New], vec![(0, "".into()), (0, "row ✓".into())])
    );
    let hashes = vec![MD5.into(), SHA256.into()];
    assert_eq!(
        check(CheckRequest { hashes, namespace: "imports".into(), ..ask }).await,
        (vec![Duplicate, Duplicate], vec![(3600, "old".into()), (7200, "".into())])
    );

    let (user, reservation_id) = (user.to_owned(), "owner".to_owned());
    let texts = texts[..3].to_vec();
    let retry = CheckAndReserveRequest {
        user: user.clone(),
        texts: texts.clone(),
        reservation_id: reservation_id.clone(),
        ..Default::default()
    };
    let reply = server.client().check_and_reserve(retry).await.unwrap().into_inner();
    assert!(reply.verdicts().eq([New, New, Duplicate]));
    let repeat =
        CommitRequest { user, texts: texts[2..].into(), reservation_id, ..Default::default() };
    let reply = server.client().commit(repeat).await.unwrap().into_inner();
    assert!(reply.outcomes().eq([CommitOutcome::Committed]));
}
