//! What a column is for, and how messages name it.

/// What a column is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ColumnRole {
    Text,
    Hash,
    User,
    Time,
    Receipt,
}

impl ColumnRole {
    pub(super) const ALL: [Self; 5] =
        [Self::Text, Self::Hash, Self::User, Self::Time, Self::Receipt];

    pub(super) fn default_names(self) -> &'static [&'static str] {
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

    pub(super) fn hint(self) -> String {
        let otherwise = match self {
            Self::Text => " or --hash-column, or pass --format lines to take whole lines",
            Self::User => ", or give every row the same user with --user",
            Self::Time => ", or give every row the same time with --time",
            Self::Hash | Self::Receipt => "",
        };
        format!("name its column with {}{otherwise}", self.flag())
    }
}
