//! Metrics and log lines for finished calls.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use http::HeaderMap;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::{Registry, Unit};
use tonic::Code;
use tracing::{Level, Span};

use super::latencies::Latencies;
use super::method::Method;
use super::status::code_of;
use crate::domain::{Error, Reason};
use crate::proto::SERVICE_NAME;

const CODES: [Code; 6] = [
    Code::Ok,
    Code::InvalidArgument,
    Code::ResourceExhausted,
    Code::Unavailable,
    Code::Unauthenticated,
    Code::PermissionDenied,
];
/// For failed calls, and again for traced ones.
const LINES_PER_SECOND: u64 = 10;

type Labels = Vec<(&'static str, String)>;

/// Where a caller's trace shows: every line that is logged during its call.
#[derive(Clone)]
pub struct Trace {
    pub span: Span,
    is_sampled: bool,
}

impl Trace {
    pub fn of(headers: &HeaderMap) -> Self {
        match headers.get("traceparent").and_then(|header| traceparent(header.as_bytes())) {
            Some((traceparent, is_sampled)) => {
                Self { span: tracing::error_span!("call", %traceparent), is_sampled }
            }
            None => Self { span: Span::none(), is_sampled: false },
        }
    }
}

/// The four fields of a valid W3C `traceparent`, and its sampled flag.
fn traceparent(header: &[u8]) -> Option<(&str, bool)> {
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

pub struct Observer {
    /// By method: its latencies, and a counter for each of [`CODES`].
    methods: Vec<(Latencies, [Counter; CODES.len()])>,
    shed: Counter,
    epoch: Instant,
    failure_lines: LineLimit,
    trace_lines: LineLimit,
}

impl Observer {
    pub fn new(registry: &mut Registry) -> Self {
        let handled = Family::<Labels, Counter>::default();
        let latencies = Family::<Labels, Latencies>::default();
        let series = |(method, name): (Method, &str)| {
            let kind =
                if method == Method::CheckAndReserveStream { "bidi_stream" } else { "unary" };
            let labels =
                [("grpc_type", kind), ("grpc_service", SERVICE_NAME), ("grpc_method", name)];
            let labels: Labels = labels.map(|(label, value)| (label, value.to_owned())).into();
            let counter = |code: Code| {
                let code = if code == Code::Ok { "OK".into() } else { format!("{code:?}") };
                handled.get_or_create_owned(&[&labels[..], &[("grpc_code", code)]].concat())
            };
            (latencies.get_or_create_owned(&labels), CODES.map(counter))
        };
        let methods = Method::ALL.map(series).into();
        let shed = Counter::default();
        registry.register("grpc_server_handled", "Calls, and requests on streams", handled);
        let help = "Time from a call's headers, or a streamed request, to its reply";
        registry.register_with_unit("grpc_server_handling", help, Unit::Seconds, latencies);
        registry.register("dedup_oracle_shed_calls", "Calls refused as OVERLOADED", shed.clone());
        let (failure_lines, trace_lines) = Default::default();
        Self { methods, shed, epoch: Instant::now(), failure_lines, trace_lines }
    }

    /// Notes `count` calls that were answered together.
    pub fn answered(&self, method: Method, times: &Range<Instant>, trace: &Trace, count: u64) {
        self.count(method, times, Code::Ok, count);
        if !trace.is_sampled && !tracing::enabled!(Level::DEBUG) {
            return;
        }
        let _in_span = trace.span.enter();
        let (method, seconds) = (method.name(), (times.end - times.start).as_secs_f64());
        for _ in 0..count {
            if trace.is_sampled && self.trace_lines.allows((times.end - self.epoch).as_secs()) {
                tracing::info!(method, seconds, "call answered");
            } else {
                tracing::debug!(method, seconds, "call answered");
            }
        }
    }

    pub fn failed(&self, method: Method, times: &Range<Instant>, trace: &Trace, error: &Error) {
        self.count(method, times, code_of(error), 1);
        if error.reason == Reason::Overloaded {
            self.shed.inc();
        }
        if self.failure_lines.allows((times.end - self.epoch).as_secs()) {
            let _in_span = trace.span.enter();
            let (method, reason) = (method.name(), error.reason.name());
            tracing::warn!(method, reason, cause = %error.message, "call failed");
        }
    }

    fn count(&self, method: Method, times: &Range<Instant>, code: Code, count: u64) {
        let (latencies, counters) = &self.methods[method as usize];
        latencies.observe(times.end - times.start, count);
        if let Some(at) = CODES.iter().position(|&known| known == code) {
            counters[at].inc_by(count);
        }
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
