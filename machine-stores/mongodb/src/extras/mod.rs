//! The collections for tags, unique values, early mail, outboxes and cells.

mod cells;
mod feeds;
mod rows;
mod tags;

use std::time::Duration;

use machine_runtime::store::{Cursor, Expired, Letter, Purge, Routed, Swept, Tag, extras};
use mongodb::bson::{Bson, Document, doc};
use mongodb::{Collection, Database};

pub(crate) use cells::Swap;
pub(crate) use feeds::{Consumer, SettleChanges};

use crate::document::Fields;
use crate::error::Failure;
use crate::server::{Query, Session};
use crate::transaction::single_change;

pub(crate) const EXPIRY: &str = "expiry";
pub(crate) const WAITING: &str = "waiting";
pub(crate) const DUE_AT: &str = "due_at";

pub(crate) struct Collections {
    pub(crate) tags: Collection<Document>,
    pub(crate) values: Collection<Document>,
    pub(crate) early_mail: Collection<Document>,
    pub(crate) outboxes: Collection<Document>,
    pub(crate) changes: Collection<Document>,
    pub(crate) cells: Collection<Document>,
}

impl Collections {
    pub(crate) fn new(database: &Database, prefix: &str) -> Self {
        let names = ["instance_tags", "unique_values", "early_mail", "feed_outboxes", "feed_changes", "shared_cells"];
        let [tags, values, early_mail, outboxes, changes, cells] =
            names.map(|name| database.collection(&format!("{prefix}{name}")));
        Self { tags, values, early_mail, outboxes, changes, cells }
    }

    pub(crate) fn all(&self) -> [&Collection<Document>; 6] {
        [&self.tags, &self.values, &self.early_mail, &self.outboxes, &self.changes, &self.cells]
    }
}

/// An `_id` with one more field.
fn with(mut id: Document, field: &str, value: impl Into<Bson>) -> Document {
    id.insert(field, value);
    id
}

/// Matches the documents whose `_id` adds fields to this one.
fn below(id: Document) -> Document {
    doc! { "_id": { "$gt": &id, "$lt": with(id, "end", Bson::MaxKey) } }
}

pub(crate) struct PurgeWith(pub(crate) Purge);

single_change!(PurgeWith => bool, |change, session| extras::purge(session, &change.0));

pub(crate) struct EnqueueBy {
    pub(crate) tag: Tag,
    pub(crate) letter: Letter,
    pub(crate) capacity: u32,
    pub(crate) lifetime: Duration,
}

single_change!(EnqueueBy => Routed, |change, session| {
    extras::enqueue_by(session, &change.tag, &change.letter, change.capacity, change.lifetime)
});

pub(crate) struct ExpireMail {
    pub(crate) machine: String,
    pub(crate) limit: usize,
}

single_change!(ExpireMail => Expired, |change, session| extras::expire_mail(session, &change.machine, change.limit));

pub(crate) struct Sweep {
    pub(crate) machine: String,
    pub(crate) after: Option<Cursor>,
    pub(crate) limit: usize,
}

single_change!(Sweep => Swept, |change, session| {
    extras::sweep(session, &change.machine, change.after.as_ref(), change.limit)
});

impl Session<'_> {
    /// The documents with these `_id`s.
    async fn find_each(
        &mut self,
        collection: &Collection<Document>,
        ids: Vec<Document>,
    ) -> Result<Vec<Fields>, Failure> {
        self.find(collection, Query::by_id(doc! { "_id": { "$in": ids } })).await
    }
}
