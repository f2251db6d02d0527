//! The engine's own data in a record.
//!
//! Work is written out in full, by name, so that it outlives a reordered table and an operator's tool can act on it
//! without the user's code.

use std::borrow::Cow;
use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::event::IncomingEvent;
use super::family::{Brood, Parent};
use super::index::Indexed;
use super::journal::{Cause, Entry};
use super::json::{Json, stable_hash};
use super::lanes::{Lanes, Scope};
pub(crate) use super::marks::Mark;
use super::receipt::{Claim, FirstFailure, QueuedLetter, even_null};
use super::trace::Traces;
use super::{Document, Format, is_default};
use crate::store::{Tag, Timestamp};

const NEWEST_FORMAT: u32 = 2;

/// The `text` of the timer for a state's `timeout`.
pub(crate) const STATE_TIMEOUT: &str = "timeout";

/// The name of a state, event, action or timer. An engine borrows it from its graph.
pub(crate) type Name = Cow<'static, str>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    /// That mail, by event. Empty if it is not known in that detail.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deferred_queues: Vec<DeferredQueue>,
    /// Above zero if the last commit was made by an engine that could not read what comes next.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unreadable: u32,
    /// How many times in a row the instance has come to rest with a timer already due.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overdue: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub indexes: Vec<Indexed>,
    /// The feeds that hear of its changes, whoever makes them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub feeds: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<Wait>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub traces: Traces,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Parent>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Brood>,
    #[serde(default, skip_serializing_if = "Lanes::is_empty")]
    pub lanes: Lanes,
}

impl Document for Body {
    const NEWEST_FORMAT: u32 = NEWEST_FORMAT;
}

impl Body {
    /// Writes the lowest format that holds what the body has now, whichever it was read in.
    pub fn encode(&mut self) -> Vec<u8> {
        self.format = Format::second_if(self.needs_second_format());
        super::encode(self)
    }

    fn needs_second_format(&self) -> bool {
        let has_answer = |chain: &Chain| {
            let is_new = |failure: &FirstFailure| failure.typed.is_some() || failure.cause == Cause::Cut;
            chain.id > 0 || chain.reply.is_some() || chain.first_failure.as_ref().is_some_and(is_new)
        };
        let has_new_parts = |work: &Work| {
            work.scope != Scope::default() || work.tasks.iter().any(|task| matches!(task, Task::Cancel(_)))
        };
        self.firings().any(|firing| firing.chain > 0 || matches!(firing.trigger, Trigger::AllEnded(_)))
            || self.works().any(has_new_parts)
            || self.effects.iter().any(|effect| effect.region.is_some())
            || self.parent.is_some()
            || !self.children.is_empty()
            || !self.lanes.is_empty()
            || !self.indexes.is_empty()
            || !self.feeds.is_empty()
            || !self.waits.is_empty()
            || self.chain.as_ref().is_some_and(has_answer)
    }

    /// All that the store finds the instance by, sorted.
    pub fn tags(&self) -> Vec<Tag> {
        let mut tags: Vec<_> = self.indexes.iter().flat_map(Indexed::tags).collect();
        tags.extend(self.parent.iter().flat_map(Parent::tags));
        tags.extend(self.lanes.regions.iter().map(|region| Tag::leaf(&*region.state)));
        tags.sort();
        tags
    }
}

/// What the instance does next without being asked, or would if it were not parked.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    #[serde(rename = "skip", default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Mark>,
    /// The id of its chain.
    #[serde(default, skip_serializing_if = "is_default")]
    pub chain: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Trigger {
    /// The arrival in `initial`.
    Creation,
    #[serde(rename = "offer")]
    Incoming(Box<IncomingEvent>),
    AutoEvent(Name),
    Timer(Name),
    Arrival,
    Done,
    AllEnded(Name),
}

impl From<Trigger> for Firing {
    fn from(trigger: Trigger) -> Self {
        Self { trigger, marks: Vec::new(), chain: 0 }
    }
}

/// The transitions from one call, letter or timer until the instance rests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Chain {
    /// Above zero only in a table that can have several at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<Claim>,
    /// The caller's event, until the instance is ready for it. A creation may have actions to run first.
    #[serde(rename = "offer", skip_serializing_if = "Option::is_none")]
    pub incoming: Option<Box<IncomingEvent>>,
    pub steps: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_timer: bool,
    #[serde(rename = "setback", skip_serializing_if = "Option::is_none")]
    pub first_failure: Option<FirstFailure>,
    /// Who began it, if they said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    /// Its answer so far.
    #[serde(default, deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
    pub reply: Option<Json>,
}

/// An attempt that waits for its turn under its action's `rate` or `concurrency`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Wait {
    /// The attempt's key.
    pub key: u64,
    pub since: Timestamp,
    /// The start that it has reserved under a `rate`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Timestamp>,
}

/// A transition under way.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope: Scope,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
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

impl RowRef {
    pub fn describe(&self, entry: &mut Entry) {
        entry.event.clone_from(&self.event);
        entry.row.clone_from(&self.id);
        entry.row_index = self.index;
    }
}

/// Tells a row from all others of its version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct RowName {
    pub structure: u64,
    /// A hash of its arguments if another row has the same structure, and otherwise 0.
    pub twin: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Task {
    Act {
        action: Name,
        #[serde(skip_serializing_if = "Option::is_none")]
        arguments: Option<Json>,
        #[serde(skip_serializing_if = "Option::is_none")]
        undo: Option<Name>,
    },
    /// Undo the newest effect that has this undo.
    Undo(Name),
    /// Undo every effect from this key on, newest first.
    Rollback(u64),
    Settle,
    /// Mail the live children of this machine their `cancel` event.
    Cancel(Name),
    Skipped,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub action: Name,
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
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Arrive {
        /// Absent for a row that stays.
        #[serde(skip_serializing_if = "Option::is_none")]
        target: Option<Name>,
        #[serde(skip_serializing_if = "Option::is_none")]
        within: Option<Name>,
        #[serde(skip_serializing_if = "Option::is_none")]
        auto_event: Option<Name>,
    },
    /// The row failed and has no failure state.
    Abandon,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Effect {
    pub action: Name,
    pub undo: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Json>,
    pub key: u64,
    /// The action's changes to the context were dropped, so its undo's must be too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_doubt: bool,
    /// The region whose `rollback` and `settle` reach it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<Name>,
}

/// A call that may have taken effect and has no undo. Making it again reuses its key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Doubt {
    /// One of the hashes below.
    pub call: u64,
    pub key: u64,
}

impl Doubt {
    pub fn call_from(state: &str, action: &str, arguments: Option<&Json>) -> u64 {
        stable_hash(&[state, action]) ^ arguments.map_or(0, Json::fingerprint)
    }

    /// An action under `never_twice` has this doubt and the next beside the one above.
    pub fn call_from_anywhere(action: &str, arguments: Option<&Json>) -> u64 {
        Self::call_from("", action, arguments)
    }

    pub fn any_call_of(action: &str) -> u64 {
        stable_hash(&[action])
    }

    pub fn undo_of(effect: u64) -> u64 {
        stable_hash(&["undo", &effect.to_string()])
    }
}

/// The deferred letters of one event, oldest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DeferredQueue {
    pub event: String,
    pub first: QueuedLetter,
    pub last: Claim,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Timer {
    pub key: Name,
    pub state: Name,
    pub text: Name,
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

    /// A step with no row and nothing to do, after which the instance works out its deadlines and rests.
    pub fn empty_step() -> Self {
        Self {
            firing: Trigger::Arrival.into(),
            row: None,
            tasks: VecDeque::new(),
            completed: 0,
            first_key: 0,
            attempt: None,
            failure: None,
            ending: Ending::Arrive { target: None, within: None, auto_event: None },
            scope: Scope::default(),
        }
    }

    pub fn is_empty_step(&self) -> bool {
        self.row.is_none() && matches!(self.firing.trigger, Trigger::Arrival)
    }
}
