//! All that one instance remembers between two questions.
//!
//! An index here may lie past the end of the graph's list, since a stored instance can name what its table no longer
//! has. The stepper carries such an index along, and knows nothing else of it.

use std::collections::VecDeque;

use crate::Data;
use crate::graph::{ActionId, EventId, RowId, StateId, TimerId, Trigger};

/// Tells one call of an action from all others of its instance. A service that honours keys acts once for each.
pub type Key = u64;

/// One instance.
#[derive(Clone, Debug)]
pub struct Configuration<T: Data> {
    /// The leaf that it is in. During a transition, this is still the source.
    pub state: StateId,
    /// What it does next without being asked, or would if it were not parked.
    pub next: Option<Next<T>>,
    /// Why it cannot go on.
    pub parked: Option<T::Cause>,
    /// The timers of its states.
    pub timers: Vec<RunningTimer<T>>,
    /// The undoable actions in effect, by ascending key. Of a plain machine, only the proofs keep these.
    pub effects: Vec<Effect<T>>,
    /// The calls with no undo that may have taken effect.
    pub doubts: Vec<Doubt>,
    /// The last key that was handed out.
    pub last_key: Key,
    /// How many transitions it has begun since it last rested.
    pub steps: u32,
    /// Whether a timer set those off.
    pub by_timer: bool,
    /// How many times in a row it has come to rest with a timer already due.
    pub overdue: u32,
}

impl<T: Data> Configuration<T> {
    /// An instance that rests in `state` and remembers nothing.
    #[must_use]
    pub const fn resting_in(state: StateId) -> Self {
        Self {
            state,
            next: None,
            parked: None,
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
        Self { next: Some(Next::Fire(Reason::Creation.into())), ..Self::resting_in(initial) }
    }

    /// A new instance that is already in `state`.
    #[must_use]
    pub fn adopted(state: StateId) -> Self {
        Self { next: Some(Next::TakeUp), ..Self::resting_in(state) }
    }

    /// The transition under way.
    #[must_use]
    pub fn work(&self) -> Option<&Work<T>> {
        if let Some(Next::Work(work)) = &self.next { Some(work) } else { None }
    }

    /// The attempt that is running, waits to be repeated or is parked.
    #[must_use]
    pub fn attempt(&self) -> Option<&Attempt> {
        self.work()?.attempt.as_ref()
    }

    /// The arguments of that attempt. An undo has those of its action.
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

    /// What has been fired, and has not yet come to an end.
    #[must_use]
    pub fn firing(&self) -> Option<&Firing<T::Payload>> {
        match self.next.as_ref()? {
            Next::TakeUp | Next::Rest => None,
            Next::Fire(firing) | Next::Choose { firing, .. } => Some(firing),
            Next::Work(work) => Some(&work.firing),
        }
    }

    pub(crate) fn take_work(&mut self) -> Option<Box<Work<T>>> {
        match self.next.take_if(|next| matches!(next, Next::Work(_))) {
            Some(Next::Work(work)) => Some(work),
            _ => None,
        }
    }

    pub(crate) fn new_key(&mut self) -> Key {
        self.last_key = self.last_key.saturating_add(1);
        self.last_key
    }
}

/// What an instance does next.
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
}

impl<Payload> From<Reason<Payload>> for Firing<Payload> {
    fn from(reason: Reason<Payload>) -> Self {
        Self { reason, left_out: Vec::new(), progress: None }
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
        }
    }

    /// What came with an event from outside.
    #[must_use]
    pub fn payload(&self) -> Option<&Payload> {
        if let Self::Event { payload, .. } = self { Some(payload) } else { None }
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
    /// Positions in its list of calls, ascending.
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
}

impl<T: Data> Work<T> {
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    /// The leaf that it enters, or `None` if it stays.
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
    /// Undo every effect from this key on, newest first.
    Rollback(Key),
    /// Make every effect final.
    Settle,
    /// Nothing: the call is left out, or an earlier try has made it.
    Skipped,
}

/// The attempts at one call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
