//! Routes calls. Every request takes one path: token, budget, validation, rights, oracle, metrics.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tracing::Instrument;

use super::aside::parse_aside_if_large;
use super::auth::Auth;
use super::budget::{BYTES_PER_CALL, BYTES_PER_ITEM, Budget};
use super::inbound::Inbound;
use super::incoming::Incoming;
use super::method::Method;
use super::observe::{Observer, Trace};
use super::outbound::{Answer, Held, Response};
use super::peer::{OpenCall, Peer};
use super::reply;
use super::request::Request;
use super::standard::{HEALTH_PATH, Standard};
use super::streaming::{StreamContext, serve_stream};
use crate::domain::{Reason, Result};
use crate::oracle::Oracle;

pub struct Service {
    pub oracle: Arc<Oracle>,
    pub auth: Auth,
    pub budget: Arc<Budget>,
    pub observer: Observer,
    pub standard: Standard,
    pub request_timeout: Duration,
    pub idle_timeout: Duration,
    /// Cancelled when streams must take no more requests.
    pub closing: CancellationToken,
}

impl Service {
    /// The request is boxed, since every future on the way would otherwise keep a copy of it.
    pub async fn serve(
        self: &Arc<Self>,
        peer: &Arc<Peer>,
        request: Box<http::Request<Incoming>>,
    ) -> Answer {
        let content_type = request.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
        if !content_type.is_some_and(|value| value.starts_with(b"application/grpc")) {
            let mut refusal = Response::default();
            *refusal.status_mut() = StatusCode::UNSUPPORTED_MEDIA_TYPE;
            return refusal.into();
        }
        let call = peer.open_call();
        let Some(method) = Method::of_path(request.uri().path()) else {
            return Box::pin(self.serve_standard(call, *request)).await.into();
        };
        let (started, trace) = (Instant::now(), Trace::of(request.headers()));
        let result = self.serve_method(method, call, request, &trace).await;
        let times = started..Instant::now();
        match &result {
            Err(error) => self.observer.failed(method, &times, &trace, error),
            // A stream that opens is counted by its requests.
            Ok(_) if method == Method::CheckAndReserveStream => {}
            Ok(_) => self.observer.answered(method, &times, &trace, 1),
        }
        result.unwrap_or_else(|error| Status::from(error).into_http().into())
    }

    async fn serve_standard(&self, call: OpenCall, request: http::Request<Incoming>) -> Response {
        if !request.uri().path().starts_with(HEALTH_PATH)
            && let Err(error) = self.auth.rights_of(request.headers().get(AUTHORIZATION))
        {
            return Status::from(error).into_http();
        }
        self.standard.serve(call, request).await
    }

    async fn serve_method(
        self: &Arc<Self>,
        method: Method,
        call: OpenCall,
        request: Box<http::Request<Incoming>>,
        trace: &Trace,
    ) -> Result<Answer> {
        if call.0.is_surplus {
            return Err(Reason::Overloaded.because("the server has --max-connections open"));
        }
        let authorization = request.headers().get(AUTHORIZATION).cloned();
        let rights = self.auth.rights_of(authorization.as_ref())?;
        let call_charge = self.budget.charge(BYTES_PER_CALL)?;
        let mut inbound =
            Inbound::new(request.into_body(), self.budget.clone(), self.request_timeout);
        if method == Method::CheckAndReserveStream {
            let context =
                StreamContext { service: self.clone(), authorization, trace: trace.clone() };
            return Ok(serve_stream(context, inbound, Held::new(&self.budget, call, call_charge)));
        }
        let parse = move |bytes: &[u8]| Request::parse(method, bytes);
        let (request, mut charge) = parse_aside_if_large(inbound.only().await?, parse).await?;
        let (namespace, item_count) = request.reach();
        rights.allow(namespace)?;
        charge.grow(item_count * BYTES_PER_ITEM)?;
        let answering = pin!(reply::answer(&self.oracle, request, rights.is_admin()));
        let reply = answering.instrument(trace.span.clone()).await?;
        charge.cover_reply(reply.len())?;
        Ok(Answer::message(reply, Held::new(&self.budget, call, charge)))
    }
}
