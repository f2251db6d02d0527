//! All that one instance remembers between two questions.
//!
//! An index here may lie past the end of the graph's list, since a stored instance can name what its table no longer
//! has. The stepper carries such an index along, and knows nothing else of it.

mod lane;
mod occupancy;

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};

pub use lane::{Lane, Offer, Pick};
pub use occupancy::Admission;
pub(crate) use occupancy::Duty;

use crate::Data;
use crate::graph::{ActionId, ChildId, EventId, RowId, StateId, TimerId, Trigger};

/// Tells one call of an action from all others of its instance. A service that honours keys acts once for each.
pub type Key = u64;

/// Tells apart what was set off by different events and timers, where several are under way. It is the host's choice.
pub type ChainId = u64;

/// One instance. It dereferences to the [`Lane`] whose turn it is, which is the main one wherever there is no other.
#[derive(Clone, Debug)]
pub struct Configuration<T: Data> {
    /// The lane that is in no region.
    pub main: Lane<T>,
    /// One for each active region: in the order declared, and outer before inner.
    pub regions: Vec<Lane<T>>,
    /// The lane that the last question was about, and that the next answer is for, as an index of [`Self::lanes`].
    pub turn: usize,
    /// The event or timer for which several lanes, or a busy one, are choosing their rows.
    pub offer: Option<Box<Offer<T>>>,
    /// For each state that is not active and whose history a row may enter, the child that it was last in. Ascending.
    pub history: Vec<StateId>,
    /// How many children of each machine have been spawned and not been heard to end. None is zero, and they ascend.
    pub live: Vec<(ChildId, u64)>,
    /// The chain that the next firing joins. The host sets it before it fires anything.
    pub chain: ChainId,
    /// The timers of its states.
    pub timers: Vec<RunningTimer<T>>,
    /// The undoable actions in effect, oldest first. Of a plain machine, only the proofs keep these.
    pub effects: Vec<Effect<T>>,
    /// The calls with no undo that may have taken effect.
    pub doubts: Vec<Doubt>,
    /// The last key that was handed out.
    pub last_key: Key,
    /// How many transitions it has begun since it last rested, or took an event or a timer.
    pub steps: u32,
    /// Whether a timer set those off.
    pub by_timer: bool,
    /// How many times in a row it has come to rest with a timer already due.
    pub overdue: u32,
}

impl<T: Data> Deref for Configuration<T> {
    type Target = Lane<T>;

    fn deref(&self) -> &Lane<T> {
        self.lane(self.turn)
    }
}

impl<T: Data> DerefMut for Configuration<T> {
    fn deref_mut(&mut self) -> &mut Lane<T> {
        self.lane_mut(self.turn)
    }
}

impl<T: Data> Configuration<T> {
    /// An instance that rests in `state` and remembers nothing.
    #[must_use]
    pub const fn resting_in(state: StateId) -> Self {
        Self {
            main: Lane::resting_in(None, state),
            regions: Vec::new(),
            turn: 0,
            offer: None,
            history: Vec::new(),
            live: Vec::new(),
            chain: 0,
            timers: Vec::new(),
            effects: Vec::new(),
            doubts: Vec::new(),
            last_key: 0,
            steps: 0,
            by_timer: false,
            overdue: 0,
        }
    }

    /// A new instance, about to arrive in the initial state.
    #[must_use]
    pub fn created(initial: StateId) -> Self {
        let mut instance = Self::resting_in(initial);
        instance.next = Some(Next::Fire(Reason::Creation.into()));
        instance
    }

    /// A new instance that is already in `state`.
    #[must_use]
    pub fn adopted(state: StateId) -> Self {
        let mut instance = Self::resting_in(state);
        instance.next = Some(Next::TakeUp);
        instance
    }

    /// The main lane, then those of the regions.
    pub fn lanes(&self) -> impl Iterator<Item = &Lane<T>> + Clone {
        std::iter::once(&self.main).chain(&self.regions)
    }

    /// The same, to change.
    pub fn lanes_mut(&mut self) -> impl Iterator<Item = &mut Lane<T>> {
        std::iter::once(&mut self.main).chain(&mut self.regions)
    }

    /// One of [`Self::lanes`].
    #[must_use]
    pub fn lane(&self, index: usize) -> &Lane<T> {
        if index == 0 { &self.main } else { &self.regions[index - 1] }
    }

    pub(crate) fn lane_mut(&mut self, index: usize) -> &mut Lane<T> {
        if index == 0 { &mut self.main } else { &mut self.regions[index - 1] }
    }

    /// Why it cannot go on: the cause of the first lane that is parked.
    #[must_use]
    pub fn cause(&self) -> Option<&T::Cause> {
        self.lanes().find_map(|lane| lane.parked.as_ref())
    }

    /// Gives the turn to that lane, or to the main one.
    pub fn turn_to_parked(&mut self) {
        let parked = self.lanes().position(|lane| lane.parked.is_some());
        self.turn = parked.unwrap_or(0);
    }

    /// How many children of this machine are live.
    #[must_use]
    pub fn live_children(&self, child: ChildId) -> u64 {
        self.live.iter().find(|&&(known, _)| known == child).map_or(0, |&(_, live)| live)
    }

    pub(crate) fn set_live_children(&mut self, child: ChildId, live: u64) {
        self.live.retain(|&(known, _)| known != child);
        if live > 0 {
            self.live.insert(self.live.partition_point(|&(known, _)| known < child), (child, live));
        }
    }

    /// The arguments of the attempt whose turn it is. An undo has those of its action.
    #[must_use]
    pub fn arguments(&self) -> Option<&T::Arguments> {
        match (self.attempt()?.undoes, self.work()?.tasks.front()?) {
            (Some(key), _) => self.effect(key).map(|effect| &effect.arguments),
            (None, Task::Act { arguments, .. }) => Some(arguments),
            (None, _) => None,
        }
    }

    /// The effect of the call that had this key.
    #[must_use]
    pub fn effect(&self, key: Key) -> Option<&Effect<T>> {
        self.effects.iter().rfind(|effect| effect.key == key)
    }

    /// What is on offer, or else what the lane whose turn it is has fired and not yet brought to an end.
    #[must_use]
    pub fn firing(&self) -> Option<&Firing<T::Payload>> {
        self.offer.as_ref().map(|offer| &offer.firing).or_else(|| Lane::firing(self))
    }

    /// All that has been fired and has not come to an end. An event that several regions take is here once for each.
    pub fn firings(&self) -> impl Iterator<Item = &Firing<T::Payload>> {
        self.offer.iter().map(|offer| &offer.firing).chain(self.lanes().flat_map(Lane::firings))
    }

    pub(crate) fn new_firing(&self, reason: Reason<T::Payload>) -> Firing<T::Payload> {
        Firing { chain: self.chain, ..reason.into() }
    }

    pub(crate) fn new_key(&mut self) -> Key {
        self.last_key = self.last_key.saturating_add(1);
        self.last_key
    }
}

/// What a lane does next.
#[derive(Clone, Debug)]
pub enum Next<T: Data> {
    /// Start the timers and triggerless rows of a state that it was put in from outside.
    TakeUp,
    /// Work out its deadlines again, and rest.
    Rest,
    /// Look for the rows of a trigger.
    Fire(Firing<T::Payload>),
    /// Wait to hear whether a guard holds.
    Choose {
        /// What was fired.
        firing: Firing<T::Payload>,
        /// The row whose guard it is.
        row: RowId,
        /// Why the group's first row was not taken, if this is a later one.
        rejection: Option<T::Cause>,
    },
    /// Go on with a transition.
    Work(Box<Work<T>>),
}

/// One trigger, from when it is fired until its transition ends. That may take several tries.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Firing<Payload> {
    /// What it is.
    pub reason: Reason<Payload>,
    /// The actions that an operator said to leave out.
    pub left_out: Vec<ActionId>,
    /// What an earlier try has done for good.
    pub progress: Option<Progress>,
    /// What it belongs to. All that follows from it by itself belongs there too.
    pub chain: ChainId,
}

impl<Payload> From<Reason<Payload>> for Firing<Payload> {
    fn from(reason: Reason<Payload>) -> Self {
        Self { reason, left_out: Vec::new(), progress: None, chain: 0 }
    }
}

/// Why a transition is begun.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reason<Payload> {
    /// The arrival in `initial`.
    Creation,
    /// An event from outside.
    Event {
        /// Which one.
        event: EventId,
        /// All that came with it.
        payload: Payload,
        /// Whether it is kept if its row fails, as a letter is, which has no caller to tell.
        is_kept: bool,
    },
    /// A row's `auto_event` or `fail_auto_event`.
    AutoEvent(EventId),
    /// A timer.
    Timer(TimerId),
    /// Arrival in a state that has triggerless rows.
    Arrival,
    /// Each region of the fork has completed.
    Done,
    /// No child of this machine is left to hear of.
    AllEnded(ChildId),
    /// Word from a child. It is kept whenever its row fails.
    Notice {
        /// The child's machine.
        child: ChildId,
        /// What has happened to it.
        notice: Notice,
        /// All that came with that.
        payload: Payload,
    },
}

/// What a parent hears of a child.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Notice {
    /// It has finished.
    Ended,
    /// It waits for an operator.
    Parked,
}

impl Notice {
    /// The trigger of the rows that take it.
    #[must_use]
    pub fn trigger(self, child: ChildId) -> Trigger {
        match self {
            Self::Ended => Trigger::Ended(child),
            Self::Parked => Trigger::Parked(child),
        }
    }
}

impl<Payload> Reason<Payload> {
    /// The trigger of the rows that it fires. A creation has no row.
    #[must_use]
    pub fn trigger(&self) -> Option<Trigger> {
        match *self {
            Self::Creation => None,
            Self::Event { event, .. } | Self::AutoEvent(event) => Some(Trigger::Event(event)),
            Self::Timer(timer) => Some(Trigger::Timer(timer)),
            Self::Arrival => Some(Trigger::Arrival),
            Self::Done => Some(Trigger::Done),
            Self::AllEnded(child) => Some(Trigger::AllEnded(child)),
            Self::Notice { child, notice, .. } => Some(notice.trigger(child)),
        }
    }

    /// What came with an event from outside, or with a notice.
    #[must_use]
    pub fn payload(&self) -> Option<&Payload> {
        if let Self::Event { payload, .. } | Self::Notice { payload, .. } = self { Some(payload) } else { None }
    }

    /// Whether a failure goes back to whoever fired it.
    #[must_use]
    pub fn has_caller(&self) -> bool {
        matches!(self, Self::Event { is_kept: false, .. })
    }
}

/// The part of a failed row that was not undone. The next try takes the same row, and passes over these calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Progress {
    /// The row; none for a creation.
    pub row: Option<RowId>,
    /// Positions in its list of calls, ascending. The exits and entries of a composed row have numbers of their own.
    pub done: Vec<usize>,
}

/// A transition under way.
#[derive(Clone, Debug)]
pub struct Work<T: Data> {
    /// What set it off.
    pub firing: Firing<T::Payload>,
    /// Its row, or the group's first if no guard held. A creation has none.
    pub row: Option<RowId>,
    /// What is left to do.
    pub tasks: VecDeque<Task<T>>,
    /// How many tasks are done.
    pub completed: usize,
    /// The lowest key that an action of this row can have.
    pub first_key: Key,
    /// The attempt at the first task.
    pub attempt: Option<Attempt>,
    /// Once set, the tasks are those that clean up.
    pub failure: Option<T::Cause>,
    /// What happens when the tasks are done. `None` if the row failed and has no failure state.
    pub arrival: Option<Arrival>,
    /// How it stands to the other lanes.
    pub scope: Scope,
}

/// All that a transition must remember only because of regions, history or interrupts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scope {
    /// The innermost region that it does not leave. Its effects are that region's, and no other lane in there begins
    /// anything until it has ended.
    pub home: Option<StateId>,
    /// If it is composed, each state that it enters, outer before inner.
    pub entered: Vec<StateId>,
    /// It has failed, and will take this edge once the lanes that it stops are quiet.
    pub detour: Option<Detour>,
    /// Another row has been taken in its place, so it will be compensated and never arrive.
    pub cut: Option<Cut>,
}

/// One of a row's edges to a failure state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Detour {
    /// The one for an action that failed.
    Failed,
    /// The one for an action that timed out.
    TimedOut,
}

/// What becomes of the running attempt of a row that is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cut {
    /// It is awaited.
    Stopped,
    /// It is told, and need not be awaited for long.
    Interrupted,
}

impl<T: Data> Work<T> {
    /// How it is being cut, until it starts to clean up. No attempt may start meanwhile: answer for one that is not
    /// running with [`put_off`](crate::Stepper::put_off).
    #[must_use]
    pub fn cutting(&self) -> Option<Cut> {
        self.scope.cut.filter(|_| self.failure.is_none())
    }

    /// The state that it is entering.
    #[must_use]
    pub fn target(&self) -> Option<StateId> {
        self.arrival?.target
    }

    pub(crate) fn finish_task(&mut self) -> Option<Task<T>> {
        self.completed = self.completed.saturating_add(1);
        self.tasks.pop_front()
    }
}

/// The end of a transition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arrival {
    /// The leaf or fork that it enters, or `None` if it stays.
    pub target: Option<StateId>,
    /// The innermost parent that it does not leave.
    pub within: Option<StateId>,
    /// The event fired next.
    pub auto_event: Option<EventId>,
}

/// One thing that a transition has to do.
#[derive(Clone, Debug)]
pub enum Task<T: Data> {
    /// Run an action.
    Act {
        /// Which one.
        action: ActionId,
        /// Its arguments.
        arguments: T::Arguments,
        /// The action that undoes it.
        undo: Option<ActionId>,
    },
    /// Undo the newest effect that has this undo.
    Undo(ActionId),
    /// Undo the row's own effects from this key on, newest first. With 0, undo every effect of its home.
    Rollback(Key),
    /// Make every effect of its home final.
    Settle,
    /// Mail the `cancel` event to the live children of this machine.
    Cancel(ChildId),
    /// Nothing: the call is left out, or an earlier try has made it.
    Skipped,
}

/// The attempts at one call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attempt {
    /// The action or undo.
    pub action: ActionId,
    /// The key that they all have.
    pub key: Key,
    /// The key of the effect, if this undoes one.
    pub undoes: Option<Key>,
    /// How many have failed.
    pub failures: u32,
    /// How many were cut short by the loss of their engine.
    pub takeovers: u32,
    /// Whether one of them may have taken effect.
    pub in_doubt: bool,
}

/// An action that has an undo, and is in effect or in doubt.
#[derive(Clone, Debug)]
pub struct Effect<T: Data> {
    /// The action.
    pub action: ActionId,
    /// What undoes it.
    pub undo: ActionId,
    /// The arguments of both.
    pub arguments: T::Arguments,
    /// The action's key.
    pub key: Key,
    /// The action never completed. Its changes to the context were dropped, so its undo's must be too.
    pub in_doubt: bool,
    /// The key of an undo that gave up and may have landed. The next undo has it too.
    pub undo_in_doubt: Option<Key>,
    /// The [home](Scope::home) of the row that ran it.
    pub region: Option<StateId>,
}

/// A call that may have taken effect and has no undo. Making it again reuses its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Doubt {
    /// What [`Host::name_call`](crate::Host::name_call) calls it.
    pub call: u64,
    /// The key that it had.
    pub key: Key,
}

/// What comes due.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alarm {
    /// A timer that fires rows.
    Timer(TimerId),
    /// The `timeout` of a state.
    Timeout(StateId),
}

/// A timer or timeout that has been started.
#[derive(Clone, Debug)]
pub struct RunningTimer<T: Data> {
    /// Which one.
    pub alarm: Alarm,
    /// When it is due.
    pub due: T::Due,
    /// It has fired, and is kept so that it is not started again.
    pub spent: bool,
}
