//! The state machine of one entry. Each function takes the entry as it counts now (`None` if
//! absent) and gives the answer and what to store.

use crate::domain::{
    CommitOutcome, Entry, Finding, ImportedRecord, Item, Lookup, Moment, Original, Owner, Phase,
    Receipt, Reservation, Stamp,
};

/// A stored entry, borrowed.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub stamp: Stamp,
    pub receipt: Option<&'a str>,
}

impl Found<'_> {
    pub fn as_of(self, at: Moment) -> Option<Self> {
        self.stamp.as_of(at).map(|stamp| Self { stamp, ..self })
    }

    pub fn to_entry(self) -> Entry {
        Entry { stamp: self.stamp, receipt: self.receipt.map(Receipt::from) }
    }

    /// Whether `caller` was granted this entry and has not committed it.
    fn is_open_to(self, caller: Owner) -> bool {
        matches!(self.stamp.phase, Phase::Held { owner, .. } | Phase::Uncommitted(owner) if owner == caller)
    }
}

/// What to do with the entry.
///
/// Removals answer `Remove` for an absent entry too. It may only seem absent, and come back when
/// the clock steps or a restart widens the window.
pub enum Action {
    Keep,
    Put(Entry),
    Remove,
}

pub fn check(found: Option<Found>, lookup: &Lookup, at: Moment) -> Finding {
    match found {
        Some(found) if found.stamp.is_hold() => Finding::Pending,
        Some(found) if at.now_ms < found.stamp.end_ms(lookup.window_secs) => {
            let receipt = found.receipt.filter(|_| lookup.include_originals).map(Receipt::from);
            Finding::Duplicate(Original { time_secs: found.stamp.time_secs, receipt })
        }
        _ => Finding::New,
    }
}

/// The stamp that a reservation puts on what it is granted.
pub fn granted(Reservation { owner, lease_ms }: Reservation, at: Moment) -> Stamp {
    let phase = lease_ms.map_or(Phase::Uncommitted(owner), |lease_ms| Phase::Held {
        owner,
        lease_ms: (at.now_ms % 1000) as u32 + lease_ms,
    });
    Stamp { time_secs: at.now_secs(), phase }
}

pub fn reserve(
    found: Option<Found>,
    lookup: &Lookup,
    reservation: Reservation,
    at: Moment,
) -> (Finding, Action) {
    let Reservation { owner, lease_ms } = reservation;
    let grant = || Action::Put(Entry { stamp: granted(reservation, at), receipt: None });
    if let Some(own) = found.filter(|found| found.is_open_to(owner)) {
        let renews = own.stamp.is_hold() && lease_ms.is_some();
        return (Finding::New, if renews { grant() } else { Action::Keep });
    }
    match check(found, lookup, at) {
        Finding::New => (Finding::New, grant()),
        taken => (taken, Action::Keep),
    }
}

pub fn commit(
    found: Option<Found>,
    item: &Item,
    owner: Owner,
    at: Moment,
) -> (CommitOutcome, Action) {
    let phase = Phase::Committed(owner);
    match found {
        None => (CommitOutcome::Expired, Action::Keep),
        Some(found) if found.is_open_to(owner) => {
            let stamp = Stamp { time_secs: at.now_secs(), phase };
            (CommitOutcome::Committed, Action::Put(Entry { stamp, receipt: item.receipt.clone() }))
        }
        Some(found) if found.stamp.phase == phase => (CommitOutcome::Committed, Action::Keep),
        Some(_) => (CommitOutcome::Lost, Action::Keep),
    }
}

pub fn release(found: Option<Found>, owner: Owner) -> (bool, Action) {
    remove_if(found, |found| found.is_open_to(owner))
}

pub fn forget(found: Option<Found>, item: &Item, if_receipts: bool) -> (bool, Action) {
    remove_if(found, |found| {
        !if_receipts || (found.receipt.is_some() && found.receipt == item.receipt.as_deref())
    })
}

fn remove_if(found: Option<Found>, matches: impl Fn(Found) -> bool) -> (bool, Action) {
    match found {
        Some(found) if !matches(found) => (false, Action::Keep),
        _ => (found.is_some(), Action::Remove),
    }
}

pub fn import(found: Option<Found>, record: &ImportedRecord, at: Moment) -> (bool, Action) {
    let phase = match found.map(|found| found.stamp) {
        None => Phase::Settled,
        // A committed record keeps its owner, who may yet repeat the commit.
        Some(Stamp { time_secs, phase: phase @ (Phase::Committed(_) | Phase::Settled) })
            if time_secs < record.time_secs =>
        {
            phase
        }
        Some(_) => return (false, Action::Keep),
    };
    let stamp = Stamp { time_secs: record.time_secs, phase };
    if stamp.as_of(at).is_none() {
        return (false, Action::Keep);
    }
    (true, Action::Put(Entry { stamp, receipt: record.item.receipt.clone() }))
}
