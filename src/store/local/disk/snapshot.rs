//! Writes snapshots while calls go on.
//!
//! The log moves on to a new file first. The index is then copied a little at a time, so the copy
//! may catch any of the changes made meanwhile. All of those are in the new log, which is applied
//! over the snapshot.

use std::io;

use super::frame::{FrameKind, FrameWriter, Payload};
use super::fs::Directory;
use super::header::{FileHeader, FileName};
use super::wal::Wal;
use super::{record, recovery};
use crate::domain::clock::Clock;
use crate::store::local::index::{Change, Index};

const FRAME_BYTES: usize = 256 << 10;
/// A sync of the log can have to wait for other files' unwritten bytes, so few may pile up.
const SYNC_BYTES: u64 = 1 << 20;

/// The log in use, as far as snapshots care.
#[derive(Clone, Copy)]
pub struct Generations {
    directory_id: u64,
    generation: u64,
    /// Where the log began, if it was begun for a snapshot that is not yet written. A retry then
    /// needs no further log.
    awaits_snapshot_from: Option<u64>,
}

/// A snapshot that is being written. Dropping it removes what was not published.
pub struct SnapshotWriter<'a> {
    directory: &'a dyn Directory,
    file: FrameWriter,
    /// The log's [`WalProgress::file_bytes`](super::wal_queue::WalProgress) that the snapshot replaces.
    pub replaced_log_bytes: u64,
}

impl Generations {
    pub fn of(FileHeader { name, directory_id, .. }: FileHeader) -> Self {
        Self { directory_id, generation: name.generation, awaits_snapshot_from: None }
    }

    pub fn begin<'a>(
        &mut self,
        directory: &'a dyn Directory,
        wal: &Wal,
    ) -> io::Result<SnapshotWriter<'a>> {
        if self.awaits_snapshot_from.is_none() {
            let name = FileName::log(self.generation + 1);
            let next = FrameWriter::create(directory, name, self.directory_id)?;
            next.publish(directory)?;
            self.awaits_snapshot_from = Some(wal.sync(Some(next))?);
            self.generation += 1;
        }
        let file =
            FrameWriter::create(directory, FileName::snapshot(self.generation), self.directory_id)?;
        Ok(SnapshotWriter {
            directory,
            file,
            replaced_log_bytes: self.awaits_snapshot_from.unwrap_or(0),
        })
    }

    /// Puts a filled draft in the place of the older files, and returns its length.
    pub fn publish(&mut self, draft: SnapshotWriter, wal: &Wal) -> io::Result<u64> {
        // The copy may hold part of a call. The whole of it must be in the log.
        wal.sync(None)?;
        draft.file.publish(draft.directory)?;
        self.awaits_snapshot_from = None;
        recovery::remove_all_but(draft.directory, self.generation..=self.generation)?;
        Ok(draft.file.length)
    }
}

impl SnapshotWriter<'_> {
    /// Copies the live entries, and counts them.
    pub fn fill(
        &mut self,
        index: &Index,
        clock: &dyn Clock,
        is_too_late: impl Fn() -> bool,
    ) -> io::Result<u64> {
        let (mut payload, mut synced_length, mut count) = (Payload::default(), 0, 0);
        index.for_each_live(clock, |scope, entries| {
            let as_change = |(key, entry)| Change { key, entry: Some(entry) };
            let changes: Vec<Change> = entries.into_iter().map(as_change).collect();
            record::encode_changes(payload.buffer(), scope, &changes);
            count += changes.len() as u64;
            if payload.len() < FRAME_BYTES {
                return Ok(());
            }
            if is_too_late() {
                return Err(io::Error::new(io::ErrorKind::TimedOut, "the server must exit"));
            }
            self.file.append(&mut payload)?;
            if self.file.length - synced_length >= SYNC_BYTES {
                self.file.file.sync()?;
                synced_length = self.file.length;
            }
            Ok(())
        })?;
        self.file.append(&mut payload)?;
        self.file.mark(FrameKind::End)?;
        Ok(count)
    }
}

impl Drop for SnapshotWriter<'_> {
    fn drop(&mut self) {
        // On a full disk, the log needs the room.
        let _ = self.directory.remove(&self.file.header.name.temporary());
    }
}
