//! Keeps an `idempotent` result that is too large for one receipt, in entries beside the key's.
//!
//! Part `i` has the hash SHA-1(0xFF, the key's SHA-1, `i`), which no text has, since 0xFF is not
//! UTF-8. Its receipt is `p1:<count of parts>:<text>`.

use std::slice;

use sha1::{Digest, Sha1};

use super::{
    Client, Decision, Error, Items, ReserveRequest, Verdict,
    hash::ItemHash,
    undo::{Undo, UndoBy},
};

const MAX_RESULT_BYTES: usize = 256 << 10;
const MAX_PART_TEXT_BYTES: usize = 4_000;
/// Enough for the largest result, even if each part is cut three bytes short of a character's end.
const MAX_PARTS: u8 = 66;

/// Where the parts of one key's result are.
pub(super) struct ResultParts {
    client: Client,
    /// The key's own reservation.
    main: ReserveRequest,
    key_digest: [u8; 20],
}

impl ResultParts {
    pub fn new(client: Client, main: ReserveRequest, key: &str) -> Self {
        let main = ReserveRequest { include_originals: false, ..main };
        Self { client, main, key_digest: Sha1::digest(key).into() }
    }

    /// Reserves the parts, and gives them with their receipts, to commit along with the key. It
    /// gives none if the result is too large, or if anything fails.
    pub async fn prepare(&self, result: &str) -> Vec<(ItemHash, String)> {
        self.try_prepare(result).await.unwrap_or_else(|failure| {
            self.client.reporter.warn("result not stored", &failure);
            Vec::new()
        })
    }

    async fn try_prepare(&self, result: &str) -> Result<Vec<(ItemHash, String)>, Error> {
        let (client, ReserveRequest { user, items, id, lease, .. }) = (&self.client, &self.main);
        // Without the key's hold, the parts may be those of another run.
        if client.renew(user, items, id, lease.unwrap_or_default()).await? != [true] {
            return Ok(Vec::new());
        }
        // The parts of an earlier result may outlive a key that was forgotten.
        let mut parts = Items::new(self.hashes());
        client.forget(user, &parts).await?;
        if result.len() > MAX_RESULT_BYTES {
            return Ok(Vec::new());
        }
        let texts = split(result);
        parts.hashes.truncate(texts.len());
        let request = ReserveRequest { items: parts, ..self.main.clone() };
        let undo = Undo::new(client, slice::from_ref(&request), UndoBy::Release);
        let reservation = client.check_and_reserve(&request).await?;
        if reservation.decisions.iter().any(|decision| decision.verdict != Verdict::New) {
            return Ok(Vec::new());
        }
        undo.dismiss();
        let receipts = texts.iter().map(|text| format!("p1:{}:{text}", texts.len()));
        Ok(request.items.hashes.into_iter().zip(receipts).collect())
    }

    /// The result, if all of its parts were committed with the record that has this receipt.
    pub async fn read(&self, main_receipt: &str) -> Result<Option<String>, Error> {
        let items = Items::new([self.main.items.hashes.clone(), self.hashes()].concat());
        let found = self.client.check_with_originals(&self.main.user, &items).await?;
        Ok(join(&found.decisions, main_receipt))
    }

    fn hashes(&self) -> Vec<ItemHash> {
        let hash = |index| ItemHash::of_text([&[0xFF][..], &self.key_digest, &[index]].concat());
        (0..MAX_PARTS).map(hash).collect()
    }
}

fn split(mut result: &str) -> Vec<&str> {
    let mut texts = Vec::new();
    while !result.is_empty() {
        let (text, rest) = result.split_at(result.floor_char_boundary(MAX_PART_TEXT_BYTES));
        texts.push(text);
        result = rest;
    }
    texts
}

fn join(found: &[Decision], main_receipt: &str) -> Option<String> {
    let (main, parts) = found.split_first()?;
    let main = main.original.as_ref().filter(|main| main.receipt == main_receipt)?;
    let first = parts.first()?.original.as_ref()?;
    let (count, _) = first.receipt.strip_prefix("p1:")?.split_once(':')?;
    let count = count.parse::<usize>().ok().filter(|&count| count > 0)?;
    let prefix = format!("p1:{count}:");
    let texts = parts.get(..count)?.iter().map(|part| {
        let part = part.original.as_ref().filter(|part| part.record_time == main.record_time)?;
        part.receipt.strip_prefix(&prefix)
    });
    texts.collect()
}
