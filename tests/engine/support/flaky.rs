//! A store whose next commits go wrong as a test says.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use machine_runtime::MemoryStore;
use machine_runtime::store::*;

#[derive(Clone, Copy)]
pub enum Mishap {
    None,
    Fails,
    Rejects,
    LosesAnswer,
    /// The commit is applied at once, and its answer takes this long.
    Dawdles(Duration),
}

#[derive(Clone, Default)]
pub struct Flaky {
    pub inner: MemoryStore,
    mishaps: Arc<Mutex<VecDeque<Mishap>>>,
    batches: Arc<AtomicUsize>,
    /// Whether this engine's renewals and scans go nowhere, as those of a paused process do.
    cut_off: bool,
}

impl Flaky {
    pub fn cut_off(inner: MemoryStore) -> Self {
        Self { inner, cut_off: true, ..Self::default() }
    }

    pub fn plan(&self, mishaps: impl IntoIterator<Item = Mishap>) {
        *self.mishaps.lock().unwrap() = mishaps.into_iter().collect();
    }

    pub fn batches(&self) -> usize {
        self.batches.load(Ordering::Relaxed)
    }

    async fn flaky_commit(&self, writes: &[Write]) -> Result<Vec<Verdict>, StoreError> {
        self.batches.fetch_add(1, Ordering::Relaxed);
        let mishap = self.mishaps.lock().unwrap().pop_front().unwrap_or(Mishap::None);
        let error = StoreError::new(StoreErrorKind::Unavailable, "the line is down");
        match mishap {
            Mishap::None => self.inner.commit(writes).await,
            Mishap::Fails => Err(error),
            Mishap::Rejects => Ok(vec![Verdict::Rejected(error); writes.len()]),
            Mishap::LosesAnswer => self.inner.commit(writes).await.map(|_| vec![Verdict::Unknown(error); writes.len()]),
            Mishap::Dawdles(time) => {
                let verdicts = self.inner.commit(writes).await;
                tokio::time::sleep(time).await;
                verdicts
            }
        }
    }
}

macro_rules! flaky_store {
    ($($method:ident($($name:ident: $type:ty),*) -> $output:ty;)*) => {
        #[async_trait]
        impl Store for Flaky {
            async fn commit(&self, writes: &[Write]) -> Result<Vec<Verdict>, StoreError> {
                self.flaky_commit(writes).await
            }

            async fn renew(&self, leases: &[(InstanceKey, u64)], lifetime: Duration) -> Result<Vec<bool>, StoreError> {
                if self.cut_off { std::future::pending().await } else { self.inner.renew(leases, lifetime).await }
            }

            async fn due(&self, machine: &str, versions: &[u32], limit: usize) -> Result<Due, StoreError> {
                if self.cut_off { std::future::pending().await } else { self.inner.due(machine, versions, limit).await }
            }

            $(async fn $method(&self, $($name: $type),*) -> Result<$output, StoreError> {
                self.inner.$method($($name),*).await
            })*
        }
    };
}

flaky_store! {
    purge(instance: &InstanceKey, stamp: Stamp) -> bool;
    trim(instance: &InstanceKey, stamp: Stamp, page: &[u8]) -> bool;
    define(definition: &StoredDefinition) -> bool;
    definitions(machine: Option<&str>) -> Vec<StoredDefinition>;
    traffic(machine: &str) -> Vec<Traffic>;
    add_traffic(machine: &str, lines: &[Traffic]) -> ();
    counts(machine: &str) -> Vec<Count>;
    journal(instance: &InstanceKey, range: Range<u64>, order: Order, limit: usize) -> Vec<Page>;
    list(machine: &str, filter: &Filter, after: Option<&str>, limit: usize) -> Vec<Listed>;
    inbox(instance: &InstanceKey, limit: usize) -> Vec<Mail>;
    enqueue(letter: &Letter, capacity: u32) -> Enqueued;
    load(reads: &[Read]) -> Vec<Loaded>;
}
