//! Works out an input's format from its start.

use std::path::Path;

use super::header::{self, Header};
use super::row::is_blank;
use super::table::Table;
use super::{Fault, Need, Options, ReadError, Role, json, lines};

/// A kind of input.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// A table with a header; commas, semicolons, tabs or bars
    Csv,
    /// A table with a header; tabs
    Tsv,
    /// A JSON object or string on each line
    #[value(alias = "ndjson")]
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

/// A format, with how far it has been read.
pub(super) enum Shape {
    Lines,
    JsonLines,
    JsonValues,
    JsonArray(json::Array),
    Table(Box<Table>),
}

/// The start of an input.
pub(super) struct Sample<'a> {
    pub text: &'a [u8],
    pub ended: bool,
    /// The input has ended, or the sample is as long as it may be.
    pub is_full: bool,
    /// The writer has paused, so waiting for a better sample would hold records back.
    pub is_idle: bool,
}

impl Sample<'_> {
    /// `None` if more text is needed, which is never so for a full sample.
    pub fn detect(&self, options: &Options) -> Result<Option<Shape>, ReadError> {
        let text = self.text.trim_ascii_start();
        if text.is_empty() && self.is_full {
            return if self.ended {
                Ok(Some(Shape::Lines))
            } else {
                plain_lines(options).map(Some)
            };
        }
        // Until a byte follows, a CR may be a whole line ending or half of one.
        let has_line = self.is_full
            || text.contains(&b'\n')
            || (self.is_idle && text.split_last().is_some_and(|(_, rest)| rest.contains(&b'\r')));
        let shows_json_shape = has_line || text.starts_with(b"[");
        if matches!(options.format, None | Some(Format::Json))
            && let Some(line) = json_below_banner(self.text)
        {
            return Err(ReadError::Header { line, fault: Fault::AboveJson });
        }
        match options.format {
            Some(Format::Json) => Ok(shows_json_shape.then(|| json_shape(text))),
            None if is_json(text) == Some(true) => Ok(shows_json_shape.then(|| json_shape(text))),
            _ if !has_line => Ok(None),
            Some(Format::Lines) => plain_lines(options).map(Some),
            Some(Format::Jsonl) => Ok(Some(Shape::JsonLines)),
            None if is_json(text).is_none() && !self.is_full => Ok(None),
            None | Some(Format::Csv | Format::Tsv) => self.table(options),
        }
    }

    /// A table if there is a header, and otherwise lines if the command can use those.
    fn table(&self, options: &Options) -> Result<Option<Shape>, ReadError> {
        let table = |header: Header| Ok(Some(Shape::Table(Box::new(Table::new(header, options)?))));
        if let Some(names) = &options.header {
            return table(header::given(names, self.text, self.ended, options));
        }
        let is_declared =
            options.format.is_some() || options.delimiter.is_some() || options.quoting.is_some();
        let must_be_table = is_declared || options.columns.first_required().is_some();
        let line_count = lines::count(self.text, lines::newline_of(self.text));
        let seen_all = self.is_full || line_count > header::MAX_LINES;
        match header::find(self.text, self.ended, options) {
            // The line after a header tells whether the table is one for display.
            Ok(header) if header.is_certain() && line_count > header.line => table(header),
            _ if !seen_all && !self.is_idle => Ok(None),
            Ok(header) if must_be_table || header.is_likely() => table(header),
            _ if !is_declared && is_mostly_objects(self.text) => Ok(Some(Shape::JsonLines)),
            Err(Some(near)) if near.is_of_other_table() => Err(lacks_item(Some(near), options)),
            Err(nearest) if must_be_table && seen_all => Err(lacks_item(nearest, options)),
            _ => Ok((!must_be_table).then_some(Shape::Lines)),
        }
    }
}

fn lacks_item(nearest: Option<Header>, options: &Options) -> ReadError {
    match nearest.filter(Header::is_familiar) {
        Some(Header { line, names, .. }) => {
            ReadError::Header { line, fault: options.columns.missing_item(&names) }
        }
        None => {
            let is_lacking = |&role: &Role| options.columns.need(role) == Need::Required;
            let lacking = [Role::User, Role::Time].into_iter().filter(is_lacking).collect();
            ReadError::Header { line: 1, fault: Fault::NoHeader { lacking } }
        }
    }
}

fn plain_lines(options: &Options) -> Result<Shape, ReadError> {
    options
        .columns
        .first_required()
        .map_or(Ok(Shape::Lines), |role| Err(ReadError::LinesLack(role)))
}

/// The line on which JSON that is laid out over many lines starts, if a few others are above it.
/// Taken a line at a time, it would lose its repeated brackets.
fn json_below_banner(text: &[u8]) -> Option<usize> {
    const MAX_BANNER_LINES: usize = 3;
    let mut rest = text;
    for (number, line) in (1..).zip(text.split_inclusive(|&byte| byte == b'\n')) {
        let is_first = is_blank(&text[..text.len() - rest.len()]);
        let opens = line.trim_ascii_end();
        if number > MAX_BANNER_LINES + 1
            || (is_first && matches!(opens.trim_ascii_start(), [b'[' | b'{', ..]))
            // A table's cell may hold JSON.
            || (is_first && opens.iter().any(|byte| header::DELIMITERS.contains(byte)))
        {
            return None;
        }
        if matches!(opens, b"[" | b"{" | b"[{") && is_json(rest) == Some(true) {
            return Some(number);
        }
        rest = &rest[line.len()..];
    }
    None
}

/// JSON Lines whose first line is a banner, or was cut.
fn is_mostly_objects(text: &[u8]) -> bool {
    let lines = || text.split(|&byte| byte == b'\n').filter(|line| !is_blank(line));
    lines().filter(|line| line.starts_with(b"{\"")).count() * 2 >= lines().count()
}

/// Tells JSON from lines such as `[INFO] started` and `[ ] buy milk`. `None` if it is too early.
fn is_json(text: &[u8]) -> Option<bool> {
    let [first @ (b'[' | b'{'), rest @ ..] = text else { return Some(false) };
    Some(match (first, rest.trim_ascii_start()) {
        (_, []) => return None,
        (_, [b'"', ..]) | (b'[', [b'{', ..]) => true,
        (b'[', [b']', after @ ..]) => after.trim_ascii().is_empty(),
        (b'{', [b'}', after @ ..]) => matches!(after, [] | [b'\r' | b'\n', ..]),
        _ => false,
    })
}

fn json_shape(text: &[u8]) -> Shape {
    match text {
        [b'[', ..] => Shape::JsonArray(json::Array::Before),
        [b'{', ..] if json::starts_with_long_value(text) => Shape::JsonValues,
        _ => Shape::JsonLines,
    }
}
