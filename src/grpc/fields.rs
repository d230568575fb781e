//! Checks single fields of requests. A message names the field, what it had and what is allowed,
//! but never quotes a text: a caller may have put memory text in any field, and clients log errors.

use std::fmt::Display;
use std::time::Duration;

use super::wire::{List, malformed};
use crate::domain::limits::{
    MAX_LEASE, MAX_NAMESPACE_BYTES, MAX_RECEIPT_BYTES, MAX_RESERVATION_ID_BYTES, MAX_USER_BYTES,
};
use crate::domain::{Error, Item, Key, Owner, Reason, Receipt, Result, Scope, sha1};

const NANOS_PER_SECOND: i32 = 1_000_000_000;

fn at_most(field: impl Display, length: usize, limit: usize, reason: Reason) -> Result<()> {
    if length > limit {
        return Err(
            reason.because(format!("{field} has {length} bytes; at most {limit} are allowed"))
        );
    }
    Ok(())
}

pub fn user(user: &str) -> Result<&str> {
    at_most("user", user.len(), MAX_USER_BYTES, Reason::UserInvalid)?;
    if user.chars().all(|char| char.is_whitespace() || char == '\u{feff}') {
        let given = if user.is_empty() { "empty" } else { "white space alone" };
        return Err(Reason::UserInvalid.because(format!(
            "user is {given}; it needs 1 to {MAX_USER_BYTES} bytes, not all white space"
        )));
    }
    Ok(user)
}

pub fn namespace(namespace: &str) -> Result<&str> {
    at_most("namespace", namespace.len(), MAX_NAMESPACE_BYTES, Reason::NamespaceTooLong)?;
    Ok(namespace)
}

#[inline]
pub fn scope(user_name: &str, namespace_name: &str) -> Result<Scope> {
    Ok(Scope { user: user(user_name)?.into(), namespace: namespace(namespace_name)?.into() })
}

#[inline]
pub fn owner(id: &str) -> Result<Owner> {
    at_most("reservation_id", id.len(), MAX_RESERVATION_ID_BYTES, Reason::ReservationIdTooLong)?;
    if id.is_empty() {
        return Err(Reason::ReservationIdMissing
            .because("reservation_id is empty; give the one that CheckAndReserve answered with"));
    }
    Ok(Owner::of_id(id))
}

fn duration(given: prost_types::Duration) -> Option<Duration> {
    let nanos = (0..NANOS_PER_SECOND).contains(&given.nanos).then_some(given.nanos as u32)?;
    Some(Duration::new(given.seconds.try_into().ok()?, nanos))
}

fn describe(given: prost_types::Duration) -> String {
    match given.nanos {
        0 => format!("{} s", given.seconds),
        nanos => format!("{} s and {nanos} ns", given.seconds),
    }
}

pub fn window(given: prost_types::Duration) -> Result<Duration> {
    duration(given).filter(|window| window.as_secs() >= 1).ok_or_else(|| {
        Reason::WindowInvalid
            .because(format!("window is {}; it must be at least 1 s", describe(given)))
    })
}

pub fn lease_ms(given: prost_types::Duration) -> Result<u32> {
    let lease = duration(given).filter(|lease| !lease.is_zero() && *lease <= MAX_LEASE);
    lease.map(|lease| lease.as_nanos().div_ceil(1_000_000) as u32).ok_or_else(|| {
        let given = describe(given);
        Reason::LeaseInvalid
            .because(format!("lease is {given}; it must be above 0 and at most 24 h"))
    })
}

/// Unix seconds. A time outside their range is still too old, or too far ahead, once clamped.
pub fn record_time(index: usize, given: Option<prost_types::Timestamp>) -> Result<u32> {
    let fault = match given {
        Some(time) if (0..NANOS_PER_SECOND).contains(&time.nanos) => {
            return Ok(time.seconds.clamp(0, u32::MAX.into()) as u32);
        }
        Some(time) => format!("has {} nanos; 0 to 999999999 are allowed", time.nanos),
        None => "is missing; each record needs the time at which it was written".into(),
    };
    Err(Reason::RecordTimeInvalid.because(format!("records[{index}].record_time {fault}")))
}

#[inline]
pub fn item_count(field: &str, count: usize, limit: usize, condition: &str) -> Result<()> {
    if count > limit {
        return Err(Reason::TooManyItems.because(format!(
            "{field} has {count} items; at most {limit} are allowed{condition}"
        )));
    }
    Ok(())
}

#[cold]
pub fn bad_hash(field: impl Display, given: &[u8]) -> Error {
    let Ok(given) = str::from_utf8(given) else { return not_utf8(field) };
    let fault = match given.chars().enumerate().find(|(_, char)| !char.is_ascii_hexdigit()) {
        Some((at, char)) => format!("{char:?} at position {at} of {}", given.chars().count()),
        None => format!("{} digits", given.len()),
    };
    Reason::HashInvalid.because(format!(
        "{field} has {fault}; a hash is 32, 40 or 64 hex digits (MD5, SHA-1 or SHA-256)"
    ))
}

pub fn text(field: impl Display, given: &[u8]) -> Result<&str> {
    str::from_utf8(given).map_err(|_| not_utf8(field))
}

fn not_utf8(field: impl Display) -> Error {
    malformed(format_args!("{field} is not UTF-8"))
}

pub fn receipt(field: impl Display + Copy, given: &[u8]) -> Result<Option<Receipt>> {
    at_most(field, given.len(), MAX_RECEIPT_BYTES, Reason::ReceiptTooLong)?;
    let receipt = text(field, given)?;
    Ok((!receipt.is_empty()).then(|| receipt.into()))
}

/// The items that a request names.
#[derive(Default)]
pub struct Named {
    pub keys: Vec<Key>,
    /// The SHA-1 of each text, if it named texts.
    pub digests: Vec<[u8; 20]>,
}

#[inline(always)]
pub fn named(hashes: &List, texts: &List, limit: usize, condition: &str) -> Result<Named> {
    if hashes.count > 0 && texts.count > 0 {
        return Err(Reason::HashesAndTexts.because(format!(
            "the request has {} hashes and {} texts; only one of the two is allowed",
            hashes.count, texts.count
        )));
    }
    item_count("hashes", hashes.count, limit, condition)?;
    item_count("texts", texts.count, limit, condition)?;
    let mut keys = Vec::with_capacity(hashes.count + texts.count);
    let mut digests = Vec::with_capacity(texts.count);
    for (index, hash) in hashes.elements.iter().enumerate() {
        keys.push(
            Key::of_hex(hash).ok_or_else(|| bad_hash(format_args!("hashes[{index}]"), hash))?,
        );
    }
    for (index, given) in texts.elements.iter().enumerate() {
        if text(format_args!("texts[{index}]"), given)?.is_empty() {
            return Err(Reason::TextEmpty
                .because(format!("texts[{index}] is empty; a text needs at least 1 byte")));
        }
        let digest = sha1(given);
        keys.push(Key::of_digest(&digest));
        digests.push(digest);
    }
    Ok(Named { keys, digests })
}

/// Pairs each key with its element of `receipts`, which may be an empty list.
pub fn items(keys: Vec<Key>, field: &str, receipts: List) -> Result<Vec<Item>> {
    if receipts.count != 0 && receipts.count != keys.len() {
        return Err(Reason::ReceiptCountMismatch.because(format!(
            "{field} has {} elements for {} items; give none, or one for each item",
            receipts.count,
            keys.len()
        )));
    }
    let item = |(index, key)| {
        let given = receipts.elements.get(index).copied().unwrap_or_default();
        Ok(Item { key, receipt: receipt(format_args!("{field}[{index}]"), given)? })
    };
    keys.into_iter().enumerate().map(item).collect()
}
