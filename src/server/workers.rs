//! The threads that serve calls, each with a single-threaded runtime. A connection's calls all
//! share its HTTP/2 state, so keeping them on one thread takes far less CPU than work stealing.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::runtime::{Builder, Handle};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::connection::Endpoint;
use super::listener::{self, BoundedTasks};

/// Connections past the limit that are kept for a moment, so that health checks still get through.
const MAX_OVER_LIMIT: usize = 64;
/// Threads of each worker for long hashes and scans.
const BLOCKING_THREADS: usize = 2;

struct Worker {
    runtime: Handle,
    connections: Arc<AtomicU64>,
}

/// Dropping it stops the threads, and whatever they were serving.
pub struct Workers {
    workers: Vec<Worker>,
    _stop: DropGuard,
}

/// Counts as an open connection until dropped.
struct OpenConnection(Arc<AtomicU64>);

impl Drop for OpenConnection {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Workers {
    pub fn start(count: usize) -> std::io::Result<Self> {
        let stop = CancellationToken::new();
        let start_one = |number| {
            let runtime = Builder::new_current_thread()
                .enable_all()
                .max_blocking_threads(BLOCKING_THREADS)
                .build()?;
            let worker = Worker { runtime: runtime.handle().clone(), connections: Arc::default() };
            let stopped = stop.clone().cancelled_owned();
            let thread = std::thread::Builder::new().name(format!("worker-{number}"));
            thread.spawn(move || runtime.block_on(stopped)).map(|_| worker)
        };
        let workers = (0..count).map(start_one).collect::<std::io::Result<_>>()?;
        Ok(Self { workers, _stop: stop.drop_guard() })
    }

    pub fn connections(&self) -> u64 {
        self.workers.iter().map(|worker| worker.connections.load(Relaxed)).sum()
    }

    /// Hands each new connection to the worker that has fewest. It never returns.
    pub async fn accept(&self, listener: TcpListener, endpoint: Arc<Endpoint>) {
        let limit = endpoint.config.max_connections;
        let mut over_limit = BoundedTasks::new(MAX_OVER_LIMIT);
        loop {
            let socket = listener::accept(&listener).await.into_std();
            let least_busy =
                self.workers.iter().min_by_key(|worker| worker.connections.load(Relaxed));
            let (Some(worker), Ok(socket)) = (least_busy, socket) else { continue };
            let endpoint = endpoint.clone();
            // Those past the limit are not counted, or clients that keep trying would keep each other out.
            if self.connections() >= limit {
                over_limit.add(worker.runtime.spawn(endpoint.serve(socket, true)));
                continue;
            }
            worker.connections.fetch_add(1, Relaxed);
            let open = OpenConnection(worker.connections.clone());
            worker.runtime.spawn(async move {
                endpoint.serve(socket, false).await;
                drop(open);
            });
        }
    }

    /// Runs `job` on each worker's thread in turn.
    pub async fn run_on_each(&self, job: fn()) {
        for worker in &self.workers {
            let _ = worker.runtime.spawn(async move { job() }).await;
        }
    }

    /// Waits until every connection has closed.
    pub async fn drained(&self) {
        while self.connections() > 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}
