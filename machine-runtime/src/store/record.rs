//! What a store keeps of an instance, and how it is read.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Mail, StoreError, StoreErrorKind, Timestamp};

/// Names one instance.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct InstanceKey {
    /// The machine's name.
    pub machine: Arc<str>,
    /// The id that the user chose.
    pub id: Arc<str>,
}

impl InstanceKey {
    /// The instance `id` of `machine`.
    pub fn new(machine: impl Into<Arc<str>>, id: impl Into<Arc<str>>) -> Self {
        Self { machine: machine.into(), id: id.into() }
    }
}

/// Names one commit of one instance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Stamp {
    /// A random number that tells the instance from an earlier one of the same id.
    pub incarnation: u64,
    /// The number of commits so far, from 1.
    pub revision: u64,
}

impl Stamp {
    /// The commit `revision` of `incarnation`.
    #[must_use]
    pub fn new(incarnation: u64, revision: u64) -> Self {
        Self { incarnation, revision }
    }
}

/// Whether an instance is alive, done, or parked until a person retries, skips or moves it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Working, or waiting for an event or a timer.
    #[default]
    Running,
    /// In a terminal state.
    Finished,
    /// Parked by a failure.
    Failed,
    /// Parked by the timeout of an action or a state.
    TimedOut,
}

impl Status {
    /// The name that stores keep, and that `parse` reads.
    #[must_use]
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Finished => "finished",
            Self::Failed => "failed",
            Self::TimedOut => "timed_out",
        }
    }

    /// Whether the instance waits for an operator.
    #[must_use]
    pub fn is_parked(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Status {
    type Err = StoreError;

    fn from_str(name: &str) -> Result<Self, StoreError> {
        let known = [Self::Running, Self::Finished, Self::Failed, Self::TimedOut];
        known.into_iter().find(|status| status.as_str() == name).ok_or_else(|| {
            let message = format!("{name:?} is not a status: expected running, finished, failed or timed_out");
            StoreError::new(StoreErrorKind::Incompatible, message)
        })
    }
}

/// The columns that instances are listed by.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listing {
    /// The version of the graph that the instance runs on.
    pub version: u32,
    /// The state that it is in.
    pub state: String,
    /// The target of the transition under way.
    pub entering: Option<String>,
    /// Whether it is alive, done or parked.
    pub status: Status,
}

/// An instance as its last commit left it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// That commit.
    pub stamp: Stamp,
    /// The listing columns.
    pub listing: Listing,
    /// The user's context, as JSON.
    pub context: Vec<u8>,
    /// The engine's own data.
    pub body: Vec<u8>,
    /// The token of whoever is working on it. The lease runs out at `wake_at`.
    pub lease: Option<u64>,
    /// When an engine should next look at it.
    pub wake_at: Option<Timestamp>,
    /// The time of the first commit.
    pub created_at: Timestamp,
    /// The time of the last commit. Renewals and mail leave it alone.
    pub updated_at: Timestamp,
}

/// A request to load one instance.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Read {
    /// The instance.
    pub instance: InstanceKey,
    /// The key whose receipt is wanted.
    pub key: Option<String>,
}

impl Read {
    /// A read of `instance` and of the receipt for `key`.
    #[must_use]
    pub fn new(instance: InstanceKey, key: Option<String>) -> Self {
        Self { instance, key }
    }
}

/// The answer to a [`Read`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loaded {
    /// The record, if the instance exists.
    pub record: Option<Record>,
    /// The body of the receipt for the read's key.
    pub receipt: Option<Vec<u8>>,
    /// The oldest letter that is not deferred.
    pub mail: Option<Mail>,
    /// The body of the receipt for that letter's key.
    pub mail_receipt: Option<Vec<u8>>,
    /// How many letters wait, deferred ones included and [notices](super::NOTICE_PREFIX) left out.
    pub inbox_len: u32,
    /// How many of those are deferred, or 0 without [`Abilities::DEFERRED_MAIL`](super::Abilities::DEFERRED_MAIL).
    pub deferred_len: u32,
    /// The store's time.
    pub now: Timestamp,
}

/// What one commit added to the journal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// The commit's revision.
    pub revision: u64,
    /// The commit's time.
    pub at: Timestamp,
    /// The entries.
    pub body: Vec<u8>,
}

impl Page {
    /// The page that commit `revision` wrote.
    #[must_use]
    pub fn new(revision: u64, at: Timestamp, body: Vec<u8>) -> Self {
        Self { revision, at, body }
    }
}
