//! The receipts of one bucket, end to end in one string. An allocation for each would cost more
//! than the row ids that most of them are.

use std::ops::Range;

/// Slots past the last end have no receipt, so a bucket without any allocates nothing.
#[derive(Default)]
pub struct Receipts(Option<Box<Packed>>);

#[derive(Default)]
struct Packed {
    text: String,
    ends: Vec<u32>,
}

impl Packed {
    fn range(&self, slot: usize) -> Option<Range<usize>> {
        let start = slot.checked_sub(1).map_or(Some(&0), |before| self.ends.get(before))?;
        Some(*start as usize..*self.ends.get(slot)? as usize)
    }
}

impl Receipts {
    pub fn get(&self, slot: usize) -> Option<&str> {
        let packed = self.0.as_ref()?;
        Some(&packed.text[packed.range(slot)?]).filter(|receipt| !receipt.is_empty())
    }

    pub fn set(&mut self, slot: usize, receipt: Option<&str>) {
        if receipt.is_none() && self.get(slot).is_none() {
            return;
        }
        let (packed, receipt) = (self.0.get_or_insert_default(), receipt.unwrap_or_default());
        let length = packed.text.len();
        if packed.ends.len() <= slot {
            packed.ends.resize(slot + 1, length as u32);
        }
        if length + receipt.len() > packed.text.capacity() {
            packed.text.reserve_exact(receipt.len().max(length / 8));
        }
        let old = packed.range(slot).unwrap_or_default();
        for end in &mut packed.ends[slot..] {
            *end = *end - old.len() as u32 + receipt.len() as u32;
        }
        packed.text.replace_range(old, receipt);
    }

    /// Drops one slot's receipt, and gives that slot the receipt of the `last`.
    pub fn swap_remove(&mut self, slot: usize, last: usize) {
        let moved = self.get(last).filter(|_| slot != last).map(String::from);
        self.set(last, None);
        self.set(slot, moved.as_deref());
        match &mut self.0 {
            Some(packed) if packed.text.is_empty() => self.0 = None,
            Some(packed) if packed.text.len() < packed.text.capacity() / 2 => {
                packed.text.shrink_to_fit();
            }
            _ => {}
        }
    }
}
