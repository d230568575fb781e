//! Records that wait to be imported, gathered by user since a request names only one.

use std::cell::Cell;
use std::collections::HashMap;
use std::time::{Duration, UNIX_EPOCH};

use super::concurrency::in_parallel;
use super::report::BadRows;
use crate::client::{Client, Error, Record};
use crate::domain::limits::MAX_ITEMS;
use crate::files::RowError;

const MAX_RECORDS: usize = 1 << 16;
const MAX_TEXT_BYTES: usize = 8 << 20;

/// What `import` needs of a record.
pub struct ImportRow {
    pub user: String,
    pub hash: String,
    pub time: jiff::Timestamp,
    pub receipt: String,
}

#[derive(Default)]
pub struct ImportBuffer {
    users: HashMap<String, UserRecords>,
    records: usize,
    text_bytes: usize,
}

/// One user's records, with the line and the time of each.
#[derive(Default)]
struct UserRecords {
    records: Vec<Record>,
    lines_and_times: Vec<(u64, jiff::Timestamp)>,
}

/// What the server has done with the records so far.
#[derive(Default)]
pub struct SentCounts {
    pub imported: Cell<u64>,
    pub skipped: Cell<u64>,
}

impl ImportBuffer {
    pub fn add(&mut self, line: u64, import_row: ImportRow) {
        self.records += 1;
        self.text_bytes += import_row.user.len() + import_row.receipt.len();
        let records = self.users.entry(import_row.user).or_default();
        // A time before 1970 is older than any window.
        let time =
            UNIX_EPOCH + Duration::from_secs(import_row.time.as_second().max(0).unsigned_abs());
        records.records.push(Record::new(import_row.hash, time).receipt(import_row.receipt));
        records.lines_and_times.push((line, import_row.time));
    }

    pub fn is_full(&self) -> bool {
        self.records >= MAX_RECORDS || self.text_bytes >= MAX_TEXT_BYTES
    }

    /// Sends everything, and reports the rows whose time the server refuses.
    pub async fn send(
        &mut self,
        client: &Client,
        sent: &SentCounts,
        bad_rows: &mut BadRows,
    ) -> Result<(), Error> {
        let mut users = std::mem::take(self).users;
        let calls = users.iter_mut().map(|(user, records)| records.send(user, client, sent));
        in_parallel(calls).await?;
        let mut refused: Vec<_> =
            users.into_values().flat_map(|records| records.lines_and_times).collect();
        refused.sort_unstable();
        for (line, time) in refused {
            bad_rows.add(line, &RowError::Future(time));
            bad_rows.end_run();
        }
        Ok(())
    }
}

impl UserRecords {
    /// Leaves in `lines_and_times` the records that are in the future by the server's clock.
    async fn send(&mut self, user: &str, client: &Client, sent: &SentCounts) -> Result<(), Error> {
        let mut refused = Vec::new();
        let parts = (0..self.records.len()).step_by(MAX_ITEMS);
        let mut parts: Vec<_> =
            parts.map(|start| start..self.records.len().min(start + MAX_ITEMS)).rev().collect();
        while let Some(part) = parts.pop() {
            match client.import_records(user, &self.records[part.clone()]).await {
                Ok(counts) => {
                    sent.imported.update(|count| count + counts.imported);
                    sent.skipped.update(|count| count + counts.skipped);
                }
                Err(error) if error.reason() != Some("RECORD_TIME_INVALID") => return Err(error),
                Err(_) if part.len() == 1 => refused.push(self.lines_and_times[part.start]),
                // One such record fails its whole request.
                Err(_) => {
                    let middle = part.start.midpoint(part.end);
                    parts.extend([middle..part.end, part.start..middle]);
                }
            }
        }
        self.lines_and_times = refused;
        Ok(())
    }
}
