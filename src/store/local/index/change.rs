//! How the index reports its changes to a log.

use crate::domain::{Entry, Key, Scope, Stamp};

/// The new state of one key. It does not depend on the old, so it is safe to apply twice.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Change {
    /// The item.
    pub key: Key,
    /// `None` removes it.
    pub entry: Option<Entry>,
}

/// Told of each call's changes while its user is locked, and so in the order that they apply.
pub trait ChangeSink: Send + Sync {
    /// One call changed these keys.
    fn changed(&self, scope: &Scope, changes: &[Change]);

    /// One call gave these keys one stamp and no receipts, and changed nothing else.
    fn added(&self, scope: &Scope, keys: &[Key], stamp: Stamp);

    /// All of a user's entries went, in one namespace or in all.
    fn forgot_user(&self, user: &str, namespace: Option<&str>);
}

/// The sink of a store without a disk.
pub struct NoSink;

impl ChangeSink for NoSink {
    fn changed(&self, _: &Scope, _: &[Change]) {}

    fn added(&self, _: &Scope, _: &[Key], _: Stamp) {}

    fn forgot_user(&self, _: &str, _: Option<&str>) {}
}
