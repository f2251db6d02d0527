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
mod error;
mod forward;
mod mail;
mod record;
mod time;
mod write;

use std::ops::Range;
use std::time::Duration;

pub use async_trait::async_trait;
use futures_util::future::join_all;

pub use abilities::Abilities;
pub use catalog::{Count, Due, Filter, Listed, Order, StoredDefinition, Traffic, VersionStatus};
pub use error::{StoreError, StoreErrorKind};
pub use mail::{Enqueued, Letter, Mail};
pub use record::{InstanceKey, Listing, Loaded, Page, Read, Record, Stamp, Status};
pub use time::Timestamp;
pub use write::{Receipt, Verdict, Wake, Write};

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
}
