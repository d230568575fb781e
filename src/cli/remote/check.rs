//! `dedup-oracle check`

use super::{
    ClientArgs, Exit, Failure, OutputArgs,
    items::{ItemArgs, WindowArgs, exit_for},
};

/// Say which items would be kept, and change nothing
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  dedup-oracle check --user alice 'likes tea'

Exits 0 if there is an item to keep, and 1 if all may be dropped. Any other code is a failure.")]
pub struct Args {
    #[command(flatten)]
    items: ItemArgs,
    #[command(flatten)]
    window: WindowArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    connection: ClientArgs,
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let client = args.window.apply(args.connection.client()?);
    let reply = client.check_with_originals(&args.items.user, &args.items.items()).await?;
    let (json, text) = args.items.describe(&reply.decisions, reply.applied_window);
    args.output.print(json, text)?;
    Ok(exit_for(&reply.decisions))
}
