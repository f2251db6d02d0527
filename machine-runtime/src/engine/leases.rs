//! Holding an instance: taking its lock, and keeping the lock and the lease alive.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{join, join_all};
use futures_util::{StreamExt, stream};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use super::gateway::Gateway;
use super::lock::Lock;
use super::request::Reply;
use super::wakeup::Wakeup;
use crate::api::transaction::Turn;
use crate::store::{InstanceKey, Stamp, StoreError, StoreErrorKind};
use crate::sync::{RandomSource, locked};

/// A lease outlives two renewals that fail.
const RENEWALS_A_LEASE: u32 = 4;

pub(super) struct Leases {
    gateway: Gateway,
    lock: Arc<dyn Lock>,
    random: Arc<RandomSource>,
    wakeup: Arc<Wakeup>,
    lifetime: Duration,
    /// The instances being worked on, by the token of their lock and lease.
    held: Mutex<BTreeMap<u64, Held>>,
}

struct Held {
    instance: InstanceKey,
    since: Instant,
    turn: Option<Arc<Turn>>,
}

/// The right to work on one instance. Its token owns both the lock and any lease.
pub(super) struct HeldLock<'a> {
    leases: &'a Leases,
    pub instance: &'a InstanceKey,
    pub token: u64,
    /// A backoff up to this long is slept through. A longer one is stored, and the lock and the lease given up.
    pub longest_sleep: Duration,
    letters_before: u64,
    /// Whether the instance will need the scheduler sooner than its next poll might find it.
    pub due_soon: bool,
    /// Where a caller waits whose answer may be known while other regions are still at work.
    pub early_answer: Option<oneshot::Sender<Reply>>,
}

impl Leases {
    pub fn new(
        gateway: Gateway,
        lock: Arc<dyn Lock>,
        random: Arc<RandomSource>,
        wakeup: Arc<Wakeup>,
        lifetime: Duration,
    ) -> Self {
        Self { gateway, lock, random, wakeup, lifetime, held: Mutex::default() }
    }

    /// `None` if someone else has the lock.
    pub async fn lock<'a>(&'a self, instance: &'a InstanceKey, longest_sleep: Duration) -> Option<HeldLock<'a>> {
        let token = self.random.token();
        let letters_before = self.wakeup.letters();
        let acquired = self.gateway.bounded(self.lock.acquire(instance, token, self.lifetime)).await;
        let acquired = acquired.unwrap_or_else(|error| {
            tracing::warn!(machine = &*instance.machine, id = &*instance.id, %error, "going on without the lock");
            true
        });
        acquired.then(|| self.hold(instance, token, longest_sleep, letters_before))
    }

    /// Goes past a lock that someone else has, to commit beside them. Safety never rests on the lock.
    pub fn bypass<'a>(&'a self, instance: &'a InstanceKey, longest_sleep: Duration) -> HeldLock<'a> {
        self.hold(instance, self.random.token(), longest_sleep, self.wakeup.letters())
    }

    fn hold<'a>(
        &'a self,
        instance: &'a InstanceKey,
        token: u64,
        longest_sleep: Duration,
        letters_before: u64,
    ) -> HeldLock<'a> {
        locked(&self.held).insert(token, Held { instance: instance.clone(), since: Instant::now(), turn: None });
        HeldLock { leases: self, instance, token, longest_sleep, letters_before, due_soon: false, early_answer: None }
    }

    /// Renewals bypass the commit queue, so that an overloaded engine slows down and loses no lease.
    pub async fn keep_renewing(self: Arc<Self>) {
        let period = self.lifetime / RENEWALS_A_LEASE;
        // One that hangs on a dead connection must not hold up the next.
        let ticks = stream::repeat(period).then(sleep);
        ticks.for_each_concurrent(RENEWALS_A_LEASE as usize - 1, |()| self.renew(period)).await;
    }

    async fn renew(&self, period: Duration) {
        let Self { gateway, lifetime, .. } = self;
        let mut leases: Vec<_> = locked(&self.held)
            .iter()
            .filter(|(_, held)| held.since.elapsed() >= period / 2)
            .filter(|(_, held)| !held.turn.as_ref().is_some_and(|turn| turn.is_in_transaction()))
            .map(|(&token, held)| (held.instance.clone(), token))
            .collect();
        leases.sort();
        let Some((InstanceKey { machine, .. }, _)) = leases.first() else { return };
        // A lock that lapses costs nothing but a wasted load, and a lost lease is noticed at the next commit.
        let locks = join_all(leases.iter().map(|(instance, token)| self.lock.renew(instance, *token, *lifetime)));
        let locks = tokio::time::timeout(period, locks);
        if let (Err(error), _) = join(gateway.bounded(gateway.store.renew(&leases, *lifetime)), locks).await {
            tracing::warn!(machine = &**machine, %error, "could not renew leases");
        }
    }
}

impl HeldLock<'_> {
    /// The turn to commit to the instance. Its lease is not renewed while a transaction has that.
    pub fn new_turn(&self, last_commit: Stamp) -> Arc<Turn> {
        let turn = Turn::new(last_commit);
        if let Some(held) = locked(&self.leases.held).get_mut(&self.token) {
            held.turn = Some(turn.clone());
        }
        turn
    }

    pub fn answer_early(&mut self, reply: &Reply) {
        // A caller that has gone away misses nothing.
        self.early_answer.take().into_iter().for_each(|caller| drop(caller.send(reply.clone())));
    }

    /// Renews the lease now, and says whether it is still ours.
    pub async fn confirm(&self) -> Result<bool, StoreError> {
        let (gateway, lifetime) = (&self.leases.gateway, self.leases.lifetime);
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
        let Leases { gateway, lock, wakeup, .. } = self.leases;
        if let Err(error) = gateway.bounded(lock.release(self.instance, self.token)).await {
            tracing::debug!(id = &*self.instance.id, %error, "the lock is left to lapse");
        }
        // Mail that came meanwhile found the instance busy, and the scheduler may since have gone back to sleep.
        if self.due_soon || wakeup.letters() != self.letters_before {
            wakeup.wake();
        }
    }
}

impl Drop for HeldLock<'_> {
    fn drop(&mut self) {
        locked(&self.leases.held).remove(&self.token);
    }
}
