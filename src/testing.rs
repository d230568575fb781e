//! What this repository's tests, benchmarks and fuzz targets need. None of it is public API.

use std::fs::File;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use futures_util::TryFutureExt;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use crate::domain::clock::ManualClock;
use crate::server::config::StoreConfig;
pub use crate::server::fuzz_request;
use crate::server::{Health, Server, control_runtime};
use crate::store::Store;
use crate::store::local::disk::testing::LOCK_FILE;
pub use crate::store::local::disk::testing::{fuzz_log, fuzz_snapshot, write_fuzz_seeds};

pub mod proto {
    pub use crate::proto::*;
}

/// A whole server on threads of this process. It runs no sweeps unless told to.
pub struct Embedded {
    pub address: SocketAddr,
    pub admin_address: Option<SocketAddr>,
    store: Arc<OnceLock<Arc<dyn Store>>>,
    health: Health,
    data_dir: Option<PathBuf>,
    stop: DropGuard,
    abort: CancellationToken,
    thread: JoinHandle<Result<(), String>>,
}

impl Embedded {
    /// Starts with the flags of `serve`, ignoring their variables, and waits until it is ready.
    pub fn start(flags: &[String], clock: Arc<ManualClock>) -> Result<Self, String> {
        Self::spawn(flags, clock)?.when_ready()
    }

    /// As `start`, but waits only until the ports are open.
    pub fn spawn(flags: &[String], clock: Arc<ManualClock>) -> Result<Self, String> {
        let config = crate::cli::serve_config(flags)?;
        let data_dir = match &config.store {
            StoreConfig::Disk { path, .. } => Some(path.clone()),
            _ => None,
        };
        let store = Arc::new(OnceLock::new());
        let opened = store.clone();
        let (stop, (sender, receiver)) = (CancellationToken::new(), mpsc::channel());
        let stopped = stop.clone().cancelled_owned();
        let abort = CancellationToken::new();
        let aborted = abort.clone();
        let thread = std::thread::spawn(move || {
            control_runtime()?.block_on(async {
                let mut server = Server::set_up(config, Some(clock)).await?;
                server.sweeps_in_background = false;
                let keep = move |store: &Arc<dyn Store>| drop(opened.set(store.clone()));
                server.store.open = Box::pin(server.store.open.inspect_ok(keep));
                let _ = sender.send((server.addresses, server.health.clone()));
                aborted.run_until_cancelled(server.run(stopped)).await.unwrap_or(Ok(()))
            })
        });
        let Ok(((address, admin_address), health)) = receiver.recv() else {
            return Err(join(thread).err().unwrap_or_default());
        };
        let stop = stop.drop_guard();
        Ok(Self { address, admin_address, store, health, data_dir, stop, abort, thread })
    }

    pub fn when_ready(self) -> Result<Self, String> {
        while !self.health.is_ready() {
            if self.thread.is_finished() {
                return Err(self.stop().err().unwrap_or_default());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(self)
    }

    /// Runs one sweep of the store.
    pub fn sweep(&self) {
        self.store.get().inspect(|store| store.sweep());
    }

    /// Stops at once, whatever connections are open.
    pub fn abort(self) {
        self.abort.cancel();
        let _ = self.stop();
    }

    /// Shuts down as on SIGTERM.
    pub fn stop(self) -> Result<(), String> {
        drop(self.stop);
        drop(self.store);
        let result = join(self.thread);
        // The directory stays locked until the last worker thread has let go of the store.
        if let Some(Ok(lock)) = self.data_dir.map(|path| File::open(path.join(LOCK_FILE))) {
            lock.lock().and_then(|()| lock.unlock()).map_err(|error| error.to_string())?;
        }
        result
    }
}

fn join(thread: JoinHandle<Result<(), String>>) -> Result<(), String> {
    thread.join().map_err(|_| "the server panicked")?
}
