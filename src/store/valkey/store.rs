//! Connects to Valkey, and checks that it is fit to hold entries.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::checks;
use super::config::ValkeyConfig;
use super::connector::Connector;
use super::keys::KeyNames;
use super::router::Router;
use super::topology::{self, Topology};
use crate::domain::clock::Clock;
use crate::store::Store;

const WARNING_INTERVAL: Duration = Duration::from_secs(30);

/// The entries under one prefix.
pub struct ValkeyStore {
    pub(super) router: Arc<Router>,
    pub(super) keys: KeyNames,
    pub(super) window_secs: u32,
    pub(super) max_entries_per_user: u32,
    pub(super) test_clock: Option<Arc<dyn Clock>>,
}

/// Connects, however long Valkey takes to appear. `test_clock` stands in for Valkey's own clock.
pub async fn open(
    config: ValkeyConfig,
    window_secs: u32,
    max_entries_per_user: u64,
    test_clock: Option<Arc<dyn Clock>>,
) -> Result<Arc<dyn Store>, String> {
    let store = ValkeyStore::connect(&config, window_secs, Duration::MAX).await?;
    let max_entries_per_user = max_entries_per_user.try_into().unwrap_or(u32::MAX);
    Ok(Arc::new(ValkeyStore { max_entries_per_user, test_clock, ..store }))
}

impl ValkeyStore {
    /// A store with no limit on a user's entries. Its connections live on the current runtime.
    pub async fn connect(
        config: &ValkeyConfig,
        window_secs: u32,
        timeout: Duration,
    ) -> Result<Self, String> {
        let router = Arc::new(Router::new(Connector::new(config)?));
        let keys = KeyNames::new(&config.prefix);
        let (started, mut next_warning) = (Instant::now(), Instant::now());
        let topology = loop {
            match Topology::discover(router.clone()).await {
                Ok(topology) => break topology,
                Err(cause) if cause.is_permanent() || started.elapsed() >= timeout => {
                    return Err(format!("--valkey-url: {cause}"));
                }
                Err(cause) if Instant::now() >= next_warning => {
                    checks::refuse_old_seeds(&router).await?;
                    tracing::warn!(%cause, "waiting for Valkey");
                    next_warning = Instant::now() + WARNING_INTERVAL;
                }
                Err(_) => sleep(topology::PAUSE).await,
            }
        };
        checks::check_nodes(&router, &keys, topology.is_cluster()).await?;
        let primaries = router.routes.read().primaries.len();
        tracing::info!(cluster = topology.is_cluster(), primaries, "using Valkey");
        tokio::spawn(topology.refresh_forever());
        Ok(Self { router, keys, window_secs, max_entries_per_user: u32::MAX, test_clock: None })
    }
}
