//! Questions about many instances, and the definitions table.

use std::fmt;
use std::str::FromStr;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Abilities, Listing, Stamp, Status, StoreError, StoreErrorKind, Tag, Timestamp};

/// The instances that need an engine.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Due {
    /// Their ids. One may be here twice.
    pub ids: Vec<String>,
    /// The earliest wake time after `now` among the versions asked for.
    pub next: Option<Timestamp>,
    /// The store's time.
    pub now: Timestamp,
    /// The abilities of the store that made this answer. They show when a wrapper around it hides some.
    pub abilities: Abilities,
}

/// Which instances to list. The default matches all, and each field that is set narrows it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Filter {
    /// In this state, or with its [tag](Tag::leaf).
    pub state: Option<String>,
    /// With this status.
    pub status: Option<Status>,
    /// On this version.
    pub version: Option<u32>,
    /// Created strictly before this time.
    pub created_before: Option<Timestamp>,
    /// Last changed strictly before this time.
    pub updated_before: Option<Timestamp>,
    /// With each of these tags. It is empty unless the store has [`Abilities::TAGS`].
    pub tags: Vec<Tag>,
    /// What was wrong with a value given to [`index`](Self::index).
    pub(crate) mistake: Option<String>,
}

impl Filter {
    /// Only instances in this state.
    #[must_use]
    pub fn state(self, state: impl fmt::Display) -> Self {
        Self { state: Some(state.to_string()), ..self }
    }

    /// Only instances with this status.
    #[must_use]
    pub fn status(self, status: Status) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Only instances on this version.
    #[must_use]
    pub fn version(self, version: u32) -> Self {
        Self { version: Some(version), ..self }
    }

    /// Only instances created before this time.
    #[must_use]
    pub fn created_before(self, time: SystemTime) -> Self {
        Self { created_before: Some(time.into()), ..self }
    }

    /// Only instances that have not changed since this time.
    #[must_use]
    pub fn updated_before(self, time: SystemTime) -> Self {
        Self { updated_before: Some(time.into()), ..self }
    }

    /// Only instances whose index `name` has this value, which is a string or an integer.
    ///
    /// The first index of a filter finds the instances, and the rest narrows them. So name the most selective first.
    #[must_use]
    pub fn index(self, name: &str, value: impl Serialize) -> Self {
        let mistake = match Tag::values(&value).as_deref() {
            Ok([value]) => return self.tag(Tag::new(name, value)),
            Ok(values) => format!("it takes one value, and was given {}", values.len()),
            Err(reason) => reason.clone(),
        };
        Self { mistake: Some(format!("cannot list by the index `{name}`: {mistake}")), ..self }
    }

    /// Only instances with this tag.
    #[must_use]
    pub fn tag(mut self, tag: Tag) -> Self {
        self.tags.push(tag);
        self
    }

    /// Checks the values that were given to [`index`](Self::index).
    ///
    /// # Errors
    ///
    /// One of the kind `Rejected`, which says what was wrong.
    pub fn check(&self) -> Result<(), StoreError> {
        self.mistake.as_deref().map_or(Ok(()), |mistake| Err(StoreError::new(StoreErrorKind::Rejected, mistake)))
    }
}

/// One line of a list of instances.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listed {
    /// The id.
    pub id: String,
    /// The last commit.
    pub stamp: Stamp,
    /// The listing columns.
    pub listing: Listing,
    /// The time of the first commit.
    pub created_at: Timestamp,
    /// The time of the last commit.
    pub updated_at: Timestamp,
}

/// From which end to read a journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// By ascending revision.
    OldestFirst,
    /// By descending revision.
    NewestFirst,
}

/// How many instances share a version, state and status.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Count {
    /// Their version.
    pub version: u32,
    /// Their state.
    pub state: String,
    /// Their status.
    pub status: Status,
    /// How many.
    pub instances: u64,
}

impl Count {
    /// A count of `instances`.
    pub fn new(version: u32, state: impl Into<String>, status: Status, instances: u64) -> Self {
        Self { version, state: state.into(), status, instances }
    }
}

/// How often an edge was taken.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Traffic {
    /// The version of the graph.
    pub version: u32,
    /// The engine's name for the edge.
    pub edge: String,
    /// How often.
    pub taken: u64,
}

impl Traffic {
    /// An edge that was `taken` this often.
    pub fn new(version: u32, edge: impl Into<String>, taken: u64) -> Self {
        Self { version, edge: edge.into(), taken }
    }
}

/// One version of one machine in the definitions table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredDefinition {
    /// The machine's name.
    pub machine: String,
    /// The version's number.
    pub version: u32,
    /// How often this line was written, from 1.
    pub revision: u64,
    /// Whether new instances take it.
    pub status: VersionStatus,
    /// Its nodes and edges.
    pub body: Vec<u8>,
}

/// Where a version is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum VersionStatus {
    /// Known to the store, but new instances do not take it, and it may still change.
    #[default]
    Draft,
    /// Frozen. New instances take the newest published version.
    Published,
    /// Frozen. Its instances run on, and new ones do not take it.
    Deprecated,
}

impl VersionStatus {
    /// The name that stores keep, and that `parse` reads.
    #[must_use]
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Draft => "draft",
            Self::Published => "published",
            Self::Deprecated => "deprecated",
        }
    }
}

impl fmt::Display for VersionStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for VersionStatus {
    type Err = StoreError;

    fn from_str(name: &str) -> Result<Self, StoreError> {
        [Self::Draft, Self::Published, Self::Deprecated].into_iter().find(|status| status.as_str() == name).ok_or_else(
            || StoreError::new(StoreErrorKind::Incompatible, format!("{name:?} is not the status of a version")),
        )
    }
}
