//! The server process: its settings, its parts, and its life from start-up to shutdown.

mod admin;
mod config;
mod connection;
mod exchange;
mod lifecycle;
mod logging;
mod memory;
mod metrics;
mod paced;
mod setup;
mod storage;
mod tls;
mod values;
mod workers;

use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

pub use self::config::{Config, Window};
pub use self::setup::Server;

/// Serves until SIGTERM or SIGINT. An error is one line that names its cause.
pub fn run(config: Config) -> Result<(), String> {
    config.logs.start_logging();
    let runtime = control_runtime()?;
    let result = runtime.block_on(async {
        let listen_for =
            |kind| signal(kind).map_err(|error| format!("cannot catch signals: {error}"));
        let (mut terminate, mut interrupt) =
            (listen_for(SignalKind::terminate())?, listen_for(SignalKind::interrupt())?);
        // Caught, a file-size limit fails the write as a full disk does, and does not kill.
        let _file_too_large = listen_for(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;
        let stop = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        Server::set_up(config, None).await?.run(stop).await
    });
    // A load or a sweep that is still running has nothing left to save.
    runtime.shutdown_background();
    result
}

/// The runtime for all but gRPC calls: accepting, the admin port, signals and upkeep.
pub fn control_runtime() -> Result<tokio::runtime::Runtime, String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(|error| format!("cannot start a runtime: {error}"))
}
