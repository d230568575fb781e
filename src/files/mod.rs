//! Reads records from the files that people export, as a stream.
//!
//! A [`Reader`] cuts its input into [`Piece`]s. Joined again they are the input, byte for byte, so
//! a command can copy some records and leave out others without ever rewriting one.

mod columns;
mod detect;
mod encoding;
mod fault;
mod header;
mod json;
mod json_record;
mod lines;
mod reader;
mod row;
mod source;
mod table;
mod time;

pub use columns::{Columns, Need, Role};
pub use detect::Format;
pub use encoding::parse_encoding;
pub use fault::{Excerpt, Fault, ReadError};
pub use reader::{Options, Reader};
pub use row::Quoting;
pub use time::{DateOrder, TimeRules, parse_zone};

/// A stretch of the input.
#[derive(Debug)]
pub struct Piece {
    /// The bytes as they came, in the input's own encoding.
    pub bytes: Vec<u8>,
    /// How many of `bytes` are the comma that ties an element of a JSON array to the one before.
    pub separator_len: usize,
    /// The line on which the content starts, from 1.
    pub line: u64,
    pub content: Content,
}

/// What a piece holds.
#[derive(Debug, PartialEq)]
pub enum Content {
    /// No record: a byte-order mark, a title, a header, an empty row or a bracket.
    Layout,
    Record(Record),
    /// What should have been a record.
    Bad(Fault),
}

/// The cells of a record that a command asked for. An empty cell is `None`.
#[derive(Debug, PartialEq)]
pub struct Record {
    pub item: Item,
    /// The hash of a record that has a text too. Only the text counts.
    pub unused_hash: Option<String>,
    pub user: Option<String>,
    pub time: Option<String>,
    pub receipt: Option<String>,
}

/// What a record is known by.
#[derive(Debug, PartialEq)]
pub enum Item {
    /// Exactly as it was written, and not empty.
    Text(String),
    /// A digest in lower-case hex.
    Hash(String),
}

/// A piece that a format has found at the start of the decoded text.
struct Span {
    len: usize,
    separator_len: usize,
    /// Where the content starts, after any separator and white space.
    start: usize,
    content: Content,
}

impl Span {
    fn new(len: usize, content: Content) -> Self {
        Self { len, separator_len: 0, start: 0, content }
    }
}

impl From<Result<Record, Fault>> for Content {
    fn from(result: Result<Record, Fault>) -> Self {
        result.map_or_else(Self::Bad, Self::Record)
    }
}

impl Record {
    /// Builds a record from a lookup of its cells. The hash counts only where there is no text.
    fn from_cells(cell: impl Fn(Role) -> Result<Option<String>, Fault>) -> Result<Self, Fault> {
        let filled = |role| Ok(cell(role)?.filter(|value| !value.is_empty()));
        let hash = filled(Role::Hash).and_then(|hash| hash.as_deref().map(digest).transpose());
        let (item, unused_hash) = match filled(Role::Text)? {
            Some(text) => (Item::Text(text), hash.unwrap_or(None)),
            None => (Item::Hash(hash?.ok_or(Fault::EmptyItem)?), None),
        };
        let (user, time) = (filled(Role::User)?, filled(Role::Time)?);
        Ok(Self { item, unused_hash, user, time, receipt: filled(Role::Receipt)? })
    }

    fn from_text(text: String) -> Result<Self, Fault> {
        if text.is_empty() {
            return Err(Fault::EmptyItem);
        }
        let item = Item::Text(text);
        Ok(Self { item, unused_hash: None, user: None, time: None, receipt: None })
    }
}

fn digest(cell: &str) -> Result<String, Fault> {
    let digits = cell.trim();
    // Databases print binary columns with these prefixes.
    let digits = digits.strip_prefix("\\x").or(digits.strip_prefix("0x")).unwrap_or(digits);
    if matches!(digits.len(), 32 | 40 | 64) && digits.bytes().all(|b| b.is_ascii_hexdigit()) {
        Ok(digits.to_ascii_lowercase())
    } else {
        Err(Fault::Hash(Excerpt::of(cell)))
    }
}

/// U+FEFF in UTF-8. Joining files leaves it at the start of later lines too.
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)
}

fn utf8(bytes: &[u8]) -> Result<&str, Fault> {
    str::from_utf8(bytes).map_err(|_| Fault::Encoding)
}

#[cfg(test)]
mod tests;
