//! What `CheckAndReserve` has answered since this process started.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::replay_loops::{ReplayDetector, Traffic};
use crate::domain::{Scope, Verdict};

#[derive(Default)]
pub struct Counters {
    /// Indexed by [`Verdict`].
    verdicts: [AtomicU64; 4],
    pub replays: ReplayDetector,
}

impl Counters {
    pub fn verdict_counts(&self) -> [u64; 4] {
        self.verdicts.each_ref().map(|count| count.load(Relaxed))
    }

    /// Counts one call, and warns if its user seems to be in a replay loop.
    pub fn record(&self, scope: &Scope, verdicts: &[Verdict], now_ms: u64) {
        let mut counts = [0; 4];
        verdicts.iter().for_each(|&verdict| counts[verdict as usize] += 1);
        for (total, count) in self.verdicts.iter().zip(counts) {
            if count > 0 {
                total.fetch_add(count, Relaxed);
            }
        }
        // PENDING is left out: a waiting writer asks about the same item many times.
        let duplicates = counts[Verdict::Duplicate as usize] + counts[Verdict::Repeated as usize];
        let traffic = Traffic { items: duplicates + counts[Verdict::New as usize], duplicates };
        if let Some(Traffic { items, duplicates }) = self.replays.record(scope, traffic, now_ms) {
            tracing::warn!(
                user = scope.user.as_str(),
                namespace = scope.namespace.as_str(),
                duplicates,
                items,
                "this user's recent writes are mostly duplicates; a writer may be in a replay loop"
            );
        }
    }
}
