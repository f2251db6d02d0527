//! A store with a database's bottlenecks: a small pool, calls that take time, and rows that can be locked.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use machine_runtime::MemoryStore;
use machine_runtime::store::*;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

const CONNECTIONS: u32 = 10;

#[derive(Clone)]
pub struct Crowded {
    pub inner: MemoryStore,
    pool: Arc<Semaphore>,
    locked_row: watch::Sender<Option<&'static str>>,
    calls: Arc<Mutex<BTreeMap<&'static str, usize>>>,
}

impl Crowded {
    pub fn new() -> Self {
        let pool = Arc::new(Semaphore::new(CONNECTIONS as usize));
        Self { inner: MemoryStore::new(), pool, locked_row: watch::Sender::new(None), calls: Arc::default() }
    }

    /// Takes every connection but the one that renewals have to themselves.
    pub async fn exhaust_pool(&self) -> OwnedSemaphorePermit {
        self.pool.clone().acquire_many_owned(CONNECTIONS).await.unwrap()
    }

    /// A batch of writes that names this instance waits until the row is unlocked.
    pub fn lock_row(&self, id: Option<&'static str>) {
        self.locked_row.send_replace(id);
    }

    pub fn calls(&self, method: &str) -> usize {
        self.calls.lock().unwrap().get(method).copied().unwrap_or(0)
    }

    async fn connection(&self, method: &'static str) -> OwnedSemaphorePermit {
        *self.calls.lock().unwrap().entry(method).or_default() += 1;
        let connection = self.pool.clone().acquire_owned().await.unwrap();
        tokio::time::sleep(Duration::from_millis(20)).await;
        connection
    }
}

macro_rules! crowded_store {
    ($($method:ident($($name:ident: $type:ty),*) -> $output:ty;)*) => {
        #[async_trait]
        impl Store for Crowded {
            fn abilities(&self) -> Abilities {
                self.inner.abilities()
            }

            async fn commit(&self, writes: &[Write]) -> Result<Vec<Verdict>, StoreError> {
                let _connection = self.connection("commit").await;
                let is_free = |locked: &Option<&str>| writes.iter().all(|write| *locked != Some(&write.instance.id));
                self.locked_row.subscribe().wait_for(is_free).await.unwrap();
                self.inner.commit(writes).await
            }

            async fn renew(&self, leases: &[(InstanceKey, u64)], lifetime: Duration) -> Result<Vec<bool>, StoreError> {
                self.inner.renew(leases, lifetime).await
            }

            async fn enqueue_all(&self, letters: &[(Letter, u32)]) -> Vec<Result<Enqueued, StoreError>> {
                let _connection = self.connection("enqueue_all").await;
                self.inner.enqueue_all(letters).await
            }

            $(async fn $method(&self, $($name: $type),*) -> Result<$output, StoreError> {
                let _connection = self.connection(stringify!($method)).await;
                self.inner.$method($($name),*).await
            })*
        }
    };
}

crowded_store! {
    load(reads: &[Read]) -> Vec<Loaded>;
    due(machine: &str, versions: &[u32], limit: usize) -> Due;
    enqueue(letter: &Letter, capacity: u32) -> Enqueued;
    inbox(instance: &InstanceKey, limit: usize) -> Vec<Mail>;
    list(machine: &str, filter: &Filter, after: Option<&str>, limit: usize) -> Vec<Listed>;
    journal(instance: &InstanceKey, range: Range<u64>, order: Order, limit: usize) -> Vec<Page>;
    counts(machine: &str) -> Vec<Count>;
    add_traffic(machine: &str, lines: &[Traffic]) -> ();
    traffic(machine: &str) -> Vec<Traffic>;
    definitions(machine: Option<&str>) -> Vec<StoredDefinition>;
    define(definition: &StoredDefinition) -> bool;
    trim(instance: &InstanceKey, stamp: Stamp, page: &[u8]) -> bool;
    spent_receipts(instance: &InstanceKey, after: &str, before: &str, limit: usize) -> Vec<Receipt>;
    forget_receipts(instance: &InstanceKey, incarnation: u64, keys: &[String]) -> ();
    purge(instance: &InstanceKey, stamp: Stamp) -> bool;
}
