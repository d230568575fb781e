//! Runs a connection's calls in its own task, and cancels one whose client does not read.
//!
//! With a task each, calls would cost more, and those that one sync wakes would not share a
//! write. hyper does not poll a response that waits for its client, so no layer could
//! cancel it.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::budget::MemoryBudget;

/// Roughly the requests that HTTP/2 may buffer for a stalled call, which nothing else counts.
const STALLED_CALL_BYTES: usize = 1 << 20;

type CallFuture = BoxFuture<'static, ()>;

tokio::task_local! {
    static WAITING_SINCE: Cell<Option<Instant>>;
}

/// Says whether the current call's response now waits for its client to read.
pub fn set_waiting_for_client(is_waiting: bool) {
    let _ = WAITING_SINCE.try_with(|since| since.set(is_waiting.then(Instant::now)));
}

/// Takes new calls from hyper.
#[derive(Clone, Default)]
pub struct CallQueue {
    queued: Arc<Mutex<Vec<CallFuture>>>,
    open: Arc<AtomicUsize>,
}

impl CallQueue {
    /// Those that are queued or running.
    pub fn open_calls(&self) -> usize {
        self.open.load(Relaxed)
    }
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for CallQueue {
    fn execute(&self, call: F) {
        self.queued.lock().push(Box::pin(call));
        self.open.fetch_add(1, Relaxed);
    }
}

pub struct CallRunner {
    pub queue: CallQueue,
    pub waiting: FuturesUnordered<CallFuture>,
    pub budget: Arc<MemoryBudget>,
    pub stall_timeout: Duration,
}

impl CallRunner {
    /// Runs the new calls, and those that were woken.
    pub fn poll(&mut self, context: &mut Context<'_>) {
        let CallQueue { queued, open } = &self.queue;
        for mut call in queued.lock().drain(..) {
            // Most calls never wait, and need no timer.
            let mut since = None;
            let first_poll = || {
                let result = (&mut call).now_or_never();
                since = WAITING_SINCE.with(Cell::get);
                result
            };
            if WAITING_SINCE.sync_scope(Cell::new(None), first_poll).is_none() {
                let call = cancel_if_stalled(call, self.budget.clone(), self.stall_timeout);
                self.waiting.push(Box::pin(WAITING_SINCE.scope(Cell::new(since), call)));
            }
        }
        while let Poll::Ready(Some(())) = self.waiting.poll_next_unpin(context) {}
        open.store(self.waiting.len(), Relaxed);
    }
}

/// A client may leave replies unread for as long as others do not need their memory.
async fn cancel_if_stalled(mut call: CallFuture, budget: Arc<MemoryBudget>, limit: Duration) {
    let mut _stalled = None;
    while timeout(limit, &mut call).await.is_err() {
        let since = WAITING_SINCE.with(Cell::get);
        let is_stalled = since.is_some_and(|since| since.elapsed() >= limit);
        if is_stalled && budget.is_half_used() {
            return tracing::warn!("cancelling a call whose replies are not read");
        }
        _stalled = is_stalled.then(|| budget.force(STALLED_CALL_BYTES));
    }
}
