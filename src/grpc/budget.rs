//! Bounds the memory of calls in flight. Past the bound calls are shed, never queued.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::domain::{Reason, Result};

/// Roughly a call's future, headers and HTTP/2 state.
pub const BYTES_PER_CALL: usize = 4 << 10;
/// Roughly an item's key, finding and share of the reply.
pub const BYTES_PER_ITEM: usize = 128;
/// A charge above this may not use the last quarter, so that small calls outlast large ones.
const LARGE_BYTES: usize = 64 << 10;

pub struct Budget {
    limit_bytes: usize,
    used_bytes: AtomicUsize,
}

impl Budget {
    pub fn new(limit_bytes: usize) -> Arc<Self> {
        Arc::new(Self { limit_bytes, used_bytes: AtomicUsize::new(0) })
    }

    pub fn limit_bytes(&self) -> usize {
        self.limit_bytes
    }

    pub fn used_bytes(&self) -> usize {
        self.used_bytes.load(Relaxed)
    }

    pub fn is_half_used(&self) -> bool {
        self.used_bytes() > self.limit_bytes / 2
    }

    pub fn charge(self: &Arc<Self>, bytes: usize) -> Result<Charge> {
        let mut charge = Charge { budget: self.clone(), bytes: 0 };
        charge.grow(bytes).map(|()| charge)
    }

    /// Charges for memory that is already in use.
    pub fn force(self: &Arc<Self>, bytes: usize) -> Charge {
        self.used_bytes.fetch_add(bytes, Relaxed);
        Charge { budget: self.clone(), bytes }
    }
}

/// A share of the budget, given back on drop.
pub struct Charge {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Charge {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.take(bytes, self.bytes + bytes)
    }

    /// Grows by one more request of a group. It is large or small by its own size.
    pub fn add_request(&mut self, bytes: usize) -> Result<()> {
        self.take(bytes, bytes)
    }

    /// Grows to cover a reply. Only a large one is refused, since its call has already applied.
    pub fn cover_reply(&mut self, reply_bytes: usize) -> Result<()> {
        if reply_bytes > LARGE_BYTES {
            self.grow(reply_bytes.saturating_sub(self.bytes))?;
        }
        Ok(())
    }

    /// As `cover_reply`, for one reply of a group.
    pub fn add_reply(&mut self, reply_bytes: usize) -> Result<()> {
        if reply_bytes > LARGE_BYTES { self.add_request(reply_bytes) } else { Ok(()) }
    }

    pub fn absorb(&mut self, mut other: Self) {
        self.bytes += std::mem::take(&mut other.bytes);
    }

    fn take(&mut self, bytes: usize, request_bytes: usize) -> Result<()> {
        let Budget { limit_bytes, used_bytes } = &*self.budget;
        let room = if request_bytes > LARGE_BYTES { limit_bytes / 4 * 3 } else { *limit_bytes };
        let fits = |used: usize| Some(used + bytes).filter(|&total| total <= room);
        if used_bytes.fetch_update(Relaxed, Relaxed, fits).is_err() {
            return Err(Reason::Overloaded.because(format!(
                "the server is overloaded: calls in flight fill their {limit_bytes} bytes"
            )));
        }
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.used_bytes.fetch_sub(self.bytes, Relaxed);
    }
}

#[test]
fn a_groups_small_requests_and_replies_may_use_the_last_quarter() {
    let budget = Budget::new(4 << 20);
    let (_others, mut group) = (budget.force(3 << 20), budget.force(0));
    for _ in 0..64 {
        group.add_request(BYTES_PER_CALL).and_then(|()| group.add_reply(LARGE_BYTES)).unwrap();
    }
    assert!(group.add_request(LARGE_BYTES + 1).is_err());
    assert!(group.add_reply(LARGE_BYTES + 1).is_err());
    drop(group);
    assert_eq!(budget.used_bytes(), 3 << 20);
}
