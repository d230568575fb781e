//! Cuts an input into pieces, a batch at a time.

use std::io::Read;
use std::time::{Duration, Instant};

use encoding_rs::Encoding;

use super::detect::{Sample, Shape};
use super::source::Source;
use super::{BYTE_ORDER_MARK, Columns, Content, Fault, Format, Piece, Quoting, ReadError, Span};
use super::{json, lines};

/// The most text that is held while looking for the end of one record.
pub(super) const MAX_RECORD_BYTES: usize = 32 << 20;
/// The most pieces in a batch. It is within what one request may hold.
const MAX_BATCH_PIECES: usize = 4096;
/// The most text that is held while the format is in doubt.
const MAX_SAMPLE_BYTES: usize = 1 << 20;
/// How long a first line waits for the header that would show it to be a title.
const SAMPLE_PATIENCE: Duration = Duration::from_millis(250);
/// An unfinished record of this size is not scanned again for each small read.
const LARGE_RECORD_BYTES: usize = 256 << 10;

/// What is known about an input. The rest is detected.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub format: Option<Format>,
    pub encoding: Option<&'static Encoding>,
    pub delimiter: Option<u8>,
    pub quoting: Option<Quoting>,
    /// The names of the columns of a table that has no header.
    pub header: Option<Vec<String>>,
    pub columns: Columns,
    /// The input is a pipe or a terminal, whose writer may pause.
    pub is_live: bool,
}

/// Text that belongs to a fault already reported, and is passed on unread.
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
    shape: Shape,
    newline: u8,
    line: u64,
    mark: Option<Piece>,
    skip: Skip,
}

impl Reader {
    /// Reads as much of `input` as it takes to know the format and the columns.
    pub fn open(
        input: impl Read + Send + 'static,
        mut options: Options,
    ) -> Result<Self, ReadError> {
        if options.format == Some(Format::Tsv) {
            options.delimiter.get_or_insert(b'\t');
        }
        let mut source = Source::open(input, options.encoding)?;
        let mark = source.text().starts_with(BYTE_ORDER_MARK).then(|| {
            let bytes = source.take(BYTE_ORDER_MARK.len());
            Piece { bytes, separator_len: 0, line: 1, content: Content::Layout }
        });
        let shape = detect(&mut source, &options)?;
        let newline = match &shape {
            Shape::Table(table) => table.newline(),
            _ if source.text().contains(&b'\n') => b'\n',
            _ => lines::newline_of(source.text()),
        };
        let columns = options.columns;
        Ok(Self { source, columns, shape, newline, line: 1, mark, skip: Skip::Nothing })
    }

    /// Says how the input is being read, as in `JSON Lines`.
    pub fn describe(&self) -> String {
        match &self.shape {
            Shape::Lines => "plain lines".into(),
            Shape::JsonLines => "JSON Lines".into(),
            Shape::JsonValues => "a series of JSON values".into(),
            Shape::JsonArray(_) => "a JSON array".into(),
            Shape::Table(table) => format!("a table ({})", table.describe()),
        }
    }

    /// Whether a backslash in a text may be an escape that nobody has told us of.
    pub fn may_have_escapes(&self) -> bool {
        matches!(&self.shape, Shape::Table(table) if table.may_have_escapes())
    }

    /// The pieces that have come, or `None` at the end. It waits only while it has none to give.
    pub fn next_batch(&mut self) -> Result<Option<Vec<Piece>>, ReadError> {
        let mut batch = Vec::from_iter(self.mark.take());
        loop {
            while batch.len() < MAX_BATCH_PIECES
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
        let (goal, patience) = if held < LARGE_RECORD_BYTES {
            (LARGE_RECORD_BYTES, Duration::ZERO)
        } else {
            ((held * 2).min(MAX_RECORD_BYTES), Duration::from_millis(10))
        };
        while self.source.text().len() < goal && self.source.fill(patience)? {}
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
        let span = match &mut self.shape {
            Shape::Lines => line().map(lines::plain),
            Shape::JsonLines => line().map(|line| json::line(line, &self.columns)),
            Shape::JsonValues => json::next_value(text, ended, &self.columns),
            Shape::JsonArray(array) => array.scan(text, ended, &self.columns),
            Shape::Table(table) => table.scan(text, ended),
        };
        match span {
            Some(Span {
                content: Content::Bad(Fault::AfterArray | Fault::OtherHeader), ..
            }) => {
                self.skip = Skip::Everything;
                span
            }
            None if text.len() > MAX_RECORD_BYTES => Some(self.give_up()),
            span => span,
        }
    }

    /// Reports a record that is too large to hold, and passes over it.
    fn give_up(&mut self) -> Span {
        let (skip, fault) = match self.shape {
            Shape::Lines | Shape::JsonLines => (Skip::Line, Fault::LongLine),
            _ => (Skip::Everything, Fault::EndlessRecord),
        };
        self.skip = skip;
        let text = self.source.text();
        let in_array = matches!(self.shape, Shape::JsonArray(_));
        let separator_len = if in_array { json::separator_len(text) } else { 0 };
        Span { separator_len, ..Span::new(text.len(), Content::Bad(fault)) }
    }

    fn take(&mut self, span: Span) -> Piece {
        let text = self.source.text();
        let line = self.line + lines::count(&text[..span.start], self.newline) as u64;
        self.line = line + lines::count(&text[span.start..span.len], self.newline) as u64;
        let mut bytes = self.source.take(span.separator_len);
        let separator_len = bytes.len();
        match self.source.take(span.len - span.separator_len) {
            rest if bytes.is_empty() => bytes = rest,
            rest => bytes.extend(rest),
        }
        Piece { bytes, separator_len, line, content: span.content }
    }
}

fn detect(source: &mut Source, options: &Options) -> Result<Shape, ReadError> {
    let deadline = Instant::now() + SAMPLE_PATIENCE;
    let mut is_idle = false;
    loop {
        let (text, ended) = (source.text(), source.ended());
        let is_full = ended || text.len() >= MAX_SAMPLE_BYTES;
        if let Some(shape) = (Sample { text, ended, is_full, is_idle }).detect(options)? {
            return Ok(shape);
        }
        let left = deadline.saturating_duration_since(Instant::now());
        // A file never pauses, so how it is read must not depend on the machine's load.
        let patience = if is_idle || !options.is_live { Duration::MAX } else { left };
        is_idle |= !source.fill(patience)?;
    }
}
