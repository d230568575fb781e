//! One call on the index.
//!
//! It locks its user's shard of the map, plans its changes, charges them to the quota, tells the
//! sink, and only then applies them. So it takes effect whole or not at all.

use std::sync::atomic::Ordering::Relaxed;

use smallvec::{SmallVec, smallvec};

use super::entries::{Cursor, Entries, PREFETCH_GROUP};
use super::rules::{self, Action, EntryRef};
use super::user::User;
use super::{Change, ChangeSink, Index, Usage};
use crate::domain::{
    AsOf, CommitOutcome, Error, ImportedRecord, Item, Key, KeyStatus, KeyStatuses, Owner, Query,
    Reserver, Result, Scope, ScopeFilter,
};

/// Buckets that a call may sweep to make room for itself: more than the largest request fills.
const BUCKETS_TO_MAKE_ROOM: usize = 128;

/// The index at one instant, with the sink that a call's changes go to.
pub struct Transaction<'a> {
    pub(super) index: &'a Index,
    pub(super) at: AsOf,
    pub(super) sink: &'a dyn ChangeSink,
}

/// What a call would answer and change.
struct Plan<T> {
    answers: Vec<T>,
    changes: Vec<Change>,
    usage_after: Usage,
    expired_leases: u64,
}

impl Transaction<'_> {
    /// Judges each key and changes nothing.
    pub fn check(&self, query: &Query) -> KeyStatuses {
        let user = self.index.users.get(query.scope.user.as_str());
        let entries = user.as_ref().and_then(|user| user.get(&query.scope.namespace));
        let Some(entries) = entries else { return smallvec![KeyStatus::New; query.keys.len()] };
        let judge =
            |key| rules::check(entries.get(key).and_then(|it| it.as_of(self.at)), query, self.at);
        prefetched(entries, &query.keys, |key| key).map(judge).collect()
    }

    /// Judges each key and claims the absent ones. The keys must be distinct.
    pub fn reserve(&self, query: &Query, reserver: Reserver) -> Result<KeyStatuses> {
        let Query { scope, keys, .. } = query;
        let decide =
            |found: Option<EntryRef>, _: &_| rules::reserve(found, query, reserver, self.at);
        self.index.change_entries(scope, |entries| {
            match self.reserve_absent_keys(entries, query, reserver) {
                Some(statuses) => Ok(statuses),
                None => {
                    self.update_in(entries, scope, keys, |key| key, decide).map(KeyStatuses::from)
                }
            }
        })
    }

    /// Records what `owner` was granted.
    pub fn commit(
        &self,
        scope: &Scope,
        owner: Owner,
        items: &[Item],
    ) -> Result<Vec<CommitOutcome>> {
        self.index.change_entries(scope, |entries| {
            let commit = |entries: &mut Entries, items| {
                let decide =
                    |found: Option<EntryRef>, item: &_| rules::commit(found, item, owner, self.at);
                self.update_in(entries, scope, items, key_of, decide)
            };
            let committed = commit(entries, items);
            let is_held = |item: &Item| {
                rules::is_held_by(entries.get(&item.key).and_then(|it| it.as_of(self.at)), owner)
            };
            if committed.is_ok() || !items.iter().any(is_held) {
                return committed;
            }
            // Even the overdraft is spent. A record without its receipt costs a duplicate at worst.
            self.index.commits_without_receipts.fetch_add(1, Relaxed);
            let bare: Vec<Item> =
                items.iter().map(|it| Item { key: it.key, receipt: None }).collect();
            commit(entries, &bare)
        })
    }

    /// Extends the holds that `owner` has.
    pub fn renew(
        &self,
        scope: &Scope,
        owner: Owner,
        lease_ms: u32,
        keys: &[Key],
    ) -> Result<Vec<bool>> {
        self.update(
            scope,
            keys,
            |key| key,
            |found, _| rules::renew(found, owner, lease_ms, self.at),
        )
    }

    /// Frees what `owner` was granted and has not committed.
    pub fn release(&self, scope: &Scope, owner: Owner, keys: &[Key]) -> Result<Vec<bool>> {
        self.update(scope, keys, |key| key, |found, _| rules::release(found, owner))
    }

    /// Removes entries; with `if_receipts`, only records with the item's receipt.
    pub fn forget(&self, scope: &Scope, items: &[Item], if_receipts: bool) -> Result<Vec<bool>> {
        self.update(scope, items, key_of, |found, item| rules::forget(found, item, if_receipts))
    }

    /// Backfills records, and says which were taken.
    pub fn import(&self, scope: &Scope, records: &[ImportedRecord]) -> Result<Vec<bool>> {
        Error::check_record_times(records, self.at)?;
        let decide = |found: Option<EntryRef>, record: &_| rules::import(found, record, self.at);
        self.update(scope, records, |record| &record.item.key, decide)
    }

    /// Removes a user from one namespace or all, and counts the live entries that went.
    pub fn forget_user(&self, user: &str, namespace: Option<&str>) -> u64 {
        let taken = self.index.change_user(user, |entries| {
            self.sink.forgot_user(user, namespace);
            let taken = entries.take(namespace);
            for entries in &taken {
                self.index.quota.record(entries.usage(), Usage::default());
            }
            taken
        });
        // Counting and freeing millions takes a while, so it waits until the lock is released.
        taken.into_iter().map(|entries| entries.live_count(self.at)).sum()
    }

    /// The live entries of the selected users. For all users it visits each.
    pub fn count(&self, filter: &ScopeFilter) -> u64 {
        let count = |user: &User| -> u64 {
            let selected = user.select(filter.namespace.as_deref());
            selected.map(|(_, entries)| entries.live_count(self.at)).sum()
        };
        match &filter.user {
            Some(name) => self.index.users.get(name.as_str()).map_or(0, |user| count(&user)),
            None => self.index.users.iter().map(|user| count(&user)).sum(),
        }
    }

    /// The usual reserve, in which all that changes is new keys with one stamp, and so needs no
    /// plan for each. `None`, with nothing changed, if this is not such a call or does not fit.
    fn reserve_absent_keys(
        &self,
        entries: &mut Entries,
        query: &Query,
        reserver: Reserver,
    ) -> Option<KeyStatuses> {
        let mut statuses: KeyStatuses = smallvec![KeyStatus::New; query.keys.len()];
        let mut absent = SmallVec::<[Key; 1]>::with_capacity(query.keys.len());
        for (status, key) in statuses.iter_mut().zip(prefetched(entries, &query.keys, |key| key)) {
            let Some(stored) = entries.get(key) else {
                absent.push(*key);
                continue;
            };
            match rules::reserve(stored.as_of(self.at), query, reserver, self.at) {
                (found, Action::Keep) => *status = found,
                _ => return None,
            }
        }
        if !absent.is_empty() {
            let (stamp, mut usage_after) = (rules::granted(reserver, self.at), entries.usage());
            usage_after += Usage::of_keys(absent.len(), stamp);
            self.index.quota.charge(entries.usage(), usage_after).ok()?;
            self.sink.added(&query.scope, &absent, stamp);
            entries.add(&absent, stamp, self.at.window_secs);
        }
        Some(statuses)
    }

    /// Applies `decide` to each item. Their keys must be distinct.
    fn update<I, T>(
        &self,
        scope: &Scope,
        items: &[I],
        key_of: impl Fn(&I) -> &Key,
        decide: impl Fn(Option<EntryRef>, &I) -> (T, Action),
    ) -> Result<Vec<T>> {
        self.index.change_entries(scope, |it| self.update_in(it, scope, items, key_of, decide))
    }

    fn update_in<I, T>(
        &self,
        entries: &mut Entries,
        scope: &Scope,
        items: &[I],
        key_of: impl Fn(&I) -> &Key,
        decide: impl Fn(Option<EntryRef>, &I) -> (T, Action),
    ) -> Result<Vec<T>> {
        let Self { index, at, sink } = *self;
        let mut may_sweep = entries.needs_sweep(at);
        let plan = loop {
            let plan = self.plan(entries, items, &key_of, &decide);
            if plan.changes.is_empty() {
                return Ok(plan.answers);
            }
            match index.quota.charge(entries.usage(), plan.usage_after) {
                Ok(()) => break plan,
                Err(full) if !may_sweep => return Err(full),
                Err(_) => may_sweep = false,
            }
            index.sweep_step(entries, at, &mut { Cursor::START }, BUCKETS_TO_MAKE_ROOM);
        };
        sink.changed(scope, &plan.changes);
        for Change { key, entry } in plan.changes {
            match entry {
                Some(entry) => entries.put(key, entry, at.window_secs),
                None => entries.remove(&key),
            }
        }
        assert_eq!(
            entries.usage(),
            plan.usage_after,
            "the quota must be charged for what is stored"
        );
        if plan.expired_leases > 0 {
            index.expired_leases.fetch_add(plan.expired_leases, Relaxed);
        }
        Ok(plan.answers)
    }

    fn plan<I, T>(
        &self,
        entries: &Entries,
        items: &[I],
        key_of: impl Fn(&I) -> &Key,
        decide: impl Fn(Option<EntryRef>, &I) -> (T, Action),
    ) -> Plan<T> {
        let mut plan = Plan {
            answers: Vec::with_capacity(items.len()),
            changes: Vec::with_capacity(items.len()),
            usage_after: entries.usage(),
            expired_leases: 0,
        };
        for item in prefetched(entries, items, &key_of) {
            let key = *key_of(item);
            let stored = entries.get(&key);
            let live = stored.and_then(|stored| stored.as_of(self.at));
            let (answer, action) = decide(live, item);
            plan.answers.push(answer);
            let entry = match action {
                Action::Keep => continue,
                Action::Put(entry) => Some(entry),
                Action::Remove => None,
            };
            if let Some(stored) = stored {
                plan.usage_after -= Usage::of(stored);
                plan.expired_leases += u64::from(live.is_none() && stored.stamp.is_hold());
            }
            if let Some(entry) = &entry {
                plan.usage_after += Usage::of_entry(entry);
            }
            plan.changes.push(Change { key, entry });
        }
        plan
    }
}

/// The items, each group of them after its entries were brought into the cache.
fn prefetched<'a, I>(
    entries: &Entries,
    items: &'a [I],
    key_of: impl Fn(&I) -> &Key,
) -> impl Iterator<Item = &'a I> {
    items.iter().enumerate().map(move |(at, item)| {
        if at % PREFETCH_GROUP == 0 && at + 1 < items.len() {
            Entries::prefetch_keys(items[at..].iter().map(|item| (entries, key_of(item))));
        }
        item
    })
}

fn key_of(item: &Item) -> &Key {
    &item.key
}
