//! A simulated disk, and what runs on it.

#[cfg(test)]
mod crashes;
#[cfg(test)]
mod damage;
mod fuzz;
// The fuzz targets need none of its faults.
#[cfg_attr(not(test), allow(dead_code))]
mod simulated;
#[cfg(test)]
mod syncs;
#[cfg(test)]
mod workload;

pub use self::fuzz::{fuzz_log, fuzz_snapshot, write_fuzz_seeds};
pub use super::fs::LOCK_FILE;
