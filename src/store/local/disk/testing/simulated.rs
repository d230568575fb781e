//! A directory in memory that keeps only what POSIX promises, and fails when told to.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use crate::store::local::disk::fs::{Directory, File};

/// Far smaller than a real sector, so that even a frame's prefix can tear.
const SECTOR_BYTES: usize = 8;

/// What happens at one operation that changes the disk.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum InjectedFault {
    /// It is cut short, and so is every later one.
    Crash,
    /// It fails, and the disk then works again.
    Error,
}

#[derive(Clone)]
enum Edit {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

impl Edit {
    fn apply(&self, contents: &mut Vec<u8>) {
        match self {
            Self::Truncate(length) => contents.resize(*length, 0),
            Self::Write(offset, bytes) => {
                contents.resize(contents.len().max(offset + bytes.len()), 0);
                contents[*offset..][..bytes.len()].copy_from_slice(bytes);
            }
        }
    }
}

#[derive(Clone, Default)]
struct Inode {
    cached: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Edit>,
}

impl Inode {
    fn edit(&mut self, edit: Edit) {
        edit.apply(&mut self.cached);
        self.unsynced.push(edit);
    }
}

/// A name that goes, a name that comes, or both at once.
type Relink = (Option<String>, Option<(String, usize)>);

fn relink(names: &mut BTreeMap<String, usize>, (gone, added): Relink) {
    gone.map(|name| names.remove(&name));
    names.extend(added);
}

#[derive(Clone, Default)]
struct DiskState {
    inodes: Vec<Inode>,
    names: BTreeMap<String, usize>,
    durable_names: BTreeMap<String, usize>,
    unsynced_names: Vec<Relink>,
    operations: usize,
    fault: Option<(usize, InjectedFault)>,
}

impl DiskState {
    fn operate(&mut self) -> io::Result<()> {
        self.operations += 1;
        match self.fault {
            Some((at, InjectedFault::Crash)) if self.operations >= at => {
                Err(io::Error::other("crashed"))
            }
            Some((at, InjectedFault::Error)) if self.operations == at => {
                Err(io::ErrorKind::StorageFull.into())
            }
            _ => Ok(()),
        }
    }

    fn is_at(&self, fault: InjectedFault) -> bool {
        self.fault == Some((self.operations, fault))
    }

    fn inode_of(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or(io::ErrorKind::NotFound.into())
    }

    fn relink(&mut self, change: Relink) -> io::Result<()> {
        self.operate()?;
        relink(&mut self.names, change.clone());
        self.unsynced_names.push(change);
        Ok(())
    }
}

/// Clones are the same disk.
#[derive(Clone, Default)]
pub struct Simulated(Arc<Mutex<DiskState>>);

impl Simulated {
    pub fn with_files(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Self {
        let mut state = DiskState::default();
        for (name, bytes) in files {
            state.names.insert(name, state.inodes.len());
            state.inodes.push(Inode {
                cached: bytes.clone(),
                durable: bytes,
                unsynced: Vec::new(),
            });
        }
        state.durable_names = state.names.clone();
        Self(Arc::new(state.into()))
    }

    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let state = self.state();
        state
            .names
            .iter()
            .map(|(name, &at)| (name.clone(), state.inodes[at].cached.clone()))
            .collect()
    }

    /// How many operations have tried to change the disk.
    pub fn operations(&self) -> usize {
        self.state().operations
    }

    /// Counts operations from 1.
    pub fn plan(&self, operation: usize, fault: InjectedFault) {
        self.state().fault = Some((operation, fault));
    }

    /// Blocks every operation until `work` returns.
    pub fn while_stalled<T>(&self, work: impl FnOnce() -> T) -> T {
        let _stalled = self.state();
        work()
    }

    /// The disk that a new process finds if this one is killed now.
    pub fn after_kill(&self) -> Self {
        Self(Arc::new(DiskState { operations: 0, fault: None, ..self.state().clone() }.into()))
    }

    /// The disk after a power loss: any part of what was not synced is kept, zeroed or gone.
    pub fn after_power_loss(&self, rng: &mut Rng) -> Self {
        let DiskState { inodes, mut durable_names, unsynced_names, .. } = self.state().clone();
        let odds = [0.0, 0.5, 0.95][rng.usize(..3)];
        for change in unsynced_names.into_iter().filter(|_| rng.bool()) {
            relink(&mut durable_names, change);
        }
        Self::with_files(durable_names.into_iter().map(|(name, at)| {
            let Inode { mut durable, unsynced, .. } = inodes[at].clone();
            let parts = unsynced.into_iter().flat_map(|edit| match edit {
                Edit::Write(offset, bytes) => (bytes.chunks(SECTOR_BYTES).enumerate())
                    .map(|(at, sector)| Edit::Write(offset + at * SECTOR_BYTES, sector.into()))
                    .collect(),
                truncation => vec![truncation],
            });
            parts.filter(|_| rng.f64() < odds).for_each(|edit| edit.apply(&mut durable));
            (name, durable)
        }))
    }

    fn state(&self) -> MutexGuard<'_, DiskState> {
        self.0.lock()
    }
}

impl Directory for Simulated {
    fn path(&self) -> &Path {
        Path::new("simulated")
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.state().names.keys().cloned().collect())
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn File>> {
        let mut state = self.state();
        let inode = state.inodes.len();
        state.inodes.push(Inode::default());
        state.relink((None, Some((name.into(), inode))))?;
        Ok(Box::new(Handle(self.clone(), inode)))
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn File>> {
        Ok(Box::new(Handle(self.clone(), self.state().inode_of(name)?)))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let inode = self.state().inode_of(from)?;
        self.state().relink((Some(from.into()), Some((to.into(), inode))))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.state().inode_of(name)?;
        self.state().relink((Some(name.into()), None))
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.state();
        state.operate()?;
        state.durable_names = state.names.clone();
        state.unsynced_names.clear();
        Ok(())
    }
}

struct Handle(Simulated, usize);

impl File for Handle {
    fn length(&self) -> io::Result<u64> {
        Ok(self.0.state().inodes[self.1].cached.len() as u64)
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let state = self.0.state();
        let mut rest = state.inodes[self.1].cached.get(offset as usize..).unwrap_or_default();
        io::Read::read_exact(&mut rest, bytes)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.0.state();
        let result = state.operate();
        let is_cut_short = state.is_at(InjectedFault::Crash) || state.is_at(InjectedFault::Error);
        if result.is_ok() || is_cut_short {
            let written = if is_cut_short { &bytes[..bytes.len() / 2] } else { bytes };
            state.inodes[self.1].edit(Edit::Write(offset as usize, written.into()));
        }
        result
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        let mut state = self.0.state();
        state.operate().map(|()| state.inodes[self.1].edit(Edit::Truncate(length as usize)))
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.0.state();
        let result = state.operate();
        let has_failed = state.is_at(InjectedFault::Error);
        let Inode { durable, unsynced, .. } = &mut state.inodes[self.1];
        if result.is_ok() {
            unsynced.drain(..).for_each(|edit| edit.apply(durable));
        } else if has_failed {
            // As on Linux: the bytes stay in the cache, and no later sync writes them.
            unsynced.clear();
        }
        result
    }
}
