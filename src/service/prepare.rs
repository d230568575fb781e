//! Validates and authorizes requests that name items, and turns them into calls for the store.

use std::time::Duration;

use super::messages::{CheckAndReserveRequest, CheckRequest, ItemList};
use super::permissions::Permissions;
use super::repeats::Repeats;
use super::validate;
use super::verdicts::ResponseBuilder;
use crate::domain::{Key, Query, Reason, Reserver, Result, Scope};

/// The items' scope and keys, and the SHA-1 of each text.
#[inline(always)]
pub fn scope_and_keys(
    caller: &Permissions,
    items: ItemList,
    include_originals: bool,
) -> Result<(Scope, Vec<Key>, Vec<[u8; 20]>)> {
    let ItemList { user, namespace, hashes, texts, digests } = items;
    let scope = Scope { user, namespace };
    validate::scope(&scope)?;
    caller.authorize(Some(&scope.namespace))?;
    let (keys, text_hashes) = validate::keys(&hashes, &texts, &digests, include_originals)?;
    Ok((scope, keys, text_hashes))
}

// Inlined, these build their results in place. Copying them costs as much as the work.
#[inline(always)]
pub fn check(
    caller: &Permissions,
    request: CheckRequest,
    server_window: Duration,
) -> Result<(Query, ResponseBuilder)> {
    let include_originals = request.include_originals;
    let (scope, mut keys, text_hashes) = scope_and_keys(caller, request.items, include_originals)?;
    let window = request.window.map_or(Ok(server_window), validate::window)?;
    let applied_window = (window > server_window).then_some(server_window);
    let window_secs = window.min(server_window).as_secs() as u32;
    let repeats = Repeats::remove(&mut keys, Key::clone);
    let reservation_id = String::new();
    Ok((
        Query { scope, keys, window_secs, include_originals },
        ResponseBuilder { repeats, text_hashes, applied_window, reservation_id },
    ))
}

#[inline(always)]
pub fn reserve(
    caller: &Permissions,
    request: CheckAndReserveRequest,
    server_window: Duration,
) -> Result<((Query, Reserver), ResponseBuilder)> {
    let (query, mut response) = check(caller, request.check, server_window)?;
    let id = request.reservation_id;
    response.reservation_id = if id.is_empty() { random_id()? } else { id };
    let owner = validate::owner(&response.reservation_id)?;
    let lease_ms = request.lease.map(validate::lease_ms).transpose()?;
    Ok(((query, Reserver { owner, lease_ms }), response))
}

fn random_id() -> Result<String> {
    let mut bits = [0; 16];
    getrandom::fill(&mut bits).map_err(|error| {
        Reason::StoreUnavailable.because(format!("cannot pick a reservation_id: {error}"))
    })?;
    Ok(hex::encode(bits))
}
