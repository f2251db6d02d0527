//! One version of a table as a flat graph: wildcards, source lists and nesting are resolved, and names are indices.
//!
//! It mirrors `machine_runtime::graph`, and each part also points back to what was written.

mod actions;
mod lower;
mod routes;
mod states;

use std::ops::Range;
use std::rc::Rc;

use crate::table::{self, Name};

pub(crate) use lower::lower;

/// An index of [`Graph::states`]. Like the other indices, it means nothing in another version.
pub type StateId = usize;
/// An index of [`Graph::events`].
pub type EventId = usize;
/// An index of [`Graph::actions`].
pub type ActionId = usize;
/// An index of [`Graph::timers`].
pub type TimerId = usize;

/// One version of a table.
#[derive(Clone, Debug)]
pub struct Graph {
    /// The number of this version.
    pub version: u32,
    /// The leaf in which an instance starts.
    pub initial: StateId,
    /// The entries that run on that first arrival.
    pub start: Vec<Call>,
    /// The initial state, the external ones and those that this version's rows name, with their parents and the
    /// `initial` children of those parents. A state that only `terminal`, `except` or `states` names is not here.
    pub states: Vec<State>,
    /// The events of the whole table, the same in every version.
    pub events: Vec<Event>,
    /// The actions that this version's rows and states name, and their undos.
    pub actions: Vec<Action>,
    /// The timers.
    pub timers: Vec<Timer>,
    /// The groups, by source and then by trigger.
    pub groups: Vec<Group>,
    /// The rows, group after group. A written row that covers no state has none here.
    pub rows: Vec<Row>,
}

/// A leaf or a parent.
#[derive(Clone, Debug)]
pub struct State {
    /// Its first mention in `initial` or a row, or else its declaration.
    pub name: Name,
    /// Its item of `states` in this version.
    pub declaration: Option<Rc<table::State>>,
    /// The state that it is nested in.
    pub parent: Option<StateId>,
    /// The child that a row to this parent enters.
    pub initial: Option<StateId>,
    /// Whether `terminal` lists it or a parent of it.
    pub terminal: bool,
    /// Whether instances are adopted here. An external parent passes this on to its `initial` child.
    pub external: bool,
    /// How often the whole table names it, in all versions and sections.
    pub mentions: usize,
    /// Its part of [`Graph::groups`]. Empty for a parent.
    pub groups: Range<usize>,
}

impl State {
    /// Whether an instance can be in this very state.
    #[must_use]
    pub fn is_leaf(&self) -> bool {
        self.declaration.as_ref().is_none_or(|declaration| !declaration.is_parent)
    }

    /// Its `label`.
    #[must_use]
    pub fn label(&self) -> Option<&str> {
        self.declaration.as_ref()?.label.as_deref()
    }
}

/// An event.
#[derive(Clone, Debug)]
pub struct Event {
    /// Its declaration, or else its first mention.
    pub name: Name,
    /// Its item of `events`.
    pub declaration: Option<Rc<table::Event>>,
}

impl Event {
    /// Its payload, if it has one.
    #[must_use]
    pub fn payload(&self) -> Option<&table::Fragment> {
        self.declaration.as_ref()?.payload.as_ref()
    }
}

/// An action or an undo.
#[derive(Clone, Debug)]
pub struct Action {
    /// Its declaration, or else its first mention.
    pub name: Name,
    /// Its item of `actions` in this version.
    pub declaration: Option<Rc<table::Action>>,
    /// Its parameters. An undo has those of its action.
    pub parameters: Vec<table::Field>,
    /// The action that undoes it.
    pub undo: Option<ActionId>,
    /// Whether this version declares it as the undo of some action. An undo has no undo.
    pub is_undo: bool,
}

/// A timer, shared by the rows that it triggers.
#[derive(Clone, Debug)]
pub struct Timer {
    /// The leaf or parent whose entry starts it.
    pub state: StateId,
    /// The trigger of its first row.
    pub written: Rc<table::Timer>,
    /// The index of that row in the table.
    pub row: usize,
}

/// What fires a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Trigger {
    /// Arrival in the source.
    Arrival,
    /// An event.
    Event(EventId),
    /// A timer.
    Timer(TimerId),
}

/// The rows with one source and one trigger.
#[derive(Clone, Debug)]
pub struct Group {
    /// The leaf that they leave.
    pub source: StateId,
    /// What fires them.
    pub trigger: Trigger,
    /// Their part of [`Graph::rows`], in the order that they are tried: by priority, then guard text, `else` last.
    pub rows: Range<usize>,
    /// Where to go if no guard holds: the first `fail_state` of its rows. `None` if a row has `else` or no guard.
    pub on_reject: Option<Failure>,
}

/// One way out of one leaf.
#[derive(Clone, Debug)]
pub struct Row {
    /// The row as written, with its guard, priority and id.
    pub written: Rc<table::Row>,
    /// How the written row came to cover this leaf.
    pub origin: Origin,
    /// The leaf that it leaves.
    pub source: StateId,
    /// What fires it.
    pub trigger: Trigger,
    /// The leaf that it enters, or `None` if it stays.
    pub target: Option<StateId>,
    /// The innermost parent that it does not leave.
    pub within: Option<StateId>,
    /// Exits, the row's own actions, then entries.
    pub calls: Vec<Call>,
    /// The event fired on arrival.
    pub auto_event: Option<EventId>,
    /// `error_state`, or else `fail_state`. `None` if no call can fail.
    pub on_error: Option<Failure>,
    /// `timeout_state`. `None` if no call can fail. Without it, a timeout takes [`Row::on_error`].
    pub on_timeout: Option<Failure>,
}

/// How a written row covers a leaf.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// It names the leaf.
    Named,
    /// It names this parent of the leaf. A parent's rows pass over its terminal children.
    Parent(StateId),
    /// Its source is `_`.
    Wildcard,
}

/// One item of a row's list of actions.
#[derive(Clone, Debug)]
pub struct Call {
    /// The call as written.
    pub written: Rc<table::Call>,
    /// What it runs.
    pub callee: Callee,
    /// Why it runs.
    pub place: Place,
}

/// What a call runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// An action or an undo.
    Action(ActionId),
    /// The built-in `rollback`.
    Rollback,
    /// The built-in `settle`, which cannot fail.
    Settle,
}

/// Where a call was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In this state's `exit`.
    Exit(StateId),
    /// In the row's `action`.
    Row,
    /// In this state's `entry`.
    Entry(StateId),
}

/// An edge to a failure state.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The row that names it.
    pub written: Rc<table::Row>,
    /// The state as that row names it.
    pub name: Name,
    /// The leaf that it enters.
    pub target: StateId,
    /// The event fired on arrival there.
    pub auto_event: Option<EventId>,
    /// The ways there, by ascending [`Route::completed`], starting at 0. Never empty.
    pub routes: Vec<Route>,
}

/// The exits and entries on the way to a failure state, which depend on how far the row had come.
#[derive(Clone, Debug)]
pub struct Route {
    /// The route applies once this many of the row's calls have completed, until a later route does.
    pub completed: usize,
    /// The innermost parent that it does not leave.
    pub within: Option<StateId>,
    /// The exits still to run, then the entries.
    pub calls: Vec<Call>,
}

impl Failure {
    /// The route to take when `completed` of the row's calls have completed.
    #[must_use]
    pub fn route(&self, completed: usize) -> &Route {
        &self.routes[self.routes.partition_point(|route| route.completed <= completed) - 1]
    }
}

impl Graph {
    /// The groups that leave `state`.
    #[must_use]
    pub fn groups_of(&self, state: StateId) -> &[Group] {
        &self.groups[self.states[state].groups.clone()]
    }

    /// The group that `trigger` fires in `state`.
    #[must_use]
    pub fn group(&self, state: StateId, trigger: Trigger) -> Option<&Group> {
        let groups = self.groups_of(state);
        groups.binary_search_by_key(&trigger, |group| group.trigger).ok().map(|index| &groups[index])
    }

    /// The rows of `group`, in the order that they are tried.
    #[must_use]
    pub fn rows_of(&self, group: &Group) -> &[Row] {
        &self.rows[group.rows.clone()]
    }

    /// `state`, then its parents from the inside out.
    pub fn ancestry(&self, state: StateId) -> impl Iterator<Item = StateId> {
        std::iter::successors(Some(state), |&state| self.states[state].parent)
    }

    /// A trigger as written, without bindings; empty for an arrival.
    #[must_use]
    pub fn trigger_text(&self, trigger: Trigger) -> &str {
        match trigger {
            Trigger::Arrival => "",
            Trigger::Event(event) => &self.events[event].name.text,
            Trigger::Timer(timer) => &self.timers[timer].written.text,
        }
    }
}
