//! The unary calls that judge nothing.

use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use super::{
    Client, CommitOutcome, Error, ImportCounts, Items, Namespaces, Probe, Record, Stats,
    connection::{BreakerPolicy, Stub},
    split::{Split, part_ranges, pick},
    wire,
};
use crate::{domain::limits::MAX_ITEMS, proto};

impl Client {
    /// Reports that the write happened. `receipts` is empty, or has one for each item.
    pub async fn commit(
        &self,
        user: &str,
        items: &Items,
        reservation_id: &str,
        receipts: &[String],
    ) -> Result<Vec<CommitOutcome>, Error> {
        if !receipts.is_empty() {
            items.validate_receipts("receipts", receipts)?;
        }
        in_parts(items, receipts, |hashes, receipts| async move {
            let message = proto::CommitRequest {
                user: user.to_owned(),
                hashes,
                texts: Vec::new(),
                digests: Vec::new(),
                namespace: self.namespace.clone(),
                reservation_id: reservation_id.to_owned(),
                receipts,
            };
            let call = self.connection.call(
                BreakerPolicy::Bypass,
                message,
                |channel, request| async move { Stub::new(channel).commit(request).await },
            );
            Ok(call.await?.outcomes.into_iter().map(wire::commit_outcome).collect())
        })
        .await
    }

    /// Reports that the write surely did not happen. Says of each item whether it was freed.
    pub async fn release(
        &self,
        user: &str,
        items: &Items,
        reservation_id: &str,
    ) -> Result<Vec<bool>, Error> {
        in_parts(items, &[], |hashes, _| async move {
            let message = proto::ReleaseRequest {
                user: user.to_owned(),
                hashes,
                texts: Vec::new(),
                digests: Vec::new(),
                namespace: self.namespace.clone(),
                reservation_id: reservation_id.to_owned(),
            };
            let call = self.connection.call(
                BreakerPolicy::Bypass,
                message,
                |channel, request| async move { Stub::new(channel).release(request).await },
            );
            Ok(call.await?.released)
        })
        .await
    }

    /// Reports that the stored items are gone. Says of each whether an entry was removed.
    pub async fn forget(&self, user: &str, items: &Items) -> Result<Vec<bool>, Error> {
        self.remove(user, items, &[]).await
    }

    /// [`forget`](Self::forget), for each item only if its record has this non-empty receipt.
    pub async fn forget_if(
        &self,
        user: &str,
        items: &Items,
        receipts: &[String],
    ) -> Result<Vec<bool>, Error> {
        items.validate_receipts("if_receipts", receipts)?;
        self.remove(user, items, receipts).await
    }

    /// Removes all of a user's entries, and counts them. Repeat it until it succeeds.
    pub async fn forget_user(&self, user: &str, namespaces: Namespaces) -> Result<u64, Error> {
        let message = proto::ForgetUserRequest {
            user: user.to_owned(),
            namespace: self.namespace.clone(),
            all_namespaces: namespaces == Namespaces::All,
        };
        let call =
            self.connection.call(BreakerPolicy::Enforce, message, |channel, request| async move {
                Stub::new(channel).forget_user(request).await
            });
        Ok(call.await?.forgotten_count)
    }

    /// Backfills records of items that were written earlier. It is safe to repeat.
    pub async fn import_records(
        &self,
        user: &str,
        records: &[Record],
    ) -> Result<ImportCounts, Error> {
        records.iter().enumerate().try_for_each(|(index, record)| record.validate(index))?;
        let parts = part_ranges(records.iter().map(|record| (1, record.receipt.len())), MAX_ITEMS);
        let mut counts = ImportCounts::default();
        for part in parts {
            let message = proto::ImportRecordsRequest {
                user: user.to_owned(),
                namespace: self.namespace.clone(),
                records: records[part].iter().map(wire::record).collect(),
            };
            let call = self.connection.call(
                BreakerPolicy::Enforce,
                message,
                |channel, request| async move { Stub::new(channel).import_records(request).await },
            );
            let reply = call.await?;
            counts.imported = counts.imported.saturating_add(reply.imported_count);
            counts.skipped = counts.skipped.saturating_add(reply.skipped_count);
        }
        Ok(counts)
    }

    /// Counts the entries of one user or of all, and names the users who send most duplicates.
    pub async fn get_stats(
        &self,
        user: Option<&str>,
        namespaces: Namespaces,
    ) -> Result<Stats, Error> {
        let message = proto::GetStatsRequest {
            user: user.unwrap_or_default().to_owned(),
            namespace: self.namespace.clone(),
            all_namespaces: namespaces == Namespaces::All,
        };
        let call =
            self.connection.call(BreakerPolicy::Enforce, message, |channel, request| async move {
                Stub::new(channel).get_stats(request).await
            });
        call.await.map(wire::stats)
    }

    /// Whether the server says that it is serving. It needs no token.
    pub async fn health(&self, probe: Probe) -> Result<bool, Error> {
        let service = match probe {
            Probe::Readiness => proto::SERVICE_NAME,
            Probe::Liveness => "liveness",
        };
        let message = HealthCheckRequest { service: service.to_owned() };
        let call =
            self.connection.call(BreakerPolicy::Bypass, message, |channel, request| async move {
                HealthClient::new(channel).check(request).await
            });
        Ok(call.await?.status() == ServingStatus::Serving)
    }

    async fn remove(
        &self,
        user: &str,
        items: &Items,
        if_receipts: &[String],
    ) -> Result<Vec<bool>, Error> {
        in_parts(items, if_receipts, |hashes, if_receipts| async move {
            let message = proto::ForgetRequest {
                user: user.to_owned(),
                hashes,
                texts: Vec::new(),
                digests: Vec::new(),
                namespace: self.namespace.clone(),
                if_receipts,
            };
            let call = self.connection.call(
                BreakerPolicy::Enforce,
                message,
                |channel, request| async move { Stub::new(channel).forget(request).await },
            );
            Ok(call.await?.forgotten)
        })
        .await
    }
}

/// Sends hashes and their receipts a part at a time, and gives one answer for each item.
async fn in_parts<T: Clone, F>(
    items: &Items,
    receipts: &[String],
    send: impl Fn(Vec<String>, Vec<String>) -> F,
) -> Result<Vec<T>, Error>
where
    F: Future<Output = Result<Vec<T>, Error>>,
{
    items.validate()?;
    let split = Split::new(&items.hashes, receipts, MAX_ITEMS);
    let mut answers = Vec::new();
    for part in split.parts() {
        let reply = send(pick(&items.hashes, part), pick(receipts, part)).await?;
        answers.extend(wire::one_per_item(reply, part.len())?);
    }
    Ok(split.reorder(&answers).flatten().collect())
}
