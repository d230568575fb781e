//! Signs that an input is being read in a way that its author did not mean.

use super::report::warn;
use crate::client::content_hash;
use crate::files::{Item, Record};

/// Each sign is mentioned once for an input, and changes nothing.
pub struct Doubts {
    name: String,
    watches_escapes: bool,
    watches_hashes: bool,
    watches_quotes: bool,
    watches_users: bool,
    first_user: Option<String>,
}

impl Doubts {
    pub fn new(name: &str, may_have_escapes: bool, user_is_fixed: bool) -> Self {
        Self {
            name: name.to_owned(),
            watches_escapes: may_have_escapes,
            watches_hashes: true,
            watches_quotes: true,
            watches_users: user_is_fixed,
            first_user: None,
        }
    }

    pub fn examine(&mut self, line: u64, record: &Record) {
        let mention = |watches: &mut bool, sign: &str| {
            *watches = false;
            warn(&format!("{}: line {line}: {sign}", self.name));
        };
        if self.watches_users
            && let Some(user) = &record.user
            && self.first_user.get_or_insert_with(|| user.clone()) != user
        {
            let sign = "the records name several users, and all are taken as one; leave out \
                        --user to keep them apart";
            mention(&mut self.watches_users, sign);
        }
        let Item::Text(text) = &record.item else { return };
        if self.watches_escapes && has_escape(text) {
            let sign = "a backslash is taken as text; pass --quoting backslash if it is an \
                        escape, or --quoting double if not";
            mention(&mut self.watches_escapes, sign);
        }
        if self.watches_hashes
            && record.unused_hash.as_ref().is_some_and(|hash| *hash != content_hash(text))
        {
            let sign = "the hash is not the SHA-1 of the text, and the text is used; pass \
                        --hash-column if writers send that hash, or --text-column if not";
            mention(&mut self.watches_hashes, sign);
        }
        // Some versions of Neo4j Browser quote every string twice.
        if self.watches_quotes && is_quoted(text) && record.user.as_deref().is_some_and(is_quoted) {
            let sign = "the user and the text both keep a pair of quotes; the export may have \
                        quoted them twice";
            mention(&mut self.watches_quotes, sign);
        }
    }
}

fn has_escape(text: &str) -> bool {
    text.as_bytes()
        .windows(2)
        .any(|pair| matches!(pair, [b'\\', b'\\' | b'n' | b'r' | b't' | b'N']))
}

fn is_quoted(cell: &str) -> bool {
    cell.len() > 1 && cell.starts_with('"') && cell.ends_with('"')
}
