//! One user's entries in each of the user's namespaces.

use super::entries::Entries;
use super::prefetch::prefetch;

/// Sorted by namespace. Nearly every user has one or two, so a map would only cost memory.
#[derive(Default)]
pub struct User(Vec<(Box<str>, Entries)>);

impl User {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Starts to load the first namespace's entries.
    pub fn prefetch(&self) {
        prefetch(self.0.as_ptr(), 1);
    }

    pub fn get(&self, namespace: &str) -> Option<&Entries> {
        self.search(namespace).ok().map(|at| &self.0[at].1)
    }

    /// The entries in one namespace, or in all.
    pub fn select(&self, namespace: Option<&str>) -> impl Iterator<Item = (&str, &Entries)> {
        self.0[self.range(namespace)].iter().map(|(namespace, entries)| (&**namespace, entries))
    }

    /// Takes out the entries in one namespace, or in all.
    pub fn take(&mut self, namespace: Option<&str>) -> Vec<Entries> {
        let taken = self.0.drain(self.range(namespace)).map(|(_, entries)| entries).collect();
        if self.0.len() < self.0.capacity() / 4 {
            self.0.shrink_to_fit();
        }
        taken
    }

    /// Runs `change` on a namespace's entries, and keeps the namespace only if some are left.
    pub fn change<T>(&mut self, namespace: &str, change: impl FnOnce(&mut Entries) -> T) -> T {
        let at = self.search(namespace).unwrap_or_else(|at| {
            if self.0.len() == self.0.capacity() {
                self.0.reserve_exact(self.0.len() / 2 + 1);
            }
            self.0.insert(at, (namespace.into(), Entries::default()));
            at
        });
        let result = change(&mut self.0[at].1);
        if self.0[at].1.is_empty() {
            self.take(Some(namespace));
        }
        result
    }

    fn search(&self, namespace: &str) -> Result<usize, usize> {
        // glibc's memcmp takes a slow fault path on an empty string's dangling pointer.
        self.0.binary_search_by(|(name, _)| name.bytes().cmp(namespace.bytes()))
    }

    fn range(&self, namespace: Option<&str>) -> std::ops::Range<usize> {
        match namespace {
            Some(namespace) => self.search(namespace).map_or(0..0, |at| at..at + 1),
            None => 0..self.0.len(),
        }
    }
}
