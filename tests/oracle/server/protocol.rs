//! Compression, and requests that are not gRPC with protobuf.

use std::io::Write;

use bytes::Bytes;
use dedup_oracle::testing::proto::{CheckAndReserveResponse, CheckAndReserveStreamRequest};
use flate2::write::GzEncoder;
use prost::Message;
use tonic::codec::CompressionEncoding::Gzip;

use super::probes::get;
use super::wire::{RESERVE, STREAM, Wire, framed, outcome, reserve, streamed};
use crate::harness::TestServer;

fn gzipped(message: &[u8]) -> Bytes {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(message).unwrap();
    [&[1], &framed(&encoder.finish().unwrap())[1..]].concat().into()
}

#[tokio::test]
async fn gzip_is_served_with_the_limit_on_the_inflated_size() {
    let server = TestServer::start(&[]);
    let mut client = server.client().send_compressed(Gzip);
    let reply = client.check_and_reserve(reserve("ann", &["a", "a"])).await.unwrap();
    assert_eq!(reply.into_inner().keep, [true, false]);

    // The user takes 5 bytes, and the text's tag and length 5.
    let of_size = |bytes: usize| reserve("ann", &[&"x".repeat(bytes - 10)]);
    assert_eq!(of_size(16 << 20).encoded_len(), 16 << 20);
    let too_large = client.check_and_reserve(of_size((16 << 20) + 1)).await;
    assert_eq!(outcome(&too_large), "REQUEST_TOO_LARGE");
    assert_eq!(too_large.unwrap_err().code(), tonic::Code::InvalidArgument);
    assert_eq!(outcome(&client.check_and_reserve(of_size(16 << 20)).await), "OK");
}

#[tokio::test]
async fn a_stream_mixes_gzip_and_plain_and_ends_at_damaged_gzip() {
    let server = TestServer::start(&[]);
    let wire = Wire::connect(server.address()).await.with("grpc-encoding", "gzip");
    let request = CheckAndReserveStreamRequest { request: Some(reserve("ann", &["a"])) };
    let damaged = Bytes::from_static(&[1, 0, 0, 0, 2, 7, 7]);
    let mut call = wire.open(STREAM);
    call.send(
        [gzipped(&request.encode_to_vec()), streamed(reserve("ann", &["a"])), damaged]
            .concat()
            .into(),
    );
    assert_eq!(call.next_streamed().await, Ok(vec![true]));
    assert_eq!(call.next_streamed().await, Ok(vec![false]));
    assert_eq!(call.end().await, "REQUEST_MALFORMED");
}

#[tokio::test]
async fn a_unary_call_is_one_whole_message() {
    let server = TestServer::start(&[]);
    let wire = Wire::connect(server.address()).await;
    let message = reserve("ann", &["a"]).encode_to_vec();
    let whole = framed(&message);
    let twice = Bytes::from(whole.repeat(2));
    for bytes in [Bytes::new(), whole.slice(..3), whole.slice(..8), twice, gzipped(&message)] {
        let mut call = wire.open(RESERVE);
        call.finish(bytes);
        assert_eq!(call.end().await, "REQUEST_MALFORMED");
    }
    let mut call = wire.open(RESERVE);
    whole.iter().for_each(|&byte| call.send(vec![byte].into()));
    call.finish(Bytes::new());
    assert_eq!(call.only::<CheckAndReserveResponse>().await.unwrap().keep, [true]);
}

#[tokio::test]
async fn other_methods_and_content_types_are_refused() {
    let server = TestServer::start(&[]);
    let mut wire = Wire::connect(server.address()).await;
    for content_type in ["application/grpc-web+proto", "application/grpc+json", "text/plain"] {
        wire = wire.with("content-type", content_type);
        let refusal = wire.keep(&["a"]).await.unwrap_err();
        assert!(refusal.message().starts_with("415"), "{refusal}");
    }
    wire = wire.with("content-type", "application/grpc+proto");
    wire.method = http::Method::GET;
    assert!(wire.keep(&["a"]).await.unwrap_err().message().starts_with("405"));
    assert_eq!(get(server.address(), RESERVE).0, 405);
    wire.method = http::Method::POST;
    assert_eq!(wire.keep(&["a"]).await.unwrap(), [true]);
}

#[test]
fn our_decoding_agrees_with_its_models_on_damaged_requests() {
    let request = streamed(reserve("ann", &["a", "", "b"])).repeat(3);
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let mut input = request[..rng.usize(1..=request.len())].to_vec();
        *rng.choice(&mut input).unwrap() = rng.u8(..) >> rng.u8(..3);
        // As a stream's bytes after their cut, and as a message.
        dedup_oracle::testing::fuzz_request(&[&[rng.u8(..20)], &input[..]].concat());
        dedup_oracle::testing::fuzz_request(input.get(5..).unwrap_or_default());
    }
}

#[tokio::test]
async fn a_stream_ends_when_what_it_inflated_does_not_fit_in_memory() {
    let server = TestServer::start(&["--max-inflight-bytes", "32MiB"]);
    let wire = Wire::connect(server.address()).await.with("grpc-encoding", "gzip");
    let request =
        CheckAndReserveStreamRequest { request: Some(reserve("", &[&"x".repeat(13 << 20)])) };
    let (bytes, mut streams) =
        (gzipped(&request.encode_to_vec()), [wire.open(STREAM), wire.open(STREAM)]);
    streams[0].send(bytes.clone());
    assert_eq!(streams[0].next_streamed().await, Err("USER_INVALID".into()));
    streams[1].send(bytes);
    assert_eq!(streams[1].end().await, "OVERLOADED");
}
