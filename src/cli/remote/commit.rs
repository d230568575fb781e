//! `dedup-oracle commit`

use super::{ClientArgs, Exit, Failure, OutputArgs, items::ItemArgs};
use crate::client::CommitOutcome;

/// Report that reserved items were written
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  dedup-oracle commit --user alice --reservation-id \"$id\" --receipt row-17 'has a cat'

Exits 0 if every item is committed, and 1 if one has expired or was lost to another writer.")]
pub struct Args {
    #[command(flatten)]
    items: ItemArgs,

    /// The reservation id that `reserve` printed
    #[arg(long, value_name = "ID")]
    reservation_id: String,

    /// A value that later duplicates are given, such as the stored row's id. Give none, or one for each item
    #[arg(long = "receipt", value_name = "RECEIPT")]
    receipts: Vec<String>,

    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    connection: ClientArgs,
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let (client, items) = (args.connection.client()?, args.items.items());
    let outcomes =
        client.commit(&args.items.user, &items, &args.reservation_id, &args.receipts).await?;
    let answers = outcomes.iter().map(|&outcome| (name(outcome), name(outcome).into()));
    args.items.print_answers(&args.output, "outcome", answers)?;
    Ok(Exit::success_if(outcomes.iter().all(|&outcome| outcome == CommitOutcome::Committed)))
}

fn name(outcome: CommitOutcome) -> &'static str {
    match outcome {
        CommitOutcome::Committed => "committed",
        CommitOutcome::Expired => "expired",
        CommitOutcome::Lost => "lost",
        CommitOutcome::Unknown => "unknown",
    }
}
