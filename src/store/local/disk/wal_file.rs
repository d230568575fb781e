//! The log in use, and how its frames get to the disk.

use std::io;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::frame::{FrameKind, FrameWriter, Payload};

/// Records wait this long for a sync to begin, and calls go on for as long again while it runs.
/// That makes the promised second.
pub const SYNC_DELAY: Duration = Duration::from_millis(500);
/// The most zeros to write ahead of the frames.
const MAX_ZEROS: u64 = 256 << 10;
/// A log that stays shorter is synced too seldom to need zeros.
const BUSY_LOG_BYTES: u64 = 32 << 10;
/// For a sync of more, writing every byte twice costs more than the zeros save.
const SMALL_SYNC_BYTES: u64 = 32 << 10;

/// How many syncs have ended, and the time that they took.
#[derive(Clone, Copy, Default)]
pub struct SyncStats {
    pub count: u64,
    pub time: Duration,
}

pub struct WalFile {
    pub frames: FrameWriter,
    pub syncs: SyncStats,
    /// The records that no sync covers, whether ended or running.
    unsynced_bytes: u64,
    /// Where the zeros end, if that is past the frames.
    zeros_end: u64,
    /// A sync that no call waits for, and the length that it covers.
    background: Option<(JoinHandle<io::Result<Duration>>, u64)>,
    due: Option<Instant>,
}

impl WalFile {
    pub fn new(frames: FrameWriter) -> Self {
        let (syncs, unsynced_bytes, zeros_end, background, due) = Default::default();
        Self { frames, syncs, unsynced_bytes, zeros_end, background, due }
    }

    /// When `sync_if_due` next has work.
    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    pub fn append(&mut self, records: &mut Payload, now: Instant) -> io::Result<()> {
        if !records.is_empty() {
            self.unsynced_bytes += records.len() as u64;
            self.due.get_or_insert(now + SYNC_DELAY);
        }
        self.frames.append(records)
    }

    /// Returns once all records are on the disk.
    pub fn sync(&mut self) -> io::Result<()> {
        self.write_zeros();
        self.sync_here(self.unsynced_bytes > 0)
    }

    /// Starts a sync on another thread when it is time to. It waits only for one that is overdue.
    pub fn sync_if_due(&mut self, now: Instant) -> io::Result<()> {
        let is_due = self.due.take_if(|due| *due <= now).is_some();
        if is_due || self.background.as_ref().is_some_and(|(thread, _)| thread.is_finished()) {
            self.finish_background()?;
        }
        if is_due && self.unsynced_bytes > 0 {
            let file = self.frames.file.clone();
            let sync = move || timed(|| file.sync());
            let Ok(thread) = std::thread::Builder::new().name("sync".into()).spawn(sync) else {
                return self.sync_here(true);
            };
            self.background = Some((thread, self.frames.length));
            // From before any wait, since these records have aged through it.
            (self.unsynced_bytes, self.due) = (0, Some(now + SYNC_DELAY));
        }
        Ok(())
    }

    /// Syncs all records and cuts the zeros. `rotate_to` must be next.
    pub fn sync_to_end(&mut self) -> io::Result<()> {
        let has_zeros = std::mem::take(&mut self.zeros_end) > self.frames.length;
        if has_zeros {
            self.frames.file.truncate(self.frames.length)?;
        }
        // Nothing may follow an `End` frame, so the cut must reach the disk first.
        self.sync_here(has_zeros || self.unsynced_bytes > 0)
    }

    pub fn rotate_to(&mut self, next: FrameWriter) -> io::Result<()> {
        let is_synced = self.unsynced_bytes == 0 && self.background.is_none();
        assert!(
            is_synced && self.zeros_end == 0,
            "`sync_to_end` must come before the end of a log"
        );
        assert_eq!(next.header.name.generation, self.frames.header.name.generation + 1);
        self.frames.mark(FrameKind::End)?;
        self.frames.file.sync()?;
        self.frames = next;
        Ok(())
    }

    fn sync_here(&mut self, is_needed: bool) -> io::Result<()> {
        // Of two syncs at once, only one may hear of a failure.
        self.finish_background()?;
        if is_needed {
            self.syncs.time += timed(|| self.frames.file.sync())?;
            self.syncs.count += 1;
            self.frames.mark(FrameKind::Synced)?;
        }
        (self.unsynced_bytes, self.due) = (0, None);
        Ok(())
    }

    fn finish_background(&mut self) -> io::Result<()> {
        let Some((thread, length)) = self.background.take() else { return Ok(()) };
        self.syncs.time += thread.join().map_err(|_| io::Error::other("a sync panicked"))??;
        self.syncs.count += 1;
        self.frames.mark_synced_up_to(length)
    }

    /// Keeps zeros ahead of the frames. A sync of bytes that overwrite them need not record new
    /// blocks or a new length, and so takes a third less time.
    fn write_zeros(&mut self) {
        let length = self.frames.length;
        if (1..SMALL_SYNC_BYTES).contains(&self.unsynced_bytes)
            && length >= BUSY_LOG_BYTES.max(self.zeros_end)
        {
            let count = MAX_ZEROS.min(length);
            self.zeros_end = length + count;
            // A disk that has no room for them may still have some for frames.
            let _ = self.frames.file.write(length, &vec![0; count as usize]);
        }
    }
}

impl Drop for WalFile {
    fn drop(&mut self) {
        let _ = self.background.take().map(|(thread, _)| thread.join());
    }
}

fn timed(work: impl FnOnce() -> io::Result<()>) -> io::Result<Duration> {
    let started = Instant::now();
    work().map(|()| started.elapsed())
}
