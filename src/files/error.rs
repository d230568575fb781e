//! What can be wrong with a row or with a whole input, and what would mend it.

use std::{fmt, io};

use super::ColumnRole;

/// The most text that is held while looking for the end of one record.
pub(super) const MAX_RECORD_BYTES: usize = 32 << 20;

/// Why one row cannot be used. Reading goes on after it.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RowError {
    #[error("the bytes are not valid text; name their encoding, as in --encoding windows-1252")]
    Encoding,
    #[error("the text or hash is empty")]
    EmptyItem,
    #[error("the {} is empty", .0.noun())]
    Empty(ColumnRole),
    #[error("the {} is {len} bytes long, and at most {limit} are allowed", .role.noun())]
    TooLong { role: ColumnRole, len: usize, limit: usize },
    #[error("the hash {0} is not 32, 40 or 64 hex digits")]
    Hash(Excerpt),
    #[error("found no {} named {wanted} among {found}; {}", .role.noun(), .role.hint())]
    Missing { role: ColumnRole, wanted: String, found: String },
    #[error(
        "found no header with a text or a hash; name that column with --text-column or \
         --hash-column, name all columns with --header, or pass --format lines{} to take whole lines",
        .lacking.iter().map(|role| format!(" --{} ...", role.noun())).collect::<String>()
    )]
    NoHeader { lacking: Vec<ColumnRole> },
    #[error(
        "the row stands above the header; if the input has none, name the columns with --header"
    )]
    AboveHeader,
    #[error(
        "another header has the columns in another order, so the rest of the input is not \
         checked; read each export on its own"
    )]
    OtherHeader,
    #[error("JSON starts here, below other text; remove that text, or pass --format lines")]
    AboveJson,
    #[error(
        "the table is padded for display, which changes its texts; export it as CSV, as with \
         psql --csv"
    )]
    Aligned,
    #[error("the records seem to be inside {0}; unwrap them first, as with jq -c '.[{0}][]'")]
    Wrapped(Excerpt),
    #[error("both {first} and {second} could be the {}; choose with {}", .role.noun(), .role.flag())]
    TwoColumns { role: ColumnRole, first: Excerpt, second: Excerpt },
    #[error(
        "the header has {expected} cells and the row has {found}; a cell that contains the \
         delimiter or a line break needs quotes"
    )]
    Width { found: usize, expected: usize },
    #[error(
        "a quoted cell does not end properly; double each quote inside it, or pass --quoting \
         backslash or --quoting none"
    )]
    Quote,
    #[error(
        "a quote could be text, or could open a cell that spans several lines; pass --quoting none or \
         --quoting double"
    )]
    QuoteOrText,
    #[error("the record is not valid JSON: {0}")]
    Json(String),
    #[error("the record is neither a JSON object nor a string")]
    NotAnObject,
    #[error(
        "the {} is a JSON array or object; give each record an object of its own, or name a \
         plain field with {}, as in outer.inner",
        .0.noun(), .0.flag()
    )]
    Nested(ColumnRole),
    #[error("the input ends before the JSON array does")]
    UnclosedArray,
    #[error("more follows the JSON array, and that part of the input is not checked")]
    AfterArray,
    #[error("the line is longer than {} MiB", MAX_RECORD_BYTES >> 20)]
    LineTooLong,
    #[error(
        "the record does not end within {} MiB, so the rest of the input is not checked; look \
         for an unclosed quote or bracket",
        MAX_RECORD_BYTES >> 20
    )]
    RecordTooLong,
    #[error(
        "{0} is not a time; write it like 2026-03-04T15:30:00Z, or in epoch seconds or \
         milliseconds"
    )]
    Time(Excerpt),
    #[error("the time {0} has no zone; pass --timezone, as in --timezone UTC")]
    NoZone(Excerpt),
    #[error(
        "the date {date} can be read in more than one way; pass --date-order dmy or \
         --date-order mdy{}",
        if *.needs_zone { ", and --timezone since it has no zone" } else { "" }
    )]
    DateOrder { date: Excerpt, needs_zone: bool },
    #[error("the time {0} is over a minute in the future; check the clock and the time zone")]
    Future(jiff::Timestamp),
}

/// Why an input cannot be read at all, or any further.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("the input is {0}")]
    NotText(&'static str),
    #[error("line {line}: {error}")]
    Header { line: usize, error: RowError },
    #[error("plain lines have no {}; {}", .0.noun(), .0.hint())]
    MissingInLines(ColumnRole),
}

/// The start of a value from the input, quoted and escaped so that it is safe in a terminal.
#[derive(Debug, PartialEq)]
pub struct Excerpt(String);

impl Excerpt {
    const MAX_CHARS: usize = 70;

    pub fn of(value: &str) -> Self {
        let end = value.char_indices().nth(Self::MAX_CHARS).map_or(value.len(), |(at, _)| at);
        Self(format!("{:?}{}", &value[..end], if end < value.len() { "..." } else { "" }))
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
