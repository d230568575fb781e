//! The local store's part of the metrics page.

use super::disk::{Disk, MAX_QUEUE_BYTES};
use super::index::Index;
use crate::store::Metric;
use crate::store::MetricValue::{Bounded, Counter, Gauge, Seconds};

pub fn of_index(index: &Index) -> Vec<Metric> {
    let (usage, limits) = (index.usage(), index.limits());
    let bounded = |used: i64, limit| Bounded { used: used as u64, limit };
    let receipt_bytes = bounded(usage.receipt_bytes, limits.receipt_bytes);
    vec![
        Metric::new("entries", "Records and holds.", bounded(usage.entries, limits.entries)),
        Metric::new("holds", "Entries that are held under a lease.", Gauge(usage.holds as u64)),
        Metric::new(
            "users",
            "Users with entries, by namespace.",
            bounded(usage.users, limits.users),
        ),
        Metric::new("receipt_bytes", "The length of all receipts.", receipt_bytes),
        Metric::new(
            "expired_leases",
            "Holds whose lease ran out.",
            Counter(index.expired_leases()),
        ),
        Metric::new(
            "commits_without_receipts",
            "Commits of holds whose receipts were left out for lack of room.",
            Counter(index.commits_without_receipts()),
        ),
    ]
}

pub fn of_disk(disk: &Disk, now_ms: u64) -> Vec<Metric> {
    let (wal, snapshots) = (disk.wal.progress(), disk.snapshots());
    let queue = Bounded { used: disk.wal.queue_bytes(), limit: MAX_QUEUE_BYTES };
    let sync_time = Seconds(wal.sync_time.as_secs_f64());
    vec![
        Metric::new(
            "disk_failed",
            "1 while the log has failed or stalled, and calls get UNAVAILABLE.",
            Gauge((!disk.wal.is_healthy()).into()),
        ),
        Metric::new("log_bytes", "The log since the last snapshot.", Gauge(disk.log_bytes())),
        Metric::new("log_queue_bytes", "Bytes of the log that wait to be written.", queue),
        Metric::new("log_syncs", "Syncs of the log.", Counter(wal.syncs)),
        Metric::new("log_sync_seconds", "Time spent syncing the log.", sync_time),
        Metric::new("snapshots", "Snapshots written.", Counter(snapshots.written)),
        Metric::new("snapshot_failures", "Snapshots that failed.", Counter(snapshots.failures)),
        Metric::new("snapshot_bytes", "The length of the last snapshot.", Gauge(snapshots.bytes)),
        Metric::new(
            "snapshot_age_seconds",
            "Time since a snapshot was written, loaded, or found to need no change.",
            Gauge(now_ms.saturating_sub(snapshots.checked_ms) / 1000),
        ),
    ]
}
