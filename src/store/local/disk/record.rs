//! Records: what logs and snapshots both hold. Each states results and not requests, so it means
//! the same whatever came before it, and is safe to apply twice.
//!
//! ```text
//! record   1 | user | namespace | run... | 0     the new states of some keys
//!          2 | user | namespace                  a user is forgotten in one namespace
//!          3 | user                              a user is forgotten in all
//! run      count 1 | state | key 16 [receipt]    `count` keys in one state
//! state    0                                     removed
//!          1 | time 4 | owner 8 | lease 4        held
//!          2 | time 4 | owner 8                  recorded, uncommitted
//!          3 | time 4 | owner 8                  committed
//!          4 | time 4                            nobody's
//! text     length 2 | UTF-8
//! ```
//!
//! A state's first byte has 128 added if each of the run's keys is followed by a receipt.

use bytes::BufMut;

use crate::domain::limits::{MAX_LEASE, MAX_NAMESPACE_BYTES, MAX_RECEIPT_BYTES, MAX_USER_BYTES};
use crate::domain::{Entry, Key, Owner, Scope, Stamp, State};
use crate::store::local::index::Change;

const CHANGES: u8 = 1;
const FORGET_IN_NAMESPACE: u8 = 2;
const FORGET_EVERYWHERE: u8 = 3;

const REMOVED: u8 = 0;
const HELD: u8 = 1;
const UNCOMMITTED: u8 = 2;
const COMMITTED: u8 = 3;
const UNOWNED: u8 = 4;
const HAS_RECEIPTS: u8 = 128;

#[derive(Debug, Eq, PartialEq)]
pub enum WalRecord {
    Changes(Scope, Vec<Change>),
    ForgetUser { user: String, namespace: Option<String> },
}

pub fn encode_changes(out: &mut Vec<u8>, scope: &Scope, changes: &[Change]) {
    begin_changes(out, scope);
    let state_of =
        |change: &Change| change.entry.as_ref().map(|entry| (entry.stamp, entry.receipt.is_some()));
    let alike = changes.chunk_by(|one, next| state_of(one) == state_of(next));
    for run in alike.flat_map(|run| run.chunks(u8::MAX.into())) {
        out.put_u8(run.len() as u8);
        match state_of(&run[0]) {
            Some((stamp, has_receipts)) => encode_stamp(out, stamp, has_receipts),
            None => out.put_u8(REMOVED),
        }
        for Change { key, entry } in run {
            out.extend_from_slice(&key.0);
            if let Some(Entry { receipt: Some(receipt), .. }) = entry {
                encode_text(out, receipt);
            }
        }
    }
    out.put_u8(0);
}

/// As `encode_changes`, for keys that have one stamp and no receipts.
pub fn encode_added(out: &mut Vec<u8>, scope: &Scope, keys: &[Key], stamp: Stamp) {
    begin_changes(out, scope);
    for run in keys.chunks(u8::MAX.into()) {
        out.put_u8(run.len() as u8);
        encode_stamp(out, stamp, false);
        run.iter().for_each(|key| out.extend_from_slice(&key.0));
    }
    out.put_u8(0);
}

pub fn encode_forget_user(out: &mut Vec<u8>, user: &str, namespace: Option<&str>) {
    out.put_u8(if namespace.is_some() { FORGET_IN_NAMESPACE } else { FORGET_EVERYWHERE });
    encode_text(out, user);
    if let Some(namespace) = namespace {
        encode_text(out, namespace);
    }
}

fn begin_changes(out: &mut Vec<u8>, scope: &Scope) {
    out.put_u8(CHANGES);
    encode_text(out, &scope.user);
    encode_text(out, &scope.namespace);
}

fn encode_stamp(out: &mut Vec<u8>, stamp: Stamp, has_receipts: bool) {
    let (state, owner, lease_ms) = match stamp.state {
        State::Held { owner, lease_ms } => (HELD, Some(owner), Some(lease_ms)),
        State::Uncommitted(owner) => (UNCOMMITTED, Some(owner), None),
        State::Committed(owner) => (COMMITTED, Some(owner), None),
        State::Unowned => (UNOWNED, None, None),
    };
    out.put_u8(if has_receipts { state | HAS_RECEIPTS } else { state });
    out.put_u32_le(stamp.time_secs);
    owner.inspect(|owner| out.extend_from_slice(&owner.0));
    lease_ms.inspect(|&lease_ms| out.put_u32_le(lease_ms));
}

fn encode_text(out: &mut Vec<u8>, text: &str) {
    assert!(text.len() <= MAX_RECEIPT_BYTES, "the log must hold nothing that a load would refuse");
    out.put_u16_le(text.len() as u16);
    out.extend_from_slice(text.as_bytes());
}

/// Takes one record off the front of `bytes`. `None` if it is not one that the encoders write.
pub fn decode(bytes: &mut &[u8]) -> Option<WalRecord> {
    let [kind] = take(bytes)?;
    let user = decode_text(bytes, MAX_USER_BYTES)?.to_owned();
    let mut namespace = || decode_text(bytes, MAX_NAMESPACE_BYTES).map(str::to_owned);
    match kind {
        CHANGES => {
            let scope = Scope { user, namespace: namespace()? };
            Some(WalRecord::Changes(scope, decode_runs(bytes)?))
        }
        FORGET_IN_NAMESPACE => Some(WalRecord::ForgetUser { user, namespace: Some(namespace()?) }),
        FORGET_EVERYWHERE => Some(WalRecord::ForgetUser { user, namespace: None }),
        _ => None,
    }
}

fn decode_runs(bytes: &mut &[u8]) -> Option<Vec<Change>> {
    let mut changes = Vec::new();
    while let [count @ 1..=u8::MAX] = take(bytes)? {
        let [state] = take(bytes)?;
        let stamp = match state {
            REMOVED => None,
            _ => Some(decode_stamp(bytes, state & !HAS_RECEIPTS)?),
        };
        for _ in 0..count {
            let key = Key(take(bytes)?);
            let receipt = match state & HAS_RECEIPTS {
                0 => None,
                _ => Some(decode_text(bytes, MAX_RECEIPT_BYTES).filter(|t| !t.is_empty())?.into()),
            };
            changes.push(Change { key, entry: stamp.map(|stamp| Entry { stamp, receipt }) });
        }
    }
    Some(changes)
}

fn decode_stamp(bytes: &mut &[u8], state: u8) -> Option<Stamp> {
    let time_secs = u32::from_le_bytes(take(bytes)?);
    let state = match state {
        HELD => {
            let (owner, lease_ms) = (Owner(take(bytes)?), u32::from_le_bytes(take(bytes)?));
            // A lease is counted from the start of its second.
            let is_possible = u128::from(lease_ms) < MAX_LEASE.as_millis() + 1000;
            is_possible.then_some(State::Held { owner, lease_ms })?
        }
        UNCOMMITTED => State::Uncommitted(Owner(take(bytes)?)),
        COMMITTED => State::Committed(Owner(take(bytes)?)),
        UNOWNED => State::Unowned,
        _ => return None,
    };
    Some(Stamp { time_secs, state })
}

fn decode_text<'a>(bytes: &mut &'a [u8], max_bytes: usize) -> Option<&'a str> {
    let length = Some(u16::from_le_bytes(take(bytes)?).into()).filter(|&n| n <= max_bytes)?;
    str::from_utf8(bytes.split_off(..length)?).ok()
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
