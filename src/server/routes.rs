//! The services of the main port, each under its layers.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::future::{self, BoxFuture};
use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, Method, StatusCode, Version};
use tonic::Status;
use tonic::codec::CompressionEncoding::Gzip;
use tonic::server::NamedService;
use tonic_reflection::server::Builder;
use tower::util::BoxCloneSyncService;
use tower::{Layer, Service, ServiceBuilder};

use super::budget::{BYTES_PER_CALL, MemoryBudget};
use super::grpc::{DedupServiceServer, GrpcHandler};
use super::health::Health;
use super::layers::admission::Admission;
use super::layers::auth::Authentication;
use super::layers::deadline::Deadline;
use super::layers::metrics::CallMetrics;
use super::layers::request_body::ReadLimits;
use super::layers::{HttpRequest, HttpResponse, HttpService, Middleware};
use super::tokens::Tokens;
use crate::domain::limits::MAX_REQUEST_BYTES;
use crate::proto::DESCRIPTORS;
use crate::service::Oracle;

/// Health and reflection have a budget of their own, so that they answer however busy the oracle is.
const PROBE_BUDGET_BYTES: usize = 16 << 20;

/// By the name of the gRPC service. Each connection has a clone.
#[derive(Clone)]
pub struct Routes(Vec<(&'static str, BoxCloneSyncService<HttpRequest, HttpResponse, Infallible>)>);

impl Routes {
    pub fn new(
        oracle: Arc<Oracle>,
        health: &Health,
        tokens: Tokens,
        metrics: CallMetrics,
        budget: Arc<MemoryBudget>,
        limits: ReadLimits,
    ) -> Result<Self, tonic_reflection::server::Error> {
        let probe_admission = Arc::new(Admission {
            budget: MemoryBudget::new(PROBE_BUDGET_BYTES),
            limits: ReadLimits { max_message_bytes: BYTES_PER_CALL, ..limits.clone() },
            admits_probes: true,
        });
        let authentication = Arc::new(Authentication(tokens));
        let mut routes = Self(Vec::new());

        // From the outside in.
        let layers = ServiceBuilder::new()
            .layer(Arc::new(metrics).layer())
            .layer(Arc::new(Deadline).layer())
            .layer(authentication.clone().layer())
            .layer(Arc::new(Admission { budget, limits, admits_probes: false }).layer());
        let dedup = DedupServiceServer::new(GrpcHandler(oracle))
            .accept_compressed(Gzip)
            .max_decoding_message_size(MAX_REQUEST_BYTES);
        routes.add(layers, dedup);

        routes.add(probe_admission.clone().layer(), health.server());

        macro_rules! add_reflection {
            ($server:expr) => {
                let layers = ServiceBuilder::new()
                    .layer(authentication.clone().layer())
                    .layer(probe_admission.clone().layer());
                routes.add(
                    layers,
                    $server.accept_compressed(Gzip).max_decoding_message_size(BYTES_PER_CALL),
                );
            };
        }
        add_reflection!(reflection().build_v1()?);
        add_reflection!(reflection().build_v1alpha()?);
        Ok(routes)
    }

    pub fn call(
        &mut self,
        request: HttpRequest,
    ) -> BoxFuture<'static, Result<HttpResponse, Infallible>> {
        let name = request.uri().path().split('/').nth(1);
        let route = self.0.iter_mut().find(|(known, _)| Some(*known) == name);
        let response = match (refuse_other_protocols(&request), route) {
            (Some(refusal), _) => refusal,
            (None, Some((_, route))) => return route.call(request),
            (None, None) => Status::unimplemented("there is no such service").into_http(),
        };
        Box::pin(future::ok(response))
    }

    fn add<S: NamedService>(&mut self, layers: impl Layer<S, Service: HttpService>, service: S) {
        self.0.push((S::NAME, BoxCloneSyncService::new(layers.layer(service))));
    }
}

fn reflection() -> Builder<'static> {
    Builder::configure()
        .register_encoded_file_descriptor_set(DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        // With it, grpcurl can print the details of an error.
        .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
}

/// tonic's generated servers take any method and content type for gRPC with protobuf.
fn refuse_other_protocols(request: &HttpRequest) -> Option<HttpResponse> {
    let content_type = request.headers().get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
    let media_type = content_type.split(|&byte| byte == b';').next().map(<[u8]>::trim_ascii);
    let mut refusal = HttpResponse::default();
    *refusal.status_mut() = if request.method() != Method::POST {
        refusal.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
        StatusCode::METHOD_NOT_ALLOWED
    } else if !matches!(media_type, Some(b"application/grpc" | b"application/grpc+proto")) {
        StatusCode::UNSUPPORTED_MEDIA_TYPE
    } else if request.version() != Version::HTTP_2 {
        StatusCode::HTTP_VERSION_NOT_SUPPORTED
    } else {
        return None;
    };
    Some(refusal)
}
