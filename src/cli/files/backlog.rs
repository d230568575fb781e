//! Records that wait to be imported, gathered by user since a request names only one.

use std::cell::Cell;
use std::collections::HashMap;
use std::time::{Duration, UNIX_EPOCH};

use super::in_parallel;
use super::report::BadRows;
use crate::client::{self, Client, Error};
use crate::domain::limits::MAX_ITEMS;
use crate::files::Fault;

const MAX_RECORDS: usize = 1 << 16;
const MAX_TEXT_BYTES: usize = 8 << 20;

/// What `import` needs of a record.
pub struct Entry {
    pub user: String,
    pub hash: String,
    pub time: jiff::Timestamp,
    pub receipt: String,
}

#[derive(Default)]
pub struct Backlog {
    users: HashMap<String, Share>,
    records: usize,
    text_bytes: usize,
}

/// One user's records, with the line and the time of each.
#[derive(Default)]
struct Share {
    records: Vec<client::Record>,
    origins: Vec<(u64, jiff::Timestamp)>,
}

/// What the server has done with the records so far.
#[derive(Default)]
pub struct Outcome {
    pub imported: Cell<u64>,
    pub skipped: Cell<u64>,
}

impl Backlog {
    pub fn add(&mut self, line: u64, entry: Entry) {
        self.records += 1;
        self.text_bytes += entry.user.len() + entry.receipt.len();
        let share = self.users.entry(entry.user).or_default();
        // A time before 1970 is older than any window.
        let time = UNIX_EPOCH + Duration::from_secs(entry.time.as_second().max(0).unsigned_abs());
        share.records.push(client::Record::new(entry.hash, time).receipt(entry.receipt));
        share.origins.push((line, entry.time));
    }

    pub fn is_full(&self) -> bool {
        self.records >= MAX_RECORDS || self.text_bytes >= MAX_TEXT_BYTES
    }

    /// Sends everything, and reports the rows whose time the server refuses.
    pub async fn send(
        &mut self,
        client: &Client,
        outcome: &Outcome,
        bad_rows: &mut BadRows,
    ) -> Result<(), Error> {
        let mut users = std::mem::take(self).users;
        let calls = users.iter_mut().map(|(user, share)| share.send(user, client, outcome));
        in_parallel(calls).await?;
        let mut refused: Vec<_> = users.into_values().flat_map(|share| share.origins).collect();
        refused.sort_unstable();
        for (line, time) in refused {
            bad_rows.add(line, &Fault::Future(time));
            bad_rows.end_run();
        }
        Ok(())
    }
}

impl Share {
    /// Leaves in `origins` the records that are in the future by the server's clock.
    async fn send(&mut self, user: &str, client: &Client, outcome: &Outcome) -> Result<(), Error> {
        let mut refused = Vec::new();
        let parts = (0..self.records.len()).step_by(MAX_ITEMS);
        let mut parts: Vec<_> =
            parts.map(|start| start..self.records.len().min(start + MAX_ITEMS)).rev().collect();
        while let Some(part) = parts.pop() {
            match client.import_records(user, &self.records[part.clone()]).await {
                Ok(counts) => {
                    outcome.imported.update(|count| count + counts.imported);
                    outcome.skipped.update(|count| count + counts.skipped);
                }
                Err(error) if error.reason() != Some("RECORD_TIME_INVALID") => return Err(error),
                Err(_) if part.len() == 1 => refused.push(self.origins[part.start]),
                // One such record fails its whole request.
                Err(_) => {
                    let middle = part.start.midpoint(part.end);
                    parts.extend([middle..part.end, part.start..middle]);
                }
            }
        }
        self.origins = refused;
        Ok(())
    }
}
