//! Changes on their way to a feed's consumers. Each feed has an *outbox* for each id that has any.

use std::time::Duration;

use super::{Page, Timestamp};

/// What one commit or purge tells one feed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredChange {
    /// The feed's name.
    pub feed: String,
    /// The engine's data.
    pub body: Vec<u8>,
}

impl StoredChange {
    /// A change for `feed`.
    pub fn new(feed: impl Into<String>, body: Vec<u8>) -> Self {
        Self { feed: feed.into(), body }
    }
}

/// The start of an outbox that a consumer has leased.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outbox {
    /// The instance's id.
    pub id: String,
    /// Its oldest changes, in order. The `revision` of each is its place in the outbox, and not a record's revision.
    pub changes: Vec<Page>,
}

impl Outbox {
    /// The outbox of `id`.
    pub fn new(id: impl Into<String>, changes: Vec<Page>) -> Self {
        Self { id: id.into(), changes }
    }
}

/// What a consumer has done with an outbox.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settle {
    /// The instance's id.
    pub id: String,
    /// The place of the last change that was handled.
    pub through: Option<u64>,
    /// For how long nobody may take the rest: zero to release it, a backoff after a failure, or the lease to renew it.
    pub pause: Duration,
}

impl Settle {
    /// The outbox of `id` was handled `through` a place.
    pub fn new(id: impl Into<String>, through: Option<u64>, pause: Duration) -> Self {
        Self { id: id.into(), through, pause }
    }
}

/// How far behind a feed's consumers are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lag {
    /// How many changes wait.
    pub changes: u64,
    /// When the oldest was made.
    pub oldest: Option<Timestamp>,
    /// The store's time.
    pub now: Timestamp,
}
