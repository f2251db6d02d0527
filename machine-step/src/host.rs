//! What the stepper needs of whoever runs it, beside the answers to its questions.

use std::fmt::{self, Debug};
use std::time::Duration;

use crate::configuration::{Alarm, Configuration, Firing, Work};
use crate::graph::{ActionId, Call, ChildId, Details, RowId, StateId};

/// The values that a configuration holds for its host. The stepper only carries them.
pub trait Data: Clone + Debug {
    /// All that comes with an event from outside.
    type Payload: Clone + Debug;
    /// The arguments of one call.
    type Arguments: Clone + Debug;
    /// Why something went wrong.
    type Cause: Clone + Debug;
    /// A deadline.
    type Due: Clone + Debug + PartialEq;
}

/// Works out values for the stepper, and hears what happens.
pub trait Host<D: Details, T: Data> {
    /// The most transitions that may follow one another before the instance rests.
    fn step_limit(&self) -> u32;

    /// The arguments of a call.
    ///
    /// # Errors
    /// If they cannot be worked out or kept.
    fn arguments(&mut self, call: &Call<D>, payload: Option<&T::Payload>) -> Result<T::Arguments, T::Cause>;

    /// When an alarm that is started now is due, or `None` if it is off.
    ///
    /// # Errors
    /// If that cannot be worked out.
    fn deadline(&mut self, alarm: Alarm) -> Result<Option<T::Due>, T::Cause>;

    /// How long ago the deadline passed, if it has. A host with no clock has no deadline that has passed.
    fn lateness(&self, _due: &T::Due) -> Option<Duration> {
        None
    }

    /// A number that tells calls apart: those of `action` from one state with the same arguments, or with no `place`,
    /// all those of `action`.
    fn name_call(&self, action: ActionId, place: Option<(StateId, &T::Arguments)>) -> u64;

    /// The same for the calls of `action` with these arguments, from any state. By default, all arguments are alike.
    fn name_arguments(&self, action: ActionId, _arguments: &T::Arguments) -> u64 {
        self.name_call(action, None)
    }

    /// A number that tells states apart, and outlives the graph if the configuration does.
    fn name_state(&self, state: StateId) -> u32 {
        state as u32
    }

    /// Whether `row` does what the `remembered` one did, which the graph no longer has just as it was.
    fn stands_in_for(&self, _row: RowId, _remembered: RowId) -> bool {
        false
    }

    /// One of the stepper's own reasons not to go on, as a cause.
    fn cause(&self, obstacle: Obstacle) -> T::Cause;

    /// Hears of something that has just happened. It is about the lane whose turn it is in `now`, which does
    /// not have the work that `news` is about.
    fn hear(&mut self, news: News<'_, T>, now: &Configuration<T>);
}

/// Something that happens to an instance.
#[derive(Debug)]
pub enum News<'a, T: Data> {
    /// A row was chosen, or all of its group's guards have been tried.
    Started(&'a Work<T>),
    /// No guard held.
    Rejected(&'a Work<T>, &'a T::Cause),
    /// An event from outside was not taken, and nothing has changed.
    Refused(&'a T::Payload, &'a T::Cause),
    /// What was offered concerns a lane that is busy, and nothing has changed. It may be offered again later.
    MustWait,
    /// The attempt completed.
    Completed(&'a Work<T>),
    /// The attempt failed, and another will follow.
    AttemptFailed(&'a Work<T>, &'a T::Cause),
    /// The attempt failed, and was the last.
    GaveUp(&'a Work<T>, &'a T::Cause),
    /// The attempt did nothing, and spent no retry.
    PutOff(&'a Work<T>),
    /// The attempt's engine is gone.
    TakenOver(&'a Work<T>),
    /// The row has failed, and will now clean up.
    RowFailed(&'a Work<T>, &'a T::Cause),
    /// The row has been cut, and will now clean up.
    Cut(&'a Work<T>, &'a T::Cause),
    /// What was cut, or had yet to begin, will not be offered again.
    Discarded(&'a Firing<T::Payload>, &'a T::Cause),
    /// A notice whose row was cut counts as not heard, and is to be delivered again.
    PutBack(&'a T::Payload),
    /// The attempt is given up, may have taken effect, and has no undo.
    InDoubt(&'a Work<T>),
    /// A named undo found nothing to undo, and did not run.
    NothingToUndo(ActionId),
    /// Every effect of this region, or of the instance, is now final.
    Settled(Option<StateId>),
    /// The live children of this machine are to be mailed their `cancel` event.
    CancelsChildren(ChildId),
    /// The transition has reached its target or its failure state. The instance is about to be put there.
    Arrived(&'a Work<T>),
    /// The row failed and has cleaned up, and the instance stays where it was.
    Abandoned(&'a Work<T>),
    /// The instance is now in a state that it has entered or was put in.
    Entered,
    /// That state is terminal.
    Finished,
    /// A plain machine has reached the step limit, and rests where it is.
    CutShort(&'a T::Cause),
    /// The instance cannot go on.
    Parked(&'a T::Cause),
}

impl<'a, T: Data> News<'a, T> {
    /// The transition that it is about.
    #[must_use]
    pub fn work(&self) -> Option<&'a Work<T>> {
        match *self {
            Self::Started(work)
            | Self::Rejected(work, _)
            | Self::Completed(work)
            | Self::AttemptFailed(work, _)
            | Self::GaveUp(work, _)
            | Self::PutOff(work)
            | Self::TakenOver(work)
            | Self::RowFailed(work, _)
            | Self::Cut(work, _)
            | Self::InDoubt(work)
            | Self::Arrived(work)
            | Self::Abandoned(work) => Some(work),
            _ => None,
        }
    }
}

/// A reason of the stepper's own why an instance cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The state has no row for the trigger.
    NoRow,
    /// The `in(..)` conditions of this row's guard do not hold.
    NotIn(RowId),
    /// Another row was taken in the middle of this one.
    Cut,
    /// The graph lacks the instance's state.
    UnknownState(StateId),
    /// The instance waited in this state past its timeout.
    StateTimedOut(StateId),
    /// It took this many steps without resting.
    Steps(u32),
    /// This many timers in a row were due at once.
    Timers(u32),
    /// This many effects stand.
    Effects(usize),
    /// The action lost its engine this often.
    Takeovers(ActionId, u32),
    /// The only way on is a deadline that has fired and has not moved.
    SpentDeadline,
    /// An action under `never_twice` is in doubt, and is now to be called with other arguments.
    OtherArguments(ActionId),
}

impl Obstacle {
    /// A sentence for people, given the names of states and actions.
    pub fn describe<S: fmt::Display, A: fmt::Display>(
        self,
        state: impl Fn(StateId) -> S,
        action: impl Fn(ActionId) -> A,
    ) -> String {
        match self {
            Self::NoRow => "the state has no row for the event".into(),
            Self::NotIn(_) => "the guard's `in(..)` does not hold".into(),
            Self::Cut => "it was cut by a row that interrupts it or leaves its state".into(),
            Self::UnknownState(id) => format!("its version has no state `{}`", state(id)),
            Self::StateTimedOut(id) => format!("it waited in `{}` past that state's timeout", state(id)),
            Self::Steps(limit) => format!("it took {limit} automatic steps without resting"),
            Self::Timers(limit) => format!("{limit} timers in a row were due at once"),
            Self::Effects(limit) => format!("{limit} undoable actions are in effect; a row must `settle` them"),
            Self::Takeovers(id, limit) => format!("`{}` lost its engine or its lease {limit} times", action(id)),
            Self::SpentDeadline => "its deadline has fired and has not moved, and it has no other way on".into(),
            Self::OtherArguments(id) => format!(
                "an earlier `{0}` may have taken effect, and this one has other arguments, so `never_twice({0})` \
                 forbids it; `skip` it, or move the instance",
                action(id)
            ),
        }
    }
}
