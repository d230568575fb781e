//! `dedup-oracle inspect`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;

use super::exit::exit_with;
use super::store_args::ServerWindowArgs;
use crate::domain::clock::{Clock, SystemClock};
use crate::store::local::disk::{self, FileSummary};

/// Verify and summarise a data directory that no server is using
#[derive(clap::Args)]
#[command(after_help = "It changes nothing, and exits with 1 if a server would refuse the \
                        directory.\n\nExample:\n  dedup-oracle inspect ./oracle-data")]
pub struct Inspect {
    /// The server's --data-dir, or a copy of it
    #[arg(value_name = "DIR")]
    directory: PathBuf,

    #[command(flatten)]
    window: ServerWindowArgs,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    format_version: u32,
    files: Vec<FileReport>,
    window_seconds: u32,
    entries: i64,
    holds: i64,
    users: i64,
    receipt_bytes: i64,
}

#[derive(Serialize)]
struct FileReport {
    name: String,
    bytes: u64,
    changes: u64,
    torn_bytes: u64,
}

impl Inspect {
    pub fn run(self) -> ExitCode {
        let printed = self.report().and_then(|report| {
            let text = match self.json {
                true => serde_json::to_string(&report).map_err(|error| error.to_string())?,
                false => report.to_text(),
            };
            writeln!(std::io::stdout(), "{text}").map_err(|error| error.to_string())
        });
        exit_with(printed)
    }

    fn report(&self) -> Result<Report, String> {
        let window_seconds = self.window.secs()?;
        let (index, manifest) =
            disk::read_offline(&self.directory, window_seconds, SystemClock.now_ms())?;
        let describe = |FileSummary { header, length, changes, torn_bytes, .. }| FileReport {
            name: header.name.to_string(),
            bytes: length,
            changes,
            torn_bytes,
        };
        let usage = index.usage();
        Ok(Report {
            format_version: disk::VERSION,
            files: std::iter::once(manifest.snapshot).chain(manifest.logs).map(describe).collect(),
            window_seconds,
            entries: usage.entries,
            holds: usage.holds,
            users: usage.users,
            receipt_bytes: usage.receipt_bytes,
        })
    }
}

impl Report {
    fn to_text(&self) -> String {
        let Self { format_version, entries, holds, users, receipt_bytes, .. } = self;
        let mut text = format!("{:<20} {:>13} {:>12}\n", "FILE", "BYTES", "CHANGES");
        for FileReport { name, bytes, changes, torn_bytes } in &self.files {
            text += &format!("{name:<20} {bytes:>13} {changes:>12}");
            if *torn_bytes > 0 {
                text += &format!("  (a torn tail of {torn_bytes} bytes will be cut at start-up)");
            }
            text += "\n";
        }
        let window = std::time::Duration::from_secs(self.window_seconds.into());
        text + &format!(
            "\nlive entries   {entries} (window {})\nholds          {holds}\n\
             users          {users}\nreceipt bytes  {receipt_bytes}\n\n\
             The directory is sound (format version {format_version}).",
            humantime::format_duration(window)
        )
    }
}
