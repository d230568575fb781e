//! `dedup-oracle distinct`

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use siphasher::sip128::SipHasher13;

use super::batches;
use super::input::{InputArgs, STANDARD_INPUT};
use super::output::{self, RowCopier};
use crate::cli::remote::{Exit, Failure};
use crate::client::trim;
use crate::files::{InputRecord, TextOrHash};

/// Copy the first record of each trimmed text, without a server
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  printf 'likes tea\\nlikes tea \\nhas a cat\\n' | dedup-oracle distinct
  dedup-oracle distinct --text-column body hits.jsonl > unique.jsonl

Prints the unique and total counts on standard error. A bad row is reported and copied, and the exit code is 2.")]
pub struct Args {
    /// CSV, TSV, JSON Lines, a JSON array or plain lines; - is standard input
    #[arg(default_value = STANDARD_INPUT)]
    file: PathBuf,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: &Args) -> Result<Exit, Failure> {
    let input = args.input.open(&args.file, args.input.item_columns())?;
    let mut stdout = output::open(&input)?;
    let (mut seen, mut copier) = (SeenSet::new(), RowCopier::default());
    let (mut unique, mut total, mut written) = (0_u64, 0_u64, Ok(()));
    let is_first = |record: InputRecord| {
        let is_first = seen.insert(&record.item);
        (unique, total) = (unique + u64::from(is_first), total + 1);
        Ok(is_first)
    };
    let summary = batches::read(input, false, is_first, |rows| {
        let mut bytes = Vec::new();
        for row in &rows {
            copier.append(row, row.value != Some(false), &mut bytes);
        }
        written = stdout.write_all(&bytes);
        written.is_ok()
    })?;
    // As in `distinct | head`: the reader has all that it wants.
    if let Err(error) = written
        && error.kind() != ErrorKind::BrokenPipe
    {
        return Err(output::cannot_write(&error));
    }
    Ok(output::print_summary(&format!("{unique}/{total} unique"), &summary))
}

/// 128-bit digests of the items so far.
struct SeenSet {
    /// Keyed at random, so that nobody can prepare two texts that collide.
    hasher: SipHasher13,
    /// A table that grows briefly needs half as much again, so there are many small ones.
    tables: Vec<HashTable<u128>>,
}

impl SeenSet {
    fn new() -> Self {
        let hasher = SipHasher13::new_with_keys(fastrand::u64(..), fastrand::u64(..));
        Self { hasher, tables: vec![HashTable::new(); 1 << u8::BITS] }
    }

    /// Whether the item is new.
    fn insert(&mut self, item: &TextOrHash) -> bool {
        let digest = match item {
            TextOrHash::Text(text) => self.hasher.hash(trim(text).as_bytes()).as_u128(),
            // Inverted, so that a hash differs from a text that spells it.
            TextOrHash::Hash(hash) => !self.hasher.hash(hash.as_bytes()).as_u128(),
        };
        let table = &mut self.tables[usize::from(digest.to_be_bytes()[0])];
        let entry = table.entry(digest as u64, |&seen| seen == digest, |&seen| seen as u64);
        let is_new = matches!(entry, Entry::Vacant(_));
        entry.or_insert(digest);
        is_new
    }
}
