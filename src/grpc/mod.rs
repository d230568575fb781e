//! The gRPC face of the oracle.

mod aside;
mod auth;
mod budget;
mod fields;
mod group;
mod inbound;
mod incoming;
mod judged;
mod latencies;
mod method;
mod observe;
mod outbound;
mod peer;
mod pipeline;
mod question;
mod reply;
mod request;
mod service;
mod standard;
mod status;
mod streaming;
mod wire;

pub use auth::{Auth, Token, TokenList};
pub use budget::Budget;
pub use incoming::Incoming;
pub use observe::Observer;
pub use outbound::{Answer, Response, ok_head, ok_trailers};
pub use peer::Peer;
pub use service::Service;
pub use standard::{HEALTH_PATH, Health, Standard};
