//! Looks after one user's holds during a write: renews them, and commits or releases them once
//! they are settled.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::oneshot,
    task::JoinHandle,
    time::{Instant, timeout},
};

use super::{
    Client, CommitOutcome, Error, Items, Status, claim::WriteResults, hash::ItemHash,
    reporter::CallReporter,
};
use crate::domain::limits::MAX_RECEIPT_BYTES;

/// How long a settled item waits for others to share its request.
const FLUSH_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct LeaseKeeper {
    pub client: Client,
    pub user: String,
    pub reservation_id: String,
    pub lease: Duration,
    pub renewed_at: Instant,
    /// Hashes with their slots in the results, by slot. An item leaves once the server knows its fate.
    pub held: Vec<(usize, ItemHash)>,
    pub results: Arc<WriteResults>,
    pub reporter: CallReporter,
}

/// Dropping it ends the renewals too, and what is settled by then still reaches the server.
pub(super) struct LeaseKeeperHandle {
    stop: oneshot::Sender<()>,
    task: JoinHandle<Option<Error>>,
}

impl LeaseKeeperHandle {
    /// The task ends once it has sent what is settled, and gives its failure to do so.
    pub fn stop(self) -> JoinHandle<Option<Error>> {
        drop(self.stop);
        self.task
    }
}

impl LeaseKeeper {
    /// Runs as a task of its own, so that it outlives a write that is cancelled or panics.
    pub fn spawn(self) -> LeaseKeeperHandle {
        let (stop, stopped) = oneshot::channel();
        LeaseKeeperHandle { stop, task: tokio::spawn(self.run(stopped)) }
    }

    async fn run(mut self, mut stopped: oneshot::Receiver<()>) -> Option<Error> {
        let (mut renewal_tried_at, mut flush_failed) = (self.renewed_at, false);
        while timeout(FLUSH_INTERVAL.min(self.lease / 12), &mut stopped).await.is_err() {
            let now = Instant::now();
            let renewal_is_due = now - renewal_tried_at >= self.lease / 3;
            if renewal_is_due || !flush_failed {
                flush_failed = self.flush().await.is_err();
            }
            if renewal_is_due {
                renewal_tried_at = now;
                match self.renew().await {
                    Ok(()) => self.renewed_at = now,
                    Err(failure) => self.client.reporter.warn("lease not renewed", &failure),
                }
            }
        }
        let failure = self.flush().await.err()?;
        self.reporter.fail_open("a write's items could not be committed or released", &failure);
        Some(failure)
    }

    async fn renew(&mut self) -> Result<(), Error> {
        // A written item whose commit has not got through needs its hold for the next try.
        let (slots, items) = self.held_where(|status| status != Some(Status::NotWritten));
        if slots.is_empty() {
            return Ok(());
        }
        let renewed =
            self.client.renew(&self.user, &items, &self.reservation_id, self.lease).await?;
        let gone = slots.into_iter().zip(renewed).filter(|(_, renewed)| !renewed);
        let gone: Vec<_> = gone.map(|(slot, _)| slot).collect();
        self.stop_tracking(&gone);
        self.warn_if_lapsed(gone.len());
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), Error> {
        let committed = self.commit_written().await;
        let (slots, items) = self.held_where(|status| status == Some(Status::NotWritten));
        if !slots.is_empty() {
            self.client.release(&self.user, &items, &self.reservation_id).await?;
            self.stop_tracking(&slots);
        }
        committed
    }

    async fn commit_written(&mut self) -> Result<(), Error> {
        let (slots, mut items) = self.held_where(|status| status == Some(Status::Written));
        if slots.is_empty() {
            return Ok(());
        }
        let receipt = |&slot: &usize| self.receipt_within_limit(self.results.receipt(slot));
        let mut receipts: Vec<_> = slots.iter().map(receipt).collect();
        for (hash, receipt) in self.results.extra_entries() {
            items.hashes.push(hash);
            receipts.push(receipt);
        }
        if receipts.iter().all(String::is_empty) {
            receipts.clear();
        }
        let outcomes =
            self.client.commit(&self.user, &items, &self.reservation_id, &receipts).await?;
        self.stop_tracking(&slots);
        let count = |wanted| outcomes.iter().filter(|&&outcome| outcome == wanted).count();
        self.warn_if_lapsed(count(CommitOutcome::Expired));
        let lost = count(CommitOutcome::Lost);
        // After a reserve that got no answer, the items may never have been held.
        if lost > 0 && !self.reporter.has_failed_open() {
            let detail = format!("another writer took {lost} items, and may store them too");
            self.client.reporter.warn("lease lost", &detail);
        }
        Ok(())
    }

    /// The held items whose status passes the test, and their slots.
    fn held_where(&self, test: impl Fn(Option<Status>) -> bool) -> (Vec<usize>, Items) {
        let held = self.held.iter().filter(|(slot, _)| test(self.results.status(*slot)));
        let (slots, hashes) = held.cloned().unzip();
        (slots, Items::new(hashes))
    }

    /// `slots` is in the order of `held`.
    fn stop_tracking(&mut self, slots: &[usize]) {
        let mut slots = slots.iter().peekable();
        self.held.retain(|(slot, _)| slots.next_if_eq(&slot).is_none());
    }

    /// Items are also absent after a Forget and in off mode, which are no cause for alarm.
    fn warn_if_lapsed(&self, absent: usize) {
        if absent > 0 && self.renewed_at.elapsed() >= self.lease {
            let detail = format!("it ran out on {absent} items, so they may be stored again");
            self.client.reporter.warn("lease lost", &detail);
        }
    }

    fn receipt_within_limit(&self, receipt: String) -> String {
        if receipt.len() <= MAX_RECEIPT_BYTES {
            return receipt;
        }
        let detail = format!("it has {} bytes; the limit is {MAX_RECEIPT_BYTES}", receipt.len());
        self.client.reporter.warn("receipt left out", &detail);
        String::new()
    }
}
