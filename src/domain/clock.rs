//! The one source of wall-clock time.

use std::time::{SystemTime, UNIX_EPOCH};

/// Tells the time. It may step either way.
pub trait Clock: Send + Sync {
    /// Unix milliseconds.
    fn now_ms(&self) -> u64;
}

/// The operating system's clock.
pub struct SystemClock;

impl Clock for SystemClock {
    #[allow(clippy::disallowed_methods)]
    fn now_ms(&self) -> u64 {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
    }
}

#[cfg(feature = "testing")]
pub use manual::ManualClock;

#[cfg(feature = "testing")]
mod manual {
    use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
    use std::time::Duration;

    /// A clock that moves only when told to.
    pub struct ManualClock {
        now_ms: AtomicU64,
        is_paused: AtomicBool,
    }

    impl ManualClock {
        /// A clock that stands at `now_ms`.
        pub fn at(now_ms: u64) -> Self {
            Self { now_ms: now_ms.into(), is_paused: false.into() }
        }

        /// Unix milliseconds.
        pub fn now_ms(&self) -> u64 {
            self.now_ms.load(SeqCst)
        }

        /// Steps forward.
        pub fn advance(&self, step: Duration) {
            self.now_ms.fetch_add(step.as_millis() as u64, SeqCst);
        }

        /// Blocks a server that asks for the time, as a load does first.
        pub fn pause_readers(&self) {
            self.is_paused.store(true, SeqCst);
        }

        /// Lets it go on.
        pub fn resume_readers(&self) {
            self.is_paused.store(false, SeqCst);
        }

        /// Steps back.
        pub fn rewind(&self, step: Duration) {
            self.now_ms.fetch_sub(step.as_millis() as u64, SeqCst);
        }
    }

    impl Default for ManualClock {
        /// A whole second in January 2027.
        fn default() -> Self {
            Self::at(1_800_000_000_000)
        }
    }

    impl super::Clock for ManualClock {
        fn now_ms(&self) -> u64 {
            while self.is_paused.load(SeqCst) {
                std::thread::sleep(Duration::from_millis(1));
            }
            ManualClock::now_ms(self)
        }
    }
}
