//! Takes back what a call may have done for a caller who will never learn of it.

use std::sync::Arc;

use futures_util::future::join_all;

use super::{
    Client, Error, ReserveRequest,
    queue::{CallQueue, Priority},
};

/// How to take back the items of a request.
#[derive(Clone, Copy)]
pub(super) enum UndoBy {
    Release,
    /// For items that may be committed.
    Forget,
}

/// Undoes the requests in the background if it is dropped, as it is when its caller is cancelled.
pub(super) struct Undo<'a> {
    client: &'a Client,
    requests: &'a [ReserveRequest],
    by: UndoBy,
    queue: Arc<CallQueue>,
}

impl<'a> Undo<'a> {
    pub fn new(client: &'a Client, requests: &'a [ReserveRequest], by: UndoBy) -> Self {
        Self { client, requests, by, queue: client.queue() }
    }

    /// The caller has its answer, so nothing is undone.
    pub fn dismiss(mut self) {
        self.requests = &[];
    }

    /// Undoes the requests before returning.
    pub async fn run(self) {
        undo(self.client, self.requests, self.by).await;
        self.dismiss();
    }

    /// Undoes the requests, but does not make the caller wait for a server that is down.
    pub async fn run_after(self, failure: &Error) {
        if failure.is_outage() {
            self.spawn(false);
            self.dismiss();
        } else {
            self.run().await;
        }
    }

    fn spawn(&self, was_cancelled: bool) {
        let (client, requests, by) = (self.client.clone(), self.requests.to_vec(), self.by);
        let pending = was_cancelled.then(|| self.queue.pending_undos.add(&requests));
        self.queue.runtime.spawn(async move {
            if was_cancelled {
                client.queue().wait_for_in_flight().await;
            }
            undo(&client, &requests, by).await;
            drop(pending);
        });
    }
}

impl Drop for Undo<'_> {
    fn drop(&mut self) {
        if !self.requests.is_empty() {
            self.spawn(true);
        }
    }
}

async fn undo(client: &Client, requests: &[ReserveRequest], by: UndoBy) {
    let calls = requests.iter().map(|request| undo_one(client, request, by));
    join_all(calls).await;
}

async fn undo_one(client: &Client, request: &ReserveRequest, by: UndoBy) {
    let ReserveRequest { user, items, id, .. } = request;
    let (topic, result) = match by {
        _ if items.hashes.is_empty() => return,
        UndoBy::Release => ("release failed", client.release(user, items, id).await),
        UndoBy::Forget => {
            ("forget failed", client.forget_with(Priority::High, user, items, &[]).await)
        }
    };
    if let Err(failure) = result {
        let count = items.hashes.len();
        let detail = format!("{count} items of an unfinished call may stay reserved: {failure}");
        client.reporter.warn(topic, &detail);
    }
}
