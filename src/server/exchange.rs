//! One call on a connection: hands its request to the service, and sends the response.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, ready};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use h2::server::SendResponse;
use h2::{Reason, RecvStream, SendStream};
use http_body::Body;
use tokio::time::timeout;

use crate::grpc::{Answer, Incoming, Peer, Response, Service, ok_head, ok_trailers};

/// A call, until it ends. An error means that it was cut, and nobody is left to tell.
pub type Exchange = BoxFuture<'static, Result<(), h2::Error>>;

pub fn exchange(
    service: Arc<Service>,
    peer: Arc<Peer>,
    request: http::Request<RecvStream>,
    responder: SendResponse<Bytes>,
) -> Exchange {
    let (request, joiner) = Incoming::wrap(request);
    let request = Box::new(request);
    Box::pin(async move {
        let mut responding = pin!(respond(&service, &peer, request, responder));
        poll_fn(|context| {
            // First, since frames that were joined after the reader found none would wake nobody.
            joiner.as_ref().inspect(|joiner| joiner.join(context));
            responding.as_mut().poll(context)
        })
        .await
    })
}

async fn respond(
    service: &Arc<Service>,
    peer: &Arc<Peer>,
    request: Box<http::Request<Incoming>>,
    mut responder: SendResponse<Bytes>,
) -> Result<(), h2::Error> {
    let mut serving = pin!(service.serve(peer, request));
    let answer = poll_fn(|context| match serving.as_mut().poll(context) {
        Poll::Ready(answer) => Poll::Ready(Ok(answer)),
        Poll::Pending => responder.poll_reset(context).map(cancellation),
    });
    match answer.await? {
        Answer::Message(message, _held) => {
            let mut outgoing = responder.send_response(ok_head(), false)?;
            send(service, &mut outgoing, message).await?;
            outgoing.send_trailers(ok_trailers())
        }
        Answer::Response(response) => relay(service, *response, responder).boxed().await,
    }
}

async fn relay(
    service: &Service,
    response: Response,
    mut responder: SendResponse<Bytes>,
) -> Result<(), h2::Error> {
    let (head, body) = response.into_parts();
    let mut body = pin!(body);
    let is_whole = body.is_end_stream();
    let mut outgoing = responder.send_response(http::Response::from_parts(head, ()), is_whole)?;
    if is_whole {
        return Ok(());
    }
    loop {
        let frame = poll_fn(|context| match body.as_mut().poll_frame(context) {
            Poll::Ready(frame) => Poll::Ready(Ok(frame)),
            Poll::Pending => outgoing.poll_reset(context).map(cancellation),
        });
        // Dropping the stream resets it.
        let Some(Ok(frame)) = frame.await? else { return Err(Reason::INTERNAL_ERROR.into()) };
        match frame.into_data() {
            Ok(bytes) => send(service, &mut outgoing, bytes).await?,
            Err(frame) => return outgoing.send_trailers(frame.into_trailers().unwrap_or_default()),
        }
    }
}

fn cancellation<T>(reset: Result<Reason, h2::Error>) -> Result<T, h2::Error> {
    Err(reset?.into())
}

/// Sends no faster than the client reads.
async fn send(
    service: &Service,
    outgoing: &mut SendStream<Bytes>,
    mut bytes: Bytes,
) -> Result<(), h2::Error> {
    while !bytes.is_empty() {
        outgoing.reserve_capacity(bytes.len());
        match outgoing.capacity().min(bytes.len()) {
            // Boxed, so that the future of a call that never waits stays small.
            0 => wait_for_room(service, outgoing).boxed().await?,
            room => outgoing.send_data(bytes.split_to(room), false)?,
        }
    }
    Ok(())
}

/// A client may leave replies unread for as long as others do not need their memory.
async fn wait_for_room(
    service: &Service,
    outgoing: &mut SendStream<Bytes>,
) -> Result<(), h2::Error> {
    loop {
        let room = poll_fn(|context| match ready!(outgoing.poll_capacity(context)) {
            Some(room) => Poll::Ready(room.map(drop)),
            None => Poll::Ready(Err(Reason::STREAM_CLOSED.into())),
        });
        match timeout(service.request_timeout, room).await {
            Ok(result) => return result,
            Err(_) if service.budget.is_half_used() => {
                tracing::warn!("cancelling a call whose replies are not read");
                outgoing.send_reset(Reason::CANCEL);
                return Err(Reason::CANCEL.into());
            }
            Err(_) => {}
        }
    }
}
