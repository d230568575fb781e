//! `dedup-oracle migrate`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use indicatif::ProgressBar;

use super::exit::exit_with;
use super::store_args::{ServerWindowArgs, ValkeyArgs};
use crate::domain::clock::{Clock, SystemClock};
use crate::domain::{Entry, ErrorKind, Key, Scope};
use crate::server::control_runtime;
use crate::store::local::disk;
use crate::store::valkey::ValkeyStore;

/// How long Valkey may be away at the start, and later on, when it may be failing over.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// Calls go out together until they have this many entries, or are this many.
const GROUP_ENTRIES: usize = 4_000;
const GROUP_CALLS: usize = 256;

/// Copy a data directory that no server is using into Valkey
#[derive(clap::Args)]
#[command(
    mut_arg("valkey_url", |url| url.required(true)),
    after_help = "Records, holds, owners and receipts are all copied. The directory is not changed, \
                  and an entry that Valkey already has is left alone.\n\nExample:\n  \
                  dedup-oracle migrate ./oracle-data --valkey-url valkey://127.0.0.1:6379"
)]
pub struct Migrate {
    /// The server's --data-dir, or a copy of it
    #[arg(value_name = "DIR")]
    directory: PathBuf,

    #[command(flatten)]
    window: ServerWindowArgs,

    #[command(flatten, next_help_heading = "Valkey")]
    valkey: ValkeyArgs,
}

type Chunk = (Scope, Vec<(Key, Entry)>);

impl Migrate {
    pub fn run(self) -> ExitCode {
        let warnings = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
        warnings
            .with_writer(std::io::stderr)
            .with_ansi(false)
            .with_target(false)
            .without_time()
            .init();
        exit_with(self.copy())
    }

    fn copy(&self) -> Result<(), String> {
        let window_secs = self.window.secs()?;
        let (index, _) = disk::read_offline(&self.directory, window_secs, SystemClock.now_ms())?;
        let runtime = control_runtime()?;
        let store = runtime.block_on(ValkeyStore::connect(
            &self.valkey.to_config(),
            window_secs,
            CONNECT_TIMEOUT,
        ))?;

        let total = index.usage().entries as u64;
        let (progress, mut copied) = (ProgressBar::new(total), 0);
        let mut send = |group: &mut Vec<Chunk>| {
            let calls = try_join_all(group.iter().map(|chunk| restore(&store, chunk)));
            let counts = runtime.block_on(calls).map_err(|cause| {
                let done = progress.position();
                format!("stopped after {done} of {total} entries; it is safe to run again: {cause}")
            })?;
            copied += counts.into_iter().sum::<usize>() as u64;
            progress.inc(entry_count(group) as u64);
            group.clear();
            Ok::<_, String>(())
        };
        let mut group = Vec::new();
        index.for_each_live(&SystemClock, |scope, entries| {
            group.push((scope.clone(), entries));
            let is_full = group.len() >= GROUP_CALLS || entry_count(&group) >= GROUP_ENTRIES;
            if is_full { send(&mut group) } else { Ok(()) }
        })?;
        send(&mut group)?;
        progress.finish_and_clear();
        let skipped = total.saturating_sub(copied);
        writeln!(
            std::io::stdout(),
            "copied {copied} of {total} entries; {skipped} were already in Valkey, or not live by its clock"
        )
        .map_err(|error| error.to_string())
    }
}

fn entry_count(group: &[Chunk]) -> usize {
    group.iter().map(|(_, entries)| entries.len()).sum()
}

async fn restore(store: &ValkeyStore, (scope, entries): &Chunk) -> Result<usize, String> {
    let started = Instant::now();
    loop {
        match store.restore(scope, entries.clone()).await {
            Err(error)
                if error.reason.kind() == ErrorKind::Unavailable
                    && started.elapsed() < OUTAGE_TIMEOUT =>
            {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
            result => return result.map_err(|error| error.message),
        }
    }
}
