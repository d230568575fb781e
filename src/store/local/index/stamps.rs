//! The stamps of one bucket, each cut to the words that they need.
//!
//! ```text
//! time                          if all are unowned
//! time | owner | owner          if all were recorded in one step
//! time | owner | owner | mark   otherwise; a hold has its lease for a mark
//! ```

use super::prefetch::prefetch;
use crate::domain::{Owner, Stamp, State};

const FULL_WIDTH: usize = 4;

const UNOWNED: u32 = u32::MAX;
const COMMITTED: u32 = u32::MAX - 1;
const UNCOMMITTED: u32 = u32::MAX - 2;

#[derive(Default)]
pub struct Stamps {
    words: Vec<u32>,
    /// Words in each stamp.
    width: u8,
    len: u16,
}

impl Stamps {
    pub fn len(&self) -> usize {
        self.len.into()
    }

    pub fn get(&self, number: usize) -> Stamp {
        let width = usize::from(self.width);
        let words = &self.words[number * width..][..width];
        let owner = || Owner((u64::from(words[2]) << 32 | u64::from(words[1])).to_le_bytes());
        let state = match *words {
            [_, _, _] | [_, _, _, UNCOMMITTED] => State::Uncommitted(owner()),
            [_, _, _, COMMITTED] => State::Committed(owner()),
            [_, _, _, lease_ms] if lease_ms != UNOWNED => State::Held { owner: owner(), lease_ms },
            _ => State::Unowned,
        };
        Stamp { time_secs: words[0], state }
    }

    pub fn prefetch(&self, first: usize, count: usize) {
        let width = usize::from(self.width);
        prefetch(self.words.as_ptr().wrapping_add(first * width), count * width);
    }

    pub fn push(&mut self, stamp: Stamp) {
        let width = match stamp.state {
            State::Unowned => 1,
            State::Uncommitted(_) => 3,
            State::Held { .. } | State::Committed(_) => FULL_WIDTH as u8,
        };
        if self.len == 0 {
            self.width = width;
        } else if self.width != width && usize::from(self.width) < FULL_WIDTH {
            self.words = (0..self.len()).flat_map(|number| words_of(self.get(number))).collect();
            self.width = FULL_WIDTH as u8;
        }
        let width = usize::from(self.width);
        // `Vec` would double from 4, and so overshoot a full bucket's 360 words by far.
        if self.words.len() + width > self.words.capacity() {
            self.words.reserve_exact(self.words.len().max(width));
        }
        self.words.extend(words_of(stamp).into_iter().take(width));
        self.len += 1;
    }

    pub fn shrink_to_fit(&mut self) {
        self.words.shrink_to_fit();
    }
}

fn words_of(Stamp { time_secs, state }: Stamp) -> [u32; FULL_WIDTH] {
    let (owner, mark) = match state {
        State::Held { owner, lease_ms } => {
            assert!(lease_ms < UNCOMMITTED, "a lease must not read as another state");
            (owner, lease_ms)
        }
        State::Uncommitted(owner) => (owner, UNCOMMITTED),
        State::Committed(owner) => (owner, COMMITTED),
        State::Unowned => (Owner::default(), UNOWNED),
    };
    let owner = u64::from_le_bytes(owner.0);
    [time_secs, owner as u32, (owner >> 32) as u32, mark]
}
