//! A machine's graph as static data: the type of `Order::GRAPH`.
//!
//! Wildcards, source lists and nesting are already resolved, so each [`Row`] leaves one leaf state. A state with
//! regions counts as a leaf, and the states in a region have no rows from beyond it. Everything refers to states, events
//! and actions by name.

#[doc(hidden)]
pub mod build;
#[cfg(feature = "engine")]
pub(crate) mod cancel;
#[cfg(feature = "std")]
pub(crate) mod flat;

use core::time::Duration;

/// One version of a machine's graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Graph {
    /// What the store calls the machine.
    pub name: &'static str,
    /// How it runs, and whether its actions can fail.
    pub kind: Kind,
    /// The number of this version.
    pub version: u32,
    /// The table's earlier versions, oldest first. Empty in those versions themselves.
    pub older: &'static [Graph],
    /// The leaf state in which an instance starts.
    pub initial: &'static str,
    /// The entry actions that run on that first arrival.
    pub start: &'static [Call],
    /// This version's states, parents included.
    pub states: &'static [State],
    /// The events of the machine.
    pub events: &'static [Event],
    /// This version's actions and undos.
    pub actions: &'static [Action],
    /// The timers that [`Trigger::Timer`] points into.
    pub timers: &'static [Timer],
    /// The rows. Those of one source and trigger are in the order that their guards are tried, `else` last.
    pub rows: &'static [Row],
    /// The table's `rules`. One may name an action or a state that only another version has.
    pub rules: &'static [Rule],
    /// The `reply` type, as written.
    pub reply: Option<&'static str>,
    /// The table's `indexes`, the same in every version.
    pub indexes: &'static [Index],
    /// The table's `children`, the same in every version.
    pub children: &'static [Child],
}

/// An item of `indexes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Index {
    /// What filters and `send_by` call it.
    pub name: &'static str,
    /// Whether each value belongs to at most one instance.
    pub unique: bool,
    /// The expression, as written.
    pub text: &'static str,
}

/// An item of `children`: a machine whose instances this one spawns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Child {
    /// The machine's type, as written.
    pub name: &'static str,
    /// The event that cancels it, which has no payload.
    pub cancel: Option<&'static str>,
    /// Whether it lives on when its parent has finished.
    pub detach: bool,
    /// `ended(..)`, `parked(..)` and `all_ended(..)` of this child.
    triggers: [&'static str; 3],
}

/// How a machine runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// On an engine. Its actions can fail.
    Durable,
    /// As a plain or async value with no `error` type, so that its actions cannot fail.
    Infallible,
    /// As a plain or async value with an `error` type.
    Fallible,
}

/// An item of `rules`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// This action never starts while it is in effect.
    NeverTwice(&'static str),
    /// Whenever the first action starts, the second is in effect.
    Needs(&'static str, &'static str),
    /// No action with an undo is in effect on arrival in this state.
    Clean(&'static str),
}

/// A state, or a parent of states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct State {
    /// The name, as the state enum displays it.
    pub name: &'static str,
    /// The `label` for diagrams.
    pub label: Option<&'static str>,
    /// The state that this one is nested in.
    pub parent: Option<&'static str>,
    /// Whether an instance ends here.
    pub terminal: bool,
    /// Whether instances are adopted here from outside.
    pub external: bool,
    /// How long an instance may wait here before it is parked.
    pub timeout: Option<Duration>,
    /// The events whose mail waits for the next state. Those of its parents wait too.
    pub defer: &'static [&'static str],
    /// The child that a row to this parent or region enters. Given only in a version with regions or history, as are
    /// the fields that follow.
    pub initial: Option<&'static str>,
    /// Its regions, in the order declared. Each is a parent in [`Graph::states`].
    pub regions: &'static [&'static str],
    /// Whether its region's `terminal` lists it or a parent of it.
    pub completes: bool,
    /// The fields of the context that this region's actions may change, beside those of the regions in it.
    pub writes: &'static [&'static str],
    /// Its entries.
    pub entry: &'static [Call],
    /// Its exits.
    pub exit: &'static [Call],
    /// What [`Machine::swap_writes`](crate::Machine::swap_writes) knows this region by.
    #[doc(hidden)]
    pub code: u32,
}

/// An event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// The name of the variant.
    pub name: &'static str,
    /// The payload as declared, such as `(u32)` or `{ by: String }`; empty if there is none.
    pub payload: &'static str,
    /// A state in which a durable instance can wait, and would neither take nor defer this event, if it has no payload.
    #[cfg_attr(not(feature = "engine"), allow(dead_code))]
    pub(crate) refused_in: Option<&'static str>,
}

/// An action and its policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Action {
    /// The name of the method.
    pub name: &'static str,
    /// The action that undoes it.
    pub undo: Option<&'static str>,
    /// Whether it is itself an undo, which it may be of an action that only another version runs.
    pub is_undo: bool,
    /// How long one attempt may take.
    pub timeout: Option<Duration>,
    /// How many attempts may follow the first, if declared.
    pub retries: Option<u32>,
    /// The pause between attempts, if declared.
    pub backoff: Option<Backoff>,
    /// The longest pause of an exponential backoff, if declared.
    pub max_backoff: Option<Duration>,
    /// Whether its body is written in the table. It then has no method and no policy, and cannot fail.
    pub inline: bool,
    /// Whether it commits in the store's transaction, as the undo of such an action does too.
    pub transactional: bool,
    /// How many attempts may run at once, over all engines.
    pub concurrency: Option<u32>,
    /// How often an attempt may start, over all engines.
    pub rate: Option<Rate>,
    /// The [`Graph::children`] that it may spawn.
    pub spawns: &'static [&'static str],
}

/// `rate: 10/1s`. Neither part is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rate {
    /// How many attempts may start.
    pub count: u32,
    /// In how long.
    pub per: Duration,
}

/// The pause between an action's attempts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backoff {
    /// The same pause each time.
    Fixed(Duration),
    /// This pause first, then twice the one before.
    Exponential(Duration),
}

/// A timer, shared by the rows that it triggers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timer {
    /// The state, leaf or parent, whose entry starts the timer and whose exit cancels it.
    pub state: &'static str,
    /// The trigger as written, such as `after(15min)` or `at(ctx.renews_at)`.
    pub text: &'static str,
    /// Whether the deadline is read again at each commit (`at`), or fixed on entry (`after`).
    pub follows_context: bool,
    /// What [`Machine::deadline`](crate::Machine::deadline) knows this timer by.
    #[doc(hidden)]
    pub code: u32,
}

/// One way out of one leaf state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// The row's `id` option.
    pub id: Option<&'static str>,
    /// The leaf state that it leaves.
    pub source: &'static str,
    /// What fires it.
    pub trigger: Trigger,
    /// The leaf state that it enters, or `None` if it stays (`=> _`).
    pub target: Option<&'static str>,
    /// The state whose history it enters. `target` is then where it goes if nothing is remembered.
    pub history: Option<History>,
    /// Whether it is taken even while the instance is busy in its source.
    pub interrupts: bool,
    /// The innermost parent that it does not leave.
    pub within: Option<&'static str>,
    /// What the last expression of the guard asks with `in(..)`, if it does.
    pub in_test: Option<InTest>,
    /// The expressions that must all hold, as written.
    pub guard: &'static [&'static str],
    /// Whether the guard is `else`.
    pub otherwise: bool,
    /// The row's rank in its group; the lowest wins.
    pub priority: Option<u32>,
    /// Exits, the row's own actions, then entries. Those of other regions, and of what a history enters, are left out.
    pub calls: &'static [Call],
    /// Where its own actions start and end among those, in a version with regions or history.
    #[cfg_attr(not(feature = "std"), allow(dead_code))]
    pub(crate) own_calls: (usize, usize),
    /// The event fired on arrival in the target.
    pub auto_event: Option<&'static str>,
    /// Where to go if no guard of the group holds.
    pub on_reject: Option<&'static Failure>,
    /// Where to go if an action fails.
    pub on_error: Option<&'static Failure>,
    /// Where to go if an action times out.
    pub on_timeout: Option<&'static Failure>,
    /// What [`Machine::guard`](crate::Machine::guard) knows this row by. Unused if `guard` is empty.
    #[doc(hidden)]
    pub code: u32,
}

/// A target that is written `State.history` or `State.deep_history`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct History {
    /// The parent, region or state with regions.
    pub state: &'static str,
    /// Whether the leaves are entered again, or only the child.
    pub deep: bool,
}

/// A condition on the active states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InTest {
    /// `in(State)`
    In(&'static str),
    /// `!`
    Not(&'static InTest),
    /// `&&`
    All(&'static [InTest]),
    /// `||`
    Any(&'static [InTest]),
}

/// What fires a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Trigger {
    /// The event of this name.
    Event(&'static str),
    /// The timer at this index of [`Graph::timers`].
    Timer(usize),
    /// Arrival in the source state.
    Arrival,
    /// Each region of the source has come to one of its terminal states.
    Done,
    /// A child has ended, of the machine at this index of [`Graph::children`].
    Ended(usize),
    /// Such a child has parked.
    Parked(usize),
    /// No such child is live, and each notice of one has been read.
    AllEnded(usize),
}

/// One item of an action list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// An action, an undo, `rollback`, `settle` or `cancel`.
    pub action: &'static str,
    /// The `Parcel` of the built-in `cancel(Parcel)`.
    pub child: Option<&'static str>,
    /// The arguments as written, without parentheses; empty if there are none.
    pub arguments: &'static str,
    /// What [`Machine::arguments`](crate::Machine::arguments) knows this call by. Unused if `arguments` is empty.
    #[doc(hidden)]
    pub code: u32,
}

/// A row's edge to a failure state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// The leaf state that it enters.
    pub target: &'static str,
    /// The event fired on arrival there.
    pub auto_event: Option<&'static str>,
    /// The ways there, by ascending [`Route::completed`]. With none, it runs nothing and leaves every parent.
    pub routes: &'static [Route],
}

/// The exits and entries on the way to a failure state, which depend on how far the row had come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Route {
    /// The route applies once this many of the row's calls have completed, until a later route does.
    pub completed: usize,
    /// The innermost parent that it does not leave.
    pub within: Option<&'static str>,
    /// The exits still to run, then the entries.
    pub calls: &'static [Call],
}

impl Failure {
    /// The route to take when `completed` of the row's calls have completed.
    #[must_use]
    pub fn route(&self, completed: usize) -> Route {
        let direct = Route { completed: 0, within: None, calls: &[] };
        self.routes.iter().rfind(|route| route.completed <= completed).copied().unwrap_or(direct)
    }
}

impl Graph {
    /// Every version of the table, oldest first, ending with this one.
    pub fn versions(&self) -> impl DoubleEndedIterator<Item = &Graph> {
        self.older.iter().chain([self])
    }

    /// Whether a row of this version has the event, or a state defers it.
    #[cfg(feature = "engine")]
    pub(crate) fn has_event(&self, name: &str) -> bool {
        self.rows.iter().any(|row| matches!(row.trigger, Trigger::Event(event) if event == name))
            || self.states.iter().any(|state| state.defer.contains(&name))
    }

    /// A row's trigger as written; empty for a row that fires on arrival.
    #[must_use]
    pub fn trigger_text(&self, trigger: Trigger) -> &'static str {
        let of_child = |index: usize| self.children.get(index).map_or([""; 3], |child| child.triggers);
        match trigger {
            Trigger::Event(name) => name,
            Trigger::Timer(index) => self.timers.get(index).map_or("", |timer| timer.text),
            Trigger::Arrival => "",
            Trigger::Done => "done",
            Trigger::Ended(index) => of_child(index)[0],
            Trigger::Parked(index) => of_child(index)[1],
            Trigger::AllEnded(index) => of_child(index)[2],
        }
    }
}
