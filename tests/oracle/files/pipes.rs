//! Inputs that stay open, and outputs that block or break.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use super::{Oracle, numbered_lines};
use crate::harness::{PATIENCE, binary, wait_until};

const FILTER: [&str; 3] = ["filter", "--user", "alice"];
const WITH_METRICS: [&str; 2] = ["--admin-listen", "127.0.0.1:0"];

/// A command whose input stays open until it is finished.
struct Live {
    child: Child,
}

impl Live {
    fn start(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        Self { child: command.spawn().unwrap() }
    }

    fn write(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn stdout(&mut self) -> ChildStdout {
        self.child.stdout.take().unwrap()
    }

    /// Gives the next line of the output at each call.
    fn lines(&mut self) -> impl FnMut() -> String + use<> {
        let (stdout, (sender, lines)) = (BufReader::new(self.stdout()), mpsc::channel());
        std::thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap())));
        move || lines.recv_timeout(PATIENCE).unwrap()
    }

    fn finish(mut self) -> i32 {
        drop(self.child.stdin.take());
        wait_until("the command exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code().unwrap()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A filter with more to write than a pipe holds, and a reader who has not yet read.
fn blocked_filter(oracle: &Oracle, flags: &[&str]) -> (Live, tempfile::NamedTempFile) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, format!("tea\n{}\n", "x".repeat(200_000))).unwrap();
    let live = Live::start(oracle.command(&FILTER).args(flags).arg(file.path()));
    wait_until("the batch is held", || oracle.verdict("alice", "tea") == "pending");
    (live, file)
}

#[test]
fn each_record_of_a_live_pipe_comes_out_before_the_next_goes_in() {
    let formats = [
        ("", "tea", "cat"),
        ("id,text\n", "1,tea", "2,cat"),
        ("", r#"{"text":"tea"}"#, r#"{"text":"cat"}"#),
    ];
    for (header, first, second) in formats {
        let oracle = Oracle::start(&[]);
        let mut distinct = binary();
        distinct.arg("distinct");
        for mut command in [oracle.command(&FILTER), distinct] {
            let mut live = Live::start(&mut command);
            let mut next_line = live.lines();
            live.write(&format!("{header}{first}\n"));
            header.lines().chain([first]).for_each(|line| assert_eq!(next_line(), line));
            live.write(&format!("{first}\n{second}\n"));
            assert_eq!(next_line(), second);
            assert_eq!(live.finish(), 0);
        }
    }
}

#[test]
fn import_does_not_wait_for_the_end_of_a_live_pipe() {
    let oracle = Oracle::start(&[]);
    let mut live = Live::start(&mut oracle.command(&["import"]));
    live.write("user,text,timestamp\nalice,tea,1741102200\n");
    wait_until("the record is imported", || oracle.verdict("alice", "tea") == "duplicate");
    assert_eq!(live.finish(), 0);
}

#[test]
fn a_broken_pipe_leaves_the_rest_free() {
    let oracle = Oracle::start(&[]);
    let mut live = Live::start(&mut oracle.command(&FILTER));
    let mut stdout = live.stdout();
    live.write("tea\n");
    stdout.read_exact(&mut [0; 4]).unwrap();
    wait_until("what was read is committed", || oracle.verdict("alice", "tea") == "duplicate");
    drop(stdout);
    live.write(&numbered_lines(100));
    assert_eq!(live.finish(), 7);
    assert_eq!(oracle.entry_count(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn what_the_reader_left_in_the_pipe_is_free() {
    let oracle = Oracle::start(&[]);
    let mut live = Live::start(&mut oracle.command(&FILTER));
    let mut stdout = live.stdout();
    live.write("tea\ncat\n");
    stdout.read_exact(&mut [0; 1]).unwrap();
    drop(stdout);
    assert_eq!(live.finish(), 7);
    assert_eq!(oracle.entry_count(), 0);
}

#[test]
fn a_reader_that_waits_for_the_exit_is_not_waited_for_in_turn() {
    let oracle = Oracle::start(&[]);
    let mut live = Live::start(&mut oracle.command(&FILTER));
    let stdout = live.stdout();
    live.write("tea\n");
    assert_eq!(live.finish(), 0);
    assert_eq!(std::io::read_to_string(stdout).unwrap(), "tea\n");
}

#[test]
#[cfg(target_os = "linux")]
fn what_a_reader_never_reads_is_free_however_long_it_stays() {
    let oracle = Oracle::start(&[]);
    let mut live = Live::start(oracle.command(&FILTER).arg("--strict"));
    let _stdout = live.stdout();
    live.write("tea\ncat\n");
    assert_eq!(live.finish(), 0);
    assert_eq!(oracle.entry_count(), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn what_a_stalled_reader_reads_later_is_copied_once_and_recorded() {
    let oracle = Oracle::start(&[]);
    let mut live = Live::start(oracle.command(&FILTER).args(["--format", "lines"]));
    let mut stdout = live.stdout();
    live.write("tea\ncat\n");
    stdout.read_exact(&mut [0; 4]).unwrap();
    wait_until("the unread row is released", || oracle.verdict("alice", "cat") == "new");
    assert_eq!(oracle.verdict("alice", "tea"), "duplicate");
    let rest = std::thread::spawn(|| std::io::read_to_string(stdout).unwrap());
    live.write("cat\ndog\n");
    assert_eq!(live.finish(), 0);
    assert_eq!(rest.join().unwrap(), "cat\ndog\n");
    assert_eq!(oracle.entry_count(), 3);
}

#[test]
#[cfg(target_os = "linux")]
fn only_what_a_file_took_is_committed() {
    let (oracle, folder) = (Oracle::start(&[]), tempfile::tempdir().unwrap());
    let (input, output) = (folder.path().join("in"), folder.path().join("out"));
    fs::write(&input, "tea\n").unwrap();
    let code = |output: File| {
        oracle.command(&FILTER).arg(&input).stdout(output).output().unwrap().status.code()
    };
    assert_eq!(code(File::options().write(true).open("/dev/full").unwrap()), Some(7));
    assert_eq!(oracle.verdict("alice", "tea"), "new");
    assert_eq!(code(File::create(&output).unwrap()), Some(0));
    assert_eq!(fs::read(&output).unwrap(), b"tea\n");
    assert_eq!(oracle.verdict("alice", "tea"), "duplicate");
}

#[test]
fn a_killed_filter_frees_its_batch_when_the_lease_ends() {
    let oracle = Oracle::start(&[]);
    drop(blocked_filter(&oracle, &["--lease", "1h"]));
    oracle.server.clock().advance(Duration::from_secs(3601));
    assert_eq!(oracle.verdict("alice", "tea"), "new");
}

/// Moves the server's clock past a lease of 1 s, in steps that each wait for a renewal.
fn outlast_a_lease(oracle: &Oracle, held: &str) {
    for _ in 0..2 {
        let before = renewals(oracle);
        // The first may have started before the clock moved.
        wait_until("the lease is renewed", || renewals(oracle) > before + 1);
        oracle.server.clock().advance(Duration::from_millis(700));
        assert_eq!(oracle.verdict("alice", held), "pending");
    }
}

fn renewals(oracle: &Oracle) -> u64 {
    let mut admin = TcpStream::connect(oracle.server.admin_address()).unwrap();
    admin.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    let page = std::io::read_to_string(admin).unwrap();
    let lines = page.lines().filter(|line| line.contains("_total{") && line.contains("\"Renew\""));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

#[test]
fn a_record_that_is_forgotten_while_the_output_blocks_stays_forgotten() {
    let oracle = Oracle::start(&WITH_METRICS);
    let (mut live, _file) = blocked_filter(&oracle, &["--lease", "1s"]);
    oracle.run(&["forget", "--user", "alice", "tea"], "").exits(0);
    let before = renewals(&oracle);
    wait_until("the lease is renewed", || renewals(&oracle) > before + 1);
    assert!(std::io::read_to_string(live.stdout()).unwrap().starts_with("tea\n"));
    assert_eq!(live.finish(), 0);
    assert_eq!((oracle.verdict("alice", "tea"), oracle.entry_count()), ("new".into(), 1.into()));
}

#[test]
fn the_lease_is_renewed_while_the_output_blocks() {
    let oracle = Oracle::start(&WITH_METRICS);
    let (mut live, _file) = blocked_filter(&oracle, &["--lease", "1s"]);
    outlast_a_lease(&oracle, "tea");
    assert!(std::io::read_to_string(live.stdout()).unwrap().starts_with("tea\n"));
    assert_eq!(live.finish(), 0);
    assert_eq!(oracle.verdict("alice", "tea"), "duplicate");
}

#[test]
fn waits_for_another_writer_and_follows_its_outcome() {
    for (outcome, expected) in [("commit", "cat\n"), ("release", "tea\ncat\n")] {
        let oracle = Oracle::start(&[]);
        let item = ["--user", "alice", "--reservation-id", "other", "tea"];
        oracle.run(&[&["reserve", "--lease", "1h"], &item[..]].concat(), "").exits(0);
        let mut live = Live::start(&mut oracle.command(&FILTER));
        let stdout = live.stdout();
        let output = std::thread::spawn(|| std::io::read_to_string(stdout).unwrap());
        live.write("tea\ncat\n");
        wait_until("the filter waits", || {
            oracle.json(&["stats"])["verdict_counts"]["pending"] != 0
        });
        wait_until("it holds nothing", || oracle.verdict("alice", "cat") == "new");
        oracle.run(&[&[outcome], &item[..]].concat(), "").exits(0);
        assert_eq!(live.finish(), 0);
        assert_eq!(output.join().unwrap(), expected);
    }
}
