//! Which column of a table, or field of a JSON object, holds what.

use super::{Excerpt, Fault};

/// What a column is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Text,
    Hash,
    User,
    Time,
    Receipt,
}

impl Role {
    pub(super) const ALL: [Self; 5] =
        [Self::Text, Self::Hash, Self::User, Self::Time, Self::Receipt];

    fn usual_names(self) -> &'static [&'static str] {
        match self {
            Self::Text => &["text", "memory", "content"],
            Self::Hash => &["hash", "content_hash"],
            Self::User => &["user", "user_name", "user_id"],
            Self::Time => &["created_at", "timestamp"],
            Self::Receipt => &["id"],
        }
    }

    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Hash => "hash",
            Self::User => "user",
            Self::Time => "time",
            Self::Receipt => "receipt",
        }
    }

    pub(super) fn flag(self) -> String {
        format!("--{}-column", self.noun())
    }

    pub(super) fn remedy(self) -> String {
        let otherwise = match self {
            Self::Text => " or --hash-column, or pass --format lines to take whole lines",
            Self::User => ", or give all rows one with --user",
            Self::Time => ", or give all rows one with --time",
            Self::Hash | Self::Receipt => "",
        };
        format!("name its column with {}{otherwise}", self.flag())
    }
}

/// How much a command needs a column.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Need {
    #[default]
    Unused,
    /// Read for a warning alone, so nothing about it is a fault.
    Advisory,
    Optional,
    Required,
}

/// The columns that a command wants.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    needs: [Need; Role::ALL.len()],
    names: [Option<String>; Role::ALL.len()],
}

impl Columns {
    /// Wants the item alone: from the column named here, or else from a usual one.
    pub fn for_item(text: Option<String>, hash: Option<String>) -> Self {
        match (text, hash) {
            (None, None) => Self::default().with(Role::Text, Need::Optional, None).with(
                Role::Hash,
                Need::Optional,
                None,
            ),
            (None, hash) => Self::default().with(Role::Hash, Need::Required, hash),
            (text, _) => Self::default().with(Role::Text, Need::Required, text),
        }
    }

    /// Wants one more column, under `name` or else a usual name.
    pub fn with(mut self, role: Role, need: Need, name: Option<String>) -> Self {
        self.needs[role as usize] = need;
        self.names[role as usize] = name;
        self
    }

    pub(super) fn need(&self, role: Role) -> Need {
        self.needs[role as usize]
    }

    pub(super) fn given_name(&self, role: Role) -> Option<&str> {
        self.names[role as usize].as_deref()
    }

    pub(super) fn first_required(&self) -> Option<Role> {
        Role::ALL.into_iter().find(|&role| self.need(role) == Need::Required)
    }

    /// The place of `role` among `names`.
    pub(super) fn find(
        &self,
        role: Role,
        names: &[impl AsRef<str>],
    ) -> Result<Option<usize>, Fault> {
        if self.need(role) == Need::Unused {
            return Ok(None);
        }
        if let Some(given) = self.given_name(role) {
            return find_given(role, given, names);
        }
        match find_usual(role, names, |name| name)? {
            None => find_usual(role, names, unqualified),
            place => Ok(place),
        }
    }

    /// Whether `name` means something to any command. Such names tell a header from other rows.
    pub(super) fn knows(&self, name: &str) -> bool {
        let mut usual = Role::ALL.into_iter().flat_map(Role::usual_names);
        usual.any(|usual| same_name(unqualified(name), usual))
            || self.names.iter().flatten().any(|given| same_name(name, given))
    }

    /// Says that `names` has neither a text nor a hash.
    pub(super) fn missing_item(&self, names: &[impl AsRef<str>]) -> Fault {
        let role = if self.need(Role::Text) == Need::Unused { Role::Hash } else { Role::Text };
        self.missing(role, names)
    }

    /// Says that `names` has no column for `role`.
    pub(super) fn missing(&self, role: Role, names: &[impl AsRef<str>]) -> Fault {
        const MAX_LISTED: usize = 12;
        let wanted = match (self.given_name(role), role) {
            (Some(given), _) => Excerpt::of(given).to_string(),
            (None, Role::Text) => [role.usual_names(), Role::Hash.usual_names()].concat().join("/"),
            (None, _) => role.usual_names().join("/"),
        };
        let listed = names.iter().take(MAX_LISTED);
        let listed: Vec<_> = listed.map(|name| Excerpt::of(name.as_ref()).to_string()).collect();
        let more = if names.len() > MAX_LISTED { ", ..." } else { "" };
        Fault::Missing { role, wanted, found: format!("[{}{more}]", listed.join(", ")) }
    }
}

/// The place of the first usual name that is there.
fn find_usual(
    role: Role,
    names: &[impl AsRef<str>],
    part: impl Fn(&str) -> &str,
) -> Result<Option<usize>, Fault> {
    let usual = role.usual_names();
    if role == Role::Text {
        // One may be a title and the other a body, and the wrong one would drop distinct records.
        return find_one(role, names, |name| usual.iter().any(|one| same_name(part(name), one)));
    }
    let places = usual.iter().map(|one| find_one(role, names, |name| same_name(part(name), one)));
    places.filter_map(Result::transpose).next().transpose()
}

/// Cypher and `json_normalize` name a column after its owner, as in `n.memory`.
fn unqualified(name: &str) -> &str {
    match name.rsplit_once('.') {
        Some((owner, own)) if !owner.contains(' ') && !own.contains(' ') => own,
        _ => name,
    }
}

/// The place of a name that the user gave. An exact match wins, so that it can settle a tie.
pub(super) fn find_given(
    role: Role,
    given: &str,
    names: &[impl AsRef<str>],
) -> Result<Option<usize>, Fault> {
    match find_one(role, names, |name| name == given)? {
        None => find_one(role, names, |name| same_name(name, given)),
        exact => Ok(exact),
    }
}

fn find_one(
    role: Role,
    names: &[impl AsRef<str>],
    matches: impl Fn(&str) -> bool,
) -> Result<Option<usize>, Fault> {
    let mut found = names.iter().map(AsRef::as_ref).enumerate().filter(|(_, name)| matches(name));
    match (found.next(), found.next()) {
        (Some((_, first)), Some((_, second))) => {
            Err(Fault::TwoColumns { role, first: Excerpt::of(first), second: Excerpt::of(second) })
        }
        (first, _) => Ok(first.map(|(place, _)| place)),
    }
}

/// `created_at`, `createdAt` and ` Created At ` are one name. `_id` and `id` are two.
fn same_name(left: &str, right: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        let is_gap = |byte| matches!(byte, b' ' | b'_' | b'-');
        let bytes = name.trim_ascii().bytes().enumerate();
        bytes.filter(move |&(at, b)| at == 0 || !is_gap(b)).map(|(_, b)| b.to_ascii_lowercase())
    }
    letters(left).eq(letters(right))
}
