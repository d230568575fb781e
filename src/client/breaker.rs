//! Stops a dead or hanging oracle from taxing every write.

use std::time::Duration;

use tokio::time::Instant;

const OUTAGES_TO_OPEN: u32 = 3;
const OPEN_FOR: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct CircuitBreaker {
    outages_in_a_row: u32,
    open_until: Option<Instant>,
    last_cause: String,
}

impl CircuitBreaker {
    /// Lets a call through, or gives the cause of the last outage.
    pub fn admit(&mut self, now: Instant) -> Result<(), &str> {
        match self.open_until {
            None => Ok(()),
            Some(until) if now < until => Err(&self.last_cause),
            Some(_) => {
                // This call is the probe. Staying open by time means that it need not report back.
                self.open_until = Some(now + OPEN_FOR);
                Ok(())
            }
        }
    }

    /// The cause of the last outage, if it is open.
    pub fn open_cause(&self) -> Option<&str> {
        self.open_until.map(|_| self.last_cause.as_str())
    }

    /// Any answer shows that the server is up, a refusal too.
    pub fn record_answer(&mut self) {
        *self = Self::default();
    }

    pub fn record_outage(&mut self, now: Instant, cause: String) {
        self.outages_in_a_row = self.outages_in_a_row.saturating_add(1);
        self.last_cause = cause;
        if self.outages_in_a_row >= OUTAGES_TO_OPEN {
            self.open_until = Some(now + OPEN_FOR);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_outages(count: u32, now: Instant) -> CircuitBreaker {
        let mut breaker = CircuitBreaker::default();
        (0..count).for_each(|_| breaker.record_outage(now, "refused".into()));
        breaker
    }

    #[test]
    fn opens_only_after_three_outages_in_a_row() {
        let now = Instant::now();
        let mut breaker = after_outages(2, now);
        breaker.record_answer();
        breaker.record_outage(now, "refused".into());
        assert_eq!(breaker.admit(now), Ok(()));
        assert_eq!(after_outages(2, now).admit(now), Ok(()));
        assert_eq!(after_outages(3, now).admit(now), Err("refused"));
    }

    #[test]
    fn lets_one_probe_through_and_closes_when_it_is_answered() {
        let now = Instant::now();
        let mut breaker = after_outages(3, now);
        assert!(breaker.admit(now + OPEN_FOR - Duration::from_millis(1)).is_err());
        assert!(breaker.admit(now + OPEN_FOR).is_ok());
        assert!(breaker.admit(now + OPEN_FOR).is_err());
        breaker.record_answer();
        assert!(breaker.admit(now + OPEN_FOR).is_ok());
    }

    #[test]
    fn a_cancelled_probe_does_not_leave_it_open_for_good() {
        let now = Instant::now();
        let mut breaker = after_outages(3, now);
        assert!(breaker.admit(now + OPEN_FOR).is_ok());
        assert!(breaker.admit(now + OPEN_FOR * 2).is_ok());
    }
}
