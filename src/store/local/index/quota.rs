//! Counts what the index holds, and refuses growth past the limits.

use std::ops::{AddAssign, Sub, SubAssign};

use parking_lot::Mutex;

use super::position::Position;
use super::rules::EntryRef;
use crate::domain::{Entry, Reason, Result, Stamp};

/// How far the commits of holds may take receipts past their limit. Nobody knows a receipt's length
/// when its hold is granted, and setting 4 KiB aside for each would allow few holds.
const RECEIPT_OVERDRAFT_BYTES: u64 = 64 << 20;

/// The capacity of the index. A user is one user in one namespace.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Records and holds in all.
    pub entries: u64,
    /// Records and holds of one user.
    pub entries_per_user: u64,
    /// Users with an entry.
    pub users: u64,
    /// The length of all receipts.
    pub receipt_bytes: u64,
}

impl Limits {
    /// For an index that serves no calls.
    pub const NONE: Self = Self {
        entries: u64::MAX,
        entries_per_user: u64::MAX,
        users: u64::MAX,
        receipt_bytes: u64::MAX,
    };

    /// The highest `entries_per_user`: positions run out no sooner, even at one entry a bucket.
    pub const MAX_ENTRIES_PER_USER: u64 = Position::MAX_BUCKETS as u64;
}

/// An amount of capacity, or a change in one.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Usage {
    /// Records and holds.
    pub entries: i64,
    /// Holds alone.
    pub holds: i64,
    /// Users with an entry.
    pub users: i64,
    /// The length of all receipts.
    pub receipt_bytes: i64,
}

impl Usage {
    pub(super) fn of(found: EntryRef) -> Self {
        let receipt_bytes = found.receipt.map_or(0, |receipt| receipt.len() as i64);
        Self { entries: 1, holds: found.stamp.is_hold().into(), users: 0, receipt_bytes }
    }

    /// That of `count` entries with no receipts.
    pub(super) fn of_keys(count: usize, stamp: Stamp) -> Self {
        let entries = count as i64;
        Self { entries, holds: entries * i64::from(stamp.is_hold()), ..Self::default() }
    }

    pub(super) fn of_entry(entry: &Entry) -> Self {
        Self::of(EntryRef { stamp: entry.stamp, receipt: entry.receipt.as_deref() })
    }

    /// What the index as a whole gains when one user's usage goes from `before` to this.
    pub(super) fn since(self, before: Self) -> Self {
        Self { users: i64::from(self.entries > 0) - i64::from(before.entries > 0), ..self - before }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.entries += other.entries;
        self.holds += other.holds;
        self.users += other.users;
        self.receipt_bytes += other.receipt_bytes;
    }
}

impl Sub for Usage {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            entries: self.entries - other.entries,
            holds: self.holds - other.holds,
            users: self.users - other.users,
            receipt_bytes: self.receipt_bytes - other.receipt_bytes,
        }
    }
}

impl SubAssign for Usage {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

pub struct Quota {
    pub limits: Limits,
    used: Mutex<Usage>,
}

impl Quota {
    pub fn new(limits: Limits) -> Self {
        Self { limits, used: Mutex::default() }
    }

    pub fn used(&self) -> Usage {
        *self.used.lock()
    }

    /// Records a change in one user's usage, whatever the limits say.
    pub fn record(&self, before: Usage, after: Usage) {
        let mut used = self.used.lock();
        *used += after.since(before);
        assert!(
            used.entries >= used.holds && used.holds >= 0 && used.receipt_bytes >= 0,
            "{used:?}"
        );
    }

    /// Records a change in one user's usage, unless something grows past its limit.
    pub fn charge(&self, before: Usage, after: Usage) -> Result<()> {
        let growth = after.since(before);
        let limits = &self.limits;
        let mut used = self.used.lock();
        if growth.holds > 0 && used.receipt_bytes as u64 >= limits.receipt_bytes {
            return Err(Reason::ReceiptBytesLimit.because(format!(
                "no new holds are granted: receipts take {} bytes, and \
                 --max-receipt-bytes is {}",
                used.receipt_bytes, limits.receipt_bytes
            )));
        }
        let overdraft = if growth.holds < 0 { RECEIPT_OVERDRAFT_BYTES } else { 0 };
        #[rustfmt::skip]
        let checks = [
            (before.entries, growth.entries, limits.entries_per_user, Reason::UserEntryLimit, "entries of this user", "--max-entries-per-user"),
            (used.entries, growth.entries, limits.entries, Reason::EntryLimit, "entries", "--max-entries"),
            (used.users, growth.users, limits.users, Reason::UserLimit, "users", "--max-users"),
            (used.receipt_bytes, growth.receipt_bytes, limits.receipt_bytes.saturating_add(overdraft), Reason::ReceiptBytesLimit, "bytes of receipts", "--max-receipt-bytes"),
        ];
        for (held, added, limit, reason, what, flag) in checks {
            if added > 0 && (held + added) as u64 > limit {
                return Err(reason.because(format!(
                    "the call would add {added} to the {held} {what}, and {flag} is {limit}"
                )));
            }
        }
        *used += growth;
        Ok(())
    }
}
