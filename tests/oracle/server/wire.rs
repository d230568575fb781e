//! gRPC over bare HTTP/2, for what a generated client hides: half a request, an unread reply, and
//! the connection that a call is on.

use std::net::SocketAddr;

use bytes::{Buf, Bytes, BytesMut};
use dedup_oracle::testing::proto::{self, check_and_reserve_stream_response::Result as Streamed};
use h2::client::{Builder, ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use http::HeaderMap;
use prost::Message;
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::harness::PATIENCE;

pub const RESERVE: &str = "/dedup.v1.DedupService/CheckAndReserve";
pub const CHECK: &str = "/dedup.v1.DedupService/Check";
pub const STREAM: &str = "/dedup.v1.DedupService/CheckAndReserveStream";

pub async fn patiently<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("gave up waiting")
}

pub fn reserve(user: &str, texts: &[&str]) -> proto::CheckAndReserveRequest {
    let texts = texts.iter().map(ToString::to_string).collect();
    proto::CheckAndReserveRequest { user: user.into(), texts, ..Default::default() }
}

pub fn streamed(request: proto::CheckAndReserveRequest) -> Bytes {
    framed(&proto::CheckAndReserveStreamRequest { request: Some(request) }.encode_to_vec())
}

/// What goes before a message of this length.
pub fn prefix(length: usize) -> Bytes {
    [&[0][..], &(length as u32).to_be_bytes()].concat().into()
}

pub fn framed(message: &[u8]) -> Bytes {
    [&prefix(message.len()), message].concat().into()
}

/// `OK`, or a failure's `ErrorInfo` reason, or else its code.
pub fn outcome<T>(result: &Result<T, Status>) -> String {
    let Err(status) = result else { return "OK".into() };
    let reason = status.get_details_error_info().map(|info| info.reason);
    reason.unwrap_or_else(|| format!("{:?}", status.code()))
}

/// One connection. Dropping it closes the socket.
pub struct Wire {
    sender: SendRequest<Bytes>,
    driver: JoinHandle<Result<(), h2::Error>>,
    /// Sent with each call.
    pub headers: HeaderMap,
    pub method: http::Method,
}

impl Wire {
    pub async fn connect(address: SocketAddr) -> Self {
        Self::try_connect(address).await.unwrap()
    }

    pub async fn try_connect(address: SocketAddr) -> std::io::Result<Self> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        // Wide, so that a call whose reply is left unread does not stall the others.
        let handshake = Builder::new().initial_connection_window_size(1 << 30).handshake(socket);
        let (sender, connection) = handshake.await.map_err(std::io::Error::other)?;
        Ok(Self {
            sender,
            driver: tokio::spawn(connection),
            headers: HeaderMap::new(),
            method: http::Method::POST,
        })
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.headers.insert(name, value.parse().unwrap());
        self
    }

    /// The calls that the server allows at once, known after its first reply.
    pub fn stream_limit(&self) -> usize {
        self.sender.current_max_send_streams()
    }

    pub fn is_closed(&self) -> bool {
        self.driver.is_finished()
    }

    /// Sends a call's headers.
    pub fn open(&self, path: &str) -> Call {
        self.try_open(path).unwrap()
    }

    pub fn try_open(&self, path: &str) -> Result<Call, Status> {
        let request =
            http::Request::builder().method(&self.method).uri(format!("http://localhost{path}"));
        let mut request = request.header("content-type", "application/grpc").body(()).unwrap();
        request.headers_mut().extend(self.headers.clone());
        let (response, outgoing) = self.sender.clone().send_request(request, false).map_err(cut)?;
        Ok(Call { outgoing, response, body: None, received: BytesMut::new() })
    }

    /// Sends a whole call of one message.
    pub fn start(&self, path: &str, message: &impl Message) -> Call {
        let mut call = self.open(path);
        call.finish(framed(&message.encode_to_vec()));
        call
    }

    pub async fn call<M: Message + Default>(
        &self,
        path: &str,
        message: &impl Message,
    ) -> Result<M, Status> {
        let mut call = self.try_open(path)?;
        call.finish(framed(&message.encode_to_vec()));
        call.only().await
    }

    /// The `keep` flags of a `CheckAndReserve`.
    pub async fn keep(&self, texts: &[&str]) -> Result<Vec<bool>, Status> {
        let reply: proto::CheckAndReserveResponse =
            self.call(RESERVE, &reserve("ann", texts)).await?;
        Ok(reply.keep)
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

/// Dropping it cancels the call.
pub struct Call {
    pub outgoing: SendStream<Bytes>,
    response: ResponseFuture,
    body: Option<RecvStream>,
    received: BytesMut,
}

impl Call {
    /// Queues bytes. If the call has ended, its reply will say why.
    pub fn send(&mut self, bytes: Bytes) {
        let _ = self.outgoing.send_data(bytes, false);
    }

    pub fn finish(&mut self, bytes: Bytes) {
        let _ = self.outgoing.send_data(bytes, true);
    }

    pub async fn only<M: Message + Default>(&mut self) -> Result<M, Status> {
        let reply = self.next().await?.expect("OK with no reply");
        assert_eq!(self.next::<()>().await?, None);
        Ok(reply)
    }

    /// The next reply on a `CheckAndReserveStream`: its `keep` flags, or its error's reason.
    pub async fn next_streamed(&mut self) -> Result<Vec<bool>, String> {
        let reply: proto::CheckAndReserveStreamResponse = self.next().await.unwrap().unwrap();
        match reply.result.unwrap() {
            Streamed::Response(response) => Ok(response.keep),
            Streamed::Error(error) => Err(error.reason),
        }
    }

    /// The [`outcome`] of a call that has no more replies.
    pub async fn end(&mut self) -> String {
        let result = self.next::<()>().await;
        assert!(!matches!(result, Ok(Some(()))), "there is another reply");
        outcome(&result)
    }

    /// The next reply, or `None` if the call ended with OK.
    pub async fn next<M: Message + Default>(&mut self) -> Result<Option<M>, Status> {
        if self.body.is_none() {
            let (head, body) = patiently(&mut self.response).await.map_err(cut)?.into_parts();
            if !head.status.is_success() {
                return Err(Status::aborted(head.status.to_string()));
            }
            if let Some(status) = Status::from_header_map(&head.headers) {
                return Err(status);
            }
            self.body = Some(body);
        }
        let body = self.body.as_mut().unwrap();
        loop {
            if let Some(mut length) = self.received.get(1..5)
                && let end = 5 + length.get_u32() as usize
                && self.received.len() >= end
            {
                return Ok(Some(M::decode(&self.received.split_to(end)[5..]).unwrap()));
            }
            let Some(bytes) = patiently(body.data()).await.transpose().map_err(cut)? else { break };
            let _ = body.flow_control().release_capacity(bytes.len());
            self.received.extend_from_slice(&bytes);
        }
        let trailers = body.trailers().await.map_err(cut)?.expect("no trailers");
        let status = Status::from_header_map(&trailers).expect("no status");
        if status.code() == Code::Ok { Ok(None) } else { Err(status) }
    }
}

/// A call that HTTP/2 ended. The server never answers with this code.
fn cut(error: h2::Error) -> Status {
    Status::aborted(error.to_string())
}
