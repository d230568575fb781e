//! The write-ahead log as calls see it: a queue to add records to, and a way to wait for them.

use std::sync::atomic::{Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::task::yield_now;

use super::frame::FrameWriter;
use super::record;
use super::wal_queue::{Queue, Shared, SyncRequest, WalProgress};
use super::wal_writer::WalWriter;
use crate::domain::{Error, Key, Reason, Result, Scope, Stamp};
use crate::store::local::index::{Change, ChangeSink};

/// Calls are shed while this much waits to be written.
pub const MAX_QUEUE_BYTES: u64 = 16 << 20;
/// A cancelled call never asks for its write, and must not fill the queue.
const AUTO_FLUSH_BYTES: usize = 1 << 20;
/// How long a call waits for the disk. A slow sync is common, and would otherwise fail calls.
const MAX_STALL: Duration = Duration::from_secs(5);

/// What must be on disk before a call is answered.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Fsync {
    /// All that the answer rests on
    Always,
    /// Removals; the rest reaches the operating system first, and the disk within a second
    Interval,
}

pub struct Wal {
    shared: Arc<Shared>,
    fsync: Fsync,
    writer: Option<JoinHandle<()>>,
}

impl Wal {
    pub(super) fn start(file: FrameWriter, file_bytes: u64, fsync: Fsync) -> std::io::Result<Self> {
        let shared = Arc::new(Shared::default());
        shared.progress.send_modify(|progress| progress.file_bytes = file_bytes);
        let writer = WalWriter::new(shared.clone(), file);
        let writer = std::thread::Builder::new().name("log".into()).spawn(|| writer.run())?;
        Ok(Self { shared, fsync, writer: Some(writer) })
    }

    /// Refuses a call that could not be logged, before it changes anything.
    pub fn admit(&self) -> Result<()> {
        if let Some(cause) = &self.shared.progress.borrow().failure {
            return Err(failed(cause));
        }
        if self.queue_bytes() >= MAX_QUEUE_BYTES {
            return Err(Reason::Overloaded.because("the server is overloaded: the disk is behind"));
        }
        Ok(())
    }

    /// Waits until all that is queued now is as safe as `--fsync` demands. That covers whatever a
    /// finished call saw, since changes are queued before other calls can see them.
    pub async fn wait_until_durable(&self) -> Result<()> {
        let Shared { queued, must_sync, progress, .. } = &*self.shared;
        let (queued, must_sync) = (queued.load(SeqCst), must_sync.load(SeqCst));
        let is_durable = |now: &WalProgress| now.written >= queued && now.synced >= must_sync;
        if is_durable(&progress.borrow()) {
            return Ok(());
        }
        // Lets this thread's other calls join the sync. One yield may only get the call a waker.
        yield_now().await;
        yield_now().await;
        self.request_write(&mut self.shared.queue.lock(), queued);
        let mut progress = progress.subscribe();
        let settled = progress.wait_for(|now| is_durable(now) || now.failure.is_some());
        match tokio::time::timeout(MAX_STALL, settled).await {
            Ok(Ok(now)) if is_durable(&now) => Ok(()),
            Ok(Ok(now)) => Err(failed(now.failure.as_deref().unwrap_or_default())),
            _ => Err(Reason::StoreUnavailable.because("the disk has not answered for 5 s")),
        }
    }

    pub fn is_healthy(&self) -> bool {
        let busy_since = self.shared.queue.lock().busy_since;
        self.shared.progress.borrow().failure.is_none()
            && busy_since.is_none_or(|since| since.elapsed() < MAX_STALL)
    }

    pub fn progress(&self) -> WalProgress {
        self.shared.progress.borrow().clone()
    }

    pub fn queue_bytes(&self) -> u64 {
        let written = self.shared.progress.borrow().written;
        self.shared.queued.load(Relaxed).saturating_sub(written)
    }

    /// Blocks until all that is queued is synced, and the log has moved on to `next` if given.
    /// Returns [`WalProgress::file_bytes`] at that point.
    pub(super) fn sync(&self, next: Option<FrameWriter>) -> std::io::Result<u64> {
        let (done, reply) = mpsc::channel();
        let request = SyncRequest { next, done };
        match &mut *self.shared.queue.lock() {
            queue if queue.is_closed => drop(request),
            queue => queue.sync_requests.push(request),
        }
        self.shared.has_work.notify_one();
        reply.recv().map_err(|_| std::io::Error::other("the log has failed"))
    }

    fn enqueue(&self, is_removal: bool, encode: impl FnOnce(&mut Vec<u8>)) {
        let Shared { queue, queued, must_sync, .. } = &*self.shared;
        let mut queue = queue.lock();
        let before = queue.records.len();
        encode(queue.records.buffer());
        let end = queued.load(Relaxed) + (queue.records.len() - before) as u64;
        queued.store(end, SeqCst);
        if is_removal || self.fsync == Fsync::Always {
            must_sync.store(end, SeqCst);
        }
        if queue.records.len() >= AUTO_FLUSH_BYTES {
            self.request_write(&mut queue, end);
        }
    }

    fn request_write(&self, queue: &mut Queue, position: u64) {
        if position > queue.requested_up_to {
            queue.requested_up_to = position;
            self.shared.has_work.notify_one();
        }
    }
}

fn failed(cause: &str) -> Error {
    Reason::StoreUnavailable.because(format!("the log has failed, until a restart: {cause}"))
}

impl ChangeSink for Wal {
    fn changed(&self, scope: &Scope, changes: &[Change]) {
        let is_removal = changes.iter().any(|change| change.entry.is_none());
        self.enqueue(is_removal, |out| record::encode_changes(out, scope, changes));
    }

    fn added(&self, scope: &Scope, keys: &[Key], stamp: Stamp) {
        self.enqueue(false, |out| record::encode_added(out, scope, keys, stamp));
    }

    fn forgot_user(&self, user: &str, namespace: Option<&str>) {
        self.enqueue(true, |out| record::encode_forget_user(out, user, namespace));
    }
}

impl Drop for Wal {
    fn drop(&mut self) {
        self.shared.queue.lock().is_closed = true;
        self.shared.has_work.notify_one();
        // The directory's lock must outlast the last write.
        let _ = self.writer.take().map(JoinHandle::join);
    }
}
