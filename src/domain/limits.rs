//! What one request may hold. The server enforces these, and the client splits its calls by them.

use std::time::Duration;

/// Items in a request.
pub const MAX_ITEMS: usize = 10_000;
/// Items in a request that asks for originals, so that the reply fits a stock client's 4 MiB.
pub const MAX_ITEMS_WITH_ORIGINALS: usize = 1_000;
/// The encoded size of a request.
pub const MAX_REQUEST_BYTES: usize = 16 << 20;
/// The length of a user's name.
pub const MAX_USER_BYTES: usize = 512;
/// The length of a namespace.
pub const MAX_NAMESPACE_BYTES: usize = 128;
/// The length of a reservation's id.
pub const MAX_RESERVATION_ID_BYTES: usize = 128;
/// The length of a receipt.
pub const MAX_RECEIPT_BYTES: usize = 4 << 10;
/// The longest lease.
pub const MAX_LEASE: Duration = Duration::from_secs(24 * 60 * 60);
/// Calls in a batch.
pub const MAX_BATCH_CALLS: usize = 1_000;
/// The encoded size of a response, which is the most that stock clients accept.
pub const MAX_RESPONSE_BYTES: usize = 4 << 20;
/// The length of each of a request's `digests`.
pub const DIGEST_BYTES: usize = 20;
