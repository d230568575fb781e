//! How a subcommand that needs no server ends.

use std::process::ExitCode;

/// Ends a subcommand that either works or fails with one line.
pub fn exit_with(result: Result<(), String>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            eprintln!("error: {cause}");
            ExitCode::FAILURE
        }
    }
}
