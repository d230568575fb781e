//! Tower layers, each written as one async function of a request and the service below it.
//! They hand what they know to the handler as request extensions.

pub mod admission;
pub mod auth;
mod context;
pub mod deadline;
pub mod metrics;
mod middleware;
pub mod prefix;
pub mod request_body;
mod response_body;

pub use self::context::{CallContext, SharedCallState};
pub use self::middleware::{Arrival, HttpRequest, HttpResponse, HttpService, extension, from_fn};
