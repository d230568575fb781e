//! The client's one error type.

use std::{error::Error as StdError, fmt};

use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::proto::StreamError;

pub(super) type BoxError = Box<dyn StdError + Send + Sync>;

const CIRCUIT_OPEN: &str = "CIRCUIT_OPEN";
const SERVER_TOO_OLD: &str = "SERVER_TOO_OLD";
/// How tonic's messages start for the lost connections that it reports with no source.
const LOST_CONNECTION: [&str; 2] = ["Service was not ready", "protocol error: missing grpc-status"];

/// Why a call failed.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    reason: Option<String>,
    source: Option<BoxError>,
    /// Whatever this error says, an earlier attempt may have taken effect.
    was_retried: bool,
}

/// The kinds of [`Error`] that a caller may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The client's address, token, TLS files, window or timeout cannot be used.
    Config,
    /// The request is bad.
    InvalidArgument,
    /// The token is missing or wrong.
    Unauthenticated,
    /// The token does not allow this call.
    PermissionDenied,
    /// The call would pass one of the server's capacity limits.
    ResourceExhausted,
    /// The server is out of reach or not ready. The call may have taken effect.
    Unavailable,
    /// No answer came in time. The call may have taken effect.
    Timeout,
    /// The server failed in another way, or its reply made no sense.
    Unexpected,
    /// Another writer still held an item when the wait ran out.
    StillPending,
    /// The caller's own write failed. Its error is the [source](Error::into_source).
    WriteFailed,
    /// The caller's own `exists` check failed. Its error is the [source](Error::into_source).
    ExistsFailed,
    /// The idempotency key was first used with another payload.
    PayloadMismatch,
    /// The idempotent operation has run, and its result was too large to store.
    ResultTooLarge,
    /// The idempotency key was recorded by something other than `idempotent`, or by an operation
    /// in another language that returned no string.
    UnknownReceipt,
}

impl Error {
    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The stable name of the cause, such as `USER_ENTRY_LIMIT`, where there is one.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// The caller's own error, after [`ErrorKind::WriteFailed`] or [`ErrorKind::ExistsFailed`].
    pub fn into_source(self) -> Option<Box<dyn StdError + Send + Sync>> {
        self.source
    }

    pub(super) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), reason: None, source: None, was_retried: false }
    }

    /// A request that the client refuses as the server would.
    pub(super) fn invalid(reason: &str, message: String) -> Self {
        Self::new(ErrorKind::InvalidArgument, message).with_reason(reason)
    }

    pub(super) fn circuit_open(cause: &str) -> Self {
        let message =
            format!("the request was not sent, because the last requests failed: {cause}");
        Self::new(ErrorKind::Unavailable, message).with_reason(CIRCUIT_OPEN)
    }

    pub(super) fn malformed_reply(problem: &str) -> Self {
        let message = format!("the server's reply is malformed: {problem}");
        Self::new(ErrorKind::Unexpected, message).with_reason("REPLY_MALFORMED")
    }

    pub(super) fn wrong_reply_kind() -> Self {
        Self::malformed_reply("a result is for another kind of call")
    }

    pub(super) fn server_too_old(sign: &str) -> Self {
        let message = format!("upgrade the server, which is older than this client: {sign}");
        Self::new(ErrorKind::Unexpected, message).with_reason(SERVER_TOO_OLD)
    }

    pub(super) fn write_failed(source: BoxError) -> Self {
        Self { source: Some(source), ..Self::new(ErrorKind::WriteFailed, "the write failed") }
    }

    pub(super) fn exists_failed(source: BoxError) -> Self {
        let message = "the exists check failed";
        Self { source: Some(source), ..Self::new(ErrorKind::ExistsFailed, message) }
    }

    /// The error of one call in a `Batch` or on a stream.
    pub(super) fn from_message(error: &StreamError) -> Self {
        Self::from_server(Code::from_i32(error.code), &error.message, &error.reason)
    }

    fn from_server(code: Code, message: &str, reason: &str) -> Self {
        let message = if message.is_empty() { code.description() } else { message };
        let kind = match code {
            Code::InvalidArgument => ErrorKind::InvalidArgument,
            Code::Unauthenticated => ErrorKind::Unauthenticated,
            Code::PermissionDenied => ErrorKind::PermissionDenied,
            Code::ResourceExhausted => ErrorKind::ResourceExhausted,
            Code::DeadlineExceeded => ErrorKind::Timeout,
            Code::Unavailable => ErrorKind::Unavailable,
            Code::Unimplemented => return Self::server_too_old(message),
            _ => ErrorKind::Unexpected,
        };
        Self::new(kind, message).with_reason(reason)
    }

    pub(super) fn from_status(status: &Status, address: &str) -> Self {
        // Only a status that the transport made up has a source.
        if let Some(cause) = std::iter::successors(status.source(), |&error| error.source()).last()
        {
            if cause.is::<tonic::TimeoutExpired>() {
                return Self::timeout(address);
            }
            return Self::new(ErrorKind::Unavailable, format!("cannot reach {address}: {cause}"));
        }
        if status.code() == Code::Unknown
            && LOST_CONNECTION.iter().any(|start| status.message().starts_with(start))
        {
            let message = format!("cannot reach {address}: {}", status.message());
            return Self::new(ErrorKind::Unavailable, message);
        }
        let reason = status.get_details_error_info().map(|info| info.reason).unwrap_or_default();
        Self::from_server(status.code(), status.message(), &reason)
    }

    pub(super) fn timeout(address: &str) -> Self {
        Self::new(ErrorKind::Timeout, format!("{address} did not answer within the timeout"))
    }

    pub(super) fn is_outage(&self) -> bool {
        matches!(self.kind, ErrorKind::Unavailable | ErrorKind::Timeout)
    }

    pub(super) fn may_have_applied(&self) -> bool {
        let is_unsure = self.is_outage() || self.kind == ErrorKind::Unexpected;
        self.was_retried
            || (is_unsure && !matches!(self.reason(), Some(CIRCUIT_OPEN | SERVER_TOO_OLD)))
    }

    pub(super) fn after_retry(self, was_retried: bool) -> Self {
        Self { was_retried, ..self }
    }

    pub(super) fn into_config(self) -> Self {
        Self { kind: ErrorKind::Config, ..self }
    }

    /// All but the source, which only the caller's own failures have.
    pub(crate) fn copy(&self) -> Self {
        Self {
            reason: self.reason.clone(),
            was_retried: self.was_retried,
            ..Self::new(self.kind, &self.message)
        }
    }

    fn with_reason(self, reason: &str) -> Self {
        Self { reason: (!reason.is_empty()).then(|| reason.to_owned()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        self.reason.iter().try_for_each(|reason| write!(formatter, " ({reason})"))
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}
