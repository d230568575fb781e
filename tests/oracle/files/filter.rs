//! What `filter` keeps, and what it does when the server cannot say.

use std::net::TcpListener;
use std::time::Duration;

use super::{Oracle, numbered_lines, run};
use crate::harness::binary;

const FILTER: [&str; 3] = ["filter", "--user", "alice"];

fn with<'a>(flags: &[&'a str]) -> Vec<&'a str> {
    [&FILTER, flags].concat()
}

#[test]
fn copies_what_is_new_byte_for_byte() {
    let oracle = Oracle::start(&[]);
    let first = oracle.run(&FILTER, "tea\r\n tea\r\n\r\ntea\r\ncat").exits(0);
    first.prints("tea\r\n tea\r\n\r\ncat").says("3/4 kept");
    oracle.run(&FILTER, "cat\ndog\ntea\n").exits(0).prints("dog\n");
    oracle.run(&["filter", "--user", "bob"], "tea\n").prints("tea\n");
    oracle.run(&with(&["--namespace", "other"]), "tea\n").prints("tea\n");
}

#[test]
fn a_text_is_one_item_in_every_format() {
    let oracle = Oracle::start(&[]);
    oracle.run(&FILTER, "tea\n").exits(0);
    oracle.run(&FILTER, "id;Text\n1;\"tea\"\n2;\"a;b\"\n").exits(0).prints("id;Text\n2;\"a;b\"\n");
    (oracle.run(&FILTER, "[\n {\"memory\": \"t\\u0065a\"},\n {\"memory\": \"c\"},\n \"a;b\"\n]\n"))
        .exits(0)
        .prints("[\n {\"memory\": \"c\"}\n]\n");
    oracle.run(&FILTER, r#"["tea", "c"]"#).exits(0).prints("[]");
}

#[test]
fn drops_repeats_across_batches() {
    let lines = numbered_lines(5_000);
    Oracle::start(&[]).run(&FILTER, lines.repeat(2)).exits(0).prints(&lines);
}

#[test]
fn takes_each_records_user_unless_one_is_given() {
    let (oracle, table) = (Oracle::start(&[]), "user,text\nann,tea\nbob,tea\nann,tea\n");
    oracle.run(&["filter"], table).exits(0).prints("user,text\nann,tea\nbob,tea\n");
    assert_eq!(oracle.verdict("bob", "tea"), "duplicate");
    oracle.run(&FILTER, table).exits(0).prints("user,text\nann,tea\n").says("several users");
    let nested = "{\"user\":{\"name\":\"x\"},\"text\":\"cat\"}\n";
    oracle.run(&FILTER, nested).exits(0).prints(nested);
    oracle.run(&["filter"], "tea\n").exits(2).prints("").says("--user");
}

#[test]
fn a_bad_row_is_copied_on_every_run() {
    let (oracle, table) = (Oracle::start(&[]), "id,text\n1,tea\n2,\n");
    oracle.run(&FILTER, table).exits(2).prints(table).says("line 3: ");
    oracle.run(&FILTER, table).exits(2).prints("id,text\n2,\n");
}

#[test]
fn follows_the_window_and_shadow_mode() {
    let oracle = Oracle::start(&[]);
    oracle.run(&FILTER, "tea\n").exits(0);
    oracle.server.clock().advance(Duration::from_secs(7200));
    oracle.run(&FILTER, "tea\n").prints("");
    oracle.run(&with(&["--window", "1h"]), "tea\n").prints("tea\n");

    let shadow = Oracle::start(&["--mode", "shadow"]);
    shadow.run(&FILTER, "tea\ntea\n").exits(0).prints("tea\ntea\n");
    assert_eq!(shadow.verdict("alice", "tea"), "duplicate");
}

#[test]
fn fails_open_when_the_server_refuses_unless_strict() {
    let oracle = Oracle::start(&["--token", "a-long-enough-secret"]);
    let open = oracle.run(&FILTER, "tea\ntea\ncat\n").exits(0).prints("tea\ncat\n");
    open.says("TOKEN_MISSING").says("3 without the server's verdict");
    oracle.run(&with(&["--strict"]), "tea\n").exits(4).prints("");
}

#[test]
fn fails_open_when_the_server_hangs_unless_strict() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let (flags, lines) =
        (with(&["--server", &address, "--timeout", "200ms"]), numbered_lines(9_000));
    let open = run(binary().args(&flags), &lines).exits(0).prints(&lines);
    assert_eq!(open.stderr.matches("warning").count(), 1, "{}", open.stderr);
    run(binary().args(&flags).arg("--strict"), &lines).exits(3).prints("");
}

#[test]
fn a_bad_flag_is_not_failed_open() {
    let oracle = Oracle::start(&[]);
    oracle.run(&["filter", "--user", " "], "tea\n").exits(2).prints("");
    oracle.run(&with(&["--lease", "0s"]), "tea\n").exits(2).prints("");
    oracle.run(&with(&["--namespace", &"n".repeat(129)]), "tea\n").exits(2).prints("");
}

#[test]
fn a_record_that_stays_held_is_kept_unless_strict() {
    let oracle = Oracle::start(&[]);
    oracle.run(&["reserve", "--user", "alice", "--lease", "1h", "tea"], "").exits(0);
    oracle.run(&with(&["--wait", "0s", "--strict"]), "cat\ntea\n").exits(6).prints("");
    assert_eq!(oracle.verdict("alice", "cat"), "new");
    let run = oracle.run(&with(&["--wait", "50ms"]), "cat\ntea\ntea\n").exits(0);
    run.prints("cat\ntea\n").says("another writer holds 1 record");
    assert_eq!(oracle.verdict("alice", "tea"), "pending");
}

#[test]
fn filters_that_run_at_once_copy_each_record_once() {
    let (oracle, lines) = (Oracle::start(&[]), numbered_lines(6_000));
    let outputs: Vec<_> = std::thread::scope(|scope| {
        let commands = [(); 3].map(|()| oracle.command(&with(&["--strict", "--wait", "10m"])));
        let runs = commands.map(|mut command| {
            let lines = &lines;
            scope.spawn(move || run(&mut command, lines).exits(0))
        });
        runs.map(|thread| thread.join().unwrap()).into()
    });
    let mut copied: Vec<_> = outputs.iter().flat_map(|run| run.text().lines()).collect();
    let mut expected: Vec<_> = lines.lines().collect();
    copied.sort_unstable();
    expected.sort_unstable();
    assert_eq!(copied, expected);
}

#[test]
fn filters_that_meet_users_in_opposite_orders_do_not_wait_for_each_other() {
    let oracle = Oracle::start(&[]);
    for text in ["tea", "cat", "dog"] {
        let rows: Vec<_> = (0..200).map(|user| format!("user {user},{text}")).collect();
        let inputs = [rows.clone(), rows.iter().rev().cloned().collect()];
        let outputs = std::thread::scope(|scope| {
            let runs = inputs.each_ref().map(|rows| {
                // A strict filter that waited until --wait ran out would exit 6.
                let mut command = oracle.command(&["filter", "--strict", "--wait", "30s"]);
                let input = format!("user,text\n{}\n", rows.join("\n"));
                scope.spawn(move || run(&mut command, input).exits(0))
            });
            runs.map(|thread| thread.join().unwrap())
        });
        let copied = outputs.each_ref().map(|run| run.text().lines().skip(1).collect::<Vec<_>>());
        for (input, (own, other)) in inputs.iter().zip([(0, 1), (1, 0)]) {
            let rest = input.iter().filter(|row| !copied[other].contains(&row.as_str()));
            assert_eq!(copied[own], rest.collect::<Vec<_>>());
        }
    }
}
