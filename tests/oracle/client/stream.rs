//! The stream of reservations.

use std::time::Duration;

use dedup_oracle::client::{Verdict::*, *};
use futures_util::FutureExt;

use super::support::*;

fn request(texts: &[impl AsRef<str>]) -> ReserveRequest {
    ReserveRequest::new(USER, Items::texts(texts))
}

async fn next(stream: &mut ReserveStream) -> Result<Vec<Verdict>, ErrorKind> {
    let reservation = stream.receive().await.unwrap().map_err(|error| error.kind())?;
    Ok(reservation.decisions.iter().map(|decision| decision.verdict).collect())
}

#[tokio::test]
async fn answers_come_in_order_and_unreceived_requests_are_bounded() {
    let (_server, client) = start(&[]);
    let mut stream = client.check_and_reserve_stream();
    let requests: Vec<_> = (0..1_024).map(|number| request(&[(number / 2).to_string()])).collect();
    requests.iter().try_for_each(|request| stream.send(request)).unwrap();
    assert_eq!(stream.send(&request(&["late"])).unwrap_err().reason(), Some("STREAM_FULL"));
    for (request, verdict) in requests.iter().zip([New, Duplicate].into_iter().cycle()) {
        let answer = stream.receive().await.unwrap().unwrap();
        assert_eq!((answer.id.as_str(), answer.decisions[0].verdict), (request.id(), verdict));
    }
    assert!(stream.receive().await.is_none());
    stream.send(&request(&["late"])).unwrap();
    assert_eq!(next(&mut stream).await, Ok(vec![New]));
}

#[tokio::test]
async fn it_goes_on_after_a_refusal_a_split_request_and_a_cancelled_receive() {
    let (server, _) = start(&["--token", "a-long-enough-token"]);
    let client = builder(server.address()).token("a-long-enough-token").build().unwrap();
    let mut stream = client.check_and_reserve_stream();
    let large = [numbered(1_001), numbered(1)].concat();
    stream.send(&ReserveRequest::new(" ", Items::texts(["a"]))).unwrap();
    stream.send(&request(&large).include_originals()).unwrap();
    stream.send(&request(&[""])).unwrap_err();
    stream.send(&request(&["text 1000"])).unwrap();
    assert!(stream.receive().now_or_never().is_none());

    assert_eq!(stream.receive().await.unwrap().unwrap_err().reason(), Some("USER_INVALID"));
    assert_eq!(next(&mut stream).await, Ok([vec![New; 1_001], vec![Repeated]].concat()));
    assert_eq!(next(&mut stream).await, Ok(vec![Duplicate]));
}

#[tokio::test]
async fn a_request_of_a_broken_stream_can_be_sent_again_on_a_new_one() {
    let (server, direct) = start(&[]);
    let (proxy, cut) = reply_losing_proxy(server.address()).await;
    let client = builder(proxy).build().unwrap();
    let (mut stream, request) = (client.check_and_reserve_stream(), request(&["a"]));
    stream.send(&request).unwrap();
    eventually("it is recorded", async || verdicts(&direct, &["a"]).await == [Duplicate]).await;
    cut.cancel();
    assert_eq!(next(&mut stream).await, Err(ErrorKind::Unavailable));
    assert_eq!(stream.send(&request).unwrap_err().kind(), ErrorKind::Unavailable);

    assert!(client.health(Probe::Readiness).await.unwrap());
    let mut stream = client.check_and_reserve_stream();
    stream.send(&request).unwrap();
    assert_eq!(next(&mut stream).await, Ok(vec![New]));
}

#[tokio::test]
async fn a_silent_server_fails_every_unanswered_request() {
    let (_listener, address) = silent_port();
    let client = builder(address).timeout(Duration::from_millis(50)).build().unwrap();
    let mut stream = client.check_and_reserve_stream();
    (0..3).try_for_each(|_| stream.send(&request(&["a"]))).unwrap();
    for _ in 0..3 {
        assert_eq!(next(&mut stream).await, Err(ErrorKind::Timeout));
    }
    assert_eq!(stream.unreceived(), 0);
}
