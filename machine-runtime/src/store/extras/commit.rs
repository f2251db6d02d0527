//! A batch of writes that do more than change their own records.
//!
//! All that can refuse a write is looked at first. The plain writes then go to the store, with every letter that they
//! give rise to, and the side rows of those that it applied come last.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::once;
use std::mem::take;

use super::{Held, Owner, Rows, UniqueValue};
use crate::store::{InstanceKey, Letter, Stamp, Tag, Taken, Timestamp, Verdict, Write};

/// As many writes as an engine puts in a batch.
const SPAWNS_AT_ONCE: usize = 256;

type Owners = BTreeMap<UniqueValue, Option<Owner>>;

/// As `Store::commit`. After an error, the caller must roll back.
pub async fn commit<R: Rows>(rows: &mut R, writes: &[Write]) -> Result<Vec<Verdict>, R::Error> {
    if !writes.iter().any(Write::has_extras) {
        return rows.apply(writes).await;
    }
    if have_rivals(writes) {
        return Err(R::raced("two writes of a batch want the same id or unique value"));
    }
    let found = Found::read(rows, writes).await?;
    let mut verdicts = vec![Verdict::Stale; writes.len()];
    let (mut places, mut plain, mut broods) = (Vec::new(), Vec::new(), Vec::new());
    for (place, write) in writes.iter().enumerate() {
        if let Some(taken) = found.obstacle(write) {
            // What it wants may have been taken by its own first sending.
            if rows.stamps(std::slice::from_ref(&write.instance)).await? == [write.expected()] {
                verdicts[place] = Verdict::Taken(taken);
            }
            continue;
        }
        let (parent, brood) = found.unfold(write);
        places.push(place);
        plain.push(parent);
        broods.push(brood);
    }

    let answers = if plain.is_empty() { Vec::new() } else { rows.apply(&plain).await? };
    let (mut applied, mut spawns) = (Vec::new(), Vec::new());
    for ((place, brood), verdict) in places.into_iter().zip(broods).zip(answers) {
        if let Verdict::Applied(at) = verdict {
            for member in family(&writes[place]) {
                applied.push((member, at));
            }
            spawns.extend(brood);
        }
        verdicts[place] = verdict;
    }
    for spawns in spawns.chunks(SPAWNS_AT_ONCE) {
        if !rows.apply(spawns).await?.iter().all(|verdict| matches!(verdict, Verdict::Applied(_))) {
            return Err(R::raced("another transaction took the id of a child"));
        }
    }
    found.confirm_addressees(rows).await?;
    found.settle_values(rows, &applied).await?;
    write_side_rows(rows, &applied).await?;
    Ok(verdicts)
}

/// A write and its spawns.
fn family(write: &Write) -> impl Iterator<Item = &Write> {
    once(write).chain(&write.spawns)
}

fn unique(write: &Write, tags: &[Tag]) -> Vec<UniqueValue> {
    tags.iter().filter(|tag| tag.unique).map(|tag| UniqueValue::new(&write.instance.machine, tag)).collect()
}

/// Which of two such writes wins depends on whether the other is stale, so they cannot be judged together.
fn have_rivals(writes: &[Write]) -> bool {
    let (mut ids, mut values) = (BTreeMap::new(), BTreeMap::new());
    writes.iter().enumerate().any(|(place, write)| {
        family(write).any(|member| {
            *ids.entry(&member.instance).or_insert(place) != place
                || unique(member, &member.tag).into_iter().any(|value| *values.entry(value).or_insert(place) != place)
        })
    })
}

/// What the transaction read before it wrote.
#[derive(Default)]
struct Found {
    /// Of each value that a write takes or gives up.
    owners: Owners,
    /// The letters that wait for the values that are taken.
    waiting: BTreeMap<UniqueValue, Vec<Held>>,
    audiences: BTreeMap<UniqueValue, Vec<Owner>>,
    /// The instances that get a letter only if they have a certain incarnation.
    addressees: BTreeSet<InstanceKey>,
    stamps: BTreeMap<InstanceKey, Option<Stamp>>,
}

impl Found {
    async fn read<R: Rows>(rows: &mut R, writes: &[Write]) -> Result<Self, R::Error> {
        let mut found = Self::default();
        let (mut wanted, mut values, mut instances) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for member in writes.iter().flat_map(family) {
            wanted.extend(unique(member, &member.tag));
            values.extend(unique(member, &member.untag));
        }
        wanted.sort_unstable();
        wanted.dedup();
        values.extend(wanted.iter().cloned());
        if !values.is_empty() {
            let values = Vec::from_iter(values);
            let owners = rows.lock_values(&values).await?;
            found.owners = values.into_iter().zip(owners).collect();
        }
        if !wanted.is_empty() {
            for held in rows.waiting(&wanted).await? {
                found.waiting.entry(held.value.clone()).or_default().push(held);
            }
            let owners = wanted.iter().filter_map(|value| found.owners.get(value)?.as_ref());
            instances.extend(owners.map(|owner| owner.instance.clone()));
        }

        for write in writes {
            instances.extend(write.spawns.iter().map(|spawn| spawn.instance.clone()));
            let particular = write.letters.iter().filter(|letter| letter.incarnation.is_some());
            found.addressees.extend(particular.map(|letter| letter.instance.clone()));
            for broadcast in &write.broadcasts {
                let machine = &broadcast.letter.instance.machine;
                let audience = rows.tagged(machine, &broadcast.tag).await?;
                found.addressees.extend(audience.iter().map(|owner| owner.instance.clone()));
                found.audiences.insert(UniqueValue::new(machine, &broadcast.tag), audience);
            }
        }
        instances.extend(found.addressees.iter().cloned());
        if !instances.is_empty() {
            let instances = Vec::from_iter(instances);
            let stamps = rows.stamps(&instances).await?;
            found.stamps = instances.into_iter().zip(stamps).collect();
        }
        Ok(found)
    }

    fn stamp(&self, instance: &InstanceKey) -> Option<Stamp> {
        self.stamps.get(instance).copied().flatten()
    }

    /// Only the delivery of a letter holds off a purge, so its addressee may have been replaced since it was read.
    async fn confirm_addressees<R: Rows>(&self, rows: &mut R) -> Result<(), R::Error> {
        let addressees: Vec<_> = self.addressees.iter().filter(|id| self.stamp(id).is_some()).cloned().collect();
        let stamps = if addressees.is_empty() { Vec::new() } else { rows.stamps(&addressees).await? };
        for (instance, now) in addressees.iter().zip(stamps) {
            if self.stamp(instance).zip(now).is_some_and(|(before, now)| before.incarnation != now.incarnation) {
                return Err(R::raced("the addressee of a letter was purged meanwhile"));
            }
        }
        Ok(())
    }

    fn obstacle(&self, write: &Write) -> Option<Taken> {
        let mut ids = BTreeSet::from([&write.instance]);
        for Write { instance, .. } in &write.spawns {
            if self.stamp(instance).is_some() || !ids.insert(instance) {
                return Some(Taken::Id(instance.clone()));
            }
        }
        let (given_up, mut claimed) = (unique(write, &write.untag), BTreeMap::new());
        for member in family(write) {
            for value in unique(member, &member.tag) {
                let stored = self.owners.get(&value).cloned().flatten().filter(|owner| {
                    owner.has(self.stamp(&owner.instance)) && !(*owner == Owner::of(write) && given_up.contains(&value))
                });
                let owner = claimed.insert(value.clone(), Owner::of(member)).or(stored);
                if let Some(owner) = owner.filter(|owner| *owner != Owner::of(member)) {
                    let tag = Tag::unique(value.name, value.value);
                    return Some(Taken::value(tag, &*owner.instance.id));
                }
            }
        }
        None
    }

    /// The plain writes of a parent and its spawns. The last carries the letters, which may be for any of them.
    fn unfold(&self, write: &Write) -> (Write, Vec<Write>) {
        let mut parent = write.clone();
        let mut brood = take(&mut parent.spawns);
        let mut letters = self.early_mail(write);
        let lives: BTreeSet<_> = family(write).map(Owner::of).collect();
        let is_live = |owner: &Owner| lives.contains(owner) || owner.has(self.stamp(&owner.instance));
        letters.extend(take(&mut parent.letters).into_iter().filter(|letter| {
            let owner = |incarnation| Owner { instance: letter.instance.clone(), incarnation };
            letter.incarnation.map(owner).is_none_or(|owner| is_live(&owner))
        }));
        for broadcast in &write.broadcasts {
            let machine = &broadcast.letter.instance.machine;
            let is_named = |tag: &Tag| tag.name == broadcast.tag.name && tag.value == broadcast.tag.value;
            let stored = self.audiences.get(&UniqueValue::new(machine, &broadcast.tag)).into_iter().flatten();
            let new = write.spawns.iter().filter(|spawn| spawn.instance.machine == *machine);
            let new = new.filter(|spawn| spawn.tag.iter().any(is_named)).map(Owner::of);
            let audience = stored.cloned().chain(new).filter(is_live);
            letters.extend(audience.map(|owner| Letter { instance: owner.instance, ..broadcast.letter.clone() }));
        }
        brood.last_mut().unwrap_or(&mut parent).letters = letters;
        (parent, brood)
    }

    fn early_mail(&self, write: &Write) -> Vec<Letter> {
        let mut letters = Vec::new();
        for member in family(write) {
            let values = unique(member, &member.tag);
            let mut held: Vec<_> = values.iter().filter_map(|value| self.waiting.get(value)).flatten().collect();
            if values.len() > 1 {
                held.sort_by_key(|held| held.mail.sent_at);
            }
            letters.extend(held.into_iter().map(|Held { mail, receipt, .. }| Letter {
                instance: member.instance.clone(),
                key: mail.key.clone(),
                body: mail.body.clone(),
                receipt: receipt.clone(),
                ..Letter::default()
            }));
        }
        letters
    }

    async fn settle_values<R: Rows>(mut self, rows: &mut R, applied: &[(&Write, Timestamp)]) -> Result<(), R::Error> {
        let (mut owners, mut delivered) = (self.owners.clone(), Vec::new());
        for (write, _) in applied {
            for value in unique(write, &write.untag) {
                owners.entry(value).or_default().take_if(|owner| *owner == Owner::of(write));
            }
            for value in unique(write, &write.tag) {
                delivered.extend(self.waiting.remove(&value).unwrap_or_default());
                owners.insert(value, Some(Owner::of(write)));
            }
        }
        // Locking may have made a row that nobody needs.
        owners.retain(|value, owner| owner.is_none() || self.owners.get(value) != Some(owner));
        if !delivered.is_empty() {
            rows.mark_delivered(&delivered).await?;
        }
        if !owners.is_empty() {
            rows.set_owners(&Vec::from_iter(owners)).await?;
        }
        Ok(())
    }
}

async fn write_side_rows<R: Rows>(rows: &mut R, applied: &[(&Write, Timestamp)]) -> Result<(), R::Error> {
    let (mut removed, mut added, mut changes) = (Vec::new(), Vec::new(), Vec::new());
    for &(write, at) in applied {
        removed.extend(write.untag.iter().map(|tag| (Owner::of(write), tag.clone())));
        added.extend(write.tag.iter().map(|tag| (Owner::of(write), tag.clone())));
        changes.extend(write.changes.iter().map(|change| (&write.instance, change, at)));
    }
    if !removed.is_empty() {
        rows.untag(&removed).await?;
    }
    if !added.is_empty() {
        rows.tag(&added).await?;
    }
    if !changes.is_empty() {
        rows.append(&changes).await?;
    }
    Ok(())
}
