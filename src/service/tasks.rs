//! Work that must finish even if its caller goes away, or that would hold up its thread.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinError, spawn_blocking};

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
        let permits = self.0.clone();
        // The wait has a task too. A caller that is not being polled would sit on its permit.
        let waiting = tokio::spawn(async move {
            let permit = permits.acquire_owned().await;
            tokio::spawn(work.inspect(|_| drop(permit))).await
        });
        let _abort = AbortOnDrop(waiting.abort_handle());
        waiting.await.flatten().map_err(failed)?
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

struct AbortOnDrop(AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

#[tokio::test]
async fn a_started_task_outlives_its_caller_and_a_paused_caller_holds_nobody_up() {
    use futures_util::poll;
    use tokio::sync::oneshot::channel;

    let (pool, (started, has_started), (go_on, may_go_on)) =
        (TaskPool::new(1), channel(), channel());
    let mut abandoned = Box::pin(pool.run(async move {
        started.send(()).unwrap();
        Ok(may_go_on.await.is_ok())
    }));
    let mut paused = Box::pin(pool.run(async { Ok(true) }));
    assert!(poll!(&mut abandoned).is_pending() && poll!(&mut paused).is_pending());
    has_started.await.unwrap();
    drop(abandoned);
    tokio::task::yield_now().await;
    go_on.send(()).unwrap();
    let next = tokio::time::timeout(std::time::Duration::from_secs(60), pool.run(async { Ok(7) }));
    assert_eq!(next.await.unwrap().unwrap(), 7);
}
