//! One version of a table as a flat graph: wildcards, source lists and nesting are resolved, and names are indices.
//!
//! Each part holds what gives it its meaning. It dereferences to its [`Details`], which are whatever else the graph's
//! maker needs of it: tokens for the macro, names for the engine.

mod nesting;
mod survey;

use std::fmt::Debug;
use std::ops::{Deref, DerefMut, Range};
use std::time::Duration;

pub use nesting::Border;
pub use survey::Survey;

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
/// An index of [`Graph::children`].
pub type ChildId = usize;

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
    /// The leaf or fork in which an instance starts.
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
    /// The machines whose instances it may spawn.
    pub children: Vec<Child>,
    /// What [`link`](Self::link) has derived from the rest.
    pub survey: Survey,
}

/// What becomes of the live children of one machine when their parent finishes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Child {
    /// They are mailed their `cancel` event.
    Cancelled,
    /// They live on.
    Detached,
    /// There are none. The proofs see to that.
    Joined,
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

/// A leaf, a parent, a region, or a *fork*, which is a state that has regions.
///
/// A fork has rows as a leaf does. A region is a parent, whose states have no rows from beyond it.
#[derive(Clone, Debug)]
pub struct State<D: Details> {
    /// The state that it is nested in.
    pub parent: Option<StateId>,
    /// The child that a row to this parent or region enters.
    pub initial: Option<StateId>,
    /// The regions of a fork, in the order declared.
    pub regions: Vec<StateId>,
    /// Whether the machine's `terminal` lists it or a parent of it.
    pub terminal: bool,
    /// Whether its region's does.
    pub completes: bool,
    /// Its entries, for [composed](Graph::is_composed) rows. A graph that has none of those may leave it empty.
    pub entry: Vec<Call<D>>,
    /// Its exits, likewise.
    pub exit: Vec<Call<D>>,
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
    /// How it runs.
    pub nature: Nature,
    /// The machines whose instances it may spawn.
    pub spawns: Vec<ChildId>,
    /// What the graph's maker keeps.
    pub details: D::Action,
}

/// How an action runs, which decides what is known of an attempt that does not complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    /// It is a method, and a failed attempt may have taken effect.
    Ordinary,
    /// It is an expression over the context. It cannot fail, and nothing happens while it runs.
    Inline,
    /// It commits with the instance, so a failed attempt has done nothing.
    Transactional,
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
    /// Each region of the source has come to one of its terminal states.
    Done,
    /// A child has ended.
    Ended(ChildId),
    /// A child has parked.
    Parked(ChildId),
    /// No child of this machine is live, and each notice of one has been read.
    AllEnded(ChildId),
}

impl Trigger {
    /// Whether it fires by itself, with nobody there to refuse.
    #[must_use]
    pub fn is_automatic(self) -> bool {
        matches!(self, Self::Arrival | Self::Done | Self::AllEnded(_))
    }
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
    /// The conditions of that guard that are about states.
    pub in_guard: Option<InGuard>,
    /// Of two rows that one event selects and that cannot both be taken, the one with the lower number is.
    pub priority: Option<u32>,
    /// Whether it is taken even while the instance is busy in its source.
    pub interrupts: bool,
    /// The leaf or fork that it enters, or `None` if it stays.
    pub target: Option<StateId>,
    /// The state whose memory it enters. `target` is then where it goes if there is none.
    pub history: Option<History>,
    /// The innermost parent that it does not leave.
    pub within: Option<StateId>,
    /// Exits, the row's own actions, then entries. Of a [composed](Graph::is_composed) row, only its own count.
    pub calls: Vec<Call<D>>,
    /// Which of those are its own. Only a composed row needs it.
    pub own_calls: Range<usize>,
    /// The event fired on arrival.
    pub auto_event: Option<EventId>,
    /// `error_state`, or else `fail_state`. `None` if no call can fail.
    pub on_error: Option<Failure<D>>,
    /// `timeout_state`. `None` if no call can fail. Without it, a timeout takes [`Row::on_error`].
    pub on_timeout: Option<Failure<D>>,
    /// What the graph's maker keeps.
    pub details: D::Row,
}

/// A target that is written `State.history` or `State.deep_history`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct History {
    /// The parent or fork.
    pub state: StateId,
    /// Whether the leaves are entered again, or only the child. The children of a fork are those of its regions.
    pub is_deep: bool,
}

/// The part of a guard that the stepper reads by itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InGuard {
    /// It is read before the rest.
    pub test: InTest,
    /// Whether the guard has nothing else, so that the host is not asked.
    pub is_whole: bool,
}

/// A condition on the active states.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InTest {
    /// `in(State)`, of a state of any kind.
    In(StateId),
    /// `!`
    Not(Box<InTest>),
    /// `&&`
    All(Vec<InTest>),
    /// `||`
    Any(Vec<InTest>),
}

impl InTest {
    /// Whether it holds.
    pub fn holds(&self, is_active: &impl Fn(StateId) -> bool) -> bool {
        match self {
            Self::In(state) => is_active(*state),
            Self::Not(test) => !test.holds(is_active),
            Self::All(tests) => tests.iter().all(|test| test.holds(is_active)),
            Self::Any(tests) => tests.iter().any(|test| test.holds(is_active)),
        }
    }

    /// The states that it names.
    #[must_use]
    pub fn states(&self) -> Vec<StateId> {
        match self {
            Self::In(state) => vec![*state],
            Self::Not(test) => test.states(),
            Self::All(tests) | Self::Any(tests) => tests.iter().flat_map(Self::states).collect(),
        }
    }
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
    /// The built-in `cancel(Child)`, which cannot fail.
    Cancel(ChildId),
}

/// An edge to a failure state.
#[derive(Clone, Debug)]
pub struct Failure<D: Details> {
    /// The leaf or fork that it enters.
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
            children: Vec::new(),
            survey: Survey::SIMPLE,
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
        group.trigger.is_automatic()
            && group.on_reject.is_none()
            && !self.is_terminal(group.source)
            && self.rows_of(group).iter().all(|row| row.is_guarded && row.in_guard.is_none())
    }

    /// Whether the group fires by itself, and is tried again when another region moves if it takes no row.
    #[must_use]
    pub fn can_wait(&self, group: &Group<D>) -> bool {
        group.trigger.is_automatic() && self.rows_of(group).iter().any(|row| row.in_guard.is_some())
    }

    /// How `action` runs. One that the graph lacks is taken to be ordinary.
    #[must_use]
    pub fn nature(&self, action: ActionId) -> Nature {
        self.actions.get(action).map_or(Nature::Ordinary, |action| action.nature)
    }

    /// Whether `call` may fail, in a machine whose actions can.
    #[must_use]
    pub fn can_fail(&self, call: &Call<D>) -> bool {
        match call.callee {
            Callee::Action(action) => self.nature(action) != Nature::Inline,
            Callee::Rollback => true,
            Callee::Settle | Callee::Cancel(_) => false,
        }
    }

    /// Whether anything that `call` may run has a timeout.
    #[must_use]
    pub fn can_time_out(&self, call: &Call<D>) -> bool {
        match call.callee {
            Callee::Action(action) => self.actions[action].has_timeout,
            Callee::Rollback => self.actions.iter().any(|action| action.is_undo && action.has_timeout),
            Callee::Settle | Callee::Cancel(_) => false,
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
