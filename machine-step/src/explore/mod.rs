//! Every way that a machine can go: the stepper, given each answer in turn.
//!
//! Guards go either way, any call may fail in any way, and an `at(..)` deadline may always have moved. Events come as
//! letters, since all that a caller's event can lead to, a letter's can too, unless it is cut. The actions of different regions end in
//! every order, and whatever the instance admits may come between them.

mod lanes;
mod position;
mod recorder;
mod snapshot;
mod thinning;

use std::collections::VecDeque;

pub use position::{Position, Precision};
pub use recorder::{Happening, Setback, Standing};

use self::position::{Blur, Start};
use self::recorder::{Abstract, Recorder, Sort};
use self::thinning::Thinning;
use crate::configuration::{Alarm, Configuration, Next, Task};
use crate::graph::{Action, ActionId, ChildId, Details, EventId, Graph, Kind, Nature, StateId, TimerId, Trigger};
use crate::{Mishap, Question, Stepper};

/// What sets a transition off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// The instance is created.
    Create,
    /// An instance is adopted in this external state.
    Adopt(StateId),
    /// An event comes.
    Event(EventId),
    /// A timer comes due.
    Timer(TimerId),
    /// It follows from the transition before.
    Automatic,
    /// An operator retries the parked instance.
    Retry,
    /// The owner of a plain machine calls `resume`.
    Resume,
    /// The running action of the lane that is in this state ends.
    Answer(StateId),
    /// A child is heard to have ended.
    Ended(ChildId),
    /// A child is heard to have parked.
    Parked(ChildId),
    /// Those regions of this fork that the search does not follow finish, or take the row that the happenings name.
    Unseen(StateId),
}

/// One way from a position to the next.
#[derive(Clone, Debug)]
pub struct Transition {
    /// What sets it off.
    pub input: Input,
    /// The index of the group that is fired, or of the first of several. A creation and an adoption have none.
    pub group: Option<usize>,
    /// The answers that lead this way, and what follows from them, in order.
    pub happenings: Vec<Happening>,
    /// Where it ends. `None` if the instance is parked in mid-row, where a retry only asks the same question again, or
    /// if a plain machine fails to start.
    pub to: Option<Position>,
}

/// Finds the transitions of one graph.
pub struct Explorer<'a, D: Details> {
    graph: &'a Graph<D>,
    recorder: Recorder<'a, D>,
    blur: Option<Blur>,
    /// It takes the place of the blur's effects in a graph that is not simple.
    thinning: Option<Thinning>,
    /// Whether the positions have all the timers that have fired, so that the order of the others can be relied on.
    knows_spent_timers: bool,
}

/// A transition that has been followed up to a question.
#[derive(Clone)]
struct Branch<'a, D: Details> {
    instance: Configuration<Abstract>,
    recorder: Recorder<'a, D>,
}

impl<'a, D: Details> Branch<'a, D> {
    fn stepper(&mut self) -> Stepper<'_, D, Abstract, Recorder<'a, D>> {
        Stepper { graph: self.recorder.graph, instance: &mut self.instance, host: &mut self.recorder }
    }

    fn fire(&mut self, event: EventId) {
        if self.recorder.graph.kind == Kind::Durable {
            self.stepper().fire_letter(event, ());
        } else {
            self.stepper().fire_event(event, ());
        }
    }
}

impl<'a, D: Details> Explorer<'a, D> {
    /// Each [`Happening`] tells how the `watched` action then stands.
    #[must_use]
    pub fn new(graph: &'a Graph<D>, watched: Option<ActionId>, precision: Precision) -> Self {
        let blur = Blur::new(graph, watched, precision);
        let thinning = (blur.is_some() && !graph.is_simple()).then(|| Thinning::new(graph, watched, precision));
        Self { graph, recorder: Recorder::new(graph, watched), knows_spent_timers: blur.is_none(), blur, thinning }
    }

    /// Has a timer wait for those that are due before it, as it does when the precision is exact.
    pub(crate) fn with_order_of_timers(self) -> Self {
        Self { knows_spent_timers: true, ..self }
    }

    /// The ways in which an instance comes to be: created, then adopted in each external leaf or fork.
    #[must_use]
    pub fn beginnings(&self) -> Vec<Transition> {
        let (graph, mut found) = (self.graph, Vec::new());
        let branch = |instance| vec![Branch { instance, recorder: self.recorder.clone() }];
        let created = Position::of(graph, Configuration::created(graph.initial), false);
        self.follow(vec![self.branch_at(&created, None)], Input::Create, None, &created, &mut found);
        let mut is_parent = vec![false; graph.states.len()];
        graph
            .states
            .iter()
            .filter_map(|state| state.parent)
            .for_each(|parent| is_parent[parent] = !graph.is_fork(parent));
        for state in (0..graph.states.len()).filter(|&state| graph.states[state].external && !is_parent[state]) {
            self.follow(branch(Configuration::adopted(state)), Input::Adopt(state), None, &created, &mut found);
        }
        found
    }

    /// What can set off a transition from `position`.
    #[must_use]
    pub fn inputs(&self, position: &Position) -> Vec<Input> {
        let graph = self.graph;
        if let Some(instance) = position.instance() {
            return self.inputs_of_lanes(position, instance);
        }
        match position.pending() {
            Some(_) if position.is_parked() => return vec![Input::Retry],
            Some(_) => return vec![Input::Automatic],
            None => {}
        }
        let groups = graph.groups_of(position.state());
        let must_wait = |timer| self.knows_spent_timers && self.is_preceded(position, position.state(), timer);
        let input = |trigger| match trigger {
            Trigger::Arrival => (graph.kind != Kind::Durable).then_some(Input::Resume),
            Trigger::Event(event) => Some(Input::Event(event)),
            Trigger::Timer(timer) => (!position.has_spent(timer) && !must_wait(timer)).then_some(Input::Timer(timer)),
            _ => None,
        };
        groups.iter().filter_map(|group| input(group.trigger)).collect()
    }

    /// Whether another timer of `state` that has yet to fire is due before `timer`.
    pub(crate) fn is_preceded(&self, position: &Position, state: StateId, timer: TimerId) -> bool {
        self.graph.groups_of(state).iter().any(|group| {
            matches!(group.trigger, Trigger::Timer(other) if self.graph.always_precedes(other, timer) && !position.has_spent(other))
        })
    }

    /// The transitions that one of the position's [`inputs`](Self::inputs) may set off. The first has no failure.
    #[must_use]
    pub fn transitions(&self, position: &Position, input: Input) -> Vec<Transition> {
        if let Some(instance) = position.instance() {
            return self.transitions_of_lanes(position, instance, input);
        }
        let trigger = match input {
            Input::Event(event) => Some(Trigger::Event(event)),
            Input::Timer(timer) => Some(Trigger::Timer(timer)),
            Input::Resume => Some(Trigger::Arrival),
            _ => position.pending().and_then(|reason| reason.trigger()),
        };
        let group = trigger.and_then(|trigger| self.graph.group_index(position.state(), trigger));
        let mut branch = self.branch_at(position, group);
        match input {
            Input::Event(event) => branch.fire(event),
            Input::Timer(timer) => branch.stepper().fire_alarm(Alarm::Timer(timer)),
            Input::Resume => branch.stepper().resume(),
            _ => branch.stepper().retry(),
        }
        let mut found = Vec::new();
        self.follow(vec![branch], input, group, position, &mut found);
        found
    }

    /// Takes up an instance that was put in `position` from outside, as by a migration.
    #[must_use]
    pub fn take_up(&self, position: &Position) -> Option<Position> {
        let mut branch = self.branch_at(position, None);
        branch.instance.effects.retain(|effect| effect.arguments != Sort::Assumed);
        branch.instance.next = Some(Next::TakeUp);
        branch.stepper().advance();
        self.position_after(branch.instance, branch.recorder.is_lasting(), position)
    }

    fn branch_at(&self, position: &Position, group: Option<usize>) -> Branch<'a, D> {
        let recorder = self.recorder.with_lasting(position.is_lasting());
        let mut branch = Branch { instance: position.configuration(), recorder };
        // The recorder has a deadline for every alarm.
        let _ = branch.stepper().start_timers();
        match (&self.thinning, &self.blur) {
            (Some(thinning), _) => thinning.assume_effects(self.graph, &mut branch.instance),
            (None, Some(blur)) => blur.assume_effects(self.graph, group, position, &mut branch.instance),
            (None, None) => {}
        }
        branch
    }

    fn position_after(
        &self,
        mut instance: Configuration<Abstract>,
        is_lasting: bool,
        before: &Position,
    ) -> Option<Position> {
        if instance.lanes().any(|lane| lane.parked.is_some() && !matches!(lane.next, Some(Next::Fire(_)))) {
            return None;
        }
        if let Some(thinning) = &self.thinning {
            thinning.apply(self.graph, &mut instance);
        }
        let position = Position::of(self.graph, instance, is_lasting);
        Some(match &self.blur {
            Some(blur) => blur.apply(position, before),
            None => position,
        })
    }

    fn follow(
        &self,
        first: Vec<Branch<'a, D>>,
        input: Input,
        group: Option<usize>,
        from: &Position,
        found: &mut Vec<Transition>,
    ) {
        let graph = self.graph;
        let mut branches = VecDeque::from(first);
        while let Some(mut branch) = branches.pop_front() {
            loop {
                match branch.stepper().advance() {
                    Question::Guard(row) => {
                        branch.recorder.note_turn(branch.instance.state, Some(row));
                        let group = graph.group_of(row);
                        if row + 1 != group.rows.end || !graph.must_be_total(group) {
                            let mut other = branch.clone();
                            other.recorder.note(Happening::Guard { row, holds: false });
                            other.stepper().guard_rejects(Setback::Rejected);
                            branches.push_back(other);
                        }
                        branch.recorder.note(Happening::Guard { row, holds: true });
                        branch.stepper().guard_holds();
                    }
                    Question::Action(_) if !self.can_be_overtaken(&branch) => self.answer(&mut branch, &mut branches),
                    _ => break,
                }
            }
            let Branch { instance, recorder } = branch;
            if recorder.must_wait {
                continue;
            }
            let to = self.position_after(instance, recorder.is_lasting(), from);
            let mut transition = Transition { input, group, happenings: recorder.into_happenings(), to };
            if graph.kind == Kind::Fallible && (input == Input::Create || from.start != Start::Over) {
                follow_start(&mut transition, from.start);
            }
            found.push(transition);
        }
    }

    /// Completes the attempt whose turn it is, and adds a branch for each other way in which it can end.
    fn answer(&self, branch: &mut Branch<'a, D>, others: &mut impl Extend<Branch<'a, D>>) {
        let Some(action) = branch.instance.attempt().map(|attempt| attempt.action) else { return };
        branch.recorder.note_start(&branch.instance);
        for &mishap in self.mishaps(action, &branch.instance) {
            let mut other = branch.clone();
            other.recorder.note(Happening::Fails { action, mishap });
            let setback = if mishap == Mishap::TimedOut { Setback::TimedOut } else { Setback::Failed };
            other.stepper().fail_action(setback, mishap);
            others.extend([other]);
        }
        let mut spawning = Vec::new();
        for &child in self.graph.actions.get(action).map_or(&[][..], |action| &action.spawns) {
            for mut other in [branch.clone()].into_iter().chain(spawning.clone()) {
                other.recorder.note(Happening::Spawns(child));
                other.stepper().spawned(child, 1);
                spawning.push(other);
            }
        }
        spawning.iter_mut().chain([branch]).for_each(Self::complete);
        others.extend(spawning);
    }

    fn complete(branch: &mut Branch<'a, D>) {
        let instance = &branch.instance;
        let is_named_undo = matches!(instance.work().and_then(|work| work.tasks.front()), Some(Task::Undo(_)));
        let undone = instance.attempt().and_then(|attempt| instance.effect(attempt.undoes?));
        let outlasting = undone.filter(|effect| is_named_undo && effect.arguments == Sort::Many).cloned();
        branch.recorder.note_completion(instance);
        branch.stepper().complete();
        branch.instance.effects.splice(..0, outlasting);
    }

    fn mishaps(&self, action: ActionId, instance: &Configuration<Abstract>) -> &'static [Mishap] {
        let is_cleaning_up = instance.work().is_some_and(|work| work.failure.is_some());
        match self.graph.kind {
            _ if self.graph.nature(action) == Nature::Inline => &[],
            Kind::Infallible => &[],
            Kind::Fallible => &[Mishap::Permanent],
            // That parks the instance at this very question.
            Kind::Durable if is_cleaning_up => &[],
            Kind::Durable if instance.work().is_some_and(|work| work.cutting().is_some()) => {
                let leaves_doubt = |action: &Action<D>| action.undo.is_some() || action.is_undo;
                let matters = self.graph.actions.get(action).is_some_and(leaves_doubt);
                if matters { &[Mishap::Permanent, Mishap::InDoubt] } else { &[Mishap::Permanent] }
            }
            Kind::Durable if self.graph.actions.get(action).is_some_and(|action| action.has_timeout) => {
                &[Mishap::Permanent, Mishap::InDoubt, Mishap::TimedOut]
            }
            Kind::Durable => &[Mishap::Permanent, Mishap::InDoubt],
        }
    }
}

/// Notes how a plain machine's `start` is going, and ends the path if that has failed and its chain has come to rest.
fn follow_start(transition: &mut Transition, before: Start) {
    let is_failure = |happening: &Happening| matches!(happening, Happening::Fails { .. } | Happening::Rejected);
    let has_failed = before == Start::Failed || transition.happenings.iter().any(is_failure);
    transition.to.take_if(|to| has_failed && to.pending().is_none());
    if let Some(to) = transition.to.as_mut().filter(|to| to.pending().is_some()) {
        to.start = if has_failed { Start::Failed } else { Start::UnderWay };
    }
}
