//! Readiness and liveness, served by tonic-health.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::stream::{self, BoxStream, PollNext};
use futures_util::{FutureExt, StreamExt};
use tokio_util::sync::CancellationToken;
use tonic::codec::CompressionEncoding::Gzip;
use tonic::{Request, Response, Result};
use tonic_health::ServingStatus;
use tonic_health::pb::health_check_response::ServingStatus::ServiceUnknown;
use tonic_health::pb::health_server::{self, HealthServer};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};
use tonic_health::server::{HealthReporter, HealthService};

use crate::domain::Error;
use crate::proto::SERVICE_NAME;

const READINESS_NAMES: [&str; 2] = ["", SERVICE_NAME];
const LIVENESS_NAME: &str = "liveness";
const MAX_MESSAGE_BYTES: usize = 4 << 10;

#[derive(Clone)]
pub struct Health {
    reporter: HealthReporter,
    is_ready: Arc<AtomicBool>,
    shutdown: CancellationToken,
}

impl Health {
    /// Alive, and not ready. Watches end at `shutdown`, which an open one would hold up.
    pub async fn new(shutdown: CancellationToken) -> Self {
        let health = Self { reporter: HealthReporter::new(), is_ready: Arc::default(), shutdown };
        health.set_ready(false).await;
        health.reporter.set_service_status(LIVENESS_NAME, ServingStatus::Serving).await;
        health
    }

    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Relaxed)
    }

    pub async fn set_ready(&self, is_ready: bool) {
        let status = if is_ready { ServingStatus::Serving } else { ServingStatus::NotServing };
        for name in READINESS_NAMES {
            self.reporter.set_service_status(name, status).await;
        }
        self.is_ready.store(is_ready, Relaxed);
    }

    pub fn server(&self) -> HealthServer<Self> {
        HealthServer::new(self.clone())
            .accept_compressed(Gzip)
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    fn service(&self) -> HealthService {
        HealthService::from_health_reporter(self.reporter.clone())
    }
}

#[tonic::async_trait]
impl health_server::Health for Health {
    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>> {
        self.service().check(request).await
    }

    type WatchStream = BoxStream<'static, Result<HealthCheckResponse>>;

    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>> {
        let changes = match self.service().watch(request).await {
            Ok(changes) => changes.into_inner().boxed(),
            // tonic-health ends such a watch. The protocol says to keep it open.
            Err(_) => {
                stream::iter([Ok(HealthCheckResponse { status: ServiceUnknown.into() })]).boxed()
            }
        };
        let end =
            self.shutdown.clone().cancelled_owned().map(|()| Err(Error::shutting_down().into()));
        // The last change goes out before the end.
        let changes_first = |(): &mut ()| PollNext::Left;
        Ok(Response::new(
            stream::select_with_strategy(changes, stream::once(end), changes_first).boxed(),
        ))
    }
}
