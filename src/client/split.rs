//! Cuts a batch into requests that the server accepts, and puts the answers back in order.

use std::{collections::HashMap, hash::Hash, ops::Range};

use crate::domain::limits::MAX_REQUEST_BYTES;

/// Well under the server's limit, so that a part also fits a short timeout.
pub(super) const MAX_PART_BYTES: usize = MAX_REQUEST_BYTES / 4;
/// The most that an item takes besides its receipt: a SHA-256 in hex, a time, tags and lengths.
const ITEM_BYTES: usize = 100;

/// Which indexes of a batch go in which request.
///
/// A batch that fits goes as it is. Otherwise a hash's first two indexes travel together, and its
/// later ones copy the second's answer. So the server decides on every repeat, as its mode demands.
pub(super) struct Split {
    /// The indexes to send, part after part.
    sent: Vec<usize>,
    /// Ranges of `sent`. There is always one, so that an empty batch is still checked.
    parts: Vec<Range<usize>>,
    /// For each index, where in `sent` its answer stands.
    answer_of: Vec<usize>,
}

impl Split {
    /// `receipts` is empty, or has one for each hash.
    pub fn new(hashes: &[impl Hash + Eq], receipts: &[String], max_items: usize) -> Self {
        let receipt_bytes = |index: usize| receipts.get(index).map_or(0, String::len);
        let indexes = 0..hashes.len();
        let parts = part_ranges(indexes.clone().map(|index| (1, receipt_bytes(index))), max_items);
        if parts.len() == 1 {
            return Self { sent: indexes.clone().collect(), parts, answer_of: indexes.collect() };
        }

        let groups = indexes_by_hash(hashes);
        let sizes = groups.iter().map(|group| {
            let sent = group.iter().take(2);
            (sent.len(), sent.map(|&index| receipt_bytes(index)).sum())
        });
        let parts = part_ranges(sizes, max_items);
        let mut sent = Vec::new();
        let mut answer_of = vec![0; hashes.len()];
        for group in groups {
            for (rank, &index) in group.iter().enumerate() {
                answer_of[index] = sent.len() + rank.min(1);
            }
            sent.extend(group.iter().take(2));
        }
        Self { sent, parts, answer_of }
    }

    pub fn part_count(&self) -> usize {
        self.parts.len()
    }

    pub fn parts(&self) -> Vec<&[usize]> {
        self.parts.iter().map(|part| &self.sent[part.clone()]).collect()
    }

    /// Puts the parts' answers in the batch's order. Places of unanswered parts get `None`.
    pub fn reorder<T: Clone>(&self, answers: &[T]) -> impl Iterator<Item = Option<T>> {
        self.answer_of.iter().map(|&position| answers.get(position).cloned())
    }
}

/// The elements at `indexes`, or none if the list is empty.
pub(super) fn pick(list: &[String], indexes: &[usize]) -> Vec<String> {
    indexes.iter().filter_map(|&index| list.get(index).cloned()).collect()
}

/// Ranges of items that each fit a request, given runs of (items, receipt bytes) to keep whole.
pub(super) fn part_ranges(
    runs: impl Iterator<Item = (usize, usize)>,
    max_items: usize,
) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let (mut part, mut part_bytes) = (0..0, 0);
    for (items, receipt_bytes) in runs {
        let bytes = items * ITEM_BYTES + receipt_bytes;
        if part.len() + items > max_items || part_bytes + bytes > MAX_PART_BYTES {
            parts.push(part.clone());
            (part.start, part_bytes) = (part.end, 0);
        }
        part.end += items;
        part_bytes += bytes;
    }
    parts.push(part);
    parts
}

/// For each index, the first index that has the same hash.
pub(super) fn first_indexes(hashes: &[impl Hash + Eq]) -> Vec<usize> {
    let mut first = HashMap::with_capacity(hashes.len());
    hashes.iter().enumerate().map(|(index, hash)| *first.entry(hash).or_insert(index)).collect()
}

fn indexes_by_hash(hashes: &[impl Hash + Eq]) -> Vec<Vec<usize>> {
    let mut groups = vec![Vec::new(); hashes.len()];
    for (index, first) in first_indexes(hashes).into_iter().enumerate() {
        groups[first].push(index);
    }
    groups.retain(|group| !group.is_empty());
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(letters: &str, max_items: usize) -> Split {
        Split::new(&letters.chars().map(String::from).collect::<Vec<_>>(), &[], max_items)
    }

    #[test]
    fn a_batch_that_fits_goes_as_it_is() {
        assert_eq!(split("abaa", 4).parts(), [[0, 1, 2, 3]]);
        assert_eq!(split("", 4).parts(), [[0; 0]]);
    }

    #[test]
    fn repeats_travel_with_their_first_place() {
        let split = split("abcbaa", 3);
        assert_eq!(split.parts(), [&[0, 4][..], &[1, 3, 2]]);
        let answers = split.reorder(&['A', 'a', 'B', 'b', 'C']);
        assert_eq!(answers.collect::<Option<String>>().unwrap(), "ABCbaa");
        let first_part_only = split.reorder(&['A', 'a']).map(|answer| answer.unwrap_or('-'));
        assert_eq!(first_part_only.collect::<String>(), "A---aa");
    }
}
