//! The rules for tags, unique values, early mail, children and changes, written once for this project's stores.
//!
//! Each function runs inside one transaction, of which a store gives only the plain operations of [`Rows`]. All that is
//! done about a unique value is done while its row is locked, so a sender and a committer cannot miss each other.

#![allow(missing_docs, clippy::missing_errors_doc, reason = "it is hidden, and only this project's stores use it")]

mod commit;
mod early_mail;
mod purge;

use std::sync::Arc;
use std::time::Duration;

pub use commit::commit;
pub use early_mail::{enqueue_by, expire_mail};
pub use purge::{purge, sweep};

use super::{
    Cursor, Enqueued, InstanceKey, Letter, Mail, Stamp, StoreError, StoredChange, Tag, Timestamp, Verdict, Write,
};

/// A value that one instance of a machine may have.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UniqueValue {
    pub machine: Arc<str>,
    pub name: String,
    pub value: String,
}

impl UniqueValue {
    #[must_use]
    pub fn new(machine: &Arc<str>, tag: &Tag) -> Self {
        Self { machine: machine.clone(), name: tag.name.clone(), value: tag.value.clone() }
    }
}

/// One life of an instance.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    pub instance: InstanceKey,
    pub incarnation: u64,
}

impl Owner {
    fn of(write: &Write) -> Self {
        Self { instance: write.instance.clone(), incarnation: write.stamp.incarnation }
    }

    fn has(&self, stamp: Option<Stamp>) -> bool {
        stamp.is_some_and(|stamp| stamp.incarnation == self.incarnation)
    }
}

/// A letter that was sent to a unique value, or only its key once it is delivered.
#[derive(Clone, Debug)]
pub struct Held {
    pub value: UniqueValue,
    pub mail: Mail,
    pub receipt: Vec<u8>,
    pub is_delivered: bool,
}

impl Held {
    #[must_use]
    pub fn into_early_mail(self) -> (Tag, Mail) {
        (Tag::unique(self.value.name, self.value.value), self.mail)
    }
}

/// The place of a change made `at` a time, after one at the place `last`. With the time in it, an outbox that was
/// emptied does not give out its old places again.
#[must_use]
pub fn next_place(last: u64, at: Timestamp) -> u64 {
    last.saturating_add(1).max(at.millis().unsigned_abs() * 1000)
}

/// The operations of one transaction. A list is never empty, and names nothing twice.
#[allow(async_fn_in_trait, reason = "a future is `Send` if the transaction is, which SQLite's is not")]
pub trait Rows {
    type Error: From<StoreError>;

    /// The failure of a transaction that must be rolled back, and run again or in parts.
    fn raced(reason: &str) -> Self::Error;

    /// As `Store::commit`, without the fields that [`Write::has_extras`] looks at.
    async fn apply(&mut self, writes: &[Write]) -> Result<Vec<Verdict>, Self::Error>;

    /// As `Store::enqueue`.
    async fn enqueue(&mut self, letter: &Letter, capacity: u32) -> Result<Enqueued, Self::Error>;

    /// As `Store::purge`. It gives the time if it did.
    async fn purge(&mut self, instance: &InstanceKey, expected: Stamp) -> Result<Option<Timestamp>, Self::Error>;

    /// The latest stamp of each.
    async fn stamps(&mut self, instances: &[InstanceKey]) -> Result<Vec<Option<Stamp>>, Self::Error>;

    /// Locks the rows of these sorted values, making those that are missing. An owner may have been purged since.
    async fn lock_values(&mut self, values: &[UniqueValue]) -> Result<Vec<Option<Owner>>, Self::Error>;

    /// Sets the owners of locked values, and deletes the row of one that has no owner and no letter waiting.
    async fn set_owners(&mut self, owners: &[(UniqueValue, Option<Owner>)]) -> Result<(), Self::Error>;

    /// Deletes the tags that still belong to these owners.
    async fn untag(&mut self, tags: &[(Owner, Tag)]) -> Result<(), Self::Error>;

    /// Inserts tags, each in place of any orphan with its name, value and id.
    async fn tag(&mut self, tags: &[(Owner, Tag)]) -> Result<(), Self::Error>;

    /// Whose the tag is, orphans included.
    async fn tagged(&mut self, machine: &Arc<str>, tag: &Tag) -> Result<Vec<Owner>, Self::Error>;

    /// The first tags of the machine `after` a place, orphans included.
    async fn tags(
        &mut self,
        machine: &Arc<str>,
        after: Option<&Cursor>,
        limit: usize,
    ) -> Result<Vec<(Owner, Tag)>, Self::Error>;

    /// Keeps a letter with a locked value for `lifetime`: all of it, or only its key and receipt if it `is_delivered`.
    async fn hold(
        &mut self,
        value: &UniqueValue,
        letter: &Letter,
        is_delivered: bool,
        lifetime: Duration,
    ) -> Result<(), Self::Error>;

    /// The receipt that a locked value has for the key, and if it has none, how many letters wait on it.
    async fn held(&mut self, value: &UniqueValue, key: &str) -> Result<(Option<Vec<u8>>, u32), Self::Error>;

    /// The letters that wait on these locked values, those of each value oldest first.
    async fn waiting(&mut self, values: &[UniqueValue]) -> Result<Vec<Held>, Self::Error>;

    /// Keeps only the keys and receipts of these.
    async fn mark_delivered(&mut self, letters: &[Held]) -> Result<(), Self::Error>;

    /// Up to `limit` of the machine's letters and keys whose lifetime has passed, earliest first.
    async fn overdue(&mut self, machine: &Arc<str>, limit: usize) -> Result<Vec<Held>, Self::Error>;

    /// Deletes these.
    async fn forget(&mut self, letters: &[Held]) -> Result<(), Self::Error>;

    /// Adds changes to the ends of their outboxes, in this order. An instance and a feed may be here twice.
    async fn append(&mut self, changes: &[(&InstanceKey, &StoredChange, Timestamp)]) -> Result<(), Self::Error>;
}
