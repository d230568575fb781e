//! What the layers have in common.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use tonic::Status;
use tonic::body::Body;
use tower::layer::layer_fn;
use tower::{Layer, Service, service_fn};

pub type HttpRequest = http::Request<Body>;
pub type HttpResponse = http::Response<Body>;

pub trait HttpService:
    Service<HttpRequest, Response = HttpResponse, Error = Infallible, Future: Send + 'static>
    + Clone
    + Send
    + Sync
    + 'static
{
    /// No service here pushes back, so none needs `poll_ready`.
    fn run(mut self, request: HttpRequest) -> impl Future<Output = HttpResponse> + Send + 'static {
        futures_util::FutureExt::map(self.call(request), |Ok(response)| response)
    }
}

impl<S> HttpService for S where
    S: Service<HttpRequest, Response = HttpResponse, Error = Infallible, Future: Send + 'static>
        + Clone
        + Send
        + Sync
        + 'static
{
}

/// The layer that `middleware` stands for. An error that it returns ends the call.
pub fn from_fn<T, S, F>(
    state: Arc<T>,
    middleware: impl Fn(Arc<T>, HttpRequest, S) -> F + Copy + Send + Sync + 'static,
) -> impl Layer<S, Service: HttpService>
where
    T: Send + Sync + 'static,
    S: HttpService,
    F: Future<Output = Result<HttpResponse, Status>> + Send + 'static,
{
    layer_fn(move |next: S| {
        let shared = Arc::new((state.clone(), next));
        service_fn(move |request| {
            let result = middleware(shared.0.clone(), request, shared.1.clone());
            futures_util::FutureExt::map(result, |it| Ok(it.unwrap_or_else(Status::into_http)))
        })
    })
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
