//! `CheckAndReserveStream`: many requests in flight on one stream, answered in order.

use std::{collections::VecDeque, fmt, sync::Arc};

use futures_util::stream::poll_fn;
use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    task::AbortHandle,
    time::timeout,
};

use super::{
    Client, Error, ErrorKind, Lookup, Reservation, ReserveRequest,
    connection::{Connection, Stub},
    queue::CallQueue,
    reserve::max_items,
    split::Split,
    undo::{Undo, UndoBy},
    wire::{self, WireItems},
};
use crate::proto::{
    CheckAndReserveStreamRequest, check_and_reserve_stream_response::Result as StreamResult,
};

/// This also bounds the two channels, which hold only parts of unreceived requests.
const MAX_UNRECEIVED: usize = 1_024;

/// Many [`check_and_reserve`](Client::check_and_reserve) requests in flight at once.
///
/// It neither retries nor fails open. Once it breaks, every unanswered request gets the same error
/// and may have taken effect: send those again on a new stream.
///
/// Dropping it ends the stream, and releases what the unreceived requests may have been granted.
pub struct ReserveStream {
    client: Client,
    call: Option<OpenStream>,
    unreceived: VecDeque<SentRequest>,
    failure: Option<Error>,
    /// That of the runtime on which the stream was opened.
    queue: Option<Arc<CallQueue>>,
}

struct SentRequest {
    request: ReserveRequest,
    split: Split,
    /// For the first parts. Kept here, so that a cancelled `receive` loses none.
    answers: Vec<StreamResult>,
}

struct OpenStream {
    requests: UnboundedSender<CheckAndReserveStreamRequest>,
    answers: UnboundedReceiver<Result<StreamResult, Error>>,
    task: AbortHandle,
}

impl Client {
    /// A stream for many small requests, which costs less than a call for each. It opens on first
    /// use.
    pub fn check_and_reserve_stream(&self) -> ReserveStream {
        let unreceived = VecDeque::new();
        ReserveStream { client: self.clone(), call: None, unreceived, failure: None, queue: None }
    }
}

impl ReserveStream {
    /// Queues a request without waiting. At most 1,024 may be [unreceived](Self::unreceived).
    ///
    /// A request that gets an error here was not sent, and has no answer to receive.
    pub fn send(&mut self, request: &ReserveRequest) -> Result<(), Error> {
        self.client.validate_window()?;
        request.validate()?;
        if let Some(failure) = &self.failure {
            return Err(failure.copy());
        }
        if self.unreceived.len() == MAX_UNRECEIVED {
            let message = format!(
                "{MAX_UNRECEIVED} answers have not been read; call receive before sending more"
            );
            return Err(Error::invalid("STREAM_FULL", message));
        }
        self.queue.get_or_insert_with(|| self.client.queue());
        let call =
            self.call.get_or_insert_with(|| OpenStream::open(self.client.connection.clone()));
        let split = Split::new(&request.items.hashes, &[], max_items(request.include_originals));
        for part in split.parts() {
            let message =
                self.client.reserve_message(request, WireItems::new(&request.items.hashes, part));
            // If the call has ended, `receive` tells why.
            let _ = call.requests.send(CheckAndReserveStreamRequest { request: Some(message) });
        }
        self.unreceived.push_back(SentRequest {
            request: request.clone(),
            split,
            answers: Vec::new(),
        });
        Ok(())
    }

    /// The answer to the oldest request, or `None` if all have been received. Cancelling it is safe.
    ///
    /// A request that the server refuses gets its own error, and the stream goes on. The stream
    /// breaks if an answer takes longer than the client's timeout.
    pub async fn receive(&mut self) -> Option<Result<Reservation, Error>> {
        let oldest = self.unreceived.front_mut()?;
        let connection = &self.client.connection;
        while oldest.answers.len() < oldest.split.part_count()
            && let Some(call) = &mut self.call
        {
            match call.next_answer(connection).await {
                Ok(answer) => oldest.answers.push(answer),
                Err(failure) => (self.call, self.failure) = (None, Some(failure)),
            }
        }
        let oldest = self.unreceived.pop_front()?;
        Some(match &self.failure {
            Some(failure) => Err(failure.copy()),
            None => oldest.into_reservation(&self.client),
        })
    }

    /// How many requests have been sent and not yet received.
    pub fn unreceived(&self) -> usize {
        self.unreceived.len()
    }
}

impl fmt::Debug for ReserveStream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ReserveStream")
            .field("unreceived", &self.unreceived())
            .field("failure", &self.failure)
            .finish_non_exhaustive()
    }
}

impl Drop for ReserveStream {
    fn drop(&mut self) {
        let Some(queue) = self.queue.as_ref().filter(|_| !self.unreceived.is_empty()) else {
            return;
        };
        let (client, call) = (self.client.clone(), self.call.take());
        let mut unanswered: usize =
            self.unreceived.iter().map(|it| it.split.part_count() - it.answers.len()).sum();
        let requests: Vec<_> = self.unreceived.drain(..).map(|it| it.request).collect();
        let pending = queue.pending_undos.add(&requests);
        queue.runtime.spawn(async move {
            // A release that overtook its request would free nothing.
            if let Some(mut call) = call {
                while unanswered > 0 && call.next_answer(&client.connection).await.is_ok() {
                    unanswered -= 1;
                }
            }
            Undo::new(&client, &requests, UndoBy::Release).run().await;
            drop(pending);
        });
    }
}

impl SentRequest {
    fn into_reservation(self, client: &Client) -> Result<Reservation, Error> {
        let parts = self.split.parts().into_iter().zip(self.answers);
        let replies = parts.map(|(part, answer)| match answer {
            StreamResult::Response(reply) => wire::reserved(part.len(), reply),
            StreamResult::Error(error) => Err(Error::from_message(&error)),
        });
        let Lookup { decisions, applied_window } =
            client.join_parts(&self.split, replies.collect()).into_lookup(&self.request.items)?;
        Ok(Reservation { id: self.request.id, decisions, applied_window })
    }
}

impl OpenStream {
    /// A task takes in the answers as they come: left unread, they would use up the flow-control
    /// window that the client's other calls share.
    fn open(connection: Arc<Connection>) -> Self {
        let (requests, unsent) = unbounded_channel();
        let (received, answers) = unbounded_channel();
        let task = tokio::spawn(async move {
            if let Err(failure) = relay(&connection, unsent, &received).await {
                let _ = received.send(Err(failure));
            }
        });
        Self { requests, answers, task: task.abort_handle() }
    }

    async fn next_answer(&mut self, connection: &Connection) -> Result<StreamResult, Error> {
        match timeout(connection.timeout, self.answers.recv()).await {
            Ok(Some(answer)) => answer,
            Ok(None) => Err(Error::new(ErrorKind::Unavailable, "the stream has ended")),
            Err(_) => Err(Error::timeout(&connection.address)),
        }
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn relay(
    connection: &Connection,
    mut unsent: UnboundedReceiver<CheckAndReserveStreamRequest>,
    received: &UnboundedSender<Result<StreamResult, Error>>,
) -> Result<(), Error> {
    let error_for = |status| Error::from_status(&status, &connection.address);
    let request = connection.authorized(poll_fn(move |context| unsent.poll_recv(context)));
    let opened = Stub::new(connection.channel()).check_and_reserve_stream(request).await;
    let mut replies = opened.map_err(error_for)?.into_inner();
    while let Some(reply) = replies.message().await.map_err(error_for)? {
        let answer = reply.result.ok_or_else(|| Error::malformed_reply("an answer is empty"))?;
        let _ = received.send(Ok(answer));
    }
    Ok(())
}
