//! `dedup-oracle stats`

use clap::builder::NonEmptyStringValueParser;
use serde_json::{Value, json};

use super::{ClientArgs, Exit, Failure, OutputArgs, namespaces, output::table};
use crate::client::{ErrorKind, Mode, Namespaces, Stats, UserDuplicates};

/// Count entries and verdicts, and show who is in a replay loop
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dedup-oracle stats
  dedup-oracle stats --user alice --json

Without --namespace it looks at every namespace, or at the default one if the token is not an \
admin's. Only an admin is shown users. The verdict counts and the users come from the one server process that answers.")]
pub struct Args {
    /// Look at one user instead of all
    #[arg(long, short, value_parser = NonEmptyStringValueParser::new())]
    user: Option<String>,

    /// Fail if the token may not see every namespace
    #[arg(long, conflicts_with = "namespace")]
    all_namespaces: bool,

    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    connection: ClientArgs,
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let (client, user) = (args.connection.client()?, args.user.as_deref());
    let mut namespace = args.connection.namespace();
    let mut answer = client.get_stats(user, namespaces(namespace.is_none())).await;
    let is_denied = answer.as_ref().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
    if is_denied && namespace.is_none() && !args.all_namespaces {
        namespace = Some("");
        answer = client.get_stats(user, Namespaces::Current).await;
    }
    let stats = answer?;
    let text = format!("{}\n{}", summary(&stats, namespace), top_users(&stats.top_users));
    args.output.print(to_json(&stats, namespace), text)?;
    Ok(Exit::Success)
}

fn summary(stats: &Stats, namespace: Option<&str>) -> String {
    let scope = match namespace {
        None => "all namespaces".to_owned(),
        Some("") => "the default namespace".to_owned(),
        Some(name) => format!("the namespace {name}"),
    };
    let counts = stats.verdict_counts;
    let verdicts = format!(
        "{} new, {} duplicate, {} repeated, {} pending since the server started",
        counts.new, counts.duplicate, counts.repeated, counts.pending
    );
    let rows = [
        ("mode", mode_name(stats.mode).to_owned()),
        ("window", humantime::format_duration(stats.window).to_string()),
        ("entries", format!("{} in {scope}", stats.entry_count)),
        ("verdicts", verdicts),
    ];
    table(rows.map(|(name, value)| [name.to_owned(), value]))
}

fn top_users(users: &[UserDuplicates]) -> String {
    if users.is_empty() {
        return "No user with recent duplicates to show.\n".to_owned();
    }
    let header = ["USER", "NAMESPACE", "DUPLICATES", "ITEMS", "SHARE", ""].map(str::to_owned);
    let rows = users.iter().map(|top| {
        let percent = top.duplicate_count.saturating_mul(100) / top.item_count.max(1);
        [
            top.user.clone(),
            top.namespace.clone(),
            top.duplicate_count.to_string(),
            top.item_count.to_string(),
            format!("{percent}%"),
            if top.replay_loop { "<- REPLAY LOOP" } else { "" }.to_owned(),
        ]
    });
    let rows = table(std::iter::once(header).chain(rows));
    format!("Most duplicates in the last 10 to 20 minutes:\n{rows}")
}

fn to_json(stats: &Stats, namespace: Option<&str>) -> Value {
    let counts = stats.verdict_counts;
    let top_users = stats.top_users.iter().map(|top| {
        json!({
            "user": top.user,
            "namespace": top.namespace,
            "duplicate_count": top.duplicate_count,
            "item_count": top.item_count,
            "replay_loop": top.replay_loop,
        })
    });
    json!({
        "mode": mode_name(stats.mode),
        "window_seconds": stats.window.as_secs(),
        "namespace": namespace,
        "entry_count": stats.entry_count,
        "verdict_counts": {
            "new": counts.new,
            "duplicate": counts.duplicate,
            "repeated": counts.repeated,
            "pending": counts.pending,
        },
        "top_users": top_users.collect::<Vec<_>>(),
    })
}

fn mode_name(mode: Mode) -> &'static str {
    match mode {
        Mode::Enforce => "enforce",
        Mode::Shadow => "shadow",
        Mode::Off => "off",
        Mode::Unknown => "unknown",
    }
}
