//! Asks the processor for memory that will soon be used. Unlike a read, that waits for nothing.

/// Starts to load the first and last byte of `items[at]`, which may lie past the end.
pub fn prefetch<T>(items: &[T], at: usize) {
    let start = items.as_ptr().wrapping_add(at).cast::<i8>();
    prefetch_line(start);
    if align_of::<T>() < size_of::<T>() {
        prefetch_line(start.wrapping_add(size_of::<T>() - 1));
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
