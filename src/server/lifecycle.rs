//! Loads the store, keeps it up, and shuts down.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::memory::return_memory_forever;
use super::setup::Server;
use crate::grpc::Health;
use crate::oracle::Oracle;
use crate::reload::Reload;
use crate::store::local::LocalStore;

const READINESS_INTERVAL: Duration = Duration::from_millis(100);
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
const SNAPSHOT_CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// With `DISK_GRACE`, it stays under the 10 s in which the process exits.
const CALLS_GRACE: Duration = Duration::from_secs(4);
const DISK_GRACE: Duration = Duration::from_millis(5500);
/// A last snapshot that takes longer is given up. The log has all that it would hold.
const SNAPSHOT_GRACE: Duration = Duration::from_secs(4);

impl Server {
    /// Serves until `stop`, and then lets calls in flight finish.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), String> {
        let Self { oracle, listener, endpoint, workers, health, is_ready, .. } = self;
        tokio::spawn(reload_forever(self.credentials));
        let keep_store = async {
            let store = self.storage.open().await?;
            oracle.attach(store.clone());
            if let Some(local) = store.as_local().filter(|_| self.sweeps_in_background) {
                tokio::spawn(repeat(local.clone(), SWEEP_INTERVAL, LocalStore::sweep));
                tokio::spawn(return_memory_forever(local.clone(), workers.clone()));
            }
            if let Some(local) = store.as_local().filter(|local| local.disk().is_some()) {
                tokio::spawn(repeat(
                    local.clone(),
                    SNAPSHOT_CHECK_INTERVAL,
                    LocalStore::snapshot_if_due,
                ));
            }
            report_readiness_forever(&oracle, &health, &is_ready).await
        };
        {
            let mut accepting = pin!(workers.accept(listener, endpoint.clone()));
            tokio::select! {
                () = &mut accepting => {}
                failure = keep_store => return failure,
                () = stop => {}
            }
            tracing::info!("shutting down");
            is_ready.store(false, Relaxed);
            health.set_ready(false).await;
            let _ = timeout(endpoint.settings.drain_delay, accepting).await;
        }
        endpoint.service.closing.cancel();
        health.end_watches().await;
        if timeout(CALLS_GRACE, workers.drained()).await.is_err() {
            tracing::warn!(
                connections = workers.connections(),
                "cutting connections that stay open"
            );
        }
        if let Some(local) = oracle.local_store() {
            close(local.clone()).await?;
        }
        tracing::info!("stopped");
        Ok(())
    }
}

async fn report_readiness_forever(
    oracle: &Oracle,
    health: &Health,
    reported: &AtomicBool,
) -> Result<(), String> {
    loop {
        let is_ready = oracle.is_ready();
        if reported.swap(is_ready, Relaxed) != is_ready {
            health.set_ready(is_ready).await;
            match is_ready {
                true => tracing::info!("ready"),
                false => tracing::error!("not ready"),
            }
        }
        sleep(READINESS_INTERVAL).await;
    }
}

async fn reload_forever(credentials: Vec<Arc<dyn Reload>>) {
    while !credentials.is_empty() {
        sleep(RELOAD_INTERVAL).await;
        for files in credentials.clone() {
            let _ = spawn_blocking(move || files.reload()).await;
        }
    }
}

/// Runs a blocking chore again and again.
async fn repeat(store: LocalStore, interval: Duration, chore: fn(&LocalStore)) {
    loop {
        let (store, started) = (store.clone(), Instant::now());
        let _ = spawn_blocking(move || chore(&store)).await;
        // After a long round the next is already due.
        sleep(interval.saturating_sub(started.elapsed())).await;
    }
}

async fn close(store: LocalStore) -> Result<(), String> {
    let deadline = Instant::now() + SNAPSHOT_GRACE;
    match timeout(DISK_GRACE, spawn_blocking(move || store.close(deadline))).await {
        Ok(closed) => closed.map_err(|error| error.to_string())?,
        Err(_) => Err("the disk did not answer in time for a clean shutdown".into()),
    }
}
