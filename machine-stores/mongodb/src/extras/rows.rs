//! The plain operations that the runtime's rules for extras are written in.
//!
//! A value is locked by changing its document, which makes every rival transaction start again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use machine_runtime::store::extras::{Held, Owner, Rows, UniqueValue};
use machine_runtime::store::{
    Cursor, Enqueued, InstanceKey, Letter, Mail, Stamp, StoreError, StoreErrorKind, StoredChange, Tag, Timestamp,
    Verdict, Write,
};
use mongodb::bson::{Bson, Document, doc};

use super::{EXPIRY, WAITING, below, feeds, with};
use crate::document::{Fields, binary, date, long};
use crate::error::{Failure, error};
use crate::server::{Query, Session};
use crate::transaction::Edits;
use crate::{commit, upkeep};

pub(super) fn value_id(machine: &str, name: &str, value: &str) -> Document {
    doc! { "machine": machine, "name": name, "value": value }
}

fn id_of(UniqueValue { machine, name, value }: &UniqueValue) -> Document {
    value_id(machine, name, value)
}

fn tag_id(instance: &InstanceKey, tag: &Tag) -> Document {
    with(value_id(&instance.machine, &tag.name, &tag.value), "id", &*instance.id)
}

fn letter_id(value: &UniqueValue, key: &str) -> Document {
    with(id_of(value), "key", key)
}

/// The letters that wait on a value. Only those have a place.
fn waiting_on(UniqueValue { machine, name, value }: &UniqueValue, order: i32) -> Query {
    let filter = doc! { "_id.machine": &**machine, "_id.name": name, "_id.value": value, "place": { "$gte": 0 } };
    Query::new(filter, WAITING, doc! { "place": order })
}

/// The machine's letters and keys that meet a condition, by their expiry.
pub(super) fn by_expiry(machine: &str, condition: Document, limit: usize) -> Query {
    Query::new(with(condition, "_id.machine", machine), EXPIRY, doc! { "expires_at": 1 }).limit(limit)
}

fn value(fields: &Fields) -> Result<UniqueValue, StoreError> {
    let machine = fields.id::<String>("machine")?.into();
    Ok(UniqueValue { machine, name: fields.id("name")?, value: fields.id("value")? })
}

pub(super) fn held(mut fields: Fields) -> Result<Held, StoreError> {
    let (mut mail, body) = (Mail::default(), fields.take::<Option<Vec<u8>>>("letter")?);
    let is_delivered = body.is_none();
    (mail.key, mail.body, mail.sent_at) = (fields.id("key")?, body.unwrap_or_default(), fields.take("sent_at")?);
    Ok(Held { value: value(&fields)?, mail, receipt: fields.take("receipt")?, is_delivered })
}

fn tag(mut fields: Fields) -> Result<(Owner, Tag), StoreError> {
    let mut tag = Tag::new(fields.id::<String>("name")?, fields.id::<String>("value")?);
    tag.unique = fields.take("unique")?;
    Ok((Owner { instance: fields.instance()?, incarnation: fields.take("incarnation")? }, tag))
}

fn each<T>(found: Vec<Fields>, read: fn(Fields) -> Result<T, StoreError>) -> Result<Vec<T>, Failure> {
    Ok(found.into_iter().map(read).collect::<Result<_, _>>()?)
}

impl Rows for Session<'_> {
    type Error = Failure;

    fn raced(reason: &str) -> Failure {
        Failure::Transient(error(StoreErrorKind::Unavailable, reason))
    }

    async fn apply(&mut self, writes: &[Write]) -> Result<Vec<Verdict>, Failure> {
        commit::apply(self, writes).await
    }

    async fn enqueue(&mut self, letter: &Letter, capacity: u32) -> Result<Enqueued, Failure> {
        commit::enqueue(self, letter, capacity).await
    }

    async fn purge(&mut self, instance: &InstanceKey, expected: Stamp) -> Result<Option<Timestamp>, Failure> {
        Ok(if upkeep::purge(self, instance, expected).await? { Some(self.server.now().await?) } else { None })
    }

    async fn stamps(&mut self, instances: &[InstanceKey]) -> Result<Vec<Option<Stamp>>, Failure> {
        let addresses: BTreeSet<_> = instances.iter().map(|instance| (instance.clone(), None)).collect();
        let mut found = self.fetch(&addresses, upkeep::BULK).await?;
        let stamp = |instance: &InstanceKey| found.get_mut(&(instance.clone(), None)).map(Fields::stamp).transpose();
        Ok(instances.iter().map(stamp).collect::<Result<_, _>>()?)
    }

    async fn lock_values(&mut self, values: &[UniqueValue]) -> Result<Vec<Option<Owner>>, Failure> {
        let (collection, mut edits) = (&self.server.extras.values, Edits::default());
        for value in values {
            edits.upsert(id_of(value), doc! { "$inc": { "turns": 1_i64 } });
        }
        edits.send(collection, self).await?;
        let (ids, mut owners) = (values.iter().map(id_of).collect(), BTreeMap::new());
        for mut fields in self.find_each(collection, ids).await? {
            let value = value(&fields)?;
            if let Some(id) = fields.take::<Option<String>>("id")? {
                let instance = InstanceKey::new(value.machine.clone(), id);
                owners.insert(value, Owner { instance, incarnation: fields.take("incarnation")? });
            }
        }
        Ok(values.iter().map(|value| owners.remove(value)).collect())
    }

    async fn set_owners(&mut self, owners: &[(UniqueValue, Option<Owner>)]) -> Result<(), Failure> {
        let (extras, mut edits) = (&self.server.extras, Edits::default());
        for (value, owner) in owners {
            let id = id_of(value);
            if let Some(Owner { instance, incarnation }) = owner {
                edits.update(id, doc! { "$set": { "id": &*instance.id, "incarnation": long(*incarnation) } });
            } else if self.find(&extras.early_mail, waiting_on(value, 1).omit(&["letter"]).limit(1)).await?.is_empty() {
                edits.delete(doc! { "_id": id });
            } else {
                edits.update(id, doc! { "$unset": { "id": 1, "incarnation": 1 } });
            }
        }
        edits.send(&extras.values, self).await
    }

    async fn untag(&mut self, tags: &[(Owner, Tag)]) -> Result<(), Failure> {
        let mut edits = Edits::default();
        for (owner, tag) in tags {
            edits.delete(doc! { "_id": tag_id(&owner.instance, tag), "incarnation": long(owner.incarnation) });
        }
        edits.send(&self.server.extras.tags, self).await
    }

    async fn tag(&mut self, tags: &[(Owner, Tag)]) -> Result<(), Failure> {
        let mut edits = Edits::default();
        for (owner, tag) in tags {
            let set = doc! { "$set": { "incarnation": long(owner.incarnation), "unique": tag.unique } };
            edits.upsert(tag_id(&owner.instance, tag), set);
        }
        edits.send(&self.server.extras.tags, self).await
    }

    async fn tagged(&mut self, machine: &Arc<str>, wanted: &Tag) -> Result<Vec<Owner>, Failure> {
        let query = Query::by_id(below(value_id(machine, &wanted.name, &wanted.value)));
        let tags = each(self.find(&self.server.extras.tags, query).await?, tag)?;
        Ok(tags.into_iter().map(|(owner, _)| owner).collect())
    }

    async fn tags(
        &mut self,
        machine: &Arc<str>,
        after: Option<&Cursor>,
        limit: usize,
    ) -> Result<Vec<(Owner, Tag)>, Failure> {
        let all = doc! { "machine": &**machine };
        let start = after.map_or(all.clone(), |last| with(value_id(machine, &last.name, &last.value), "id", &last.id));
        let query = Query::by_id(doc! { "_id": { "$gt": start, "$lt": with(all, "end", Bson::MaxKey) } });
        each(self.find(&self.server.extras.tags, query.limit(limit)).await?, tag)
    }

    async fn hold(
        &mut self,
        value: &UniqueValue,
        letter: &Letter,
        is_delivered: bool,
        lifetime: Duration,
    ) -> Result<(), Failure> {
        let (collection, now) = (&self.server.extras.early_mail, self.server.now().await?);
        let receipt = binary(letter.receipt.clone());
        let mut fields = doc! { "receipt": receipt, "sent_at": date(now), "expires_at": date(now.after(lifetime)) };
        if !is_delivered {
            let last = self.find(collection, waiting_on(value, -1).omit(&["letter"]).limit(1)).await?.pop();
            let last = last.map_or(Ok(0_u64), |mut last| last.take("place"))?;
            fields.extend(doc! { "place": long(last + 1), "letter": binary(letter.body.clone()) });
        }
        let mut edits = Edits::default();
        edits.insert(letter_id(value, &letter.key), fields);
        edits.send(collection, self).await
    }

    async fn held(&mut self, value: &UniqueValue, key: &str) -> Result<(Option<Vec<u8>>, u32), Failure> {
        let collection = &self.server.extras.early_mail;
        if let Some(mut found) = self.find_each(collection, vec![letter_id(value, key)]).await?.pop() {
            return Ok((Some(found.take("receipt")?), 0));
        }
        let waiting = self.find(collection, waiting_on(value, 1).omit(&["letter", "receipt"])).await?;
        Ok((None, waiting.len().try_into().unwrap_or(u32::MAX)))
    }

    async fn waiting(&mut self, values: &[UniqueValue]) -> Result<Vec<Held>, Failure> {
        let mut letters = Vec::new();
        for value in values {
            letters.extend(self.find(&self.server.extras.early_mail, waiting_on(value, 1)).await?);
        }
        each(letters, held)
    }

    async fn mark_delivered(&mut self, letters: &[Held]) -> Result<(), Failure> {
        let mut edits = Edits::default();
        for Held { value, mail, .. } in letters {
            edits.update(letter_id(value, &mail.key), doc! { "$unset": { "place": 1, "letter": 1 } });
        }
        edits.send(&self.server.extras.early_mail, self).await
    }

    async fn overdue(&mut self, machine: &Arc<str>, limit: usize) -> Result<Vec<Held>, Failure> {
        let has_ended = doc! { "expires_at": { "$lte": date(self.server.now().await?) } };
        each(self.find(&self.server.extras.early_mail, by_expiry(machine, has_ended, limit)).await?, held)
    }

    async fn forget(&mut self, letters: &[Held]) -> Result<(), Failure> {
        let mut edits = Edits::default();
        for Held { value, mail, .. } in letters {
            edits.delete(doc! { "_id": letter_id(value, &mail.key) });
        }
        edits.send(&self.server.extras.early_mail, self).await
    }

    async fn append(&mut self, changes: &[(&InstanceKey, &StoredChange, Timestamp)]) -> Result<(), Failure> {
        feeds::append(self, changes).await
    }
}
