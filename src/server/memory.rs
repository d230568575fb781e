//! Gives memory back to the system once the index has shrunk.

use std::sync::Arc;
use std::time::Duration;

use mimalloc::sys::mi_option_allow_thp;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::workers::Workers;
use crate::store::Store;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// New entries that fill a huge page or two.
const REGROWTH_ENTRIES: u64 = 100_000;

/// It acts whenever the index has shrunk by a quarter. The allocator would keep what a sweep frees
/// until the worker that allocated it needs more.
///
/// Huge pages make lookups faster, but a few bytes in use keep all 2 MiB of one resident. So no
/// more are made until the index grows again.
pub async fn return_memory_forever(store: Arc<dyn Store>, workers: Arc<Workers>) {
    let (mut peak, mut trough, mut pause) = (0, 0, None);
    loop {
        sleep(CHECK_INTERVAL).await;
        let entries = store.entries_in_memory();
        (peak, trough) = (entries.max(peak), entries.min(trough));
        if entries < peak / 4 * 3 {
            (peak, trough) = (entries, entries);
            pause.get_or_insert_with(HugePagePause::begin);
            workers.run_on_each(|| mimalloc::collect(false)).await;
            let _ = spawn_blocking(|| mimalloc::collect(true)).await;
        } else if entries > trough + REGROWTH_ENTRIES {
            pause = None;
        }
    }
}

/// Dropping it restores what the process was started with.
struct HugePagePause {
    allocator_setting: std::ffi::c_long,
    was_disabled: bool,
}

impl HugePagePause {
    fn begin() -> Self {
        let allocator_setting = mimalloc::option_get(mi_option_allow_thp);
        mimalloc::option_set(mi_option_allow_thp, 0);
        Self { allocator_setting, was_disabled: disable_in_kernel(true) }
    }
}

impl Drop for HugePagePause {
    fn drop(&mut self) {
        mimalloc::option_set(mi_option_allow_thp, self.allocator_setting);
        disable_in_kernel(self.was_disabled);
    }
}

/// Returns the earlier setting. Where a sandbox refuses, the server only keeps more memory.
#[cfg(target_os = "linux")]
fn disable_in_kernel(is_disabled: bool) -> bool {
    let was_disabled = rustix::thread::transparent_huge_pages_are_disabled().unwrap_or(false);
    let _ = rustix::thread::disable_transparent_huge_pages(is_disabled);
    was_disabled
}

#[cfg(not(target_os = "linux"))]
fn disable_in_kernel(_: bool) -> bool {
    false
}
