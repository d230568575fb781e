//! What the layers have in common.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use futures_util::future::{self, Either, FutureExt};
use tonic::Status;
use tonic::body::Body;
use tower::layer::layer_fn;
use tower::{Layer, Service, service_fn};

pub type HttpRequest = http::Request<Body>;
pub type HttpResponse = http::Response<Body>;

/// A tower service that is always ready, as tonic's are. Overload is shed, never queued.
pub trait HttpService:
    Service<HttpRequest, Response = HttpResponse, Error = Infallible, Future: Send + 'static>
    + Clone
    + Send
    + Sync
    + 'static
{
}

impl<S> HttpService for S where
    S: Service<HttpRequest, Response = HttpResponse, Error = Infallible, Future: Send + 'static>
        + Clone
        + Send
        + Sync
        + 'static
{
}

pub trait Middleware: Send + Sync + Sized + 'static {
    /// Passes a request on to `next`, or refuses it. It is not `async`, since every future on the
    /// way would then keep copies of the request.
    fn handle<S: HttpService>(
        self: &Arc<Self>,
        request: HttpRequest,
        next: &mut S,
    ) -> Result<impl ResponseFuture + use<Self, S>, Status>;

    fn layer<S: HttpService>(self: Arc<Self>) -> impl Layer<S, Service: HttpService> {
        layer_fn(move |mut next: S| {
            let middleware = self.clone();
            service_fn(move |request| match middleware.handle(request, &mut next) {
                Ok(response) => Either::Left(response),
                Err(refusal) => Either::Right(future::ok(refusal.into_http()).boxed()),
            })
        })
    }
}

/// What the connection knew when a call's headers came.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub time: Instant,
    /// The connection is past `--max-connections`, and is kept only to be told so.
    pub is_over_limit: bool,
    /// No other call is open on the connection.
    pub is_only_call: bool,
}

/// What an earlier layer left in a request.
pub fn extension<T: Clone + Send + Sync + 'static>(from: &http::Extensions) -> Result<T, Status> {
    from.get().cloned().ok_or_else(|| Status::unknown("a layer is missing from the server"))
}

/// A response, from a service that cannot fail.
pub trait ResponseFuture:
    Future<Output = Result<HttpResponse, Infallible>> + Send + 'static
{
}

impl<F: Future<Output = Result<HttpResponse, Infallible>> + Send + 'static> ResponseFuture for F {}
