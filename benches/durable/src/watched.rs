//! A store that counts what the engine asks of it.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use machine_runtime::store::*;

pub struct Watched {
    store: Arc<dyn Store>,
    commits: AtomicU64,
    batches: AtomicU64,
    other_nanos: AtomicU64,
}

impl Watched {
    pub fn new(store: Arc<dyn Store>) -> Arc<Self> {
        Arc::new(Self { store, commits: 0.into(), batches: 0.into(), other_nanos: 0.into() })
    }

    pub fn commits(&self) -> f64 {
        self.commits.load(Relaxed) as f64
    }

    pub fn batches(&self) -> f64 {
        self.batches.load(Relaxed) as f64
    }

    /// How long the calls other than commits have taken.
    pub fn other_time(&self) -> Duration {
        Duration::from_nanos(self.other_nanos.load(Relaxed))
    }
}

macro_rules! watch {
    ($($method:ident($($name:ident: $type:ty),*) -> $output:ty;)*) => {
        #[async_trait]
        #[deny(clippy::missing_trait_methods)]
        impl Store for Watched {
            fn abilities(&self) -> Abilities {
                self.store.abilities()
            }

            fn on_mail(&self, machine: &str, wake: Weak<dyn Fn() + Send + Sync>) {
                self.store.on_mail(machine, wake);
            }

            async fn enqueue_all(&self, letters: &[(Letter, u32)]) -> Vec<Result<Enqueued, StoreError>> {
                self.store.enqueue_all(letters).await
            }

            async fn commit(&self, writes: &[Write]) -> Result<Vec<Verdict>, StoreError> {
                self.batches.fetch_add(1, Relaxed);
                self.commits.fetch_add(writes.len() as u64, Relaxed);
                self.store.commit(writes).await
            }

            $(async fn $method(&self, $($name: $type),*) -> Result<$output, StoreError> {
                let start = Instant::now();
                let answer = self.store.$method($($name),*).await;
                self.other_nanos.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
                answer
            })*
        }
    };
}

watch! {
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
