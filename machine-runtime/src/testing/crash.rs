//! Crashing an engine from outside it, through its store.
//!
//! An engine keeps nothing between commits but the chain itself, so losing that is all that a crash does to it. It
//! gives a chain up when the store says that a write is stale, so that is what this store says at the crash.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::engine::chain::Bridge;
use crate::engine::request::{Reply, Request, Server};
use crate::format::journal::PageBody;
use crate::format::receipt::Claim;
use crate::store::transaction::OpenTransaction;
use crate::store::*;
use crate::sync::{RandomSource, locked};
use crate::{EntryKind, Error, MemoryStore, format};

/// Counts the points at which an engine could crash. Each commit has one before it and one after.
pub(super) struct CrashPoints {
    passed: AtomicU64,
    crash_at: Option<u64>,
    /// What has gone wrong that the kit cannot take back, and that must fail the test.
    pub mishap: Mutex<Option<String>>,
}

impl CrashPoints {
    pub fn new(crash_at: Option<u64>) -> Self {
        Self { passed: AtomicU64::new(0), crash_at, mishap: Mutex::default() }
    }

    pub fn passed(&self) -> u64 {
        self.passed.load(Ordering::Relaxed)
    }

    pub fn has_crash(&self) -> bool {
        self.crash_at.is_some()
    }

    fn crashes_at_next(&self) -> bool {
        Some(self.passed.fetch_add(1, Ordering::Relaxed)) == self.crash_at
    }
}

#[derive(Clone)]
pub(super) struct CrashingStore {
    pub inner: Arc<dyn Store>,
    pub points: Arc<CrashPoints>,
}

impl CrashingStore {
    /// The `transaction` of an action, in the user's own database, commits if and only if the write is applied.
    async fn commit_one(
        &self,
        write: &Write,
        transaction: Option<Box<dyn OpenTransaction>>,
    ) -> Result<Verdict, StoreError> {
        // An operator's command has no key to be repeated under.
        let can_crash = !is_by_operator(write);
        let verdict = if can_crash && self.points.crashes_at_next() {
            self.crash(&write.instance, write.expected()).await?
        } else {
            self.inner.commit(std::slice::from_ref(write)).await?.pop().unwrap_or(Verdict::Stale)
        };
        let is_applied = matches!(verdict, Verdict::Applied(_));
        match transaction {
            Some(transaction) if is_applied => {
                let ended = transaction.commit(None).await;
                if !matches!(ended, Ok(Verdict::Applied(_))) {
                    locked(&self.points.mishap)
                        .get_or_insert(format!("an action's transaction did not commit: {ended:?}"));
                }
            }
            Some(transaction) => transaction.rollback().await,
            None => {}
        }
        if can_crash && is_applied && self.points.crashes_at_next() {
            return self.crash(&write.instance, Some(write.stamp)).await;
        }
        Ok(verdict)
    }

    pub fn bridge(self) -> Bridge {
        Arc::new(move |transaction| Box::new(Bridged { transaction, store: self.clone() }))
    }

    /// Ends the lease of the engine's last commit. Waiting it out would move the clock, and fire the scenario's timers.
    async fn crash(&self, instance: &InstanceKey, last: Option<Stamp>) -> Result<Verdict, StoreError> {
        let loaded = self.inner.load(&[Read::new(instance.clone(), None)]).await?.pop().unwrap_or_default();
        if let Some(lease) = loaded.record.filter(|record| Some(record.stamp) == last).and_then(|record| record.lease) {
            self.inner.renew(&[(instance.clone(), lease)], Duration::ZERO).await?;
        }
        Ok(Verdict::Stale)
    }
}

/// A transaction in the user's own database, whose step's write goes to the kit's store.
struct Bridged {
    transaction: Box<dyn OpenTransaction>,
    store: CrashingStore,
}

#[async_trait]
impl OpenTransaction for Bridged {
    fn is_conflict(&self, error: &(dyn std::error::Error + 'static)) -> bool {
        self.transaction.is_conflict(error)
    }

    async fn commit(self: Box<Self>, write: Option<&Write>) -> Result<Verdict, StoreError> {
        match write {
            Some(write) => self.store.commit_one(write, Some(self.transaction)).await,
            None => self.transaction.commit(None).await,
        }
    }

    async fn rollback(self: Box<Self>) {
        self.transaction.rollback().await;
    }
}

fn is_by_operator(write: &Write) -> bool {
    use EntryKind::{Migrated, Moved, Retried, Skipped};
    let entries = format::decode("", &write.page).map(|page: PageBody| page.entries).unwrap_or_default();
    entries.iter().any(|entry| matches!(entry.kind, Retried | Skipped | Moved | Migrated))
}

macro_rules! crashing_store {
    ($($method:ident($($name:ident: $type:ty),*) -> $output:ty;)*) => {
        #[async_trait]
        #[deny(clippy::missing_trait_methods)]
        impl Store for CrashingStore {
            fn abilities(&self) -> Abilities {
                self.inner.abilities()
            }

            fn on_mail(&self, machine: &str, wake: Weak<dyn Fn() + Send + Sync>) {
                self.inner.on_mail(machine, wake);
            }

            async fn enqueue_all(&self, letters: &[(Letter, u32)]) -> Vec<Result<Enqueued, StoreError>> {
                self.inner.enqueue_all(letters).await
            }

            async fn commit(&self, writes: &[Write]) -> Result<Vec<Verdict>, StoreError> {
                let mut verdicts = Vec::new();
                for write in writes {
                    match self.commit_one(write, None).await {
                        Ok(verdict) => verdicts.push(verdict),
                        // An error promises that nothing of the batch was applied.
                        Err(error) if verdicts.is_empty() => return Err(error),
                        Err(error) => verdicts.push(Verdict::Unknown(error)),
                    }
                }
                Ok(verdicts)
            }

            $(async fn $method(&self, $($name: $type),*) -> Result<$output, StoreError> {
                self.inner.$method($($name),*).await
            })*
        }
    };
}

crashing_store! {
    load(reads: &[Read]) -> Vec<Loaded>;
    renew(leases: &[(InstanceKey, u64)], lifetime: Duration) -> Vec<bool>;
    due(machine: &str, versions: &[u32], limit: usize) -> Due;
    enqueue(letter: &Letter, capacity: u32) -> Enqueued;
    inbox(instance: &InstanceKey, limit: usize) -> Vec<Mail>;
    list(machine: &str, filter: &Filter, after: Option<&str>, limit: usize) -> Vec<Listed>;
    journal(instance: &InstanceKey, revisions: Range<u64>, order: Order, limit: usize) -> Vec<Page>;
    counts(machine: &str) -> Vec<Count>;
    add_traffic(machine: &str, traffic: &[Traffic]) -> ();
    traffic(machine: &str) -> Vec<Traffic>;
    definitions(machine: Option<&str>) -> Vec<StoredDefinition>;
    define(definition: &StoredDefinition) -> bool;
    trim(instance: &InstanceKey, first: Stamp, body: &[u8]) -> bool;
    spent_receipts(instance: &InstanceKey, after: &str, before: &str, limit: usize) -> Vec<Receipt>;
    forget_receipts(instance: &InstanceKey, incarnation: u64, keys: &[String]) -> ();
    purge(instance: &InstanceKey, expected: Stamp) -> bool;
    prepare(needed: Abilities) -> ();
    early_mail(machine: &str, limit: usize) -> Vec<(Tag, Mail)>;
    purge_with(purge: &Purge) -> bool;
    tag_counts(machine: &str, name: &str, value: Option<&str>) -> Vec<(String, Count)>;
    enqueue_by(tag: &Tag, letter: &Letter, capacity: u32, lifetime: Duration) -> Routed;
    expire_mail(machine: &str, limit: usize) -> Expired;
    sweep(machine: &str, after: Option<&Cursor>, limit: usize) -> Swept;
    take_changes(machine: &str, feed: &str, token: u64, lease: Duration, instances: usize, each: usize) -> Vec<Outbox>;
    settle_changes(machine: &str, feed: &str, token: u64, settled: &[Settle]) -> Vec<bool>;
    feed_lag(machine: &str, feed: &str) -> Lag;
    cell(machine: &str, name: &str) -> Cell;
    swap_cell(machine: &str, name: &str, revision: u64, body: &[u8]) -> bool;
}

/// A client that repeats a call waits this long for its chain, and is then told that it is backing off.
const PATIENCE: Duration = Duration::from_secs(2);

/// Does as a client should whose server has died: repeats the call with the same key.
pub(super) struct RepeatingClient {
    server: Arc<dyn Server>,
    store: MemoryStore,
    random: RandomSource,
}

impl RepeatingClient {
    pub fn new(server: Arc<dyn Server>, store: MemoryStore) -> Self {
        Self { server, store, random: RandomSource::new(None) }
    }

    /// The chain may have to wait, if only because the crash has spent its start under a `rate`.
    async fn repeat(&self, request: Request, wait: Duration) -> Reply {
        let clock = self.store.clock();
        let deadline = Timestamp::from(clock.now()).after(PATIENCE);
        loop {
            let reply = self.server.clone().call(request.clone(), wait).await;
            if !matches!(reply, Err(Error::InProgress { .. })) {
                return reply;
            }
            let loaded = self.store.load(&[Read::new(request.instance.clone(), None)]).await?.pop().unwrap_or_default();
            match loaded.record.filter(|record| record.lease.is_none()).and_then(|record| record.wake_at) {
                Some(wake) if wake > deadline => {
                    let resumption = Request { claim: None, creation: None, incoming: None, ..request };
                    return self.server.clone().call(resumption, wait).await;
                }
                Some(wake) if wake > loaded.now => clock.advance(loaded.now.until(wake)),
                _ => return reply,
            }
        }
    }
}

impl Server for RepeatingClient {
    fn call(self: Arc<Self>, mut request: Request, wait: Duration) -> BoxFuture<'static, Reply> {
        let made_up = || Claim::new(format!("~{:016x}", self.random.token()), request.incoming.as_ref());
        request.claim.get_or_insert_with(made_up);
        Box::pin(async move {
            match self.server.clone().call(request.clone(), wait).await {
                // The crash cut a chain short, or came before a creation.
                Err(Error::Interrupted { .. } | Error::Conflict { .. }) => self.repeat(request, wait).await,
                reply => reply,
            }
        })
    }
}
