//! The cells of one row or JSON object.

use super::{ColumnRole, Excerpt, RowError};
use crate::client::content_hash;

/// The cells of a record that a command asked for. An empty cell is `None`.
#[derive(Debug, PartialEq)]
pub struct InputRecord {
    pub item: TextOrHash,
    /// The hash of a record that has a text too. Only the text counts.
    pub unused_hash: Option<String>,
    pub user: Option<String>,
    pub time: Option<String>,
    pub receipt: Option<String>,
}

/// What a record is known by.
#[derive(Debug, PartialEq)]
pub enum TextOrHash {
    /// Exactly as it was written, and not empty.
    Text(String),
    /// A digest in lower-case hex.
    Hash(String),
}

impl TextOrHash {
    /// The digest by which the server knows the item.
    pub fn into_hash(self) -> String {
        match self {
            Self::Text(text) => content_hash(&text),
            Self::Hash(hash) => hash,
        }
    }
}

impl InputRecord {
    /// Builds a record from a lookup of its cells. The hash counts only where there is no text.
    pub(super) fn from_cells(
        cell: impl Fn(ColumnRole) -> Result<Option<String>, RowError>,
    ) -> Result<Self, RowError> {
        let filled = |role| Ok(cell(role)?.filter(|value| !value.is_empty()));
        let hash =
            filled(ColumnRole::Hash).and_then(|hash| hash.as_deref().map(digest).transpose());
        let (item, unused_hash) = match filled(ColumnRole::Text)? {
            Some(text) => (TextOrHash::Text(text), hash.unwrap_or(None)),
            None => (TextOrHash::Hash(hash?.ok_or(RowError::EmptyItem)?), None),
        };
        let (user, time) = (filled(ColumnRole::User)?, filled(ColumnRole::Time)?);
        Ok(Self { item, unused_hash, user, time, receipt: filled(ColumnRole::Receipt)? })
    }

    pub(super) fn from_text(text: String) -> Result<Self, RowError> {
        if text.is_empty() {
            return Err(RowError::EmptyItem);
        }
        let item = TextOrHash::Text(text);
        Ok(Self { item, unused_hash: None, user: None, time: None, receipt: None })
    }
}

fn digest(cell: &str) -> Result<String, RowError> {
    let digits = cell.trim();
    // Databases print binary columns with these prefixes.
    let digits = digits.strip_prefix("\\x").or(digits.strip_prefix("0x")).unwrap_or(digits);
    if matches!(digits.len(), 32 | 40 | 64) && digits.bytes().all(|b| b.is_ascii_hexdigit()) {
        Ok(digits.to_ascii_lowercase())
    } else {
        Err(RowError::Hash(Excerpt::of(cell)))
    }
}
