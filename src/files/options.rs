//! What the caller knows about an input.

use std::path::Path;

use encoding_rs::Encoding;

use super::{Columns, Quoting};

/// What is known about an input. The rest is detected.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub format: Option<Format>,
    pub encoding: Option<&'static Encoding>,
    pub delimiter: Option<u8>,
    pub quoting: Option<Quoting>,
    /// The names of the columns of a table that has no header.
    pub header: Option<Vec<String>>,
    pub columns: Columns,
    /// The input is a pipe or a terminal, whose writer may pause.
    pub is_stream: bool,
}

/// A kind of input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// A table with a header; commas, semicolons, tabs or bars
    Csv,
    /// A table with a header; tabs
    Tsv,
    /// A JSON object or string on each line
    Jsonl,
    /// An array of objects or strings, or a series of objects
    Json,
    /// Each line is a text
    Lines,
}

impl Format {
    /// The family that a file's name points to. People mix up the members of a family, so the
    /// content decides between CSV and TSV, and between JSON and JSON Lines.
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "csv" | "tsv" | "tab" => Some(Self::Csv),
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            _ => None,
        }
    }
}
