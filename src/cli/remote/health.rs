//! `dedup-oracle health`

use serde_json::json;

use super::{ClientArgs, Exit, Failure, OutputArgs, printable};
use crate::client::Probe;

/// Check that the server can answer calls
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dedup-oracle health
  dedup-oracle health --liveness --server 127.0.0.1:9090 --timeout 1s

Exits 0 if the server is serving, and 1 if it is not or cannot be reached, as a container's \
HEALTHCHECK expects. It needs no token, and also works against the admin port.")]
#[command(mut_arg("namespace", |namespace| namespace.hide(true)))]
pub struct Args {
    /// Ask only whether the process is up, even if it is still loading
    #[arg(long)]
    liveness: bool,

    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    connection: ClientArgs,
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let probe = if args.liveness { Probe::Liveness } else { Probe::Readiness };
    // A probe has no use for the token, so it does not hand it to whoever has the port.
    let answer = args.connection.builder().token("").build()?.health(probe).await;
    let (status, text) = match &answer {
        Ok(true) => ("serving", "serving\n".to_owned()),
        Ok(false) => ("not_serving", "not serving\n".to_owned()),
        Err(error) => ("unreachable", format!("unreachable: {}\n", printable(&error.to_string()))),
    };
    let error = answer.as_ref().err().map(ToString::to_string);
    args.output.print(json!({ "status": status, "error": error }), text)?;
    Ok(Exit::success_if(matches!(answer, Ok(true))))
}
