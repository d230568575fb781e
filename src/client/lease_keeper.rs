//! Looks after the holds of one write: renews them, and commits or releases them once settled.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::{
    sync::oneshot,
    task::JoinHandle,
    time::{Instant, timeout},
};

use super::{
    Client, CommitOutcome, Error, Items, ReserveRequest, Status, Verdict, claim::WriteResults,
    connection::BreakerPolicy, reporter::CallReporter,
};
use crate::domain::limits::MAX_RECEIPT_BYTES;

/// How long a settled item waits for others to share its request.
const FLUSH_INTERVAL: Duration = Duration::from_millis(250);

/// Makes one request at a time, so a renewal cannot cross a release and hold the item again.
pub(super) struct LeaseKeeper {
    pub client: Client,
    pub user: String,
    pub reservation_id: String,
    pub lease: Duration,
    pub renewed_at: Instant,
    /// Hashes by their slot in the results. An item leaves once the server knows its fate.
    pub held: BTreeMap<usize, String>,
    pub results: Arc<WriteResults>,
    pub reporter: CallReporter,
}

/// Dropping it ends the renewals too, and what is settled by then still reaches the server.
pub(super) struct LeaseKeeperHandle {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl LeaseKeeperHandle {
    /// Gives no error: the write's own result matters more.
    pub async fn finish(self) {
        drop(self.stop);
        let _ = self.task.await;
    }
}

impl LeaseKeeper {
    /// Runs as a task of its own, so that it outlives a write that is cancelled or panics.
    pub fn spawn(self) -> LeaseKeeperHandle {
        let (stop, stopped) = oneshot::channel();
        LeaseKeeperHandle { stop, task: tokio::spawn(self.run(stopped)) }
    }

    async fn run(mut self, mut stopped: oneshot::Receiver<()>) {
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
        if let Err(failure) = self.flush().await {
            self.reporter.fail_open("a write's items could not be committed or released", &failure);
        }
    }

    async fn renew(&mut self) -> Result<(), Error> {
        // A written item whose commit has not got through needs its hold for the next try.
        let is_needed = |slot| self.results.get(slot).is_none_or(|it| it.status == Status::Written);
        let needed: Vec<_> = self.held.keys().copied().filter(|&slot| is_needed(slot)).collect();
        if needed.is_empty() {
            return Ok(());
        }
        // A renewal would hold a forgotten item again, and its commit would then undo the Forget.
        let items = self.items(&needed);
        let found =
            self.client.look_up(&self.user, &items, false, BreakerPolicy::Bypass).await?.decisions;
        let judged = |verdict| -> Vec<usize> {
            let slots = needed.iter().zip(&found).filter(|(_, found)| found.verdict == verdict);
            slots.map(|(&slot, _)| slot).collect()
        };
        let (absent, still_held) = (judged(Verdict::New), judged(Verdict::Pending));
        self.stop_tracking(&absent);
        self.warn_if_lapsed(absent.len());
        if still_held.is_empty() {
            return Ok(());
        }
        let request = ReserveRequest::new(&self.user, self.items(&still_held))
            .reservation_id(&self.reservation_id)
            .lease(self.lease);
        self.client.reserve_parts(&request, BreakerPolicy::Bypass).await.failure.map_or(Ok(()), Err)
    }

    async fn flush(&mut self) -> Result<(), Error> {
        let (written, receipts) = self.settled_as(Status::Written);
        if !written.is_empty() {
            let receipts: Vec<_> =
                receipts.into_iter().map(|it| self.receipt_within_limit(it)).collect();
            let items = self.items(&written);
            let outcomes =
                self.client.commit(&self.user, &items, &self.reservation_id, &receipts).await?;
            self.stop_tracking(&written);
            let count = |wanted| outcomes.iter().filter(|&&outcome| outcome == wanted).count();
            self.warn_if_lapsed(count(CommitOutcome::Expired));
            let lost = count(CommitOutcome::Lost);
            if lost > 0 {
                let detail = format!("another writer took {lost} items, and may store them too");
                self.client.reporter.warn("lease lost", &detail);
            }
        }
        let (unwritten, _) = self.settled_as(Status::NotWritten);
        if !unwritten.is_empty() {
            self.client.release(&self.user, &self.items(&unwritten), &self.reservation_id).await?;
            self.stop_tracking(&unwritten);
        }
        Ok(())
    }

    /// The held slots that have this status, and their receipts.
    fn settled_as(&self, status: Status) -> (Vec<usize>, Vec<String>) {
        let settled = self.held.keys().filter_map(|&slot| Some((slot, self.results.get(slot)?)));
        settled.filter(|(_, it)| it.status == status).map(|(slot, it)| (slot, it.receipt)).unzip()
    }

    fn items(&self, slots: &[usize]) -> Items {
        Items::hashes(slots.iter().map(|slot| &self.held[slot]))
    }

    fn stop_tracking(&mut self, slots: &[usize]) {
        for slot in slots {
            self.held.remove(slot);
        }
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
