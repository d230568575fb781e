//! Readies a directory for writing, once all of it has been verified.

use std::io;

use super::frame::{FrameKind, FrameWriter, PREFIX_BYTES};
use super::fs::Directory;
use super::header::{FileName, HEADER_BYTES};
use super::load::{FileSummary, Manifest};

const REWRITE_CHUNK_BYTES: u64 = 1 << 20;

/// Starts a store, and returns its log. The empty snapshot lets a later load miss that log.
pub fn start(directory: &dyn Directory) -> io::Result<FrameWriter> {
    let directory_id = getrandom::u64().map_err(io::Error::other)?;
    let log = FrameWriter::create(directory, FileName::log(1), directory_id)?;
    log.publish(directory)?;
    let mut snapshot = FrameWriter::create(directory, FileName::snapshot(1), directory_id)?;
    snapshot.mark(FrameKind::End)?;
    snapshot.publish(directory)?;
    Ok(log)
}

/// Makes all that was loaded durable, since answers will now rest on it, and returns the log.
pub fn resume(directory: &dyn Directory, manifest: &Manifest) -> io::Result<FrameWriter> {
    let in_use = manifest.logs[manifest.logs.len() - 1];
    let FileSummary { header, length, valid_length, synced_length, torn_bytes, .. } = in_use;
    let file = directory.open(&header.name.to_string())?;
    // An empty next log may be one that an earlier start cut. It must stay empty, or this log
    // would need the `End` frame that it is about to lose.
    match directory.open(&FileName::log(header.name.generation + 1).to_string()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        next => next?.sync()?,
    }
    if torn_bytes > 0 {
        let (file, offset) = (header.name, valid_length);
        tracing::warn!(%file, offset, torn_bytes, "cutting a torn tail off the log");
    }
    if valid_length < length {
        file.truncate(valid_length)?;
    }
    // After a failed sync, Linux serves bytes from its cache that it will never write. Writing
    // them again makes the next sync cover them. The last `Synced` frame is itself among them.
    let first_in_doubt = (synced_length - PREFIX_BYTES as u64).max(HEADER_BYTES as u64);
    for offset in (first_in_doubt..valid_length).step_by(REWRITE_CHUNK_BYTES as usize) {
        let mut bytes = vec![0; REWRITE_CHUNK_BYTES.min(valid_length - offset) as usize];
        file.read(offset, &mut bytes)?;
        file.write(offset, &bytes)?;
    }
    file.sync()?;
    directory.sync()?;
    let mut log = FrameWriter { file: file.into(), header, length: valid_length };
    if synced_length < valid_length {
        log.mark(FrameKind::Synced)?;
    }
    remove_all_but(directory, manifest.snapshot.header.name.generation..=header.name.generation)?;
    Ok(log)
}

/// Removes drafts, and the files of other generations. Files that are not ours stay.
pub fn remove_all_but(
    directory: &dyn Directory,
    generations: std::ops::RangeInclusive<u64>,
) -> io::Result<()> {
    let is_unused = |name: &&String| match FileName::parse(name) {
        Some(name) => !generations.contains(&name.generation),
        None => FileName::is_temporary(name),
    };
    directory.list()?.iter().filter(is_unused).try_for_each(|name| directory.remove(name))
}
