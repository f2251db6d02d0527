//! The engine's own data in a record.
//!
//! Work is written out in full, by name, so that it outlives a reordered table and an operator's tool can act on it
//! without the user's code.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::event::IncomingEvent;
use super::journal::{Cause, Entry, EntryKind};
use super::json::Json;
use super::receipt::{Claim, FirstFailure};
use super::{Document, Format, is_default};
use crate::store::Timestamp;

const NEWEST_FORMAT: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Body {
    format: Format<NEWEST_FORMAT>,
    /// How many step keys have been handed out.
    pub serial: u64,
    /// The revision whose journal page holds the context.
    pub context_as_of: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Next>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chain: Option<Chain>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parked: Option<Cause>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timers: Vec<Timer>,
    /// The undoable actions in effect, by ascending key.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<Effect>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// Whether any mail waits for the next state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deferred: bool,
    /// How many times in a row an engine has failed to decode the context.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unreadable: u32,
    /// How many times in a row the instance has come to rest with a timer already due.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overdue: u32,
}

impl Document for Body {
    const NEWEST_FORMAT: u32 = NEWEST_FORMAT;
}

impl Body {
    /// Writes the lowest format that holds what the body has now, whichever it was read in.
    pub fn encode(&mut self) -> Vec<u8> {
        self.format = Format::FIRST;
        super::encode(self)
    }
}

/// What the instance does next without being asked, or would if it were not parked.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Next {
    /// Start the timers and triggerless rows of a state that an operator put the instance in.
    Resume,
    Fire(Firing),
    Work(Box<Work>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Firing {
    pub trigger: Trigger,
    /// The actions that an operator said to leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skip: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Trigger {
    /// The arrival in `initial`.
    Creation,
    #[serde(rename = "offer")]
    Incoming(IncomingEvent),
    AutoEvent(String),
    Timer(String),
    Arrival,
}

impl From<Trigger> for Firing {
    fn from(trigger: Trigger) -> Self {
        Self { trigger, skip: Vec::new() }
    }
}

/// The transitions from one call, letter or timer until the instance rests.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Chain {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<Claim>,
    /// The caller's event, until the instance is ready for it. A creation may have actions to run first.
    #[serde(rename = "offer", skip_serializing_if = "Option::is_none")]
    pub incoming: Option<IncomingEvent>,
    pub steps: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_timer: bool,
    #[serde(rename = "setback", skip_serializing_if = "Option::is_none")]
    pub first_failure: Option<FirstFailure>,
}

/// A transition under way.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Work {
    pub firing: Firing,
    /// Absent for a creation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<RowRef>,
    pub tasks: VecDeque<Task>,
    pub completed: usize,
    /// The lowest key that an action of this row can have.
    pub first_key: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Attempt>,
    /// Once set, the tasks are those that clean up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Cause>,
    pub ending: Ending,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RowRef {
    /// Rows with the same hash differ only in their expressions, which have done their work by now.
    pub structure: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    #[serde(skip)]
    pub index: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Task {
    Act {
        action: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        arguments: Option<Json>,
        #[serde(skip_serializing_if = "Option::is_none")]
        undo: Option<String>,
    },
    /// Undo the newest effect that has this undo.
    Undo(String),
    /// Undo every effect from this key on, newest first.
    Rollback(u64),
    Settle,
    Skipped,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub action: String,
    pub key: u64,
    /// The key of the effect, if this is an undo.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undoes: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failures: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub takeovers: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_doubt: bool,
}

/// What happens when the tasks are done.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Arrive {
        /// Absent for a row that stays.
        #[serde(skip_serializing_if = "Option::is_none")]
        target: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        within: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        auto_event: Option<String>,
    },
    /// The row failed and has no failure state.
    Abandon,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Effect {
    pub action: String,
    pub undo: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Json>,
    pub key: u64,
    /// The action's changes to the context were dropped, so its undo's must be too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_doubt: bool,
}

/// A call that may have taken effect and has no undo. Making it again reuses its key.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Doubt {
    /// A hash of the state, the action and its arguments.
    pub call: u64,
    pub key: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Timer {
    pub key: String,
    pub state: String,
    pub text: String,
    pub due: Due,
    /// Kept after firing, so that it is not started again while the instance stays.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Due {
    /// Milliseconds from the commit that started it, whose time only the store knows. The next commit makes it `At`.
    In(u64),
    At(Timestamp),
}

impl Work {
    pub fn target(&self) -> Option<&str> {
        match &self.ending {
            Ending::Arrive { target, .. } => target.as_deref(),
            Ending::Abandon => None,
        }
    }

    pub fn event(&self) -> Option<String> {
        self.row.as_ref().and_then(|row| row.event.clone())
    }

    pub fn entry(&self, kind: EntryKind, source: &str) -> Entry {
        let mut entry = Entry::new(kind, source);
        entry.target = self.target().map(Into::into);
        if let Some(row) = &self.row {
            (entry.event, entry.row, entry.row_index) = (row.event.clone(), row.id.clone(), row.index);
        }
        if let Trigger::Incoming(incoming) = &self.firing.trigger {
            (entry.payload, entry.actor) = (incoming.payload(), incoming.actor.clone());
        }
        if let Some(attempt) = &self.attempt {
            (entry.action, entry.attempt) = (Some(attempt.action.clone()), Some(attempt.failures.saturating_add(1)));
        }
        entry
    }

    pub fn finish_task(&mut self) -> Option<Task> {
        self.completed = self.completed.saturating_add(1);
        self.tasks.pop_front()
    }
}
