//! The store's tables. Every map is ordered, so that the same calls always get the same answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::agenda::Agenda;
use super::instance::Instance;
use crate::store::{InstanceKey, Stamp, StoredDefinition, Timestamp, Verdict, Write};

#[derive(Default)]
pub(super) struct Data {
    pub(super) machines: BTreeMap<Arc<str>, Population>,
    pub(super) definitions: BTreeMap<(String, u32), StoredDefinition>,
}

/// The instances of one machine, with their indexes.
#[derive(Default)]
pub(super) struct Population {
    pub(super) instances: BTreeMap<Arc<str>, Box<Instance>>,
    pub(super) wakes: Agenda,
    pub(super) mail: Agenda,
    pub(super) traffic: BTreeMap<(u32, String), u64>,
}

impl Data {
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
        if self.stamp(key) != write.expected() {
            return Verdict::Stale;
        }
        if write.expected().is_none() {
            self.machines.entry(key.machine.clone()).or_default().instances.insert(key.id.clone(), Box::default());
        }
        self.update(key, |instance| instance.apply(write, now));
        for letter in &write.letters {
            self.update(&letter.instance, |instance| instance.enqueue(letter, u32::MAX, now));
        }
        Verdict::Applied(now)
    }

    pub(super) fn purge(&mut self, key: &InstanceKey, expected: Stamp) -> bool {
        if self.stamp(key) != Some(expected) {
            return false;
        }
        // An empty instance is on no agenda.
        self.update(key, |instance| *instance = Instance::default());
        self.machines.get_mut(&key.machine).and_then(|population| population.instances.remove(&key.id)).is_some()
    }

    fn stamp(&self, key: &InstanceKey) -> Option<Stamp> {
        self.get(key).map(|instance| instance.record.stamp)
    }
}
