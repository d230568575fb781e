//! Reads records from the files that people export, as a stream.
//!
//! A [`Reader`] cuts its input into [`Fragment`]s. Joined again they are the input, byte for byte,
//! so a command can copy some records and leave out others without ever rewriting one.

mod columns;
mod detect;
mod encoding;
mod error;
mod fragment;
mod header;
mod json;
mod json_record;
mod lines;
mod options;
mod reader;
mod record;
mod role;
mod row;
mod source;
mod table;
mod time;

pub use columns::{Columns, Requirement};
pub use encoding::parse_encoding;
use encoding::{BYTE_ORDER_MARK, utf8, without_bom};
pub use error::{Excerpt, ReadError, RowError};
use fragment::Span;
pub use fragment::{Content, Fragment};
pub use options::{Format, ReadOptions};
pub use reader::Reader;
pub use record::{InputRecord, TextOrHash};
pub use role::ColumnRole;
pub use row::Quoting;
pub use time::{DateOrder, TimeRules, parse_zone};

#[cfg(test)]
mod tests;
