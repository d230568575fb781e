//! Errors as gRPC statuses.

use std::collections::HashMap;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::domain::{Error, ErrorKind, Reason};
use crate::proto::StreamError;

/// The `domain` of every `google.rpc.ErrorInfo`.
const ERROR_DOMAIN: &str = "dedup-oracle";

fn code_of(error: &Error) -> Code {
    match error.reason.kind() {
        ErrorKind::Invalid => Code::InvalidArgument,
        ErrorKind::Exhausted => Code::ResourceExhausted,
        ErrorKind::Unavailable => Code::Unavailable,
        ErrorKind::DeadlineExceeded => Code::DeadlineExceeded,
        ErrorKind::Unauthenticated => Code::Unauthenticated,
        ErrorKind::Denied => Code::PermissionDenied,
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let info = ErrorDetails::with_error_info(error.reason.name(), ERROR_DOMAIN, HashMap::new());
        Self::with_error_details(code_of(&error), error.message, info)
    }
}

impl From<Error> for StreamError {
    fn from(error: Error) -> Self {
        let code = code_of(&error).into();
        Self { code, reason: error.reason.name().into(), message: error.message }
    }
}

/// Gives tonic's own refusals of a request the API's codes and reasons.
pub fn with_reason(status: Status) -> Status {
    match status.code() {
        _ if !status.details().is_empty() => status,
        Code::Internal => Error::malformed(status.message()).into(),
        Code::ResourceExhausted => Reason::RequestTooLarge
            .because("once inflated, the request is larger than a request may be")
            .into(),
        _ => status,
    }
}
