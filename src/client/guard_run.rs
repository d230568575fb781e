//! One run of a guard. It works in rounds, and knows an item by its index among the guard's.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};

use super::{
    Claim, Decision, Error, ErrorKind, Guard, Items, Outcome, ReserveRequest, Status, Verdict,
    WriteError, claim::WriteResults, connection::jittered, lease_keeper::LeaseKeeper,
    reporter::CallReporter, request::random_id, split::first_indexes,
};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Past this, an original that keeps turning out dead is written over with no hold.
const MAX_TAKEOVERS: u8 = 3;

struct GuardRun<'a, T, W> {
    guard: Guard<'a, T>,
    write: W,
    reservation_id: String,
    first_indexes: Vec<usize>,
    outcomes: Vec<Option<Outcome>>,
    takeovers: Vec<u8>,
    reporter: CallReporter,
}

/// The indexes of one round, by what the oracle said of them.
#[derive(Default)]
struct Classified {
    to_write: Vec<usize>,
    /// The slots of `to_write` that this reservation holds.
    held: Vec<usize>,
    pending: Vec<usize>,
    /// With their originals' receipts.
    duplicates: Vec<(usize, String)>,
}

impl<'a, T> Guard<'a, T> {
    /// Has `write` store the new items, and gives one outcome for each item, in order.
    ///
    /// `write` is called again for items that are won later, and never with none. The claims that
    /// it has not settled are committed if it succeeds, and released if it fails with
    /// [`WriteError::not_written`]. After any other failure, a panic or cancellation their lease
    /// runs out, since the write may have landed. Its failure comes back as
    /// [`WriteFailed`](super::ErrorKind::WriteFailed).
    ///
    /// If the oracle fails, the first of each text is written, unless the client is strict.
    pub async fn run<F>(
        self,
        write: impl FnMut(Vec<Claim<'a, T>>) -> F,
    ) -> Result<Vec<Outcome>, Error>
    where
        F: Future<Output = Result<(), WriteError>>,
    {
        if self.lease.is_zero() {
            return Err(Error::invalid("LEASE_INVALID", "lease is 0; it must be above 0".into()));
        }
        GuardRun::new(self, write).run().await
    }
}

impl<'a, T, W, F> GuardRun<'a, T, W>
where
    W: FnMut(Vec<Claim<'a, T>>) -> F,
    F: Future<Output = Result<(), WriteError>>,
{
    fn new(guard: Guard<'a, T>, write: W) -> Self {
        Self {
            write,
            reservation_id: random_id(),
            first_indexes: first_indexes(&guard.hashes),
            outcomes: vec![None; guard.items.len()],
            takeovers: vec![0; guard.items.len()],
            reporter: CallReporter::new(&guard.client.reporter),
            guard,
        }
    }

    async fn run(mut self) -> Result<Vec<Outcome>, Error> {
        let mut pending = self.resolve((0..self.guard.items.len()).collect()).await?;
        // Nothing is held from here on, so two writers cannot wait for each other.
        let (started, wait, mut pause) = (Instant::now(), self.guard.wait, FIRST_PAUSE);
        while !pending.is_empty() && started.elapsed() < wait {
            sleep(jittered(pause).min(wait.saturating_sub(started.elapsed()))).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
            pending = self.resolve(pending).await?;
        }
        if !pending.is_empty() {
            let cause =
                format!("another writer still holds {} items after {wait:?}", pending.len());
            self.fail_open(Error::new(ErrorKind::StillPending, cause))?;
            self.write(&pending, &[]).await?;
        }
        Ok((0..self.outcomes.len()).map(|index| self.outcome(index)).collect())
    }

    /// Does all that needs no waiting, and gives the indexes that others hold.
    async fn resolve(&mut self, mut indexes: Vec<usize>) -> Result<Vec<usize>, Error> {
        let mut pending = Vec::new();
        while !indexes.is_empty() {
            let request = self.request(&indexes).include_originals();
            let decisions =
                self.guard.client.reserve_or_fail_open(&request, &self.reporter).await?;
            let classified = self.classify(&indexes, decisions);
            self.write(&classified.to_write, &classified.held).await?;
            pending.extend(classified.pending);
            indexes = self.verify(classified.duplicates).await?;
        }
        pending.sort_unstable();
        Ok(pending)
    }

    fn classify(&self, indexes: &[usize], decisions: Vec<Option<Decision>>) -> Classified {
        let mut classified = Classified::default();
        for (&index, decision) in indexes.iter().zip(decisions) {
            let is_first = self.first_indexes[index] == index;
            match decision {
                Some(Decision { keep: true, verdict, .. }) => {
                    // Shadow mode also keeps items that it has not granted.
                    if is_first && matches!(verdict, Verdict::New | Verdict::Unknown) {
                        classified.held.push(classified.to_write.len());
                    }
                    classified.to_write.push(index);
                }
                _ if !is_first => {}
                Some(Decision { verdict: Verdict::Pending, .. }) => classified.pending.push(index),
                Some(Decision { verdict: Verdict::Duplicate, original, .. }) => {
                    let receipt = original.map(|original| original.receipt).unwrap_or_default();
                    classified.duplicates.push((index, receipt));
                }
                _ => classified.to_write.push(index),
            }
        }
        classified
    }

    /// Accepts the duplicates whose originals exist, and gives the indexes to reserve again.
    async fn verify(&mut self, duplicates: Vec<(usize, String)>) -> Result<Vec<usize>, Error> {
        let (mut dead, mut dead_receipts, mut unverified) = (Vec::new(), Vec::new(), Vec::new());
        for (index, receipt) in duplicates {
            match self.original_exists(index, &receipt).await? {
                Some(true) => self.outcomes[index] = Some(Outcome::new(Status::Duplicate, receipt)),
                Some(false) if self.takeovers[index] < MAX_TAKEOVERS => {
                    self.takeovers[index] += 1;
                    dead.push(index);
                    dead_receipts.push(receipt);
                }
                _ => unverified.push(index),
            }
        }
        if !dead.is_empty() {
            let items = self.items(&dead);
            let forget = self.guard.client.forget_if(&self.guard.user, &items, &dead_receipts);
            if let Err(failure) = forget.await {
                self.fail_open(failure)?;
                unverified.append(&mut dead);
                unverified.sort_unstable();
            }
        }
        self.write(&unverified, &[]).await?;
        Ok(dead)
    }

    /// `None` if there is no telling.
    async fn original_exists(
        &mut self,
        index: usize,
        receipt: &str,
    ) -> Result<Option<bool>, Error> {
        let Some(exists) = &mut self.guard.exists else { return Ok(Some(true)) };
        if receipt.is_empty() {
            return Ok(None);
        }
        let answer = exists(&self.guard.items[index], receipt.to_owned()).await;
        match answer.map_err(Error::exists_failed) {
            Ok(exists) => Ok(Some(exists)),
            Err(failure) if self.guard.client.strict => Err(failure),
            Err(failure) => {
                // This leaves out the source, whose message may quote the item.
                self.reporter.fail_open("writing a possible duplicate", &failure);
                Ok(None)
            }
        }
    }

    async fn write(&mut self, indexes: &[usize], held: &[usize]) -> Result<(), Error> {
        if indexes.is_empty() {
            return Ok(());
        }
        let results = Arc::new(WriteResults::new(indexes.len()));
        let claims = indexes.iter().enumerate().map(|(slot, &index)| Claim {
            item: &self.guard.items[index],
            place: index,
            slot,
            results: results.clone(),
        });
        let claims = claims.collect();
        let keeper = (!held.is_empty()).then(|| {
            let hash = |slot: usize| self.guard.hashes[indexes[slot]].clone();
            let keeper = LeaseKeeper {
                client: self.guard.client.clone(),
                user: self.guard.user.clone(),
                reservation_id: self.reservation_id.clone(),
                lease: self.guard.lease,
                held: held.iter().map(|&slot| (slot, hash(slot))).collect(),
                renewed_at: Instant::now(),
                results: results.clone(),
                reporter: self.reporter.clone(),
            };
            keeper.spawn()
        });

        let result = (self.write)(claims).await;
        match &result {
            Ok(()) => results.settle_rest(Status::Written),
            Err(failure) if failure.is_sure => results.settle_rest(Status::NotWritten),
            Err(_) => {}
        }
        if let Some(keeper) = keeper {
            keeper.finish().await;
        }
        for (slot, &index) in indexes.iter().enumerate() {
            self.outcomes[index] = results.get(slot);
        }
        result.map_err(|failure| Error::write_failed(failure.source))
    }

    fn outcome(&self, index: usize) -> Outcome {
        match (&self.outcomes[index], &self.outcomes[self.first_indexes[index]]) {
            (Some(own), _) => own.clone(),
            (None, Some(first)) if first.status != Status::NotWritten => {
                Outcome::new(Status::Repeated, &first.receipt)
            }
            // A repeat of an item that was not stored is not stored either.
            (None, _) => Outcome::new(Status::NotWritten, ""),
        }
    }

    fn fail_open(&self, failure: Error) -> Result<(), Error> {
        if self.guard.client.strict {
            return Err(failure);
        }
        self.reporter.fail_open("writing without a hold", &failure);
        Ok(())
    }

    fn items(&self, indexes: &[usize]) -> Items {
        Items::hashes(indexes.iter().map(|&index| &self.guard.hashes[index]))
    }

    fn request(&self, indexes: &[usize]) -> ReserveRequest {
        ReserveRequest::new(&self.guard.user, self.items(indexes))
            .reservation_id(&self.reservation_id)
            .lease(self.guard.lease)
    }
}
