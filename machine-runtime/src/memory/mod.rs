//! A store in the process's memory.

mod agenda;
mod clock;
mod data;
mod instance;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Bound, Range};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

pub use clock::Clock;
use data::{Data, Population};

use crate::store::{
    Abilities, Count, Due, Enqueued, Filter, InstanceKey, Letter, Listed, Loaded, Mail, Order, Page, Read, Receipt,
    Record, Stamp, Store, StoreError, StoredDefinition, Timestamp, Traffic, Verdict, Write, async_trait,
};
use crate::sync::locked;

/// A store for tests and trials, which keeps every promise but surviving the process. Clones share their data.
///
/// It never fails and never waits, and the same calls at the same times always get the same answers.
#[derive(Clone, Default)]
pub struct MemoryStore {
    data: Arc<Mutex<Data>>,
    clock: Clock,
}

impl MemoryStore {
    /// An empty store, whose clock starts at the system's time.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty store that tells the time by `clock`.
    #[must_use]
    pub fn with_clock(clock: Clock) -> Self {
        Self { data: Arc::default(), clock }
    }

    /// The clock that its timers and leases go by.
    #[must_use]
    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    /// The time is read under the lock, so that commits are in the order of their times.
    fn data_and_time(&self) -> (MutexGuard<'_, Data>, Timestamp) {
        let data = locked(&self.data);
        (data, self.clock.now().into())
    }

    fn survey<T: Default>(&self, machine: &str, question: impl FnOnce(&Population) -> T) -> T {
        locked(&self.data).machines.get(machine).map(question).unwrap_or_default()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").field("now", &self.clock.now()).finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for MemoryStore {
    fn abilities(&self) -> Abilities {
        Abilities::DEFERRED_MAIL.and(Abilities::FORGET_RECEIPTS)
    }

    async fn load(&self, reads: &[Read]) -> Result<Vec<Loaded>, StoreError> {
        let (data, now) = self.data_and_time();
        let load = |read: &Read| match data.get(&read.instance) {
            Some(instance) => instance.load(read.key.as_deref(), now),
            None => Loaded { now, ..Loaded::default() },
        };
        Ok(reads.iter().map(load).collect())
    }

    async fn commit(&self, writes: &[Write]) -> Result<Vec<Verdict>, StoreError> {
        let (mut data, now) = self.data_and_time();
        Ok(writes.iter().map(|write| data.commit(write, now)).collect())
    }

    async fn renew(&self, leases: &[(InstanceKey, u64)], lifetime: Duration) -> Result<Vec<bool>, StoreError> {
        let (mut data, now) = self.data_and_time();
        let renew = |(key, lease): &(InstanceKey, u64)| {
            let held = data.get(key).is_some_and(|instance| instance.record.lease == Some(*lease));
            held && data.update(key, |instance| instance.record.wake_at = Some(now.after(lifetime))).is_some()
        };
        Ok(leases.iter().map(renew).collect())
    }

    async fn due(&self, machine: &str, versions: &[u32], limit: usize) -> Result<Due, StoreError> {
        let (data, now) = self.data_and_time();
        let Some(Population { wakes, mail, .. }) = data.machines.get(machine) else {
            return Ok(Due { now, abilities: self.abilities(), ..Due::default() });
        };
        let mut ids = wakes.earliest(versions, now, limit);
        ids.extend(mail.earliest(versions, Timestamp::MAX, limit));
        Ok(Due { ids, next: wakes.first_after(versions, now), now, abilities: self.abilities() })
    }

    async fn enqueue(&self, letter: &Letter, capacity: u32) -> Result<Enqueued, StoreError> {
        let (mut data, now) = self.data_and_time();
        let enqueued = data.update(&letter.instance, |instance| instance.enqueue(letter, capacity, now));
        Ok(enqueued.unwrap_or(Enqueued::NoInstance))
    }

    async fn inbox(&self, instance: &InstanceKey, limit: usize) -> Result<Vec<Mail>, StoreError> {
        let data = locked(&self.data);
        Ok(data.get(instance).into_iter().flat_map(|instance| &instance.inbox).take(limit).cloned().collect())
    }

    async fn list(
        &self,
        machine: &str,
        filter: &Filter,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Listed>, StoreError> {
        let ids = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        Ok(self.survey(machine, |population| {
            let matching = population.instances.range::<str, _>(ids).filter(|(_, instance)| instance.matches(filter));
            let lines = matching.take(limit).map(|(id, instance)| {
                let Record { stamp, ref listing, created_at, updated_at, .. } = instance.record;
                Listed { id: id.to_string(), stamp, listing: listing.clone(), created_at, updated_at }
            });
            lines.collect()
        }))
    }

    async fn journal(
        &self,
        instance: &InstanceKey,
        revisions: Range<u64>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<Page>, StoreError> {
        Ok(locked(&self.data).get(instance).map(|found| found.journal(revisions, order, limit)).unwrap_or_default())
    }

    async fn counts(&self, machine: &str) -> Result<Vec<Count>, StoreError> {
        Ok(self.survey(machine, |population| {
            let mut counts = BTreeMap::new();
            for listing in population.instances.values().map(|instance| &instance.record.listing) {
                *counts.entry((listing.version, &listing.state, listing.status)).or_default() += 1;
            }
            counts.into_iter().map(|((version, state, status), n)| Count::new(version, state, status, n)).collect()
        }))
    }

    async fn add_traffic(&self, machine: &str, traffic: &[Traffic]) -> Result<(), StoreError> {
        let mut data = locked(&self.data);
        let counters = &mut data.machines.entry(machine.into()).or_default().traffic;
        for Traffic { version, edge, taken } in traffic {
            let counter = counters.entry((*version, edge.clone())).or_default();
            *counter = counter.saturating_add(*taken);
        }
        Ok(())
    }

    async fn traffic(&self, machine: &str) -> Result<Vec<Traffic>, StoreError> {
        Ok(self.survey(machine, |population| {
            population.traffic.iter().map(|((version, edge), taken)| Traffic::new(*version, edge, *taken)).collect()
        }))
    }

    async fn definitions(&self, machine: Option<&str>) -> Result<Vec<StoredDefinition>, StoreError> {
        let data = locked(&self.data);
        let wanted = |definition: &&StoredDefinition| machine.is_none_or(|machine| definition.machine == machine);
        Ok(data.definitions.values().filter(wanted).cloned().collect())
    }

    async fn define(&self, definition: &StoredDefinition) -> Result<bool, StoreError> {
        let definitions = &mut locked(&self.data).definitions;
        let key = (definition.machine.clone(), definition.version);
        let follows = definitions.get(&key).map_or(0, |stored| stored.revision) + 1 == definition.revision;
        if follows {
            definitions.insert(key, definition.clone());
        }
        Ok(follows)
    }

    async fn trim(&self, instance: &InstanceKey, first: Stamp, body: &[u8]) -> Result<bool, StoreError> {
        Ok(locked(&self.data).update(instance, |instance| instance.trim(first, body)).unwrap_or(false))
    }

    async fn spent_receipts(
        &self,
        instance: &InstanceKey,
        after: &str,
        before: &str,
        limit: usize,
    ) -> Result<Vec<Receipt>, StoreError> {
        Ok(locked(&self.data).get(instance).map(|found| found.spent_receipts(after, before, limit)).unwrap_or_default())
    }

    async fn forget_receipts(
        &self,
        instance: &InstanceKey,
        incarnation: u64,
        keys: &[String],
    ) -> Result<(), StoreError> {
        locked(&self.data).update(instance, |instance| instance.forget_receipts(incarnation, keys));
        Ok(())
    }

    async fn purge(&self, instance: &InstanceKey, expected: Stamp) -> Result<bool, StoreError> {
        Ok(locked(&self.data).purge(instance, expected))
    }
}
