//! Builds responses whose bytes stay charged to the budget until HTTP/2 has sent them.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use http_body::Frame;
use http_body_util::StreamBody;
use tonic::Status;
use tonic::body::Body;

use super::budget::{Budget, Charge};
use super::peer::OpenCall;

pub type Response = http::Response<Body>;

/// What to send for a call.
pub enum Answer {
    /// One message and OK. Most calls end so, and need not pay for a boxed body.
    Message(Bytes, Held),
    Response(Box<Response>),
}

impl Answer {
    pub fn message(message: Vec<u8>, held: Held) -> Self {
        Self::Message(Messages::new(&held.budget, message).0, held)
    }

    /// Carries `replies`, and then the first error or else OK.
    pub fn stream(
        replies: impl Stream<Item = Result<Messages, Status>> + Send + 'static,
        held: Held,
    ) -> Self {
        let frames =
            replies.map(|replies| replies.map_or_else(trailers, |it| Ok(Frame::data(it.0))));
        let ok = stream::once(async { Ok(Frame::trailers(ok_trailers())) });
        let keep_held = move |frame| {
            let _ = &held;
            frame
        };
        ok_head().map(|()| Body::new(StreamBody::new(frames.chain(ok).map(keep_held)))).into()
    }
}

impl From<Response> for Answer {
    fn from(response: Response) -> Self {
        Self::Response(response.into())
    }
}

/// Encoded gRPC messages, charged to the budget until the last of their bytes is dropped.
pub struct Messages(Bytes);

impl Messages {
    pub fn new(budget: &Arc<Budget>, bytes: impl AsRef<[u8]> + Send + 'static) -> Self {
        let _charge = budget.force(bytes.as_ref().len());
        Self(Bytes::from_owner(Charged { bytes, _charge }))
    }
}

pub fn ok_head() -> http::Response<()> {
    let mut head = http::Response::new(());
    head.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    head
}

pub fn ok_trailers() -> HeaderMap {
    let mut trailers = HeaderMap::new();
    trailers.insert(Status::GRPC_STATUS, HeaderValue::from_static("0"));
    trailers
}

pub fn trailers(status: Status) -> Result<Frame<Bytes>, Status> {
    let mut trailers = HeaderMap::new();
    status.add_header(&mut trailers)?;
    Ok(Frame::trailers(trailers))
}

/// `body`, keeping `held` until it is dropped.
pub fn hold(
    body: impl http_body::Body<Data = Bytes, Error = Status> + Send + 'static,
    held: Held,
) -> Body {
    Body::new(Metered { body: Box::pin(body), held })
}

/// What a call keeps until its response ends.
pub struct Held {
    budget: Arc<Budget>,
    _call: OpenCall,
    _charge: Charge,
}

impl Held {
    pub fn new(budget: &Arc<Budget>, call: OpenCall, charge: Charge) -> Self {
        Self { budget: budget.clone(), _call: call, _charge: charge }
    }
}

struct Metered<B> {
    body: Pin<Box<B>>,
    held: Held,
}

struct Charged<B> {
    bytes: B,
    _charge: Charge,
}

impl<B: AsRef<[u8]>> AsRef<[u8]> for Charged<B> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

impl<B: http_body::Body<Data = Bytes, Error = Status>> http_body::Body for Metered<B> {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = ready!(self.body.as_mut().poll_frame(context));
        let charged = |bytes| Messages::new(&self.held.budget, bytes).0;
        Poll::Ready(frame.map(|frame| Ok(frame?.map_data(charged))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
