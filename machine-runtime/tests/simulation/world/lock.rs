//! A lock that fails, and that grants itself twice.

use std::time::Duration;

use machine_runtime::lock::{Lock, MemoryLock};
use machine_runtime::store::{InstanceKey, StoreError, StoreErrorKind, async_trait};

use super::World;
use crate::trace::{Fault, Node};

pub struct FaultyLock {
    pub world: World,
    pub node: Node,
    pub inner: MemoryLock,
}

impl FaultyLock {
    fn reach(&self) -> Result<&MemoryLock, StoreError> {
        if self.world.suffers(Fault::LockFailure, |weather| weather.lock_failure) {
            return Err(StoreError::new(StoreErrorKind::Unavailable, "the lock's server is down"));
        }
        Ok(&self.inner)
    }
}

#[async_trait]
impl Lock for FaultyLock {
    async fn acquire(&self, instance: &InstanceKey, owner: u64, lifetime: Duration) -> Result<bool, StoreError> {
        // An action runs on the task that took its lock, which is how a run is traced to the commit that allowed it.
        self.world.state().holders.insert(tokio::task::id(), owner);
        let acquired = async { self.reach()?.acquire(instance, owner, lifetime).await }.await;
        self.world.state().nodes[self.node].holds += u32::from(!matches!(acquired, Ok(false)));
        acquired
    }

    async fn renew(&self, instance: &InstanceKey, owner: u64, lifetime: Duration) -> Result<bool, StoreError> {
        self.reach()?.renew(instance, owner, lifetime).await
    }

    async fn release(&self, instance: &InstanceKey, owner: u64) -> Result<(), StoreError> {
        self.world.state().nodes[self.node].holds -= 1;
        self.reach()?.release(instance, owner).await
    }
}
