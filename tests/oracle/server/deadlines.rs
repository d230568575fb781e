//! Calls whose deadlines pass, or whose clients go away.

use dedup_oracle::testing::proto::{CheckRequest, CheckResponse};
use prost::Message;
use rustix::process::Signal;

use super::probes::{ADMIN, metric};
use super::wire::{CHECK, RESERVE, STREAM, Wire, framed, outcome, reserve, streamed};
use crate::harness::{Process, TestServer};

#[tokio::test]
async fn a_call_whose_deadline_has_passed_is_not_started() {
    let server = TestServer::start(&ADMIN);
    let wire = Wire::connect(server.address()).await.with("grpc-timeout", "1n");
    assert_eq!(outcome(&wire.keep(&["a"]).await), "DEADLINE_EXCEEDED");
    let wire = wire.with("grpc-timeout", "50m");
    let mut half_sent = wire.open(RESERVE);
    half_sent.send(framed(&reserve("ann", &["a"]).encode_to_vec()));
    assert_eq!(half_sent.end().await, "DEADLINE_EXCEEDED");
    let mut stream = wire.open(STREAM);
    assert_eq!(stream.end().await, "DEADLINE_EXCEEDED");
    stream.send(streamed(reserve("ann", &["a"])));
    assert_eq!(wire.with("grpc-timeout", "1H").keep(&["a"]).await.unwrap(), [true]);
    let series = r#"grpc_server_handled_total{grpc_type="unary",grpc_service="dedup.v1.DedupService",grpc_method="CheckAndReserve",grpc_code="DeadlineExceeded"}"#;
    assert_eq!(metric(server.admin_address(), series), 2.0);
}

/// The server cannot tell how long a call lay in its socket, but its client has cancelled it.
#[tokio::test]
async fn a_call_that_timed_out_while_the_server_was_stopped_is_not_started() {
    let server = Process::serve(&[], &[]);
    let wire = Wire::connect(server.address()).await.with("grpc-timeout", "1H");
    wire.keep(&["first"]).await.unwrap();
    server.signal(Signal::STOP);
    let pid = rustix::process::Pid::from_raw(server.id() as i32);
    rustix::process::waitpid(pid, rustix::process::WaitOptions::UNTRACED).unwrap();
    let call = wire.start(RESERVE, &reserve("ann", &["a"]));
    // On this one thread, the connection's task writes whatever is queued.
    let flush = || tokio::time::sleep(std::time::Duration::from_millis(20));
    flush().await;
    drop(call);
    flush().await;
    server.signal(Signal::CONT);
    wire.health("").await.unwrap();
    assert_eq!(wire.keep(&["a"]).await.unwrap(), [true]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_abandoned_call_applies_whole_or_not_at_all() {
    let directory = tempfile::tempdir().unwrap();
    let mut server = TestServer::start(&["--data-dir", directory.path().to_str().unwrap()]);
    let texts: Vec<String> = (0..2000).map(|number| number.to_string()).collect();
    let words: Vec<&str> = texts.iter().map(String::as_str).collect();
    // From a deadline that stops the call before it starts, to one that lets it finish.
    let users: Vec<String> =
        (0..50).map(|step| format!("{}u", 1.4_f64.powi(step) as u32)).collect();
    let mut wire = Wire::connect(server.address()).await;
    for user in &users {
        wire = wire.with("grpc-timeout", user);
        let _ = wire.call::<()>(RESERVE, &reserve(user, &words)).await;
    }
    let mut cut_off = wire.open(RESERVE);
    cut_off.send(framed(&reserve("cut off", &words).encode_to_vec()));
    wire.health("").await.unwrap();
    drop(cut_off);
    wire.health("").await.unwrap();

    server.restart_abruptly();
    let wire = Wire::connect(server.address()).await;
    let mut absent = Vec::new();
    for user in users.into_iter().chain(["cut off".into()]) {
        let check = CheckRequest { user, texts: texts.clone(), ..Default::default() };
        let reply: CheckResponse = wire.call(CHECK, &check).await.unwrap();
        assert!(reply.keep.iter().all(|&keep| keep == reply.keep[0]), "{}", check.user);
        absent.push(reply.keep[0]);
    }
    assert_eq!([absent[0], absent[49], absent[50]], [true, false, true]);
}
