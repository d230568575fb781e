//! `dedup-oracle filter`

use std::path::PathBuf;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::batches::{BatchReader, ParsedRow};
use super::claim::{Claim, Key};
use super::concurrency::in_parallel;
use super::input::{InputArgs, STANDARD_INPUT};
use super::output::{self, RowCopier};
use super::report::{pluralize, warn};
use super::user::UserArgs;
use super::writer::OutputWriter;
use crate::cli::remote::{ClientArgs, Exit, Failure, WindowArgs};
use crate::client::{Client, Error, ErrorKind};
use crate::domain::limits::MAX_LEASE;
use crate::files::InputRecord;

/// The pauses between questions about an item that another writer holds.
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Copy only the records to keep, and record them once they are written
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  printf 'likes tea\\nhas a cat\\nlikes tea\\n' | dedup-oracle filter --user alice
  dedup-oracle filter --strict memories.csv > new.csv

Records are copied byte for byte and in order. If the server fails they are all kept, with a \
warning. A bad row is reported and copied, and the exit code is 2.")]
pub struct Args {
    /// CSV, TSV, JSON Lines, a JSON array or plain lines; - is standard input
    #[arg(default_value = STANDARD_INPUT)]
    file: PathBuf,

    #[command(flatten)]
    user: UserArgs,

    /// Stop if the server fails or --wait runs out, instead of keeping the records
    #[arg(long)]
    strict: bool,

    /// How long records stay held if this process dies. It is renewed while the output blocks
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_lease)]
    lease: Duration,

    /// How long to wait for another writer who holds a record, before keeping it
    #[arg(long, value_name = "DURATION")]
    #[arg(default_value = "60s", value_parser = humantime::parse_duration)]
    wait: Duration,

    #[command(flatten)]
    window: WindowArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    connection: ClientArgs,
}

fn parse_lease(text: &str) -> Result<Duration, String> {
    let lease = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let is_valid = (Duration::from_secs(1)..=MAX_LEASE).contains(&lease);
    if is_valid { Ok(lease) } else { Err("expected a duration from 1s to 24h".into()) }
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let client = args.window.apply(args.connection.client()?);
    let input = args.input.open(&args.file, args.user.add_column(args.input.item_columns()))?;
    let writer = OutputWriter::new(output::open(&input)?)?;
    let user = args.user.clone();
    let key = move |record: InputRecord| {
        Ok(Key { user: user.of(record.user)?, hash: record.item.into_hash() })
    };
    let mut batches = BatchReader::start(input, args.user.is_fixed(), key)?;
    let mut filter = Filter {
        args: &args,
        client,
        writer,
        copier: RowCopier::default(),
        counts: Counts::default(),
        warned_of: None,
    };
    while let Some(rows) = batches.next().await {
        filter.pass(&rows).await?;
    }
    Ok(output::print_summary(&filter.counts.describe(), &batches.finish()?))
}

struct Filter<'a> {
    args: &'a Args,
    client: Client,
    writer: OutputWriter,
    copier: RowCopier,
    counts: Counts,
    /// The effect of the last failure, until the server answers again.
    warned_of: Option<&'static str>,
}

impl Filter<'_> {
    async fn pass(&mut self, rows: &[ParsedRow<Key>]) -> Result<(), Failure> {
        let keys = || rows.iter().filter_map(|row| row.value.as_ref());
        let mut claims = Claim::all(keys(), self.args.lease);
        let mut keep = vec![true; keys().count()];
        let mut copied = self.reserve(&mut claims).await;
        if copied.is_ok() {
            claims.iter().for_each(|claim| claim.mark_kept(&mut keep));
            copied = self.copy(rows, &keep, &claims).await;
        }
        if copied.is_err() {
            // Nobody knows how much of the batch arrived, so all of it is left free. A hold that
            // cannot be released ends with its lease.
            let _ = in_parallel(claims.iter().map(|claim| claim.release(&self.client))).await;
            return copied;
        }
        self.counts.total += keep.len() as u64;
        self.counts.kept += keep.iter().filter(|&&keep| keep).count() as u64;
        self.counts.unchecked += claims.iter().map(Claim::unsettled).sum::<usize>() as u64;
        match in_parallel(claims.iter().map(|claim| claim.commit(&self.client))).await {
            Ok(()) => Ok(()),
            Err(error) => self.fail_open(error, "what was copied may be copied again"),
        }
    }

    /// Asks until no other writer holds an item, the wait has run out, or the server fails.
    async fn reserve(&mut self, claims: &mut [Claim<'_>]) -> Result<(), Failure> {
        let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
        if claims.is_empty() {
            return Ok(());
        }
        let mut renewed_at = started;
        loop {
            let asked_at = Instant::now();
            let renews = asked_at - renewed_at > self.args.lease / 3;
            renewed_at = if renews { asked_at } else { renewed_at };
            let open = claims.iter_mut().filter(|claim| renews || claim.unsettled() > 0);
            if let Err(error) = in_parallel(open.map(|claim| claim.ask(&self.client))).await {
                return self.fail_open(error, "records are kept unchecked");
            }
            self.warned_of = None;
            let held = claims.iter().map(Claim::unsettled).sum::<usize>() as u64;
            if held == 0 {
                return Ok(());
            }
            let held = format!("another writer holds {}", pluralize(held, "record"));
            let left = self.args.wait.saturating_sub(started.elapsed());
            match (left.is_zero(), self.args.strict) {
                (true, true) => return Err(Failure::new(Exit::Pending, held)),
                (true, false) => {
                    warn(&format!("{held}; keeping them"));
                    return Ok(());
                }
                (false, _) if pause < LONGEST_PAUSE && pause * 2 >= LONGEST_PAUSE => {
                    warn(&format!("{held}; waiting for it, as long as --wait allows"));
                }
                (false, _) => {}
            }
            sleep(pause.min(left)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Writes the kept rows, and keeps the leases alive for as long as that takes.
    async fn copy(
        &mut self,
        rows: &[ParsedRow<Key>],
        keep: &[bool],
        claims: &[Claim<'_>],
    ) -> Result<(), Failure> {
        let mut keep = keep.iter();
        let bytes = self.copier.copy(rows, |_| keep.next() != Some(&false));
        let mut sent = std::pin::pin!(self.writer.send(bytes));
        loop {
            // A renewal is never cut short: it could arrive after a release, and hold the items.
            match tokio::time::timeout(self.args.lease / 3, &mut sent).await {
                Ok(sent) => return sent.map_err(|error| output::cannot_write(&error)),
                // A lease that lapses costs a duplicate at worst.
                Err(_) => drop(in_parallel(claims.iter().map(|c| c.renew(&self.client))).await),
            }
        }
    }

    fn fail_open(&mut self, error: Error, effect: &'static str) -> Result<(), Failure> {
        // A bad flag would fail every batch of every run.
        if self.args.strict || error.kind() == ErrorKind::InvalidArgument {
            return Err(error.into());
        }
        if self.warned_of.replace(effect) != Some(effect) {
            warn(&format!("{error}; {effect}"));
        }
        Ok(())
    }
}

#[derive(Default)]
struct Counts {
    total: u64,
    kept: u64,
    unchecked: u64,
}

impl Counts {
    fn describe(&self) -> String {
        let Self { total, kept, unchecked } = self;
        match unchecked {
            0 => format!("{kept}/{total} kept"),
            _ => format!("{kept}/{total} kept; {unchecked} without the server's verdict"),
        }
    }
}
