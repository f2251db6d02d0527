//! A store in the process's memory.

mod agenda;
mod clock;
mod data;
mod extras;
mod feed;
mod instance;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Bound, Range};
use std::slice;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

pub use clock::Clock;
use data::{Data, Population};
use extras::{Locked, at_once};
use instance::Instance;

use crate::store::extras::Held;
use crate::store::{
    self, Abilities, Cell, Count, Cursor, Due, Enqueued, Expired, Filter, InstanceKey, Lag, Letter, Listed, Loaded,
    Mail, Order, Outbox, Page, Purge, Read, Receipt, Record, Routed, Settle, Stamp, Store, StoreError,
    StoredDefinition, Swept, Tag, Timestamp, Traffic, Verdict, Write, async_trait,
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
        Abilities::ALL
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
        let commit = |write: &Write| {
            if !write.has_extras() {
                return data.commit(write, now);
            }
            let verdicts = at_once(store::extras::commit(&mut Locked { data: &mut data, now }, slice::from_ref(write)));
            verdicts.map_or_else(Verdict::Rejected, |mut verdicts| verdicts.remove(0))
        };
        Ok(writes.iter().map(commit).collect())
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
        Ok(data.enqueue(letter, capacity, now))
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
        filter.check()?;
        let ids = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        Ok(self.survey(machine, |population| {
            let candidates: Box<dyn Iterator<Item = (&str, &Instance)>> = match filter.tags.first() {
                Some(Tag { name, value, .. }) => {
                    Box::new(population.tagged(name, Some(value), after).map(|(tag, instance)| (&*tag.id, instance)))
                }
                None => Box::new(population.instances.range::<str, _>(ids).map(|(id, instance)| (&**id, &**instance))),
            };
            let matching = candidates.filter(|(id, instance)| population.matches(id, instance, filter));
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

    async fn early_mail(&self, machine: &str, limit: usize) -> Result<Vec<(Tag, Mail)>, StoreError> {
        let data = locked(&self.data);
        let waiting = data.values.by_expiry(machine, Timestamp::MAX).filter(|held| !held.is_delivered);
        Ok(waiting.take(limit).cloned().map(Held::into_early_mail).collect())
    }

    async fn purge_with(&self, purge: &Purge) -> Result<bool, StoreError> {
        let (mut data, now) = self.data_and_time();
        at_once(store::extras::purge(&mut Locked { data: &mut data, now }, purge))
    }

    async fn tag_counts(
        &self,
        machine: &str,
        name: &str,
        value: Option<&str>,
    ) -> Result<Vec<(String, Count)>, StoreError> {
        Ok(self.survey(machine, |population| {
            let mut counts = BTreeMap::new();
            for (tag, instance) in population.tagged(name, value, None) {
                let listing = &instance.record.listing;
                *counts.entry((&tag.value, listing.version, &listing.state, listing.status)).or_default() += 1;
            }
            let counts = counts.into_iter();
            counts
                .map(|((value, version, state, status), n)| (value.clone(), Count::new(version, state, status, n)))
                .collect()
        }))
    }

    async fn enqueue_by(
        &self,
        tag: &Tag,
        letter: &Letter,
        capacity: u32,
        lifetime: Duration,
    ) -> Result<Routed, StoreError> {
        let (mut data, now) = self.data_and_time();
        at_once(store::extras::enqueue_by(&mut Locked { data: &mut data, now }, tag, letter, capacity, lifetime))
    }

    async fn expire_mail(&self, machine: &str, limit: usize) -> Result<Expired, StoreError> {
        let (mut data, now) = self.data_and_time();
        at_once(store::extras::expire_mail(&mut Locked { data: &mut data, now }, machine, limit))
    }

    async fn sweep(&self, machine: &str, after: Option<&Cursor>, limit: usize) -> Result<Swept, StoreError> {
        let (mut data, now) = self.data_and_time();
        at_once(store::extras::sweep(&mut Locked { data: &mut data, now }, machine, after, limit))
    }

    async fn take_changes(
        &self,
        machine: &str,
        feed: &str,
        token: u64,
        lease: Duration,
        instances: usize,
        each: usize,
    ) -> Result<Vec<Outbox>, StoreError> {
        let (mut data, now) = self.data_and_time();
        let feed = data.feed(machine, feed);
        Ok(feed.map(|feed| feed.take(token, now, now.after(lease), (instances, each))).unwrap_or_default())
    }

    async fn settle_changes(
        &self,
        machine: &str,
        feed: &str,
        token: u64,
        settled: &[Settle],
    ) -> Result<Vec<bool>, StoreError> {
        let (mut data, now) = self.data_and_time();
        let mut feed = data.feed(machine, feed);
        Ok(settled.iter().map(|settle| feed.as_mut().is_some_and(|feed| feed.settle(token, settle, now))).collect())
    }

    async fn feed_lag(&self, machine: &str, feed: &str) -> Result<Lag, StoreError> {
        let (mut data, now) = self.data_and_time();
        Ok(data.feed(machine, feed).map_or(Lag { now, ..Lag::default() }, |feed| feed.lag(now)))
    }

    async fn cell(&self, machine: &str, name: &str) -> Result<Cell, StoreError> {
        let (data, now) = self.data_and_time();
        let stored = data.machines.get(machine).and_then(|population| population.cells.get(name));
        let (revision, body) = stored.cloned().unwrap_or_default();
        Ok(Cell { revision, body, now })
    }

    async fn swap_cell(&self, machine: &str, name: &str, revision: u64, body: &[u8]) -> Result<bool, StoreError> {
        let mut data = locked(&self.data);
        let cell = data.population(&machine.into()).cells.entry(name.into()).or_default();
        let is_current = cell.0 == revision;
        if is_current {
            *cell = (revision + 1, body.to_vec());
        }
        Ok(is_current)
    }
}
