//! The interface between an engine and a database, for those who write a store.
//!
//! A store knows records and revisions, and nothing of transitions. Contexts and bodies are opaque bytes that come
//! back unchanged. Names, ids and keys are at most [`MAX_NAME_BYTES`] long, hold no NUL, and compare bytewise. Every
//! number fits an `i64`. Every time comes from the store's own clock.
//!
//! The structs here may gain fields, so start from their `new` or `default` and assign the rest. A store that was
//! written for one release stays correct in later ones: a new method comes with a default, and a new field is either
//! safe to ignore or is used only once the store has opted in through [`Store::abilities`].

mod abilities;
mod catalog;
mod cell;
mod error;
#[doc(hidden)]
pub mod extras;
mod feeds;
mod forward;
mod mail;
mod record;
mod tags;
mod time;
#[doc(hidden)]
pub mod transaction;
mod write;

use std::ops::Range;
use std::sync::Weak;
use std::time::Duration;

pub use async_trait::async_trait;
use futures_util::future::join_all;

pub use abilities::Abilities;
pub use catalog::{Count, Due, Filter, Listed, Order, StoredDefinition, Traffic, VersionStatus};
pub use cell::Cell;
pub use error::{StoreError, StoreErrorKind};
pub use feeds::{Lag, Outbox, Settle, StoredChange};
pub use mail::{Broadcast, Enqueued, Letter, Mail, NOTICE_PREFIX};
pub use record::{InstanceKey, Listing, Loaded, Page, Read, Record, Stamp, Status};
pub use tags::{Cursor, Expired, Routed, Swept, Tag};
pub use time::Timestamp;
pub use write::{Purge, Receipt, Taken, Verdict, Wake, Write};

/// The most bytes in a machine's or state's name, an id or a key.
pub const MAX_NAME_BYTES: usize = 255;

/// A database that keeps instances. Whatever it acknowledges must survive a loss of power.
///
/// The engine may drop any of these futures, and calls them concurrently.
///
/// # Wrappers
///
/// A store that wraps another must forward the methods that have a default too, or it loses the inner store's speed
/// and [`abilities`](Self::abilities). `#[deny(clippy::missing_trait_methods)]` on the `impl` finds any that it leaves
/// out. An engine also sees hidden abilities in [`Due::abilities`], and logs a warning.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// The optional parts of this contract that the store keeps. The answer never changes.
    fn abilities(&self) -> Abilities {
        Abilities::NONE
    }

    /// Answers each read, in order, from the latest committed data.
    ///
    /// Receipts and mail must be read no earlier than the record: in the same snapshot, or after it.
    async fn load(&self, reads: &[Read]) -> Result<Vec<Loaded>, StoreError>;

    /// Applies each write atomically and answers each, in order. One bad write fails alone.
    ///
    /// The engine sorts the batch by instance, and names no instance twice. `Err` promises that nothing was applied;
    /// where that is not certain, answer [`Verdict::Unknown`].
    async fn commit(&self, writes: &[Write]) -> Result<Vec<Verdict>, StoreError>;

    /// For each instance whose record still carries the given lease, expired or not, sets the wake time to `lifetime`
    /// from now and changes nothing else. Says for each, in order, whether it did. The list is sorted by instance.
    async fn renew(&self, leases: &[(InstanceKey, u64)], lifetime: Duration) -> Result<Vec<bool>, StoreError>;

    /// Up to `limit` instances of these versions whose wake time has come, earliest first, and up to `limit` more that
    /// take mail and have some that is not deferred. It must not scan the instances that are only waiting.
    async fn due(&self, machine: &str, versions: &[u32], limit: usize) -> Result<Due, StoreError>;

    /// Atomically adds the letter to its instance's inbox and stores its receipt, leaving the record alone.
    ///
    /// It checks in this order that the instance exists, that the key has no receipt, and that fewer than `capacity`
    /// letters wait, or with [`Abilities::DEFERRED_MAIL`] that the letter [fits](Letter::fits). Concurrent calls may
    /// overshoot `capacity` by what each of them adds.
    async fn enqueue(&self, letter: &Letter, capacity: u32) -> Result<Enqueued, StoreError>;

    /// Does as [`enqueue`](Self::enqueue) for each letter and its capacity, and answers each, in order. One bad letter
    /// fails alone, and one that failed as `Unavailable` may have been added.
    ///
    /// The engine sorts the batch by instance. Several letters for one instance arrive in their order in the batch.
    async fn enqueue_all(&self, letters: &[(Letter, u32)]) -> Vec<Result<Enqueued, StoreError>> {
        let mut inboxes = Vec::new();
        for letters in letters.chunk_by(|(left, _), (right, _)| left.instance == right.instance) {
            inboxes.push(async move {
                let mut answers = Vec::with_capacity(letters.len());
                for (letter, capacity) in letters {
                    answers.push(self.enqueue(letter, *capacity).await);
                }
                answers
            });
        }
        join_all(inboxes).await.into_iter().flatten().collect()
    }

    /// Up to `limit` letters of an inbox, deferred ones too, oldest first.
    async fn inbox(&self, instance: &InstanceKey, limit: usize) -> Result<Vec<Mail>, StoreError>;

    /// Up to `limit` matching instances by ascending id, starting after the id `after`.
    async fn list(
        &self,
        machine: &str,
        filter: &Filter,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Listed>, StoreError>;

    /// Up to `limit` journal pages whose revision is in `revisions`, from the end that `order` says.
    async fn journal(
        &self,
        instance: &InstanceKey,
        revisions: Range<u64>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<Page>, StoreError>;

    /// How many instances there are of each version, state and status that has any, in any order.
    async fn counts(&self, machine: &str) -> Result<Vec<Count>, StoreError>;

    /// Adds to the counters of how often each row was taken. The list is sorted, and names no counter twice.
    async fn add_traffic(&self, machine: &str, traffic: &[Traffic]) -> Result<(), StoreError>;

    /// The counters of [`add_traffic`](Self::add_traffic), in any order.
    async fn traffic(&self, machine: &str) -> Result<Vec<Traffic>, StoreError>;

    /// The definitions of one machine or of all, by machine and then version.
    async fn definitions(&self, machine: Option<&str>) -> Result<Vec<StoredDefinition>, StoreError>;

    /// Stores the definition if the stored one's revision is one lower (an absent one counts as 0), and says whether
    /// it did.
    async fn define(&self, definition: &StoredDefinition) -> Result<bool, StoreError>;

    /// If the record has `first`'s incarnation and the journal has a page of its revision: atomically replaces that
    /// page's body with `body` and deletes the pages before it. Says whether it did.
    async fn trim(&self, instance: &InstanceKey, first: Stamp, body: &[u8]) -> Result<bool, StoreError>;

    /// Up to `limit` of the instance's receipts whose keys lie strictly between `after` and `before` and have no letter
    /// in the inbox, by ascending key. It is part of [`Abilities::FORGET_RECEIPTS`].
    async fn spent_receipts(
        &self,
        instance: &InstanceKey,
        after: &str,
        before: &str,
        limit: usize,
    ) -> Result<Vec<Receipt>, StoreError> {
        let _ = (instance, after, before, limit);
        Ok(Vec::new())
    }

    /// If the record has this incarnation, deletes the receipts of those `keys` that have no letter in the inbox. There
    /// are at most 256 keys. It is part of [`Abilities::FORGET_RECEIPTS`].
    async fn forget_receipts(
        &self,
        instance: &InstanceKey,
        incarnation: u64,
        keys: &[String],
    ) -> Result<(), StoreError> {
        let _ = (instance, incarnation, keys);
        Ok(())
    }

    /// If the record has this stamp, atomically deletes it with its journal, receipts and mail. Says whether it did.
    async fn purge(&self, instance: &InstanceKey, expected: Stamp) -> Result<bool, StoreError>;

    /// Has `wake` called soon after mail for the machine arrives from another process, for as long as `wake` lives. It
    /// may be called too often or not at all, since an engine also polls.
    fn on_mail(&self, machine: &str, wake: Weak<dyn Fn() + Send + Sync>) {
        let _ = (machine, wake);
    }

    /// Makes sure that the tables for these abilities exist. It is called before tags, feeds, cells or children are used.
    async fn prepare(&self, needed: Abilities) -> Result<(), StoreError> {
        self.abilities().require(needed)
    }

    /// As [`purge`](Self::purge), and atomically deletes the tags and adds the changes. It is part of
    /// [`Abilities::TAGS`] and of [`Abilities::FEEDS`].
    async fn purge_with(&self, purge: &Purge) -> Result<bool, StoreError> {
        let _ = purge;
        Err(Abilities::TAGS.lacking())
    }

    /// How many instances have each value of the tag `name`, or only this `value`, by version, state and status, in any
    /// order. It is part of [`Abilities::TAGS`].
    async fn tag_counts(
        &self,
        machine: &str,
        name: &str,
        value: Option<&str>,
    ) -> Result<Vec<(String, Count)>, StoreError> {
        let _ = (machine, name, value);
        Err(Abilities::TAGS.lacking())
    }

    /// Enqueues the letter for whichever instance of its machine has the unique tag. If none has, the letter waits for
    /// the write that takes the tag, unless `capacity` letters wait already.
    ///
    /// Either way the value keeps the key until it [expires](Self::expire_mail) after `lifetime`, and until then
    /// another letter with that key is a duplicate. It is part of [`Abilities::TAGS`].
    async fn enqueue_by(
        &self,
        tag: &Tag,
        letter: &Letter,
        capacity: u32,
        lifetime: Duration,
    ) -> Result<Routed, StoreError> {
        let _ = (tag, letter, capacity, lifetime);
        Err(Abilities::TAGS.lacking())
    }

    /// Up to `limit` of the letters that wait for a value, those that expire first. It is part of [`Abilities::TAGS`].
    async fn early_mail(&self, machine: &str, limit: usize) -> Result<Vec<(Tag, Mail)>, StoreError> {
        let _ = (machine, limit);
        Err(Abilities::TAGS.lacking())
    }

    /// Deletes up to `limit` of the letters and keys of [`enqueue_by`](Self::enqueue_by) whose lifetime has passed. A
    /// letter is either delivered or given to one caller of this. It is part of [`Abilities::TAGS`].
    async fn expire_mail(&self, machine: &str, limit: usize) -> Result<Expired, StoreError> {
        let _ = (machine, limit);
        Err(Abilities::TAGS.lacking())
    }

    /// Looks at the first `limit` tags `after` a place, and deletes the orphans that [`purge`](Self::purge) has left. It
    /// is part of [`Abilities::TAGS`].
    async fn sweep(&self, machine: &str, after: Option<&Cursor>, limit: usize) -> Result<Swept, StoreError> {
        let _ = (machine, after, limit);
        Err(Abilities::TAGS.lacking())
    }

    /// Leases up to `instances` outboxes that are neither leased nor paused, those that have waited longest first, and
    /// gives up to `each` changes of each. It is part of [`Abilities::FEEDS`].
    async fn take_changes(
        &self,
        machine: &str,
        feed: &str,
        token: u64,
        lease: Duration,
        instances: usize,
        each: usize,
    ) -> Result<Vec<Outbox>, StoreError> {
        let _ = (machine, feed, token, lease, instances, each);
        Err(Abilities::FEEDS.lacking())
    }

    /// For each outbox that was last taken with `token`, deletes the changes that were handled and pauses the rest. An
    /// outbox that this empties is gone, with its lease. Says for each, in order, whether it did. The list names no id
    /// twice. It is part of [`Abilities::FEEDS`].
    async fn settle_changes(
        &self,
        machine: &str,
        feed: &str,
        token: u64,
        settled: &[Settle],
    ) -> Result<Vec<bool>, StoreError> {
        let _ = (machine, feed, token, settled);
        Err(Abilities::FEEDS.lacking())
    }

    /// What waits in all of a feed's outboxes. It is part of [`Abilities::FEEDS`].
    async fn feed_lag(&self, machine: &str, feed: &str) -> Result<Lag, StoreError> {
        let _ = (machine, feed);
        Err(Abilities::FEEDS.lacking())
    }

    /// The cell `name`, as last written. It is part of [`Abilities::CELLS`].
    async fn cell(&self, machine: &str, name: &str) -> Result<Cell, StoreError> {
        let _ = (machine, name);
        Err(Abilities::CELLS.lacking())
    }

    /// Writes the cell if it still has this `revision`, and says whether it did. After an error it may have. It is part
    /// of [`Abilities::CELLS`].
    async fn swap_cell(&self, machine: &str, name: &str, revision: u64, body: &[u8]) -> Result<bool, StoreError> {
        let _ = (machine, name, revision, body);
        Err(Abilities::CELLS.lacking())
    }
}
