//! The bodies of the fuzz targets. An input's first byte says how to read the rest: as a whole
//! file, or as a frame's payload, which gets valid checksums and so reaches the record decoder.

use std::time::Duration;

use super::simulated::Simulated;
use crate::domain::clock::ManualClock;
use crate::domain::{Entry, Key, Owner, Scope, Stamp, State};
use crate::store::local::disk::frame::{FrameKind, FrameWriter, Payload};
use crate::store::local::disk::header::{FileHeader, FileKind, FileName};
use crate::store::local::disk::{Directory, Disk, Fsync, record};
use crate::store::local::index::{Change, Index, Limits};

const AS_FILE: u8 = 0;
const AS_PAYLOAD: u8 = 1;

/// Whether a directory with this log opens.
pub fn fuzz_log(input: &[u8]) -> bool {
    opens(FileKind::Log, input)
}

/// Whether a directory with this snapshot opens.
pub fn fuzz_snapshot(input: &[u8]) -> bool {
    opens(FileKind::Snapshot, input)
}

/// Puts the valid inputs in the corpus folders of both targets.
pub fn write_fuzz_seeds(corpus: &str) {
    for (target, seeds) in ["log", "snapshot"].into_iter().zip(seeds()) {
        std::fs::create_dir_all(format!("{corpus}/{target}")).unwrap();
        for (number, seed) in seeds.iter().enumerate() {
            std::fs::write(format!("{corpus}/{target}/seed-{number}"), seed).unwrap();
        }
    }
}

/// Valid inputs to start from: two for the log, and two for the snapshot.
fn seeds() -> [[Vec<u8>; 2]; 2] {
    let (mut payload, owner) = (Vec::new(), Owner([7; 8]));
    let held = State::Held { owner, lease_ms: 9000 };
    let phases = [held, State::Uncommitted(owner), State::Committed(owner), State::Unowned];
    let time_secs = (ManualClock::default().now_ms() / 1000) as u32;
    let change = |at: usize| Change {
        key: Key([at as u8 % 3; 16]),
        entry: phases.get(at).map(|&state| Entry {
            stamp: Stamp { time_secs, state },
            receipt: (at > 1).then(|| "row".into()),
        }),
    };
    let scope = Scope { user: "ann".into(), namespace: "n".into() };
    record::encode_changes(&mut payload, &scope, &(0..5).map(change).collect::<Vec<_>>());
    record::encode_forget_user(&mut payload, "bob", Some("n"));
    record::encode_forget_user(&mut payload, "bob", None);
    [FileKind::Log, FileKind::Snapshot].map(|kind| {
        [[&[AS_FILE], &file(kind, &payload)[..]].concat(), [&[AS_PAYLOAD], &payload[..]].concat()]
    })
}

/// Whether a directory with this input opens. Panics if a refusal changes it, or if what opens
/// does not survive a snapshot and a second start.
fn opens(kind: FileKind, input: &[u8]) -> bool {
    let Some((&form, rest)) = input.split_first() else { return false };
    let files = [FileKind::Log, FileKind::Snapshot].map(|other| {
        let bytes = match other == kind {
            true if form % 2 == AS_FILE => rest.to_vec(),
            true => file(kind, rest),
            false => file(other, &[]),
        };
        (FileName { kind: other, generation: 1 }.to_string(), bytes)
    });
    let (directory, clock) = (Simulated::with_files(files), ManualClock::default());
    let entries_after_start = || {
        let (index, handle) = (Index::new(3600, Limits::NONE), Box::new(directory.clone()));
        let disk = Disk::open(handle, &index, clock.now_ms(), Fsync::Always, Duration::MAX).ok()?;
        disk.snapshot(&index, &clock);
        Some(index.usage())
    };
    let loaded = entries_after_start();
    match loaded {
        Some(_) => assert_eq!(entries_after_start(), loaded),
        None => assert_eq!(directory.operations(), 0),
    }
    loaded.is_some()
}

fn file(kind: FileKind, records: &[u8]) -> Vec<u8> {
    let (directory, mut payload) = (Simulated::default(), Payload::default());
    let header = FileHeader { name: FileName { kind, generation: 1 }, directory_id: 1, salt: 2 };
    let start = header.encode();
    let file = directory.create("file").unwrap();
    file.write(0, &start).unwrap();
    let mut appender = FrameWriter { file: file.into(), header, length: start.len() as u64 };
    payload.buffer().extend_from_slice(records);
    appender.append(&mut payload).unwrap();
    appender.mark(if kind == FileKind::Log { FrameKind::Synced } else { FrameKind::End }).unwrap();
    directory.files().remove("file").unwrap()
}

#[test]
fn seeds_open_and_their_mutations_never_panic() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (target, seeds) in [fuzz_log, fuzz_snapshot].into_iter().zip(seeds()) {
        for seed in seeds {
            assert!(target(&seed));
            let refused = (0..200).filter(|_| {
                let mut input = seed.clone();
                input[rng.usize(1..seed.len())] = rng.u8(..);
                !target(&input)
            });
            assert!(refused.count() > 10);
        }
    }
}
