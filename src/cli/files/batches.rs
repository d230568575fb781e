//! Turns an input into batches of what a command needs, and reports the rows that it cannot use.

use std::thread;

use tokio::sync::mpsc;

use super::input::{Input, unreadable};
use super::report::BadRows;
use super::warnings::InputWarnings;
use crate::cli::remote::Failure;
use crate::files::{Content, InputRecord, RowError};

/// A stretch of the input, as in [`Fragment`](crate::files::Fragment).
pub struct ParsedRow<T> {
    pub bytes: Vec<u8>,
    pub separator_len: usize,
    pub line: u64,
    /// `None` for layout and for a bad row.
    pub value: Option<T>,
}

/// What is known of an input once all of it has been read.
pub struct ReadSummary {
    /// How it was read, as in `JSON Lines`.
    pub format: String,
    pub bad_rows: u64,
}

/// Reads an input, and hands each batch to `take` for as long as that returns true.
pub fn read<T>(
    input: Input,
    user_is_fixed: bool,
    mut convert: impl FnMut(InputRecord) -> Result<T, RowError>,
    mut take: impl FnMut(Vec<ParsedRow<T>>) -> bool,
) -> Result<ReadSummary, Failure> {
    let name = input.name.clone();
    let mut reader = input.into_reader()?;
    let mut warnings = InputWarnings::new(&name, reader.may_have_escapes(), user_is_fixed);
    let mut bad_rows = BadRows::new(&name);
    while let Some(fragments) = reader.next_batch().map_err(|error| unreadable(&name, &error))? {
        let rows = fragments.into_iter().map(|fragment| {
            let converted = match fragment.content {
                Content::Layout => None,
                Content::Invalid(error) => Some(Err(error)),
                Content::Record(record) => {
                    warnings.check(fragment.line, &record);
                    Some(convert(record))
                }
            };
            match &converted {
                Some(Ok(_)) => bad_rows.end_run(),
                Some(Err(error)) => bad_rows.add(fragment.line, error),
                None => {}
            }
            let value = converted.and_then(Result::ok);
            ParsedRow {
                bytes: fragment.bytes,
                separator_len: fragment.separator_len,
                line: fragment.line,
                value,
            }
        });
        if !take(rows.collect()) {
            break;
        }
    }
    Ok(ReadSummary { format: reader.describe(), bad_rows: bad_rows.count() })
}

/// [`read`] on a thread of its own, so that the next batch is ready when the server has answered.
pub struct BatchReader<T> {
    batches: mpsc::Receiver<Vec<ParsedRow<T>>>,
    thread: thread::JoinHandle<Result<ReadSummary, Failure>>,
}

impl<T: Send + 'static> BatchReader<T> {
    pub fn start(
        input: Input,
        user_is_fixed: bool,
        convert: impl FnMut(InputRecord) -> Result<T, RowError> + Send + 'static,
    ) -> Result<Self, Failure> {
        let (sender, batches) = mpsc::channel(1);
        let send = move |rows| sender.blocking_send(rows).is_ok();
        let thread =
            thread::Builder::new().spawn(move || read(input, user_is_fixed, convert, send))?;
        Ok(Self { batches, thread })
    }

    /// The rows that have come. Dropping the future loses none.
    pub async fn next(&mut self) -> Option<Vec<ParsedRow<T>>> {
        self.batches.recv().await
    }

    /// Call it once `next` has given `None`.
    pub fn finish(self) -> Result<ReadSummary, Failure> {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
