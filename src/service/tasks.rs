//! Work that must finish even if its caller goes away, or that would hold up its thread.

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::task::{JoinError, spawn_blocking};

use crate::domain::{Error, Reason, Result};

/// Runs a bounded number of tasks at once. The others wait, and may still be dropped.
pub struct TaskPool(Arc<Semaphore>);

impl TaskPool {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Semaphore::new(limit)))
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let permit = self.0.clone().acquire_owned().await;
        let task = tokio::spawn(async move {
            let _permit = permit;
            work.await
        });
        task.await.map_err(failed)?
    }

    pub async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(async { spawn_blocking(work).await.map_err(failed)? }).await
    }
}

fn failed(error: JoinError) -> Error {
    Reason::StoreUnavailable.because(error.to_string())
}
