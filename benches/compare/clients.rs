//! Runs the clients' own benchmarks on the load's core, with both servers on the other.

use std::process::Command;

use crate::servers::{Lab, NO_LIMITS};
use crate::table;

pub fn compare(lab: &Lab) {
    table(&["Client", "Case", "`filter` (range)", "`guard`", "Items/s: filter / guard / peer"]);
    for language in ["python", "node"] {
        let folder = lab.folder();
        let (oracle, valkey) =
            (lab.oracle(folder.path(), NO_LIMITS), lab.valkey(folder.path(), ""));
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/clients/run"));
        command.args([language, &oracle.address.to_string(), &valkey.address.to_string()]);
        let status = command.args(["--rounds", &lab.rounds.to_string()]).status().unwrap();
        assert!(status.success(), "the {language} benchmark failed");
    }
}
