//! Splits one row of CSV or TSV into cells.
//!
//! The `csv` crate is not used because it accepts any quoting: one stray quote would swallow the
//! rows after it, and nobody would be told.

use std::borrow::Cow;

/// How a cell holds a delimiter, a line break or a quote.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quoting {
    /// In quotes, with each quote doubled, as in CSV
    Double,
    /// After a backslash, as in PostgreSQL's COPY, jq's @tsv and cypher-shell
    Backslash,
    /// Quotes and backslashes are plain text
    Plain,
}

/// How a table is written.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    /// `None` in a table of one column, where commas are text.
    pub delimiter: Option<u8>,
    /// A space after the delimiter belongs to it, as in `user, text`.
    pub spaced: bool,
    /// `None` is double quoting, though a table that may have none gets the benefit of a doubt.
    pub quoting: Option<Quoting>,
    pub newline: u8,
}

pub(super) struct Row<'a> {
    pub cells: Vec<Cow<'a, [u8]>>,
    /// The bytes that the row takes, with its ending.
    pub len: usize,
}

#[derive(Debug, PartialEq)]
pub(super) enum SplitError {
    /// More text is needed.
    Incomplete,
    /// Something other than a delimiter follows a closing quote.
    StrayQuote,
    /// The input ends inside quotes.
    Unclosed,
}

/// A cell, and the index of the delimiter or line ending after it.
type Cell<'a> = (Cow<'a, [u8]>, usize);

impl Dialect {
    /// The row at the start of `text`.
    pub fn row<'a>(&self, text: &'a [u8], ended: bool) -> Result<Row<'a>, SplitError> {
        let mut cells = Vec::with_capacity(8);
        let mut at = 0;
        loop {
            let (cell, end) = self.cell(&text[at..], ended)?;
            cells.push(cell);
            at += end;
            match text.get(at) {
                None if ended => return Ok(Row { cells, len: at }),
                None => return Err(SplitError::Incomplete),
                Some(&byte) if byte == self.newline => return Ok(Row { cells, len: at + 1 }),
                Some(_) => at += 1 + usize::from(self.spaced && text.get(at + 1) == Some(&b' ')),
            }
        }
    }

    /// Databases write tabs and bars with no quoting, so there a text may well start with a quote.
    pub fn may_be_unquoted(&self) -> bool {
        self.quoting.is_none() && matches!(self.delimiter, Some(b'\t' | b'|'))
    }

    fn cell<'a>(&self, text: &'a [u8], ended: bool) -> Result<Cell<'a>, SplitError> {
        let is_quoted = text.first() == Some(&b'"');
        match self.quoting {
            Some(Quoting::Backslash) if !is_quoted || self.delimiter == Some(b'\t') => {
                Ok(self.escaped_cell(text))
            }
            Some(Quoting::Plain) => Ok(self.bare_cell(text)),
            _ if !is_quoted => Ok(self.bare_cell(text)),
            _ => match self.quoted_cell(text, ended) {
                Err(SplitError::StrayQuote | SplitError::Unclosed) if self.may_be_unquoted() => {
                    Ok(self.bare_cell(text))
                }
                cell => cell,
            },
        }
    }

    fn ends_cell(&self, byte: u8) -> bool {
        byte == self.newline || Some(byte) == self.delimiter
    }

    fn bare_cell<'a>(&self, text: &'a [u8]) -> Cell<'a> {
        let end = text.iter().position(|&byte| self.ends_cell(byte)).unwrap_or(text.len());
        (Cow::Borrowed(self.without_ending(text, end)), end)
    }

    /// The cell that stops at `end`, less the CR of a line ending.
    fn without_ending<'a>(&self, text: &'a [u8], end: usize) -> &'a [u8] {
        let mut cell = &text[..end];
        if text.get(end).is_none_or(|&byte| byte == self.newline) {
            while let [rest @ .., b'\r'] = cell {
                cell = rest;
            }
        }
        cell
    }

    fn escaped_cell<'a>(&self, text: &'a [u8]) -> Cell<'a> {
        let mut end = 0;
        while text.get(end).is_some_and(|&byte| !self.ends_cell(byte)) {
            end = text.len().min(end + if text[end] == b'\\' { 2 } else { 1 });
        }
        let cell = match self.without_ending(text, end) {
            b"\\N" => Vec::new(),
            // cypher-shell quotes every string, so this is not one.
            b"NULL" if self.spaced => Vec::new(),
            cell => unescape(cell),
        };
        (Cow::Owned(cell), end)
    }

    fn quoted_cell<'a>(&self, text: &'a [u8], ended: bool) -> Result<Cell<'a>, SplitError> {
        let escape = if self.quoting == Some(Quoting::Backslash) { b'\\' } else { b'"' };
        let mut cell = Vec::new();
        let mut at = 1;
        loop {
            let Some(len) = text[at..].iter().position(|&b| b == b'"' || b == escape) else {
                return Err(if ended { SplitError::Unclosed } else { SplitError::Incomplete });
            };
            cell.extend_from_slice(&text[at..at + len]);
            let found = text[at + len];
            at += len + 1;
            match text.get(at) {
                Some(&next) if found == escape && (next == b'"' || next == escape) => {
                    cell.push(next);
                    at += 1;
                }
                _ if found == b'"' => break,
                _ => cell.push(found),
            }
        }
        while let Some(&byte) = text.get(at).filter(|&&byte| !self.ends_cell(byte)) {
            if !matches!(byte, b' ' | b'\r') {
                return Err(SplitError::StrayQuote);
            }
            at += 1;
        }
        Ok((Cow::Owned(cell), at))
    }
}

fn unescape(cell: &[u8]) -> Vec<u8> {
    let mut bytes = cell.iter().copied();
    let next = || match bytes.next()? {
        b'\\' => Some(match bytes.next().unwrap_or(b'\\') {
            b'0' => 0,
            b'b' => 0x08,
            b'f' => 0x0C,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'v' => 0x0B,
            other => other,
        }),
        plain => Some(plain),
    };
    std::iter::from_fn(next).collect()
}

pub(super) fn is_blank(cell: &[u8]) -> bool {
    cell.trim_ascii().is_empty()
}
