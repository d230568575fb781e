//! Requests that came together on a stream, from their messages to their replies.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use prost::Message as _;

use super::aside::parse_aside_if_large;
use super::auth::Rights;
use super::budget::{BYTES_PER_CALL, BYTES_PER_ITEM, Budget, Charge};
use super::inbound::Message;
use super::judged::Judged;
use super::question::{self, Echo};
use super::reply::append_message;
use crate::domain::{Error, Result};
use crate::oracle::{Oracle, Question, Questions};
use crate::proto::{CheckAndReserveStreamResponse, check_and_reserve_stream_response};

const USUAL_ID_BYTES: usize = 36;
const USUAL_REPLY_BYTES: usize = 64;

pub struct Group {
    pub started: Instant,
    questions: Questions,
    /// For each question, its texts' digests and its part of `ids`.
    echoes: Vec<(Vec<[u8; 20]>, Range<usize>)>,
    ids: String,
    /// The other requests, each with the number of questions that came before it.
    refusals: Vec<(usize, Error)>,
    charge: Charge,
}

/// A group's replies in order, and how its requests fared.
pub struct Replies {
    pub bytes: Vec<u8>,
    pub answered: u64,
    pub errors: Vec<Error>,
}

impl Group {
    /// An empty one, with room for `capacity` requests.
    pub fn new(oracle: &Oracle, budget: &Arc<Budget>, capacity: usize) -> Self {
        Self {
            started: Instant::now(),
            questions: oracle.questions(capacity),
            echoes: Vec::with_capacity(capacity),
            ids: String::with_capacity(capacity * USUAL_ID_BYTES),
            refusals: Vec::new(),
            charge: budget.force(0),
        }
    }

    /// Adds a message that may be large, and so was charged before it was read.
    pub async fn add_first(&mut self, message: Result<Message>, rights: &Rights) -> Result<()> {
        let parse = |bytes: &[u8]| question::streamed(bytes).map(question::owned);
        let ((question, echo), mut charge) = parse_aside_if_large(message?, parse).await?;
        rights.allow(Some(&question.scope.namespace))?;
        charge.grow(question.keys.len() * BYTES_PER_ITEM)?;
        self.charge.absorb(charge);
        self.push(question, echo);
        Ok(())
    }

    /// Adds a small message.
    pub fn add(&mut self, message: &[u8], rights: &Rights) -> Result<()> {
        let (question, echo) = question::streamed(message)?;
        rights.allow(Some(&question.scope.namespace))?;
        let bytes = BYTES_PER_CALL + message.len() + question.keys.len() * BYTES_PER_ITEM;
        self.charge.add_request(bytes)?;
        self.push(question, echo);
        Ok(())
    }

    /// Gives the next request this error for its reply.
    pub fn refuse(&mut self, error: Error) {
        self.refusals.push((self.echoes.len(), error));
    }

    pub fn charged_bytes(&self) -> usize {
        self.charge.bytes() + self.refusals.len() * BYTES_PER_CALL
    }

    pub async fn answer(self, oracle: &Oracle) -> Replies {
        let Self { questions, echoes, ids, refusals, mut charge, .. } = self;
        let bytes = Vec::with_capacity(echoes.len() * USUAL_REPLY_BYTES);
        let mut replies = Replies { bytes, answered: 0, errors: Vec::new() };
        let mut refusals = refusals.into_iter().peekable();
        let judging = oracle.judge_each(&questions, |number, judgement| {
            while let Some((_, refusal)) = refusals.next_if(|&(before, _)| before == number) {
                replies.fail(refusal);
            }
            let (digests, id) = &echoes[number];
            let answered = judgement.and_then(|judgement| {
                let reply = Judged::new(judgement, digests, &ids[id.clone()]);
                // Only receipts make a reply larger than its items were charged for.
                if !judgement.originals.is_empty() {
                    charge.add_reply(reply.encoded_len())?;
                }
                append_message(&mut replies.bytes, |out| reply.encode_streamed(out));
                replies.answered += 1;
                Ok(())
            });
            answered.unwrap_or_else(|error| replies.fail(error));
        });
        judging.await;
        refusals.for_each(|(_, refusal)| replies.fail(refusal));
        replies
    }

    #[inline(always)]
    fn push(&mut self, question: Question, Echo { digests, reservation_id }: Echo) {
        self.questions.push(question);
        let start = self.ids.len();
        self.ids.push_str(&reservation_id);
        self.echoes.push((digests, start..self.ids.len()));
    }
}

impl Replies {
    fn fail(&mut self, error: Error) {
        let result = Some(check_and_reserve_stream_response::Result::Error(error.clone().into()));
        let reply = CheckAndReserveStreamResponse { result };
        append_message(&mut self.bytes, |out| reply.encode_raw(out));
        self.errors.push(error);
    }
}
