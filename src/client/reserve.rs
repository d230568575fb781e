//! `CheckAndReserve` and `Check`.

use std::time::Duration;

use super::{
    Client, Error, Items, Lookup, Reservation, ReserveRequest, Verdict,
    batch::{Call, Reply},
    queue::Priority,
    split::Split,
    undo::{Undo, UndoBy},
    wire::{self, Answer, Answers, WireItems},
};
use crate::{
    domain::limits::{MAX_ITEMS, MAX_ITEMS_WITH_ORIGINALS},
    proto,
};

/// How far a request got: the parts before a failure were answered, and those after it not sent.
pub(super) struct PartialAnswers {
    /// One for each item.
    pub answers: Vec<Option<Answer>>,
    pub failure: Option<Error>,
    pub applied_window: Option<Duration>,
}

impl PartialAnswers {
    /// Whether the server has granted any item, or may have.
    pub fn may_hold_items(&self) -> bool {
        self.answers.iter().flatten().any(Answer::is_granted)
            || self.failure.as_ref().is_some_and(Error::may_have_applied)
    }

    /// The indexes of the items whose answers pass the test.
    pub fn indexes_where(&self, test: impl Fn(&Answer) -> bool) -> Vec<usize> {
        let passes = |&index: &usize| self.answers[index].as_ref().is_some_and(&test);
        (0..self.answers.len()).filter(passes).collect()
    }

    pub fn into_lookup(self, items: &Items) -> Result<Lookup, Error> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        let answers = self.answers.into_iter().flatten().zip(&items.hashes);
        let decisions = answers.map(|(answer, hash)| answer.into_decision(hash)).collect();
        Ok(Lookup { decisions, applied_window: self.applied_window })
    }
}

impl Client {
    /// Gives each item a verdict, and claims the absent ones for the request's reservation.
    ///
    /// After [`Unavailable`](super::ErrorKind::Unavailable) or
    /// [`Timeout`](super::ErrorKind::Timeout) the call may have taken effect: send the same request
    /// again, since a new one could be told that the items are duplicates. If a later part of a
    /// split one-step request fails, what the earlier parts were granted is released.
    pub async fn check_and_reserve(&self, request: &ReserveRequest) -> Result<Reservation, Error> {
        self.validate_window()?;
        request.validate()?;
        let partial = self.reserve_parts(request).await;
        if partial.failure.is_some() && request.lease.is_none() {
            let granted = partial.indexes_where(|answer| answer.verdict == Verdict::New);
            Undo::new(self, &[request.subset(&granted)], UndoBy::Release).run().await;
        }
        let Lookup { decisions, applied_window } = partial.into_lookup(&request.items)?;
        Ok(Reservation { id: request.id.clone(), decisions, applied_window })
    }

    /// Gives each item a verdict, and changes nothing.
    pub async fn check(&self, user: &str, items: &Items) -> Result<Lookup, Error> {
        self.look_up(user, items, false).await
    }

    /// [`check`](Self::check), with the time and receipt of each duplicate's original.
    pub async fn check_with_originals(&self, user: &str, items: &Items) -> Result<Lookup, Error> {
        self.look_up(user, items, true).await
    }

    pub(super) fn reserve_message(
        &self,
        request: &ReserveRequest,
        WireItems { hashes, digests }: WireItems,
    ) -> proto::CheckAndReserveRequest {
        proto::CheckAndReserveRequest {
            user: request.user.clone(),
            hashes,
            texts: Vec::new(),
            digests,
            namespace: self.namespace.clone(),
            window: self.window.map(wire::duration),
            lease: request.lease.map(wire::duration),
            reservation_id: request.id.clone(),
            include_originals: request.include_originals,
        }
    }

    pub(super) async fn reserve_parts(&self, request: &ReserveRequest) -> PartialAnswers {
        self.ask_in_parts(&request.items, request.include_originals, |items, count| async move {
            let call = Call::CheckAndReserve(self.reserve_message(request, items));
            match self.queue().call(Priority::Normal, call).await? {
                Reply::CheckAndReserve(reply) => wire::reserved(count, reply),
                _ => Err(Error::wrong_reply_kind()),
            }
        })
        .await
    }

    async fn look_up(&self, user: &str, items: &Items, originals: bool) -> Result<Lookup, Error> {
        self.validate_window()?;
        items.validate()?;
        let send = |WireItems { hashes, digests }, count| async move {
            let call = Call::Check(proto::CheckRequest {
                user: user.to_owned(),
                hashes,
                texts: Vec::new(),
                digests,
                namespace: self.namespace.clone(),
                window: self.window.map(wire::duration),
                include_originals: originals,
            });
            match self.queue().call(Priority::Normal, call).await? {
                Reply::Check(reply) => wire::checked(count, reply),
                _ => Err(Error::wrong_reply_kind()),
            }
        };
        self.ask_in_parts(items, originals, send).await.into_lookup(items)
    }

    async fn ask_in_parts<F>(
        &self,
        items: &Items,
        include_originals: bool,
        send: impl Fn(WireItems, usize) -> F,
    ) -> PartialAnswers
    where
        F: Future<Output = Result<Answers, Error>>,
    {
        // While the breaker is open the call fails at once, and must not wait for a hung server.
        let breaker_is_closed = self.connection.breaker.lock().open_cause().is_none();
        if breaker_is_closed {
            self.queue().pending_undos.wait_for(items).await;
        }
        let split = Split::new(&items.hashes, &[], max_items(include_originals));
        let mut replies = Vec::new();
        for part in split.parts() {
            replies.push(send(WireItems::new(&items.hashes, part), part.len()).await);
            if replies.last().is_some_and(Result::is_err) {
                break;
            }
        }
        self.join_parts(&split, replies)
    }

    /// Puts the replies to a request's parts in its own order, as far as the first failure.
    pub(super) fn join_parts(
        &self,
        split: &Split,
        replies: Vec<Result<Answers, Error>>,
    ) -> PartialAnswers {
        let (mut answers, mut applied_window) = (Vec::new(), None);
        let joined = replies.into_iter().try_for_each(|reply| {
            let reply = reply?;
            answers.extend(reply.answers);
            applied_window = reply.applied_window;
            Ok(())
        });
        if let Some(window) = applied_window {
            self.reporter.window_was_cut(window);
        }
        let answers = split.reorder(&answers).collect();
        PartialAnswers { answers, failure: joined.err(), applied_window }
    }
}

pub(super) fn max_items(include_originals: bool) -> usize {
    if include_originals { MAX_ITEMS_WITH_ORIGINALS } else { MAX_ITEMS }
}
