//! Reads and verifies a directory into the index, and changes nothing on disk.
//!
//! Only the end of the log in use may be torn. Anything else that is wrong stops the load, since
//! skipping a removal would bring a forgotten entry back.

use std::fmt::Display;
use std::time::{Duration, Instant};

use super::frame::{FrameKind, FrameReader};
use super::fs::{Directory, File};
use super::header::{FileHeader, FileKind, FileName, HEADER_BYTES};
use super::record::{self, WalRecord};
use crate::store::local::index::{Index, NoSink};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// What was found in one file.
#[derive(Clone, Copy)]
pub struct FileSummary {
    pub header: FileHeader,
    pub length: u64,
    /// Keys set or removed, and users forgotten.
    pub changes: u64,
    /// Where the last frame ends that is whole and not an `End`.
    pub(super) valid_length: u64,
    /// Where the last `Synced` frame ends, or what a later `SyncedUpTo` covers.
    pub(super) synced_length: u64,
    /// What a crash left of the last writes. Zeros that were written ahead do not count.
    pub torn_bytes: u64,
}

/// The files that make up the store.
pub struct Manifest {
    pub snapshot: FileSummary,
    /// In order, and never empty. The last is the log in use.
    pub logs: Vec<FileSummary>,
}

/// `None` if no store has been started here.
pub fn load(
    directory: &dyn Directory,
    index: &Index,
    now_ms: u64,
) -> Result<Option<Manifest>, String> {
    let listed = directory.list().map_err(|error| format!("{:?}: {error}", directory.path()))?;
    let names: Vec<FileName> = listed.iter().filter_map(|name| FileName::parse(name)).collect();
    let generations = |kind| names.iter().filter(move |n| n.kind == kind).map(|n| n.generation);
    let mut loader = Loader { directory, index, now_ms, reported: Instant::now() };
    let Some(first) = generations(FileKind::Snapshot).max() else {
        return match generations(FileKind::Log).min() {
            None => Ok(None),
            // A new store writes its first log before its first snapshot.
            Some(1) if names.len() == 1 && loader.open(FileName::log(1))?.is_empty() => Ok(None),
            Some(oldest) => Err(loader.error(FileName::snapshot(oldest), "the file is missing")),
        };
    };
    let snapshot = loader.open(FileName::snapshot(first))?;
    let mut logs = Vec::new();
    for generation in first..=generations(FileKind::Log).fold(first, u64::max) {
        let log = loader.open(FileName::log(generation))?;
        if log.header.directory_id != snapshot.header.directory_id {
            let cause = format!("it is not from the same directory as {}", snapshot.header.name);
            return Err(loader.error(log.header.name, cause));
        }
        logs.push(log);
    }
    // The next log is made before the one in use is ended. While it is empty it does not count.
    let has_successor = logs.len() > 1 && logs.pop_if(|last| last.is_empty()).is_some();
    let snapshot = loader.read(&snapshot, EndFrame::Required)?;
    let mut summaries = Vec::new();
    for (at, log) in logs.iter().enumerate() {
        let ending = match (at + 1 < logs.len(), has_successor) {
            (true, _) => EndFrame::Required,
            (false, true) => EndFrame::Possible,
            (false, false) => EndFrame::MeansMissingLog,
        };
        summaries.push(loader.read(log, ending)?);
    }
    Ok(Some(Manifest { snapshot, logs: summaries }))
}

/// What to make of a file's `End` frame.
#[derive(Clone, Copy, Eq, PartialEq)]
enum EndFrame {
    Required,
    Possible,
    MeansMissingLog,
}

struct OpenFile {
    file: Box<dyn File>,
    header: FileHeader,
    length: u64,
}

impl OpenFile {
    fn is_empty(&self) -> bool {
        self.length == HEADER_BYTES as u64
    }
}

struct Loader<'a> {
    directory: &'a dyn Directory,
    index: &'a Index,
    now_ms: u64,
    reported: Instant,
}

impl Loader<'_> {
    fn open(&self, name: FileName) -> Result<OpenFile, String> {
        let failed = |error: std::io::Error| match error.kind() {
            std::io::ErrorKind::NotFound => self.error(name, "the file is missing"),
            _ => self.error(name, error),
        };
        let file = self.directory.open(&name.to_string()).map_err(failed)?;
        let length = file.length().map_err(failed)?;
        let mut start = vec![0; length.min(HEADER_BYTES as u64) as usize];
        file.read(0, &mut start).map_err(failed)?;
        let header =
            FileHeader::decode(name, &start).map_err(|cause| self.error_at(name, 0, cause))?;
        Ok(OpenFile { file, header, length })
    }

    fn read(&mut self, opened: &OpenFile, ending: EndFrame) -> Result<FileSummary, String> {
        let &OpenFile { header, length, .. } = opened;
        let name = header.name;
        let mut frames = FrameReader::new(&*opened.file, header, length);
        let (mut changes, mut synced_length) = (0, frames.offset);
        let (valid_length, is_ended) = loop {
            let offset = frames.offset;
            match frames.next().map_err(|error| self.error_at(name, offset, error))? {
                Some((FrameKind::Records, payload)) => {
                    let malformed = || self.error_at(name, offset, "a record is malformed");
                    changes += self.apply(payload).ok_or_else(malformed)?;
                    self.report(name, offset, length);
                }
                Some((FrameKind::Synced, _)) => synced_length = frames.offset,
                Some((FrameKind::SyncedUpTo, payload)) => {
                    let covered = payload.try_into().map(u64::from_le_bytes).ok();
                    let malformed = || self.error_at(name, offset, "a frame is malformed");
                    let covered = covered.filter(|&it| it <= offset).ok_or_else(malformed)?;
                    synced_length = synced_length.max(covered);
                }
                Some((FrameKind::End, _)) => break (offset, true),
                None => break (offset, false),
            }
        };
        let offset = frames.offset;
        let torn_bytes = frames.torn_bytes().map_err(|error| self.error_at(name, offset, error))?;
        let damage = match (is_ended, ending) {
            (true, EndFrame::MeansMissingLog) => {
                return Err(self.error(FileName::log(name.generation + 1), "the file is missing"));
            }
            (true, _) => (offset < length).then_some("there are bytes after its last frame"),
            (false, EndFrame::Required) if offset == length => Some("the file is cut short"),
            (false, EndFrame::Required) => Some("a frame is damaged"),
            (false, _) => (frames.has_later_sync().map_err(|e| self.error_at(name, offset, e))?)
                .then_some("a frame that was synced is damaged"),
        };
        match damage {
            Some(cause) => Err(self.error_at(name, offset, cause)),
            None => {
                Ok(FileSummary { header, length, changes, valid_length, synced_length, torn_bytes })
            }
        }
    }

    /// Applies a frame's records, and counts their changes.
    fn apply(&self, mut payload: &[u8]) -> Option<u64> {
        let mut count = 0;
        while !payload.is_empty() {
            match record::decode(&mut payload)? {
                WalRecord::Changes(scope, changes) => {
                    count += changes.len() as u64;
                    self.index.restore(&scope, changes, self.now_ms);
                }
                WalRecord::ForgetUser { user, namespace } => {
                    count += 1;
                    let call = self.index.begin(self.now_ms, &NoSink);
                    call.forget_user(&user, namespace.as_deref());
                }
            }
        }
        Some(count)
    }

    fn report(&mut self, file: FileName, offset: u64, length: u64) {
        if self.reported.elapsed() >= PROGRESS_INTERVAL {
            self.reported = Instant::now();
            let (percent, entries) = (offset * 100 / length, self.index.usage().entries);
            tracing::info!(%file, percent, entries, "still loading");
        }
    }

    fn error(&self, name: FileName, cause: impl Display) -> String {
        format!("{:?}: {cause}", self.directory.path().join(name.to_string()))
    }

    fn error_at(&self, name: FileName, offset: u64, cause: impl Display) -> String {
        format!("{:?} at offset {offset}: {cause}", self.directory.path().join(name.to_string()))
    }
}
