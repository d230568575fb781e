//! Standard error: bad rows, warnings and the progress bar.

use std::io::{self, Write};
use std::mem::{Discriminant, discriminant};
use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::cli::remote::printable;
use crate::files::RowError;

/// How many rows in a row with one kind of error get a line each. The rest are given as a range.
const MAX_LINES_OF_A_RUN: u64 = 20;

/// Draws only on a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints a line above the progress bar. If standard error is closed, the exit code still tells.
pub fn print(message: &str) {
    let line = printable(message) + "\n";
    let _ = BARS.suspend(|| io::stderr().write_all(line.as_bytes()));
}

pub fn warn(message: &str) {
    print(&format!("warning: {message}"));
}

/// A bar that counts bytes, and vanishes when it is dropped.
pub fn progress_bar(len: Option<u64>) -> ProgressBar {
    let template = match len {
        Some(_) => "{wide_bar} {bytes}/{total_bytes}, {eta} left",
        None => "{spinner} {bytes} in {elapsed}",
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    BARS.add(len.map_or_else(ProgressBar::no_length, ProgressBar::new)).with_style(style)
}

/// Such as `1 row` or `2 rows`.
pub fn pluralize(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Reports the bad rows of one input by their lines.
pub struct BadRows {
    name: String,
    count: u64,
    run: Option<ErrorRun>,
}

/// Rows with one kind of error, and no good row between them.
struct ErrorRun {
    kind: Discriminant<RowError>,
    len: u64,
    /// The first and last line of the rows that have not been printed.
    unprinted: Option<(u64, u64)>,
}

impl BadRows {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), count: 0, run: None }
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn add(&mut self, line: u64, error: &RowError) {
        self.count += 1;
        let kind = discriminant(error);
        if self.run.as_ref().is_some_and(|run| run.kind != kind) {
            self.end_run();
        }
        let run = self.run.get_or_insert(ErrorRun { kind, len: 0, unprinted: None });
        run.len += 1;
        if run.len <= MAX_LINES_OF_A_RUN {
            print(&format!("error: {}: line {line}: {error}", self.name));
        } else {
            run.unprinted.get_or_insert((line, line)).1 = line;
        }
    }

    /// Prints what was held back. Call it at each good row.
    pub fn end_run(&mut self) {
        if let Some(ErrorRun { len, unprinted: Some((first, last)), .. }) = self.run.take() {
            let rows = pluralize(len - MAX_LINES_OF_A_RUN, "more row");
            print(&format!(
                "error: {}: lines {first} to {last}: {rows} with the same kind of error",
                self.name
            ));
        }
    }
}

impl Drop for BadRows {
    fn drop(&mut self) {
        self.end_run();
    }
}
