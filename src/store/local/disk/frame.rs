//! After its header, a file is a row of checksummed frames.
//!
//! ```text
//! kind 1 | payload's length 4 | payload's CRC-32 4 | prefix's CRC-32 4 | payload
//! ```
//!
//! The prefix's checksum covers the file's salt, the frame's offset and the first nine bytes. So a
//! frame is valid only in its place, and a length is checked before it is believed.

use std::io;
use std::sync::Arc;

use bytes::{Buf, BufMut};

use super::fs::{Directory, File};
use super::header::{FileHeader, FileName, HEADER_BYTES};

pub const PREFIX_BYTES: usize = 13;
const CHUNK_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum FrameKind {
    /// Whole records.
    Records = 1,
    /// Written after a sync. What lies before it cannot be torn, only damaged.
    Synced = 2,
    /// The file's last frame. In a log it also says that the next log exists.
    End = 3,
    /// As `Synced`, for a sync during which writes went on. Its payload is the length that it covered.
    SyncedUpTo = 4,
}

fn prefix(salt: u64, offset: u64, kind: u8, length: u32, checksum: u32) -> [u8; PREFIX_BYTES] {
    let mut covered = [0; 16 + PREFIX_BYTES];
    let mut rest = &mut covered[..];
    rest.put_u64_le(salt);
    rest.put_u64_le(offset);
    rest.put_u8(kind);
    rest.put_u32_le(length);
    rest.put_u32_le(checksum);
    let (fields, own_checksum) = covered.split_at_mut(16 + PREFIX_BYTES - 4);
    own_checksum.copy_from_slice(&crc32fast::hash(fields).to_le_bytes());
    std::array::from_fn(|at| covered[16 + at])
}

/// A payload with room for the prefix before it, so that a frame takes one write and no copy.
pub struct Payload(Vec<u8>);

impl Default for Payload {
    fn default() -> Self {
        Self(vec![0; PREFIX_BYTES])
    }
}

impl Payload {
    /// Only to append to.
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }

    pub fn len(&self) -> usize {
        self.0.len() - PREFIX_BYTES
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Adds frames to a file.
pub struct FrameWriter {
    pub file: Arc<dyn File>,
    pub header: FileHeader,
    pub length: u64,
}

impl FrameWriter {
    /// Starts a file under its draft name.
    pub fn create(
        directory: &dyn Directory,
        name: FileName,
        directory_id: u64,
    ) -> io::Result<Self> {
        let salt = getrandom::u64().map_err(io::Error::other)?;
        let header = FileHeader { name, directory_id, salt };
        let file = directory.create(&name.temporary())?;
        file.write(0, &header.encode())?;
        Ok(Self { file: file.into(), header, length: HEADER_BYTES as u64 })
    }

    /// Gives a draft its real name, durably.
    pub fn publish(&self, directory: &dyn Directory) -> io::Result<()> {
        self.file.sync()?;
        directory.rename(&self.header.name.temporary(), &self.header.name.to_string())?;
        directory.sync()
    }

    /// Writes the records in `payload`, if there are any, and empties it.
    pub fn append(&mut self, payload: &mut Payload) -> io::Result<()> {
        if !payload.is_empty() {
            self.write(FrameKind::Records, &mut payload.0)?;
            payload.0.truncate(PREFIX_BYTES);
            payload.0.shrink_to(4 * CHUNK_BYTES);
        }
        Ok(())
    }

    /// Writes a frame with no payload.
    pub fn mark(&mut self, kind: FrameKind) -> io::Result<()> {
        self.write(kind, &mut [0; PREFIX_BYTES])
    }

    pub fn mark_synced_up_to(&mut self, length: u64) -> io::Result<()> {
        assert!(length <= self.length, "a sync can cover only what was written");
        self.write(
            FrameKind::SyncedUpTo,
            &mut [&[0; PREFIX_BYTES][..], &length.to_le_bytes()].concat(),
        )
    }

    fn write(&mut self, kind: FrameKind, frame: &mut [u8]) -> io::Result<()> {
        let (room, payload) = frame.split_at_mut(PREFIX_BYTES);
        let length = u32::try_from(payload.len()).map_err(io::Error::other)?;
        let checksum = crc32fast::hash(payload);
        room.copy_from_slice(&prefix(self.header.salt, self.length, kind as u8, length, checksum));
        self.file.write(self.length, frame)?;
        self.length += frame.len() as u64;
        Ok(())
    }
}

/// Reads a file's frames in order. It never holds more than the file has.
pub struct FrameReader<'a> {
    file: &'a dyn File,
    salt: u64,
    length: u64,
    /// Where the next frame starts.
    pub offset: u64,
    chunk: Vec<u8>,
    chunk_offset: u64,
}

impl<'a> FrameReader<'a> {
    pub fn new(file: &'a dyn File, header: FileHeader, length: u64) -> Self {
        let offset = HEADER_BYTES as u64;
        Self { file, salt: header.salt, length, offset, chunk: Vec::new(), chunk_offset: 0 }
    }

    /// The next frame, or `None` where no valid one starts.
    pub fn next(&mut self) -> io::Result<Option<(FrameKind, &[u8])>> {
        let (salt, offset) = (self.salt, self.offset);
        let Some(stored) = self.bytes(offset, PREFIX_BYTES)? else { return Ok(None) };
        let mut fields = stored;
        let (kind, length, checksum) = (fields.get_u8(), fields.get_u32_le(), fields.get_u32_le());
        let known = [FrameKind::Records, FrameKind::Synced, FrameKind::End, FrameKind::SyncedUpTo]
            .into_iter()
            .find(|&k| k as u8 == kind);
        let Some(known) = known.filter(|_| stored == prefix(salt, offset, kind, length, checksum))
        else {
            return Ok(None);
        };
        let (start, length) = (offset + PREFIX_BYTES as u64, length as usize);
        if self.bytes(start, length)?.is_none_or(|payload| crc32fast::hash(payload) != checksum) {
            return Ok(None);
        }
        self.offset = start + length as u64;
        Ok(self.bytes(start, length)?.map(|payload| (known, payload)))
    }

    /// Whether a later frame says that the place where reading stopped was synced.
    pub fn has_later_sync(&mut self) -> io::Result<bool> {
        let stop = self.offset;
        for offset in stop..self.length {
            let is_synced = self.payload_at(offset, FrameKind::Synced, 0)?.is_some()
                || (self.payload_at(offset, FrameKind::SyncedUpTo, size_of::<u64>())?)
                    .is_some_and(|mut payload| payload.get_u64_le() > stop);
            if is_synced {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// How many bytes lie beyond the place where reading stopped, but for the zeros at the end.
    pub fn torn_bytes(&self) -> io::Result<u64> {
        let mut end = self.length;
        while end > self.offset {
            let mut chunk = vec![0; (end - self.offset).min(CHUNK_BYTES as u64) as usize];
            end -= chunk.len() as u64;
            self.file.read(end, &mut chunk)?;
            if let Some(last) = chunk.iter().rposition(|&byte| byte != 0) {
                return Ok(end + last as u64 + 1 - self.offset);
            }
        }
        Ok(0)
    }

    /// The payload of the frame at `offset`, if a valid one of this kind and length starts there.
    fn payload_at(
        &mut self,
        offset: u64,
        kind: FrameKind,
        length: usize,
    ) -> io::Result<Option<&[u8]>> {
        let (salt, kind) = (self.salt, kind as u8);
        let frame = self.bytes(offset, PREFIX_BYTES + length)?.filter(|frame| frame[0] == kind);
        Ok(frame.map(|frame| frame.split_at(PREFIX_BYTES)).and_then(|(stored, payload)| {
            let expected = prefix(salt, offset, kind, length as u32, crc32fast::hash(payload));
            (stored == expected).then_some(payload)
        }))
    }

    /// `None` if the file ends sooner.
    fn bytes(&mut self, offset: u64, count: usize) -> io::Result<Option<&[u8]>> {
        if offset + count as u64 > self.length {
            return Ok(None);
        }
        let chunk_end = self.chunk_offset + self.chunk.len() as u64;
        if offset < self.chunk_offset || offset + count as u64 > chunk_end {
            let wanted = (count.max(CHUNK_BYTES) as u64).min(self.length - offset);
            self.chunk.resize(wanted as usize, 0);
            self.chunk_offset = offset;
            self.file.read(offset, &mut self.chunk)?;
        }
        Ok(Some(&self.chunk[(offset - self.chunk_offset) as usize..][..count]))
    }
}
