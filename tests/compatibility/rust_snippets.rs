//! Stands in for the release's `tests/oracle/main.rs`, whose harness is not public API. Its
//! `manual.rs` has the snippets of `docs/rust.md`, word for word.

#[path = "client/manual.rs"]
mod manual;

mod support {
    use std::{thread, time::Duration};

    use dedup_oracle::client::Client;

    /// The snippets share the server at `DEDUP_ORACLE_SERVER`, each in its test's namespace.
    pub fn start(_flags: &[&str]) -> ((), Client) {
        let builder = Client::builder().namespace(thread::current().name().unwrap());
        ((), builder.timeout(Duration::from_secs(60)).build().unwrap())
    }
}
