//! Turns a request's bytes into a valid call.

use prost::Message;

use super::method::Method;
use super::question::{self, Echo};
use super::{fields, wire};
use crate::domain::limits::MAX_ITEMS;
use crate::domain::{ImportedRecord, Item, Key, Owner, Result, Scope, Selection};
use crate::oracle::Question;
use crate::proto;

// Field numbers of the lists that `wire` reads.
const HASHES: u32 = 2;
const TEXTS: u32 = 3;
const COMMIT_RECEIPTS: u32 = 6;
const FORGET_IF_RECEIPTS: u32 = 5;
const IMPORT_RECORDS: u32 = 3;

pub enum Request {
    Judge((Question, Echo<'static>)),
    Commit { scope: Scope, owner: Owner, items: Vec<Item> },
    Release { scope: Scope, owner: Owner, keys: Vec<Key> },
    Forget { scope: Scope, items: Vec<Item>, if_receipts: bool },
    ForgetUser { user: String, namespace: Option<String> },
    Import { scope: Scope, records: Vec<ImportedRecord> },
    Stats(Selection),
}

impl Request {
    pub fn parse(method: Method, bytes: &[u8]) -> Result<Self> {
        match method {
            Method::CheckAndReserve => question::reserve(bytes).map(Self::Judge),
            Method::CheckAndReserveStream => {
                question::streamed(bytes).map(question::owned).map(Self::Judge)
            }
            Method::Check => question::check(bytes).map(Self::Judge),
            Method::Commit => commit(bytes),
            Method::Release => release(bytes),
            Method::Forget => forget(bytes),
            Method::ForgetUser => forget_user(bytes),
            Method::ImportRecords => import(bytes),
            Method::GetStats => stats(bytes),
        }
    }

    /// The namespace that it touches, or `None` for all, and its number of items.
    pub fn reach(&self) -> (Option<&str>, usize) {
        let (scope, item_count) = match self {
            Self::Judge((question, _)) => (&question.scope, question.keys.len()),
            Self::Commit { scope, items, .. } | Self::Forget { scope, items, .. } => {
                (scope, items.len())
            }
            Self::Release { scope, keys, .. } => (scope, keys.len()),
            Self::Import { scope, records } => (scope, records.len()),
            Self::ForgetUser { namespace, .. } | Self::Stats(Selection { namespace, .. }) => {
                return (namespace.as_deref(), 0);
            }
        };
        (Some(&scope.namespace), item_count)
    }
}

fn keys(hashes: wire::List, texts: wire::List) -> Result<Vec<Key>> {
    Ok(fields::named(&hashes, &texts, MAX_ITEMS, "")?.keys)
}

fn commit(bytes: &[u8]) -> Result<Request> {
    let (asked, [hashes, texts, receipts]): (proto::CommitRequest, _) =
        wire::decode(bytes, [HASHES, TEXTS, COMMIT_RECEIPTS])?;
    Ok(Request::Commit {
        scope: fields::scope(&asked.user, &asked.namespace)?,
        owner: fields::owner(&asked.reservation_id)?,
        items: fields::items(keys(hashes, texts)?, "receipts", receipts)?,
    })
}

fn release(bytes: &[u8]) -> Result<Request> {
    let (asked, [hashes, texts]): (proto::ReleaseRequest, _) =
        wire::decode(bytes, [HASHES, TEXTS])?;
    Ok(Request::Release {
        scope: fields::scope(&asked.user, &asked.namespace)?,
        owner: fields::owner(&asked.reservation_id)?,
        keys: keys(hashes, texts)?,
    })
}

fn forget(bytes: &[u8]) -> Result<Request> {
    let (asked, [hashes, texts, receipts]): (proto::ForgetRequest, _) =
        wire::decode(bytes, [HASHES, TEXTS, FORGET_IF_RECEIPTS])?;
    Ok(Request::Forget {
        scope: fields::scope(&asked.user, &asked.namespace)?,
        if_receipts: receipts.count > 0,
        items: fields::items(keys(hashes, texts)?, "if_receipts", receipts)?,
    })
}

fn one_or_all(namespace: &str, all_namespaces: bool) -> Result<Option<String>> {
    Ok(Some(fields::namespace(namespace)?).filter(|_| !all_namespaces).map(String::from))
}

fn forget_user(bytes: &[u8]) -> Result<Request> {
    let asked = proto::ForgetUserRequest::decode(bytes).map_err(wire::malformed)?;
    Ok(Request::ForgetUser {
        user: fields::user(&asked.user)?.into(),
        namespace: one_or_all(&asked.namespace, asked.all_namespaces)?,
    })
}

fn import(bytes: &[u8]) -> Result<Request> {
    let (asked, [records]): (proto::ImportRecordsRequest, _) =
        wire::decode(bytes, [IMPORT_RECORDS])?;
    let scope = fields::scope(&asked.user, &asked.namespace)?;
    fields::item_count("records", records.count, MAX_ITEMS, "")?;
    let record = |(index, bytes): (usize, &[u8])| {
        let given = proto::Record::decode(bytes).map_err(wire::malformed)?;
        let hash = given.hash.as_bytes();
        let key = Key::of_hex(hash)
            .ok_or_else(|| fields::bad_hash(format_args!("records[{index}].hash"), hash))?;
        let time_secs = fields::record_time(index, given.record_time)?;
        let receipt =
            fields::receipt(format_args!("records[{index}].receipt"), given.receipt.as_bytes())?;
        Ok(ImportedRecord { index, item: Item { key, receipt }, time_secs })
    };
    let records = records.elements.into_iter().enumerate().map(record).collect::<Result<_>>()?;
    Ok(Request::Import { scope, records })
}

fn stats(bytes: &[u8]) -> Result<Request> {
    let asked = proto::GetStatsRequest::decode(bytes).map_err(wire::malformed)?;
    let user = Some(&*asked.user).filter(|user| !user.is_empty()).map(fields::user).transpose()?;
    Ok(Request::Stats(Selection {
        user: user.map(String::from),
        namespace: one_or_all(&asked.namespace, asked.all_namespaces)?,
    }))
}
