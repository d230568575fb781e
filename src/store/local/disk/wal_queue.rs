//! What calls share with the thread that writes the log.
//!
//! A position is a count of the record bytes that this process has queued.

use std::sync::atomic::AtomicU64;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::watch;

use super::frame::{FrameWriter, Payload};

/// A request to sync the log, and with `next` to go on in that file. The reply is
/// [`WalProgress::file_bytes`]; if the log fails there is none.
pub(super) struct SyncRequest {
    pub next: Option<FrameWriter>,
    pub done: mpsc::Sender<u64>,
}

#[derive(Default)]
pub(super) struct Queue {
    pub records: Payload,
    /// The writer leaves the records alone until this is past what it has taken.
    pub requested_up_to: u64,
    /// At most two: the snapshot's and the shutdown's.
    pub sync_requests: Vec<SyncRequest>,
    pub is_closed: bool,
    /// When the writer took the work that it is on.
    pub busy_since: Option<Instant>,
}

/// What the writer has done.
#[derive(Clone, Default)]
pub struct WalProgress {
    pub(super) written: u64,
    pub(super) synced: u64,
    /// The frames of all logs since the snapshot that was loaded.
    pub file_bytes: u64,
    pub syncs: u64,
    pub sync_time: Duration,
    /// It is final: after a failed write or sync, nobody knows what the file holds.
    pub failure: Option<String>,
}

/// What calls and the writer share. The two positions change only while the queue is locked.
#[derive(Default)]
pub(super) struct Shared {
    pub queue: Mutex<Queue>,
    pub has_work: Condvar,
    pub queued: AtomicU64,
    /// No answer leaves until the log is synced this far.
    pub must_sync: AtomicU64,
    pub progress: watch::Sender<WalProgress>,
}
