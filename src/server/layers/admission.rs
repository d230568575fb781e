//! Admission: sheds calls past `--max-connections` or the memory budget, and bounds how long a
//! request may take to arrive.

use std::sync::Arc;

use parking_lot::Mutex;
use tonic::Status;
use tonic::body::Body;

use super::context::CallState;
use super::middleware::{Arrival, HttpRequest, HttpResponse, HttpService, extension};
use super::request_body::{ReadLimits, RequestBody};
use super::response_body::ResponseBody;
use crate::domain::Reason;
use crate::server::budget::{BYTES_PER_CALL, MemoryBudget};
use crate::server::methods::is_streaming;
use crate::server::status::with_reason;

pub struct Admission {
    pub budget: Arc<MemoryBudget>,
    pub limits: ReadLimits,
    /// Admits a call that is alone on its connection, however full the server is. Probes are.
    pub admits_probes: bool,
}

pub async fn admit(
    admission: Arc<Admission>,
    mut request: HttpRequest,
    next: impl HttpService,
) -> Result<HttpResponse, Status> {
    let Admission { budget, limits, admits_probes } = &*admission;
    let arrival: Arrival = extension(request.extensions())?;
    if arrival.is_over_limit && !admits_probes {
        return Err(Reason::Overloaded.because("the server has --max-connections open").into());
    }
    let memory = match *admits_probes && arrival.is_only_call {
        true => budget.force(BYTES_PER_CALL),
        false => budget.try_acquire(BYTES_PER_CALL)?,
    };
    let state = Arc::new(Mutex::new(CallState { memory, refusal: None, failure: None }));
    request.extensions_mut().insert(state.clone());
    let is_stream = is_streaming(request.uri().path());
    let request = RequestBody::wrap(request, state.clone(), limits, is_stream);
    let mut response = next.run(request).await;
    match response.extensions_mut().remove::<Status>() {
        Some(status) => Err(with_reason(status)),
        None => Ok(response.map(|body| Body::new(ResponseBody::new(body, state, budget.clone())))),
    }
}
