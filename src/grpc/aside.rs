//! Parses a message where that holds up no other call.

use super::budget::Charge;
use super::inbound::Message;
use crate::domain::{Reason, Result};

/// A request above this takes long enough to hash that it would hold up its thread's other calls.
const LARGE_BYTES: usize = 512 << 10;

/// The request, and its message's share of the budget.
pub async fn parse_aside_if_large<T: Send + 'static>(
    message: Message,
    parse: impl FnOnce(&[u8]) -> Result<T> + Send + 'static,
) -> Result<(T, Charge)> {
    let is_large = message.bytes.len() > LARGE_BYTES;
    let parse = move || Ok((parse(&message.bytes)?, message.charge));
    if !is_large {
        return parse();
    }
    let parsed = tokio::task::spawn_blocking(parse).await;
    parsed.map_err(|error| Reason::ShuttingDown.because(error.to_string()))?
}
