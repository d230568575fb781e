//! One request's way to the server: the lazy channel, the token, the deadline and retries.

use std::{slice, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout_at};
use tonic::{
    Request, Response, Status,
    metadata::AsciiMetadataValue,
    transport::{Channel, Endpoint},
};

use super::{Error, ErrorKind, breaker::CircuitBreaker, per_runtime::PerRuntime};
use crate::proto::dedup_service_client::DedupServiceClient;

/// The pauses before the second and third attempts.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(25), Duration::from_millis(50)];

pub(super) type Stub = DedupServiceClient<Channel>;

pub(super) struct Connection {
    pub address: String,
    pub timeout: Duration,
    pub breaker: Mutex<CircuitBreaker>,
    endpoint: Endpoint,
    authorization: Option<AsciiMetadataValue>,
    channels: PerRuntime<Channel>,
}

impl Connection {
    pub fn new(
        address: String,
        endpoint: Endpoint,
        authorization: Option<AsciiMetadataValue>,
        timeout: Duration,
    ) -> Self {
        let (breaker, channels) = Default::default();
        Self { address, timeout, breaker, endpoint, authorization, channels }
    }

    pub fn channel(&self) -> Channel {
        self.channels.get(|| self.endpoint.connect_lazy())
    }

    pub fn authorized<M>(&self, message: M) -> Request<M> {
        let mut request = Request::new(message);
        if let Some(value) = &self.authorization {
            request.metadata_mut().insert("authorization", value.clone());
        }
        request
    }

    /// Makes a call that no `Batch` can carry, unless the breaker is open.
    pub async fn call<M: Clone, R, F>(
        &self,
        message: M,
        send: impl Fn(Channel, Request<M>) -> F,
    ) -> Result<R, Error>
    where
        F: Future<Output = Result<Response<R>, Status>>,
    {
        self.breaker.lock().admit(Instant::now()).map_err(Error::circuit_open)?;
        let result = self.call_without_breaker(message, send).await;
        match &result {
            Err(error) if error.is_outage() => self.record_outage(error),
            _ => self.breaker.lock().record_answer(),
        }
        result
    }

    /// Sends the same message until it is answered, or the attempts or the time run out.
    pub async fn call_without_breaker<M: Clone, R, F>(
        &self,
        message: M,
        send: impl Fn(Channel, Request<M>) -> F,
    ) -> Result<R, Error>
    where
        F: Future<Output = Result<Response<R>, Status>>,
    {
        let mut retries = Retries::start(self.timeout);
        loop {
            let result = self.attempt(retries.deadline, message.clone(), &send).await;
            match retries.next_pause() {
                Some(pause) if is_retryable(&result) => sleep(pause).await,
                _ => return result,
            }
        }
    }

    pub async fn attempt<M, R, F>(
        &self,
        deadline: Instant,
        message: M,
        send: impl FnOnce(Channel, Request<M>) -> F,
    ) -> Result<R, Error>
    where
        F: Future<Output = Result<Response<R>, Status>>,
    {
        let mut request = self.authorized(message);
        request.set_timeout(deadline.saturating_duration_since(Instant::now()));
        match timeout_at(deadline, send(self.channel(), request)).await {
            Ok(Ok(response)) => Ok(response.into_inner()),
            Ok(Err(status)) => Err(Error::from_status(&status, &self.address)),
            Err(_) => Err(Error::timeout(&self.address)),
        }
    }

    pub fn record_outage(&self, error: &Error) {
        self.breaker.lock().record_outage(Instant::now(), error.to_string());
    }
}

/// The time and the attempts that are left to one request.
pub(super) struct Retries {
    pub deadline: Instant,
    pauses: slice::Iter<'static, Duration>,
}

impl Retries {
    pub fn start(timeout: Duration) -> Self {
        Self { deadline: Instant::now() + timeout, pauses: RETRY_PAUSES.iter() }
    }

    /// The pause before another attempt, if one is allowed.
    pub fn next_pause(&mut self) -> Option<Duration> {
        let pause = jittered(*self.pauses.next()?);
        (Instant::now() + pause < self.deadline).then_some(pause)
    }
}

pub(super) fn is_retryable<R>(result: &Result<R, Error>) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable)
}

/// Between half of the pause and all of it, so that writers who failed together spread out.
pub(super) fn jittered(pause: Duration) -> Duration {
    pause.mul_f64(0.5 + fastrand::f64() / 2.0)
}
