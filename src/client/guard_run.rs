//! One run of a guard. It works in rounds, and knows an item by its index among the guard's.

use std::{mem, sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use super::{
    Claim, Error, ErrorKind, Guard, GuardEvent, Outcome, Status, Verdict, WriteError,
    claim::WriteResults,
    connection::jittered,
    lease_keeper::{LeaseKeeper, LeaseKeeperHandle},
    reporter::CallReporter,
    request::validate_lease,
    reserve::PartialAnswers,
    split::first_indexes,
    undo::{Undo, UndoBy},
    wire::Answer,
};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Past this, an original that keeps turning out dead is written over with no hold.
const MAX_TAKEOVERS: u8 = 3;

struct GuardRun<'a, T, W> {
    guard: Guard<'a, T>,
    write: W,
    first_indexes: Vec<usize>,
    outcomes: Vec<Option<Outcome>>,
    takeovers: Vec<u8>,
    reporter: CallReporter,
}

/// The items of one round, by what the oracle said of them.
#[derive(Default)]
struct Round {
    /// Each with whether this reservation holds it, or may.
    to_write: Vec<(usize, bool)>,
    pending: Vec<usize>,
    /// With their originals' receipts.
    duplicates: Vec<(usize, String)>,
    /// The first request that failed, and how many items got no verdict.
    failure: Option<Error>,
    unchecked: usize,
}

/// How much longer a run waits for other writers, and how long it pauses next.
struct Backoff {
    started: Instant,
    wait: Duration,
    pause: Duration,
}

impl Backoff {
    fn start(wait: Duration) -> Self {
        Self { started: Instant::now(), wait, pause: FIRST_PAUSE }
    }

    fn left(&self) -> Duration {
        self.wait.saturating_sub(self.started.elapsed())
    }

    async fn pause(&mut self) {
        sleep(jittered(self.pause).min(self.left())).await;
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
    }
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
        self.client.validate_window()?;
        validate_lease(self.lease)?;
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
            first_indexes: first_indexes(&guard.keys),
            outcomes: vec![None; guard.items.len()],
            takeovers: vec![0; guard.items.len()],
            reporter: CallReporter::new(&guard.client.reporter),
            guard,
        }
    }

    async fn run(mut self) -> Result<Vec<Outcome>, Error> {
        let indexes = (0..self.guard.items.len()).collect();
        if self.guard.writes_once {
            self.write_once(indexes).await?;
        } else {
            self.write_as_won(indexes).await?;
        }
        Ok((0..self.outcomes.len()).map(|index| self.outcome(index)).collect())
    }

    /// Writes and settles what it is granted before it waits for the rest. It holds nothing while
    /// it waits, so two writers cannot wait for each other.
    async fn write_as_won(&mut self, indexes: Vec<usize>) -> Result<(), Error> {
        let mut pending = self.resolve(indexes).await?;
        let mut backoff = Backoff::start(self.guard.wait);
        while !pending.is_empty() && !backoff.left().is_zero() {
            backoff.pause().await;
            pending = self.resolve(pending).await?;
        }
        if !pending.is_empty() {
            self.give_up_waiting(pending.len())?;
            self.write(&without_holds(pending)).await?;
        }
        Ok(())
    }

    /// Writes all the items in one call, so that their order is kept. It too holds nothing while it
    /// waits: if another writer has an item, it releases its own, and later reserves them again.
    async fn write_once(&mut self, mut indexes: Vec<usize>) -> Result<(), Error> {
        let mut backoff = Backoff::start(self.guard.wait);
        let mut round = loop {
            let mut round = self.reserve(&indexes).await?;
            for (index, receipt) in mem::take(&mut round.duplicates) {
                self.outcomes[index] = Some(Outcome::new(Status::Duplicate, receipt));
            }
            if round.pending.is_empty() || backoff.left().is_zero() {
                break round;
            }
            self.release(&round).await;
            self.wait_until_free(&round.pending, &mut backoff).await;
            indexes = round.to_write.iter().map(|&(index, _)| index).chain(round.pending).collect();
            indexes.sort_unstable();
        };
        if let Some(failure) = &round.failure {
            self.guard.notify(GuardEvent::Unchecked { count: round.unchecked, failure });
        }
        if !round.pending.is_empty()
            && let Err(failure) = self.give_up_waiting(round.pending.len())
        {
            self.release(&round).await;
            return Err(failure);
        }
        round.to_write.extend(without_holds(round.pending));
        round.to_write.sort_unstable();
        self.write(&round.to_write).await
    }

    /// Returns once no other writer holds any of the items, a check fails, or the wait runs out.
    async fn wait_until_free(&mut self, indexes: &[usize], backoff: &mut Backoff) {
        let (_, requests) = self.guard.requests(indexes);
        let mut count = indexes.len();
        while count > 0 && !backoff.left().is_zero() {
            self.guard.notify(GuardEvent::Waiting { count, waited: backoff.started.elapsed() });
            backoff.pause().await;
            let client = &self.guard.client;
            let checks = join_all(requests.iter().map(|it| client.check(&it.user, &it.items)));
            let found = checks.await.into_iter().flatten().flat_map(|found| found.decisions);
            count = found.filter(|decision| decision.verdict == Verdict::Pending).count();
        }
    }

    /// Does all that needs no waiting, and gives the items that others hold.
    async fn resolve(&mut self, mut indexes: Vec<usize>) -> Result<Vec<usize>, Error> {
        let mut pending = Vec::new();
        while !indexes.is_empty() {
            let round = self.reserve(&indexes).await?;
            self.write(&round.to_write).await?;
            pending.extend(round.pending);
            indexes = self.verify(round.duplicates).await?;
        }
        pending.sort_unstable();
        Ok(pending)
    }

    /// Fails only if the client is strict. A caller who gets an error or is cancelled writes
    /// nothing, so whatever may have been granted is then released.
    async fn reserve(&mut self, indexes: &[usize]) -> Result<Round, Error> {
        let (groups, requests) = self.guard.requests(indexes);
        let client = &self.guard.client;
        let undo = Undo::new(client, &requests, UndoBy::Release);
        let replies = join_all(requests.iter().map(|it| client.reserve_parts(it))).await;
        let failure = replies.iter().find_map(|it| it.failure.as_ref()).map(Error::copy);
        match &failure {
            Some(failure)
                if client.strict && replies.iter().any(PartialAnswers::may_hold_items) =>
            {
                undo.run_after(failure).await;
            }
            _ => undo.dismiss(),
        }
        match failure {
            Some(failure) if client.strict => return Err(failure),
            Some(ref failure) => self.reporter.fail_open("keeping items unchecked", failure),
            None => {}
        }
        let mut round = Round { failure, ..Round::default() };
        for (group, reply) in groups.into_iter().zip(replies) {
            let is_in_doubt = reply.failure.as_ref().is_some_and(Error::may_have_applied);
            for (index, answer) in group.into_iter().zip(reply.answers) {
                round.add(index, self.first_indexes[index] == index, answer, is_in_doubt);
            }
        }
        Ok(round)
    }

    async fn release(&mut self, round: &Round) {
        let held: Vec<_> = round.to_write.iter().filter(|it| it.1).map(|it| it.0).collect();
        let (_, requests) = self.guard.requests(&held);
        Undo::new(&self.guard.client, &requests, UndoBy::Release).run().await;
    }

    /// Accepts the duplicates whose originals exist, and gives the items to reserve again.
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
        // Only a guard of one user has an `exists` check.
        if let Some(request) = self.guard.requests(&dead).1.pop() {
            let forget = self.guard.client.forget_if(&request.user, &request.items, &dead_receipts);
            if let Err(failure) = forget.await {
                self.fail_open(failure)?;
                unverified.append(&mut dead);
                unverified.sort_unstable();
            }
        }
        self.write(&without_holds(unverified)).await?;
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

    /// Runs the caller's write on items, each given with whether it is held.
    async fn write(&mut self, items: &[(usize, bool)]) -> Result<(), Error> {
        if items.is_empty() {
            return Ok(());
        }
        let results = Arc::new(WriteResults::new(items.len()));
        let claims = items.iter().enumerate().map(|(slot, &(index, _))| Claim {
            item: &self.guard.items[index],
            place: index,
            slot,
            results: results.clone(),
        });
        let claims = claims.collect();
        let keepers = self.spawn_keepers(items, &results);

        let result = (self.write)(claims).await;
        match &result {
            Ok(()) => results.settle_rest(Status::Written),
            Err(failure) if failure.is_sure => results.settle_rest(Status::NotWritten),
            Err(_) => {}
        }
        // All are stopped before any is awaited, so that their commits share requests.
        let tasks: Vec<_> = keepers.into_iter().map(LeaseKeeperHandle::stop).collect();
        for task in tasks {
            if let Ok(Some(failure)) = task.await {
                self.guard.notify(GuardEvent::NotSettled { failure: &failure });
            }
        }
        for (slot, &(index, _)) in items.iter().enumerate() {
            self.outcomes[index] = results.get(slot);
        }
        result.map_err(|failure| Error::write_failed(failure.source))
    }

    fn spawn_keepers(
        &self,
        items: &[(usize, bool)],
        results: &Arc<WriteResults>,
    ) -> Vec<LeaseKeeperHandle> {
        let mut held = vec![Vec::new(); self.guard.users.len()];
        for (slot, &(index, is_held)) in items.iter().enumerate() {
            let (user, hash) = &self.guard.keys[index];
            if is_held {
                held[*user].push((slot, hash.clone()));
            }
        }
        let users = self.guard.users.iter().zip(held).filter(|(_, held)| !held.is_empty());
        let keepers = users.map(|(user, held)| LeaseKeeper {
            client: self.guard.client.clone(),
            user: user.clone(),
            reservation_id: self.guard.reservation_id.clone(),
            lease: self.guard.lease,
            renewed_at: Instant::now(),
            held,
            results: results.clone(),
            reporter: self.reporter.clone(),
        });
        keepers.map(LeaseKeeper::spawn).collect()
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

    fn give_up_waiting(&mut self, count: usize) -> Result<(), Error> {
        self.guard.notify(GuardEvent::WaitRanOut { count });
        let cause = format!("another writer still holds {count} items after {:?}", self.guard.wait);
        self.fail_open(Error::new(ErrorKind::StillPending, cause))
    }

    fn fail_open(&self, failure: Error) -> Result<(), Error> {
        if self.guard.client.strict {
            return Err(failure);
        }
        self.reporter.fail_open("writing without a hold", &failure);
        Ok(())
    }
}

impl Round {
    /// With `is_in_doubt`, the request failed and may still have been granted the item.
    fn add(&mut self, index: usize, is_first: bool, answer: Option<Answer>, is_in_doubt: bool) {
        self.unchecked += usize::from(answer.is_none());
        match answer {
            // Shadow mode also keeps items that it has not granted.
            Some(answer) if answer.keep => {
                self.to_write.push((index, is_first && answer.is_granted()));
            }
            _ if !is_first => {}
            Some(Answer { verdict: Verdict::Pending, .. }) => self.pending.push(index),
            Some(Answer { verdict: Verdict::Duplicate, original, .. }) => {
                let receipt = original.map(|original| original.receipt).unwrap_or_default();
                self.duplicates.push((index, receipt));
            }
            Some(_) => self.to_write.push((index, false)),
            None => self.to_write.push((index, is_in_doubt)),
        }
    }
}

fn without_holds(indexes: Vec<usize>) -> Vec<(usize, bool)> {
    indexes.into_iter().map(|index| (index, false)).collect()
}
