//! The lock that an engine takes on an instance before it works on it.
//!
//! A lock saves wasted work between processes. The record's safety rests on the store's compare-and-swap alone, so an
//! engine whose lock service fails goes on without it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;

use crate::store::{InstanceKey, StoreError};
use crate::sync::locked;

/// Mutual exclusion on instances, with a lifetime and an owner.
#[async_trait]
pub trait Lock: Send + Sync + 'static {
    /// Takes the lock for `lifetime` if nobody holds it, without waiting. Says whether `owner` now holds it.
    async fn acquire(&self, instance: &InstanceKey, owner: u64, lifetime: Duration) -> Result<bool, StoreError>;

    /// Restarts the lifetime if `owner` still holds the lock, and says whether it does.
    async fn renew(&self, instance: &InstanceKey, owner: u64, lifetime: Duration) -> Result<bool, StoreError>;

    /// Frees the lock if `owner` holds it.
    async fn release(&self, instance: &InstanceKey, owner: u64) -> Result<(), StoreError>;
}

/// The default lock, which holds within one process. Clones share their locks.
#[derive(Clone, Debug, Default)]
pub struct MemoryLock(Arc<Mutex<HashMap<InstanceKey, Holder>>>);

#[derive(Debug)]
struct Holder {
    owner: u64,
    since: Instant,
    lifetime: Duration,
}

impl Holder {
    fn new(owner: u64, lifetime: Duration) -> Self {
        Self { owner, since: Instant::now(), lifetime }
    }

    fn is_live(&self) -> bool {
        self.since.elapsed() < self.lifetime
    }
}

#[async_trait]
impl Lock for MemoryLock {
    async fn acquire(&self, instance: &InstanceKey, owner: u64, lifetime: Duration) -> Result<bool, StoreError> {
        let mut holders = locked(&self.0);
        if let Some(holder) = holders.get(instance).filter(|holder| holder.is_live()) {
            return Ok(holder.owner == owner);
        }
        holders.insert(instance.clone(), Holder::new(owner, lifetime));
        Ok(true)
    }

    async fn renew(&self, instance: &InstanceKey, owner: u64, lifetime: Duration) -> Result<bool, StoreError> {
        let mut holders = locked(&self.0);
        let held = holders.get_mut(instance).filter(|holder| holder.owner == owner && holder.is_live());
        Ok(held.map(|holder| *holder = Holder::new(owner, lifetime)).is_some())
    }

    async fn release(&self, instance: &InstanceKey, owner: u64) -> Result<(), StoreError> {
        let mut holders = locked(&self.0);
        if holders.get(instance).is_some_and(|holder| holder.owner == owner) {
            holders.remove(instance);
        }
        Ok(())
    }
}
