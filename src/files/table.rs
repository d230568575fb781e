//! Reads the rows below a header.

use std::borrow::Cow;

use super::header::Header;
use super::row::{SplitError, is_blank};
use super::{
    ColumnRole, Content, Excerpt, InputRecord, ReadError, ReadOptions, Requirement, RowError, Span,
    lines, utf8, without_bom,
};

pub(super) struct TableParser {
    header: Header,
    indexes: [Option<usize>; ColumnRole::ALL.len()],
    user_is_advisory: bool,
    /// How much of the header, and of what is above it, has been passed on.
    head_read: usize,
    /// Set once a quote has run to the end of the input, so that no later row searches that far.
    one_line_rows: bool,
}

impl TableParser {
    pub fn new(header: Header, options: &ReadOptions) -> Result<Self, ReadError> {
        let (columns, line) = (&options.columns, header.line);
        if header.is_underlined {
            return Err(ReadError::Header { line, error: RowError::Aligned });
        }
        let mut indexes = [None; ColumnRole::ALL.len()];
        for role in ColumnRole::ALL {
            indexes[role as usize] =
                match (columns.find(role, &header.names), columns.requirement(role)) {
                    (index, Requirement::Advisory) => Ok(index.unwrap_or(None)),
                    (Ok(None), Requirement::Required) => Err(columns.missing(role, &header.names)),
                    (index, _) => index,
                }
                .map_err(|error| ReadError::Header { line, error })?;
        }
        if indexes[ColumnRole::Text as usize].or(indexes[ColumnRole::Hash as usize]).is_none() {
            return Err(ReadError::Header { line, error: columns.missing_item(&header.names) });
        }
        let user_is_advisory = columns.requirement(ColumnRole::User) == Requirement::Advisory;
        Ok(Self { header, indexes, user_is_advisory, head_read: 0, one_line_rows: false })
    }

    /// Whether a backslash in a text may be an escape that nobody has told us of.
    pub fn may_have_escapes(&self) -> bool {
        let dialect = &self.header.dialect;
        dialect.quoting.is_none() && dialect.delimiter == Some(b'\t')
    }

    pub fn newline(&self) -> u8 {
        self.header.dialect.newline
    }

    /// Names the columns in use, as in `text from "memory", user from "user_id"`.
    pub fn describe(&self) -> String {
        let has_text = self.indexes[ColumnRole::Text as usize].is_some();
        let is_used = |role| match role {
            ColumnRole::Hash => !has_text,
            ColumnRole::User => !self.user_is_advisory,
            _ => true,
        };
        let used = ColumnRole::ALL.into_iter().zip(self.indexes).filter_map(|(role, index)| {
            let name = Excerpt::of(&self.header.names[index.filter(|_| is_used(role))?]);
            Some(format!("{} from {name}", role.noun()))
        });
        let line = self.header.line;
        let title = (line > 1).then(|| format!("header on line {line}"));
        title.into_iter().chain(used).collect::<Vec<_>>().join(", ")
    }

    /// The fragment at the start of `text`, if all of it has come.
    pub fn scan(&mut self, text: &[u8], ended: bool) -> Option<Span> {
        let line = lines::first_line(text, self.newline(), ended)?;
        if self.head_read < self.header.range.end {
            let span = self.head(line);
            self.head_read += span.len;
            return Some(span);
        }
        let rows = if self.one_line_rows { line } else { text };
        match self.header.dialect.row(rows, ended) {
            Ok(row) if row.len > line.len() && self.may_be_several_rows(&text[..row.len]) => {
                Some(Span::new(row.len, Content::Invalid(RowError::QuoteOrText)))
            }
            Ok(row) => Some(Span::new(row.len, self.content(&row.cells))),
            Err(SplitError::Incomplete) => None,
            Err(broken) => {
                self.one_line_rows |= broken == SplitError::Unclosed;
                Some(Span::new(line.len(), Content::Invalid(RowError::Quote)))
            }
        }
    }

    /// The header, or a line above it. A title is not as full as a row.
    fn head(&self, line: &[u8]) -> Span {
        const MAX_TITLE_CELLS: usize = 2;
        if self.head_read == self.header.range.start {
            return Span::new(self.header.range.len(), Content::Layout);
        }
        let cells = self.header.dialect.row(line, true).map(|row| row.cells).unwrap_or_default();
        let filled = cells.iter().filter(|cell| !is_blank(cell)).count();
        let is_row = filled > MAX_TITLE_CELLS && filled >= self.header.filled();
        let content =
            if is_row { Content::Invalid(RowError::AboveHeader) } else { Content::Layout };
        Span::new(line.len(), content)
    }

    /// Whether each line of a row would be a whole row too, if quotes were text.
    fn may_be_several_rows(&self, row: &[u8]) -> bool {
        let (dialect, width) = (self.header.dialect, self.header.names.len());
        let cells = |line: &[u8]| line.split(|&byte| Some(byte) == dialect.delimiter).count();
        let mut lines = row.split_inclusive(|&byte| byte == dialect.newline);
        dialect.may_be_unquoted() && width > 1 && lines.all(|line| cells(line) == width)
    }

    fn content(&self, cells: &[Cow<[u8]>]) -> Content {
        let is_footer =
            self.header.names.len() > 1 && matches!(cells, [only] if is_row_count(only));
        if is_footer || cells.iter().all(|cell| is_blank(cell)) || self.repeats_header(cells) {
            return Content::Layout;
        }
        if self.reorders_header(cells) {
            return Content::Invalid(RowError::OtherHeader);
        }
        if !self.fits(cells) {
            let expected = self.header.names.len();
            return Content::Invalid(RowError::Width { found: cells.len(), expected });
        }
        InputRecord::from_cells(|role| {
            let cell = self.indexes[role as usize].and_then(|index| cells.get(index));
            match cell.map(|cell| utf8(cell)).transpose() {
                Err(_) if role == ColumnRole::User && self.user_is_advisory => Ok(None),
                text if role == ColumnRole::Text => Ok(text?.map(str::to_owned)),
                padded => Ok(padded?.map(|cell| cell.trim().to_owned())),
            }
        })
        .into()
    }

    /// Exports that were joined repeat their header.
    fn repeats_header(&self, cells: &[Cow<[u8]>]) -> bool {
        let names = &self.header.names;
        names.len() > 1
            && cells.len() == names.len()
            && cells.iter().zip(names).all(|(cell, name)| equals_name(cell, name))
    }

    fn reorders_header(&self, cells: &[Cow<[u8]>]) -> bool {
        let names = &self.header.names;
        names.len() > 1 && names.iter().all(|name| cells.iter().any(|cell| equals_name(cell, name)))
    }

    /// Empty cells at the end may be added or left off, but the item must not seem cut short.
    fn fits(&self, cells: &[Cow<[u8]>]) -> bool {
        let width =
            self.header.names.iter().rposition(|name| !name.is_empty()).map_or(0, |n| n + 1);
        if cells.len() >= width {
            return cells.iter().skip(self.header.names.len()).all(|cell| is_blank(cell));
        }
        let item =
            self.indexes[ColumnRole::Text as usize].or(self.indexes[ColumnRole::Hash as usize]);
        item.is_some_and(|index| index + 1 < cells.len())
    }
}

/// A byte-order mark before a quoted name hides its quotes from the parser.
fn equals_name(cell: &[u8], name: &str) -> bool {
    let cell = without_bom(cell).trim_ascii();
    let unquoted = cell.strip_prefix(b"\"").and_then(|cell| cell.strip_suffix(b"\""));
    unquoted.unwrap_or(cell).eq_ignore_ascii_case(name.as_bytes())
}

/// psql ends a table with a line such as `(3 rows)`.
fn is_row_count(cell: &[u8]) -> bool {
    let start = cell.strip_suffix(b" rows)").or(cell.strip_suffix(b" row)"));
    matches!(start, Some([b'(', digits @ ..]) if digits.iter().all(u8::is_ascii_digit))
}
