//! What only a long or busy log does: zeros ahead of its frames, and syncs beside its writes.

use std::io;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use fastrand::Rng;
use parking_lot::Mutex;

use super::simulated::{InjectedFault, Simulated};
use super::workload::open;
use crate::domain::clock::ManualClock;
use crate::domain::{Key, Scope, Stamp, State};
use crate::store::local::disk::frame::{FrameWriter, Payload};
use crate::store::local::disk::fs::File;
use crate::store::local::disk::header::FileName;
use crate::store::local::disk::wal_file::{SYNC_DELAY, WalFile};
use crate::store::local::disk::{Fsync, load, record, recovery};
use crate::store::local::index::{Index, Limits};

const FIRST_LOG: &str = "log-0000000001";
const KEYS_A_FRAME: u64 = 800;

struct SyncTest {
    log: WalFile,
    now: Instant,
    frames: u64,
    /// The frames that must survive a power loss.
    promised: u64,
}

impl SyncTest {
    fn start(directory: &Simulated) -> Self {
        let log = WalFile::new(recovery::start(directory).unwrap());
        Self { log, now: Instant::now(), frames: 0, promised: 0 }
    }

    fn append(&mut self, key_count: u64) -> io::Result<()> {
        let key = |number| Key((u128::from(self.frames) << 64 | u128::from(number)).to_le_bytes());
        let keys: Vec<Key> = (0..key_count).map(key).collect();
        let time_secs = (ManualClock::default().now_ms() / 1000) as u32;
        let (stamp, mut payload) = (Stamp { time_secs, state: State::Unowned }, Payload::default());
        let scope = Scope { user: "ann".into(), namespace: String::new() };
        record::encode_added(payload.buffer(), &scope, &keys, stamp);
        self.frames += 1;
        self.log.append(&mut payload, self.now)
    }

    fn append_and_sync(&mut self) -> io::Result<()> {
        self.append(KEYS_A_FRAME)?;
        self.log.sync().map(|()| self.promised = self.frames)
    }

    fn wait(&mut self, time: Duration) -> io::Result<()> {
        self.now += time;
        self.log.sync_if_due(self.now)
    }

    fn do_everything(&mut self, directory: &Simulated) -> io::Result<()> {
        (0..4).try_for_each(|_| self.append_and_sync())?;
        for _ in 0..3 {
            self.append(KEYS_A_FRAME)?;
            self.wait(SYNC_DELAY)?;
            self.promised = self.frames - 1;
        }
        self.append_and_sync()?;
        let next =
            FrameWriter::create(directory, FileName::log(2), self.log.frames.header.directory_id)?;
        next.publish(directory)?;
        self.log.sync_to_end()?;
        self.log.rotate_to(next)?;
        self.append_and_sync()
    }
}

/// The entries that a directory holds, and the torn bytes of its log.
fn inspect(directory: &Simulated) -> Result<(u64, u64), String> {
    let index = Index::new(3600, Limits::NONE);
    let manifest = load::load(directory, &index, ManualClock::default().now_ms())?.unwrap();
    Ok((index.usage().entries as u64, manifest.logs.last().unwrap().torn_bytes))
}

fn with_flipped_byte(directory: &Simulated, at: u64) -> Simulated {
    let mut files = directory.files();
    files.get_mut(FIRST_LOG).unwrap()[at as usize] ^= 1;
    Simulated::with_files(files)
}

#[test]
fn a_fault_at_any_operation_loses_nothing_that_was_promised() {
    let (undisturbed, mut rng) = (Simulated::default(), Rng::with_seed(1));
    let mut run = SyncTest::start(&undisturbed);
    let first = undisturbed.operations() + 1;
    run.do_everything(&undisturbed).unwrap();
    for operation in first..=undisturbed.operations() + 1 {
        for fault in [InjectedFault::Crash, InjectedFault::Error] {
            let directory = Simulated::default();
            let mut run = SyncTest::start(&directory);
            directory.plan(operation, fault);
            let _ = run.do_everything(&directory);
            let allowed = run.promised..=run.frames;
            drop(run);
            let case = format!("{fault:?} at operation {operation}");
            let killed = directory.after_kill();
            let served = open(&killed, Fsync::Always).expect(&case).index().usage().entries as u64;
            assert!(allowed.contains(&(served / KEYS_A_FRAME)), "{case}");
            assert_eq!(inspect(&killed.after_power_loss(&mut rng)).expect(&case).0, served);
            for _ in 0..2 {
                let (entries, _) = inspect(&directory.after_power_loss(&mut rng)).expect(&case);
                assert_eq!(entries % KEYS_A_FRAME, 0, "{case}");
                assert!(allowed.contains(&(entries / KEYS_A_FRAME)), "{case}");
            }
        }
    }
}

#[test]
fn zeros_ahead_of_the_frames_are_no_torn_tail_and_hide_no_damage() {
    let directory = Simulated::default();
    let mut run = SyncTest::start(&directory);
    (0..4).for_each(|_| run.append_and_sync().unwrap());
    let length = run.log.frames.length;
    assert!(directory.files()[FIRST_LOG].len() as u64 > length + 10_000);
    assert_eq!(inspect(&directory), Ok((4 * KEYS_A_FRAME, 0)));
    assert_eq!(inspect(&with_flipped_byte(&directory, length + 9)), Ok((4 * KEYS_A_FRAME, 10)));
    let refusal = inspect(&with_flipped_byte(&directory, length - 100)).unwrap_err();
    assert!(refusal.contains("a frame that was synced is damaged"), "{refusal}");
}

#[test]
fn a_sync_beside_writes_vouches_for_just_what_it_covered() {
    let directory = Simulated::default();
    let mut run = SyncTest::start(&directory);
    let opened = gate(&mut run);
    run.append(10).unwrap();
    let covered = run.log.frames.length;
    run.wait(SYNC_DELAY).unwrap();
    run.append(5).unwrap();
    (0..2).for_each(|_| opened.send(Ok(())).unwrap());
    run.wait(SYNC_DELAY).unwrap();
    drop(run);

    assert_eq!(inspect(&directory), Ok((15, 0)));
    let refusal = inspect(&with_flipped_byte(&directory, covered - 1)).unwrap_err();
    assert!(refusal.contains("a frame that was synced is damaged"), "{refusal}");
    assert_eq!(inspect(&with_flipped_byte(&directory, covered)).unwrap().0, 10);
}

#[test]
fn writes_go_on_during_a_slow_sync_until_it_is_overdue_or_needed() {
    let stops: [fn(&mut SyncTest) -> io::Result<()>; 2] =
        [|run| run.wait(Duration::from_millis(1)), |run| run.log.sync()];
    for stop in stops {
        let mut run = SyncTest::start(&Simulated::default());
        let opened = gate(&mut run);
        run.append(1).unwrap();
        run.wait(SYNC_DELAY).unwrap();
        run.append(1).unwrap();
        run.wait(SYNC_DELAY - Duration::from_millis(1)).unwrap();
        // Only a call that waits for the sync can learn how it ends.
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(50));
            opened.send(Err(io::ErrorKind::StorageFull.into()))
        });
        assert_eq!(stop(&mut run).unwrap_err().kind(), io::ErrorKind::StorageFull);
    }
}

#[test]
fn a_bad_frame_that_is_longer_than_one_read_is_judged_like_any_other() {
    let directory = Simulated::default();
    let mut run = SyncTest::start(&directory);
    run.append(20_000).unwrap();
    assert_eq!(inspect(&with_flipped_byte(&directory, 1000)).unwrap().0, 0);
    run.log.sync().unwrap();
    let refusal = inspect(&with_flipped_byte(&directory, 1000)).unwrap_err();
    assert!(refusal.contains("at offset 40: a frame that was synced"), "{refusal}");
}

/// Makes each sync of the log wait to be told how it ends.
fn gate(run: &mut SyncTest) -> mpsc::Sender<io::Result<()>> {
    let (sender, endings) = mpsc::channel();
    run.log.frames.file = Arc::new(Gated(run.log.frames.file.clone(), endings.into()));
    sender
}

struct Gated(Arc<dyn File>, Mutex<mpsc::Receiver<io::Result<()>>>);

impl File for Gated {
    fn length(&self) -> io::Result<u64> {
        self.0.length()
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.0.read(offset, bytes)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write(offset, bytes)
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.0.truncate(length)
    }

    fn sync(&self) -> io::Result<()> {
        let ending = self.1.lock().recv_timeout(Duration::from_secs(60));
        ending.map_err(io::Error::other)?.and_then(|()| self.0.sync())
    }
}
