//! A value that is read from files, and read again when they change.
//!
//! Contents are compared, not times or inodes, so it sees an edit in place as well as the swap of
//! a symbolic link by which Kubernetes updates a mounted secret.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};

use crate::settings_file::read;

/// A file, with the flag that named it.
pub type WatchedFile = (&'static str, PathBuf);
type Contents = Result<Vec<Vec<u8>>, String>;
type Parse<T> = fn(&[Vec<u8>]) -> Result<T, String>;

pub struct Reloading<T> {
    sources: Vec<WatchedFile>,
    parse: Parse<T>,
    seen: Mutex<Contents>,
    current: RwLock<Arc<T>>,
    is_stale: AtomicBool,
}

/// A [`Reloading`] of any type.
pub trait Reload: Send + Sync {
    /// Takes the files' new contents, if they are good.
    fn reload(&self);

    /// Whether the files are now bad, so that an older value is in use.
    fn is_stale(&self) -> bool;
}

impl<T> Reloading<T> {
    /// `parse` gets the files' contents in the order of `sources`.
    pub fn load(sources: Vec<WatchedFile>, parse: Parse<T>) -> Result<Arc<Self>, String> {
        let contents = read_all(&sources)?;
        let value = parse(&contents).map_err(|cause| format!("{}: {cause}", describe(&sources)))?;
        let (seen, current) = (Mutex::new(Ok(contents)), RwLock::new(Arc::new(value)));
        Ok(Arc::new(Self { sources, parse, seen, current, is_stale: AtomicBool::new(false) }))
    }

    pub fn current(&self) -> Arc<T> {
        self.current.read().clone()
    }
}

impl<T: Send + Sync> Reload for Reloading<T> {
    fn reload(&self) {
        let contents = read_all(&self.sources);
        let mut seen = self.seen.lock();
        // A second reading that differs means that the files are changing now. Next time will do.
        if *seen == contents || read_all(&self.sources) != contents {
            return;
        }
        *seen = contents.clone();
        let files = describe(&self.sources);
        let parsed = contents.and_then(|contents| (self.parse)(&contents));
        self.is_stale.store(parsed.is_err(), Relaxed);
        match parsed {
            Ok(value) => {
                *self.current.write() = Arc::new(value);
                tracing::info!(%files, "reloaded");
            }
            Err(cause) => tracing::error!(%files, %cause, "cannot reload; keeping what was in use"),
        }
    }

    fn is_stale(&self) -> bool {
        self.is_stale.load(Relaxed)
    }
}

fn describe(sources: &[WatchedFile]) -> String {
    sources.iter().map(|(flag, path)| format!("{flag} {path:?}")).collect::<Vec<_>>().join(", ")
}

fn read_all(sources: &[WatchedFile]) -> Contents {
    let read_one =
        |(flag, path): &WatchedFile| read(path).map_err(|e| format!("{flag} {path:?}: {e}"));
    sources.iter().map(read_one).collect()
}
