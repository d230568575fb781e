//! Cuts an input into fragments, a batch at a time.

use std::io::Read;
use std::time::{Duration, Instant};

use super::detect::{Parser, Sample};
use super::error::MAX_RECORD_BYTES;
use super::source::Source;
use super::{
    BYTE_ORDER_MARK, Columns, Content, Format, Fragment, ReadError, ReadOptions, RowError, Span,
};
use super::{json, lines};

/// The most fragments in a batch. It is within what one request may hold.
const MAX_BATCH_FRAGMENTS: usize = 4096;
/// The most text that is held while the format is in doubt.
const MAX_SAMPLE_BYTES: usize = 1 << 20;
/// How long a first line waits for the header that would show it to be a title.
const SAMPLE_TIMEOUT: Duration = Duration::from_millis(250);
/// An unfinished record of this size is not scanned again for each small read.
const LARGE_RECORD_BYTES: usize = 256 << 10;

/// Text that belongs to an error already reported, and is passed on unread.
#[derive(Clone, Copy, PartialEq)]
enum Skip {
    Nothing,
    Line,
    Everything,
}

/// Reads records in memory that does not grow with the input.
pub struct Reader {
    source: Source,
    columns: Columns,
    parser: Parser,
    newline: u8,
    line: u64,
    bom: Option<Fragment>,
    skip: Skip,
}

impl Reader {
    /// Reads as much of `input` as it takes to know the format and the columns.
    pub fn open(
        input: impl Read + Send + 'static,
        mut options: ReadOptions,
    ) -> Result<Self, ReadError> {
        if options.format == Some(Format::Tsv) {
            options.delimiter.get_or_insert(b'\t');
        }
        let mut source = Source::open(input, options.encoding)?;
        let bom = source.text().starts_with(BYTE_ORDER_MARK).then(|| {
            let bytes = source.take(BYTE_ORDER_MARK.len());
            Fragment { bytes, separator_len: 0, line: 1, content: Content::Layout }
        });
        let parser = detect(&mut source, &options)?;
        let newline = match &parser {
            Parser::Table(table) => table.newline(),
            _ if source.text().contains(&b'\n') => b'\n',
            _ => lines::newline_of(source.text()),
        };
        let columns = options.columns;
        Ok(Self { source, columns, parser, newline, line: 1, bom, skip: Skip::Nothing })
    }

    /// Says how the input is being read, as in `JSON Lines`.
    pub fn describe(&self) -> String {
        match &self.parser {
            Parser::Lines => "plain lines".into(),
            Parser::JsonLines => "JSON Lines".into(),
            Parser::JsonValues => "a series of JSON values".into(),
            Parser::JsonArray(_) => "a JSON array".into(),
            Parser::Table(table) => format!("a table ({})", table.describe()),
        }
    }

    /// Whether a backslash in a text may be an escape that nobody has told us of.
    pub fn may_have_escapes(&self) -> bool {
        matches!(&self.parser, Parser::Table(table) if table.may_have_escapes())
    }

    /// The fragments that have come, or `None` at the end. It waits only while it has none to give.
    pub fn next_batch(&mut self) -> Result<Option<Vec<Fragment>>, ReadError> {
        let mut batch = Vec::from_iter(self.bom.take());
        loop {
            while batch.len() < MAX_BATCH_FRAGMENTS
                && let Some(span) = self.scan()
            {
                batch.push(self.take(span));
            }
            if !batch.is_empty() {
                return Ok(Some(batch));
            }
            if self.source.ended() {
                return Ok(None);
            }
            self.fill()?;
        }
    }

    fn fill(&mut self) -> Result<(), ReadError> {
        let held = self.source.text().len();
        self.source.fill(Duration::MAX)?;
        // Doubling keeps the time spent on one large record in proportion to its size.
        let (goal, timeout) = if held < LARGE_RECORD_BYTES {
            (LARGE_RECORD_BYTES, Duration::ZERO)
        } else {
            ((held * 2).min(MAX_RECORD_BYTES), Duration::from_millis(10))
        };
        while self.source.text().len() < goal && self.source.fill(timeout)? {}
        Ok(())
    }

    fn scan(&mut self) -> Option<Span> {
        let (text, ended) = (self.source.text(), self.source.ended());
        let line = || lines::first_line(text, self.newline, ended);
        if self.skip != Skip::Nothing {
            let last_part = line().filter(|_| self.skip == Skip::Line);
            if last_part.is_some() {
                self.skip = Skip::Nothing;
            }
            let len = last_part.unwrap_or(text).len();
            return (len > 0).then(|| Span::new(len, Content::Layout));
        }
        let span = match &mut self.parser {
            Parser::Lines => line().map(lines::plain),
            Parser::JsonLines => line().map(|line| json::line(line, &self.columns)),
            Parser::JsonValues => json::next_value(text, ended, &self.columns),
            Parser::JsonArray(array) => array.scan(text, ended, &self.columns),
            Parser::Table(table) => table.scan(text, ended),
        };
        match span {
            Some(Span {
                content: Content::Invalid(RowError::AfterArray | RowError::OtherHeader),
                ..
            }) => {
                self.skip = Skip::Everything;
                span
            }
            None if text.len() > MAX_RECORD_BYTES => Some(self.skip_oversized_record()),
            span => span,
        }
    }

    /// Reports a record that is too large to hold, and passes over it.
    fn skip_oversized_record(&mut self) -> Span {
        let (skip, error) = match self.parser {
            Parser::Lines | Parser::JsonLines => (Skip::Line, RowError::LineTooLong),
            _ => (Skip::Everything, RowError::RecordTooLong),
        };
        self.skip = skip;
        let text = self.source.text();
        let in_array = matches!(self.parser, Parser::JsonArray(_));
        let separator_len = if in_array { json::separator_len(text) } else { 0 };
        Span { separator_len, ..Span::new(text.len(), Content::Invalid(error)) }
    }

    fn take(&mut self, span: Span) -> Fragment {
        let text = self.source.text();
        let line = self.line + lines::count(&text[..span.start], self.newline) as u64;
        self.line = line + lines::count(&text[span.start..span.len], self.newline) as u64;
        let mut bytes = self.source.take(span.separator_len);
        let separator_len = bytes.len();
        match self.source.take(span.len - span.separator_len) {
            rest if bytes.is_empty() => bytes = rest,
            rest => bytes.extend(rest),
        }
        Fragment { bytes, separator_len, line, content: span.content }
    }
}

fn detect(source: &mut Source, options: &ReadOptions) -> Result<Parser, ReadError> {
    let deadline = Instant::now() + SAMPLE_TIMEOUT;
    let mut is_idle = false;
    loop {
        let (text, ended) = (source.text(), source.ended());
        let is_full = ended || text.len() >= MAX_SAMPLE_BYTES;
        if let Some(parser) = (Sample { text, ended, is_full, is_idle }).detect(options)? {
            return Ok(parser);
        }
        let left = deadline.saturating_duration_since(Instant::now());
        // A file never pauses, so how it is read must not depend on the machine's load.
        let timeout = if is_idle || !options.is_stream { Duration::MAX } else { left };
        is_idle |= !source.fill(timeout)?;
    }
}
