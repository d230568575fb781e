//! `dedup-oracle release`

use super::{ClientArgs, Exit, Failure, OutputArgs, items::ItemArgs};

/// Report that reserved items were not written, and free them
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  dedup-oracle release --user alice --reservation-id \"$id\" 'has a cat'

Exits 0 if every item was released, and 1 if one was absent, committed or another writer's.")]
pub struct Args {
    #[command(flatten)]
    items: ItemArgs,

    /// The reservation id that `reserve` printed
    #[arg(long, value_name = "ID")]
    reservation_id: String,

    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    connection: ClientArgs,
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let (client, items) = (args.connection.client()?, args.items.items());
    let released = client.release(&args.items.user, &items, &args.reservation_id).await?;
    args.items.print_removals(&args.output, "released", &released)
}
