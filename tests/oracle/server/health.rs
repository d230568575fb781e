use std::future::poll_fn;

use dedup_oracle::testing::proto::{CheckAndReserveResponse, SERVICE_NAME};
use futures_util::FutureExt;
use prost::Message;
use prost_types::FileDescriptorProto;
use tonic_health::pb::health_check_response::ServingStatus::{ServiceUnknown, Serving};
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;
use tonic_reflection::pb::v1::{ServerReflectionRequest, ServerReflectionResponse};

use super::probes::{ADMIN, REFLECTION_V1, REFLECTION_V1ALPHA};
use super::wire::{Call, RESERVE, Wire, framed, outcome, patiently, reserve};
use crate::harness::{Process, TestServer};

#[tokio::test]
async fn health_needs_no_token_on_either_port() {
    let server = TestServer::start(&[&ADMIN[..], &["--token", "secret"]].concat());
    for address in [server.address(), server.admin_address()] {
        let wire = Wire::connect(address).await;
        let mut watch = wire.watch("");
        while watch.next_health().await.unwrap() != Serving {}
        for service in ["", "liveness"] {
            assert_eq!(wire.health(service).await.unwrap(), Serving, "{service:?}");
        }
        let mut watch = wire.watch(SERVICE_NAME);
        while watch.next_health().await.unwrap() != Serving {}
        assert_eq!(outcome(&wire.health("no.such.Service").await), "NotFound");
    }
}

#[tokio::test]
async fn a_watch_of_an_unknown_service_says_so_and_stays_open() {
    let mut server = Process::serve(&ADMIN, &[]);
    let mut watches = Vec::new();
    for address in [server.address(), server.admin_address()] {
        let wire = Wire::connect(address).await;
        let mut watch = wire.watch("no.such.Service");
        assert_eq!(watch.next_health().await.unwrap(), ServiceUnknown);
        watches.push((wire, watch));
    }
    server.signal(rustix::process::Signal::TERM);
    assert_eq!(watches[0].1.end().await, "SHUTTING_DOWN");
    drop(watches);
    assert!(server.wait().success());
}

/// The two versions' messages are the same on the wire.
async fn next_reflection(call: &mut Call) -> MessageResponse {
    let reply: ServerReflectionResponse = call.next().await.unwrap().unwrap();
    reply.message_response.unwrap()
}

async fn file(call: &mut Call, asked: MessageRequest) -> FileDescriptorProto {
    let request = ServerReflectionRequest { message_request: Some(asked), host: String::new() };
    call.send(framed(&request.encode_to_vec()));
    let MessageResponse::FileDescriptorResponse(files) = next_reflection(call).await else {
        panic!()
    };
    FileDescriptorProto::decode(&files.file_descriptor_proto[0][..]).unwrap()
}

#[tokio::test]
async fn both_versions_of_reflection_serve_the_service_and_its_imports() {
    let server = TestServer::start(&[]);
    let wire = Wire::connect(server.address()).await;
    for path in [REFLECTION_V1, REFLECTION_V1ALPHA] {
        let mut call = wire.list_services(path);
        let MessageResponse::ListServicesResponse(list) = next_reflection(&mut call).await else {
            panic!()
        };
        for name in [SERVICE_NAME, "grpc.health.v1.Health"] {
            assert!(list.service.iter().any(|service| service.name == name), "{list:?}");
        }
        let api = file(&mut call, MessageRequest::FileContainingSymbol(SERVICE_NAME.into())).await;
        assert_eq!(api.service[0].name(), "DedupService");
        assert!(!api.dependency.is_empty());
        for import in api.dependency {
            let asked = MessageRequest::FileByFilename(import.clone());
            assert_eq!(file(&mut call, asked).await.name(), import);
        }
        call.finish(Default::default());
        assert_eq!(call.end().await, "OK");
    }
}

#[tokio::test]
async fn an_unknown_method_is_unimplemented() {
    let server = TestServer::start(&[]);
    let wire = Wire::connect(server.address()).await;
    for path in ["/dedup.v1.DedupService/Guess", "/grpc.health.v1.Health/Guess", "/"] {
        assert_eq!(wire.start(path, &()).end().await, "Unimplemented", "{path}");
    }
}

#[tokio::test]
async fn a_health_check_overtakes_a_slow_call_on_its_connection() {
    let server = TestServer::start(&[]);
    let wire = Wire::connect(server.address()).await;
    let request = framed(&reserve("ann", &[&"x".repeat(15 << 20)]).encode_to_vec());
    // Were the text hashed on the connection's thread, its reply would come first every time.
    for _ in 0..20 {
        let mut slow = wire.open(RESERVE);
        slow.send(request.clone());
        slow.outgoing.reserve_capacity(1);
        while slow.outgoing.capacity() == 0 {
            patiently(poll_fn(|context| slow.outgoing.poll_capacity(context))).await;
        }
        slow.finish(Default::default());
        // The first may be read together with the slow call's end.
        for _ in 0..3 {
            assert_eq!(wire.health("liveness").await.unwrap(), Serving);
        }
        let mut reply = Box::pin(slow.only::<CheckAndReserveResponse>());
        if reply.as_mut().now_or_never().is_none() {
            return assert_eq!(reply.await.unwrap().keep.len(), 1);
        }
    }
    panic!("health checks always waited for the slow call");
}
