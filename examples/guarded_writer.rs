//! Appends texts to a file, each once however many writers race.
//!
//! Usage: `guarded_writer FILE USER TEXT...`. It finds the server by `DEDUP_ORACLE_SERVER`.

use std::{error::Error, fs::OpenOptions, io::Write};

use dedup_oracle::client::Client;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, user, texts @ ..] = &arguments[..] else {
        return Err("usage: guarded_writer FILE USER TEXT...".into());
    };
    let mut file = &OpenOptions::new().create(true).append(true).open(path)?;

    let outcomes = Client::from_env()?.guard(user, texts).run(|claims| async move {
        for claim in claims {
            // One write for each line, so that the lines of racing writers do not mix.
            file.write_all(format!("{}\n", claim.item()).as_bytes())?;
            file.sync_data()?;
            claim.commit(path);
        }
        Ok(())
    });
    for (text, outcome) in texts.iter().zip(outcomes.await?) {
        println!("{:?}\t{text}", outcome.status);
    }
    Ok(())
}
