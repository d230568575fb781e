//! One gRPC connection: its handshake, its HTTP/2 limits, and when to close it.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use h2::server::{Builder, Connection};
use h2::{Ping, PingPong};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, timeout};

use super::config::Connections;
use super::exchange::{Exchange, exchange};
use super::paced::{Paced, Turn};
use super::tls::{Tls, Trust};
use crate::grpc::{Peer, Service};

const MAX_STREAMS: u32 = 256;
const MAX_HEADER_BYTES: u32 = 16 << 10;
/// What a peer may send ahead of our reading. A stalled stream leaves half for the other calls.
const CONNECTION_WINDOW_BYTES: u32 = 256 << 10;
const STREAM_WINDOW_BYTES: u32 = CONNECTION_WINDOW_BYTES / 2;
/// h2's records of unread frames. It covers one turn of [`Paced`] in the smallest requests.
const FRAME_RECORD_BYTES: usize = 768 << 10;
const SEND_BUFFER_BYTES: usize = 64 << 10;
/// Pings find peers that vanished with calls open.
const PING_INTERVAL: Duration = Duration::from_secs(60);
const PING_TIMEOUT: Duration = Duration::from_secs(20);
/// Time enough for a health check, or to be told of the overload.
const SURPLUS_LIFE: Duration = Duration::from_secs(2);

/// What every connection needs.
pub struct Endpoint {
    pub service: Arc<Service>,
    pub tls: Option<Tls>,
    pub settings: Connections,
}

impl Endpoint {
    pub async fn serve(&self, socket: std::net::TcpStream, is_surplus: bool) {
        let serving = self.shake_hands(socket, Peer::new(is_surplus));
        let life = if is_surplus { SURPLUS_LIFE } else { Duration::MAX };
        if let Ok(Err(error)) = timeout(life, serving).await {
            tracing::debug!(%error, "connection failed");
        }
    }

    async fn shake_hands(&self, socket: std::net::TcpStream, peer: Arc<Peer>) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let socket = TcpStream::from_std(socket)?;
        let Some(tls) = &self.tls else { return self.serve_http2(socket, peer, None).await };
        let (socket, trust) = self.in_time(Trust::establish(tls, socket)).await??;
        self.serve_http2(socket, peer, Some(trust)).await
    }

    /// Gives up on a handshake that takes too long, or would hold up the shutdown.
    async fn in_time<T>(&self, handshake: impl Future<Output = T>) -> io::Result<T> {
        tokio::select! {
            biased;
            result = timeout(self.settings.request_timeout, handshake) => Ok(result?),
            () = self.service.closing.cancelled() => Err(io::ErrorKind::ConnectionAborted.into()),
        }
    }

    async fn serve_http2(
        &self,
        socket: impl AsyncRead + AsyncWrite + Unpin,
        peer: Arc<Peer>,
        mut trust: Option<Trust>,
    ) -> io::Result<()> {
        let Connections { request_timeout, idle_timeout, max_connection_age, .. } = self.settings;
        let turn = Turn::default();
        let handshake = builder().handshake(Paced { socket, turn: &turn });
        let mut connection = self.in_time(handshake).await?.map_err(io::Error::other)?;
        let mut vanished = pin!(until_unanswered(connection.ping_pong()));
        // The jitter keeps clients that connected together from reconnecting together.
        let age = max_connection_age.map(|age| age.mul_f64(0.9 + fastrand::f64() / 5.0));
        let mut aged = pin!(sleep(age.unwrap_or(Duration::MAX)));
        // A token of its own, since every wake-up locks it.
        let mut closing = pin!(self.service.closing.child_token().cancelled_owned());
        let mut checks = interval_at(Instant::now() + request_timeout, request_timeout);
        checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut waiting = FuturesUnordered::new();
        let mut last_active = None;
        let mut has_said_goodbye = false;
        loop {
            tokio::select! {
                biased;
                () = &mut vanished => return Err(io::Error::other("a ping went unanswered")),
                () = &mut closing, if !has_said_goodbye => {}
                () = &mut aged, if !has_said_goodbye => {}
                now = checks.tick() => {
                    trust.as_mut().map(Trust::confirm).transpose()?;
                    if peer.was_active() {
                        last_active = Some(now);
                        continue;
                    }
                    if has_said_goodbye {
                        return Ok(());
                    }
                    if last_active.is_some_and(|then| now - then < idle_timeout) {
                        continue;
                    }
                }
                result = poll_fn(|context| {
                    turn.begin();
                    self.run_calls(&mut connection, &mut waiting, &peer, context)
                }) => return result.map_err(io::Error::other),
            }
            connection.graceful_shutdown();
            has_said_goodbye = true;
            checks.reset();
        }
    }

    /// Drives the connection until it closes. Calls that wait stay in its task, so that all which
    /// one sync sets free share a write. With a task each, each would get a write of its own.
    fn run_calls(
        &self,
        connection: &mut Connection<impl AsyncRead + AsyncWrite + Unpin, Bytes>,
        waiting: &mut FuturesUnordered<Exchange>,
        peer: &Arc<Peer>,
        context: &mut Context<'_>,
    ) -> Poll<Result<(), h2::Error>> {
        // Accepting also flushes, so replies share a write only if all are accepted first.
        let mut calls = Vec::new();
        while let Poll::Ready(accepted) = connection.poll_accept(context) {
            let Some((request, responder)) = accepted.transpose()? else {
                return Poll::Ready(Ok(()));
            };
            calls.push(exchange(self.service.clone(), peer.clone(), request, responder));
        }
        for mut call in calls {
            if (&mut call).now_or_never().is_none() {
                waiting.push(call);
            }
        }
        while let Poll::Ready(Some(_)) = waiting.poll_next_unpin(context) {}
        Poll::Pending
    }
}

async fn until_unanswered(mut pings: Option<PingPong>) {
    while let Some(pings) = &mut pings {
        sleep(PING_INTERVAL).await;
        if timeout(PING_TIMEOUT, pings.ping(Ping::opaque())).await.is_err() {
            return;
        }
    }
    std::future::pending().await
}

fn builder() -> Builder {
    let mut builder = Builder::new();
    builder
        .max_concurrent_streams(MAX_STREAMS)
        // A client whose deadlines pass during a stall cancels all its calls at once.
        .max_pending_accept_reset_streams(MAX_STREAMS as usize)
        .max_header_list_size(MAX_HEADER_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .initial_window_size(STREAM_WINDOW_BYTES)
        .data_frame_budget(FRAME_RECORD_BYTES)
        .max_send_buffer_size(SEND_BUFFER_BYTES);
    builder
}
