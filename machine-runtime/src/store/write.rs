//! One atomic change to one instance.

use std::fmt;
use std::time::Duration;

use super::{Broadcast, InstanceKey, Letter, Listing, Stamp, StoreError, StoredChange, Tag, Timestamp};

/// A compare-and-swap of one record, with all that changes together with it.
///
/// The store takes one reading of its clock for a write. That is the record's `updated_at`, the time of the journal
/// page and of the letters, the base of [`Wake::after`], and the time in [`Verdict::Applied`].
///
/// The fields from `new_key` on are set only for a store that has their [ability](super::Abilities).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Write {
    /// The instance.
    pub instance: InstanceKey,
    /// The record's new stamp. Revision 1 expects no record; any other expects this incarnation, one revision lower.
    pub stamp: Stamp,
    /// The new listing columns.
    pub listing: Listing,
    /// The new context, or `None` to keep the stored one. Revision 1 always has one.
    pub context: Option<Vec<u8>>,
    /// The new body.
    pub body: Vec<u8>,
    /// The new lease.
    pub lease: Option<u64>,
    /// The new wake time.
    pub wake: Wake,
    /// Whether waiting mail makes the instance due.
    pub takes_mail: bool,
    /// The body of this revision's journal page.
    pub page: Vec<u8>,
    /// Receipts to insert or replace. No key is here twice.
    pub receipts: Vec<Receipt>,
    /// The key of a letter to delete from the inbox.
    pub consume: Option<String>,
    /// The key of a letter to mark as deferred. Never set together with `recall`.
    pub defer: Option<String>,
    /// Whether to clear the mark of every deferred letter.
    pub recall: bool,
    /// The key of one letter whose mark is to be cleared, if it waits. It is never the key in `consume` or `defer`, and
    /// is set only without `recall`, on a store with [`Abilities::DEFERRED_MAIL`](super::Abilities::DEFERRED_MAIL).
    pub recall_one: Option<String>,
    /// Letters to enqueue in this order, whatever their inboxes hold. One whose instance does not exist, or whose key
    /// has a receipt, is left out.
    pub letters: Vec<Letter>,
    /// The write is stale if this key has a receipt.
    pub new_key: Option<String>,
    /// Whether the write is stale if a letter waits that is not deferred, or the stored wake time has come.
    pub no_mail: bool,
    /// Tags that the instance loses, as it was given them.
    pub untag: Vec<Tag>,
    /// Tags that it then gains, with no name and value twice. The letters that wait on a unique one go to its inbox,
    /// ahead of `letters`.
    pub tag: Vec<Tag>,
    /// Changes to add to the instance's outboxes, in this order.
    pub changes: Vec<StoredChange>,
    /// The first writes of other instances, which are applied if and only if this is. They have no letters, spawns or
    /// broadcasts of their own, and their time may be a little later.
    pub spawns: Vec<Write>,
    /// Letters for other instances, the spawns included, which go after `letters`.
    pub broadcasts: Vec<Broadcast>,
}

impl Write {
    /// Whether it has tags, changes, spawns, broadcasts, or a letter for one incarnation.
    #[doc(hidden)]
    #[must_use]
    pub fn has_extras(&self) -> bool {
        !(self.untag.is_empty()
            && self.tag.is_empty()
            && self.changes.is_empty()
            && self.spawns.is_empty()
            && self.broadcasts.is_empty()
            && self.letters.iter().all(|letter| letter.incarnation.is_none()))
    }

    /// The stamp that the record must have, or `None` if there must be no record.
    #[must_use]
    pub fn expected(&self) -> Option<Stamp> {
        let Stamp { incarnation, revision } = self.stamp;
        (revision > 1).then(|| Stamp::new(incarnation, revision - 1))
    }
}

/// When an engine should next look at an instance: the earlier of two times, or never if there is neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wake {
    /// A fixed time.
    pub at: Option<Timestamp>,
    /// A delay from the commit.
    pub after: Option<Duration>,
}

impl Wake {
    /// The wake time for a commit made at `now`.
    #[must_use]
    pub fn resolve(self, now: Timestamp) -> Option<Timestamp> {
        self.at.into_iter().chain(self.after.map(|delay| now.after(delay))).min()
    }
}

/// What became of the call that used a key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Receipt {
    /// The key, which belongs to one instance.
    pub key: String,
    /// The engine's data.
    pub body: Vec<u8>,
}

impl Receipt {
    /// The receipt for `key`.
    pub fn new(key: impl Into<String>, body: Vec<u8>) -> Self {
        Self { key: key.into(), body }
    }
}

/// A store's answer to one [`Write`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// All of it is durable, as of this time.
    Applied(Timestamp),
    /// The record was not as expected, and nothing changed.
    Stale,
    /// The database will never accept this write, and nothing changed.
    Rejected(StoreError),
    /// It may have been applied, or may yet be. The engine sends it again, and if it is then stale, looks for its
    /// token in the journal.
    Unknown(StoreError),
    /// The record has the expected stamp, but another instance has what the write wants. Nothing changed.
    Taken(Taken),
}

/// What another instance has.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Taken {
    /// A unique value.
    #[non_exhaustive]
    Value {
        /// The value.
        tag: Tag,
        /// The id of the instance that has it.
        owner: String,
    },
    /// The id of a spawn.
    Id(InstanceKey),
}

impl Taken {
    /// The instance with the id `owner` has this unique value.
    #[must_use]
    pub fn value(tag: Tag, owner: impl Into<String>) -> Self {
        Self::Value { tag, owner: owner.into() }
    }
}

impl fmt::Display for Taken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value { tag: Tag { name, value, .. }, owner } => {
                write!(f, "the value {value:?} of the unique index `{name}` belongs to the instance {owner:?}")
            }
            Self::Id(InstanceKey { machine, id }) => write!(f, "there is already a {machine} with the id {id:?}"),
        }
    }
}

impl std::error::Error for Taken {}

/// The deletion of an instance that has tags or feeds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Purge {
    /// The instance.
    pub instance: InstanceKey,
    /// The stamp that its record must have.
    pub expected: Stamp,
    /// All of its tags.
    pub untag: Vec<Tag>,
    /// Changes to add to its outboxes, which outlive it.
    pub changes: Vec<StoredChange>,
}
