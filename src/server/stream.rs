//! `CheckAndReserveStream`. The requests that have arrived are served as a group, which shares a
//! token check and a trip to the store. Several groups run at once, so that they share syncs.

use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt, poll};
use prost::Message;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::{Request, Status, Streaming};
use tracing::Instrument;

use super::budget::{BYTES_PER_CALL, LARGE_BYTES, MemoryPermit};
use super::codec::{RequestMessage, StreamRequest};
use super::layers::auth::Credentials;
use super::layers::metrics::Recorder;
use super::layers::{SharedCallState, extension};
use super::status::with_reason;
use crate::domain::{Error, Result};
use crate::proto::{
    self, CheckAndReserveStreamResponse as StreamResponse,
    check_and_reserve_stream_response::Result as StreamResult,
};
use crate::service::{CheckAndReserveRequest, Oracle};

const MAX_GROUP_REQUESTS: usize = 64;
/// A stream is read no further while its requests in progress count for this much.
const MAX_BYTES_IN_PROGRESS: usize = 4 << 20;

pub fn serve(
    oracle: Arc<Oracle>,
    request: Request<Streaming<StreamRequest>>,
) -> Result<BoxStream<'static, Result<StreamResponse, Status>>, Status> {
    let (_, extensions, requests) = request.into_parts();
    let call = Arc::new(StreamCall {
        oracle,
        credentials: extension(&extensions)?,
        recorder: extension(&extensions)?,
        state: extension(&extensions)?,
        in_progress: Arc::new(Semaphore::new(MAX_BYTES_IN_PROGRESS)),
    });
    let groups = stream::unfold(Some((call, requests.peekable())), async |reading| {
        let (call, mut requests) = reading?;
        let group = call.next_group(&mut requests).await?;
        let next = group.is_ok().then(|| (call.clone(), requests));
        let span = call.recorder.span.clone();
        // An error waits its turn, so that all that was read before it is answered.
        Some((async move { Ok::<_, Status>(call.answer(group?).await) }.instrument(span), next))
    });
    let responses = groups.buffered(MAX_BYTES_IN_PROGRESS / BYTES_PER_CALL);
    Ok(responses.try_flatten().boxed())
}

/// What all the requests of one stream share.
struct StreamCall {
    oracle: Arc<Oracle>,
    credentials: Credentials,
    recorder: Recorder,
    state: SharedCallState,
    in_progress: Arc<Semaphore>,
}

struct Group {
    started: Instant,
    requests: Vec<CheckAndReserveRequest>,
    /// For each request that was read, why it is not among `requests`.
    refusals: Vec<Option<Error>>,
    memory: MemoryPermit,
    _in_progress: Option<OwnedSemaphorePermit>,
}

impl StreamCall {
    /// Waits for one request, and takes those that are right behind it.
    async fn next_group(
        &self,
        requests: &mut stream::Peekable<Streaming<StreamRequest>>,
    ) -> Option<Result<Group, Status>> {
        let mut next = match requests.next().await? {
            Ok(first) => first,
            Err(status) => return Some(Err(with_reason(status))),
        };
        let (started, mut memory) = (Instant::now(), self.state.lock().memory.sibling());
        let (mut admitted, mut refusals, mut bytes) = (Vec::new(), Vec::new(), 0);
        loop {
            bytes += BYTES_PER_CALL + next.length;
            let request = self.admit(next, &mut memory);
            refusals.push(request.map(|request| admitted.push(request.into())).err());
            if refusals.len() == MAX_GROUP_REQUESTS || bytes > MAX_BYTES_IN_PROGRESS / 4 {
                break;
            }
            let Poll::Ready(Some(Ok(request))) =
                poll!(Pin::new(&mut *requests).next_if(Result::is_ok))
            else {
                break;
            };
            next = request;
        }
        let bytes = bytes.max(memory.bytes()).min(MAX_BYTES_IN_PROGRESS);
        let _in_progress = self.in_progress.clone().acquire_many_owned(bytes as u32).await.ok();
        Some(Ok(Group { started, requests: admitted, refusals, memory, _in_progress }))
    }

    #[inline]
    fn admit(
        &self,
        StreamRequest { length, decoded }: StreamRequest,
        memory: &mut MemoryPermit,
    ) -> Result<proto::CheckAndReserveRequest> {
        match length {
            0 => self.state.lock().refusal.take().map_or(Ok(()), Err)?,
            // Admission may have seen only a compressed length.
            BYTES_PER_CALL.. => self.state.lock().memory.grow_to(length)?,
            _ => {}
        }
        let request = decoded?;
        memory.add_request(BYTES_PER_CALL + request.item_bytes())?;
        Ok(request)
    }

    async fn answer(
        &self,
        group: Group,
    ) -> impl Stream<Item = Result<StreamResponse, Status>> + use<> {
        let Group { started, requests, refusals, mut memory, _in_progress } = group;
        let mut results = match self.credentials.permissions() {
            Ok(caller) => self.oracle.check_and_reserve_each(&caller, requests).await,
            Err(error) => requests.iter().map(|_| Err(error.clone())).collect(),
        }
        .into_iter();
        let mut succeeded = 0;
        let respond = |refusal: Option<Error>| {
            let result = refusal.map(Err).or_else(|| results.next());
            let result =
                result.map(|result| match result.and_then(|it| charge(it.into(), &mut memory)) {
                    Ok(response) => {
                        succeeded += 1;
                        StreamResult::Response(response)
                    }
                    Err(error) => {
                        self.recorder.failed(started, &error.clone().into());
                        StreamResult::Error(error.into())
                    }
                });
            StreamResponse { result }
        };
        let responses: Vec<_> = refusals.into_iter().map(respond).collect();
        self.recorder.succeeded(started, succeeded);
        // The permit stays with the responses until the last is encoded.
        stream::iter(responses).map(move |response| {
            let _ = &memory;
            Ok(response)
        })
    }
}

/// Only receipts make a response larger than its items were charged for.
#[inline]
fn charge(
    response: proto::CheckAndReserveResponse,
    memory: &mut MemoryPermit,
) -> Result<proto::CheckAndReserveResponse> {
    if !response.originals.is_empty() && response.encoded_len() > LARGE_BYTES {
        memory.add_request(response.encoded_len())?;
    }
    Ok(response)
}
