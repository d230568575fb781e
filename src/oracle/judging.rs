//! `Check` and `CheckAndReserve`: from a question to the store's findings, and from those to verdicts.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::batch::Places;
use super::{Mode, Oracle, Traffic};
use crate::domain::{
    Finding, Findings, Key, Lookup, Original, Reservation, Result, Scope, Verdict,
};

/// A valid `CheckAndReserve`, or without a reservation a `Check`.
pub struct Question {
    pub scope: Scope,
    pub keys: Vec<Key>,
    pub window: Option<Duration>,
    pub include_originals: bool,
    pub reservation: Option<Reservation>,
}

/// The answer to a [`Question`].
#[derive(Default)]
pub struct Judgement {
    pub verdicts: Vec<Verdict>,
    /// Each with its item's place.
    pub originals: Vec<(usize, Original)>,
    /// Set if the question's window was cut.
    pub applied_window: Option<Duration>,
    /// Indexed by [`Verdict`].
    keeps: [bool; 4],
}

impl Judgement {
    /// Whether the caller should keep an item that has this verdict.
    pub fn keeps(&self, verdict: Verdict) -> bool {
        self.keeps[verdict as usize]
    }
}

/// Questions that will share a trip to the store.
pub struct Questions {
    window: Duration,
    calls: Vec<StoreCall>,
    notes: Vec<Notes>,
}

impl Questions {
    #[inline(always)]
    pub fn push(&mut self, question: Question) {
        let (call, notes) = prepare(question, self.window);
        self.calls.push(call);
        self.notes.push(notes);
    }
}

type StoreCall = (Lookup, Option<Reservation>);

/// What is kept of a question while the store is asked.
struct Notes {
    places: Places,
    is_window_cut: bool,
}

#[inline(always)]
fn prepare(question: Question, longest_window: Duration) -> (StoreCall, Notes) {
    let Question { scope, mut keys, window, include_originals, reservation } = question;
    let window = window.unwrap_or(longest_window);
    let window_secs = window.min(longest_window).as_secs() as u32;
    let places = Places::firsts(&mut keys, Key::clone);
    let lookup = Lookup { scope, keys, window_secs, include_originals };
    ((lookup, reservation), Notes { places, is_window_cut: window > longest_window })
}

impl Oracle {
    pub async fn judge(&self, question: Question) -> Result<Judgement> {
        let (call, notes) = prepare(question, self.window());
        let findings = match self.mode {
            Mode::Off => Vec::new(),
            _ => self.store()?.judge(&call.0, call.1).await?,
        };
        let mut judgement = Judgement::default();
        self.conclude(&call, &notes, &findings, self.clock.now_ms(), &mut judgement);
        Ok(judgement)
    }

    /// None yet, with room for `capacity`.
    pub fn questions(&self, capacity: usize) -> Questions {
        let (calls, notes) = (Vec::with_capacity(capacity), Vec::with_capacity(capacity));
        Questions { window: self.window(), calls, notes }
    }

    /// Judges each question by itself in one trip to the store, and shows `tell` the results in order.
    pub async fn judge_each(
        &self,
        Questions { calls, notes, .. }: &Questions,
        mut tell: impl FnMut(usize, Result<&Judgement>),
    ) {
        let findings = match self.store() {
            _ if self.mode == Mode::Off => vec![Ok(Findings::new()); calls.len()],
            Ok(store) => store.judge_each(calls).await,
            Err(loading) => vec![Err(loading); calls.len()],
        };
        let (now_ms, mut judgement) = (self.clock.now_ms(), Judgement::default());
        for (at, findings) in findings.iter().enumerate() {
            match findings {
                Ok(findings) => {
                    self.conclude(&calls[at], &notes[at], findings, now_ms, &mut judgement);
                    tell(at, Ok(&judgement));
                }
                Err(error) => tell(at, Err(error.clone())),
            }
        }
    }

    /// Overwrites `judgement`, so that a group of questions needs just one.
    fn conclude(
        &self,
        (lookup, reservation): &StoreCall,
        Notes { places, is_window_cut }: &Notes,
        findings: &[Finding],
        now_ms: u64,
        Judgement { verdicts, originals, applied_window, keeps }: &mut Judgement,
    ) {
        let mut findings = findings.iter();
        originals.clear();
        let verdict_at = |(place, is_first): (usize, bool)| match is_first.then(|| findings.next())
        {
            None if self.mode != Mode::Off => Verdict::Repeated,
            None | Some(None | Some(Finding::New)) => Verdict::New,
            Some(Some(Finding::Pending)) => Verdict::Pending,
            Some(Some(Finding::Duplicate(original))) => {
                if lookup.include_originals {
                    originals.push((place, original.clone()));
                }
                Verdict::Duplicate
            }
        };
        verdicts.clear();
        verdicts.extend(places.are_first().enumerate().map(verdict_at));
        if reservation.is_some() {
            self.tally(&lookup.scope, verdicts, now_ms);
        }
        *applied_window = is_window_cut.then(|| self.window());
        *keeps = [self.mode != Mode::Enforce; 4];
        keeps[Verdict::New as usize] = true;
        // The holder may fail, so only a caller who will ask again is told to hold back.
        keeps[Verdict::Pending as usize] |= reservation.is_none_or(|it| it.lease_ms.is_none());
    }

    fn tally(&self, scope: &Scope, verdicts: &[Verdict], now_ms: u64) {
        let mut counts = [0; 4];
        verdicts.iter().for_each(|&verdict| counts[verdict as usize] += 1);
        for (total, count) in self.verdict_counts.iter().zip(counts) {
            if count > 0 {
                total.fetch_add(count, Relaxed);
            }
        }
        // PENDING is left out: a waiting writer asks about the same item many times.
        let duplicates = counts[Verdict::Duplicate as usize] + counts[Verdict::Repeated as usize];
        let traffic = Traffic { items: duplicates + counts[Verdict::New as usize], duplicates };
        if let Some(Traffic { items, duplicates }) = self.replays.note(scope, traffic, now_ms) {
            tracing::warn!(
                user = scope.user.as_str(),
                namespace = scope.namespace.as_str(),
                duplicates,
                items,
                "this user's recent writes are mostly duplicates; a writer may be in a replay loop"
            );
        }
    }
}
