//! A full server with default limits but for receipts, offered ten times what it can serve.

mod fill;
mod flood;
mod load;

use std::process::Command;
use std::time::Instant;

use dedup_oracle::testing::proto::{CheckRequest, CheckResponse, Verdict};

use self::flood::Flood;
use self::load::{Load, USER, hash_of};
use crate::harness::{Process, binary};
use crate::server::probes::{ADMIN, metric, wait_for_metric};
use crate::server::wire::{CHECK, Wire};

const MEMORY_CAP_BYTES: usize = 512 << 20;

/// The most memory that a process has had resident. Only Linux tells.
pub fn peak_bytes(process_id: u32) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{process_id}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    line.expect("the process has died").trim().parse::<usize>().unwrap() << 10
}

/// `DEDUP_TEST_BINARY`, in `DEDUP_TEST_CGROUP` if that is set.
fn start() -> Process {
    let program = std::env::var_os("DEDUP_TEST_BINARY").expect("run scripts/test-suites overload");
    let mut command = Command::new("sh");
    let join = r#"[ -z "$DEDUP_TEST_CGROUP" ] || echo $$ >"$DEDUP_TEST_CGROUP/cgroup.procs""#;
    command.args(["-ec", &format!(r#"{join}; exec "$@""#), "sh"]);
    command.arg(program).arg("serve").args(ADMIN).args(["--max-receipt-bytes", "64MiB"]);
    for (name, _) in binary().get_envs() {
        command.env_remove(name);
    }
    let mut server = Process::spawn(&mut command, &[]);
    server.wait_for("ready");
    server
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "scripts/suites/overload.sh runs it"]
async fn ten_times_the_load_leaves_it_alive_with_every_answer_right() {
    let mut server = start();
    let (address, admin) = (server.address(), server.admin_address());
    let started = Instant::now();
    fill::fill(address).await;
    for name in ["entries", "users", "receipt_bytes"] {
        let [used, limit] =
            ["", "_limit"].map(|end| metric(admin, &format!("dedup_oracle_{name}{end}")));
        println!("{name}: {used} of {limit}");
        assert!(used >= 0.9 * limit);
    }
    println!("filled in {:.1?}: {} MiB", started.elapsed(), peak_bytes(server.id()) >> 20);

    println!("cpu {} own {}", flood::cpu_secs(server.id()), flood::cpu_secs(std::process::id()));
    let load = Load::new();
    let capacity = flood::capacity(&server, &load).await;
    println!("capacity: {capacity:.0} calls/s");
    let flood = Flood::run(address, admin, &load, capacity).await;
    let peak = peak_bytes(server.id());
    println!("{flood}\npeak resident memory: {} MiB", peak >> 20);
    assert!(peak < MEMORY_CAP_BYTES);
    assert!(flood.count("OK") > 0 && flood.count("OVERLOADED") > 0);

    wait_for_metric(admin, "dedup_oracle_connections", |count| count == 0.0);
    wait_for_metric(admin, "dedup_oracle_inflight_bytes", |bytes| bytes == 0.0);
    let wire = Wire::connect(address).await;
    for granted in load.granted().chunks(10_000) {
        let hashes = granted.iter().copied().map(hash_of).collect();
        let check = CheckRequest { user: USER.into(), hashes, ..Default::default() };
        let reply: CheckResponse = wire.call(CHECK, &check).await.unwrap();
        assert_eq!(reply.verdicts, vec![Verdict::Duplicate as i32; granted.len()]);
    }
    load.call(&wire).await.unwrap();
    assert!(server.terminate().success());
    assert!(!server.log().contains("panicked"), "{}", server.log());
}
