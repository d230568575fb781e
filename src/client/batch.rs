//! Puts calls in one request: a lone call in its own RPC, and several in a `Batch`.

use tokio::time::Instant;

use super::{
    Error,
    connection::{Connection, Stub},
    split::MAX_PART_BYTES,
};
pub(super) use crate::proto::{batch_call::Call, batch_result::Result as Reply};
use crate::{
    domain::limits::{DIGEST_BYTES, MAX_BATCH_CALLS, MAX_ITEMS},
    proto::{BatchCall, BatchRequest},
};

/// Fewer than a request may have, so that their receipts and all the other results fit one reply.
const MAX_BATCH_ORIGINALS: usize = 800;
/// The most that a `Batch` adds around a call: a tag and a length.
const CALL_OVERHEAD_BYTES: usize = 6;

/// What some calls take of a `Batch`'s limits.
#[derive(Clone, Copy, Default)]
pub(super) struct BatchSize {
    calls: usize,
    items: usize,
    originals: usize,
    bytes: usize,
}

impl BatchSize {
    pub fn of(call: &Call) -> Self {
        let (hashes, digests, wants_originals) = match call {
            Call::CheckAndReserve(it) => (&it.hashes, &it.digests, it.include_originals),
            Call::Check(it) => (&it.hashes, &it.digests, it.include_originals),
            Call::Commit(it) => (&it.hashes, &it.digests, false),
            Call::Release(it) => (&it.hashes, &it.digests, false),
            Call::Forget(it) => (&it.hashes, &it.digests, false),
            Call::Renew(it) => (&it.hashes, &it.digests, false),
        };
        let items = hashes.len() + digests.len() / DIGEST_BYTES;
        let originals = if wants_originals { items } else { 0 };
        Self { calls: 1, items, originals, bytes: call.encoded_len() + CALL_OVERHEAD_BYTES }
    }

    /// Adds a call if there is room. The first always has room, since it can go alone.
    pub fn try_add(&mut self, call: Self) -> bool {
        let sum = Self {
            calls: self.calls + call.calls,
            items: self.items + call.items,
            originals: self.originals + call.originals,
            bytes: self.bytes + call.bytes,
        };
        let fits = self.calls == 0
            || (sum.calls <= MAX_BATCH_CALLS
                && sum.items <= MAX_ITEMS
                && sum.originals <= MAX_BATCH_ORIGINALS
                && sum.bytes <= MAX_PART_BYTES);
        if fits {
            *self = sum;
        }
        fits
    }
}

/// Makes one attempt, and gives a result for each call.
pub(super) async fn attempt(
    connection: &Connection,
    deadline: Instant,
    calls: Vec<Call>,
) -> Vec<Result<Reply, Error>> {
    let calls = match <[Call; 1]>::try_from(calls) {
        Ok([call]) => return vec![attempt_alone(connection, deadline, call).await],
        Err(calls) => calls,
    };
    let count = calls.len();
    let calls = calls.into_iter().map(|call| BatchCall { call: Some(call) }).collect();
    let reply = connection.attempt(deadline, BatchRequest { calls }, |channel, request| async {
        Stub::new(channel).batch(request).await
    });
    let results = match reply.await.map(|reply| reply.results) {
        Ok(results) if results.len() == count => results,
        Ok(results) => {
            let problem = format!("it has {} results for {count} calls", results.len());
            return vec_of_errors(&Error::malformed_reply(&problem), count);
        }
        Err(error) => return vec_of_errors(&error, count),
    };
    let results = results.into_iter().map(|result| match result.result {
        Some(Reply::Error(error)) => Err(Error::from_message(&error)),
        Some(reply) => Ok(reply),
        None => Err(Error::malformed_reply("a result is empty")),
    });
    results.collect()
}

fn vec_of_errors(error: &Error, count: usize) -> Vec<Result<Reply, Error>> {
    (0..count).map(|_| Err(error.copy())).collect()
}

async fn attempt_alone(
    connection: &Connection,
    deadline: Instant,
    call: Call,
) -> Result<Reply, Error> {
    macro_rules! rpc {
        ($method:ident, $message:expr) => {
            connection.attempt(deadline, $message, |channel, request| async {
                Stub::new(channel).$method(request).await
            })
        };
    }
    Ok(match call {
        Call::CheckAndReserve(it) => Reply::CheckAndReserve(rpc!(check_and_reserve, it).await?),
        Call::Check(it) => Reply::Check(rpc!(check, it).await?),
        Call::Commit(it) => Reply::Commit(rpc!(commit, it).await?),
        Call::Release(it) => Reply::Release(rpc!(release, it).await?),
        Call::Forget(it) => Reply::Forget(rpc!(forget, it).await?),
        Call::Renew(it) => Reply::Renew(rpc!(renew, it).await?),
    })
}
