//! Puts a valid call to the oracle, and words its answer as a message.

use prost::Message;

use super::inbound::PREFIX_BYTES;
use super::judged::Judged;
use super::request::Request;
use crate::domain::{CommitOutcome, Result, Selection, Verdict};
use crate::oracle::{Mode, Oracle};
use crate::proto;

/// Appends a gRPC message, whose body `encode` appends.
pub fn append_message(out: &mut Vec<u8>, encode: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; PREFIX_BYTES]);
    encode(out);
    let length = (out.len() - start - PREFIX_BYTES) as u32;
    out[start + 1..][..4].copy_from_slice(&length.to_be_bytes());
}

fn message(length: usize, encode: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut message = Vec::with_capacity(PREFIX_BYTES + length);
    append_message(&mut message, encode);
    message
}

fn message_of(reply: impl Message) -> Vec<u8> {
    message(reply.encoded_len(), |out| reply.encode_raw(out))
}

pub async fn answer(oracle: &Oracle, request: Request, may_name_users: bool) -> Result<Vec<u8>> {
    Ok(match request {
        Request::Judge((question, echo)) => {
            let judgement = oracle.judge(question).await?;
            let reply = Judged::new(&judgement, &echo.digests, &echo.reservation_id);
            message(reply.encoded_len(), |out| reply.encode(out))
        }
        Request::Commit { scope, owner, items } => {
            let outcomes = oracle.commit(&scope, owner, items).await?;
            let outcomes = outcomes.into_iter().map(outcome_number).collect();
            message_of(proto::CommitResponse { outcomes })
        }
        Request::Release { scope, owner, keys } => {
            let released = oracle.release(&scope, owner, keys).await?;
            message_of(proto::ReleaseResponse { released })
        }
        Request::Forget { scope, items, if_receipts } => {
            let forgotten = oracle.forget(&scope, items, if_receipts).await?;
            message_of(proto::ForgetResponse { forgotten })
        }
        Request::ForgetUser { user, namespace } => {
            let forgotten_count = oracle.store()?.forget_user(&user, namespace.as_deref()).await?;
            message_of(proto::ForgetUserResponse { forgotten_count })
        }
        Request::Import { scope, records } => {
            let taken = oracle.import(&scope, records).await?;
            let imported_count = taken.iter().filter(|&&taken| taken).count() as u64;
            let skipped_count = taken.len() as u64 - imported_count;
            message_of(proto::ImportRecordsResponse { imported_count, skipped_count })
        }
        Request::Stats(selection) => message_of(stats(oracle, &selection, may_name_users).await?),
    })
}

async fn stats(
    oracle: &Oracle,
    selection: &Selection,
    may_name_users: bool,
) -> Result<proto::GetStatsResponse> {
    let top_users = if may_name_users { oracle.top_users(selection) } else { Vec::new() };
    let top_users = top_users.into_iter().map(|(scope, traffic)| proto::UserDuplicates {
        user: scope.user,
        namespace: scope.namespace,
        duplicate_count: traffic.duplicates,
        item_count: traffic.items,
        replay_loop: traffic.is_replay_loop(),
    });
    let mode = match oracle.mode() {
        Mode::Enforce => proto::Mode::Enforce,
        Mode::Shadow => proto::Mode::Shadow,
        Mode::Off => proto::Mode::Off,
    };
    Ok(proto::GetStatsResponse {
        entry_count: oracle.store()?.count(selection).await?,
        window: oracle.window().try_into().ok(),
        verdict_counts: Some(proto::VerdictCounts {
            new_count: oracle.verdict_count(Verdict::New),
            duplicate_count: oracle.verdict_count(Verdict::Duplicate),
            repeated_count: oracle.verdict_count(Verdict::Repeated),
            pending_count: oracle.verdict_count(Verdict::Pending),
        }),
        top_users: top_users.collect(),
        mode: mode.into(),
    })
}

fn outcome_number(outcome: CommitOutcome) -> i32 {
    i32::from(match outcome {
        CommitOutcome::Committed => proto::CommitOutcome::Committed,
        CommitOutcome::Expired => proto::CommitOutcome::Expired,
        CommitOutcome::Lost => proto::CommitOutcome::Lost,
    })
}
