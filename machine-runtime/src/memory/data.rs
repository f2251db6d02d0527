//! The store's tables. Every map is ordered, so that the same calls always get the same answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::agenda::Agenda;
use super::extras::{Tags, Values};
use super::feed::Feed;
use super::instance::Instance;
use crate::store::{Enqueued, Filter, InstanceKey, Letter, Stamp, StoredDefinition, Tag, Timestamp, Verdict, Write};

#[derive(Default)]
pub(super) struct Data {
    pub(super) machines: BTreeMap<Arc<str>, Population>,
    pub(super) definitions: BTreeMap<(String, u32), StoredDefinition>,
    pub(super) values: Values,
}

/// The instances of one machine, with their indexes.
#[derive(Default)]
pub(super) struct Population {
    pub(super) instances: BTreeMap<Arc<str>, Box<Instance>>,
    pub(super) wakes: Agenda,
    pub(super) mail: Agenda,
    pub(super) traffic: BTreeMap<(u32, String), u64>,
    pub(super) tags: Tags,
    pub(super) feeds: BTreeMap<String, Feed>,
    pub(super) cells: BTreeMap<String, (u64, Vec<u8>)>,
}

impl Population {
    pub(super) fn matches(&self, id: &str, instance: &Instance, filter: &Filter) -> bool {
        let is_in = |state: &String| {
            *state == instance.record.listing.state
                || !self.tags.is_empty() && self.has_tag(id, instance, &Tag::leaf(state))
        };
        instance.matches_columns(filter)
            && filter.state.as_ref().is_none_or(is_in)
            && filter.tags.iter().all(|tag| self.has_tag(id, instance, tag))
    }
}

impl Data {
    pub(super) fn population(&mut self, machine: &Arc<str>) -> &mut Population {
        self.machines.entry(machine.clone()).or_default()
    }

    pub(super) fn feed(&mut self, machine: &str, name: &str) -> Option<&mut Feed> {
        self.machines.get_mut(machine)?.feeds.get_mut(name)
    }

    pub(super) fn get(&self, key: &InstanceKey) -> Option<&Instance> {
        Some(self.machines.get(&key.machine)?.instances.get(&key.id)?)
    }

    /// The only way to change an instance, because it keeps the indexes true.
    pub(super) fn update<T>(&mut self, key: &InstanceKey, change: impl FnOnce(&mut Instance) -> T) -> Option<T> {
        let population = self.machines.get_mut(&key.machine)?;
        let instance = population.instances.get_mut(&key.id)?;
        let (wake, mail) = (instance.wake_slot(), instance.mail_slot());
        let result = change(instance);
        population.wakes.reschedule(&key.id, wake, instance.wake_slot());
        population.mail.reschedule(&key.id, mail, instance.mail_slot());
        Some(result)
    }

    pub(super) fn commit(&mut self, write: &Write, now: Timestamp) -> Verdict {
        let key = &write.instance;
        let is_fit =
            |instance: &Instance| Some(instance.record.stamp) == write.expected() && instance.passes(write, now);
        if !self.get(key).map_or(write.expected().is_none(), is_fit) {
            return Verdict::Stale;
        }
        if write.expected().is_none() {
            self.population(&key.machine).instances.insert(key.id.clone(), Box::default());
        }
        self.update(key, |instance| instance.apply(write, now));
        for letter in &write.letters {
            self.enqueue(letter, u32::MAX, now);
        }
        Verdict::Applied(now)
    }

    pub(super) fn enqueue(&mut self, letter: &Letter, capacity: u32, now: Timestamp) -> Enqueued {
        let enqueued = self.update(&letter.instance, |instance| instance.enqueue(letter, capacity, now));
        enqueued.unwrap_or(Enqueued::NoInstance)
    }

    pub(super) fn purge(&mut self, key: &InstanceKey, expected: Stamp) -> bool {
        if self.stamp(key) != Some(expected) {
            return false;
        }
        // An empty instance is on no agenda.
        self.update(key, |instance| *instance = Instance::default());
        self.machines.get_mut(&key.machine).and_then(|population| population.instances.remove(&key.id)).is_some()
    }

    pub(super) fn stamp(&self, key: &InstanceKey) -> Option<Stamp> {
        self.get(key).map(|instance| instance.record.stamp)
    }
}
