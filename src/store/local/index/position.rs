//! Where an entry is among its user's buckets.

/// A bucket's number and a slot in it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Position(u32);

impl Position {
    const SLOT_BITS: u32 = 7;
    const SLOT_MASK: u32 = (1 << Self::SLOT_BITS) - 1;
    pub const MAX_BUCKETS: usize = 1 << (u32::BITS - Self::SLOT_BITS);

    pub fn new(bucket: usize, slot: usize) -> Self {
        assert!(
            bucket < Self::MAX_BUCKETS && slot < Self::SLOT_MASK as usize,
            "a position must fit"
        );
        Self((bucket << Self::SLOT_BITS | slot) as u32)
    }

    pub fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    pub fn bits(self) -> u32 {
        self.0
    }

    /// The low bits that hold any position in this bucket or an earlier one.
    pub fn mask(self) -> u32 {
        u32::MAX >> (self.0 | Self::SLOT_MASK).leading_zeros()
    }

    pub fn bucket(self) -> usize {
        (self.0 >> Self::SLOT_BITS) as usize
    }

    pub fn slot(self) -> usize {
        (self.0 & Self::SLOT_MASK) as usize
    }
}
