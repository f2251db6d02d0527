//! A model of what a transition has to do. It follows the journal, and says which action is owed after each commit.
//!
//! So no action is left out or done twice, one that has failed for good is never owed again, and whatever is in effect
//! or in doubt is undone, newest first.

mod entries;

use std::collections::VecDeque;

use machine_runtime::EntryKind;
use machine_runtime::graph::{self, Failure, Graph, Row, Trigger};

use super::Verdict;
use super::life::{Life, Step};
use crate::trip::{Ticket, graph};

/// One action or undo at one point of one transition, over all its attempts.
#[derive(Clone, Default)]
pub struct Visit {
    pub action: &'static str,
    pub ticket: Option<Ticket>,
    /// The visit whose key it must have: itself, unless it repeats a call that was left in doubt.
    pub key_of: usize,
    pub undoes: Option<usize>,
    pub failures: u32,
    /// It undoes an action whose changes to the context were dropped.
    pub drops_changes: bool,
    in_doubt: bool,
    takeovers: u32,
    completed: bool,
    state: String,
    /// The position of its call in its row.
    position: usize,
    /// The visit whose key its next undo must have, since an undo of it was left in doubt.
    undo_key_of: Option<usize>,
}

enum Task {
    /// An earlier try at the row has done this for good.
    Done,
    Call(&'static str),
    /// Undo the effects from this visit on.
    UndoFrom(usize),
}

#[derive(Default)]
struct Transition {
    /// Absent for a creation.
    row: Option<&'static Row>,
    ticket: Option<Ticket>,
    tasks: VecDeque<Task>,
    tasks_done: usize,
    first_visit: usize,
    failed: bool,
    edge: Option<&'static Failure>,
}

/// Whether the event under way came by mail, which decides what a failure with nowhere to go leads to.
#[derive(Clone, Copy, Default, PartialEq)]
enum Letter {
    #[default]
    None,
    Kept,
    /// An action has said `permanent`.
    UsedUp,
}

#[derive(Default)]
struct Model {
    version: u32,
    state: String,
    parked: bool,
    unborn: bool,
    transition: Option<Transition>,
    auto_event: Option<&'static str>,
    /// The positions of the calls that a failed row has completed and not undone. A retry passes over them.
    standing: Vec<usize>,
    letter: Letter,
    /// The actions that an operator has said to leave out.
    skipped: Vec<String>,
    visits: Vec<Visit>,
    // These three are indexes of visits.
    current: Option<usize>,
    effects: Vec<usize>,
    doubts: Vec<usize>,
    /// The entry that must come next, in the same commit.
    owed: Option<EntryKind>,
}

/// For each step, the visit that is owed after it.
pub fn follow(life: &Life<'_>) -> Verdict<Vec<Option<Visit>>> {
    let mut model = Model::default();
    let follow = |(before, step): (_, &Step<'_>)| {
        model.commit(before, step).map_err(|why| format!("at #{}, {why}", step.place))?;
        Ok(model.current.map(|visit| model.visits[visit].clone()))
    };
    life.pairs().map(follow).collect()
}

fn ensure(holds: bool, otherwise: &str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

fn tasks(calls: &[graph::Call]) -> VecDeque<Task> {
    let task = |call: &graph::Call| if call.action == "rollback" { Task::UndoFrom(0) } else { Task::Call(call.action) };
    calls.iter().map(task).collect()
}

impl Transition {
    fn target(&self) -> Option<&'static str> {
        match self.row {
            _ if self.failed => self.edge.map(|edge| edge.target),
            Some(row) => row.target,
            None => Some(graph(1).initial),
        }
    }

    fn finish_task(&mut self) {
        self.tasks.pop_front();
        self.tasks_done += 1;
    }

    fn fail(&mut self, edge: Option<&'static Failure>) {
        (self.failed, self.edge) = (true, edge);
        self.tasks = match edge {
            Some(edge) => tasks(edge.route(self.tasks_done).calls),
            None => [Task::UndoFrom(self.first_visit)].into(),
        };
    }
}

impl Model {
    fn commit(&mut self, before: Option<&Step<'_>>, step: &Step<'_>) -> Verdict {
        self.version = step.listing.version;
        if step.consume.is_some() {
            self.letter = Letter::Kept;
        }
        let by_engine = !step.is_operators() && !step.leaves_unread();
        let end = before.and_then(|before| before.end_before(step.place));
        if let Some(visit) = self.current.filter(|_| !by_engine) {
            self.visits[visit].in_doubt |= before.is_some_and(|before| before.lease.is_some());
        }
        for entry in &step.entries {
            if by_engine {
                self.advance();
            }
            self.entry(entry, end).map_err(|why| format!("{:?} is wrong: {why}", entry.kind))?;
        }
        if !by_engine {
            return Ok(());
        }
        self.advance();
        if let Some(kind) = self.owed {
            return Err(format!("{kind:?} is missing"));
        }
        if step.takes_mail {
            self.letter = Letter::None;
        }
        let goes_on = |row: &Row| row.source == self.state && row.trigger == Trigger::Arrival;
        let is_done = self.transition.is_none() && self.auto_event.is_none() && !self.graph().rows.iter().any(goes_on);
        ensure(self.parked || self.current.is_some() || is_done, "it rests with a step still to take")?;
        let target = self.transition.as_ref().and_then(Transition::target);
        ensure(step.listing.entering.as_deref() == target, "`entering` is not the transition's target")
    }

    fn graph(&self) -> &'static Graph {
        graph(self.version)
    }

    fn policy(&self, visit: usize) -> Option<&'static graph::Action> {
        self.graph().actions.iter().find(|known| known.name == self.visits[visit].action)
    }

    fn undo_of(&self, visit: usize) -> Option<&'static str> {
        self.policy(visit)?.undo
    }

    fn begin(&mut self, row: Option<&'static Row>, ticket: Option<Ticket>) {
        let (mut tasks, first_visit) = (tasks(row.map_or(self.graph().start, |row| row.calls)), self.visits.len());
        for position in std::mem::take(&mut self.standing) {
            tasks[position] = Task::Done;
        }
        self.transition = Some(Transition { row, ticket, tasks, first_visit, ..Transition::default() });
    }

    /// Finds the next visit, or else ends a transition of a kind that ends without an entry.
    fn advance(&mut self) {
        if self.parked || self.owed.is_some() {
            return;
        }
        if self.unborn && self.transition.is_none() {
            self.begin(None, None);
        }
        let Some(mut transition) = self.transition.take() else { return };
        while self.current.is_none() && !transition.tasks.is_empty() {
            match self.next_visit(&transition) {
                Some(visit) => {
                    self.current = Some(self.visits.len());
                    self.visits.push(Visit { state: self.state.clone(), position: transition.tasks_done, ..visit });
                }
                None => transition.finish_task(),
            }
        }
        match (self.current, transition.failed && transition.edge.is_none()) {
            // Nobody waits to be told that an automatic step, a timer or a letter failed.
            (None, true) if transition.ticket.is_none() || self.letter == Letter::Kept => {
                self.owed = Some(EntryKind::Parked);
            }
            (None, true) => {
                self.owed = (self.letter == Letter::UsedUp).then_some(EntryKind::Dropped);
                self.forget_tries();
            }
            (None, false) if transition.row.is_none() => (self.unborn, self.skipped) = (false, Vec::new()),
            _ => self.transition = Some(transition),
        }
    }

    /// The trigger is done with, so nothing of the tries at its row is left.
    fn forget_tries(&mut self) {
        self.skipped.clear();
        self.standing.clear();
        self.letter = Letter::None;
    }

    /// `None` if the first task has nothing left to run.
    fn next_visit(&mut self, transition: &Transition) -> Option<Visit> {
        let effect = match *transition.tasks.front()? {
            Task::Done => None,
            Task::Call(name) if self.skipped.iter().any(|skipped| skipped == name) => None,
            Task::Call("settle") => {
                self.effects.clear();
                None
            }
            Task::Call(name) if self.graph().actions.iter().any(|action| action.undo == Some(name)) => {
                self.effects.iter().copied().rfind(|&effect| self.undo_of(effect) == Some(name))
            }
            Task::Call(action) => return Some(self.visit_to(action, transition)),
            Task::UndoFrom(first) => self.effects.last().copied().filter(|&effect| effect >= first),
        }?;
        let Visit { ticket, completed, undo_key_of, .. } = self.visits[effect];
        let (action, key_of) = (self.undo_of(effect)?, undo_key_of.unwrap_or(self.visits.len()));
        let in_doubt = undo_key_of.is_some();
        Some(Visit {
            action,
            ticket,
            key_of,
            in_doubt,
            undoes: Some(effect),
            drops_changes: !completed,
            ..Visit::default()
        })
    }

    fn visit_to(&self, action: &'static str, transition: &Transition) -> Visit {
        let call = transition.row.into_iter().flat_map(|row| row.calls).find(|call| call.action == action);
        let arguments = call.map_or("", |call| call.arguments);
        let ticket = if arguments == "ticket" { transition.ticket } else { arguments.parse().ok() };
        let same = |visit: &&Visit| visit.action == action && visit.state == self.state && visit.ticket == ticket;
        let doubted = self.doubts.iter().map(|&doubt| &self.visits[doubt]).find(same).map(|visit| visit.key_of);
        let key_of = doubted.unwrap_or(self.visits.len());
        Visit { action, ticket, key_of, in_doubt: doubted.is_some(), ..Visit::default() }
    }
}
