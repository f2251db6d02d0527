//! What happened to an instance: journal entries, their causes, and the page that each commit stores.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::json::Json;
use super::{Document, Format};
use crate::store::Status;

const NEWEST_FORMAT: u32 = 2;

/// One thing that happened to an instance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// The number of the commit that recorded it, from 1. Entries committed together share a step.
    #[serde(skip)]
    pub step: u64,
    /// The time of that commit, by the store's clock.
    #[serde(skip, default = "epoch")]
    pub at: SystemTime,
    /// What happened.
    pub kind: EntryKind,
    /// The state that the instance was in.
    pub source: String,
    /// The innermost region that `source` lies in, on the entries of a transition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// The state that it entered or meant to enter. A row that stays has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// The event's name, or a timer as written. A triggerless row has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    /// The whole event, if it has a payload, on the entries that start or end its transition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<Json>,
    /// The row's `id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<String>,
    /// The action or undo.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// The number of its attempt, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    /// Why it went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The version that the instance was created on, adopted on or migrated to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    /// Who asked for it, if the caller said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    /// Where the row is in this program's graph, for listeners.
    #[serde(skip)]
    pub(crate) row_index: Option<usize>,
}

fn epoch() -> SystemTime {
    UNIX_EPOCH
}

impl Entry {
    pub(crate) fn new(kind: EntryKind, source: &str) -> Self {
        Self {
            step: 0,
            at: epoch(),
            kind,
            source: source.to_owned(),
            region: None,
            target: None,
            event: None,
            payload: None,
            row: None,
            action: None,
            attempt: None,
            cause: None,
            version: None,
            actor: None,
            row_index: None,
        }
    }

    /// The state that this entry put the instance in, if it is one that does.
    #[must_use]
    pub fn entered(&self) -> Option<&str> {
        use EntryKind::{Adopted, Completed, Created, Diverted, Migrated, Moved};
        match self.kind {
            Created | Adopted => Some(&self.source),
            Completed | Diverted | Moved | Migrated => self.target.as_deref(),
            _ => None,
        }
    }
}

/// One line for people, as in `ActionCompleted Booked + Pay => Paid: charge`. It leaves out the payload.
impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.kind, self.source)?;
        self.event.iter().try_for_each(|event| write!(f, " + {event}"))?;
        self.target.iter().try_for_each(|target| write!(f, " => {target}"))?;
        match (&self.cause, &self.action) {
            (Some(cause), _) => write!(f, ": {cause}")?,
            (None, Some(action)) => write!(f, ": {action}")?,
            (None, None) => {}
        }
        self.actor.iter().try_for_each(|actor| write!(f, " (by {actor})"))
    }
}

/// What an [`Entry`] records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EntryKind {
    /// The instance was created.
    Created,
    /// An existing business object became an instance.
    Adopted,
    /// A transition began, and has actions to run.
    Started,
    /// A transition reached its target. Each transition that does is recorded exactly once.
    Completed,
    /// No guard held.
    Rejected,
    /// A transition failed because one of its actions did.
    Failed,
    /// A rejected or failed transition reached its failure state.
    Diverted,
    /// An action completed.
    ActionCompleted,
    /// An attempt at an action or undo failed, and another will follow.
    AttemptFailed,
    /// An action failed for good.
    ActionFailed,
    /// The failed action may have taken effect, and has no undo.
    InDoubt,
    /// An undo completed.
    Undone,
    /// An undo failed for good.
    UndoFailed,
    /// An engine took over an action whose lease had run out.
    TakenOver,
    /// The instance was parked.
    Parked,
    /// Mail was set aside for the next state.
    Deferred,
    /// Mail did not fit, and was dropped.
    Dropped,
    /// An operator had the instance try again.
    Retried,
    /// An operator had the instance go on without what failed.
    Skipped,
    /// An operator put the instance in another state.
    Moved,
    /// The instance was put on another version.
    Migrated,
    /// A child's notice was read, and no row took it.
    Noticed,
    /// A transition was given up for a row that interrupts it or leaves its state, and is undone.
    Cut,
}

impl Entry {
    /// Whether release 0.1.0 cannot read a page that has it.
    pub(crate) fn needs_second_format(&self) -> bool {
        self.kind == EntryKind::Noticed || self.cause == Some(Cause::Cut)
    }
}

/// Why a transition failed, mail was dropped or an instance was parked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// The state has no row for the event.
    NoRow,
    /// A guard did not hold.
    #[non_exhaustive]
    GuardRejected {
        /// The first expression that did not, as written.
        guard: String,
    },
    /// An action or undo returned an error, panicked, or left a context that cannot be stored.
    #[non_exhaustive]
    ActionFailed {
        /// Its name.
        action: String,
        /// The error with its sources, cut at 4 KiB.
        message: String,
    },
    /// An action or undo ran past its `timeout`.
    #[non_exhaustive]
    ActionTimedOut {
        /// Its name.
        action: String,
    },
    /// The instance waited past a state's `timeout`.
    #[non_exhaustive]
    StateTimedOut {
        /// That state, which may be a parent.
        state: String,
    },
    /// The instance reached a limit of steps, effects or takeovers.
    #[non_exhaustive]
    Limit {
        /// Which limit.
        message: String,
    },
    /// A row that interrupts, or that leaves the state, was taken in the middle of the transition.
    Cut,
    /// Something else: a guard panicked, or stored data does not fit this program.
    #[non_exhaustive]
    Fault {
        /// What it was.
        message: String,
    },
}

impl Cause {
    pub(crate) fn fault(message: impl Into<String>) -> Self {
        Self::Fault { message: clip(message.into()) }
    }

    pub(crate) fn action_failed(action: &str, message: impl Into<String>) -> Self {
        Self::ActionFailed { action: action.to_owned(), message: clip(message.into()) }
    }

    pub(crate) fn is_timeout(&self) -> bool {
        matches!(self, Self::ActionTimedOut { .. } | Self::StateTimedOut { .. })
    }

    pub(crate) fn action(&self) -> Option<&str> {
        match self {
            Self::ActionFailed { action, .. } | Self::ActionTimedOut { action } => Some(action),
            _ => None,
        }
    }
}

/// An error's text may quote a whole response, and is stored several times over.
fn clip(mut message: String) -> String {
    const MAX_BYTES: usize = 4096;
    if message.len() > MAX_BYTES {
        message.truncate(message.floor_char_boundary(MAX_BYTES));
        message.push('…');
    }
    message
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRow => f.write_str("the state has no row for the event"),
            Self::GuardRejected { guard } => write!(f, "guard `{guard}` does not hold"),
            Self::ActionFailed { action, message } => write!(f, "`{action}` failed: {message}"),
            Self::ActionTimedOut { action } => write!(f, "`{action}` timed out"),
            Self::StateTimedOut { state } => write!(f, "it waited in `{state}` past that state's timeout"),
            Self::Cut => f.write_str("it was cut by a row that interrupts it or leaves its state"),
            Self::Limit { message } | Self::Fault { message } => f.write_str(message),
        }
    }
}

/// The body of one commit's journal page. Its writer borrows what its reader owns.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct PageBody<Text = String, Item = Entry> {
    pub format: Format<NEWEST_FORMAT>,
    /// Lets a writer whose acknowledgement was lost recognise its own commit, however many have followed.
    pub token: u64,
    pub version: u32,
    pub state: Text,
    /// The leaves of the active regions.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub leaves: Vec<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entering: Option<Text>,
    pub status: Status,
    pub context: PageContext,
    pub entries: Vec<Item>,
}

impl Document for PageBody {
    const NEWEST_FORMAT: u32 = NEWEST_FORMAT;
}

/// An entry as a page's writer has it. A `Cow` would be as large as an entry.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum PageEntry<'a> {
    Whole(&'a Entry),
    Shortened(Box<Entry>),
}

/// A context is journalled only when it changes.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PageContext {
    Is(Json),
    AsOf(u64),
}
