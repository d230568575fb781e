//! What a guarded write is handed, and what it hands back.

use std::{error::Error as StdError, sync::Arc};

use parking_lot::Mutex;

use super::{error::BoxError, hash::ItemHash};

/// An item to write now.
///
/// Settling it is optional: see [`Guard::run`](super::Guard::run) for what becomes of the rest.
/// Once the write has returned, settling has no effect.
#[derive(Debug)]
pub struct Claim<'a, T> {
    pub(super) item: &'a T,
    pub(super) place: usize,
    pub(super) slot: usize,
    pub(super) results: Arc<WriteResults>,
}

impl<'a, T> Claim<'a, T> {
    /// The item.
    pub fn item(&self) -> &'a T {
        self.item
    }

    /// Where it stands among the items that were given to `guard`.
    pub fn place(&self) -> usize {
        self.place
    }

    /// Says that the item is stored. Its later duplicates get the receipt, if it fits 4 KiB.
    pub fn commit(self, receipt: impl Into<String>) {
        self.results.settle(self.slot, Outcome::new(Status::Written, receipt));
    }

    /// Says that the item is surely not stored, so that another writer may store it.
    pub fn release(self) {
        self.results.settle(self.slot, Outcome::new(Status::NotWritten, ""));
    }
}

/// What `guard` did with an item.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// Whether it was written, and if not, why.
    pub status: Status,
    /// Its own receipt, its original's or its first place's. May be empty.
    pub receipt: String,
}

impl Outcome {
    pub(super) fn new(status: Status, receipt: impl Into<String>) -> Self {
        Self { status, receipt: receipt.into() }
    }
}

/// The kinds of [`Outcome`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// This call wrote it.
    Written,
    /// An earlier call did.
    Duplicate,
    /// The same text stands earlier in this call, and is stored.
    Repeated,
    /// The write [released](Claim::release) it.
    NotWritten,
}

/// The failure of a guarded write.
///
/// `?` turns any error into an unsure one, after which the write may have landed.
#[derive(Debug)]
pub struct WriteError {
    pub(super) source: BoxError,
    pub(super) is_sure: bool,
}

impl WriteError {
    /// A failure that surely stored none of the unsettled items, such as a refused connection.
    pub fn not_written(source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self { source: source.into(), is_sure: true }
    }
}

impl<E: Into<Box<dyn StdError + Send + Sync>>> From<E> for WriteError {
    fn from(source: E) -> Self {
        Self { source: source.into(), is_sure: false }
    }
}

/// What one write has said of its items, a slot for each.
#[derive(Debug)]
pub(super) struct WriteResults {
    slots: Mutex<Vec<Option<Outcome>>>,
    /// Entries that the write reserved by itself, with their receipts.
    extra_entries: Mutex<Vec<(ItemHash, String)>>,
}

impl WriteResults {
    pub fn new(size: usize) -> Self {
        Self { slots: Mutex::new(vec![None; size]), extra_entries: Mutex::default() }
    }

    pub fn get(&self, slot: usize) -> Option<Outcome> {
        self.slots.lock()[slot].clone()
    }

    pub fn status(&self, slot: usize) -> Option<Status> {
        self.slots.lock()[slot].as_ref().map(|outcome| outcome.status)
    }

    pub fn receipt(&self, slot: usize) -> String {
        self.get(slot).map(|outcome| outcome.receipt).unwrap_or_default()
    }

    pub fn extra_entries(&self) -> Vec<(ItemHash, String)> {
        self.extra_entries.lock().clone()
    }

    /// Has these go in the same `Commit` as the next item that is written.
    pub fn set_extra_entries(&self, entries: Vec<(ItemHash, String)>) {
        *self.extra_entries.lock() = entries;
    }

    pub fn settle_rest(&self, status: Status) {
        for slot in self.slots.lock().iter_mut() {
            slot.get_or_insert_with(|| Outcome::new(status, ""));
        }
    }

    fn settle(&self, slot: usize, outcome: Outcome) {
        self.slots.lock()[slot].get_or_insert(outcome);
    }
}
