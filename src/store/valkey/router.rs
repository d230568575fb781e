//! Sends each command to the primary that has its key, and follows redirections.
//!
//! The client library's own cluster connection is not used. It sends a command again when the
//! reply is lost, and a second `Forget` could remove a newer entry. It also holds up every shard
//! while it asks one hung node for the slots, and cannot keep `WAIT` on a command's connection.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use redis::Value;
use redis::cluster_routing::Slot;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use super::connector::{Address, Connector};
use super::error::ValkeyError;
use super::node::{Node, NodeCommand};

const RETRY_PAUSE: Duration = Duration::from_millis(10);
/// A moved slot takes one redirection, and a moving one two. More mean that nodes disagree.
const PROMPT_RETRIES: u32 = 3;

/// Which node has which keys.
#[derive(Default)]
pub struct Routes {
    pub primaries: Vec<Arc<Node>>,
    /// Places in `primaries`. `None` if Valkey is standalone.
    pub slots: Option<foldhash::HashMap<Slot, u16>>,
}

pub struct Router {
    pub connector: Arc<Connector>,
    pub routes: RwLock<Routes>,
    /// Whether any primary takes writes.
    pub is_ready: AtomicBool,
    /// Told when a call finds that the routes may be wrong.
    pub needs_refresh: Notify,
    pub nodes: Mutex<HashMap<Address, Arc<Node>>>,
    runtime: Handle,
}

impl Router {
    /// Its connections run on the current runtime, whichever thread calls.
    pub fn new(connector: Connector) -> Self {
        let (routes, is_ready, needs_refresh, nodes) = Default::default();
        let (connector, runtime) = (Arc::new(connector), Handle::current());
        Self { connector, routes, is_ready, needs_refresh, nodes, runtime }
    }

    pub fn node(&self, address: &Address) -> Arc<Node> {
        let start =
            || Arc::new(Node::start(address.clone(), self.connector.clone(), &self.runtime));
        self.nodes.lock().entry(address.clone()).or_insert_with(start).clone()
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + self.connector.config.timeout
    }

    /// Runs a command on `key`'s primary. It is sent again only after a refusal, which means that
    /// it did not run. `make` is told whether the node has lacked its script.
    pub async fn run(
        &self,
        key: &str,
        deadline: Instant,
        make: impl Fn(bool) -> NodeCommand,
    ) -> Result<Value, ValkeyError> {
        let mut last_refusal = None;
        let attempts = async {
            let (mut node, mut is_asking, mut lacks_script) = (self.primary_of(key)?, false, false);
            let mut retries = 0;
            loop {
                let refusal = match node.send(NodeCommand { is_asking, ..make(lacks_script) }).await
                {
                    Err(refusal @ ValkeyError::Refused { .. }) => refusal,
                    result => return result.inspect_err(|_| self.needs_refresh.notify_one()),
                };
                if matches!(refusal.code(), "MOVED" | "READONLY" | "CLUSTERDOWN" | "LOADING") {
                    self.needs_refresh.notify_one();
                }
                match refusal.code() {
                    "NOSCRIPT" => lacks_script = true,
                    code @ ("MOVED" | "ASK") => {
                        node = self.node(&destination(&refusal, &node.address)?);
                        is_asking = code == "ASK";
                    }
                    "TRYAGAIN" | "READONLY" => {
                        last_refusal = Some(refusal);
                        sleep(RETRY_PAUSE).await;
                        (node, is_asking) = (self.primary_of(key)?, false);
                        continue;
                    }
                    _ => return Err(refusal),
                }
                retries += 1;
                if retries > PROMPT_RETRIES {
                    sleep(RETRY_PAUSE).await;
                }
            }
        };
        let result = timeout_at(deadline, attempts).await;
        result.unwrap_or_else(|_| Err(last_refusal.unwrap_or_else(|| self.timed_out())))
    }

    /// Runs a command that has no key on one node.
    pub async fn run_on(&self, node: &Node, cmd: redis::Cmd) -> Result<Value, ValkeyError> {
        timeout_at(self.deadline(), node.send(cmd)).await.map_err(|_| self.timed_out())?
    }

    fn timed_out(&self) -> ValkeyError {
        self.needs_refresh.notify_one();
        let timeout = humantime::format_duration(self.connector.config.timeout);
        ValkeyError::Unanswered(format!("no answer in {timeout} (--valkey-timeout)"))
    }

    fn primary_of(&self, key: &str) -> Result<Arc<Node>, ValkeyError> {
        let routes = self.routes.read();
        let place = routes.slots.as_ref().map_or(Some(&0), |slots| slots.get(&Slot::for_key(key)));
        (place.and_then(|&place| routes.primaries.get(usize::from(place))).cloned())
            .ok_or_else(|| ValkeyError::Unanswered("no node serves this user's slot".into()))
    }
}

/// The node in `MOVED 3999 host:6379`.
fn destination(redirection: &ValkeyError, sender: &Address) -> Result<Address, ValkeyError> {
    let text = redirection.to_string();
    let node = text.rsplit(' ').next().and_then(|node| node.rsplit_once(':'));
    node.and_then(|(host, port)| Some(sender.resolve(host, port.parse().ok()?)))
        .ok_or_else(ValkeyError::unexpected_reply)
}
