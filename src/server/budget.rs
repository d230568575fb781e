//! Bounds the memory of calls in flight. Past the bound calls are shed, never queued.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::domain::{Reason, Result};

/// Roughly a call's future, headers and HTTP/2 state, with a small request.
pub const BYTES_PER_CALL: usize = 4 << 10;
/// Roughly an item's key, status and share of the reply.
pub const BYTES_PER_ITEM: usize = 128;
/// A request above this may not use the last quarter, so that small calls outlast large ones.
pub const LARGE_BYTES: usize = 64 << 10;

pub struct MemoryBudget {
    limit_bytes: usize,
    used_bytes: AtomicUsize,
}

impl MemoryBudget {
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

    pub fn try_acquire(self: &Arc<Self>, bytes: usize) -> Result<MemoryPermit> {
        let mut permit = MemoryPermit { budget: self.clone(), bytes: 0 };
        permit.grow(bytes).map(|()| permit)
    }

    /// Counts memory that is already in use, whatever the limit says.
    pub fn force(self: &Arc<Self>, bytes: usize) -> MemoryPermit {
        self.used_bytes.fetch_add(bytes, Relaxed);
        MemoryPermit { budget: self.clone(), bytes }
    }
}

/// A share of the budget, given back on drop.
pub struct MemoryPermit {
    budget: Arc<MemoryBudget>,
    bytes: usize,
}

impl MemoryPermit {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn budget(&self) -> &Arc<MemoryBudget> {
        &self.budget
    }

    /// Adds to the one request that it stands for.
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.take(bytes, self.bytes + bytes)
    }

    /// Grows to `bytes`, if it is smaller.
    pub fn grow_to(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes { self.grow(bytes - self.bytes) } else { Ok(()) }
    }

    /// Adds one more request, which is large or small by its own size.
    pub fn add_request(&mut self, bytes: usize) -> Result<()> {
        self.take(bytes, bytes)
    }

    fn take(&mut self, bytes: usize, request_bytes: usize) -> Result<()> {
        let MemoryBudget { limit_bytes, used_bytes } = &*self.budget;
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

impl Drop for MemoryPermit {
    fn drop(&mut self) {
        self.budget.used_bytes.fetch_sub(self.bytes, Relaxed);
    }
}

#[test]
fn only_small_requests_may_use_the_last_quarter() {
    let budget = MemoryBudget::new(4 << 20);
    let (_others, mut group) = (budget.force(3 << 20), budget.force(0));
    for _ in 0..64 {
        group.add_request(BYTES_PER_CALL).unwrap();
    }
    assert!(group.add_request(LARGE_BYTES + 1).is_err());
    assert!(budget.try_acquire(LARGE_BYTES).unwrap().grow(1).is_err());
    drop(group);
    assert_eq!(budget.used_bytes(), 3 << 20);
}
