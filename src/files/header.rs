//! Finds a table's header, and with it the delimiter, below any title.

use std::ops::Range;

use super::row::{Dialect, Row, is_blank};
use super::{ColumnRole, ReadOptions, lines, without_bom};

/// How far down the header may stand.
pub(super) const MAX_LINES: usize = 50;
pub(super) const DELIMITERS: [u8; 4] = *b",\t;|";

/// A line, read as a header in one dialect.
pub(super) struct Header {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// Counted from 1.
    pub line: usize,
    /// Where it stands in the text. Empty if a flag gave the names.
    pub range: Range<usize>,
    /// A line of dashes follows, as in a table that was drawn for people.
    pub is_underlined: bool,
    /// How many of the names mean something to us.
    known: usize,
    /// Only empty lines stand above it.
    is_first: bool,
    next_row_differs: bool,
}

impl Header {
    /// Whether this is beyond doubt a header, and not a title or a line of prose.
    pub fn is_certain(&self) -> bool {
        self.known >= 2
    }

    /// Whether this is likely enough to be a header when nothing says that the input is a table.
    pub fn is_likely(&self) -> bool {
        let in_columns = !self.dialect.spaced && !self.next_row_differs;
        self.is_certain() || if self.names.len() == 1 { self.is_first } else { in_columns }
    }

    /// Whether this heads a table, though it names no text or hash.
    pub fn is_of_other_table(&self) -> bool {
        self.names.len() > 1
            && (self.is_certain() || (self.known > 0 && self.is_first && self.is_likely()))
    }

    fn names_item(&self, options: &ReadOptions) -> bool {
        let find = |role| options.columns.find(role, &self.names);
        [ColumnRole::Text, ColumnRole::Hash].into_iter().any(|role| find(role) != Ok(None))
    }

    /// Whether any name means something to us.
    pub fn has_known_name(&self) -> bool {
        self.known > 0
    }

    pub fn filled(&self) -> usize {
        self.names.iter().filter(|name| !name.is_empty()).count()
    }

    /// Whether this is only a title, such as "Memory", above the real header.
    fn is_title_of(&self, later: &Self) -> bool {
        later.is_certain()
            && !self.is_certain()
            && (self.filled() == 1 || self.names.len() < later.names.len())
    }
}

/// The first line that names a text or a hash. Failing that, the line that looks most like a
/// header, for the error message.
pub(super) fn find(
    text: &[u8],
    ended: bool,
    options: &ReadOptions,
) -> Result<Header, Option<Header>> {
    let newline = lines::newline_of(text);
    let (mut found, mut nearest) = (None::<Header>, None::<Header>);
    let mut start = 0;
    for line in 1..=MAX_LINES {
        let Some(whole) = lines::first_line(&text[start..], newline, ended) else { break };
        let line_start = LineStart { text, start, line, ended };
        start += whole.len();
        let Some(header) = line_start.best_header(newline, options) else { continue };
        if !header.names_item(options) {
            let rank = |header: &Header| (header.known, header.filled());
            if nearest.as_ref().is_none_or(|nearest| rank(&header) > rank(nearest)) {
                nearest = Some(header);
            }
        } else if found.as_ref().is_none_or(|found| found.is_title_of(&header)) {
            found = Some(header);
        }
    }
    found.ok_or(nearest)
}

/// A header of the names that a flag gave. The delimiter is the one that fits the first row.
pub(super) fn given(names: &[String], text: &[u8], ended: bool, options: &ReadOptions) -> Header {
    let newline = lines::newline_of(text);
    let dialect =
        |delimiter| Dialect { delimiter, spaced: false, quoting: options.quoting, newline };
    let first_row = text.trim_ascii_start();
    let width_error = |&delimiter: &u8| {
        let row = dialect(Some(delimiter)).row(first_row, ended);
        // A text often holds a comma, and seldom a tab.
        (row.map_or(usize::MAX, |row| row.cells.len().abs_diff(names.len())), delimiter != b'\t')
    };
    let is_there = |delimiter: &u8| *delimiter == b',' || first_row.contains(delimiter);
    let fitting = || DELIMITERS.into_iter().filter(is_there).min_by_key(width_error);
    Header {
        dialect: dialect(options.delimiter.or_else(|| fitting().filter(|_| names.len() > 1))),
        names: names.iter().map(|name| name.trim().to_owned()).collect(),
        line: 1,
        range: 0..0,
        is_underlined: false,
        known: names.len(),
        is_first: true,
        next_row_differs: false,
    }
}

/// Where a line starts.
struct LineStart<'a> {
    text: &'a [u8],
    start: usize,
    line: usize,
    ended: bool,
}

impl LineStart<'_> {
    fn best_header(&self, newline: u8, options: &ReadOptions) -> Option<Header> {
        let delimiters = options.delimiter.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
        let candidates = delimiters.iter().rev().filter_map(|&delimiter| {
            let quoting = options.quoting;
            let dialect = Dialect { delimiter: Some(delimiter), spaced: true, quoting, newline };
            self.header_in(dialect, options)
        });
        candidates.max_by_key(|header| (header.known, header.names.len()))
    }

    fn header_in(&self, mut dialect: Dialect, options: &ReadOptions) -> Option<Header> {
        let text = &self.text[self.start..];
        let row = dialect.row(text, self.ended).ok()?;
        if row.cells.iter().all(|cell| is_blank(cell)) {
            return None;
        }
        let names = names_in(&row);
        dialect.spaced = is_spaced(&text[..row.len], dialect);
        if names.len() == 1 {
            dialect.delimiter = options.delimiter;
        }
        let next_row = dialect.row(&text[row.len..], self.ended).ok();
        Some(Header {
            dialect,
            line: self.line,
            range: self.start..self.start + row.len,
            is_underlined: lines::first_line(&text[row.len..], dialect.newline, self.ended)
                .is_some_and(|next| is_underline(next, names.len())),
            known: names.iter().filter(|name| options.columns.is_known_name(name)).count(),
            is_first: is_blank(&self.text[..self.start]),
            next_row_differs: next_row.is_some_and(|next| {
                next.cells.len() != names.len() && !next.cells.iter().all(|cell| is_blank(cell))
            }),
            names,
        })
    }
}

fn names_in(row: &Row) -> Vec<String> {
    let name = |cell: &[u8]| String::from_utf8_lossy(without_bom(cell)).trim().to_owned();
    row.cells.iter().map(|cell| name(cell)).collect()
}

/// Whether `line` underlines a header of this many cells, as psql, MySQL and Markdown do.
fn is_underline(line: &[u8], width: usize) -> bool {
    let line = line.trim_ascii();
    line.iter().all(|byte| b"-+|: ".contains(byte))
        && line.windows(3).any(|three| three == b"---")
        && line.split(|byte| b"+|".contains(byte)).count() == width
}

/// Whether exactly one space follows every delimiter, and none comes before one.
fn is_spaced(line: &[u8], dialect: Dialect) -> bool {
    let parts = || line.trim_ascii_end().split(|&byte| Some(byte) == dialect.delimiter);
    parts().count() > 1
        && parts().all(|part| !part.ends_with(b" "))
        && parts().skip(1).all(|part| matches!(part, [b' ', next, ..] if *next != b' '))
}
