//! Requests that reach a stream in one frame, and so are answered as a group.

use bytes::Bytes;
use dedup_oracle::testing::proto::{self, check_and_reserve_stream_response::Result as Streamed};

use super::wire::{STREAM, Wire, framed, reserve, streamed};
use crate::harness::TestServer;

#[tokio::test]
async fn refusals_keep_their_places_among_the_answers() {
    let server = TestServer::start(&["--max-entries-per-user", "2"]);
    let wire = Wire::connect(server.address()).await;
    let compressed = Bytes::from_static(&[1, 0, 0, 0, 2, 7, 7]);
    let round = [
        (streamed(reserve("", &["a"])), Err("USER_INVALID")),
        (streamed(reserve("ann", &["a", "a"])), Ok(2)),
        (framed(&[0xff]), Err("REQUEST_MALFORMED")),
        (streamed(reserve("ann", &[""])), Err("TEXT_EMPTY")),
        (streamed(reserve("ann", &[])), Ok(0)),
        (streamed(reserve("ann", &["b", "c"])), Err("USER_ENTRY_LIMIT")),
        (streamed(reserve("ann", &["a"])), Ok(1)),
    ];
    // Past one group's size, and with a message that ends a group early.
    let mut requests: Vec<_> = round.iter().cycle().take(150).cloned().collect();
    requests.insert(100, (compressed, Err("REQUEST_MALFORMED")));
    let mut call = wire.open(STREAM);
    call.finish(requests.iter().flat_map(|(bytes, _)| bytes.clone()).collect());
    for (number, (_, expected)) in requests.into_iter().enumerate() {
        let reply = call.next_streamed().await.map(|keep| keep.len());
        assert_eq!(reply, expected.map_err(String::from), "request {number}");
    }
    assert_eq!(call.end().await, "OK");
}

#[tokio::test]
async fn each_reply_has_its_own_id_hashes_and_originals() {
    let server = TestServer::start(&[]);
    let wire = Wire::connect(server.address()).await;
    let ids = ["é".repeat(64), "b".into(), "c".repeat(127)];
    let texts = [vec!["a"], vec!["a"; 128], vec!["b"; 127]];
    let request = |at: usize| {
        streamed(proto::CheckAndReserveRequest {
            reservation_id: ids[at].clone(),
            include_originals: true,
            ..reserve("ann", &texts[at])
        })
    };
    let mut call = wire.open(STREAM);
    call.finish((0..3).flat_map(request).collect());
    for (at, (kept, originals)) in [(1, 0), (0, 1), (1, 0)].into_iter().enumerate() {
        let reply: proto::CheckAndReserveStreamResponse = call.next().await.unwrap().unwrap();
        let Some(Streamed::Response(reply)) = reply.result else { panic!("{reply:?}") };
        assert_eq!(reply.reservation_id, ids[at]);
        assert_eq!([reply.verdicts.len(), reply.hashes.len()], [texts[at].len(); 2]);
        assert_eq!(reply.keep.iter().filter(|&&keep| keep).count(), kept);
        assert_eq!(reply.originals.len(), originals);
    }
}
