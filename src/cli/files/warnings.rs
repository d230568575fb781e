//! Signs that an input is being read in a way that its author did not mean.

use super::report::warn;
use crate::client::content_hash;
use crate::files::{InputRecord, TextOrHash};

/// Each warning is printed once for an input, and changes nothing.
pub struct InputWarnings {
    name: String,
    check_escapes: bool,
    check_hashes: bool,
    check_quotes: bool,
    check_users: bool,
    first_user: Option<String>,
}

impl InputWarnings {
    pub fn new(name: &str, may_have_escapes: bool, user_is_fixed: bool) -> Self {
        Self {
            name: name.to_owned(),
            check_escapes: may_have_escapes,
            check_hashes: true,
            check_quotes: true,
            check_users: user_is_fixed,
            first_user: None,
        }
    }

    pub fn check(&mut self, line: u64, record: &InputRecord) {
        let warn_once = |is_enabled: &mut bool, message: &str| {
            *is_enabled = false;
            warn(&format!("{}: line {line}: {message}", self.name));
        };
        if self.check_users
            && let Some(user) = &record.user
            && self.first_user.get_or_insert_with(|| user.clone()) != user
        {
            let message = "the records name several users, but all are treated as one user's; leave out \
                        --user to keep them apart";
            warn_once(&mut self.check_users, message);
        }
        let TextOrHash::Text(text) = &record.item else { return };
        if self.check_escapes && has_escape(text) {
            let message = "a backslash is taken as text; pass --quoting backslash if it is an \
                        escape, or --quoting double if not";
            warn_once(&mut self.check_escapes, message);
        }
        if self.check_hashes
            && record.unused_hash.as_ref().is_some_and(|hash| *hash != content_hash(text))
        {
            let message = "the hash is not the SHA-1 of the text, and the text is used; pass \
                        --hash-column if writers send that hash, or --text-column if not";
            warn_once(&mut self.check_hashes, message);
        }
        // Some versions of Neo4j Browser quote every string twice.
        if self.check_quotes && is_quoted(text) && record.user.as_deref().is_some_and(is_quoted) {
            let message = "the user and the text both keep a pair of quotes; the export may have \
                        quoted them twice";
            warn_once(&mut self.check_quotes, message);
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
