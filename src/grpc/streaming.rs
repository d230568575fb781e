//! `CheckAndReserveStream`: takes the requests that have come as a group, and answers groups in a
//! pipeline. A group shares its token check, its trip to the store and its frame of replies.

use std::sync::Arc;
use std::time::Instant;

use futures_util::stream;
use http::HeaderValue;
use prost::Message as _;
use tonic::Status;
use tracing::Instrument;

use super::aside::parse_aside_if_large;
use super::auth::Rights;
use super::budget::{BYTES_PER_CALL, BYTES_PER_ITEM, Charge};
use super::inbound::{Inbound, Message};
use super::judged::Judged;
use super::method::Method;
use super::observe::Trace;
use super::outbound::{Answer, Held, Messages};
use super::pipeline::Pipeline;
use super::question::{self, Echo};
use super::reply::append_message;
use super::service::Service;
use crate::domain::{Error, Reason, Result};
use crate::oracle::Questions;
use crate::proto::{CheckAndReserveStreamResponse, check_and_reserve_stream_response};

const METHOD: Method = Method::CheckAndReserveStream;
const MAX_GROUP: usize = 64;
const SHORT_REPLY_BYTES: usize = 64;

/// What all the requests of one stream share.
pub struct StreamContext {
    pub service: Arc<Service>,
    pub authorization: Option<HeaderValue>,
    pub trace: Trace,
}

struct Group {
    started: Instant,
    questions: Questions,
    /// One for each question.
    echoes: Vec<Echo>,
    /// The other requests, each with the number of questions that came before it.
    refusals: Vec<(usize, Error)>,
    charge: Charge,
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
        let mut group = Group {
            started: Instant::now(),
            questions: self.service.oracle.questions(room),
            echoes: Vec::with_capacity(room),
            refusals: Vec::new(),
            charge: self.service.budget.force(0),
        };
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
        let Group { started, questions, echoes, refusals, mut charge } = group;
        let judgements = oracle.judge_each(&questions).instrument(self.trace.span.clone()).await;
        // Judgements are worked out as they are read, and may log.
        let _in_span = self.trace.span.enter();
        let times = started..Instant::now();
        let mut replies = Vec::with_capacity(echoes.len() * SHORT_REPLY_BYTES);
        let refuse = |replies: &mut Vec<u8>, error| {
            observer.finished(METHOD, &times, &self.trace, Some(&error));
            let result = Some(check_and_reserve_stream_response::Result::Error(error.into()));
            append_message(replies, |out| CheckAndReserveStreamResponse { result }.encode_raw(out));
        };
        let mut refusals = refusals.into_iter().peekable();
        for (number, (judgement, echo)) in judgements.zip(&echoes).enumerate() {
            while let Some((_, refusal)) = refusals.next_if(|&(before, _)| before == number) {
                refuse(&mut replies, refusal);
            }
            let answered = judgement.and_then(|judgement| {
                let reply = Judged::new(&judgement, echo);
                // Only receipts make a reply much larger than its request.
                if !judgement.originals.is_empty() {
                    charge.cover_reply(replies.len() + reply.encoded_len())?;
                }
                append_message(&mut replies, |out| reply.encode_streamed(out));
                observer.finished(METHOD, &times, &self.trace, None);
                Ok(())
            });
            answered.unwrap_or_else(|error| refuse(&mut replies, error));
        }
        refusals.for_each(|(_, refusal)| refuse(&mut replies, refusal));
        Messages::new(budget, replies)
    }
}

impl Group {
    /// It may be large, and was charged before it was read.
    async fn add_first(&mut self, message: Result<Message>, rights: &Rights) -> Result<()> {
        let ((question, echo), mut charge) =
            parse_aside_if_large(message?, question::streamed).await?;
        rights.allow(Some(&question.scope.namespace))?;
        charge.grow(question.keys.len() * BYTES_PER_ITEM)?;
        self.charge.absorb(charge);
        self.questions.push(question);
        self.echoes.push(echo);
        Ok(())
    }

    fn add(&mut self, message: &[u8], rights: &Rights) -> Result<()> {
        let (question, echo) = question::streamed(message)?;
        rights.allow(Some(&question.scope.namespace))?;
        let bytes = BYTES_PER_CALL + message.len() + question.keys.len() * BYTES_PER_ITEM;
        self.charge.add_request(bytes)?;
        self.questions.push(question);
        self.echoes.push(echo);
        Ok(())
    }

    fn refuse(&mut self, error: Error) {
        self.refusals.push((self.echoes.len(), error));
    }

    fn charged_bytes(&self) -> usize {
        self.charge.bytes() + self.refusals.len() * BYTES_PER_CALL
    }
}
