use std::net::TcpListener;

use dedup_oracle::testing::proto::{GetStatsRequest, Mode};

use crate::harness::{Process, binary};

type Variables<'a> = &'a [(&'a str, &'a str)];

/// The one line with which `serve` refuses to start.
pub fn refusal(flags: &[&str], variables: Variables) -> String {
    let mut server = Process::spawn(binary().arg("serve").args(flags), variables);
    let (status, log) = (server.wait(), server.log());
    assert!(matches!(status.code(), Some(1 | 2)), "{status}: {log}");
    assert!(log.starts_with("error: ") && log.lines().count() == 1, "{log}");
    log
}

#[test]
fn a_bad_flag_or_variable_gets_one_line_that_names_it() {
    for (flag, value) in [
        ("--listen", "50051"),
        ("--admin-listen", "127.0.0.1:99999"),
        ("--window", "7"),
        ("--window", "999ms"),
        ("--window", "1000y"),
        ("--mode", "strict"),
        ("--max-entries", "0"),
        ("--max-entries-per-user", "9000000000000000000"),
        ("--max-receipt-bytes", "1.5GB"),
        ("--workers", "0"),
        ("--max-connections", "many"),
        ("--max-inflight-bytes", "1MiB"),
        ("--request-timeout", "0s"),
        ("--drain-delay", "soon"),
        ("--log-format", "xml"),
        ("--log-level", "loud"),
        ("--tokens-file", "no/such/file"),
        ("--tls-cert", "cert.pem"),
        ("--tls-client-ca", "ca.pem"),
    ] {
        let line = refusal(&[flag, value], &[]);
        assert!(line.contains(flag), "{line}");
        let line = refusal(&[], &[(&variable_of(flag), value)]);
        assert!(line.contains(flag), "{line}");
    }
    for (name, value) in [
        ("DEDUP_ORACLE_WINDOW", "7"),
        ("DEDUP_ORACLE_NO_AUTH", "maybe"),
        ("MOS_DEDUP_ENABLED", "maybe"),
        ("MOS_DEDUP_WINDOW_DAYS", "0"),
        ("MOS_DEDUP_WINDOW_DAYS", "NaN"),
        ("MOS_DEDUP_WINDOW_DAYS", "a\nweek"),
    ] {
        let line = refusal(&[], &[(name, value)]);
        assert!(line.contains(name), "{line}");
    }
}

#[test]
fn a_taken_port_gets_one_line_that_names_it() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for flag in ["--listen", "--admin-listen"] {
        let line = refusal(&[flag, &address], &[]);
        assert!(line.contains(&format!("{flag} {address}: Address already in use")), "{line}");
    }
}

fn variable_of(flag: &str) -> String {
    format!("DEDUP_ORACLE_{}", flag[2..].to_uppercase().replace('-', "_"))
}

#[test]
fn every_flag_has_a_variable_of_its_name() {
    let help = binary().args(["serve", "--help"]).output().unwrap().stdout;
    let help = String::from_utf8(help).unwrap();
    let lines = help.lines().filter(|line| line.starts_with("      --"));
    let flags: Vec<_> = lines.map(|line| line.split_whitespace().next().unwrap()).collect();
    assert!(flags.contains(&"--listen") && flags.contains(&"--log-level"), "{help}");
    let variables: Vec<_> = (help.split("[env:").skip(1))
        .map(|rest| rest.trim_start().split(['=', ']']).next().unwrap())
        .collect();
    assert_eq!(variables, flags.into_iter().map(variable_of).collect::<Vec<_>>());
}

#[tokio::test]
async fn flags_come_before_variables_and_those_before_the_mos_ones() {
    const DAY: i64 = 86_400;
    let mos = [("MOS_DEDUP_ENABLED", "0"), ("MOS_DEDUP_WINDOW_DAYS", "3")];
    let own = [mos[0], mos[1], ("DEDUP_ORACLE_MODE", "shadow"), ("DEDUP_ORACLE_WINDOW", "2d")];
    let cases: [(&[&str], Variables, _, _); 6] = [
        (&[], &[], Mode::Enforce, 7 * DAY),
        (&[], &own.map(|(name, _)| (name, "")), Mode::Enforce, 7 * DAY),
        (
            &[],
            &[("MOS_DEDUP_ENABLED", "1"), ("MOS_DEDUP_WINDOW_DAYS", "0.5")],
            Mode::Enforce,
            DAY / 2,
        ),
        (&[], &mos, Mode::Off, 3 * DAY),
        (&[], &own, Mode::Shadow, 2 * DAY),
        (&["--mode", "enforce", "--window", "90s"], &own, Mode::Enforce, 90),
    ];
    for (flags, variables, mode, window_secs) in cases {
        let server = Process::serve(flags, variables);
        let stats =
            server.client().get_stats(GetStatsRequest::default()).await.unwrap().into_inner();
        let found = (stats.mode(), stats.window.unwrap().seconds);
        assert_eq!(found, (mode, window_secs), "{flags:?} {variables:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn workers_sets_the_number_of_threads() {
    let server = Process::serve(&["--workers", "5"], &[]);
    crate::harness::wait_until("there are five workers", || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", server.id())).unwrap().flatten();
        let names = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("comm")));
        names.filter(|name| name.starts_with("worker-")).count() == 5
    });
}
