//! The Rust client, against real servers. What all the clients share is tested by the scenarios
//! in `clients/conformance`.

mod calls;
mod cancellation;
mod failing_open;
mod guard;
mod idempotent;
mod manual;
mod queue;
mod runtimes;
mod settings;
mod stream;
pub mod support;
mod vectors;
