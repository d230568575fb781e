//! Bounds on connections, calls and bytes.

use std::net::TcpStream;

use bytes::Bytes;
use dedup_oracle::testing::proto::SERVICE_NAME;
use prost::Message;
use tonic_health::pb::health_check_response::ServingStatus::Serving;

use crate::harness::{Process, TestServer};
use crate::server::probes::{ADMIN, get, metric, wait_for_close, wait_for_metric};
use crate::server::wire::{
    RESERVE, STREAM, Wire, framed, outcome, patiently, prefix, reserve, streamed,
};

const CONNECTIONS: &str = "dedup_oracle_connections";
const INFLIGHT: &str = "dedup_oracle_inflight_bytes";
const MIB: usize = 1 << 20;

#[tokio::test(flavor = "multi_thread")]
async fn past_the_connection_limit_calls_are_shed_and_health_answers() {
    let flags = ["--max-connections", "1", "--request-timeout", "1h"];
    let server = TestServer::start(&[ADMIN.as_slice(), &flags].concat());
    let (address, admin) = (server.address(), server.admin_address());
    let first = Wire::connect(address).await;
    first.keep(&["a"]).await.unwrap();
    let mut idle: Vec<_> = (0..100).map(|_| TcpStream::connect(address).unwrap()).collect();
    // A surplus connection lasts 2 s, which a busy machine may let pass.
    for attempts_left in (0..5).rev() {
        let surplus = Wire::connect(address).await;
        let found =
            [outcome(&surplus.keep(&["b"]).await), outcome(&surplus.health("liveness").await)];
        if found == ["OVERLOADED", "OK"] {
            break;
        }
        assert!(attempts_left > 0, "{found:?}");
    }
    assert_eq!(first.keep(&["a", "b"]).await.unwrap(), [false, true]);
    assert_eq!(metric(admin, CONNECTIONS), 1.0);

    // The place goes to the next to come, however many surplus ones are open.
    drop(first);
    wait_for_metric(admin, CONNECTIONS, |count| count == 0.0);
    assert_eq!(Wire::connect(address).await.keep(&["c"]).await.unwrap(), [true]);
    idle.drain(..).for_each(wait_for_close);
}

#[tokio::test]
async fn a_connection_has_256_calls_and_the_next_waits() {
    let server = TestServer::start(&[]);
    let wire = Wire::connect(server.address()).await;
    wire.health("").await.unwrap();
    assert_eq!(wire.stream_limit(), 256);
    let mut streams: Vec<_> = (0..256).map(|_| wire.open(STREAM)).collect();
    let mut waiting = wire.start(RESERVE, &reserve("ann", &["a"]));
    streams[255].send(streamed(reserve("ann", &["a"])));
    assert_eq!(streams[255].next_streamed().await, Ok(vec![true]));
    streams.pop();
    waiting.only::<()>().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn past_the_byte_limit_large_calls_are_shed_then_small_ones_and_never_health() {
    let flags = ["--max-inflight-bytes", "32MiB", "--request-timeout", "1h"];
    let server = TestServer::start(&[ADMIN.as_slice(), &flags].concat());
    let (address, admin) = (server.address(), server.admin_address());
    let (slow, wire) = (Wire::connect(address).await, Wire::connect(address).await);
    let mut stream = wire.open(STREAM);
    let announce = |bytes| {
        let mut call = slow.open(RESERVE);
        call.send(prefix(bytes));
        call
    };
    let mut half_sent = vec![announce(12 * MIB), announce(11 * MIB)];
    wait_for_metric(admin, INFLIGHT, |bytes| bytes > (23 * MIB) as f64);

    let large = "x".repeat(MIB);
    let shed = wire.keep(&[&large]).await;
    assert_eq!(outcome(&shed), "OVERLOADED");
    assert_eq!(shed.unwrap_err().code(), tonic::Code::Unavailable);
    stream.send(streamed(reserve("ann", &[&large])));
    stream.send(streamed(reserve("ann", &["a"])));
    assert_eq!(stream.next_streamed().await, Err("OVERLOADED".into()));
    assert_eq!(stream.next_streamed().await, Ok(vec![true]));
    assert_eq!(metric(admin, "dedup_oracle_shed_calls_total"), 2.0);

    half_sent.extend((0..200).map(|_| announce(50 << 10)));
    slow.health("").await.unwrap();
    assert_eq!(outcome(&wire.keep(&[&large[..55 << 10]]).await), "OVERLOADED");
    assert!(metric(admin, INFLIGHT) <= (32 * MIB) as f64);
    assert_eq!(wire.health("liveness").await.unwrap(), Serving);
    assert_eq!(get(admin, "/readyz").0, 200);

    drop((half_sent, stream));
    wait_for_metric(admin, INFLIGHT, |bytes| bytes == 0.0);
    assert_eq!(wire.keep(&[&large]).await.unwrap(), [true]);
}

#[tokio::test]
async fn watchers_are_bounded_and_cannot_keep_a_probe_out() {
    let server = TestServer::start(&["--token", "secret"]);
    let (mut wires, mut watches) = (Vec::new(), Vec::new());
    for _ in 0..17 {
        let wire = Wire::connect(server.address()).await;
        watches.extend((0..256).map(|_| wire.watch("liveness")));
        wires.push(wire);
    }
    let mut shed = 0;
    for watch in &mut watches {
        shed += usize::from(outcome(&watch.next_health().await) == "OVERLOADED");
    }
    assert!((200..300).contains(&shed), "{shed}");
    assert_eq!(Wire::connect(server.address()).await.health("liveness").await.unwrap(), Serving);
}

#[tokio::test]
async fn an_oversized_request_or_header_is_refused_unread() {
    let server = TestServer::start(&[]);
    let wire = Wire::connect(server.address()).await;
    for length in [16 * MIB + 1, u32::MAX as usize] {
        let mut call = wire.open(RESERVE);
        call.send(prefix(length));
        assert_eq!(call.end().await, "REQUEST_TOO_LARGE");
    }
    let padded = Wire::connect(server.address()).await.with("padding", &"x".repeat(20 << 10));
    let refusal = padded.keep(&["a"]).await.unwrap_err();
    assert!(refusal.message().starts_with("431"), "{refusal}");
    assert_eq!(wire.keep(&["a"]).await.unwrap(), [true]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn millions_of_empty_items_are_refused_without_being_built() {
    const ITEMS: usize = 3_000_000;
    let server = Process::serve(&["--request-timeout", "1h"], &[]);
    let wire = Wire::connect(server.address()).await;
    wire.keep(&["a"]).await.unwrap();
    let before = super::overload::peak_bytes(server.id());
    // `texts` in one and `records` in the other are both field 3.
    let body: Bytes =
        framed(&[reserve("ann", &[]).encode_to_vec(), [3 << 3 | 2, 0].repeat(ITEMS)].concat());
    for method in ["CheckAndReserve", "ImportRecords"] {
        let mut call = wire.open(&format!("/{SERVICE_NAME}/{method}"));
        call.finish(body.clone());
        assert_eq!(patiently(call.end()).await, "TOO_MANY_ITEMS");
    }
    let growth = super::overload::peak_bytes(server.id()) - before;
    assert!(growth < ITEMS * size_of::<String>() / 2, "it grew by {growth} bytes");
}

#[tokio::test]
async fn a_stream_that_idles_on_a_large_buffer_is_ended_when_memory_is_short() {
    let server = TestServer::start(&["--max-inflight-bytes", "32MiB", "--request-timeout", "3s"]);
    let wire = Wire::connect(server.address()).await;
    let padded = [reserve("ann", &["a"]).encode_to_vec(), padding(9 * MIB)].concat();
    let mut request = Vec::new();
    prost::encoding::bytes::encode(1, &padded, &mut request);
    let mut streams = [wire.open(STREAM), wire.open(STREAM)];
    for stream in &mut streams {
        stream.send(framed(&request));
        stream.next_streamed().await.unwrap();
    }
    assert_eq!(streams[1].end().await, "REQUEST_TIMEOUT");
}

/// A field that the server does not know.
fn padding(length: usize) -> Vec<u8> {
    let mut field = Vec::new();
    prost::encoding::bytes::encode(1000, &vec![0; length], &mut field);
    field
}
