//! Checks single fields of requests. A message names the field, what it had and what is allowed,
//! but never quotes a text: a caller may have put memory text in any field, and clients log errors.

use std::fmt::Display;
use std::time::Duration;

use super::messages::{BatchCall, RawTime, Record};
use crate::domain::limits::{
    DIGEST_BYTES, MAX_BATCH_CALLS, MAX_ITEMS, MAX_ITEMS_WITH_ORIGINALS, MAX_LEASE,
    MAX_NAMESPACE_BYTES, MAX_RECEIPT_BYTES, MAX_RESERVATION_ID_BYTES, MAX_USER_BYTES,
};
use crate::domain::{
    Error, ImportedRecord, Item, Key, Owner, Reason, Receipt, Result, Scope, sha1,
};

const NANOS_PER_SECOND: i32 = 1_000_000_000;

fn at_most(field: impl Display, length: usize, limit: usize, reason: Reason) -> Result<()> {
    if length > limit {
        return Err(
            reason.because(format!("{field} has {length} bytes; at most {limit} are allowed"))
        );
    }
    Ok(())
}

pub fn user(user: &str) -> Result<()> {
    at_most("user", user.len(), MAX_USER_BYTES, Reason::UserInvalid)?;
    if user.chars().all(|char| char.is_whitespace() || char == '\u{feff}') {
        let given = if user.is_empty() { "empty" } else { "white space alone" };
        return Err(Reason::UserInvalid.because(format!(
            "user is {given}; it needs 1 to {MAX_USER_BYTES} bytes, not all white space"
        )));
    }
    Ok(())
}

fn namespace(namespace: &str) -> Result<()> {
    at_most("namespace", namespace.len(), MAX_NAMESPACE_BYTES, Reason::NamespaceTooLong)
}

/// `None` stands for all namespaces.
pub fn namespace_or_all(name: String, all_namespaces: bool) -> Result<Option<String>> {
    namespace(&name).map(|()| Some(name).filter(|_| !all_namespaces))
}

#[inline]
pub fn scope(scope: &Scope) -> Result<()> {
    user(&scope.user).and_then(|()| namespace(&scope.namespace))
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

fn duration(given: RawTime) -> Option<Duration> {
    let nanos = (0..NANOS_PER_SECOND).contains(&given.nanos).then_some(given.nanos as u32)?;
    Some(Duration::new(given.seconds.try_into().ok()?, nanos))
}

fn describe(given: RawTime) -> String {
    match given.nanos {
        0 => format!("{} s", given.seconds),
        nanos => format!("{} s and {nanos} ns", given.seconds),
    }
}

pub fn window(given: RawTime) -> Result<Duration> {
    duration(given).filter(|window| window.as_secs() >= 1).ok_or_else(|| {
        Reason::WindowInvalid
            .because(format!("window is {}; it must be at least 1 s", describe(given)))
    })
}

pub fn lease_ms(given: RawTime) -> Result<u32> {
    let lease = duration(given).filter(|lease| !lease.is_zero() && *lease <= MAX_LEASE);
    lease.map(|lease| lease.as_nanos().div_ceil(1_000_000) as u32).ok_or_else(|| {
        let given = describe(given);
        Reason::LeaseInvalid
            .because(format!("lease is {given}; it must be above 0 and at most 24 h"))
    })
}

/// Unix seconds. A time outside their range is still too old, or too far ahead, once clamped.
fn record_time(index: usize, given: Option<RawTime>) -> Result<u32> {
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
fn item_count(field: &str, count: usize, include_originals: bool) -> Result<()> {
    let (limit, condition) = match include_originals {
        true => (MAX_ITEMS_WITH_ORIGINALS, " with include_originals"),
        false => (MAX_ITEMS, ""),
    };
    if count > limit {
        return Err(Reason::TooManyItems.because(format!(
            "{field} has {count} items; at most {limit} are allowed{condition}"
        )));
    }
    Ok(())
}

#[cold]
fn bad_hash(field: impl Display, given: &str) -> Error {
    let fault = match given.chars().enumerate().find(|(_, char)| !char.is_ascii_hexdigit()) {
        Some((at, char)) => format!("{char:?} at position {at} of {}", given.chars().count()),
        None => format!("{} digits", given.len()),
    };
    Reason::HashInvalid.because(format!(
        "{field} has {fault}; a hash is 32, 40 or 64 hex digits (MD5, SHA-1 or SHA-256)"
    ))
}

fn receipt(field: impl Display, given: &str) -> Result<Option<Receipt>> {
    at_most(field, given.len(), MAX_RECEIPT_BYTES, Reason::ReceiptTooLong)?;
    Ok((!given.is_empty()).then(|| given.into()))
}

/// The key of each item, and the SHA-1 of each text.
#[inline]
pub fn keys(
    hashes: &[String],
    texts: &[String],
    digests: &[u8],
    include_originals: bool,
) -> Result<(Vec<Key>, Vec<[u8; 20]>)> {
    let lengths = [hashes.len(), texts.len(), digests.len()];
    if lengths.iter().filter(|&&length| length > 0).count() > 1 {
        let [hashes, texts, digests] = lengths;
        return Err(Reason::HashesAndTexts.because(format!(
            "the request has {hashes} hashes, {texts} texts and {digests} bytes of digests; only \
             one of the three is allowed"
        )));
    }
    let (whole_digests, stray) = digests.as_chunks::<DIGEST_BYTES>();
    if !stray.is_empty() {
        return Err(Reason::HashInvalid.because(format!(
            "digests has {} bytes; it must be whole SHA-1 digests of {DIGEST_BYTES} bytes each",
            digests.len()
        )));
    }
    item_count("hashes", hashes.len(), include_originals)?;
    item_count("texts", texts.len(), include_originals)?;
    item_count("digests", whole_digests.len(), include_originals)?;
    let mut keys = Vec::with_capacity(hashes.len() + texts.len() + whole_digests.len());
    keys.extend(whole_digests.iter().map(|digest| Key::of_digest(digest)));
    let mut text_hashes = Vec::with_capacity(texts.len());
    for (index, hash) in hashes.iter().enumerate() {
        let key = Key::of_hex(hash.as_bytes());
        keys.push(key.ok_or_else(|| bad_hash(format_args!("hashes[{index}]"), hash))?);
    }
    for (index, text) in texts.iter().enumerate() {
        if text.is_empty() {
            return Err(Reason::TextEmpty
                .because(format!("texts[{index}] is empty; a text needs at least 1 byte")));
        }
        let digest = sha1(text.as_bytes());
        keys.push(Key::of_digest(&digest));
        text_hashes.push(digest);
    }
    Ok((keys, text_hashes))
}

/// Pairs each key with its element of `receipts`, which may be an empty list.
pub fn with_receipts(keys: Vec<Key>, field: &str, receipts: Vec<String>) -> Result<Vec<Item>> {
    if !receipts.is_empty() && receipts.len() != keys.len() {
        return Err(Reason::ReceiptCountMismatch.because(format!(
            "{field} has {} elements for {} items; give none, or one for each item",
            receipts.len(),
            keys.len()
        )));
    }
    let item = |(index, key)| {
        let given = receipts.get(index).map_or("", String::as_str);
        Ok(Item { key, receipt: receipt(format_args!("{field}[{index}]"), given)? })
    };
    keys.into_iter().enumerate().map(item).collect()
}

pub fn records(records: Vec<Record>) -> Result<Vec<ImportedRecord>> {
    item_count("records", records.len(), false)?;
    let record = |(index, given): (usize, Record)| {
        let key = Key::of_hex(given.hash.as_bytes())
            .ok_or_else(|| bad_hash(format_args!("records[{index}].hash"), &given.hash))?;
        let time_secs = record_time(index, given.record_time)?;
        let receipt = receipt(format_args!("records[{index}].receipt"), &given.receipt)?;
        Ok(ImportedRecord { index, item: Item { key, receipt }, time_secs })
    };
    records.into_iter().enumerate().map(record).collect()
}

/// The limits on a batch as a whole.
pub fn batch(calls: &[BatchCall]) -> Result<()> {
    if calls.len() > MAX_BATCH_CALLS {
        return Err(Reason::TooManyItems.because(format!(
            "the batch has {} calls; at most {MAX_BATCH_CALLS} are allowed",
            calls.len()
        )));
    }
    let (mut count, mut with_originals) = (0, 0);
    for call in calls {
        let (items, include_originals) = match call {
            BatchCall::CheckAndReserve(request) => {
                (&request.check.items, request.check.include_originals)
            }
            BatchCall::Check(request) => (&request.items, request.include_originals),
            BatchCall::Commit(request) => (&request.items, false),
            BatchCall::Release(request) => (&request.items, false),
            BatchCall::Forget(request) => (&request.items, false),
            BatchCall::Renew(request) => (&request.items, false),
            BatchCall::Unknown => continue,
        };
        count += items.count();
        with_originals += if include_originals { items.count() } else { 0 };
    }
    item_count("the batch", count, false)?;
    item_count("the batch", with_originals, true)
}
