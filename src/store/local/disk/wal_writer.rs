//! The thread that writes the log. Whatever queues up during one sync shares the next.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::frame::{FrameWriter, Payload};
use super::wal_file::WalFile;
use super::wal_queue::{Shared, SyncRequest};

pub(super) struct WalWriter {
    shared: Arc<Shared>,
    log: WalFile,
    records: Payload,
}

/// What was taken from the queue, beside its records.
struct WriteBatch {
    end: u64,
    must_sync: u64,
    sync_requests: Vec<SyncRequest>,
}

impl WalWriter {
    pub fn new(shared: Arc<Shared>, log: FrameWriter) -> Self {
        Self { shared, log: WalFile::new(log), records: Payload::default() }
    }

    pub fn run(mut self) {
        while let Some(work) = self.take_work() {
            if let Err(error) = self.perform(work) {
                let file = self.log.frames.header.name;
                tracing::error!(%file, %error, "cannot write the log; calls fail until a restart");
                let failure = Some(error.to_string());
                self.shared.progress.send_modify(|progress| progress.failure = failure);
                break;
            }
        }
    }

    fn take_work(&mut self) -> Option<WriteBatch> {
        let Shared { queue, has_work, queued, must_sync, progress } = &*self.shared;
        let mut queue = queue.lock();
        queue.busy_since = None;
        let written = progress.borrow().written;
        while queue.requested_up_to <= written && queue.sync_requests.is_empty() {
            match self.log.due() {
                _ if queue.is_closed => return None,
                Some(due) if has_work.wait_until(&mut queue, due).timed_out() => break,
                Some(_) => {}
                None => has_work.wait(&mut queue),
            }
        }
        queue.busy_since = Some(Instant::now());
        std::mem::swap(&mut queue.records, &mut self.records);
        let sync_requests = std::mem::take(&mut queue.sync_requests);
        Some(WriteBatch {
            end: queued.load(Relaxed),
            must_sync: must_sync.load(Relaxed),
            sync_requests,
        })
    }

    fn perform(
        &mut self,
        WriteBatch { end, must_sync, sync_requests }: WriteBatch,
    ) -> io::Result<()> {
        let written = self.shared.progress.borrow().written;
        assert_eq!(written + self.records.len() as u64, end, "each record must be written once");
        assert!(must_sync <= end, "a call must wait only for what is queued");
        let (length_before, now) = (self.log.frames.length, Instant::now());
        self.log.append(&mut self.records, now)?;
        let is_awaited =
            !sync_requests.is_empty() || must_sync > self.shared.progress.borrow().synced;
        if sync_requests.iter().any(|request| request.next.is_some()) {
            self.log.sync_to_end()?;
        } else if is_awaited {
            self.log.sync()?;
        } else {
            self.log.sync_if_due(now)?;
        }
        self.shared.progress.send_modify(|progress| {
            progress.written = end;
            progress.file_bytes += self.log.frames.length - length_before;
            progress.syncs = self.log.syncs.count;
            progress.sync_time = self.log.syncs.time;
            if is_awaited {
                progress.synced = end;
            }
        });
        for SyncRequest { next, done } in sync_requests {
            if let Some(next) = next {
                self.log.rotate_to(next)?;
            }
            let _ = done.send(self.shared.progress.borrow().file_bytes);
        }
        Ok(())
    }
}

/// However the thread ends, a broken invariant included, nobody may go on waiting for it.
impl Drop for WalWriter {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let failure = Some("its writer panicked".into());
            self.shared.progress.send_modify(|progress| progress.failure = failure);
        }
        let mut queue = self.shared.queue.lock();
        queue.is_closed = true;
        queue.sync_requests.clear();
    }
}
