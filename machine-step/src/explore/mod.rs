//! Every way that a machine can go: the stepper, given each answer in turn.
//!
//! Guards go either way, any call may fail in any way, and an `at(..)` deadline may always have moved. Events come as
//! letters, since all that a caller's event can lead to, a letter's can too.

mod position;
mod recorder;

use std::collections::VecDeque;

pub use position::{Position, Precision};
pub use recorder::{Happening, Standing};

use self::position::{Blur, Start};
use self::recorder::{Abstract, Recorder};
use crate::configuration::{Alarm, Configuration, Next};
use crate::graph::{ActionId, ChildId, Details, EventId, Graph, Kind, StateId, TimerId, Trigger};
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
    /// The index of the group that is fired. A creation and an adoption have none.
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
    watched: Option<ActionId>,
    blur: Option<Blur>,
}

/// A transition that has been followed up to a question.
#[derive(Clone)]
struct Branch {
    instance: Configuration<Abstract>,
    recorder: Recorder,
}

impl Branch {
    fn stepper<'a, D: Details>(&'a mut self, graph: &'a Graph<D>) -> Stepper<'a, D, Abstract, Recorder> {
        Stepper { graph, instance: &mut self.instance, host: &mut self.recorder }
    }
}

impl<'a, D: Details> Explorer<'a, D> {
    /// Each [`Happening`] tells how the `watched` action then stands.
    #[must_use]
    pub fn new(graph: &'a Graph<D>, watched: Option<ActionId>, precision: Precision) -> Self {
        Self { graph, watched, blur: Blur::new(graph, watched, precision) }
    }

    /// The ways in which an instance comes to be: created, then adopted in each external leaf.
    #[must_use]
    pub fn beginnings(&self) -> Vec<Transition> {
        let (graph, mut found) = (self.graph, Vec::new());
        let branch = |instance| Branch { instance, recorder: Recorder::new(self.watched, false) };
        let created = Position::of(graph, &Configuration::created(graph.initial), false);
        self.follow(self.branch_at(&created, None), Input::Create, None, &created, &mut found);
        let mut is_parent = vec![false; graph.states.len()];
        graph.states.iter().filter_map(|state| state.parent).for_each(|parent| is_parent[parent] = true);
        for state in (0..graph.states.len()).filter(|&state| graph.states[state].external && !is_parent[state]) {
            self.follow(branch(Configuration::adopted(state)), Input::Adopt(state), None, &created, &mut found);
        }
        found
    }

    /// What can set off a transition from `position`.
    #[must_use]
    pub fn inputs(&self, position: &Position) -> Vec<Input> {
        let graph = self.graph;
        match position.pending() {
            Some(_) if position.is_parked() => return vec![Input::Retry],
            Some(_) => return vec![Input::Automatic],
            None => {}
        }
        let groups = graph.groups_of(position.state());
        let must_wait = |timer| self.blur.is_none() && self.must_wait(position, timer);
        let input = |trigger| match trigger {
            Trigger::Arrival => (graph.kind != Kind::Durable).then_some(Input::Resume),
            Trigger::Event(event) => Some(Input::Event(event)),
            Trigger::Timer(timer) => (!position.has_spent(timer) && !must_wait(timer)).then_some(Input::Timer(timer)),
            _ => None,
        };
        groups.iter().filter_map(|group| input(group.trigger)).collect()
    }

    /// Whether another timer that has yet to fire is due before `timer`.
    pub(crate) fn must_wait(&self, position: &Position, timer: TimerId) -> bool {
        self.graph.groups_of(position.state()).iter().any(|group| {
            matches!(group.trigger, Trigger::Timer(other) if self.graph.always_precedes(other, timer) && !position.has_spent(other))
        })
    }

    /// The transitions that one of the position's [`inputs`](Self::inputs) may set off. The first has no failure.
    #[must_use]
    pub fn transitions(&self, position: &Position, input: Input) -> Vec<Transition> {
        let trigger = match input {
            Input::Event(event) => Some(Trigger::Event(event)),
            Input::Timer(timer) => Some(Trigger::Timer(timer)),
            Input::Resume => Some(Trigger::Arrival),
            _ => position.pending().and_then(|reason| reason.trigger()),
        };
        let group = trigger.and_then(|trigger| self.graph.group_index(position.state(), trigger));
        let mut branch = self.branch_at(position, group);
        let mut stepper = branch.stepper(self.graph);
        match input {
            Input::Event(event) if self.graph.kind == Kind::Durable => stepper.fire_letter(event, ()),
            Input::Event(event) => stepper.fire_event(event, ()),
            Input::Timer(timer) => stepper.fire_alarm(Alarm::Timer(timer)),
            Input::Resume => stepper.resume(),
            _ => stepper.retry(),
        }
        let mut found = Vec::new();
        self.follow(branch, input, group, position, &mut found);
        found
    }

    /// Takes up an instance that was put in `position` from outside, as by a migration.
    #[must_use]
    pub fn take_up(&self, position: &Position) -> Option<Position> {
        let mut branch = self.branch_at(position, None);
        branch.instance.next = Some(Next::TakeUp);
        branch.stepper(self.graph).advance();
        self.position_after(&branch, position)
    }

    fn branch_at(&self, position: &Position, group: Option<usize>) -> Branch {
        let recorder = Recorder::new(self.watched, position.is_lasting());
        let mut branch = Branch { instance: position.configuration(), recorder };
        // The recorder has a deadline for every alarm.
        let _ = branch.stepper(self.graph).start_timers();
        if let Some(blur) = &self.blur {
            blur.assume_effects(self.graph, group, position, &mut branch.instance);
        }
        branch
    }

    fn position_after(&self, branch: &Branch, before: &Position) -> Option<Position> {
        let instance = &branch.instance;
        if instance.work().is_some() || (instance.parked.is_some() && instance.next.is_none()) {
            return None;
        }
        let position = Position::of(self.graph, instance, branch.recorder.is_lasting());
        Some(match &self.blur {
            Some(blur) => blur.apply(position, before),
            None => position,
        })
    }

    fn follow(&self, first: Branch, input: Input, group: Option<usize>, from: &Position, found: &mut Vec<Transition>) {
        let graph = self.graph;
        let last_of_total = group.map(|group| &graph.groups[group]).filter(|group| graph.must_be_total(group));
        let last_of_total = last_of_total.map(|group| group.rows.end - 1);
        let mut branches = VecDeque::from([first]);
        while let Some(mut branch) = branches.pop_front() {
            loop {
                match branch.stepper(graph).advance() {
                    Question::Guard(row) => {
                        if Some(row) != last_of_total {
                            let mut other = branch.clone();
                            other.recorder.note(Happening::Guard { row, holds: false });
                            other.stepper(graph).guard_rejects(());
                            branches.push_back(other);
                        }
                        branch.recorder.note(Happening::Guard { row, holds: true });
                        branch.stepper(graph).guard_holds();
                    }
                    Question::Action(action) => {
                        branch.recorder.note_start(&branch.instance);
                        for &mishap in self.mishaps(action, &branch.instance) {
                            let mut other = branch.clone();
                            other.recorder.note(Happening::Fails { action, mishap });
                            other.stepper(graph).fail_action((), mishap);
                            branches.push_back(other);
                        }
                        branch.recorder.note_completion(&branch.instance);
                        branch.stepper(graph).complete();
                    }
                    Question::Between | Question::Rests | Question::Parked => break,
                }
            }
            let to = self.position_after(&branch, from);
            let mut transition = Transition { input, group, happenings: branch.recorder.into_happenings(), to };
            if graph.kind == Kind::Fallible && (input == Input::Create || from.start != Start::Over) {
                follow_start(&mut transition, from.start);
            }
            found.push(transition);
        }
    }

    fn mishaps(&self, action: ActionId, instance: &Configuration<Abstract>) -> &'static [Mishap] {
        let is_cleaning_up = instance.work().is_some_and(|work| work.failure.is_some());
        match self.graph.kind {
            Kind::Infallible => &[],
            Kind::Fallible => &[Mishap::Permanent],
            // That parks the instance at this very question.
            Kind::Durable if is_cleaning_up => &[],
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
