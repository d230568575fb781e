//! What a file is: its name, and the header that must agree with it.
//!
//! ```text
//! magic 8 | version 4 | generation 8 | directory id 8 | salt 8 | CRC-32 of all that 4
//! ```
//!
//! Integers in all files are little-endian. Every version must keep the magic and the version here.

use std::fmt;

use bytes::{Buf, BufMut};

pub const VERSION: u32 = 1;
pub const HEADER_BYTES: usize = 40;
const TEMPORARY_SUFFIX: &str = ".tmp";

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum FileKind {
    Snapshot,
    Log,
}

impl FileKind {
    fn prefix(self) -> &'static str {
        match self {
            Self::Snapshot => "snapshot-",
            Self::Log => "log-",
        }
    }

    fn magic(self) -> &'static [u8; 8] {
        match self {
            Self::Snapshot => b"DEDUPSNP",
            Self::Log => b"DEDUPLOG",
        }
    }
}

/// Snapshot N and the logs from N on make up the store.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct FileName {
    pub kind: FileKind,
    pub generation: u64,
}

impl FileName {
    pub fn log(generation: u64) -> Self {
        Self { kind: FileKind::Log, generation }
    }

    pub fn snapshot(generation: u64) -> Self {
        Self { kind: FileKind::Snapshot, generation }
    }

    pub fn parse(text: &str) -> Option<Self> {
        [FileKind::Snapshot, FileKind::Log].into_iter().find_map(|kind| {
            let generation: i64 = text.strip_prefix(kind.prefix())?.parse().ok()?;
            let name = Self { kind, generation: generation.try_into().ok()? };
            (name.to_string() == text).then_some(name)
        })
    }

    /// What the file is called until it is whole.
    pub fn temporary(self) -> String {
        format!("{self}{TEMPORARY_SUFFIX}")
    }

    pub fn is_temporary(text: &str) -> bool {
        text.strip_suffix(TEMPORARY_SUFFIX).and_then(Self::parse).is_some()
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{:010}", self.kind.prefix(), self.generation)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct FileHeader {
    pub name: FileName,
    /// The same in all of a directory's files, so that one from elsewhere stands out.
    pub directory_id: u64,
    /// Goes into the frames' checksums, so that no caller can pass a receipt off as a frame.
    pub salt: u64,
}

impl FileHeader {
    pub fn encode(self) -> Vec<u8> {
        let mut bytes = self.name.kind.magic().to_vec();
        bytes.put_u32_le(VERSION);
        bytes.put_u64_le(self.name.generation);
        bytes.put_u64_le(self.directory_id);
        bytes.put_u64_le(self.salt);
        bytes.put_u32_le(crc32fast::hash(&bytes));
        bytes
    }

    /// `bytes` is the start of the file called `name`: a header's length, or all that there is.
    pub fn decode(name: FileName, bytes: &[u8]) -> Result<Self, String> {
        let fields = bytes.strip_prefix(name.kind.magic());
        let mut fields = fields.ok_or("it does not begin as such a file does")?;
        match fields.try_get_u32_le() {
            Ok(version) if version > VERSION => {
                return Err(format!(
                    "it has format version {version}, and dedup-oracle {} reads only version \
                     {VERSION}; use the newer release that wrote it",
                    env!("CARGO_PKG_VERSION")
                ));
            }
            Ok(VERSION) if bytes.len() == HEADER_BYTES => {}
            _ => return Err("its header is damaged".into()),
        }
        let [generation, directory_id, salt] = [(); 3].map(|()| fields.get_u64_le());
        let header = Self { name: FileName { generation, ..name }, directory_id, salt };
        if header.encode() != bytes {
            return Err("its header is damaged".into());
        }
        if header.name != name {
            return Err(format!("it was written as {}", header.name));
        }
        Ok(header)
    }
}
