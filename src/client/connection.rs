//! One request's way to the server: the lazy channel, the token, the deadline and retries.

use std::{error::Error as _, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout_at};
use tonic::{
    Code, Request, Response, Status,
    metadata::AsciiMetadataValue,
    transport::{Channel, Endpoint},
};

use super::{Error, ErrorKind, breaker::CircuitBreaker};
use crate::proto::dedup_service_client::DedupServiceClient;

/// The pauses before the second and third attempts.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(25), Duration::from_millis(50)];

pub(super) type Stub = DedupServiceClient<Channel>;

/// Whether a call answers to the circuit breaker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BreakerPolicy {
    Enforce,
    /// For probes, and calls about items already granted: refusing one of those could leave an
    /// unwritten item recorded.
    Bypass,
}

pub(super) struct Connection {
    pub address: String,
    pub timeout: Duration,
    endpoint: Endpoint,
    authorization: Option<AsciiMetadataValue>,
    /// Made on first use, since a channel needs a runtime.
    channel: Mutex<Option<Channel>>,
    breaker: Mutex<CircuitBreaker>,
}

impl Connection {
    pub fn new(
        address: String,
        endpoint: Endpoint,
        authorization: Option<AsciiMetadataValue>,
        timeout: Duration,
    ) -> Self {
        let (channel, breaker) = Default::default();
        Self { address, timeout, endpoint, authorization, channel, breaker }
    }

    pub fn channel(&self) -> Channel {
        self.channel.lock().get_or_insert_with(|| self.endpoint.connect_lazy()).clone()
    }

    pub fn authorized<M>(&self, message: M) -> Request<M> {
        let mut request = Request::new(message);
        if let Some(value) = &self.authorization {
            request.metadata_mut().insert("authorization", value.clone());
        }
        request
    }

    /// Sends the same message until it is answered, or the attempts or the time run out.
    pub async fn call<M: Clone, R, F>(
        &self,
        policy: BreakerPolicy,
        message: M,
        send: impl Fn(Channel, Request<M>) -> F,
    ) -> Result<R, Error>
    where
        F: Future<Output = Result<Response<R>, Status>>,
    {
        if policy == BreakerPolicy::Enforce {
            self.breaker.lock().admit(Instant::now()).map_err(Error::circuit_open)?;
        }
        let deadline = Instant::now() + self.timeout;
        let mut pauses = RETRY_PAUSES.into_iter().map(jittered);
        let result = loop {
            let mut request = self.authorized(message.clone());
            request.set_timeout(deadline.saturating_duration_since(Instant::now()));
            let error = match timeout_at(deadline, send(self.channel(), request)).await {
                Ok(Ok(response)) => break Ok(response.into_inner()),
                Ok(Err(status)) => self.error_for(&status),
                Err(_) => Error::timeout(&self.address),
            };
            match pauses.next().filter(|&pause| Instant::now() + pause < deadline) {
                Some(pause) if error.kind() == ErrorKind::Unavailable => sleep(pause).await,
                _ => break Err(error),
            }
        };
        match &result {
            _ if policy == BreakerPolicy::Bypass => {}
            Err(error) if error.is_outage() => {
                self.breaker.lock().record_outage(Instant::now(), error.to_string());
            }
            _ => self.breaker.lock().record_answer(),
        }
        result
    }

    pub fn error_for(&self, status: &Status) -> Error {
        // A channel reconnects by itself, unless the runtime that it was made on has ended.
        if status.code() == Code::Unknown && status.source().is_none() {
            self.channel.lock().take();
        }
        Error::from_status(status, &self.address)
    }
}

/// Between half of the pause and all of it, so that writers who failed together spread out.
pub(super) fn jittered(pause: Duration) -> Duration {
    pause.mul_f64(0.5 + fastrand::f64() / 2.0)
}
