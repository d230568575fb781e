//! Two steps around a write: reserve under a lease, write, commit.

use std::{error::Error as StdError, fmt, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};

use super::{Client, error::BoxError};

const DEFAULT_LEASE: Duration = Duration::from_secs(30);
const DEFAULT_WAIT: Duration = Duration::from_secs(60);

type Exists<'a, T> =
    Box<dyn FnMut(&'a T, String) -> BoxFuture<'a, Result<bool, BoxError>> + Send + 'a>;

/// A guarded write, from [`Client::guard`].
#[must_use = "a guard does nothing until it is run"]
pub struct Guard<'a, T> {
    pub(super) client: Client,
    pub(super) user: String,
    pub(super) items: &'a [T],
    pub(super) hashes: Vec<String>,
    pub(super) lease: Duration,
    pub(super) wait: Duration,
    pub(super) exists: Option<Exists<'a, T>>,
}

impl Client {
    /// Prepares a write of the texts that are new. A writer that fails or dies loses none of them.
    pub fn guard<'a, T: AsRef<str>>(&self, user: &str, texts: &'a [T]) -> Guard<'a, T> {
        self.guard_by(user, texts, T::as_ref)
    }

    /// [`guard`](Self::guard) for items of any type.
    pub fn guard_by<'a, T, S: AsRef<str>>(
        &self,
        user: &str,
        items: &'a [T],
        text: impl FnMut(&'a T) -> S,
    ) -> Guard<'a, T> {
        Guard {
            client: self.clone(),
            user: user.to_owned(),
            items,
            hashes: items.iter().map(text).map(|text| self.hash_of(text.as_ref())).collect(),
            lease: DEFAULT_LEASE,
            wait: DEFAULT_WAIT,
            exists: None,
        }
    }
}

impl<'a, T> Guard<'a, T> {
    /// How long a dead writer blocks its items. It is renewed while the write runs. Default: 30 s.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// How long to wait for items that another writer holds. They are then written anyway, or a
    /// strict client gets [`StillPending`](super::ErrorKind::StillPending). Default: 60 s.
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Checks that a duplicate's original is still stored, given the item and the original's
    /// receipt. If it is not, or there is no receipt, the item is written. So it is if the check
    /// fails, though a strict client gets [`ExistsFailed`](super::ErrorKind::ExistsFailed).
    pub fn exists<F>(self, mut check: impl FnMut(&'a T, String) -> F + Send + 'a) -> Self
    where
        F: Future<Output = Result<bool, Box<dyn StdError + Send + Sync>>> + Send + 'a,
    {
        let exists: Exists<'a, T> = Box::new(move |item, receipt| check(item, receipt).boxed());
        Self { exists: Some(exists), ..self }
    }
}

impl<T> fmt::Debug for Guard<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Guard")
            .field("user", &self.user)
            .field("lease", &self.lease)
            .field("wait", &self.wait)
            .finish_non_exhaustive()
    }
}
