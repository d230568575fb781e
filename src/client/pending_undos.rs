//! The items that cancelled calls may have recorded, and that are being taken back.
//!
//! Dropping a future cannot wait for that. A retry that overtook it would be told that the items
//! are duplicates, so calls about them wait here instead.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Items, ReserveRequest, hash::ItemHash};

#[derive(Default)]
pub(super) struct PendingUndos {
    /// How many undos there are for each item, whatever its user.
    counts: Mutex<HashMap<ItemHash, usize>>,
    one_ended: Notify,
}

/// Marks its items until it is dropped.
pub(super) struct PendingUndo {
    all: Arc<PendingUndos>,
    hashes: Vec<ItemHash>,
}

impl PendingUndos {
    pub fn add(self: &Arc<Self>, requests: &[ReserveRequest]) -> PendingUndo {
        let hashes: Vec<_> = requests.iter().flat_map(|it| &it.items.hashes).cloned().collect();
        let mut counts = self.counts.lock();
        for hash in &hashes {
            *counts.entry(hash.clone()).or_default() += 1;
        }
        PendingUndo { all: self.clone(), hashes }
    }

    pub async fn wait_for(&self, items: &Items) {
        loop {
            let one_ended = self.one_ended.notified();
            if !self.has_any(items) {
                return;
            }
            one_ended.await;
        }
    }

    fn has_any(&self, items: &Items) -> bool {
        let counts = self.counts.lock();
        !counts.is_empty() && items.hashes.iter().any(|hash| counts.contains_key(hash))
    }
}

impl Drop for PendingUndo {
    fn drop(&mut self) {
        let mut counts = self.all.counts.lock();
        for hash in self.hashes.drain(..) {
            if let Entry::Occupied(mut count) = counts.entry(hash) {
                *count.get_mut() -= 1;
                if *count.get() == 0 {
                    count.remove();
                }
            }
        }
        self.all.one_ended.notify_waiters();
    }
}
