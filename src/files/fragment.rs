//! The stretches into which an input is cut.

use super::{InputRecord, RowError};

/// A stretch of the input.
#[derive(Debug)]
pub struct Fragment {
    /// The bytes as they came, in the input's own encoding.
    pub bytes: Vec<u8>,
    /// How many of `bytes` are the comma that ties an element of a JSON array to the one before.
    pub separator_len: usize,
    /// The line on which the content starts, from 1.
    pub line: u64,
    pub content: Content,
}

/// What a fragment holds.
#[derive(Debug, PartialEq)]
pub enum Content {
    /// No record: a byte-order mark, a title, a header, an empty row or a bracket.
    Layout,
    Record(InputRecord),
    /// What should have been a record.
    Invalid(RowError),
}

/// A fragment that a format has found at the start of the decoded text.
pub(super) struct Span {
    pub len: usize,
    pub separator_len: usize,
    /// Where the content starts, after any separator and white space.
    pub start: usize,
    pub content: Content,
}

impl Span {
    pub fn new(len: usize, content: Content) -> Self {
        Self { len, separator_len: 0, start: 0, content }
    }
}

impl From<Result<InputRecord, RowError>> for Content {
    fn from(result: Result<InputRecord, RowError>) -> Self {
        result.map_or_else(Self::Invalid, Self::Record)
    }
}
