//! From what the store found for each key to what the caller is told of each item.

use std::time::Duration;

use super::messages::{CheckResponse, Mode};
use super::repeats::Repeats;
use crate::domain::{KeyStatus, Query, Verdict};

/// What a response needs of its request, kept while the store is called.
pub struct ResponseBuilder {
    pub repeats: Repeats,
    pub text_hashes: Vec<[u8; 20]>,
    pub applied_window: Option<Duration>,
    pub reservation_id: String,
}

impl ResponseBuilder {
    /// `statuses` has one for each distinct key, or none if the mode is off.
    #[inline(always)]
    pub fn build(
        self,
        query: &Query,
        statuses: &[KeyStatus],
        mode: Mode,
        has_lease: bool,
    ) -> CheckResponse {
        let Self { repeats, text_hashes, applied_window, reservation_id } = self;
        let (mut statuses, mut originals) = (statuses.iter(), Vec::new());
        let verdict_of = |(index, is_first): (usize, bool)| {
            if !is_first && mode != Mode::Off {
                return Verdict::Repeated;
            }
            match statuses.next() {
                None | Some(KeyStatus::New) => Verdict::New,
                Some(KeyStatus::Pending) => Verdict::Pending,
                Some(KeyStatus::Duplicate(original)) => {
                    if query.include_originals {
                        originals.push((index, original.clone()));
                    }
                    Verdict::Duplicate
                }
            }
        };
        let verdicts: Vec<Verdict> = repeats.are_first().enumerate().map(verdict_of).collect();
        let keeps = |verdict: &Verdict| match verdict {
            _ if mode != Mode::Enforce => true,
            Verdict::New => true,
            // The holder may fail, so only a caller who will ask again is told to hold back.
            Verdict::Pending => !has_lease,
            Verdict::Duplicate | Verdict::Repeated => false,
        };
        let keep = verdicts.iter().map(keeps).collect();
        CheckResponse { keep, verdicts, text_hashes, originals, applied_window, reservation_id }
    }
}
