//! Turns an input into batches of what a command needs, and reports the rows that it cannot use.

use std::thread;

use tokio::sync::mpsc;

use super::doubts::Doubts;
use super::input::{Input, unreadable};
use super::report::BadRows;
use crate::cli::remote::Failure;
use crate::files::{Content, Fault, Record};

/// A stretch of the input, as in [`Piece`](crate::files::Piece).
pub struct Row<T> {
    pub bytes: Vec<u8>,
    pub separator_len: usize,
    pub line: u64,
    /// `None` for layout and for a bad row.
    pub value: Option<T>,
}

/// What is known of an input once all of it has been read.
pub struct Summary {
    /// How it was read, as in `JSON Lines`.
    pub reading: String,
    pub bad_rows: u64,
}

/// Reads an input, and hands each batch to `take` for as long as that returns true.
pub fn read<T>(
    input: Input,
    user_is_fixed: bool,
    mut convert: impl FnMut(Record) -> Result<T, Fault>,
    mut take: impl FnMut(Vec<Row<T>>) -> bool,
) -> Result<Summary, Failure> {
    let name = input.name.clone();
    let mut reader = input.into_reader()?;
    let mut doubts = Doubts::new(&name, reader.may_have_escapes(), user_is_fixed);
    let mut bad_rows = BadRows::new(&name);
    while let Some(pieces) = reader.next_batch().map_err(|error| unreadable(&name, &error))? {
        let rows = pieces.into_iter().map(|piece| {
            let converted = match piece.content {
                Content::Layout => None,
                Content::Bad(fault) => Some(Err(fault)),
                Content::Record(record) => {
                    doubts.examine(piece.line, &record);
                    Some(convert(record))
                }
            };
            match &converted {
                Some(Ok(_)) => bad_rows.end_run(),
                Some(Err(fault)) => bad_rows.add(piece.line, fault),
                None => {}
            }
            let value = converted.and_then(Result::ok);
            Row { bytes: piece.bytes, separator_len: piece.separator_len, line: piece.line, value }
        });
        if !take(rows.collect()) {
            break;
        }
    }
    Ok(Summary { reading: reader.describe(), bad_rows: bad_rows.count() })
}

/// [`read`] on a thread of its own, so that the next batch is ready when the server has answered.
pub struct Feed<T> {
    batches: mpsc::Receiver<Vec<Row<T>>>,
    thread: thread::JoinHandle<Result<Summary, Failure>>,
}

impl<T: Send + 'static> Feed<T> {
    pub fn start(
        input: Input,
        user_is_fixed: bool,
        convert: impl FnMut(Record) -> Result<T, Fault> + Send + 'static,
    ) -> Result<Self, Failure> {
        let (sender, batches) = mpsc::channel(1);
        let send = move |rows| sender.blocking_send(rows).is_ok();
        let thread =
            thread::Builder::new().spawn(move || read(input, user_is_fixed, convert, send))?;
        Ok(Self { batches, thread })
    }

    /// The rows that have come. Dropping the future loses none.
    pub async fn next(&mut self) -> Option<Vec<Row<T>>> {
        self.batches.recv().await
    }

    /// Call it once `next` has given `None`.
    pub fn finish(self) -> Result<Summary, Failure> {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
