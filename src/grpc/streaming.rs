//! `CheckAndReserveStream`: takes the requests that have come as a group, and answers groups in a
//! pipeline. A group shares its token check, its trip to the store and its frame of replies.

use std::sync::Arc;
use std::time::Instant;

use futures_util::stream;
use http::HeaderValue;
use tonic::Status;
use tracing::Instrument;

use super::group::Group;
use super::inbound::{Inbound, Message};
use super::method::Method;
use super::observe::Trace;
use super::outbound::{Answer, Held, Messages};
use super::pipeline::Pipeline;
use super::service::Service;
use crate::domain::{Reason, Result};

const METHOD: Method = Method::CheckAndReserveStream;
const MAX_GROUP: usize = 64;

/// What all the requests of one stream share.
pub struct StreamContext {
    pub service: Arc<Service>,
    pub authorization: Option<HeaderValue>,
    pub trace: Trace,
}

pub fn serve_stream(context: StreamContext, inbound: Inbound, held: Held) -> Answer {
    let closed = Box::pin(context.service.closing.clone().cancelled_owned());
    let reading = Box::new((Arc::new(context), inbound, closed));
    let jobs = stream::unfold(Some(reading), |reading| async {
        let mut reading = reading?;
        let (context, inbound, closed) = &mut *reading;
        let first = tokio::select! {
            biased;
            () = closed => Err(Reason::ShuttingDown.because("the server is shutting down")),
            message = inbound.next(context.service.idle_timeout) => message.transpose()?,
        };
        let group = match first {
            Ok(first) => Ok(context.gather(first, inbound).await),
            Err(fatal) => Err(Status::from(fatal)),
        };
        let (bytes, goes_on) = (group.as_ref().map_or(0, Group::charged_bytes), group.is_ok());
        let context = context.clone();
        let job = Box::pin(async move { Ok(context.answer(group?).await) });
        Some(((bytes, job), goes_on.then_some(reading)))
    });
    Answer::stream(Pipeline::new(jobs), held)
}

impl StreamContext {
    async fn gather(&self, first: Result<Message>, inbound: &mut Inbound) -> Group {
        let room = if inbound.has_unread() { MAX_GROUP } else { 1 };
        let mut group = Group::new(&self.service.oracle, &self.service.budget, room);
        // Asked each time, so that taking a token out of the file stops its open streams too.
        match self.service.auth.rights_of(self.authorization.as_ref()) {
            Ok(rights) => {
                group.add_first(first, &rights).await.unwrap_or_else(|error| group.refuse(error));
                inbound.for_each_at_hand(MAX_GROUP - 1, |message| {
                    group.add(message, &rights).unwrap_or_else(|error| group.refuse(error));
                });
            }
            Err(refusal) => group.refuse(refusal),
        }
        group
    }

    async fn answer(&self, group: Group) -> Messages {
        let Service { oracle, observer, budget, .. } = &*self.service;
        let started = group.started;
        let replies = group.answer(oracle).instrument(self.trace.span.clone()).await;
        let times = started..Instant::now();
        observer.answered(METHOD, &times, &self.trace, replies.answered);
        replies.errors.iter().for_each(|it| observer.failed(METHOD, &times, &self.trace, it));
        Messages::new(budget, replies.bytes)
    }
}
