//! The digest that names an item.

use std::fmt;

use sha1::{Digest, Sha1};

use crate::domain::limits::DIGEST_BYTES;

/// An item's digest. It is displayed as lower-case hex.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ItemHash {
    Sha1([u8; DIGEST_BYTES]),
    /// Whatever else the caller gave as a hash, in lower case. It may be invalid.
    Other(String),
}

impl ItemHash {
    pub fn of_text(text: impl AsRef<[u8]>) -> Self {
        Self::Sha1(Sha1::digest(text).into())
    }

    pub fn from_hex(hex: &str) -> Self {
        let mut digest = [0; DIGEST_BYTES];
        match hex::decode_to_slice(hex, &mut digest) {
            Ok(()) => Self::Sha1(digest),
            Err(_) => Self::Other(hex.to_ascii_lowercase()),
        }
    }
}

impl fmt::Display for ItemHash {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sha1(digest) => formatter.write_str(&hex::encode(digest)),
            Self::Other(hex) => formatter.write_str(hex),
        }
    }
}
