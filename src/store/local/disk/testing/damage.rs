//! Damage to every byte and every file of a directory.

use std::collections::BTreeMap;

use super::simulated::Simulated;
use super::workload::{call, contents, open};
use crate::store::local::disk::Fsync;
use crate::store::local::disk::frame::PREFIX_BYTES;

type Files = BTreeMap<String, Vec<u8>>;

const SNAPSHOT: &str = "snapshot-0000000002";
const ENDED_LOG: &str = "log-0000000002";
const LOG_IN_USE: &str = "log-0000000003";

/// A snapshot and two logs, each with records.
async fn files() -> Files {
    let directory = Simulated::default();
    let store = open(&directory, Fsync::Always).unwrap();
    let disk = store.disk().unwrap();
    for number in 0..15 {
        call(&store, number).await.unwrap();
        match number {
            4 => disk.snapshot(store.index(), &crate::domain::clock::ManualClock::default()),
            9 => drop(disk.generations.lock().begin(&*disk.directory, &disk.wal).unwrap()),
            _ => {}
        }
    }
    let files = directory.files();
    assert!(files.keys().eq([ENDED_LOG, LOG_IN_USE, SNAPSHOT]));
    files
}

fn refusal(files: &Files, damage: impl FnOnce(&mut Files)) -> String {
    let mut files = files.clone();
    damage(&mut files);
    let directory = Simulated::with_files(files);
    let refusal = open(&directory, Fsync::Always).err().expect("it opened");
    assert_eq!(directory.operations(), 0, "it changed the directory");
    refusal
}

#[tokio::test]
async fn a_flipped_bit_anywhere_is_refused_with_its_file_and_offset() {
    let files = files().await;
    for (name, bytes) in &files {
        // The log's last frame only says that the rest was synced, and may be torn.
        let guarded = bytes.len() - if name == LOG_IN_USE { PREFIX_BYTES } else { 0 };
        for at in 0..guarded {
            let refusal =
                refusal(&files, |files| files.get_mut(name).unwrap()[at] ^= 1 << (at % 8));
            let (_, rest) = refusal.split_once(&format!("{name}\" at offset ")).expect(&refusal);
            let offset: usize = rest.split(':').next().unwrap().parse().unwrap();
            assert!((offset..offset + 600).contains(&at), "byte {at}: {refusal}");
        }
    }
}

#[tokio::test]
async fn only_the_log_in_use_may_be_cut_short() {
    let files = files().await;
    for name in [SNAPSHOT, ENDED_LOG] {
        for length in 0..files[name].len() {
            assert!(
                refusal(&files, |files| files.get_mut(name).unwrap().truncate(length))
                    .contains(name)
            );
        }
        assert!(refusal(&files, |files| files.get_mut(name).unwrap().push(0)).contains(name));
    }
    let whole = contents(&open(&Simulated::with_files(files.clone()), Fsync::Always).unwrap());
    let mut torn = files.clone();
    torn.get_mut(LOG_IN_USE).unwrap().extend([2; 100]);
    let directory = Simulated::with_files(torn);
    assert_eq!(contents(&open(&directory, Fsync::Always).unwrap()), whole);
    assert_eq!(directory.files(), files);
}

#[tokio::test]
async fn a_missing_file_is_named() {
    let files = files().await;
    for name in files.keys() {
        let refusal = refusal(&files, |files| drop(files.remove(name)));
        assert!(refusal.ends_with(&format!("{name}\": the file is missing")), "{refusal}");
    }
}

#[tokio::test]
async fn a_file_from_elsewhere_is_refused() {
    let (files, others) = (files().await, files().await);
    let foreign =
        refusal(&files, |files| drop(files.insert(ENDED_LOG.into(), others[ENDED_LOG].clone())));
    assert!(foreign.contains("not from the same directory"), "{foreign}");
    let renamed =
        refusal(&files, |files| drop(files.insert(LOG_IN_USE.into(), files[ENDED_LOG].clone())));
    assert!(renamed.contains("it was written as log-0000000002"), "{renamed}");
}

#[tokio::test]
async fn a_newer_version_is_refused_by_name() {
    let refusal = refusal(&files().await, |files| files.get_mut(SNAPSHOT).unwrap()[8] = 2);
    assert!(refusal.contains("it has format version 2"), "{refusal}");
}
