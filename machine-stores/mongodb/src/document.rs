//! The stored format: the ids of documents, and how their fields are read.

use machine_runtime::store::{
    InstanceKey, Listed, Listing, Loaded, Mail, Page, Record, Stamp, StoreError, StoreErrorKind, StoredDefinition,
    Timestamp,
};
use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, Bson, DateTime, Document, doc};

use crate::error::error;

/// The `_id` of a record. It sorts just before those of the instance's other documents, which add one field to it.
pub(crate) fn record_id(instance: &InstanceKey) -> Document {
    doc! { "machine": &*instance.machine, "id": &*instance.id }
}

pub(crate) fn page_id(instance: &InstanceKey, revision: u64) -> Document {
    part_id(instance, "revision", long(revision))
}

/// The `_id` of a receipt, whose document also holds the key's letter while that waits.
pub(crate) fn key_id(instance: &InstanceKey, key: &str) -> Document {
    part_id(instance, "key", key)
}

/// An `_id` past all of an instance's.
pub(crate) fn end_id(instance: &InstanceKey) -> Document {
    part_id(instance, "end", Bson::MaxKey)
}

fn part_id(instance: &InstanceKey, name: &str, value: impl Into<Bson>) -> Document {
    let mut id = record_id(instance);
    id.insert(name, value);
    id
}

/// Matches an instance's documents from one `_id` up to another. The shard key is named so that one shard is asked.
pub(crate) fn between(instance: &InstanceKey, from: Document, to: Document) -> Document {
    doc! { "_id": { "$gte": from, "$lt": to }, "_id.id": &*instance.id }
}

/// Matches an instance's letters that are deferred or not, as listed.
pub(crate) fn letters(instance: &InstanceKey, deferred: &[bool]) -> Document {
    doc! { "_id.machine": &*instance.machine, "_id.id": &*instance.id, "deferred": { "$in": deferred }, "place": { "$gte": 0 } }
}

/// Stored numbers fit. Bounds and limits may be larger, and mean "all".
pub(crate) fn long(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

pub(crate) fn binary(bytes: Vec<u8>) -> Binary {
    Binary { subtype: BinarySubtype::Generic, bytes }
}

pub(crate) fn date(time: Timestamp) -> DateTime {
    DateTime::from_millis(time.millis())
}

/// A document from the server, whose fields are moved out as they are read.
pub(crate) struct Fields(pub(crate) Document);

/// A type that a field can hold.
pub(crate) trait Field: Sized {
    fn from_bson(value: Bson) -> Option<Self>;
}

macro_rules! fields {
    ($($type:ty: $pattern:pat => $value:expr,)*) => {
        $(impl Field for $type {
            fn from_bson(value: Bson) -> Option<Self> {
                if let $pattern = value { $value } else { None }
            }
        })*
    };
}

fields! {
    bool: Bson::Boolean(flag) => Some(flag),
    String: Bson::String(text) => Some(text),
    Vec<u8>: Bson::Binary(binary) => Some(binary.bytes),
    Timestamp: Bson::DateTime(time) => Some(time.timestamp_millis().into()),
}

/// A sum, or a number that went through a dump as JSON, has the narrowest type that holds it.
impl Field for u64 {
    fn from_bson(value: Bson) -> Option<Self> {
        value.as_i64().or(value.as_i32().map(i64::from))?.try_into().ok()
    }
}

impl Field for u32 {
    fn from_bson(value: Bson) -> Option<Self> {
        u64::from_bson(value)?.try_into().ok()
    }
}

impl<T: Field> Field for Option<T> {
    fn from_bson(value: Bson) -> Option<Self> {
        if value == Bson::Null { Some(None) } else { T::from_bson(value).map(Some) }
    }
}

impl Fields {
    pub(crate) fn take<T: Field>(&mut self, name: &str) -> Result<T, StoreError> {
        let value = self.0.get_mut(name).map(|value| std::mem::replace(value, Bson::Null));
        self.convert(name, value)
    }

    /// A copy of a field.
    pub(crate) fn peek<T: Field>(&self, name: &str) -> Result<T, StoreError> {
        self.convert(name, self.0.get(name).cloned())
    }

    /// A copy of a field of the `_id`.
    pub(crate) fn id<T: Field>(&self, name: &str) -> Result<T, StoreError> {
        self.convert(name, self.0.get_document("_id").ok().and_then(|id| id.get(name)).cloned())
    }

    fn convert<T: Field>(&self, name: &str, value: Option<Bson>) -> Result<T, StoreError> {
        T::from_bson(value.unwrap_or(Bson::Null)).ok_or_else(|| {
            let id = self.0.get("_id").unwrap_or(&Bson::Null);
            error(
                StoreErrorKind::Incompatible,
                format!("the field {name:?} of the document {id} is missing or damaged"),
            )
        })
    }

    pub(crate) fn instance(&self) -> Result<InstanceKey, StoreError> {
        Ok(InstanceKey::new(self.id::<String>("machine")?, self.id::<String>("id")?))
    }

    pub(crate) fn stamp(&mut self) -> Result<Stamp, StoreError> {
        Ok(Stamp::new(self.take("incarnation")?, self.take("revision")?))
    }

    fn listing(&mut self) -> Result<Listing, StoreError> {
        let mut listing = Listing::default();
        listing.version = self.take("version")?;
        listing.state = self.take("state")?;
        listing.entering = self.take("entering")?;
        listing.status = self.take::<String>("status")?.parse()?;
        Ok(listing)
    }

    pub(crate) fn record(&mut self) -> Result<Record, StoreError> {
        let mut record = Record::default();
        Listed {
            stamp: record.stamp,
            listing: record.listing,
            created_at: record.created_at,
            updated_at: record.updated_at,
            ..
        } = self.listed()?;
        record.context = self.take("context")?;
        record.body = self.take("body")?;
        record.lease = self.take("lease")?;
        record.wake_at = self.take("wake_at")?;
        Ok(record)
    }

    pub(crate) fn listed(&mut self) -> Result<Listed, StoreError> {
        let mut listed = Listed::default();
        listed.id = self.id("id")?;
        listed.stamp = self.stamp()?;
        listed.listing = self.listing()?;
        listed.created_at = self.take("created_at")?;
        listed.updated_at = self.take("updated_at")?;
        Ok(listed)
    }

    pub(crate) fn page(&mut self) -> Result<Page, StoreError> {
        Ok(Page::new(self.id("revision")?, self.take("at")?, self.take("page")?))
    }

    pub(crate) fn mail(&mut self) -> Result<Mail, StoreError> {
        let mut mail = Mail::default();
        mail.key = self.id("key")?;
        mail.body = self.take("letter")?;
        mail.sent_at = self.take("sent_at")?;
        mail.deferred = self.take("deferred")?;
        Ok(mail)
    }

    /// Makes this letter the next of a loaded instance.
    pub(crate) fn give_mail(mut self, loaded: &mut Loaded) -> Result<(), StoreError> {
        (loaded.mail, loaded.mail_receipt) = (Some(self.mail()?), Some(self.take("receipt")?));
        Ok(())
    }

    pub(crate) fn definition(&mut self) -> Result<StoredDefinition, StoreError> {
        let mut definition = StoredDefinition::default();
        definition.machine = self.id("machine")?;
        definition.version = self.id("version")?;
        definition.revision = self.take("revision")?;
        definition.status = self.take::<String>("status")?.parse()?;
        definition.body = self.take("body")?;
        Ok(definition)
    }
}
