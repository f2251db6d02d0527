//! A host with no values, which writes down what happens.

use crate::configuration::{Alarm, Attempt, Configuration, Effect, Task, Work};
use crate::graph::{ActionId, Call, Child, ChildId, Details, Graph, RowId, StateId};
use crate::{Data, Host, Mishap, News, Obstacle};

/// One thing that happens in a transition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
        /// On a route in a graph where things happen at once, it is past the end.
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
    /// The arrival that follows is in a failure state. Only a graph that is not simple has these, since its rows may
    /// have failed in an earlier transition.
    Diverts(Setback),
    /// The transition reaches its target or a failure state.
    Arrives {
        /// The leaf, or `None` if the row stays.
        target: Option<StateId>,
        /// The innermost parent that was not left.
        within: Option<StateId>,
        /// How the watched action stands.
        watched: Standing,
    },
    /// The instance has finished with a live child that nobody cancels.
    Orphans(ChildId),
}

/// Why a transition did not reach its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setback {
    /// No guard held, or the stepper had a reason of its own.
    Rejected,
    /// An action failed.
    Failed,
    /// An action timed out.
    TimedOut,
}

/// Whether an action is in effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Standing {
    /// It is not.
    No,
    /// It completed, and then its undo gave up in doubt. Or another region is running it, or its undo.
    MaybeUndone,
    /// It is.
    Yes,
}

/// No values at all, but for one bit by which a deadline that is read again differs from one that is remembered.
#[derive(Clone, Debug)]
pub(super) struct Abstract;

impl Data for Abstract {
    type Payload = ();
    type Arguments = Sort;
    type Cause = Setback;
    type Due = bool;
}

/// What an effect stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sort {
    Real,
    /// Any that a search has forgotten.
    Assumed,
    /// More of the watched action's than named undos can end.
    Many,
}

#[derive(Clone)]
pub(super) struct Recorder<'a, D: Details> {
    pub graph: &'a Graph<D>,
    watched: Option<ActionId>,
    /// The innermost region outside which the watched action never runs.
    watched_region: Option<StateId>,
    /// Whether the watched action is in effect with no undo, which the stepper has no need to remember.
    is_lasting: bool,
    happenings: Vec<Happening>,
    /// How many tasks of the row had completed when it failed.
    failed_at: usize,
    /// The last [`Happening::Turn`].
    turn: Option<Happening>,
    /// Whether what was fired was not taken, since the instance is busy.
    pub must_wait: bool,
}

impl<'a, D: Details> Recorder<'a, D> {
    pub fn new(graph: &'a Graph<D>, watched: Option<ActionId>) -> Self {
        let regions =
            (0..graph.states.len()).take_while(|_| graph.has_regions()).filter(|&state| graph.is_region(state));
        let confining = regions.filter(|&region| watched.is_some_and(|it| graph.is_confined(it, Some(region))));
        Self {
            graph,
            watched,
            watched_region: confining.max_by_key(|&region| graph.ancestry(region).count()),
            is_lasting: false,
            happenings: Vec::new(),
            failed_at: 0,
            turn: None,
            must_wait: false,
        }
    }

    pub fn with_lasting(&self, is_lasting: bool) -> Self {
        Self { is_lasting, ..self.clone() }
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

    pub fn note_turn(&mut self, source: StateId, row: Option<RowId>) {
        let turn = Happening::Turn { source, row };
        if self.graph.is_concurrent() && self.turn.replace(turn) != Some(turn) {
            self.note(turn);
        }
    }

    fn note_of(&mut self, work: &Work<Abstract>, now: &Configuration<Abstract>, happening: Happening) {
        self.note_turn(now.state, work.row);
        self.note(happening);
    }

    /// An attempt of a row that is being cut has started before, or never will.
    pub fn note_start(&mut self, instance: &Configuration<Abstract>) {
        let (Some(work), Some(attempt)) = (instance.work(), instance.attempt()) else { return };
        self.note_turn(instance.state, work.row);
        if work.cutting().is_some() {
            return;
        }
        let undoes = attempt.undoes.and_then(|key| instance.effect(key)).map(|effect| effect.action);
        // Only a `rollback` that is written reaches back to key 0.
        let is_unasked = matches!(work.tasks.front(), Some(Task::Rollback(1..)));
        let call = match (self.graph.is_concurrent(), &work.failure) {
            _ if is_unasked => None,
            (true, Some(_)) => Some(usize::MAX),
            (true, None) => Some(work.completed),
            (false, _) => Some(work.completed - self.failed_at),
        };
        let in_rollback = matches!(work.tasks.front(), Some(Task::Rollback(_)));
        let is_running = others(instance).any(|other| Some(other.action) == self.watched);
        let watched = self.standing(instance).max(if is_running { Standing::MaybeUndone } else { Standing::No });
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
        let standings = effects.map(|effect: &Effect<Abstract>| {
            let is_shaky = effect.undo_in_doubt.is_some() || others(instance).any(|it| it.undoes == Some(effect.key));
            if is_shaky { Standing::MaybeUndone } else { Standing::Yes }
        });
        if self.is_lasting { Standing::Yes } else { standings.max().unwrap_or(Standing::No) }
    }
}

/// The attempts of the lanes whose turn it is not.
fn others(instance: &Configuration<Abstract>) -> impl Iterator<Item = &Attempt> {
    let others = instance.lanes().enumerate().filter(|&(lane, _)| lane != instance.turn);
    others.filter_map(|(_, lane)| lane.attempt())
}

impl<D: Details> Host<D, Abstract> for Recorder<'_, D> {
    fn step_limit(&self) -> u32 {
        u32::MAX
    }

    fn arguments(&mut self, _: &Call<D>, _: Option<&()>) -> Result<Sort, Setback> {
        Ok(Sort::Real)
    }

    fn deadline(&mut self, _: Alarm) -> Result<Option<bool>, Setback> {
        Ok(Some(true))
    }

    fn name_call(&self, _: ActionId, _: Option<(StateId, &Sort)>) -> u64 {
        // With all arguments alike, a doubt changes which key a call has, and never which calls are made.
        0
    }

    fn cause(&self, _: Obstacle) -> Setback {
        Setback::Rejected
    }

    fn hear(&mut self, news: News<'_, Abstract>, now: &Configuration<Abstract>) {
        match news {
            News::Started(work) => work.row.into_iter().for_each(|row| self.note_of(work, now, Happening::Takes(row))),
            News::Rejected(..) => {
                self.happenings.pop();
                self.note(Happening::Rejected);
            }
            News::MustWait => self.must_wait = true,
            News::RowFailed(work, _) => self.failed_at = work.completed,
            News::Cut(work, _) => work.row.into_iter().for_each(|row| self.note_of(work, now, Happening::Cut(row))),
            News::Settled(home) => {
                self.is_lasting &= !self.graph.covers(home, self.watched_region);
                self.note(Happening::Settles);
            }
            News::CancelsChildren(child) => self.note(Happening::Cancels(child)),
            News::Arrived(work) => {
                let (within, watched) = (work.arrival.and_then(|arrival| arrival.within), self.standing(now));
                self.note_turn(now.state, work.row);
                self.happenings.extend(work.scope.entered.iter().map(|&state| Happening::Enters { state, watched }));
                self.happenings.extend(work.failure.filter(|_| !self.graph.is_simple()).map(Happening::Diverts));
                self.note(Happening::Arrives { target: work.target(), within, watched });
            }
            News::Entered if self.graph.is_terminal(now.main.state) => {
                let joined = now.live.iter().filter(|&&(child, _)| self.graph.children[child] == Child::Joined);
                self.happenings.extend(joined.map(|&(child, _)| Happening::Orphans(child)));
            }
            _ => {}
        }
    }
}
