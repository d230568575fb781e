//! Cuts a request's body into gRPC messages.
//!
//! tonic's own decoder cannot do what is needed here: charge a message to the budget before it is
//! read, give up on one that is half sent, and pass over a refused one to the next on the stream.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout_at};

use super::budget::{BYTES_PER_CALL, Budget, Charge};
use super::incoming::Incoming;
use super::wire::malformed;
use crate::domain::limits::MAX_REQUEST_BYTES;
use crate::domain::{Reason, Result};

/// A compression flag and a big-endian length.
pub const PREFIX_BYTES: usize = 5;

/// An encoded request, and its share of the budget.
pub struct Message {
    pub bytes: Bytes,
    pub charge: Charge,
}

pub struct Inbound {
    body: Incoming,
    budget: Arc<Budget>,
    /// Received, and not yet cut.
    chunk: Bytes,
    /// What is left of a refused message.
    bytes_to_skip: usize,
    request_timeout: Duration,
    /// When the current wait must end. Set only once there is a wait, since reading the time costs.
    deadline: Option<Instant>,
}

impl Inbound {
    pub fn new(body: Incoming, budget: Arc<Budget>, request_timeout: Duration) -> Self {
        Self {
            body,
            budget,
            chunk: Bytes::new(),
            bytes_to_skip: 0,
            request_timeout,
            deadline: None,
        }
    }

    /// The one message of a unary call.
    pub async fn only(&mut self) -> Result<Message> {
        if !self.fill(self.request_timeout).await? {
            return Err(malformed("it has no message"));
        }
        let message = match self.split_whole(&self.chunk).map(|(message, _)| message.len()) {
            Some(length) => {
                let charge = self.budget.charge(BYTES_PER_CALL + length)?;
                self.chunk.advance(PREFIX_BYTES);
                Message { bytes: self.chunk.split_to(length), charge }
            }
            None => Box::pin(self.piece_together()).await??,
        };
        if self.fill(self.request_timeout).await? {
            return Err(malformed("it has more than one message"));
        }
        Ok(message)
    }

    /// Shows `visit` up to `limit` messages that have come whole, uncharged. Those lie in one chunk
    /// of at most 16 KiB. It stops at a message that must be refused.
    pub fn for_each_at_hand(&mut self, limit: usize, mut visit: impl FnMut(&[u8])) {
        let mut rest = &self.chunk[..];
        for _ in 0..limit {
            let Some((message, after)) = self.split_whole(rest) else { break };
            visit(message);
            rest = after;
        }
        self.chunk.advance(self.chunk.len() - rest.len());
    }

    pub fn has_unread(&self) -> bool {
        !self.chunk.is_empty()
    }

    /// The uncompressed message at the front of `bytes` if all of it is there, and what follows.
    fn split_whole<'a>(&self, bytes: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        let (&prefix, rest) = bytes.split_first_chunk().filter(|_| self.bytes_to_skip == 0)?;
        rest.split_at_checked(length_in(prefix)).filter(|_| prefix[0] == 0)
    }

    /// The next message, or why it is refused. The outer error ends the call.
    pub async fn next(&mut self, idle_timeout: Duration) -> Result<Option<Result<Message>>> {
        self.deadline = None;
        let bytes_to_skip = std::mem::take(&mut self.bytes_to_skip);
        self.read(bytes_to_skip, |_| ()).await?;
        self.deadline = None;
        if !self.fill(idle_timeout).await? {
            return Ok(None);
        }
        self.piece_together().await.map(Some)
    }

    /// Reads a message that has begun to arrive.
    async fn piece_together(&mut self) -> Result<Result<Message>> {
        self.deadline = None;
        let (mut prefix, mut filled) = ([0; PREFIX_BYTES], 0);
        self.read(PREFIX_BYTES, |part| {
            prefix[filled..][..part.len()].copy_from_slice(part);
            filled += part.len();
        })
        .await?;
        let length = length_in(prefix);
        match self.admit(prefix) {
            Ok(charge) => Ok(Ok(Message { bytes: self.take(length).await?, charge })),
            Err(refusal) => {
                self.bytes_to_skip = length;
                Ok(Err(refusal))
            }
        }
    }

    fn admit(&self, prefix: [u8; PREFIX_BYTES]) -> Result<Charge> {
        let (is_compressed, length) = (prefix[0] != 0, length_in(prefix));
        if is_compressed {
            return Err(malformed("it is compressed, and only the identity encoding is served"));
        }
        if length > MAX_REQUEST_BYTES {
            return Err(Reason::RequestTooLarge.because(format!(
                "the request has {length} bytes; at most {MAX_REQUEST_BYTES} (16 MiB) are allowed"
            )));
        }
        self.budget.charge(BYTES_PER_CALL + length)
    }

    async fn take(&mut self, length: usize) -> Result<Bytes> {
        if self.chunk.len() >= length {
            return Ok(self.chunk.split_to(length));
        }
        let mut bytes = Vec::with_capacity(length);
        self.read(length, |part| bytes.extend_from_slice(part)).await?;
        Ok(bytes.into())
    }

    async fn read(&mut self, mut length: usize, mut sink: impl FnMut(&[u8])) -> Result<()> {
        while length > 0 {
            if !self.fill(self.request_timeout).await? {
                return Err(malformed("it ends in the middle of a message"));
            }
            let available = length.min(self.chunk.len());
            sink(&self.chunk[..available]);
            self.chunk.advance(available);
            length -= available;
        }
        Ok(())
    }

    /// Waits until there are bytes to cut. False at the end of the body.
    async fn fill(&mut self, timeout: Duration) -> Result<bool> {
        while self.chunk.is_empty() {
            let frame = match futures_util::poll!(self.body.frame()) {
                std::task::Poll::Ready(frame) => frame,
                std::task::Poll::Pending => {
                    let deadline = *self.deadline.get_or_insert_with(|| Instant::now() + timeout);
                    Box::pin(timeout_at(deadline, self.body.frame())).await.map_err(|_| {
                        let timeout = humantime::format_duration(timeout);
                        Reason::RequestTimeout
                            .because(format!("no whole request came in {timeout}"))
                    })?
                }
            };
            let Some(frame) = frame else { return Ok(false) };
            let cut_off =
                |error| Reason::RequestTimeout.because(format!("the request broke off: {error}"));
            self.chunk = frame.map_err(cut_off)?.into_data().unwrap_or_default();
        }
        Ok(true)
    }
}

fn length_in([_, length @ ..]: [u8; PREFIX_BYTES]) -> usize {
    u32::from_be_bytes(length) as usize
}
