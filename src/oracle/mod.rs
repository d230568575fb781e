//! What is the same on every store: repeats in a batch, the window's default, modes and counters.

mod batch;
mod judging;
mod replays;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use self::batch::Places;
pub use self::judging::{Judgement, Question, Questions};
use self::replays::Replays;
pub use self::replays::Traffic;
use crate::clock::Clock;
use crate::domain::{
    CommitOutcome, Error, ImportedRecord, Item, Key, Moment, Owner, Reason, Result, Scope,
    Selection, Verdict,
};
use crate::store::Store;
use crate::store::local::LocalStore;

const TOP_USERS: usize = 10;

/// How the server acts on its verdicts.
#[derive(Clone, Copy, Debug, Eq, PartialEq, clap::ValueEnum)]
pub enum Mode {
    /// Tell writers to drop duplicates
    Enforce,
    /// Judge, record and count, but tell writers to keep everything
    Shadow,
    /// Call everything new and record nothing; removals still work
    Off,
}

impl Mode {
    /// As `--mode` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Enforce => "enforce",
            Self::Shadow => "shadow",
            Self::Off => "off",
        }
    }
}

pub struct Oracle {
    /// Empty while it loads.
    store: OnceLock<Arc<dyn Store>>,
    clock: Arc<dyn Clock>,
    mode: Mode,
    window_secs: u32,
    /// Indexed by [`Verdict`].
    verdict_counts: [AtomicU64; 4],
    replays: Replays,
}

impl Oracle {
    /// An oracle that answers `STORE_LOADING` until it is given a store.
    pub fn new(mode: Mode, window_secs: u32, clock: Arc<dyn Clock>) -> Self {
        let (store, verdict_counts, replays) = Default::default();
        Self { store, clock, mode, window_secs, verdict_counts, replays }
    }

    pub fn attach(&self, store: Arc<dyn Store>) {
        self.store.get_or_init(|| store);
    }

    pub fn store(&self) -> Result<&dyn Store> {
        let loading = || Reason::StoreLoading.because("the store is still loading");
        self.store.get().map(Arc::as_ref).ok_or_else(loading)
    }

    /// The store, if it is loaded and in this process.
    pub fn local_store(&self) -> Option<&LocalStore> {
        self.store.get()?.as_local()
    }

    pub fn now_ms(&self) -> u64 {
        self.clock.now_ms()
    }

    pub fn is_ready(&self) -> bool {
        self.store.get().is_some_and(|store| store.is_ready())
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn window(&self) -> Duration {
        Duration::from_secs(self.window_secs.into())
    }

    /// How many items `CheckAndReserve` has given this verdict.
    pub fn verdict_count(&self, verdict: Verdict) -> u64 {
        self.verdict_counts[verdict as usize].load(Relaxed)
    }

    pub fn top_users(&self, selection: &Selection) -> Vec<(Scope, Traffic)> {
        self.replays.top(selection, TOP_USERS, self.clock.now_ms())
    }

    /// How many users look like writers that replay.
    pub fn replay_loop_count(&self) -> u64 {
        let users = self.replays.top(&Selection::default(), usize::MAX, self.clock.now_ms());
        users.iter().filter(|(_, traffic)| traffic.is_replay_loop()).count() as u64
    }

    pub async fn commit(
        &self,
        scope: &Scope,
        owner: Owner,
        mut items: Vec<Item>,
    ) -> Result<Vec<CommitOutcome>> {
        if self.mode == Mode::Off {
            return Ok(vec![CommitOutcome::Expired; items.len()]);
        }
        let places = Places::firsts(&mut items, |item| item.key);
        Ok(places.spread(&self.store()?.commit(scope, owner, &items).await?))
    }

    pub async fn release(
        &self,
        scope: &Scope,
        owner: Owner,
        mut keys: Vec<Key>,
    ) -> Result<Vec<bool>> {
        let places = Places::firsts(&mut keys, Key::clone);
        Ok(places.spread(&self.store()?.release(scope, owner, &keys).await?))
    }

    pub async fn forget(
        &self,
        scope: &Scope,
        mut items: Vec<Item>,
        if_receipts: bool,
    ) -> Result<Vec<bool>> {
        let places = Places::firsts(&mut items, |item| item.key);
        Ok(places.spread(&self.store()?.forget(scope, &items, if_receipts).await?))
    }

    pub async fn import(
        &self,
        scope: &Scope,
        mut records: Vec<ImportedRecord>,
    ) -> Result<Vec<bool>> {
        if self.mode == Mode::Off {
            let at = Moment { now_ms: self.clock.now_ms(), window_secs: self.window_secs };
            return Error::if_ahead(&records, at).map(|()| vec![false; records.len()]);
        }
        let take_latest = |first: &mut ImportedRecord, later: &ImportedRecord| {
            if later.time_secs > first.time_secs {
                first.clone_from(later);
            }
        };
        let places = Places::distinct(&mut records, |record| record.item.key, take_latest);
        Ok(places.spread(&self.store()?.import(scope, &records).await?))
    }
}
