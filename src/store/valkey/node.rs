//! The connection to one node. Commands that arrive together go out as one pipeline, in order,
//! and share one `WAIT`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use parking_lot::RwLock;
use redis::aio::MultiplexedConnection;
use redis::{Cmd, Pipeline, Value};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until};

use super::config::ValkeyConfig;
use super::connector::{Address, Connector};
use super::error::{ValkeyError, parse};
use super::script;

const MAX_QUEUED: usize = 16_384;
/// A pipeline is closed at either size, so that Valkey gets through it well within the timeout.
const BATCH_COMMANDS: usize = 256;
const BATCH_BYTES: usize = 64 << 10;
const RECONNECT_INTERVAL: Duration = Duration::from_millis(100);
/// An idle connection is tried this often, so that a call is seldom the first to find it dead.
const PING_INTERVAL: Duration = Duration::from_secs(1);

pub struct NodeCommand {
    pub cmd: Cmd,
    /// Its slot is moving to this node.
    pub is_asking: bool,
    /// Its reply is held back until replicas or the append-only file have its changes.
    pub waits: bool,
}

impl From<Cmd> for NodeCommand {
    fn from(cmd: Cmd) -> Self {
        Self { cmd, is_asking: false, waits: false }
    }
}

type Reply = Result<Value, ValkeyError>;
type Job = (NodeCommand, oneshot::Sender<Reply>);

/// Dropping it closes the connection.
pub struct Node {
    pub address: Address,
    jobs: mpsc::Sender<Job>,
    outage: Arc<RwLock<Option<ValkeyError>>>,
}

impl Node {
    pub fn start(address: Address, connector: Arc<Connector>, runtime: &Handle) -> Self {
        let ((jobs, queue), outage) = (mpsc::channel(MAX_QUEUED), Arc::default());
        let task =
            ConnectionTask { address: address.clone(), connector, outage: Arc::clone(&outage) };
        runtime.spawn(task.run(queue));
        Self { address, jobs, outage }
    }

    /// Whether the last attempt to connect failed.
    pub fn is_down(&self) -> bool {
        self.outage.read().is_some()
    }

    /// Sends the command at most once. While the node is down it fails without waiting.
    pub async fn send(&self, command: impl Into<NodeCommand>) -> Reply {
        if let Some(error) = &*self.outage.read() {
            return Err(error.clone());
        }
        let (sender, receiver) = oneshot::channel();
        self.jobs.try_send((command.into(), sender)).map_err(|_| ValkeyError::QueueFull)?;
        let lost =
            |_| ValkeyError::Unanswered(format!("{}: the connection was lost", self.address));
        receiver.await.map_err(lost)?
    }
}

struct ConnectionTask {
    address: Address,
    connector: Arc<Connector>,
    outage: Arc<RwLock<Option<ValkeyError>>>,
}

impl ConnectionTask {
    async fn run(self, mut queue: mpsc::Receiver<Job>) {
        while !queue.is_closed() {
            let next_attempt = Instant::now() + RECONNECT_INTERVAL;
            match self.connect().await {
                Ok(connection) => {
                    if self.outage.write().take().is_some() {
                        tracing::info!(node = %self.address, "connected to Valkey");
                    }
                    if let Err(cause) = self.serve(connection, &mut queue).await {
                        tracing::debug!(%cause, "dropped a connection to Valkey");
                    }
                }
                Err(cause) => {
                    if self.outage.write().replace(cause.clone()).is_none() {
                        tracing::warn!(%cause, "cannot connect to Valkey");
                    }
                    while let Ok((_, reply)) = queue.try_recv() {
                        let _ = reply.send(Err(cause.clone()));
                    }
                }
            }
            sleep_until(next_attempt).await;
        }
    }

    async fn connect(&self) -> Result<MultiplexedConnection, ValkeyError> {
        let mut connection = self.connector.connect(&self.address).await?;
        let broken = |error| ValkeyError::of_connection(&self.address, &error);
        let pong = connection.send_packed_command(&redis::cmd("PING")).await.map_err(broken)?;
        match ValkeyError::check_reply(pong) {
            Err(refusal) if refusal.code() == "NOAUTH" => {
                let fault = format!("{} needs a password, and the URL has none", self.address);
                return Err(ValkeyError::Misconfigured(fault));
            }
            // As when it has `maxclients` connections.
            Err(refusal) if refusal.code() == "ERR" => {
                return Err(ValkeyError::Unanswered(format!("{}: {refusal}", self.address)));
            }
            _ => {}
        }
        // Calls that met NOSCRIPT would be sent again, and could be overtaken.
        connection.send_packed_command(&script::load()).await.map_err(broken)?;
        Ok(connection)
    }

    /// Serves until the node is dropped, or the connection must be replaced.
    async fn serve(
        &self,
        connection: MultiplexedConnection,
        queue: &mut mpsc::Receiver<Job>,
    ) -> Result<(), ValkeyError> {
        // A second pipeline keeps Valkey busy, but could not start while the first is in `WAIT`.
        let max_in_flight = if self.connector.config.waits() { 1 } else { 2 };
        let (mut in_flight, mut ending) = (FuturesOrdered::new(), Ok(()));
        while ending.is_ok() || !in_flight.is_empty() {
            let batch = tokio::select! {
                biased;
                Some(result) = in_flight.next() => {
                    ending = ending.and(result);
                    continue;
                }
                job = queue.recv(), if ending.is_ok() && in_flight.len() < max_in_flight => {
                    let Some(first) = job else { break };
                    fill_batch(first, queue)
                }
                () = sleep(PING_INTERVAL), if in_flight.is_empty() => {
                    vec![(redis::cmd("PING").into(), oneshot::channel().0)]
                }
            };
            if !batch.is_empty() {
                in_flight.push_back(self.exchange(connection.clone(), batch));
            }
        }
        ending
    }

    async fn exchange(
        &self,
        mut connection: MultiplexedConnection,
        batch: Vec<Job>,
    ) -> Result<(), ValkeyError> {
        let config = &self.connector.config;
        let mut pipeline = Pipeline::with_capacity(batch.len() + 1);
        let mut callers = Vec::with_capacity(batch.len());
        for (NodeCommand { cmd, is_asking, waits }, caller) in batch {
            if is_asking {
                pipeline.cmd("ASKING");
            }
            pipeline.add_command(cmd);
            callers.push((caller, is_asking, waits));
        }
        let any_waits = callers.iter().any(|&(_, _, waits)| waits);
        if any_waits {
            pipeline.add_command(wait_command(config));
        }
        let mut replies = match connection.send_packed_commands(&pipeline, 0, pipeline.len()).await
        {
            Ok(replies) => replies.into_iter(),
            Err(error) => {
                let error = ValkeyError::Unanswered(format!("{}: {error}", self.address));
                callers.into_iter().for_each(|(caller, ..)| drop(caller.send(Err(error.clone()))));
                return Err(error);
            }
        };
        let waited = if any_waits { check_wait_reply(config, replies.next_back()) } else { Ok(()) };
        let mut ending = Ok(());
        for (caller, is_asking, waits) in callers {
            let reply = replies.nth(is_asking.into()).ok_or_else(ValkeyError::unexpected_reply);
            let reply = match reply.and_then(ValkeyError::check_reply) {
                Ok(result) if waits => waited.clone().map(|()| result),
                // After a failover the node's name may stand for the new primary.
                Err(demoted) if demoted.code() == "READONLY" => {
                    ending = Err(demoted.clone());
                    Err(demoted)
                }
                reply => reply,
            };
            let _ = caller.send(reply);
        }
        ending
    }
}

/// Takes what is waiting, but for commands whose callers have given up.
fn fill_batch(first: Job, queue: &mut mpsc::Receiver<Job>) -> Vec<Job> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    let waiting = std::iter::once(first).chain(std::iter::from_fn(|| queue.try_recv().ok()));
    for job in waiting.filter(|(_, caller)| !caller.is_closed()) {
        let length = |word| if let redis::Arg::Simple(word) = word { <[u8]>::len(word) } else { 0 };
        bytes += job.0.cmd.args_iter().map(length).sum::<usize>();
        batch.push(job);
        if batch.len() >= BATCH_COMMANDS || bytes >= BATCH_BYTES {
            break;
        }
    }
    batch
}

/// It gives up in time for the caller to be told why.
fn wait_command(config: &ValkeyConfig) -> Cmd {
    let mut command = redis::cmd(if config.wait_aof { "WAITAOF" } else { "WAIT" });
    let local_files = config.wait_aof.then_some(1);
    let timeout_ms = config.timeout.as_millis() as u64 * 2 / 3;
    command.arg(local_files).arg(u32::from(config.wait_replicas)).arg(timeout_ms);
    command
}

fn check_wait_reply(config: &ValkeyConfig, reply: Option<Value>) -> Result<(), ValkeyError> {
    let unconfirmed = |cause| ValkeyError::Unanswered(format!("the call applied, but {cause}"));
    let reply = ValkeyError::check_reply(reply.ok_or_else(ValkeyError::unexpected_reply)?)
        .map_err(|refusal| unconfirmed(format!("waiting failed: {refusal}")))?;
    let (files, replicas): (u32, u32) =
        if config.wait_aof { parse(reply)? } else { (1, parse(reply)?) };
    let wanted = config.wait_replicas.into();
    if files == 0 {
        Err(unconfirmed("the append-only file was not synced in time".into()))
    } else if replicas < wanted {
        Err(unconfirmed(format!("{replicas} of {wanted} replicas confirmed it in time")))
    } else {
        Ok(())
    }
}
