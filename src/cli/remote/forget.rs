//! `dedup-oracle forget`

use serde_json::json;

use super::{ClientArgs, Exit, Failure, OutputArgs, items::ItemArgs, namespaces};

/// Report that stored items are gone, so that they can be written again
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dedup-oracle forget --user alice 'likes tea'
  dedup-oracle forget --user alice --all --all-namespaces

Exits 0 if every item was forgotten, and 1 if one was absent or had another receipt. With --all it \
exits 0 even if the user had nothing.")]
#[command(mut_arg("values", |items| items.required(false).required_unless_present("all")))]
pub struct Args {
    #[command(flatten)]
    items: ItemArgs,

    /// Forget an item only if it has this receipt. Give none, or one for each item
    #[arg(long = "if-receipt", value_name = "RECEIPT")]
    if_receipts: Vec<String>,

    /// Forget all of the user's items in the namespace
    #[arg(long, conflicts_with_all = ["values", "hashes", "if_receipts"])]
    all: bool,

    /// With --all, forget the user's items in every namespace
    #[arg(long, conflicts_with_all = ["values", "namespace"])]
    all_namespaces: bool,

    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    connection: ClientArgs,
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let (client, user) = (args.connection.client()?, &args.items.user);
    if args.all {
        let count = client.forget_user(user, namespaces(args.all_namespaces)).await?;
        let text = format!("forgot {count} {}\n", if count == 1 { "entry" } else { "entries" });
        args.output.print(json!({ "forgotten_count": count }), text)?;
        return Ok(Exit::Success);
    }
    let items = args.items.items();
    let forgotten = if args.if_receipts.is_empty() {
        client.forget(user, &items).await?
    } else {
        client.forget_if(user, &items, &args.if_receipts).await?
    };
    args.items.print_removals(&args.output, "forgotten", &forgotten)
}
