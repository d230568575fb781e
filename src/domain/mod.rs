//! Plain types that every layer shares. Nothing here knows of tokio or tonic.

mod call;
mod entry;
mod error;
mod key;
pub mod limits;
mod scope;

pub use call::{
    CommitOutcome, Finding, Findings, ImportedRecord, Item, Lookup, Original, Reservation, Verdict,
};
pub use entry::{Entry, MAX_AHEAD_SECS, Moment, Phase, Receipt, Stamp};
pub use error::{Error, ErrorKind, Reason, Result};
pub use key::{Key, Owner, sha1};
pub use scope::{Scope, Selection};
