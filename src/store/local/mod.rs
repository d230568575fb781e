//! The store in this process: an in-memory [`index`], with or without a [`disk`].

pub mod disk;
pub mod index;
mod metrics;
mod store;

pub use self::store::LocalStore;
