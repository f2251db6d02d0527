//! What a store can do beyond the methods that every store has.

use std::fmt;

use super::{StoreError, StoreErrorKind};

/// A set of optional parts of the [`Store`](super::Store) contract. The default is the empty set.
///
/// ```
/// use machine_runtime::store::Abilities;
///
/// let abilities = Abilities::DEFERRED_MAIL.and(Abilities::FORGET_RECEIPTS);
/// assert!(abilities.has(Abilities::DEFERRED_MAIL));
/// assert!(Abilities::NONE.require(abilities).is_err());
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Abilities(u32);

impl Abilities {
    /// None of them.
    pub const NONE: Self = Self(0);

    /// The store honours [`Write::recall_one`](super::Write::recall_one), reports
    /// [`Loaded::deferred_len`](super::Loaded::deferred_len), and admits letters by
    /// [`Letter::fits`](super::Letter::fits). Without this, each change of state looks at every deferred letter again,
    /// and deferred letters can fill an inbox.
    pub const DEFERRED_MAIL: Self = Self(1);

    /// The store implements [`spent_receipts`](super::Store::spent_receipts) and
    /// [`forget_receipts`](super::Store::forget_receipts). Without this, only a purge deletes receipts.
    pub const FORGET_RECEIPTS: Self = Self(1 << 1);

    /// The store honours [`Write::new_key`](super::Write::new_key) and [`Write::no_mail`](super::Write::no_mail).
    /// Without this, an engine loads an instance before each event.
    pub const CHECKED_WRITES: Self = Self(1 << 2);

    /// The store keeps [tags](super::Tag), lists and counts by them, and takes mail for a unique one. Indexes, regions
    /// and children need this.
    pub const TAGS: Self = Self(1 << 3);

    /// The store keeps [changes](super::StoredChange) in outboxes, and leases those to the consumers of a feed.
    pub const FEEDS: Self = Self(1 << 4);

    /// The store keeps [cells](super::Cell), which limits of rate and concurrency need.
    pub const CELLS: Self = Self(1 << 5);

    /// The store honours [`Write::spawns`](super::Write::spawns), [`Write::broadcasts`](super::Write::broadcasts),
    /// [`Letter::incarnation`](super::Letter::incarnation) and [`NOTICE_PREFIX`](super::NOTICE_PREFIX). It has
    /// [`TAGS`](Self::TAGS) too.
    pub const CHILDREN: Self = Self(1 << 6);

    /// Those that may need more tables, and so a call to [`prepare`](super::Store::prepare).
    #[doc(hidden)]
    pub const PREPARED: Self = Self::TAGS.and(Self::FEEDS).and(Self::CELLS).and(Self::CHILDREN);

    /// All that this release knows. A later release may add to it, so a store of your own should name each that it has.
    #[doc(hidden)]
    pub const ALL: Self = Self((1 << Self::NAMES.len()) - 1);

    const NAMES: [(Self, &str); 7] = [
        (Self::DEFERRED_MAIL, "DEFERRED_MAIL"),
        (Self::FORGET_RECEIPTS, "FORGET_RECEIPTS"),
        (Self::CHECKED_WRITES, "CHECKED_WRITES"),
        (Self::TAGS, "TAGS"),
        (Self::FEEDS, "FEEDS"),
        (Self::CELLS, "CELLS"),
        (Self::CHILDREN, "CHILDREN"),
    ];

    /// These and the `others`.
    #[must_use]
    pub const fn and(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }

    /// These but for the `others`.
    #[must_use]
    pub const fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    /// Whether all of the `others` are among these.
    #[must_use]
    pub const fn has(self, others: Self) -> bool {
        others.without(self).0 == 0
    }

    /// Checks that a store with these abilities has all that are `needed`.
    ///
    /// # Errors
    ///
    /// One of the kind `Configuration`, which names those that it lacks.
    pub fn require(self, needed: Self) -> Result<(), StoreError> {
        if self.has(needed) { Ok(()) } else { Err(needed.without(self).lacking()) }
    }

    pub(super) fn lacking(self) -> StoreError {
        let message = format!(
            "the store lacks {self:?}; if it wraps another, it must forward `Store::abilities` and every other method"
        );
        StoreError::new(StoreErrorKind::Configuration, message)
    }
}

impl fmt::Debug for Abilities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let present = Self::NAMES.into_iter().filter(|(ability, _)| self.has(*ability));
        let names: Vec<_> = present.map(|(_, name)| name).collect();
        if names.is_empty() { f.write_str("NONE") } else { f.write_str(&names.join(" and ")) }
    }
}
