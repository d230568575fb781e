//! Asks the processor for memory that will soon be used. Unlike a read, that waits for nothing.

const LINE_BYTES: usize = 64;

/// Starts to load `count` items from `first` on. They need not exist.
#[inline]
pub fn prefetch<T>(first: *const T, count: usize) {
    let (start, last_byte) = (first.cast::<i8>(), (count * size_of::<T>()).saturating_sub(1));
    (0..=last_byte / LINE_BYTES)
        .for_each(|line| prefetch_line(start.wrapping_add(line * LINE_BYTES)));
    if align_of::<T>() < LINE_BYTES {
        prefetch_line(start.wrapping_add(last_byte));
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
fn prefetch_line(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 has SSE, and a prefetch of any address neither faults nor writes.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch_line(_: *const i8) {}
