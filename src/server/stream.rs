//! `CheckAndReserveStream`. The requests that have arrived are served as a group, which shares a
//! token check and a trip to the store. Several groups run at once, so that they share syncs.

use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use futures_util::stream::{self, BoxStream, Fuse};
use futures_util::{Stream, StreamExt, poll};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::{Request, Status, Streaming};
use tracing::Instrument;

use super::budget::{BYTES_PER_CALL, LARGE_BYTES, MemoryPermit};
use super::codec::{RequestMessage, StreamRequest};
use super::layers::auth::StreamToken;
use super::layers::metrics::Recorder;
use super::layers::{SharedCallState, extension};
use super::status::with_reason;
use crate::domain::{Error, Result};
use crate::proto::{
    self, CheckAndReserveStreamResponse as StreamResponse,
    check_and_reserve_stream_response::Result as StreamResult,
};
use crate::service::{CheckAndReserveRequest, CheckResponse, Oracle};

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
        token: extension(&extensions)?,
        recorder: extension(&extensions)?,
        state: extension(&extensions)?,
        in_progress: Arc::new(Semaphore::new(MAX_BYTES_IN_PROGRESS)),
    });
    let groups = stream::unfold(Some((call, requests.fuse())), async |reading| {
        let (call, mut requests) = reading?;
        let group = call.next_group(&mut requests).await?;
        let goes_on = group.failure.is_none();
        let answer = call.clone().answer(group).instrument(call.recorder.span.clone());
        Some((answer, goes_on.then_some((call, requests))))
    });
    Ok(groups.buffered(MAX_BYTES_IN_PROGRESS / BYTES_PER_CALL).flatten().boxed())
}

/// What all the requests of one stream share.
struct StreamCall {
    oracle: Arc<Oracle>,
    token: StreamToken,
    recorder: Recorder,
    state: SharedCallState,
    in_progress: Arc<Semaphore>,
}

struct Group {
    started: Instant,
    requests: Vec<CheckAndReserveRequest>,
    /// The requests that were refused as they were read, each with its place in the group.
    refusals: Vec<(usize, Error)>,
    /// Ends the stream, once all that was read before it is answered.
    failure: Option<Status>,
    memory: MemoryPermit,
    in_progress: Option<OwnedSemaphorePermit>,
}

impl StreamCall {
    /// Waits for one request, and takes those that are right behind it.
    async fn next_group(&self, input: &mut Fuse<Streaming<StreamRequest>>) -> Option<Group> {
        let mut next = input.next().await?;
        let (started, mut memory) = (Instant::now(), self.state.lock().memory.budget().force(0));
        let mut requests = Vec::with_capacity(MAX_GROUP_REQUESTS / 2);
        let (mut refusals, mut bytes) = (Vec::new(), 0);
        let failure = loop {
            let request = match next {
                Ok(request) => request,
                Err(status) => break Some(with_reason(status)),
            };
            // Admission saw only the compressed length, and tonic now keeps a buffer of this one.
            if request.length > BYTES_PER_CALL
                && let Err(error) = self.state.lock().memory.grow_to(request.length)
            {
                break Some(error.into());
            }
            let place = requests.len() + refusals.len();
            bytes += BYTES_PER_CALL + request.length;
            match self.admit(request, &mut memory) {
                Ok(request) => requests.push(request.into()),
                Err(refusal) => refusals.push((place, refusal)),
            }
            if place + 1 == MAX_GROUP_REQUESTS || bytes > MAX_BYTES_IN_PROGRESS / 4 {
                break None;
            }
            let Poll::Ready(Some(arrived)) = poll!(input.next()) else { break None };
            next = arrived;
        };
        let bytes = bytes.max(memory.bytes()).min(MAX_BYTES_IN_PROGRESS);
        let in_progress = self.in_progress.clone().acquire_many_owned(bytes as u32).await.ok();
        Some(Group { started, requests, refusals, failure, memory, in_progress })
    }

    #[inline]
    fn admit(
        &self,
        StreamRequest { length, decoded }: StreamRequest,
        memory: &mut MemoryPermit,
    ) -> Result<proto::CheckAndReserveRequest> {
        if length == 0
            && let Some(refusal) = self.state.lock().refusal.take()
        {
            return Err(refusal);
        }
        let request = decoded?;
        // The call's own permit covers the largest request.
        memory.add_request(
            BYTES_PER_CALL + length.min(MAX_BYTES_IN_PROGRESS) + request.item_bytes(),
        )?;
        Ok(request)
    }

    async fn answer(
        self: Arc<Self>,
        group: Group,
    ) -> impl Stream<Item = Result<StreamResponse, Status>> {
        let Group { started, requests, refusals, failure, mut memory, in_progress } = group;
        let mut results = match self.token.permissions() {
            Ok(caller) => self.oracle.check_and_reserve_each(&caller, requests).await,
            Err(error) => requests.iter().map(|_| Err(error.clone())).collect(),
        };
        for result in &mut results {
            // Only receipts make a response larger than its items were charged for.
            let originals = result.iter().flat_map(|response| &response.originals);
            let bytes = originals.flat_map(|(_, it)| &it.receipt).map(|it| it.len()).sum();
            if bytes > LARGE_BYTES
                && let Err(overloaded) = memory.add_request(bytes)
            {
                *result = Err(overloaded);
            }
        }
        refusals.into_iter().for_each(|(place, refusal)| results.insert(place, Err(refusal)));
        self.recorder.each(started, &results);
        let respond = move |result: Result<CheckResponse>| {
            // The permits stay with the responses until the last is encoded.
            let _ = (&memory, &in_progress);
            let result = result.map_or_else(
                |it| StreamResult::Error(it.into()),
                |it| StreamResult::Response(it.into()),
            );
            Ok(StreamResponse { result: Some(result) })
        };
        stream::iter(results.into_iter().map(respond).chain(failure.map(Err)))
    }
}
