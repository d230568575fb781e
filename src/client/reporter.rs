//! Makes failing open visible, without flooding the log.

use std::{
    collections::HashMap,
    fmt::Display,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::warn;

const LOG_TARGET: &str = "dedup_oracle::client";
const LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Reporter {
    fail_open_count: AtomicU64,
    /// Topics are constants, which bounds the table.
    limits: Mutex<HashMap<&'static str, RateLimit>>,
    warned_of_window: AtomicBool,
}

impl Reporter {
    pub fn fail_open_count(&self) -> u64 {
        self.fail_open_count.load(Ordering::Relaxed)
    }

    pub fn warn(&self, topic: &'static str, detail: &dyn Display) {
        let admitted = self.limits.lock().entry(topic).or_default().admit(Instant::now());
        if let Some(held_back) = admitted {
            // Quoted, since a server's message may hold a user's name.
            warn!(target: LOG_TARGET, detail = ?detail.to_string(), held_back, "{topic}");
        }
    }

    pub fn window_was_cut(&self, applied: Duration) {
        if !self.warned_of_window.swap(true, Ordering::Relaxed) {
            let applied = humantime::format_duration(applied);
            warn!(target: LOG_TARGET, "the server cut the window to its own, {applied}");
        }
    }
}

/// Reports the failures that one call goes on in spite of. However many, the call counts once.
#[derive(Clone)]
pub(super) struct CallReporter {
    reporter: Arc<Reporter>,
    counted: Arc<AtomicBool>,
}

impl CallReporter {
    pub fn new(reporter: &Arc<Reporter>) -> Self {
        Self { reporter: reporter.clone(), counted: Arc::default() }
    }

    pub fn has_failed_open(&self) -> bool {
        self.counted.load(Ordering::Relaxed)
    }

    pub fn fail_open(&self, consequence: &str, cause: &dyn Display) {
        if !self.counted.swap(true, Ordering::Relaxed) {
            self.reporter.fail_open_count.fetch_add(1, Ordering::Relaxed);
        }
        self.reporter.warn("failing open", &format_args!("{consequence}: {cause}"));
    }
}

#[derive(Default)]
struct RateLimit {
    logged_at: Option<Instant>,
    held_back: u64,
}

impl RateLimit {
    /// If a line may be logged now, how many were held back before it.
    fn admit(&mut self, now: Instant) -> Option<u64> {
        if self.logged_at.is_some_and(|logged_at| now < logged_at + LOG_INTERVAL) {
            self.held_back += 1;
            return None;
        }
        self.logged_at = Some(now);
        Some(std::mem::take(&mut self.held_back))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logs_one_line_an_interval_and_counts_the_rest() {
        let (mut limit, start) = (RateLimit::default(), Instant::now());
        let admitted = [0, 1, 9, 10, 11, 30, 40]
            .map(|seconds| limit.admit(start + Duration::from_secs(seconds)));
        assert_eq!(admitted, [Some(0), None, None, Some(2), None, Some(1), Some(0)]);
    }
}
