//! Where entries live.

pub mod local;
pub mod valkey;

use async_trait::async_trait;
use futures_util::future::join_all;

use crate::domain::{
    CommitOutcome, Finding, Findings, ImportedRecord, Item, Key, Lookup, Owner, Reservation,
    Result, Scope, Selection,
};

/// Each method is one whole atomic call for one user: a seam of gets and puts would bring back
/// the race that this service removes.
///
/// The keys of a call are distinct, and each answer has one element for each. Methods are called
/// from several threads, each with its own runtime, and their futures may be dropped at any point.
#[async_trait]
pub trait Store: Send + Sync {
    /// Judges each key. With a reservation it claims the absent ones; without, it changes nothing.
    async fn judge(
        &self,
        lookup: &Lookup,
        reservation: Option<Reservation>,
    ) -> Result<Vec<Finding>>;

    /// A `judge` for each call. They start in order, and each is atomic by itself.
    async fn judge_each(&self, calls: &[(Lookup, Option<Reservation>)]) -> Vec<Result<Findings>> {
        let judging = calls.iter().map(|(lookup, reservation)| self.judge(lookup, *reservation));
        join_all(judging).await.into_iter().map(|findings| findings.map(Findings::from)).collect()
    }

    /// Records what `owner` was granted.
    async fn commit(
        &self,
        scope: &Scope,
        owner: Owner,
        items: &[Item],
    ) -> Result<Vec<CommitOutcome>>;

    /// Frees what `owner` was granted and has not committed.
    async fn release(&self, scope: &Scope, owner: Owner, keys: &[Key]) -> Result<Vec<bool>>;

    /// Removes entries; with `if_receipts`, only records with the item's receipt.
    async fn forget(&self, scope: &Scope, items: &[Item], if_receipts: bool) -> Result<Vec<bool>>;

    /// Removes a user from one namespace or all, and counts the live entries that went.
    async fn forget_user(&self, user: &str, namespace: Option<&str>) -> Result<u64>;

    /// Backfills records, and says which were taken. Refuses all if one is dated ahead.
    async fn import(&self, scope: &Scope, records: &[ImportedRecord]) -> Result<Vec<bool>>;

    /// The live entries of the selected users.
    async fn count(&self, selection: &Selection) -> Result<u64>;

    /// Whether calls can be answered. It is asked often, and must not block.
    fn is_ready(&self) -> bool;

    /// The store as one in this process, which has sweeps to run and figures to report.
    fn as_local(&self) -> Option<&local::LocalStore> {
        None
    }
}
