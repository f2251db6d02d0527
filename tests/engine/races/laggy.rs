//! A store whose next calls are held up as a test says.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use machine_runtime::MemoryStore;
use machine_runtime::store::*;
use tokio::time::sleep;

#[derive(Clone, Copy)]
pub enum Lag {
    None,
    Request(Duration),
    Answer(Duration),
}

/// Longer than an engine waits for the store.
pub const LOST: Lag = Lag::Request(crate::support::HOUR);

#[derive(Clone, Default)]
pub struct Laggy {
    pub inner: MemoryStore,
    lags: Arc<Mutex<HashMap<&'static str, VecDeque<Lag>>>>,
}

impl Laggy {
    pub fn plan(&self, method: &'static str, lags: impl IntoIterator<Item = Lag>) {
        self.lags.lock().unwrap().insert(method, lags.into_iter().collect());
    }

    pub fn lags_left(&self, method: &str) -> usize {
        self.lags.lock().unwrap()[method].len()
    }

    async fn lagged<T>(&self, method: &str, call: impl Future<Output = T>) -> T {
        let lag = self.lags.lock().unwrap().get_mut(method).and_then(VecDeque::pop_front);
        if let Some(Lag::Request(time)) = lag {
            sleep(time).await;
        }
        let answer = call.await;
        if let Some(Lag::Answer(time)) = lag {
            sleep(time).await;
        }
        answer
    }
}

macro_rules! laggy_store {
    ($($method:ident($($name:ident: $type:ty),*) -> $output:ty;)*) => {
        #[async_trait]
        impl Store for Laggy {
            fn abilities(&self) -> Abilities {
                Abilities::CELLS
            }

            $(async fn $method(&self, $($name: $type),*) -> Result<$output, StoreError> {
                self.lagged(stringify!($method), self.inner.$method($($name),*)).await
            })*
        }
    };
}

laggy_store! {
    load(reads: &[Read]) -> Vec<Loaded>;
    commit(writes: &[Write]) -> Vec<Verdict>;
    renew(leases: &[(InstanceKey, u64)], lifetime: Duration) -> Vec<bool>;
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
    purge(instance: &InstanceKey, stamp: Stamp) -> bool;
    prepare(needed: Abilities) -> ();
    cell(machine: &str, name: &str) -> Cell;
    swap_cell(machine: &str, name: &str, revision: u64, body: &[u8]) -> bool;
}
