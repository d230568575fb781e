//! The queue through which calls reach the server.
//!
//! A call starts a sender task if fewer than [`MAX_IN_FLIGHT`] are running. A sender takes all the
//! calls that fit one request, and goes on until none is waiting. So a lone call leaves at once,
//! and no timer is involved.

use std::{collections::VecDeque, mem, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch},
    time::{Instant, sleep},
};

use super::{
    Error, ErrorKind,
    batch::{self, BatchSize, Call, Reply},
    connection::{Connection, Retries, is_retryable},
    pending_undos::PendingUndos,
};

/// Requests at once. As many failures open the breaker, so a hung server costs a burst little time.
const MAX_IN_FLIGHT: usize = 3;
/// Unanswered calls of each priority. Further callers wait for room.
const MAX_CALLS: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Priority {
    /// For calls about items already granted. They go first, and are sent even while the breaker is
    /// open, since refusing one could leave an unwritten item recorded.
    High,
    Normal,
}

pub(super) struct CallQueue {
    pub pending_undos: Arc<PendingUndos>,
    /// Where its tasks run. What is dropped elsewhere can still clean up there.
    pub runtime: Handle,
    connection: Arc<Connection>,
    /// By priority.
    room: [Arc<Semaphore>; 2],
    state: Mutex<QueueState>,
}

#[derive(Default)]
struct QueueState {
    /// By priority.
    waiting: [VecDeque<QueuedCall>; 2],
    senders: usize,
    /// Each closes when its request has ended, retries included.
    in_flight: Vec<watch::Receiver<()>>,
}

struct QueuedCall {
    call: Call,
    size: BatchSize,
    /// The breaker is open, and has let this call through.
    is_probe: bool,
    /// Closed if the caller was cancelled.
    caller: oneshot::Sender<Result<Reply, Error>>,
    _room: OwnedSemaphorePermit,
}

impl CallQueue {
    pub fn new(connection: Arc<Connection>) -> Self {
        let room = [(); 2].map(|()| Arc::new(Semaphore::new(MAX_CALLS)));
        Self {
            pending_undos: Arc::default(),
            runtime: Handle::current(),
            connection,
            room,
            state: Mutex::default(),
        }
    }

    /// Once this is cancelled, the call is not sent, nor sent again.
    pub async fn call(self: Arc<Self>, priority: Priority, call: Call) -> Result<Reply, Error> {
        let room = &self.room[priority as usize];
        // Waiting makes a task yield now and then, which would cut a burst into small batches.
        let _room = match room.clone().try_acquire_owned() {
            Ok(permit) => permit,
            Err(_) => room.clone().acquire_owned().await.expect("the semaphore is never closed"),
        };
        let is_probe = priority == Priority::Normal && {
            let mut breaker = self.connection.breaker.lock();
            breaker.admit(Instant::now()).map_err(Error::circuit_open)?;
            breaker.open_cause().is_some()
        };
        let (caller, reply) = oneshot::channel();
        let size = BatchSize::of(&call);
        self.push(priority, QueuedCall { call, size, is_probe, caller, _room });
        let ended = |_| Err(Error::new(ErrorKind::Unavailable, "the runtime has shut down"));
        reply.await.unwrap_or_else(ended)
    }

    /// Waits for the requests that are in flight now, so that the next call cannot overtake them.
    pub async fn wait_for_in_flight(&self) {
        let in_flight = self.state.lock().in_flight.clone();
        for mut request in in_flight {
            let _closed = request.changed().await;
        }
    }

    fn push(self: &Arc<Self>, priority: Priority, call: QueuedCall) {
        let mut state = self.state.lock();
        state.waiting[priority as usize].push_back(call);
        if state.senders < MAX_IN_FLIGHT {
            state.senders += 1;
            drop(state);
            self.runtime.spawn(SenderTask { queue: self.clone(), has_finished: false }.run());
        }
    }

    /// The calls of the next request. With `None` the sender's place is given up.
    fn take(&self) -> Option<(Vec<QueuedCall>, watch::Sender<()>)> {
        let mut state = self.state.lock();
        if let Some(cause) = self.connection.breaker.lock().open_cause() {
            let waiting = &mut state.waiting[Priority::Normal as usize];
            for call in mem::take(waiting) {
                if call.is_probe {
                    waiting.push_back(call);
                } else {
                    let _ = call.caller.send(Err(Error::circuit_open(cause)));
                }
            }
        }
        let (mut calls, mut size) = (Vec::new(), BatchSize::default());
        for waiting in &mut state.waiting {
            while let Some(call) =
                waiting.pop_front_if(|call| call.caller.is_closed() || size.try_add(call.size))
            {
                calls.push(call);
            }
        }
        if calls.is_empty() {
            state.senders -= 1;
            return None;
        }
        let (request, ended) = watch::channel(());
        state.in_flight.retain(|request| request.has_changed().is_ok());
        state.in_flight.push(ended);
        Some((calls, request))
    }

    /// Answers each call as soon as it can, and retries only those that need it.
    async fn send(&self, mut calls: Vec<QueuedCall>) {
        let connection = &*self.connection;
        let mut retries = Retries::start(connection.timeout);
        let (mut was_answered, mut is_retry) = (false, false);
        loop {
            calls.retain(|call| !call.caller.is_closed());
            if calls.is_empty() {
                return;
            }
            let messages = calls.iter().map(|call| call.call.clone()).collect();
            let results = batch::attempt(connection, retries.deadline, messages).await;
            let pause = retries.next_pause().filter(|_| results.iter().any(is_retryable));
            if results.iter().any(|result| !result.as_ref().is_err_and(Error::is_outage)) {
                was_answered = true;
                connection.breaker.lock().record_answer();
            } else if let (false, None, Some(Err(error))) = (was_answered, pause, results.first()) {
                connection.record_outage(error);
            }
            for (call, result) in mem::take(&mut calls).into_iter().zip(results) {
                if pause.is_some() && is_retryable(&result) {
                    calls.push(call);
                } else {
                    let _ = call.caller.send(result.map_err(|error| error.after_retry(is_retry)));
                }
            }
            let Some(pause) = pause else { return };
            sleep(pause).await;
            is_retry = true;
        }
    }
}

struct SenderTask {
    queue: Arc<CallQueue>,
    has_finished: bool,
}

impl SenderTask {
    async fn run(mut self) {
        while let Some((calls, _in_flight)) = self.queue.take() {
            self.queue.send(calls).await;
        }
        self.has_finished = true;
    }
}

impl Drop for SenderTask {
    /// A waiting call has no timeout yet, so it would wait for ever on a runtime that has ended.
    fn drop(&mut self) {
        if !self.has_finished {
            let mut state = self.queue.state.lock();
            state.senders -= 1;
            state.waiting = Default::default();
        }
    }
}
