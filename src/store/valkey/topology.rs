//! Keeps the routes and readiness up to date, beside the calls and never in their way.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::select_ok;
use redis::cluster_routing::Slot;
use redis::{Value, cmd};
use tokio::time::{sleep, timeout};

use super::connector::Address;
use super::error::{ValkeyError, parse};
use super::node::Node;
use super::router::{Router, Routes};

/// Refreshes are this far apart at least, and without a warning from a call `IDLE_PAUSE` more.
pub const PAUSE: Duration = Duration::from_millis(100);
const IDLE_PAUSE: Duration = Duration::from_millis(400);
/// Asking several nodes at once means that one which hangs delays nothing.
const NODES_ASKED: usize = 3;
/// One error may be just a connection that was cut.
const FAILURES_UNTIL_NOT_READY: u32 = 2;
/// It writes nothing, but declares that it may, so a node that takes no writes refuses it.
const HEARTBEAT: &str = "#!lua flags=allow-oom\nreturn 1";

/// The first and last slot of a range, and its nodes with the primary first.
type SlotRange = (u16, u16, Vec<Address>);

pub struct Topology {
    router: Arc<Router>,
    /// Empty if Valkey is standalone.
    ranges: Vec<SlotRange>,
}

impl Topology {
    /// Finds out whether Valkey is a cluster, and sets the first routes.
    pub async fn discover(router: Arc<Router>) -> Result<Self, ValkeyError> {
        let seeds = router.connector.seeds.iter().map(|seed| router.node(seed)).collect();
        let is_cluster = first_success(seeds, async |seed| {
            match router.run_on(&seed, cmd("CLUSTER").arg("SLOTS").take()).await {
                Err(refusal) if refusal.code() == "ERR" => Ok(false),
                reply => reply.map(|_| true),
            }
        });
        let is_cluster = is_cluster.await?;
        let mut topology = Self { router, ranges: Vec::new() };
        topology.refresh(is_cluster).await?;
        topology.router.is_ready.store(true, Relaxed);
        Ok(topology)
    }

    pub fn is_cluster(&self) -> bool {
        !self.ranges.is_empty()
    }

    pub async fn refresh_forever(mut self) {
        let mut failures = 0;
        loop {
            sleep(PAUSE).await;
            if failures == 0 {
                let _ = timeout(IDLE_PAUSE, self.router.needs_refresh.notified()).await;
            }
            match self.refresh(self.is_cluster()).await {
                Ok(()) => failures = 0,
                Err(cause) => {
                    failures += 1;
                    if failures == FAILURES_UNTIL_NOT_READY {
                        tracing::error!(%cause, "no Valkey primary takes writes");
                    }
                }
            }
            self.router.is_ready.store(failures < FAILURES_UNTIL_NOT_READY, Relaxed);
        }
    }

    async fn refresh(&mut self, is_cluster: bool) -> Result<(), ValkeyError> {
        if is_cluster {
            self.refresh_slots().await?;
        }
        let router = &*self.router;
        let beat = async |node: Arc<Node>| {
            router.run_on(&node, cmd("EVAL").arg(HEARTBEAT).arg(0).take()).await.map(|_| node)
        };
        let primaries = router.routes.read().primaries.clone();
        let mut primary = first_success(primaries, beat).await;
        if is_cluster || primary.is_ok() {
            return primary.map(drop);
        }
        // In the list's order, so that every replica of the oracle makes the same choice.
        for seed in &router.connector.seeds {
            if !primary.as_ref().map_or_else(ValkeyError::is_permanent, |_| true) {
                primary = beat(router.node(seed)).await;
            }
        }
        *router.routes.write() = Routes { primaries: vec![primary?], slots: None };
        Ok(())
    }

    async fn refresh_slots(&mut self) -> Result<(), ValkeyError> {
        let router = &*self.router;
        let mut nodes: Vec<_> = router.nodes.lock().values().cloned().collect();
        fastrand::shuffle(&mut nodes);
        nodes.sort_by_cached_key(|node| node.is_down());
        nodes.truncate(NODES_ASKED);
        let ranges = first_success(nodes, async |node| slots_of(router, &node).await).await?;

        let members = ranges.iter().flat_map(|range| &range.2);
        let known: BTreeSet<_> = members.chain(&router.connector.seeds).collect();
        router.nodes.lock().retain(|address, _| known.contains(address));
        known.into_iter().for_each(|address| drop(router.node(address)));
        if ranges != self.ranges {
            let routes = routes_of(router, &ranges);
            *router.routes.write() = routes;
            self.ranges = ranges;
        }
        Ok(())
    }
}

async fn first_success<T, F: Future<Output = Result<T, ValkeyError>>>(
    nodes: Vec<Arc<Node>>,
    ask: impl Fn(Arc<Node>) -> F,
) -> Result<T, ValkeyError> {
    if nodes.is_empty() {
        return Err(ValkeyError::Unanswered("no node is known".into()));
    }
    let attempts: Vec<_> = nodes.into_iter().map(|node| Box::pin(ask(node))).collect();
    Ok(select_ok(attempts).await?.0)
}

/// The slots as `node` sees them, unless it is cut off from the cluster.
async fn slots_of(router: &Router, node: &Node) -> Result<Vec<SlotRange>, ValkeyError> {
    let info: String = parse(router.run_on(node, cmd("CLUSTER").arg("INFO").take()).await?)?;
    let listed: Vec<Vec<Value>> =
        parse(router.run_on(node, cmd("CLUSTER").arg("SLOTS").take()).await?)?;
    if !info.contains("cluster_state:ok") || listed.is_empty() {
        return Err(ValkeyError::Unanswered(format!(
            "{} says that the cluster is down",
            node.address
        )));
    }
    let member = |member: &Value| {
        let [host, port, ..] = member.as_sequence().unwrap_or_default() else {
            return Err(ValkeyError::unexpected_reply());
        };
        let host: Option<String> = parse(host.clone())?;
        Ok(node.address.resolve(&host.unwrap_or_default(), parse(port.clone())?))
    };
    let range = |range: Vec<Value>| match &range[..] {
        [first, last, members @ ..] if !members.is_empty() => {
            let mut members = members.iter().map(member).collect::<Result<Vec<_>, _>>()?;
            members[1..].sort();
            Ok((parse(first.clone())?, parse(last.clone())?, members))
        }
        _ => Err(ValkeyError::unexpected_reply()),
    };
    listed.into_iter().map(range).collect()
}

fn routes_of(router: &Router, ranges: &[SlotRange]) -> Routes {
    let (mut primaries, mut slots) = (Vec::<Arc<Node>>::new(), foldhash::HashMap::default());
    for (first, last, members) in ranges {
        let place = primaries.iter().position(|node| node.address == members[0]);
        let place = place.unwrap_or_else(|| {
            primaries.push(router.node(&members[0]));
            primaries.len() - 1
        });
        slots.extend((*first..=*last).filter_map(Slot::new).map(|slot| (slot, place as u16)));
    }
    Routes { primaries, slots: Some(slots) }
}
