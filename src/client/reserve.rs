//! `CheckAndReserve` and `Check`.

use std::time::Duration;

use tokio::runtime::Handle;

use super::{
    Client, Decision, Error, Items, Lookup, Reservation, ReserveRequest, Verdict,
    connection::{BreakerPolicy, Stub},
    reporter::CallReporter,
    split::{Split, pick},
    wire,
};
use crate::{
    domain::limits::{MAX_ITEMS, MAX_ITEMS_WITH_ORIGINALS},
    proto,
};

/// How far a batch got: the parts before a failure were answered, and those after it not sent.
pub(super) struct PartialDecisions {
    /// One for each item.
    pub decisions: Vec<Option<Decision>>,
    pub failure: Option<Error>,
    /// The items of a part that failed and may still have taken effect.
    in_doubt: Vec<String>,
    applied_window: Option<Duration>,
}

impl PartialDecisions {
    fn granted(&self) -> impl Iterator<Item = &String> {
        let granted = self.decisions.iter().flatten().filter(|item| item.verdict == Verdict::New);
        granted.map(|decision| &decision.hash)
    }

    fn finish(self) -> Result<Lookup, Error> {
        let decisions = self.decisions.into_iter().flatten().collect();
        self.failure.map_or(Ok(Lookup { decisions, applied_window: self.applied_window }), Err)
    }
}

struct UndoIfCancelled<'a> {
    client: &'a Client,
    request: Option<&'a ReserveRequest>,
}

impl Drop for UndoIfCancelled<'_> {
    fn drop(&mut self) {
        if let (Some(request), Ok(runtime)) = (self.request, Handle::try_current()) {
            let (client, request) = (self.client.clone(), request.clone());
            runtime
                .spawn(async move { client.release_best_effort(&request, &request.items).await });
        }
    }
}

impl Client {
    /// Judges each item, and claims the absent ones for the request's reservation.
    ///
    /// After [`Unavailable`](super::ErrorKind::Unavailable) or
    /// [`Timeout`](super::ErrorKind::Timeout) the call may have taken effect: send the same request
    /// again, since a new one could be told that the items are duplicates. If a later part of a
    /// split one-step request fails, what the earlier parts were granted is released.
    pub async fn check_and_reserve(&self, request: &ReserveRequest) -> Result<Reservation, Error> {
        request.items.validate()?;
        let partial = self.reserve_parts(request, BreakerPolicy::Enforce).await;
        if partial.failure.is_some() && request.lease.is_none() {
            self.release_best_effort(request, &Items::hashes(partial.granted())).await;
        }
        let Lookup { decisions, applied_window } = partial.finish()?;
        Ok(Reservation { id: request.id.clone(), decisions, applied_window })
    }

    /// Judges each item, and changes nothing.
    pub async fn check(&self, user: &str, items: &Items) -> Result<Lookup, Error> {
        self.look_up(user, items, false, BreakerPolicy::Enforce).await
    }

    /// [`check`](Self::check), with the time and receipt of each duplicate's original.
    pub async fn check_with_originals(&self, user: &str, items: &Items) -> Result<Lookup, Error> {
        self.look_up(user, items, true, BreakerPolicy::Enforce).await
    }

    /// Reserves for `filter` and `guard`, failing only if strict. Items that the oracle did not
    /// judge get `None`.
    ///
    /// A caller who gets an error or is cancelled writes nothing, and cannot retry under this id.
    /// So whatever was or may have been granted is then released.
    pub(super) async fn reserve_or_fail_open(
        &self,
        request: &ReserveRequest,
        reporter: &CallReporter,
    ) -> Result<Vec<Option<Decision>>, Error> {
        let mut undo = UndoIfCancelled { client: self, request: Some(request) };
        let mut partial = self.reserve_parts(request, BreakerPolicy::Enforce).await;
        let result = match partial.failure.take() {
            Some(failure) if self.strict => {
                let claimed = Items::hashes(partial.granted().chain(&partial.in_doubt));
                self.release_best_effort(request, &claimed).await;
                Err(failure)
            }
            Some(failure) => {
                reporter.fail_open("keeping items unchecked", &failure);
                Ok(partial.decisions)
            }
            None => Ok(partial.decisions),
        };
        undo.request = None;
        result
    }

    pub(super) fn reserve_message(
        &self,
        request: &ReserveRequest,
        hashes: Vec<String>,
    ) -> proto::CheckAndReserveRequest {
        proto::CheckAndReserveRequest {
            user: request.user.clone(),
            hashes,
            texts: Vec::new(),
            digests: Vec::new(),
            namespace: self.namespace.clone(),
            window: self.window.map(wire::duration),
            lease: request.lease.map(wire::duration),
            reservation_id: request.id.clone(),
            include_originals: request.include_originals,
        }
    }

    async fn release_best_effort(&self, request: &ReserveRequest, items: &Items) {
        let count = items.hashes.len();
        if count > 0
            && let Err(failure) = self.release(&request.user, items, &request.id).await
        {
            let detail = format!("{count} items of a failed call may stay reserved: {failure}");
            self.reporter.warn("release failed", &detail);
        }
    }

    pub(super) async fn reserve_parts(
        &self,
        request: &ReserveRequest,
        policy: BreakerPolicy,
    ) -> PartialDecisions {
        self.decide_in_parts(&request.items, request.include_originals, |hashes| async move {
            let message = self.reserve_message(request, hashes.clone());
            let call = self.connection.call(policy, message, |channel, request| async move {
                Stub::new(channel).check_and_reserve(request).await
            });
            wire::reserved(hashes, call.await?)
        })
        .await
    }

    pub(super) async fn look_up(
        &self,
        user: &str,
        items: &Items,
        originals: bool,
        policy: BreakerPolicy,
    ) -> Result<Lookup, Error> {
        items.validate()?;
        let partial = self.decide_in_parts(items, originals, |hashes| async move {
            let message = proto::CheckRequest {
                user: user.to_owned(),
                hashes: hashes.clone(),
                texts: Vec::new(),
                digests: Vec::new(),
                namespace: self.namespace.clone(),
                window: self.window.map(wire::duration),
                include_originals: originals,
            };
            let call = self.connection.call(policy, message, |channel, request| async move {
                Stub::new(channel).check(request).await
            });
            wire::checked(hashes, call.await?)
        });
        partial.await.finish()
    }

    async fn decide_in_parts<F>(
        &self,
        items: &Items,
        include_originals: bool,
        send: impl Fn(Vec<String>) -> F,
    ) -> PartialDecisions
    where
        F: Future<Output = Result<Lookup, Error>>,
    {
        let split = Split::new(&items.hashes, &[], max_items(include_originals));
        let (mut answers, mut in_doubt) = (Vec::new(), Vec::new());
        let (mut failure, mut applied_window) = (None, None);
        for part in split.parts() {
            match send(pick(&items.hashes, part)).await {
                Ok(reply) => {
                    answers.extend(reply.decisions);
                    applied_window = reply.applied_window;
                }
                Err(error) => {
                    if error.may_have_applied() {
                        in_doubt = pick(&items.hashes, part);
                    }
                    failure = Some(error);
                    break;
                }
            }
        }
        if let Some(window) = applied_window {
            self.reporter.window_was_cut(window);
        }
        PartialDecisions {
            decisions: split.reorder(&answers).collect(),
            failure,
            in_doubt,
            applied_window,
        }
    }
}

pub(super) fn max_items(include_originals: bool) -> usize {
    if include_originals { MAX_ITEMS_WITH_ORIGINALS } else { MAX_ITEMS }
}
