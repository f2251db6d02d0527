//! A host with no values, which writes down what happens.

use crate::configuration::{Alarm, Configuration, Task};
use crate::graph::{ActionId, Call, ChildId, Details, RowId, StateId};
use crate::{Data, Host, Mishap, News, Obstacle};

/// One thing that happens in a transition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Happening {
    /// What follows is of this lane and row. Only a graph in which things happen at once has these.
    Turn {
        /// The state that the lane is in.
        source: StateId,
        /// Its row, once one has been chosen.
        row: Option<RowId>,
    },
    /// A row's guard is read.
    Guard {
        /// The row.
        row: RowId,
        /// The answer.
        holds: bool,
    },
    /// A row is chosen.
    Takes(RowId),
    /// No guard of the group holds.
    Rejected,
    /// An action or undo starts.
    Starts {
        /// Which one.
        action: ActionId,
        /// The action whose effect it undoes.
        undoes: Option<ActionId>,
        /// The position of its call in the row or, after a failure, the route. `None` for an undo that no call asks for.
        call: Option<usize>,
        /// Whether it is one of the undos of a `rollback`, or of a row that cleans up.
        in_rollback: bool,
        /// How the watched action stands.
        watched: Standing,
    },
    /// It completes.
    Completes(ActionId),
    /// It fails for good.
    Fails {
        /// The action or undo.
        action: ActionId,
        /// How.
        mishap: Mishap,
    },
    /// The row is cut, and cleans up.
    Cut(RowId),
    /// The action that completes next has spawned children.
    Spawns(ChildId),
    /// The live children are cancelled.
    Cancels(ChildId),
    /// Every effect of the row's home is made final.
    Settles,
    /// A composed row enters this state, of any kind. Its arrival follows.
    Enters {
        /// The state.
        state: StateId,
        /// How the watched action stands.
        watched: Standing,
    },
    /// The transition reaches its target or a failure state.
    Arrives {
        /// The leaf, or `None` if the row stays.
        target: Option<StateId>,
        /// The innermost parent that was not left.
        within: Option<StateId>,
        /// How the watched action stands.
        watched: Standing,
    },
}

/// Whether an action is in effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It is not.
    No,
    /// It completed, and then its undo gave up in doubt.
    MaybeUndone,
    /// It is.
    Yes,
}

/// No values at all, but for one bit by which a deadline that is read again differs from one that is remembered.
#[derive(Clone, Debug)]
pub(super) struct Abstract;

impl Data for Abstract {
    type Payload = ();
    type Arguments = ();
    type Cause = ();
    type Due = bool;
}

#[derive(Clone)]
pub(super) struct Recorder {
    watched: Option<ActionId>,
    /// Whether the watched action is in effect with no undo, which the stepper has no need to remember.
    is_lasting: bool,
    happenings: Vec<Happening>,
    /// How many tasks of the row had completed when it failed.
    failed_at: usize,
}

impl Recorder {
    pub fn new(watched: Option<ActionId>, is_lasting: bool) -> Self {
        Self { watched, is_lasting, happenings: Vec::new(), failed_at: 0 }
    }

    pub fn is_lasting(&self) -> bool {
        self.is_lasting
    }

    pub fn into_happenings(self) -> Vec<Happening> {
        self.happenings
    }

    pub fn note(&mut self, happening: Happening) {
        self.happenings.push(happening);
    }

    pub fn note_start(&mut self, instance: &Configuration<Abstract>) {
        let (Some(work), Some(attempt)) = (instance.work(), instance.attempt()) else { return };
        let undoes = attempt.undoes.and_then(|key| instance.effect(key)).map(|effect| effect.action);
        // Only a `rollback` that is written reaches back to key 0.
        let is_unasked = matches!(work.tasks.front(), Some(Task::Rollback(1..)));
        let call = (!is_unasked).then(|| work.completed - self.failed_at);
        let in_rollback = matches!(work.tasks.front(), Some(Task::Rollback(_)));
        let watched = self.standing(instance);
        self.note(Happening::Starts { action: attempt.action, undoes, call, in_rollback, watched });
        if is_unasked {
            self.failed_at = work.completed + 1;
        }
    }

    pub fn note_completion(&mut self, instance: &Configuration<Abstract>) {
        let (Some(work), Some(attempt)) = (instance.work(), instance.attempt()) else { return };
        let has_no_undo = matches!(work.tasks.front(), Some(Task::Act { undo: None, .. }));
        self.is_lasting |= has_no_undo && Some(attempt.action) == self.watched;
        self.note(Happening::Completes(attempt.action));
    }

    fn standing(&self, instance: &Configuration<Abstract>) -> Standing {
        let effects = instance.effects.iter().filter(|effect| Some(effect.action) == self.watched && !effect.in_doubt);
        let standings =
            effects.map(|effect| if effect.undo_in_doubt.is_some() { Standing::MaybeUndone } else { Standing::Yes });
        if self.is_lasting { Standing::Yes } else { standings.max().unwrap_or(Standing::No) }
    }
}

impl<D: Details> Host<D, Abstract> for Recorder {
    fn step_limit(&self) -> u32 {
        u32::MAX
    }

    fn arguments(&mut self, _: &Call<D>, _: Option<&()>) -> Result<(), ()> {
        Ok(())
    }

    fn deadline(&mut self, _: Alarm) -> Result<Option<bool>, ()> {
        Ok(Some(true))
    }

    fn name_call(&self, _: ActionId, _: Option<(StateId, &())>) -> u64 {
        // With all arguments alike, a doubt changes which key a call has, and never which calls are made.
        0
    }

    fn cause(&self, _: Obstacle) {}

    fn hear(&mut self, news: News<'_, Abstract>, now: &Configuration<Abstract>) {
        match news {
            News::Started(work) => self.happenings.extend(work.row.map(Happening::Takes)),
            News::Rejected(..) => {
                self.happenings.pop();
                self.note(Happening::Rejected);
            }
            News::RowFailed(work, ()) => self.failed_at = work.completed,
            News::Settled(_) => {
                self.is_lasting = false;
                self.note(Happening::Settles);
            }
            News::Arrived(work) => {
                let within = work.arrival.and_then(|arrival| arrival.within);
                self.note(Happening::Arrives { target: work.target(), within, watched: self.standing(now) });
            }
            _ => {}
        }
    }
}
