//! Metrics and log lines for finished calls, and the caller's trace on all lines in between.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use futures_util::TryFutureExt;
use http::HeaderName;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Registry, Unit};
use tonic::{Code, Status};
use tonic_types::StatusExt;
use tracing::{Instrument, Level, Span};

use super::middleware::{Arrival, HttpRequest, HttpService, Middleware, ResponseFuture, extension};
use crate::domain::Reason;
use crate::proto::SERVICE_NAME;
use crate::server::methods::{METHODS, Method};

const CODES: [Code; 7] = [
    Code::Ok,
    Code::InvalidArgument,
    Code::ResourceExhausted,
    Code::Unavailable,
    Code::DeadlineExceeded,
    Code::Unauthenticated,
    Code::PermissionDenied,
];
const BUCKETS_SECS: [f64; 14] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0];
/// For failed calls, and again for traced ones.
const LINES_PER_SECOND: u64 = 10;

type Labels = Vec<(&'static str, String)>;

static TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");

impl Middleware for CallMetrics {
    fn handle<S: HttpService>(
        self: &Arc<Self>,
        mut request: HttpRequest,
        next: &mut S,
    ) -> Result<impl ResponseFuture + use<S>, Status> {
        let method = METHODS.iter().position(|method| method.path == request.uri().path());
        let method = method.ok_or_else(|| Status::unimplemented("there is no such method"))?;
        let arrival: Arrival = extension(request.extensions())?;
        let header = request.headers().get(&TRACEPARENT);
        let (span, is_sampled) = match header.and_then(|header| traceparent(header.as_bytes())) {
            Some((traceparent, sampled)) => (tracing::error_span!("call", %traceparent), sampled),
            None => (Span::none(), false),
        };
        let recorder = Recorder { metrics: self.clone(), method, span: span.clone(), is_sampled };
        // Once a stream or a batch is accepted, its handler records each call in it.
        let has_many_calls = METHODS[method].is_streaming || METHODS[method].name == "Batch";
        if has_many_calls {
            request.extensions_mut().insert(recorder.clone());
        }
        Ok(next.call(request).instrument(span).inspect_ok(move |response| {
            match response.extensions().get() {
                Some(status) => recorder.failed(arrival.time, status),
                None if has_many_calls => {}
                None => recorder.succeeded(arrival.time, 1),
            }
        }))
    }
}

pub struct CallMetrics {
    /// For each of [`METHODS`]: its latencies, and a counter for each of [`CODES`].
    methods: Vec<(Histogram, [Counter; CODES.len()])>,
    shed: Counter,
    epoch: Instant,
    failure_lines: LineLimit,
    trace_lines: LineLimit,
}

impl CallMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let handled = Family::<Labels, Counter>::default();
        let latencies =
            Family::<Labels, Histogram>::new_with_constructor(|| Histogram::new(BUCKETS_SECS));
        let series = |Method { name, is_streaming, .. }: &Method| {
            let kind = if *is_streaming { "bidi_stream" } else { "unary" };
            let labels =
                [("grpc_type", kind), ("grpc_service", SERVICE_NAME), ("grpc_method", name)];
            let labels: Labels = labels.map(|(label, value)| (label, value.to_owned())).into();
            let counter = |code: Code| {
                let code = if code == Code::Ok { "OK".into() } else { format!("{code:?}") };
                handled.get_or_create_owned(&[&labels[..], &[("grpc_code", code)]].concat())
            };
            (latencies.get_or_create_owned(&labels), CODES.map(counter))
        };
        let methods = METHODS.iter().map(series).collect();
        let shed = Counter::default();
        registry.register("grpc_server_handled", "Calls, and requests on streams", handled);
        let help = "Time from a call's headers, or a streamed request, to its reply";
        registry.register_with_unit("grpc_server_handling", help, Unit::Seconds, latencies);
        registry.register("dedup_oracle_shed_calls", "Calls refused as OVERLOADED", shed.clone());
        let (failure_lines, trace_lines) = Default::default();
        Self { methods, shed, epoch: Instant::now(), failure_lines, trace_lines }
    }
}

/// Records one call, or the calls of one stream or batch.
#[derive(Clone)]
pub struct Recorder {
    metrics: Arc<CallMetrics>,
    method: usize,
    pub span: Span,
    is_sampled: bool,
}

impl Recorder {
    /// Records the calls of a batch, or a group of a stream's.
    pub fn each<T>(&self, started: Instant, results: &[crate::domain::Result<T>]) {
        let errors = results.iter().filter_map(|result| result.as_ref().err());
        let failed = errors.map(|error| self.failed(started, &error.clone().into())).count();
        self.succeeded(started, (results.len() - failed) as u64);
    }

    fn succeeded(&self, started: Instant, count: u64) {
        let seconds = self.count(started, Code::Ok, count);
        if !self.is_sampled && !tracing::enabled!(Level::DEBUG) {
            return;
        }
        let (_in_span, method) = (self.span.enter(), METHODS[self.method].name.as_str());
        for _ in 0..count {
            if self.is_sampled && self.may_log(&self.metrics.trace_lines) {
                tracing::info!(method, seconds, "call answered");
            } else {
                tracing::debug!(method, seconds, "call answered");
            }
        }
    }

    fn failed(&self, started: Instant, status: &Status) {
        self.count(started, status.code(), 1);
        let reason = status.get_details_error_info().map(|info| info.reason).unwrap_or_default();
        if reason == Reason::Overloaded.name() {
            self.metrics.shed.inc();
        }
        if self.may_log(&self.metrics.failure_lines) {
            let (_in_span, method) = (self.span.enter(), METHODS[self.method].name.as_str());
            tracing::warn!(method, reason, cause = status.message(), "call failed");
        }
    }

    /// Returns the seconds since `started`.
    fn count(&self, started: Instant, code: Code, count: u64) -> f64 {
        let (latencies, counters) = &self.metrics.methods[self.method];
        let seconds = started.elapsed().as_secs_f64();
        (0..count).for_each(|_| latencies.observe(seconds));
        if let Some(at) = CODES.iter().position(|&known| known == code) {
            counters[at].inc_by(count);
        }
        seconds
    }

    fn may_log(&self, limit: &LineLimit) -> bool {
        limit.allows(self.metrics.epoch.elapsed().as_secs())
    }
}

/// The four fields of a valid W3C `traceparent`, and its sampled flag.
pub fn traceparent(header: &[u8]) -> Option<(&str, bool)> {
    let (known, later) = str::from_utf8(header).ok()?.split_at_checked(55)?;
    let fields: [&str; 4] = known.split('-').collect::<Vec<_>>().try_into().ok()?;
    let [version, trace_id, parent_id, flags] = fields;
    let is_valid = fields.map(str::len) == [2, 32, 16, 2]
        && known.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-'))
        && version != "ff"
        && (later.is_empty() || (version != "00" && later.starts_with('-')))
        && [trace_id, parent_id].iter().all(|id| id.bytes().any(|digit| digit != b'0'));
    is_valid.then_some((known, u8::from_str_radix(flags, 16).ok()? & 1 == 1))
}

/// The current second in the high bits, and its number of lines in the low ones.
#[derive(Default)]
struct LineLimit(AtomicU64);

impl LineLimit {
    fn allows(&self, second: u64) -> bool {
        let floor = second << 16;
        let count =
            |state: u64| Some(state.max(floor) + 1).filter(|&n| n <= floor + LINES_PER_SECOND);
        self.0.fetch_update(Relaxed, Relaxed, count).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_valid_traceparent_reaches_the_log() {
        let ids = "4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7";
        let sampled = |header: String| traceparent(header.as_bytes()).map(|(_, sampled)| sampled);
        assert_eq!(sampled(format!("00-{ids}-01")), Some(true));
        assert_eq!(sampled(format!("00-{ids}-02")), Some(false));
        assert_eq!(sampled(format!("01-{ids}-01-later fields")), Some(true));
        assert_eq!(sampled(format!("00-{ids}-01-later fields")), None);
        assert_eq!(sampled(format!("ff-{ids}-01")), None);
        assert_eq!(sampled(format!("00-{}-01", ids.to_uppercase())), None);
        assert_eq!(sampled(format!("00-{}-00f067aa0ba902b7-01", "0".repeat(32))), None);
        assert_eq!(sampled("é".repeat(40)), None);
    }

    #[test]
    fn lines_are_limited_each_second() {
        let limit = LineLimit::default();
        for second in [0, 1, 7] {
            assert_eq!((0..100).filter(|_| limit.allows(second)).count(), 10);
        }
    }
}
