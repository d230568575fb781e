//! One step: decide and record in a single call.

use super::{
    Client, Error, Items, ReserveRequest, Verdict, content_hash, reporter::CallReporter,
    request::random_hex, split::first_indexes,
};

impl Client {
    /// The texts to keep, in order. They are recorded at once, so a writer that then fails has
    /// lost them until the window passes: use [`guard`](Self::guard) where that matters.
    ///
    /// If the oracle fails, the first of each text is kept. Only a strict client gets an error.
    pub async fn filter<T: AsRef<str>>(
        &self,
        user: &str,
        texts: impl IntoIterator<Item = T>,
    ) -> Result<Vec<T>, Error> {
        self.filter_by(user, texts, T::as_ref).await
    }

    /// [`filter`](Self::filter) for items of any type.
    pub async fn filter_by<T>(
        &self,
        user: &str,
        items: impl IntoIterator<Item = T>,
        mut text: impl FnMut(&T) -> &str,
    ) -> Result<Vec<T>, Error> {
        let items: Vec<T> = items.into_iter().collect();
        if items.is_empty() {
            return Ok(items);
        }
        let hashes = Items::hashes(items.iter().map(|item| self.hash_of(text(item))));
        let request = ReserveRequest::new(user, hashes);
        let decisions =
            self.reserve_or_fail_open(&request, &CallReporter::new(&self.reporter)).await?;
        let first_indexes = first_indexes(&request.items.hashes);
        let keeps = |index: usize| match &decisions[index] {
            Some(decision) => decision.keep || decision.verdict == Verdict::Pending,
            None => first_indexes[index] == index,
        };
        let kept = items.into_iter().enumerate().filter(|(index, _)| keeps(*index));
        Ok(kept.map(|(_, item)| item).collect())
    }

    /// An empty text is nearly always a missing key, so it gets a hash that matches no other.
    pub(super) fn hash_of(&self, text: &str) -> String {
        if !text.is_empty() {
            return content_hash(text);
        }
        self.reporter.warn("empty text", &"keeping the item unchecked");
        random_hex::<20>()
    }
}
