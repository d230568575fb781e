//! Decides which items to keep, and records them before the caller writes.

use std::{slice, time::Duration};

use tokio::time::{Instant, sleep};

use super::{
    Client, CommitOutcome, Error, Items, ReserveRequest, Verdict,
    hash::ItemHash,
    reporter::CallReporter,
    request::random_bytes,
    split::first_indexes,
    undo::{Undo, UndoBy},
    wire::Answer,
};
use crate::domain::limits::MAX_LEASE;

const MIN_STRICT_LEASE: Duration = Duration::from_secs(5);
/// A strict call may spend a timeout on each of reserving, waiting, asking again and committing.
const STRICT_LEASE_TIMEOUTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(5);

impl Client {
    /// The texts to keep, in order. They are recorded before it returns, so a writer that then
    /// fails has lost them until the window passes: use [`guard`](Self::guard) where that matters.
    ///
    /// If the oracle fails, the first of each text is kept. A strict client gets the error instead,
    /// and nothing has then been recorded.
    pub async fn filter<T: AsRef<str>>(
        &self,
        user: &str,
        texts: impl IntoIterator<Item = T>,
    ) -> Result<Vec<T>, Error> {
        self.filter_by(user, texts, T::as_ref).await
    }

    /// [`filter`](Self::filter) for items of any type.
    pub async fn filter_by<T>(
        &self,
        user: &str,
        items: impl IntoIterator<Item = T>,
        mut text: impl FnMut(&T) -> &str,
    ) -> Result<Vec<T>, Error> {
        self.validate_window()?;
        let items: Vec<T> = items.into_iter().collect();
        if items.is_empty() {
            return Ok(items);
        }
        let hashes = items.iter().map(|item| self.hash_of(text(item))).collect();
        let request = ReserveRequest::new(user, Items::new(hashes));
        let keep = if self.strict {
            self.filter_in_two_steps(request).await?
        } else {
            self.filter_in_one_step(request).await
        };
        Ok(items.into_iter().zip(keep).filter_map(|(item, keep)| keep.then_some(item)).collect())
    }

    async fn filter_in_one_step(&self, request: ReserveRequest) -> Vec<bool> {
        let undo = Undo::new(self, slice::from_ref(&request), UndoBy::Release);
        let partial = self.reserve_parts(&request).await;
        undo.dismiss();
        let Some(failure) = &partial.failure else {
            return partial.answers.iter().flatten().map(is_kept).collect();
        };
        CallReporter::new(&self.reporter).fail_open("keeping items unchecked", failure);
        let firsts = first_indexes(&request.items.hashes);
        let answers = partial.answers.iter().enumerate();
        answers.map(|(index, it)| it.as_ref().map_or(firsts[index] == index, is_kept)).collect()
    }

    /// Until the commit, a late or lost message leaves at most a hold, which lapses. So a call that
    /// fails has recorded nothing, whatever becomes of its release.
    async fn filter_in_two_steps(&self, request: ReserveRequest) -> Result<Vec<bool>, Error> {
        let lease = self.connection.timeout * STRICT_LEASE_TIMEOUTS;
        let lease = lease.clamp(MIN_STRICT_LEASE, MAX_LEASE);
        let (request, lease_ends_at) = (request.lease(lease), Instant::now() + lease);
        let undo = Undo::new(self, slice::from_ref(&request), UndoBy::Release);
        let mut partial = self.reserve_parts(&request).await;

        let (give_up_at, mut pause) = (Instant::now() + self.connection.timeout, FIRST_PAUSE);
        while partial.failure.is_none() {
            let pending = partial.indexes_where(Answer::must_wait);
            let left = give_up_at.saturating_duration_since(Instant::now());
            if pending.is_empty() || left.is_zero() {
                break;
            }
            sleep(pause.min(left)).await;
            pause *= 2;
            let again = self.reserve_parts(&request.subset(&pending)).await;
            partial.failure = again.failure;
            for (index, answer) in pending.into_iter().zip(again.answers) {
                partial.answers[index] = answer;
            }
        }

        let may_hold_items = partial.may_hold_items();
        match partial.failure.take() {
            Some(failure) if may_hold_items => {
                undo.run_after(&failure).await;
                return Err(failure);
            }
            failure => {
                undo.dismiss();
                failure.map_or(Ok(()), Err)?;
            }
        }
        let granted = request.subset(&partial.indexes_where(Answer::is_granted));
        self.commit_granted(granted, lease_ends_at).await;
        Ok(partial.answers.iter().flatten().map(is_kept).collect())
    }

    /// Gives no error: the commit may have applied, and a caller who got one would not write.
    async fn commit_granted(&self, granted: ReserveRequest, lease_ends_at: Instant) {
        if granted.items.hashes.is_empty() {
            return;
        }
        let undo = Undo::new(self, slice::from_ref(&granted), UndoBy::Forget);
        let result = self.commit(&granted.user, &granted.items, &granted.id, &[]).await;
        undo.dismiss();
        match result {
            Err(failure) => {
                CallReporter::new(&self.reporter)
                    .fail_open("kept items may go unrecorded", &failure);
            }
            // Items are also absent after a Forget and in off mode, which are no cause for alarm.
            Ok(outcomes) if Instant::now() >= lease_ends_at => {
                let lost = outcomes.iter().filter(|&&it| it != CommitOutcome::Committed).count();
                if lost > 0 {
                    let detail = format!("it ran out on {lost} items, so they may be stored again");
                    self.reporter.warn("lease lost", &detail);
                }
            }
            Ok(_) => {}
        }
    }

    /// An empty text is nearly always a missing key, so it gets a hash that matches no other.
    pub(super) fn hash_of(&self, text: &str) -> ItemHash {
        if !text.is_empty() {
            return ItemHash::of_text(text);
        }
        self.reporter.warn("empty text", &"keeping the item unchecked");
        ItemHash::Sha1(random_bytes())
    }
}

fn is_kept(answer: &Answer) -> bool {
    answer.keep || answer.verdict == Verdict::Pending
}
