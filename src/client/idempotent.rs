//! Runs an operation once for a key.
//!
//! The clients of all languages store the same receipt: `v1:<SHA-256 of the payload>:r:<result>`,
//! or `v1:<the same>:x:` if the result does not fit, and is kept in parts or not at all. Those
//! whose operation can return something other than a string store `v1:<the same>:n:` for it.

use std::{fmt, slice, time::Duration};

use parking_lot::Mutex;
use ring::digest::{SHA256, digest};

use super::{
    Claim, Client, Error, ErrorKind, Guard, Status, WriteError, result_parts::ResultParts,
};
use crate::domain::limits::MAX_RECEIPT_BYTES;

/// An operation to run once, from [`Client::idempotent`].
#[must_use = "it does nothing until it is run"]
pub struct Idempotent {
    guard: Guard<'static, ()>,
    key: String,
    payload_digest: String,
}

impl Client {
    /// Prepares an operation that runs once for this key, within the window.
    ///
    /// It is strict even if the client is not. Its namespace is `idempotent`, or
    /// `<the client's>/idempotent` if the client has one.
    pub fn idempotent(&self, user: &str, key: &str, payload: impl AsRef<[u8]>) -> Idempotent {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        let namespace = format!("{}{separator}idempotent", self.namespace);
        let client = self.with_namespace(namespace).with_strict(true);
        Idempotent {
            guard: client.guard_by(user, slice::from_ref(&()), |()| key),
            key: key.to_owned(),
            payload_digest: hex::encode(digest(&SHA256, payload.as_ref())),
        }
    }
}

impl Idempotent {
    /// As [`Guard::lease`].
    pub fn lease(self, lease: Duration) -> Self {
        Self { guard: self.guard.lease(lease), ..self }
    }

    /// As [`Guard::wait`].
    pub fn wait(self, wait: Duration) -> Self {
        Self { guard: self.guard.wait(wait), ..self }
    }

    /// Keeps the key in another namespace.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.guard.client.namespace = namespace.into();
        self
    }

    /// With `false`, the operation also runs if the oracle fails or the wait runs out.
    pub fn strict(mut self, strict: bool) -> Self {
        self.guard.client.strict = strict;
        self
    }

    /// Runs the operation, or gives the first run's result, waiting for it if need be.
    ///
    /// A repeat gets [`PayloadMismatch`](ErrorKind::PayloadMismatch) if its payload differs, and
    /// [`ResultTooLarge`](ErrorKind::ResultTooLarge) if the first result had over 256 KiB. A
    /// failure is not stored, and is handled as in [`Guard::run`].
    pub async fn run<F>(self, operation: impl FnOnce() -> F) -> Result<String, Error>
    where
        F: Future<Output = Result<String, WriteError>>,
    {
        if self.key.is_empty() {
            return Err(Error::invalid("TEXT_EMPTY", "the idempotency key is empty".into()));
        }
        let main = self.guard.requests(&[0]).1.remove(0);
        let parts = &ResultParts::new(self.guard.client.clone(), main, &self.key);
        let (mut operation, own_result) = (Some(operation), Mutex::new(String::new()));
        let (payload_digest, result_slot) = (&self.payload_digest, &own_result);
        let outcomes = self.guard.run(move |claims| {
            // A guard hands out each item at most once.
            let started = operation.take().map(|operation| operation());
            async move {
                if let (Some(started), Some(claim)) = (started, claims.into_iter().next()) {
                    let result = started.await?;
                    store(claim, parts, payload_digest, &result).await;
                    *result_slot.lock() = result;
                }
                Ok(())
            }
        });
        let duplicate = outcomes.await?.pop().filter(|outcome| outcome.status == Status::Duplicate);
        match duplicate {
            Some(duplicate) => replay(parts, payload_digest, &duplicate.receipt).await,
            None => Ok(own_result.into_inner()),
        }
    }
}

impl fmt::Debug for Idempotent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Leaves out the key, which may be a memory's text.
        formatter.debug_struct("Idempotent").field("guard", &self.guard).finish_non_exhaustive()
    }
}

async fn store(claim: Claim<'_, ()>, parts: &ResultParts, payload_digest: &str, result: &str) {
    let prefix = format!("v1:{payload_digest}:r:");
    if prefix.len() + result.len() <= MAX_RECEIPT_BYTES {
        return claim.commit(prefix + result);
    }
    let results = claim.results.clone();
    // The operation has run, so the key is committed even if the caller is cancelled now.
    let _commit = CommitOnDrop(Some((claim, format!("v1:{payload_digest}:x:"))));
    results.set_extra_entries(parts.prepare(result).await);
}

struct CommitOnDrop<'a>(Option<(Claim<'a, ()>, String)>);

impl Drop for CommitOnDrop<'_> {
    fn drop(&mut self) {
        if let Some((claim, receipt)) = self.0.take() {
            claim.commit(receipt);
        }
    }
}

async fn replay(parts: &ResultParts, payload_digest: &str, receipt: &str) -> Result<String, Error> {
    let (kind, message) = match parse(receipt) {
        None => (
            ErrorKind::UnknownReceipt,
            "the key's record was not left by idempotent; check the namespace",
        ),
        Some((stored_digest, _)) if stored_digest != payload_digest => {
            (ErrorKind::PayloadMismatch, "the key was first used with another payload")
        }
        Some((_, StoredResult::Inline(result))) => return Ok(result.to_owned()),
        Some((_, StoredResult::NotAString)) => {
            (ErrorKind::UnknownReceipt, "the function has already run, but returned no string")
        }
        Some((_, StoredResult::Large)) => match parts.read(receipt).await? {
            Some(result) => return Ok(result),
            None => (
                ErrorKind::ResultTooLarge,
                "the operation has already run, but its result was too large to keep",
            ),
        },
    };
    Err(Error::new(kind, message))
}

enum StoredResult<'a> {
    Inline(&'a str),
    Large,
    NotAString,
}

/// The payload's digest, and what the receipt says of the result.
fn parse(receipt: &str) -> Option<(&str, StoredResult<'_>)> {
    let (digest, rest) = receipt.strip_prefix("v1:")?.split_once(':')?;
    let is_digest =
        digest.len() == 64 && digest.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    let result = match rest {
        "x:" => StoredResult::Large,
        "n:" => StoredResult::NotAString,
        _ => StoredResult::Inline(rest.strip_prefix("r:")?),
    };
    is_digest.then_some((digest, result))
}
