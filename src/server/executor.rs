//! Runs each HTTP/2 call on a task, and cancels one whose client does not read its replies.
//! hyper does not poll a response while it waits for the client, so no layer could do that.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::poll;
use tokio::time::timeout;

use super::budget::MemoryBudget;

/// Roughly the requests that HTTP/2 may buffer for a stalled call, which nothing else counts.
const STALLED_CALL_BYTES: usize = 1 << 20;

tokio::task_local! {
    static WAITING_SINCE: Cell<Option<Instant>>;
}

/// Says whether the current call's response now waits for its client to read.
pub fn set_waiting_for_client(is_waiting: bool) {
    let _ = WAITING_SINCE.try_with(|since| since.set(is_waiting.then(Instant::now)));
}

/// The executor of one connection.
#[derive(Clone)]
pub struct CallExecutor(Arc<Calls>);

struct Calls {
    budget: Arc<MemoryBudget>,
    stall_timeout: Duration,
    open: AtomicUsize,
}

/// Counts as an open call until dropped.
struct OpenCall(Arc<Calls>);

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.0.open.fetch_sub(1, Relaxed);
    }
}

impl CallExecutor {
    pub fn new(budget: Arc<MemoryBudget>, stall_timeout: Duration) -> Self {
        Self(Arc::new(Calls { budget, stall_timeout, open: AtomicUsize::new(0) }))
    }

    pub fn open_calls(&self) -> usize {
        self.0.open.load(Relaxed)
    }
}

impl<F: Future + Send + 'static> hyper::rt::Executor<F> for CallExecutor {
    fn execute(&self, call: F) {
        self.0.open.fetch_add(1, Relaxed);
        tokio::spawn(WAITING_SINCE.scope(Cell::new(None), run(call, OpenCall(self.0.clone()))));
    }
}

/// A client may leave replies unread for as long as others do not need their memory.
async fn run(call: impl Future, open: OpenCall) {
    let Calls { budget, stall_timeout, .. } = &*open.0;
    let (mut call, mut _stalled) = (pin!(call), None);
    // Most calls never wait, and need no timer.
    if poll!(&mut call).is_ready() {
        return;
    }
    while timeout(*stall_timeout, &mut call).await.is_err() {
        let since = WAITING_SINCE.with(Cell::get);
        let is_stalled = since.is_some_and(|since| since.elapsed() >= *stall_timeout);
        if is_stalled && budget.is_half_used() {
            return tracing::warn!("cancelling a call whose replies are not read");
        }
        _stalled = is_stalled.then(|| budget.force(STALLED_CALL_BYTES));
    }
}
