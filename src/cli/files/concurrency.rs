//! Runs the calls of many users at once.

use std::cell::Cell;
use std::future::ready;

use futures_util::{StreamExt, stream};

/// A call names one user, so a batch of many users is many calls.
const MAX_CALLS_AT_ONCE: usize = 32;

/// Makes some calls at a time. After a failure it starts no more, and waits for those under way.
pub async fn in_parallel<E>(
    calls: impl Iterator<Item = impl Future<Output = Result<(), E>>>,
) -> Result<(), E> {
    let has_failed = Cell::new(false);
    let calls = stream::iter(calls.take_while(|_| !has_failed.get()));
    let results = calls.buffer_unordered(MAX_CALLS_AT_ONCE);
    let results = results.inspect(|result| has_failed.set(has_failed.get() || result.is_err()));
    results.fold(Ok(()), |first, next| ready(first.and(next))).await
}
