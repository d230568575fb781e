//! What `filter` tells its user: the warnings, the counts, and the failure that stops it.

use std::time::Duration;

use super::report::{pluralize, warn};
use crate::cli::remote::{Exit, Failure};
use crate::client::{Error, ErrorKind, GuardEvent};

/// A shorter wait for another writer is not worth a warning.
const QUIET_WAIT: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct FilterLog {
    strict: bool,
    total: usize,
    kept: usize,
    unchecked: usize,
    /// The server has failed during this batch, or failed during the last.
    has_failed: bool,
    had_failed: bool,
    warned_of_wait: bool,
    failure: Option<Failure>,
}

impl FilterLog {
    pub fn new(strict: bool) -> Self {
        Self { strict, ..Self::default() }
    }

    pub fn start_batch(&mut self, records: usize) {
        self.total += records;
        self.had_failed = std::mem::take(&mut self.has_failed);
        self.warned_of_wait = false;
    }

    pub fn add_kept(&mut self, records: usize) {
        self.kept += records;
    }

    pub fn observe(&mut self, event: GuardEvent<'_>) {
        let held = |count| format!("another writer holds {}", pluralize(count as u64, "record"));
        match event {
            GuardEvent::Unchecked { count, failure } => {
                self.unchecked += count;
                self.fail_open(failure, "records are kept unchecked");
            }
            GuardEvent::NotSettled { failure } => {
                self.fail_open(failure, "what was copied may be copied again");
            }
            GuardEvent::Waiting { count, waited } => {
                if waited >= QUIET_WAIT && !std::mem::replace(&mut self.warned_of_wait, true) {
                    warn(&format!("{}; waiting for it, as long as --wait allows", held(count)));
                }
            }
            GuardEvent::WaitRanOut { count } if self.strict => {
                self.stop(Failure::new(Exit::Pending, held(count)));
            }
            GuardEvent::WaitRanOut { count } => {
                self.unchecked += count;
                warn(&format!("{}; keeping them", held(count)));
            }
        }
    }

    /// Keeps the first failure that must end the command.
    pub fn stop(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
    }

    pub fn take_failure(&mut self) -> Result<(), Failure> {
        self.failure.take().map_or(Ok(()), Err)
    }

    pub fn describe_counts(&self) -> String {
        let Self { total, kept, unchecked, .. } = self;
        match unchecked {
            0 => format!("{kept}/{total} kept"),
            _ => format!("{kept}/{total} kept; {unchecked} without the server's verdict"),
        }
    }

    /// Warns once, until a batch has gone by without a failure.
    fn fail_open(&mut self, error: &Error, effect: &str) {
        // A bad flag would fail every batch of every run.
        if self.strict || error.kind() == ErrorKind::InvalidArgument {
            self.stop(error.copy().into());
        } else if !std::mem::replace(&mut self.has_failed, true) && !self.had_failed {
            warn(&format!("{error}; {effect}"));
        }
    }
}
