//! The subcommands that read files and pipes.

mod backlog;
mod claim;
mod delivery;
mod distinct;
mod doubts;
mod feed;
mod filter;
mod import;
mod input;
mod output;
mod report;
mod totals;
mod user;

use std::cell::Cell;
use std::future::ready;
use std::process::ExitCode;

use futures_util::{StreamExt, stream};

use super::remote::{Failure, block_on};
use crate::client::content_hash;
use crate::files::Item;

/// A call names one user, so a batch of many users is many calls.
const MAX_CALLS_AT_ONCE: usize = 32;

#[derive(clap::Subcommand)]
pub enum Command {
    Import(Box<import::Args>),
    Filter(Box<filter::Args>),
    Distinct(Box<distinct::Args>),
}

impl Command {
    pub fn run(self) -> ExitCode {
        match self {
            Self::Import(args) => block_on(import::run(*args)),
            Self::Filter(args) => block_on(filter::run(*args)),
            Self::Distinct(args) => distinct::run(&args).map_or_else(Failure::report, Into::into),
        }
    }
}

/// The digest by which the server knows an item.
fn hash_of(item: Item) -> String {
    match item {
        Item::Text(text) => content_hash(&text),
        Item::Hash(hash) => hash,
    }
}

/// Makes some calls at a time. After a failure it starts no more, and waits for those under way.
async fn in_parallel<E>(
    calls: impl Iterator<Item = impl Future<Output = Result<(), E>>>,
) -> Result<(), E> {
    let has_failed = Cell::new(false);
    let calls = stream::iter(calls.take_while(|_| !has_failed.get()));
    let results = calls.buffer_unordered(MAX_CALLS_AT_ONCE);
    let results = results.inspect(|result| has_failed.set(has_failed.get() || result.is_err()));
    results.fold(Ok(()), |first, next| ready(first.and(next))).await
}
