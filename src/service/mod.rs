//! The RPCs on plain types: validation, permissions, repeats, modes and counters. It knows no
//! transport, and reaches entries only through the `Store` trait. Start at [`Oracle`].

mod counters;
mod messages;
mod oracle;
mod permissions;
mod prepare;
mod repeats;
mod replay_loops;
mod tasks;
mod validate;
mod verdicts;

pub use self::messages::*;
pub use self::oracle::Oracle;
pub use self::permissions::Permissions;
