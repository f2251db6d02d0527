//! Holding an instance: taking its lock, and keeping the lock and the lease alive.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::{join, join_all};
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::core::Core;
use crate::store::{InstanceKey, StoreError, StoreErrorKind};
use crate::sync::locked;

/// A lease outlives two renewals that fail.
const RENEWALS_A_LEASE: u32 = 4;

pub(super) struct Held {
    instance: InstanceKey,
    since: Instant,
}

/// The right to work on one instance. Its token owns both the lock and any lease.
pub(super) struct Hold<'a> {
    core: &'a Core,
    pub instance: &'a InstanceKey,
    pub token: u64,
    letters_sent: u64,
    /// Whether the instance will need the scheduler sooner than its next poll might find it.
    pub due_soon: bool,
}

impl Core {
    /// `None` if someone else has the lock.
    pub(super) async fn hold<'a>(&'a self, instance: &'a InstanceKey) -> Option<Hold<'a>> {
        let token = self.admin.dice.token();
        let letters_sent = self.letters_sent.load(Ordering::Relaxed);
        let acquired = self.admin.gateway.bounded(self.lock.acquire(instance, token, self.settings.lease)).await;
        let acquired = acquired.unwrap_or_else(|error| {
            tracing::warn!(machine = &*instance.machine, id = &*instance.id, %error, "going on without the lock");
            true
        });
        acquired.then(|| {
            locked(&self.held).insert(token, Held { instance: instance.clone(), since: Instant::now() });
            Hold { core: self, instance, token, letters_sent, due_soon: false }
        })
    }

    /// Renewals bypass the commit queue, so that an overloaded engine slows down and loses no lease.
    pub(super) async fn keep_leases(self: Arc<Self>) {
        let period = self.settings.lease / RENEWALS_A_LEASE;
        // One that hangs on a dead connection must not hold up the next.
        let ticks = stream::repeat(period).then(sleep);
        ticks.for_each_concurrent(RENEWALS_A_LEASE as usize - 1, |()| self.renew_leases(period)).await;
    }

    async fn renew_leases(&self, period: Duration) {
        let (lease, gateway) = (self.settings.lease, &self.admin.gateway);
        let mut leases: Vec<_> = locked(&self.held)
            .iter()
            .filter(|(_, held)| held.since.elapsed() >= period / 2)
            .map(|(&token, held)| (held.instance.clone(), token))
            .collect();
        if leases.is_empty() {
            return;
        }
        leases.sort();
        // A lock that lapses costs nothing but a wasted load, and a lost lease is noticed at the next commit.
        let locks = join_all(leases.iter().map(|(instance, token)| self.lock.renew(instance, *token, lease)));
        let locks = tokio::time::timeout(period, locks);
        if let (Err(error), _) = join(gateway.bounded(gateway.store.renew(&leases, lease)), locks).await {
            tracing::warn!(machine = &*self.admin.machine, %error, "could not renew leases");
        }
    }
}

impl Hold<'_> {
    /// Renews the lease now, and says whether it is still ours.
    pub async fn confirm(&self) -> Result<bool, StoreError> {
        let (gateway, lifetime) = (&self.core.admin.gateway, self.core.settings.lease);
        let renew = || async {
            let sent = Instant::now();
            let renewed = gateway.renew(self.instance, self.token, lifetime).await?;
            if renewed && sent.elapsed() >= lifetime {
                let late = format!("it took longer than the `lease` of {lifetime:?} to renew one");
                return Err(StoreError::new(StoreErrorKind::Unavailable, late));
            }
            Ok(renewed)
        };
        gateway.persist(renew).await
    }

    pub async fn release(self) {
        let core = self.core;
        if let Err(error) = core.admin.gateway.bounded(core.lock.release(self.instance, self.token)).await {
            tracing::debug!(id = &*self.instance.id, %error, "the lock is left to lapse");
        }
        // Mail that came meanwhile found the instance busy, and the scheduler may since have gone back to sleep.
        if self.due_soon || core.letters_sent.load(Ordering::Relaxed) != self.letters_sent {
            core.nudge.notify_one();
        }
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        locked(&self.core.held).remove(&self.token);
    }
}
