//! Works out an input's format from its start.

use super::header::{self, Header};
use super::row::is_blank;
use super::table::TableParser;
use super::{ColumnRole, Format, ReadError, ReadOptions, Requirement, RowError, json, lines};

/// A format, with how far it has been read.
pub(super) enum Parser {
    Lines,
    JsonLines,
    JsonValues,
    JsonArray(json::ArrayParser),
    Table(Box<TableParser>),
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
    pub fn detect(&self, options: &ReadOptions) -> Result<Option<Parser>, ReadError> {
        let text = self.text.trim_ascii_start();
        if text.is_empty() && self.is_full {
            return if self.ended {
                Ok(Some(Parser::Lines))
            } else {
                plain_lines(options).map(Some)
            };
        }
        // Until a byte follows, a CR may be a whole line ending or half of one.
        let has_line = self.is_full
            || text.contains(&b'\n')
            || (self.is_idle && text.split_last().is_some_and(|(_, rest)| rest.contains(&b'\r')));
        let can_choose_json_parser = has_line || text.starts_with(b"[");
        if matches!(options.format, None | Some(Format::Json))
            && let Some(line) = json_below_banner(self.text)
        {
            return Err(ReadError::Header { line, error: RowError::AboveJson });
        }
        match options.format {
            Some(Format::Json) => Ok(can_choose_json_parser.then(|| json_parser(text))),
            None if is_json(text) == Some(true) => {
                Ok(can_choose_json_parser.then(|| json_parser(text)))
            }
            _ if !has_line => Ok(None),
            Some(Format::Lines) => plain_lines(options).map(Some),
            Some(Format::Jsonl) => Ok(Some(Parser::JsonLines)),
            None if is_json(text).is_none() && !self.is_full => Ok(None),
            None | Some(Format::Csv | Format::Tsv) => self.table(options),
        }
    }

    /// A table if there is a header, and otherwise lines if the command can use those.
    fn table(&self, options: &ReadOptions) -> Result<Option<Parser>, ReadError> {
        let table =
            |header: Header| Ok(Some(Parser::Table(Box::new(TableParser::new(header, options)?))));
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
            _ if !is_declared && is_mostly_objects(self.text) => Ok(Some(Parser::JsonLines)),
            Err(Some(near)) if near.is_of_other_table() => {
                Err(missing_item_error(Some(near), options))
            }
            Err(nearest) if must_be_table && seen_all => Err(missing_item_error(nearest, options)),
            _ => Ok((!must_be_table).then_some(Parser::Lines)),
        }
    }
}

fn missing_item_error(nearest: Option<Header>, options: &ReadOptions) -> ReadError {
    match nearest.filter(Header::has_known_name) {
        Some(Header { line, names, .. }) => {
            ReadError::Header { line, error: options.columns.missing_item(&names) }
        }
        None => {
            let is_lacking =
                |&role: &ColumnRole| options.columns.requirement(role) == Requirement::Required;
            let lacking =
                [ColumnRole::User, ColumnRole::Time].into_iter().filter(is_lacking).collect();
            ReadError::Header { line: 1, error: RowError::NoHeader { lacking } }
        }
    }
}

fn plain_lines(options: &ReadOptions) -> Result<Parser, ReadError> {
    options
        .columns
        .first_required()
        .map_or(Ok(Parser::Lines), |role| Err(ReadError::MissingInLines(role)))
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

fn json_parser(text: &[u8]) -> Parser {
    match text {
        [b'[', ..] => Parser::JsonArray(json::ArrayParser::Before),
        [b'{', ..] if json::starts_with_long_value(text) => Parser::JsonValues,
        _ => Parser::JsonLines,
    }
}
