//! Repeats within a request. Stores see each key once.

use foldhash::{HashMap, HashMapExt};

use crate::domain::Key;

/// For each item of a request, its number among the distinct ones.
pub struct Repeats {
    count: usize,
    /// May be empty for a single item, to save an allocation.
    numbers: Vec<u32>,
}

impl Repeats {
    /// Drops the later places of each key from `items`, showing each to `merge` with the first.
    pub fn merge<I>(
        items: &mut Vec<I>,
        key_of: impl Fn(&I) -> Key,
        merge: impl Fn(&mut I, &I),
    ) -> Self {
        let mut numbers = HashMap::with_capacity(items.len());
        let mut places = Vec::with_capacity(items.len());
        for at in 0..items.len() {
            let next = numbers.len() as u32;
            let number = *numbers.entry(u128::from_ne_bytes(key_of(&items[at]).0)).or_insert(next);
            if number == next {
                items.swap(next as usize, at);
            } else {
                let (firsts, rest) = items.split_at_mut(at);
                merge(&mut firsts[number as usize], &rest[0]);
            }
            places.push(number);
        }
        items.truncate(numbers.len());
        Self { count: places.len(), numbers: places }
    }

    /// As `merge`, where the first place decides.
    #[inline]
    pub fn remove<I>(items: &mut Vec<I>, key_of: impl Fn(&I) -> Key) -> Self {
        match items.len() {
            1 => Self { count: 1, numbers: Vec::new() },
            _ => Self::merge(items, key_of, |_, _| ()),
        }
    }

    /// Gives every place its key's result.
    pub fn expand<T: Copy>(&self, results: &[T]) -> Vec<T> {
        self.numbers().map(|number| results[number as usize]).collect()
    }

    /// For each place, whether it is its key's first.
    pub fn are_first(&self) -> impl ExactSizeIterator<Item = bool> {
        let mut next = 0;
        self.numbers().map(move |number| {
            let is_first = number == next;
            next += u32::from(is_first);
            is_first
        })
    }

    fn numbers(&self) -> impl ExactSizeIterator<Item = u32> {
        (0..self.count).map(|at| self.numbers.get(at).copied().unwrap_or(at as u32))
    }
}
