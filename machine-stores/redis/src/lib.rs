//! The Redis lock of machine, which keeps engines in different processes from starting on the same instance.
//!
//! ```no_run
//! # async fn open() -> Result<(), machine_runtime::store::StoreError> {
//! let lock = machine_redis::RedisLock::connect("redis://localhost").await?;
//! # Ok(()) }
//! ```

mod link;
mod script;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use machine_runtime::lock::Lock;
use machine_runtime::store::{InstanceKey, StoreError, async_trait};

use link::Link;
use script::Claim;

/// A lock in Redis. Clones share one connection.
///
/// While Redis is down every call fails at once, so an engine goes on without the lock and without delay. The
/// connection is made again in the background.
#[derive(Clone)]
pub struct RedisLock(Arc<Link>);

impl RedisLock {
    /// Connects to `redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]`, or with TLS to `rediss://..`.
    ///
    /// For TLS it makes aws-lc-rs the process's default provider of rustls, unless there is one.
    ///
    /// # Errors
    ///
    /// If the URL is malformed, or the server is down or does not let this user take a lock. No error holds the
    /// password.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        Link::connect(url.trim()).await.map(Self)
    }
}

impl fmt::Debug for RedisLock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisLock").finish_non_exhaustive()
    }
}

#[async_trait]
impl Lock for RedisLock {
    async fn acquire(&self, instance: &InstanceKey, owner: u64, lifetime: Duration) -> Result<bool, StoreError> {
        let (claim, connection) = (Claim::new(instance, owner), self.0.connection()?);
        // Redis may have granted a lock whose answer was lost.
        self.0.run(connection, &claim.acquire(lifetime)).await.inspect_err(|_| self.0.release_later(claim))
    }

    async fn renew(&self, instance: &InstanceKey, owner: u64, lifetime: Duration) -> Result<bool, StoreError> {
        self.0.run(self.0.connection()?, &Claim::new(instance, owner).renew(lifetime)).await
    }

    async fn release(&self, instance: &InstanceKey, owner: u64) -> Result<(), StoreError> {
        let claim = Claim::new(instance, owner);
        let released = async { self.0.run(self.0.connection()?, &claim.release()).await }.await;
        released.map(drop).inspect_err(|_| self.0.release_later(claim))
    }
}
