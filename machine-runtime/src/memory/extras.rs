//! Tags, unique values and the mail that waits on them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::data::{Data, Population};
use super::instance::Instance;
use crate::store::extras::{Held, Owner, Rows, UniqueValue};
use crate::store::{
    Cursor, Enqueued, InstanceKey, Letter, Mail, Stamp, StoreError, StoreErrorKind, StoredChange, Tag, Timestamp,
    Verdict, Write,
};

/// Each tag of a machine's instances, with its incarnation and whether it is unique.
pub(super) type Tags = BTreeMap<Cursor, (u64, bool)>;

/// The unique values of all machines.
#[derive(Default)]
pub(super) struct Values {
    owners: BTreeMap<UniqueValue, Owner>,
    /// Oldest first, each with the end of its lifetime.
    letters: BTreeMap<UniqueValue, Vec<(Held, Timestamp)>>,
    expiries: BTreeSet<(Timestamp, UniqueValue, String)>,
}

impl Values {
    /// The machine's letters and keys whose lifetime ends by this time, earliest first.
    pub(super) fn by_expiry<'a>(&'a self, machine: &'a str, until: Timestamp) -> impl Iterator<Item = &'a Held> {
        let ending = self.expiries.iter().take_while(move |(end, ..)| *end <= until);
        ending.filter(move |(_, value, _)| *value.machine == *machine).filter_map(|(_, value, key)| {
            self.letters.get(value)?.iter().map(|(held, _)| held).find(|held| held.mail.key == *key)
        })
    }
}

impl Population {
    /// The live instances that have tags of this name, and of this value if there is one, by value and then id.
    pub(super) fn tagged<'a>(
        &'a self,
        name: &'a str,
        value: Option<&'a str>,
        after: Option<&str>,
    ) -> impl Iterator<Item = (&'a Cursor, &'a Instance)> {
        let start = place(&Tag::new(name, value.unwrap_or_default()), after.unwrap_or_default());
        let start = if after.is_some() { Bound::Excluded(start) } else { Bound::Included(start) };
        let tags = self.tags.range((start, Bound::Unbounded));
        let tags = tags.take_while(move |(tag, _)| tag.name == name && value.is_none_or(|value| tag.value == value));
        tags.filter_map(|(tag, (incarnation, _))| {
            let instance = self.instances.get(&*tag.id)?;
            (instance.record.stamp.incarnation == *incarnation).then_some((tag, &**instance))
        })
    }

    pub(super) fn has_tag(&self, id: &str, instance: &Instance, tag: &Tag) -> bool {
        let incarnation = instance.record.stamp.incarnation;
        self.tags.get(&place(tag, id)).is_some_and(|(owner, _)| *owner == incarnation)
    }
}

fn place(tag: &Tag, id: &str) -> Cursor {
    Cursor { name: tag.name.clone(), value: tag.value.clone(), id: id.into() }
}

/// The locked data, as a transaction. It cannot roll back, and need not: one write alone loses no race.
pub(super) struct Locked<'a> {
    pub(super) data: &'a mut Data,
    pub(super) now: Timestamp,
}

/// The answer of work on [`Locked`] data, which never waits.
pub(super) fn at_once<T>(work: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    work.now_or_never().unwrap_or_else(|| Err(Locked::raced("the memory store had to wait")))
}

impl Locked<'_> {
    fn tags_from(&self, machine: &Arc<str>, start: Bound<Cursor>) -> impl Iterator<Item = (Owner, Tag)> {
        let tags = self.data.machines.get(machine).map(|population| population.tags.range((start, Bound::Unbounded)));
        tags.into_iter().flatten().map(|(Cursor { name, value, id }, &(incarnation, unique))| {
            let owner = Owner { instance: InstanceKey::new(machine.clone(), &**id), incarnation };
            (owner, Tag { name: name.clone(), value: value.clone(), unique })
        })
    }

    fn letters(&self, value: &UniqueValue) -> impl Iterator<Item = &Held> {
        self.data.values.letters.get(value).into_iter().flatten().map(|(held, _)| held)
    }
}

impl Rows for Locked<'_> {
    type Error = StoreError;

    fn raced(reason: &str) -> StoreError {
        StoreError::new(StoreErrorKind::Unavailable, reason)
    }

    async fn apply(&mut self, writes: &[Write]) -> Result<Vec<Verdict>, StoreError> {
        Ok(writes.iter().map(|write| self.data.commit(write, self.now)).collect())
    }

    async fn enqueue(&mut self, letter: &Letter, capacity: u32) -> Result<Enqueued, StoreError> {
        Ok(self.data.enqueue(letter, capacity, self.now))
    }

    async fn purge(&mut self, instance: &InstanceKey, expected: Stamp) -> Result<Option<Timestamp>, StoreError> {
        Ok(self.data.purge(instance, expected).then_some(self.now))
    }

    async fn stamps(&mut self, instances: &[InstanceKey]) -> Result<Vec<Option<Stamp>>, StoreError> {
        Ok(instances.iter().map(|instance| self.data.stamp(instance)).collect())
    }

    async fn lock_values(&mut self, values: &[UniqueValue]) -> Result<Vec<Option<Owner>>, StoreError> {
        Ok(values.iter().map(|value| self.data.values.owners.get(value).cloned()).collect())
    }

    async fn set_owners(&mut self, owners: &[(UniqueValue, Option<Owner>)]) -> Result<(), StoreError> {
        for (value, owner) in owners {
            match owner {
                Some(owner) => self.data.values.owners.insert(value.clone(), owner.clone()),
                None => self.data.values.owners.remove(value),
            };
        }
        Ok(())
    }

    async fn untag(&mut self, tags: &[(Owner, Tag)]) -> Result<(), StoreError> {
        for (Owner { instance, incarnation }, tag) in tags {
            let (tags, place) = (&mut self.data.population(&instance.machine).tags, place(tag, &instance.id));
            if tags.get(&place).is_some_and(|(owner, _)| owner == incarnation) {
                tags.remove(&place);
            }
        }
        Ok(())
    }

    async fn tag(&mut self, tags: &[(Owner, Tag)]) -> Result<(), StoreError> {
        for (Owner { instance, incarnation }, tag) in tags {
            self.data.population(&instance.machine).tags.insert(place(tag, &instance.id), (*incarnation, tag.unique));
        }
        Ok(())
    }

    async fn tagged(&mut self, machine: &Arc<str>, tag: &Tag) -> Result<Vec<Owner>, StoreError> {
        let later = self.tags_from(machine, Bound::Included(place(tag, "")));
        let same = later.take_while(|(_, other)| other.name == tag.name && other.value == tag.value);
        Ok(same.map(|(owner, _)| owner).collect())
    }

    async fn tags(
        &mut self,
        machine: &Arc<str>,
        after: Option<&Cursor>,
        limit: usize,
    ) -> Result<Vec<(Owner, Tag)>, StoreError> {
        Ok(self.tags_from(machine, after.cloned().map_or(Bound::Unbounded, Bound::Excluded)).take(limit).collect())
    }

    async fn hold(
        &mut self,
        value: &UniqueValue,
        letter: &Letter,
        is_delivered: bool,
        lifetime: Duration,
    ) -> Result<(), StoreError> {
        let body = if is_delivered { Vec::new() } else { letter.body.clone() };
        let mail = Mail { key: letter.key.clone(), body, sent_at: self.now, deferred: false };
        let held = Held { value: value.clone(), mail, receipt: letter.receipt.clone(), is_delivered };
        let end = self.now.after(lifetime);
        self.data.values.letters.entry(value.clone()).or_default().push((held, end));
        self.data.values.expiries.insert((end, value.clone(), letter.key.clone()));
        Ok(())
    }

    async fn held(&mut self, value: &UniqueValue, key: &str) -> Result<(Option<Vec<u8>>, u32), StoreError> {
        let receipt = self.letters(value).find(|held| held.mail.key == key).map(|held| held.receipt.clone());
        Ok((receipt, self.letters(value).map(|held| u32::from(!held.is_delivered)).sum()))
    }

    async fn waiting(&mut self, values: &[UniqueValue]) -> Result<Vec<Held>, StoreError> {
        Ok(values.iter().flat_map(|value| self.letters(value)).filter(|held| !held.is_delivered).cloned().collect())
    }

    async fn mark_delivered(&mut self, letters: &[Held]) -> Result<(), StoreError> {
        for Held { value, mail, .. } in letters {
            let mut letters = self.data.values.letters.get_mut(value).into_iter().flatten();
            if let Some((held, _)) = letters.find(|(held, _)| held.mail.key == mail.key) {
                (held.is_delivered, held.mail.body) = (true, Vec::new());
            }
        }
        Ok(())
    }

    async fn overdue(&mut self, machine: &Arc<str>, limit: usize) -> Result<Vec<Held>, StoreError> {
        Ok(self.data.values.by_expiry(machine, self.now).take(limit).cloned().collect())
    }

    async fn forget(&mut self, forgotten: &[Held]) -> Result<(), StoreError> {
        let Values { letters, expiries, .. } = &mut self.data.values;
        for Held { value, mail, .. } in forgotten {
            let Some(all) = letters.get_mut(value) else { continue };
            for (_, end) in all.extract_if(.., |(held, _)| held.mail.key == mail.key) {
                expiries.remove(&(end, value.clone(), mail.key.clone()));
            }
            if all.is_empty() {
                letters.remove(value);
            }
        }
        Ok(())
    }

    async fn append(&mut self, changes: &[(&InstanceKey, &StoredChange, Timestamp)]) -> Result<(), StoreError> {
        for (instance, StoredChange { feed, body }, at) in changes {
            let feed = self.data.population(&instance.machine).feeds.entry(feed.clone()).or_default();
            feed.append(&instance.id, body, *at);
        }
        Ok(())
    }
}
