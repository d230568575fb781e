//! One method for each RPC.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::{join, join_all};

use super::counters::Counters;
use super::messages::{
    BatchCall, BatchResult, CheckAndReserveRequest, CheckRequest, CheckResponse, CommitRequest,
    ForgetRequest, GetStatsResponse, ImportRecordsRequest, ImportRecordsResponse, ItemList, Mode,
    ReleaseRequest, RenewRequest, UserRequest,
};
use super::permissions::Permissions;
use super::repeats::Repeats;
use super::tasks::TaskPool;
use super::verdicts::ResponseBuilder;
use super::{prepare, validate};
use crate::domain::clock::Clock;
use crate::domain::{
    AsOf, CommitOutcome, Error, ImportedRecord, Key, KeyStatus, KeyStatuses, Query, Reason,
    Reserver, Result, Scope, ScopeFilter,
};
use crate::store::{Metric, Store};

const TOP_USERS: usize = 10;
const MAX_HASHING_TASKS: usize = 2;
const MAX_SCANS: usize = 64;

pub struct Oracle {
    /// Empty while it loads.
    store: OnceLock<Arc<dyn Store>>,
    clock: Arc<dyn Clock>,
    mode: Mode,
    window: Duration,
    counters: Counters,
    hashing: TaskPool,
    /// For calls that visit many entries, and may take several steps.
    scans: TaskPool,
}

impl Oracle {
    pub async fn check_and_reserve(
        &self,
        caller: &Permissions,
        request: CheckAndReserveRequest,
    ) -> Result<CheckResponse> {
        let is_large = request.check.items.has_large_texts();
        let work = |caller: &_, window| prepare::reserve(caller, request, window);
        let (call, response) = self.offload_if_large(caller, is_large, work).await?;
        let statuses = match self.mode {
            Mode::Off => KeyStatuses::new(),
            _ => self.store()?.reserve(&call.0, call.1).await?,
        };
        Ok(self.finish_reserve(&call, response, &statuses, self.clock.now_ms()))
    }

    /// `check_and_reserve` for each request of a stream or a batch, in one trip to the store.
    pub async fn check_and_reserve_each(
        &self,
        caller: &Permissions,
        requests: Vec<CheckAndReserveRequest>,
    ) -> Vec<Result<CheckResponse>> {
        let mut calls = Vec::with_capacity(requests.len());
        let mut responses = Vec::with_capacity(requests.len());
        for request in requests {
            // A small request is not worth a future of its own.
            let prepared = if request.check.items.has_large_texts() {
                let work = |caller: &_, window| prepare::reserve(caller, request, window);
                self.offload_if_large(caller, true, work).await
            } else {
                prepare::reserve(caller, request, self.window)
            };
            responses.push(prepared.map(|(call, response)| {
                calls.push(call);
                response
            }));
        }
        let results = match self.store() {
            _ if self.mode == Mode::Off => vec![Ok(KeyStatuses::new()); calls.len()],
            Ok(store) => store.reserve_each(&calls).await,
            Err(loading) => vec![Err(loading); calls.len()],
        };
        let (mut results, now_ms) = (calls.iter().zip(results), self.clock.now_ms());
        let finish = |response: Result<_>| {
            let response = response?;
            let (call, statuses) = results.next().expect("a store answers each call");
            Ok(self.finish_reserve(call, response, &statuses?, now_ms))
        };
        responses.into_iter().map(finish).collect()
    }

    pub async fn check(
        &self,
        caller: &Permissions,
        request: CheckRequest,
    ) -> Result<CheckResponse> {
        let is_large = request.items.has_large_texts();
        let work = |caller: &_, window| prepare::check(caller, request, window);
        let (query, response) = self.offload_if_large(caller, is_large, work).await?;
        let statuses = match self.mode {
            Mode::Off => KeyStatuses::new(),
            _ => self.store()?.check(&query).await?,
        };
        Ok(response.build(&query, &statuses, self.mode, false))
    }

    pub async fn commit(
        &self,
        caller: &Permissions,
        request: CommitRequest,
    ) -> Result<Vec<CommitOutcome>> {
        let (scope, keys) = self.keys(caller, request.items).await?;
        let owner = validate::owner(&request.reservation_id)?;
        let mut items = validate::with_receipts(keys, "receipts", request.receipts)?;
        if self.mode == Mode::Off {
            return Ok(vec![CommitOutcome::Expired; items.len()]);
        }
        let repeats = Repeats::remove(&mut items, |item| item.key);
        Ok(repeats.expand(&self.store()?.commit(&scope, owner, &items).await?))
    }

    pub async fn renew(&self, caller: &Permissions, request: RenewRequest) -> Result<Vec<bool>> {
        let (scope, mut keys) = self.keys(caller, request.items).await?;
        let owner = validate::owner(&request.reservation_id)?;
        let no_lease = || {
            Reason::LeaseInvalid.because("lease is missing; it must be above 0 and at most 24 h")
        };
        let lease_ms = validate::lease_ms(request.lease.ok_or_else(no_lease)?)?;
        if self.mode == Mode::Off {
            return Ok(vec![false; keys.len()]);
        }
        let repeats = Repeats::remove(&mut keys, Key::clone);
        Ok(repeats.expand(&self.store()?.renew(&scope, owner, lease_ms, &keys).await?))
    }

    pub async fn release(
        &self,
        caller: &Permissions,
        request: ReleaseRequest,
    ) -> Result<Vec<bool>> {
        let (scope, mut keys) = self.keys(caller, request.items).await?;
        let owner = validate::owner(&request.reservation_id)?;
        let repeats = Repeats::remove(&mut keys, Key::clone);
        Ok(repeats.expand(&self.store()?.release(&scope, owner, &keys).await?))
    }

    pub async fn forget(&self, caller: &Permissions, request: ForgetRequest) -> Result<Vec<bool>> {
        let (scope, keys) = self.keys(caller, request.items).await?;
        let if_receipts = !request.if_receipts.is_empty();
        let mut items = validate::with_receipts(keys, "if_receipts", request.if_receipts)?;
        let repeats = Repeats::remove(&mut items, |item| item.key);
        Ok(repeats.expand(&self.store()?.forget(&scope, &items, if_receipts).await?))
    }

    /// The calls run concurrently, so they share a sync or a trip to Valkey.
    pub async fn batch(
        &self,
        caller: &Permissions,
        calls: Vec<BatchCall>,
    ) -> Result<Vec<Result<BatchResult>>> {
        validate::batch(&calls)?;
        let is_reserve: Vec<bool> =
            calls.iter().map(|call| matches!(call, BatchCall::CheckAndReserve(_))).collect();
        let (mut reserves, mut others) = (Vec::with_capacity(calls.len()), Vec::new());
        for call in calls {
            match call {
                BatchCall::CheckAndReserve(request) => reserves.push(request),
                other => others.push(self.batch_call(caller, other)),
            }
        }
        let (reserved, others) =
            join(self.check_and_reserve_each(caller, reserves), join_all(others)).await;
        let (mut reserved, mut others) = (reserved.into_iter(), others.into_iter());
        let in_order = is_reserve.into_iter().map(|is_reserve| match is_reserve {
            true => reserved.next().map(|result| result.map(BatchResult::CheckAndReserve)),
            false => others.next(),
        });
        Ok(in_order.map(|result| result.expect("each call has a result")).collect())
    }

    pub async fn forget_user(&self, caller: &Permissions, request: UserRequest) -> Result<u64> {
        let UserRequest { user, namespace, all_namespaces } = request;
        validate::user(&user)?;
        let namespace = validate::namespace_or_all(namespace, all_namespaces)?;
        caller.authorize(namespace.as_deref())?;
        let store = self.store()?.clone();
        let forgetting = async move { store.forget_user(&user, namespace.as_deref()).await };
        self.scans.run(forgetting).await
    }

    pub async fn import_records(
        &self,
        caller: &Permissions,
        request: ImportRecordsRequest,
    ) -> Result<ImportRecordsResponse> {
        let ImportRecordsRequest { user, namespace, records } = request;
        let scope = Scope { user, namespace };
        validate::scope(&scope)?;
        caller.authorize(Some(&scope.namespace))?;
        let mut records = validate::records(records)?;
        let record_count = records.len() as u64;
        if self.mode == Mode::Off {
            let now = AsOf { now_ms: self.clock.now_ms(), window_secs: 0 };
            Error::check_record_times(&records, now)?;
            return Ok(ImportRecordsResponse { imported_count: 0, skipped_count: record_count });
        }
        let take_latest = |first: &mut ImportedRecord, later: &ImportedRecord| {
            if later.time_secs > first.time_secs {
                first.clone_from(later);
            }
        };
        let repeats = Repeats::merge(&mut records, |record| record.item.key, take_latest);
        let imported = repeats.expand(&self.store()?.import(&scope, &records).await?);
        let imported_count = imported.into_iter().map(u64::from).sum();
        Ok(ImportRecordsResponse { imported_count, skipped_count: record_count - imported_count })
    }

    pub async fn get_stats(
        &self,
        caller: &Permissions,
        request: UserRequest,
    ) -> Result<GetStatsResponse> {
        let user = Some(request.user).filter(|user| !user.is_empty());
        user.as_deref().map(validate::user).transpose()?;
        let namespace = validate::namespace_or_all(request.namespace, request.all_namespaces)?;
        caller.authorize(namespace.as_deref())?;
        let (filter, store) = (ScopeFilter { user, namespace }, self.store()?.clone());
        let top_users = match caller.is_admin() {
            true => self.counters.replays.top(&filter, TOP_USERS, self.clock.now_ms()),
            false => Vec::new(),
        };
        let counting = async move { store.count(&filter).await };
        Ok(GetStatsResponse {
            entry_count: self.scans.run(counting).await?,
            window: self.window,
            verdict_counts: self.verdict_counts(),
            top_users,
            mode: self.mode,
        })
    }
}

/// The steps that the RPCs share.
impl Oracle {
    fn store(&self) -> Result<&Arc<dyn Store>> {
        self.store.get().ok_or_else(|| Reason::StoreLoading.because("the store is still loading"))
    }

    async fn batch_call(&self, caller: &Permissions, call: BatchCall) -> Result<BatchResult> {
        Ok(match call {
            BatchCall::CheckAndReserve(it) => {
                BatchResult::CheckAndReserve(self.check_and_reserve(caller, it).await?)
            }
            BatchCall::Check(it) => BatchResult::Check(self.check(caller, it).await?),
            BatchCall::Commit(it) => BatchResult::Commit(self.commit(caller, it).await?),
            BatchCall::Release(it) => BatchResult::Release(self.release(caller, it).await?),
            BatchCall::Forget(it) => BatchResult::Forget(self.forget(caller, it).await?),
            BatchCall::Renew(it) => BatchResult::Renew(self.renew(caller, it).await?),
            BatchCall::Unknown => return Err(Error::malformed("the call is of no known kind")),
        })
    }

    /// Runs `work`, on another thread if its request has much text to hash.
    async fn offload_if_large<T: Send + 'static>(
        &self,
        caller: &Permissions,
        has_large_texts: bool,
        work: impl FnOnce(&Permissions, Duration) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if !has_large_texts {
            return work(caller, self.window);
        }
        let (caller, window) = (caller.clone(), self.window);
        Box::pin(self.hashing.run_blocking(move || work(&caller, window))).await
    }

    /// Validates and authorizes a list of items.
    async fn keys(&self, caller: &Permissions, items: ItemList) -> Result<(Scope, Vec<Key>)> {
        let is_large = items.has_large_texts();
        let prepared = self.offload_if_large(caller, is_large, |caller, _| {
            prepare::scope_and_keys(caller, items, false)
        });
        prepared.await.map(|(scope, keys, _)| (scope, keys))
    }

    #[inline(always)]
    fn finish_reserve(
        &self,
        (query, reserver): &(Query, Reserver),
        response: ResponseBuilder,
        statuses: &[KeyStatus],
        now_ms: u64,
    ) -> CheckResponse {
        let response = response.build(query, statuses, self.mode, reserver.lease_ms.is_some());
        self.counters.record(&query.scope, &response.verdicts, now_ms);
        response
    }
}

/// Start-up and metrics.
impl Oracle {
    /// An oracle that answers `STORE_LOADING` until it is given a store.
    pub fn new(mode: Mode, window: Duration, clock: Arc<dyn Clock>) -> Self {
        Self {
            store: OnceLock::new(),
            clock,
            mode,
            window,
            counters: Counters::default(),
            hashing: TaskPool::new(MAX_HASHING_TASKS),
            scans: TaskPool::new(MAX_SCANS),
        }
    }

    pub fn set_store(&self, store: Arc<dyn Store>) {
        self.store.get_or_init(|| store);
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn window(&self) -> Duration {
        self.window
    }

    /// How many items `CheckAndReserve` has given each verdict.
    pub fn verdict_counts(&self) -> [u64; 4] {
        self.counters.verdict_counts()
    }

    /// How many users look like writers that replay.
    pub fn replay_loop_count(&self) -> u64 {
        let all = ScopeFilter::default();
        let users = self.counters.replays.top(&all, usize::MAX, self.clock.now_ms());
        users.iter().filter(|(_, traffic)| traffic.is_replay_loop()).count() as u64
    }

    pub fn store_metrics(&self) -> Vec<Metric> {
        self.store.get().map_or_else(Vec::new, |store| store.metrics())
    }
}
