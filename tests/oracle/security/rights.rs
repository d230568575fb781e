//! What each token may do. The RPCs come from the descriptor, so a new one is tested as well.

use dedup_oracle::testing::proto::{BatchResponse, batch_result::Result as Batched};
use dedup_oracle::testing::proto::{
    CheckAndReserveRequest, CheckAndReserveStreamResponse, DESCRIPTORS, GetStatsRequest,
    GetStatsResponse, SERVICE_NAME, check_and_reserve_stream_response::Result as Streamed,
};
use prost::{Message, encoding};
use prost_types::{FileDescriptorProto, FileDescriptorSet, MethodDescriptorProto};
use tonic::Code;

use super::mount::Mount;
use crate::harness::TestServer;
use crate::server::probes::{REFLECTION_V1, REFLECTION_V1ALPHA};
use crate::server::wire::{RESERVE, Wire, framed, outcome, reserve};

const GET_STATS: &str = "/dedup.v1.DedupService/GetStats";
const TOKENS: &str = r#"[
  {"name": "writer", "token": "writer-secret", "namespaces": ["notes", "team-*"]},
  {"token": "default-secret", "namespaces": [""]},
  {"token": "any-secret", "namespaces": ["*"]},
  {"token": "admin-secret", "namespaces": ["notes"], "admin": true}
]"#;

fn start() -> (TestServer, Mount) {
    let mount = Mount::new(&[("tokens", TOKENS)]);
    (TestServer::start(&["--token", "root-secret", "--tokens-file", &mount.path("tokens")]), mount)
}

async fn holder(server: &TestServer, token: &str) -> Wire {
    Wire::connect(server.address()).await.with("authorization", &format!("Bearer {token}"))
}

fn api() -> FileDescriptorProto {
    let files = FileDescriptorSet::decode(DESCRIPTORS).unwrap().file;
    let api = files.into_iter().find(|file| file.package() == "dedup.v1").unwrap();
    assert!(api.service.len() == 1 && api.service[0].method.len() >= 9);
    api
}

/// A valid message of this type, about one namespace or, with `None`, all.
fn request(api: &FileDescriptorProto, type_name: &str, namespace: Option<&str>) -> Vec<u8> {
    let name = type_name.strip_prefix(".dedup.v1.").unwrap();
    let message = api.message_type.iter().find(|message| message.name() == name).unwrap();
    let mut bytes = Vec::new();
    for field in &message.field {
        let number = field.number() as u32;
        let value = match field.name() {
            "user" | "texts" | "reservation_id" => b"ann".to_vec(),
            "namespace" => namespace.unwrap_or("notes").into(),
            "lease" => prost_types::Duration { seconds: 30, nanos: 0 }.encode_to_vec(),
            "request" | "calls" | "renew" => request(api, field.type_name(), namespace),
            "all_namespaces" => {
                encoding::bool::encode(number, &namespace.is_none(), &mut bytes);
                continue;
            }
            _ => continue,
        };
        encoding::bytes::encode(number, &value, &mut bytes);
    }
    bytes
}

/// The code and reason that a call gets, whether as its status, a stream's reply or a batch's.
async fn attempt(wire: &Wire, method: &MethodDescriptorProto, request: &[u8]) -> (Code, String) {
    let mut call = wire.open(&format!("/{SERVICE_NAME}/{}", method.name()));
    call.finish(framed(request));
    let result = match method.server_streaming() {
        false if method.name() == "Batch" => {
            match call.only::<BatchResponse>().await.map(|mut it| it.results.remove(0).result) {
                Ok(Some(Batched::Error(error))) => return (error.code.into(), error.reason),
                other => other.map(drop),
            }
        }
        false => call.only::<()>().await,
        true => {
            match call.only::<CheckAndReserveStreamResponse>().await.map(|reply| reply.result) {
                Ok(Some(Streamed::Error(error))) => return (error.code.into(), error.reason),
                other => other.map(drop),
            }
        }
    };
    (result.as_ref().map_or_else(tonic::Status::code, |()| Code::Ok), outcome(&result))
}

#[tokio::test]
async fn every_rpc_refuses_a_missing_wrong_or_out_of_scope_token() {
    let ((server, _mount), api) = (start(), api());
    let (missing, invalid) =
        ((Code::Unauthenticated, "TOKEN_MISSING"), (Code::Unauthenticated, "TOKEN_INVALID"));
    let (denied, allowed) = ((Code::PermissionDenied, "NAMESPACE_DENIED"), (Code::Ok, "OK"));
    let root = holder(&server, "root-secret").await;
    for (authorization, namespace, expected) in [
        (None, "notes", missing),
        (Some("writer-secret"), "notes", missing),
        (Some("Basic writer-secret"), "notes", missing),
        (Some("Bearer"), "notes", missing),
        (Some("Bearer wrong"), "notes", invalid),
        (Some("Bearer writer-secre"), "notes", invalid),
        (Some("Bearer writer-secrets"), "notes", invalid),
        (Some("Bearer WRITER-SECRET"), "notes", invalid),
        (Some("Bearer writer"), "notes", invalid),
        (Some("Bearer writer-secret"), "", denied),
        (Some("Bearer writer-secret"), "Notes", denied),
        (Some("Bearer writer-secret"), "notes2", denied),
        (Some("Bearer writer-secret"), "team", denied),
        (Some("Bearer writer-secret"), "*", denied),
        (Some("Bearer default-secret"), "notes", denied),
        (Some("Bearer admin-secret"), "team-a", denied),
        (Some("Bearer writer-secret"), "notes", allowed),
        (Some("bearer writer-secret"), "team-a", allowed),
        (Some("Bearer default-secret"), "", allowed),
        (Some("Bearer any-secret"), "other", allowed),
        (Some("Bearer root-secret"), "other", allowed),
    ] {
        let mut wire = Wire::connect(server.address()).await;
        wire.headers.extend(
            authorization.map(|value| (http::header::AUTHORIZATION, value.parse().unwrap())),
        );
        for method in &api.service[0].method {
            let (code, reason) =
                attempt(&wire, method, &request(&api, method.input_type(), Some(namespace))).await;
            assert_eq!(
                (code, &*reason),
                expected,
                "{} {authorization:?} {namespace:?}",
                method.name()
            );
            if expected != allowed {
                let everything = GetStatsRequest { all_namespaces: true, ..Default::default() };
                let stats: GetStatsResponse = root.call(GET_STATS, &everything).await.unwrap();
                assert_eq!(stats.entry_count, 0);
            }
        }
    }
}

#[tokio::test]
async fn all_namespaces_needs_the_admin_role() {
    let ((server, _mount), api) = (start(), api());
    let of_all = |method: &MethodDescriptorProto| request(&api, method.input_type(), None);
    let can_span = |method: &&MethodDescriptorProto| {
        of_all(method) != request(&api, method.input_type(), Some("notes"))
    };
    let methods: Vec<_> = api.service[0].method.iter().filter(can_span).collect();
    assert!(methods.len() >= 2);
    for (token, expected) in [
        ("writer-secret", "ADMIN_REQUIRED"),
        ("any-secret", "ADMIN_REQUIRED"),
        ("admin-secret", "OK"),
        ("root-secret", "OK"),
    ] {
        let wire = holder(&server, token).await;
        for method in &methods {
            assert_eq!(attempt(&wire, method, &of_all(method)).await.1, expected, "{token}");
        }
    }
}

#[tokio::test]
async fn statistics_name_users_only_to_an_admin() {
    let (server, _mount) = start();
    let root = holder(&server, "root-secret").await;
    for (user, namespace) in [("ann", "notes"), ("bob", "other")] {
        let request =
            CheckAndReserveRequest { namespace: namespace.into(), ..reserve(user, &["a", "a"]) };
        root.call::<()>(RESERVE, &request).await.unwrap();
    }
    let request = GetStatsRequest { namespace: "notes".into(), ..Default::default() };
    for (token, expected) in
        [("writer-secret", &[][..]), ("admin-secret", &["ann"]), ("root-secret", &["ann"])]
    {
        let stats: GetStatsResponse =
            holder(&server, token).await.call(GET_STATS, &request).await.unwrap();
        assert_eq!(stats.entry_count, 1);
        assert_eq!(stats.top_users.iter().map(|top| &top.user).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn reflection_needs_a_token_of_any_kind() {
    let (server, _mount) = start();
    for path in [REFLECTION_V1, REFLECTION_V1ALPHA] {
        for (token, expected) in [("wrong", "TOKEN_INVALID"), ("writer-secret", "OK")] {
            let wire = holder(&server, token).await;
            assert_eq!(outcome(&wire.list_services(path).next::<()>().await), expected);
        }
        let wire = Wire::connect(server.address()).await;
        assert_eq!(wire.list_services(path).end().await, "TOKEN_MISSING");
    }
}
