//! Which column of a table, or field of a JSON object, holds what.

use super::{ColumnRole, Excerpt, RowError};

/// How much a command needs a column.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Requirement {
    #[default]
    Unused,
    /// Read for a warning alone, so nothing about it is an error.
    Advisory,
    Optional,
    Required,
}

/// The columns that a command wants.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    requirements: [Requirement; ColumnRole::ALL.len()],
    names: [Option<String>; ColumnRole::ALL.len()],
}

impl Columns {
    /// Wants the item alone: from the column named here, or else from a usual one.
    pub fn for_item(text: Option<String>, hash: Option<String>) -> Self {
        match (text, hash) {
            (None, None) => Self::default()
                .with(ColumnRole::Text, Requirement::Optional, None)
                .with(ColumnRole::Hash, Requirement::Optional, None),
            (None, hash) => Self::default().with(ColumnRole::Hash, Requirement::Required, hash),
            (text, _) => Self::default().with(ColumnRole::Text, Requirement::Required, text),
        }
    }

    /// Wants one more column, under `name` or else a usual name.
    pub fn with(
        mut self,
        role: ColumnRole,
        requirement: Requirement,
        name: Option<String>,
    ) -> Self {
        self.requirements[role as usize] = requirement;
        self.names[role as usize] = name;
        self
    }

    pub(super) fn requirement(&self, role: ColumnRole) -> Requirement {
        self.requirements[role as usize]
    }

    pub(super) fn given_name(&self, role: ColumnRole) -> Option<&str> {
        self.names[role as usize].as_deref()
    }

    pub(super) fn first_required(&self) -> Option<ColumnRole> {
        ColumnRole::ALL.into_iter().find(|&role| self.requirement(role) == Requirement::Required)
    }

    /// The index of `role` among `names`.
    pub(super) fn find(
        &self,
        role: ColumnRole,
        names: &[impl AsRef<str>],
    ) -> Result<Option<usize>, RowError> {
        if self.requirement(role) == Requirement::Unused {
            return Ok(None);
        }
        if let Some(given) = self.given_name(role) {
            return find_given(role, given, names);
        }
        match find_default(role, names, |name| name)? {
            None => find_default(role, names, unqualified),
            index => Ok(index),
        }
    }

    /// Whether `name` means something to any command. Such names tell a header from other rows.
    pub(super) fn is_known_name(&self, name: &str) -> bool {
        let mut defaults = ColumnRole::ALL.into_iter().flat_map(ColumnRole::default_names);
        defaults.any(|defaults| same_name(unqualified(name), defaults))
            || self.names.iter().flatten().any(|given| same_name(name, given))
    }

    /// Says that `names` has neither a text nor a hash.
    pub(super) fn missing_item(&self, names: &[impl AsRef<str>]) -> RowError {
        let role = if self.requirement(ColumnRole::Text) == Requirement::Unused {
            ColumnRole::Hash
        } else {
            ColumnRole::Text
        };
        self.missing(role, names)
    }

    /// Says that `names` has no column for `role`.
    pub(super) fn missing(&self, role: ColumnRole, names: &[impl AsRef<str>]) -> RowError {
        const MAX_LISTED: usize = 12;
        let wanted = match (self.given_name(role), role) {
            (Some(given), _) => Excerpt::of(given).to_string(),
            (None, ColumnRole::Text) => {
                [role.default_names(), ColumnRole::Hash.default_names()].concat().join("/")
            }
            (None, _) => role.default_names().join("/"),
        };
        let listed = names.iter().take(MAX_LISTED);
        let listed: Vec<_> = listed.map(|name| Excerpt::of(name.as_ref()).to_string()).collect();
        let more = if names.len() > MAX_LISTED { ", ..." } else { "" };
        RowError::Missing { role, wanted, found: format!("[{}{more}]", listed.join(", ")) }
    }
}

/// The index of the first usual name that is there.
fn find_default(
    role: ColumnRole,
    names: &[impl AsRef<str>],
    part: impl Fn(&str) -> &str,
) -> Result<Option<usize>, RowError> {
    let defaults = role.default_names();
    if role == ColumnRole::Text {
        // One may be a title and the other a body, and the wrong one would drop distinct records.
        return find_one(role, names, |name| defaults.iter().any(|one| same_name(part(name), one)));
    }
    let indexes =
        defaults.iter().map(|one| find_one(role, names, |name| same_name(part(name), one)));
    indexes.filter_map(Result::transpose).next().transpose()
}

/// Cypher and `json_normalize` name a column after its owner, as in `n.memory`.
fn unqualified(name: &str) -> &str {
    match name.rsplit_once('.') {
        Some((owner, own)) if !owner.contains(' ') && !own.contains(' ') => own,
        _ => name,
    }
}

/// The index of a name that the user gave. An exact match wins, so that it can settle a tie.
pub(super) fn find_given(
    role: ColumnRole,
    given: &str,
    names: &[impl AsRef<str>],
) -> Result<Option<usize>, RowError> {
    match find_one(role, names, |name| name == given)? {
        None => find_one(role, names, |name| same_name(name, given)),
        exact => Ok(exact),
    }
}

fn find_one(
    role: ColumnRole,
    names: &[impl AsRef<str>],
    matches: impl Fn(&str) -> bool,
) -> Result<Option<usize>, RowError> {
    let mut found = names.iter().map(AsRef::as_ref).enumerate().filter(|(_, name)| matches(name));
    match (found.next(), found.next()) {
        (Some((_, first)), Some((_, second))) => Err(RowError::TwoColumns {
            role,
            first: Excerpt::of(first),
            second: Excerpt::of(second),
        }),
        (first, _) => Ok(first.map(|(index, _)| index)),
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
