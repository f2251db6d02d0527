//! One version of a table as a flat graph: wildcards, source lists and nesting are resolved, and names are indices.
//!
//! Each part holds what gives it its meaning. It dereferences to its [`Details`], which are whatever else the graph's
//! maker needs of it: tokens for the macro, names for the engine.

use std::fmt::Debug;
use std::ops::{Deref, DerefMut, Range};
use std::time::Duration;

/// An index of [`Graph::states`]. Like the other indices, it means nothing in another version.
pub type StateId = usize;
/// An index of [`Graph::events`].
pub type EventId = usize;
/// An index of [`Graph::actions`].
pub type ActionId = usize;
/// An index of [`Graph::timers`].
pub type TimerId = usize;
/// An index of [`Graph::rows`].
pub type RowId = usize;

/// What a graph's maker keeps with each part. The stepper never looks at it.
#[allow(missing_docs, reason = "each type goes with the part of its name")]
pub trait Details: Clone + Debug {
    type State: Clone + Debug;
    type Event: Clone + Debug;
    type Action: Clone + Debug;
    type Timer: Clone + Debug;
    type Row: Clone + Debug;
    type Call: Clone + Debug;
    type Failure: Clone + Debug;
}

/// One version of a table.
#[derive(Clone, Debug)]
pub struct Graph<D: Details> {
    /// The number of this version.
    pub version: u32,
    /// How it is run.
    pub kind: Kind,
    /// The leaf in which an instance starts.
    pub initial: StateId,
    /// The entries that run on that first arrival.
    pub start: Vec<Call<D>>,
    /// The leaves and their parents.
    pub states: Vec<State<D>>,
    /// The events of the whole table, the same in every version.
    pub events: Vec<D::Event>,
    /// The actions that this version's rows and states name, and their undos.
    pub actions: Vec<Action<D>>,
    /// The timers.
    pub timers: Vec<Timer<D>>,
    /// The groups, by source and then by trigger.
    pub groups: Vec<Group<D>>,
    /// The rows. Those of a group stand together.
    pub rows: Vec<Row<D>>,
    /// The rules that have something to say about this version.
    pub rules: Vec<Rule>,
}

/// How a machine is run, which decides what becomes of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// As a plain or async value whose actions cannot fail.
    Infallible,
    /// As a plain or async value with an `error` type.
    Fallible,
    /// By an engine.
    Durable,
}

/// A leaf or a parent.
#[derive(Clone, Debug)]
pub struct State<D: Details> {
    /// The state that it is nested in.
    pub parent: Option<StateId>,
    /// Whether `terminal` lists it or a parent of it.
    pub terminal: bool,
    /// Whether instances are adopted here. An external parent passes this on to its `initial` child.
    pub external: bool,
    /// How long an instance may wait here before it is parked.
    pub timeout: Option<Duration>,
    /// The events whose mail waits for a later state.
    pub defer: Vec<EventId>,
    /// The timers that its entry starts.
    pub timers: Vec<TimerId>,
    /// Its part of [`Graph::groups`]. Empty for a parent.
    pub groups: Range<usize>,
    /// What the graph's maker keeps.
    pub details: D::State,
}

/// An action or an undo.
#[derive(Clone, Debug)]
pub struct Action<D: Details> {
    /// The action that undoes it.
    pub undo: Option<ActionId>,
    /// Whether this version declares it as the undo of some action. An undo has no undo.
    pub is_undo: bool,
    /// Whether an attempt at it can time out.
    pub has_timeout: bool,
    /// How many attempts may follow the first, if declared.
    pub retries: Option<u32>,
    /// What the graph's maker keeps.
    pub details: D::Action,
}

/// A timer, shared by the rows that it triggers.
#[derive(Clone, Debug)]
pub struct Timer<D: Details> {
    /// The leaf or parent whose entry starts it.
    pub state: StateId,
    /// Whether its deadline is read again each time that the instance rests (`at`), or is fixed on entry (`after`).
    pub follows_context: bool,
    /// Its delay, where that is known without running the user's code.
    pub delay: Option<Duration>,
    /// What the graph's maker keeps.
    pub details: D::Timer,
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
pub struct Group<D: Details> {
    /// The leaf that they leave.
    pub source: StateId,
    /// What fires them.
    pub trigger: Trigger,
    /// Their part of [`Graph::rows`], in the order that they are tried: by priority, then guard text, `else` last.
    pub rows: Range<RowId>,
    /// Where to go if no guard holds: the first `fail_state` of its rows. `None` if a row has `else` or no guard.
    pub on_reject: Option<Failure<D>>,
}

/// One way out of one leaf.
#[derive(Clone, Debug)]
pub struct Row<D: Details> {
    /// The leaf that it leaves.
    pub source: StateId,
    /// What fires it.
    pub trigger: Trigger,
    /// Whether it has a guard other than `else`.
    pub is_guarded: bool,
    /// The leaf that it enters, or `None` if it stays.
    pub target: Option<StateId>,
    /// The innermost parent that it does not leave.
    pub within: Option<StateId>,
    /// Exits, the row's own actions, then entries.
    pub calls: Vec<Call<D>>,
    /// The event fired on arrival.
    pub auto_event: Option<EventId>,
    /// `error_state`, or else `fail_state`. `None` if no call can fail.
    pub on_error: Option<Failure<D>>,
    /// `timeout_state`. `None` if no call can fail. Without it, a timeout takes [`Row::on_error`].
    pub on_timeout: Option<Failure<D>>,
    /// What the graph's maker keeps.
    pub details: D::Row,
}

/// One item of a row's list of actions.
#[derive(Clone, Debug)]
pub struct Call<D: Details> {
    /// What it runs.
    pub callee: Callee,
    /// What the graph's maker keeps.
    pub details: D::Call,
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

/// An edge to a failure state.
#[derive(Clone, Debug)]
pub struct Failure<D: Details> {
    /// The leaf that it enters.
    pub target: StateId,
    /// The event fired on arrival there.
    pub auto_event: Option<EventId>,
    /// The ways there, by ascending [`Route::completed`], starting at 0. Never empty.
    pub routes: Vec<Route<D>>,
    /// What the graph's maker keeps.
    pub details: D::Failure,
}

/// The exits and entries on the way to a failure state, which depend on how far the row had come.
#[derive(Clone, Debug)]
pub struct Route<D: Details> {
    /// The route applies once this many of the row's calls have completed, until a later route does.
    pub completed: usize,
    /// The innermost parent that it does not leave.
    pub within: Option<StateId>,
    /// The exits still to run, then the entries.
    pub calls: Vec<Call<D>>,
}

/// Something that must hold on every path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// The action never starts while it is in effect.
    NeverTwice(ActionId),
    /// The first action starts only while the second is in effect. That is `None` if this version never runs it.
    Needs(ActionId, Option<ActionId>),
    /// No action with an undo is in effect on arrival in the state.
    Clean(StateId),
}

macro_rules! dereference_to_details {
    ($($part:ident),*) => {$(
        impl<D: Details> Deref for $part<D> {
            type Target = D::$part;

            fn deref(&self) -> &D::$part {
                &self.details
            }
        }

        impl<D: Details> DerefMut for $part<D> {
            fn deref_mut(&mut self) -> &mut D::$part {
                &mut self.details
            }
        }
    )*};
}

dereference_to_details!(State, Action, Timer, Row, Call, Failure);

impl<D: Details> Failure<D> {
    /// The route to take when `completed` of the row's calls have completed.
    #[must_use]
    pub fn route(&self, completed: usize) -> &Route<D> {
        &self.routes[self.routes.partition_point(|route| route.completed <= completed) - 1]
    }
}

impl<D: Details> Row<D> {
    /// The edge that it takes when one of its calls fails or times out.
    #[must_use]
    pub fn on_failure(&self, timed_out: bool) -> Option<&Failure<D>> {
        self.on_timeout.as_ref().filter(|_| timed_out).or(self.on_error.as_ref())
    }
}

/// What fires by itself after a step that enters `target` or stays, if the state has rows for it.
///
/// An automatic event goes before the triggerless rows, and to stay is not to arrive.
#[must_use]
pub fn trigger_after(target: Option<StateId>, auto_event: Option<EventId>) -> Option<Trigger> {
    auto_event.map(Trigger::Event).or(target.map(|_| Trigger::Arrival))
}

impl<D: Details> Graph<D> {
    /// A version with nothing in it.
    #[must_use]
    pub const fn empty(version: u32, kind: Kind) -> Self {
        Self {
            version,
            kind,
            initial: 0,
            start: Vec::new(),
            states: Vec::new(),
            events: Vec::new(),
            actions: Vec::new(),
            timers: Vec::new(),
            groups: Vec::new(),
            rows: Vec::new(),
            rules: Vec::new(),
        }
    }

    /// The groups that leave `state`. A stored instance may be in a state that the graph lacks, which has none.
    #[must_use]
    pub fn groups_of(&self, state: StateId) -> &[Group<D>] {
        self.states.get(state).map_or(&[], |state| &self.groups[state.groups.clone()])
    }

    /// The group that `trigger` fires in `state`.
    #[must_use]
    pub fn group(&self, state: StateId, trigger: Trigger) -> Option<&Group<D>> {
        self.group_index(state, trigger).map(|index| &self.groups[index])
    }

    /// The index of that group.
    #[must_use]
    pub fn group_index(&self, state: StateId, trigger: Trigger) -> Option<usize> {
        let offset = self.groups_of(state).binary_search_by_key(&trigger, |group| group.trigger).ok()?;
        Some(self.states[state].groups.start + offset)
    }

    /// The index of the group that fires by itself after a step from `source` that enters `target` or stays.
    #[must_use]
    pub fn follower(&self, source: StateId, target: Option<StateId>, auto_event: Option<EventId>) -> Option<usize> {
        self.group_index(target.unwrap_or(source), trigger_after(target, auto_event)?)
    }

    /// The rows of `group`, in the order that they are tried.
    #[must_use]
    pub fn rows_of(&self, group: &Group<D>) -> &[Row<D>] {
        &self.rows[group.rows.clone()]
    }

    /// `state`, then its parents from the inside out.
    pub fn ancestry(&self, state: StateId) -> impl Iterator<Item = StateId> {
        std::iter::successors((state < self.states.len()).then_some(state), |&state| self.states[state].parent)
    }

    /// Whether an instance ends in `state`.
    #[must_use]
    pub fn is_terminal(&self, state: StateId) -> bool {
        self.states.get(state).is_some_and(|state| state.terminal)
    }

    /// Whether mail with this event waits in `state` for a later one.
    #[must_use]
    pub fn defers(&self, state: StateId, event: EventId) -> bool {
        self.ancestry(state).any(|outer| self.states[outer].defer.contains(&event))
    }

    /// Whether one of the group's guards must always hold, since nobody is there to refuse. The proofs see to that.
    #[must_use]
    pub fn must_be_total(&self, group: &Group<D>) -> bool {
        group.trigger == Trigger::Arrival
            && group.on_reject.is_none()
            && !self.is_terminal(group.source)
            && self.rows_of(group).iter().all(|row| row.is_guarded)
    }

    /// Whether anything that `call` may run has a timeout.
    #[must_use]
    pub fn can_time_out(&self, call: &Call<D>) -> bool {
        match call.callee {
            Callee::Action(action) => self.actions[action].has_timeout,
            Callee::Rollback => self.actions.iter().any(|action| action.is_undo && action.has_timeout),
            Callee::Settle => false,
        }
    }

    /// Whether `first` is due before `second` whenever both are running. A parent's timer starts no later than its
    /// child's.
    #[must_use]
    pub fn always_precedes(&self, first: TimerId, second: TimerId) -> bool {
        let (first, second) = (&self.timers[first], &self.timers[second]);
        first.delay.zip(second.delay).is_some_and(|(first, second)| first < second)
            && self.ancestry(second.state).any(|outer| outer == first.state)
    }
}
