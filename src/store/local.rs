//! The store in this process: the index, with or without a disk.

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Store;
use crate::clock::Clock;
use crate::disk::Disk;
use crate::domain::{
    CommitOutcome, Finding, Findings, ImportedRecord, Item, Key, Lookup, Original, Owner, Reason,
    Reservation, Result, Scope, Selection,
};
use crate::index::{Call, Index, Journal, NoJournal};

/// Bounds the copies of receipts in answers that wait for the disk. No request's size tells of them.
const MAX_WAITING_RECEIPT_BYTES: usize = 16 << 20;

/// The index, with or without a disk.
#[derive(Clone)]
pub struct LocalStore {
    index: Arc<Index>,
    disk: Option<Arc<Disk>>,
    clock: Arc<dyn Clock>,
    receipt_room: Arc<Semaphore>,
}

impl LocalStore {
    /// `disk` must be the one that `index` was loaded from.
    pub fn new(index: Index, disk: Option<Disk>, clock: Arc<dyn Clock>) -> Self {
        let receipt_room = Arc::new(Semaphore::new(MAX_WAITING_RECEIPT_BYTES));
        Self { index: Arc::new(index), disk: disk.map(Arc::new), clock, receipt_room }
    }

    /// The index, for its figures.
    pub fn index(&self) -> &Index {
        &self.index
    }

    /// The disk, for its figures.
    pub fn disk(&self) -> Option<&Disk> {
        self.disk.as_deref()
    }

    /// Gives back the memory of what is dead. It blocks, but calls go on.
    pub fn sweep(&self) {
        self.index.sweep(&*self.clock);
    }

    /// Writes a snapshot if it is time for one. It blocks, but calls go on.
    pub fn snapshot_if_due(&self) {
        if let Some(disk) = self.disk().filter(|disk| disk.is_snapshot_due(self.clock.now_ms())) {
            disk.snapshot(&self.index, &*self.clock);
        }
    }

    /// Readies the disk for an exit at `deadline`. It blocks.
    pub fn close(&self, deadline: Instant) -> Result<(), String> {
        self.disk().map_or(Ok(()), |disk| disk.close(&self.index, &*self.clock, deadline))
    }

    fn call(&self) -> Call<'_> {
        let journal = self.disk().map_or(&NoJournal as &dyn Journal, |disk| &disk.log);
        self.index.call(self.clock.now_ms(), journal)
    }

    /// Does `work`, and holds its answer back until the log has all that it rests on.
    async fn logged<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let Some(disk) = self.disk() else { return work.await };
        disk.log.admit()?;
        let answer = work.await?;
        // Boxed, so that calls on a store with no disk need no room for a timer.
        Box::pin(disk.log.secure()).await.map(|()| answer)
    }

    async fn run<T>(&self, call: impl FnOnce(Call) -> Result<T>) -> Result<T> {
        self.logged(async { call(self.call()) }).await
    }

    /// A `reserve`, or without a reservation a `check`. Adds its receipts' share to `room`.
    fn judge_in<'a>(
        &'a self,
        call: &Call,
        lookup: &Lookup,
        reservation: Option<Reservation>,
        room: &mut Vec<SemaphorePermit<'a>>,
    ) -> Result<Findings> {
        let findings = match reservation {
            Some(reservation) => call.reserve(lookup, reservation),
            None => Ok(call.check(lookup)),
        };
        if lookup.include_originals
            && self.disk.is_some()
            && let Ok(findings) = &findings
        {
            room.push(self.room_for_receipts(findings)?);
        }
        findings
    }

    fn room_for_receipts(&self, findings: &[Finding]) -> Result<SemaphorePermit<'_>> {
        let receipt_bytes = findings.iter().map(|finding| match finding {
            Finding::Duplicate(Original { receipt: Some(receipt), .. }) => receipt.len() as u32,
            _ => 0,
        });
        self.receipt_room.try_acquire_many(receipt_bytes.sum()).map_err(|_| {
            Reason::Overloaded.because("the server is overloaded: too many receipts await the disk")
        })
    }

    /// As `run`, for work that grows with the store and would hold up this thread's other calls.
    async fn run_aside<T: Send + 'static>(
        &self,
        call: impl FnOnce(Call) -> T + Send + 'static,
    ) -> Result<T> {
        let store = self.clone();
        self.logged(async {
            let done = tokio::task::spawn_blocking(move || call(store.call())).await;
            done.map_err(|error| Reason::StoreUnavailable.because(error.to_string()))
        })
        .await
    }
}

#[async_trait]
impl Store for LocalStore {
    async fn judge(
        &self,
        lookup: &Lookup,
        reservation: Option<Reservation>,
    ) -> Result<Vec<Finding>> {
        let mut room = Vec::new();
        Ok(self.run(|call| self.judge_in(&call, lookup, reservation, &mut room)).await?.into_vec())
    }

    async fn judge_each(&self, calls: &[(Lookup, Option<Reservation>)]) -> Vec<Result<Findings>> {
        self.index.warm(calls.iter().map(|(lookup, _)| lookup));
        let mut room = Vec::new();
        let answers = self.run(|call| {
            let judge =
                |(lookup, reservation): &_| self.judge_in(&call, lookup, *reservation, &mut room);
            Ok(calls.iter().map(judge).collect())
        });
        answers.await.unwrap_or_else(|error| vec![Err(error); calls.len()])
    }

    async fn commit(
        &self,
        scope: &Scope,
        owner: Owner,
        items: &[Item],
    ) -> Result<Vec<CommitOutcome>> {
        self.run(|call| call.commit(scope, owner, items)).await
    }

    async fn release(&self, scope: &Scope, owner: Owner, keys: &[Key]) -> Result<Vec<bool>> {
        self.run(|call| call.release(scope, owner, keys)).await
    }

    async fn forget(&self, scope: &Scope, items: &[Item], if_receipts: bool) -> Result<Vec<bool>> {
        self.run(|call| call.forget(scope, items, if_receipts)).await
    }

    async fn forget_user(&self, user: &str, namespace: Option<&str>) -> Result<u64> {
        let (user, namespace) = (user.to_owned(), namespace.map(str::to_owned));
        self.run_aside(move |call| call.forget_user(&user, namespace.as_deref())).await
    }

    async fn import(&self, scope: &Scope, records: &[ImportedRecord]) -> Result<Vec<bool>> {
        self.run(|call| call.import(scope, records)).await
    }

    async fn count(&self, selection: &Selection) -> Result<u64> {
        let selection = selection.clone();
        self.run_aside(move |call| call.count(&selection)).await
    }

    fn is_ready(&self) -> bool {
        self.disk().is_none_or(|disk| disk.log.is_healthy())
    }

    fn as_local(&self) -> Option<&LocalStore> {
        Some(self)
    }
}
