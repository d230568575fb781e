//! `dedup-oracle reserve`

use std::time::Duration;

use super::{
    ClientArgs, Exit, Failure, OutputArgs,
    items::{ItemArgs, WindowArgs, exit_for},
    printable,
};
use crate::client::ReserveRequest;

/// Say which items to keep, and claim them
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dedup-oracle reserve --user alice 'likes tea' 'lives in Oslo'
  dedup-oracle reserve --user alice --lease 30s --json 'has a cat'

Exits 0 if there is an item to keep, 1 if all may be dropped, and 6 if another writer holds one \
that --lease asked for. Any other code is a failure: keep the items.")]
pub struct Args {
    #[command(flatten)]
    items: ItemArgs,

    /// Hold the new items this long, until commit or release, instead of recording them at once
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    lease: Option<Duration>,

    /// The id of an earlier reservation to retry or renew [default: a random id]
    #[arg(long, value_name = "ID")]
    reservation_id: Option<String>,

    #[command(flatten)]
    window: WindowArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    connection: ClientArgs,
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let client = args.window.apply(args.connection.client()?);
    let mut request = ReserveRequest::new(&args.items.user, args.items.items())
        .reservation_id(args.reservation_id.unwrap_or_default())
        .include_originals();
    if let Some(lease) = args.lease {
        request = request.lease(lease);
    }
    // The items may be claimed although the caller was never told, and only the id gets them back.
    let with_retry_hint = |mut failure: Failure| {
        if matches!(failure.exit, Exit::Unavailable | Exit::Failed) {
            failure.message += &format!("; retry with --reservation-id {}", request.id());
        }
        failure
    };

    let reply = client.check_and_reserve(&request).await;
    let reply = reply.map_err(|error| with_retry_hint(error.into()))?;
    let (mut json, mut text) = args.items.describe(&reply.decisions, reply.applied_window);
    text += &format!("reservation {}\n", printable(&reply.id));
    json["reservation_id"] = reply.id.into();
    args.output.print(json, text).map_err(with_retry_hint)?;
    Ok(exit_for(&reply.decisions))
}
