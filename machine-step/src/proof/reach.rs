//! Where an instance can get to, and what can follow from there.

use std::collections::HashMap;

use super::{Method, TooLong, product};
use crate::explore::{Explorer, Happening, Input, Position, Precision, Transition};
use crate::graph::{Details, Graph, Group, RowId, StateId, Trigger};

/// What the search may spend. A transition costs the square of its group's size, as its branches do.
const BUDGET: usize = 500_000;
/// What even the simplest transition counts as.
const LEAST_COST: usize = 10;

/// All that can happen to the instances of one graph.
#[derive(Debug)]
pub struct Reach {
    /// The positions that an instance can be in, but for those in which it is parked.
    pub visits: Vec<Visit>,
    /// For each group, whether it is ever fired.
    pub fired: Vec<bool>,
    /// For each fork in which an instance can get stuck, one way that it does.
    pub standstills: Vec<Standstill>,
}

/// Regions that never get on.
#[derive(Debug)]
pub struct Standstill {
    /// The state that has them.
    pub fork: StateId,
    /// The states that the regions are in, as far as that matters.
    pub active: Vec<StateId>,
    /// Those that wait for each other with `in(..)`. With none, the fork can neither be left nor be done.
    pub waiting: Vec<StateId>,
    /// How an instance gets there.
    pub path: Vec<Transition>,
}

/// One position.
#[derive(Debug)]
pub struct Visit {
    /// The leaf or fork of its main lane.
    pub state: StateId,
    /// Those of its regions. Regions that do not depend on one another may be in different visits.
    pub active: Vec<StateId>,
    /// Whether the instance waits there. If not, it goes on by itself.
    pub rests: bool,
    /// The indices of those that one transition can lead to.
    pub next: Vec<usize>,
}

impl Reach {
    /// Explores `graph` from its beginnings. `can_answer(row, holds)` says whether a row's guard can give that answer,
    /// once the rows before it have not held.
    ///
    /// # Errors
    /// If there are too many positions, or transitions with too many ways to fail.
    pub fn of<D: Details>(graph: &Graph<D>, can_answer: &dyn Fn(RowId, bool) -> bool) -> Result<Self, TooLong> {
        Self::by(Method::Fastest, graph, can_answer)
    }

    /// The same, by a method of the caller's choice.
    ///
    /// # Errors
    /// Likewise.
    pub fn by<D: Details>(
        method: Method,
        graph: &Graph<D>,
        can_answer: &dyn Fn(RowId, bool) -> bool,
    ) -> Result<Self, TooLong> {
        if !graph.is_simple() {
            return product::reach(graph, can_answer, method);
        }
        let mut search = Search {
            graph,
            explorer: Explorer::new(graph, None, Precision::NoEffects),
            can_answer,
            reach: Self { visits: Vec::new(), fired: vec![false; graph.groups.len()], standstills: Vec::new() },
            positions: Vec::new(),
            at_rest: vec![None; graph.states.len()],
            others: HashMap::new(),
            budget: BUDGET,
        };
        search.spend(graph.start.len())?;
        search.arrivals(search.explorer.beginnings());
        let mut visit = 0;
        while let Some(position) = search.positions.get(visit).cloned() {
            search.reach.visits[visit].next = search.successors(&position)?;
            visit += 1;
        }
        Ok(search.reach)
    }
}

impl<D: Details> Graph<D> {
    /// Whether the group has no failure state, and no automatic step follows any of its rows.
    #[must_use]
    pub fn is_one_plain_step(&self, group: &Group<D>) -> bool {
        group.on_reject.is_none()
            && self.rows_of(group).iter().all(|row| {
                row.on_error.is_none()
                    && row.on_timeout.is_none()
                    && self.follower(row.source, row.target, row.auto_event).is_none()
            })
    }
}

struct Search<'a, D: Details> {
    graph: &'a Graph<D>,
    explorer: Explorer<'a, D>,
    can_answer: &'a dyn Fn(RowId, bool) -> bool,
    reach: Reach,
    /// Of each visit.
    positions: Vec<Position>,
    /// By state, the visit that rests there with no timer spent. Most are such, and a macro hashes slowly.
    at_rest: Vec<Option<usize>>,
    others: HashMap<Position, usize>,
    budget: usize,
}

impl<D: Details> Search<'_, D> {
    fn successors(&mut self, position: &Position) -> Result<Vec<usize>, TooLong> {
        let (graph, state, mut next) = (self.graph, position.state(), Vec::new());
        if let Some(trigger) = position.pending().and_then(|reason| reason.trigger()) {
            return self.explore(position, Input::Automatic, graph.group_index(state, trigger));
        }
        for index in graph.states[state].groups.clone() {
            let group = &graph.groups[index];
            let input = match group.trigger {
                // That is true of most groups, and needs no exploring.
                Trigger::Event(_) if position.spent().is_empty() && graph.is_one_plain_step(group) => {
                    self.reach.fired[index] = true;
                    for row in group.rows.clone() {
                        let (is_guarded, target) = (graph.rows[row].is_guarded, graph.rows[row].target);
                        if !is_guarded || (self.can_answer)(row, true) {
                            next.push(self.resting_visit(target.unwrap_or(state)));
                        }
                        if !is_guarded || !(self.can_answer)(row, false) {
                            break;
                        }
                    }
                    continue;
                }
                Trigger::Event(event) => Input::Event(event),
                Trigger::Timer(timer) => {
                    self.budget =
                        self.budget.checked_sub(graph.states[state].groups.len() / LEAST_COST).ok_or(TooLong)?;
                    if position.spent().contains(&timer) || self.explorer.is_preceded(position, state, timer) {
                        continue;
                    }
                    Input::Timer(timer)
                }
                Trigger::Arrival if self.explorer.inputs(position).contains(&Input::Resume) => Input::Resume,
                _ => continue,
            };
            next.extend(self.explore(position, input, Some(index))?);
        }
        Ok(next)
    }

    fn explore(&mut self, position: &Position, input: Input, group: Option<usize>) -> Result<Vec<usize>, TooLong> {
        if let Some(group) = group {
            self.reach.fired[group] = true;
            self.spend(self.graph.rows_of(&self.graph.groups[group]).iter().map(|row| 1 + row.calls.len()).sum())?;
        }
        Ok(self.arrivals(self.explorer.transitions(position, input)))
    }

    /// Where those of `transitions` end that the guards allow. A retry leads nowhere that the first try could not.
    fn arrivals(&mut self, transitions: Vec<Transition>) -> Vec<usize> {
        let can_answer = self.can_answer;
        let is_possible = |happening: &Happening| match *happening {
            Happening::Guard { row, holds } => can_answer(row, holds),
            _ => true,
        };
        let possible = transitions.into_iter().filter(|transition| transition.happenings.iter().all(is_possible));
        possible.filter_map(|transition| transition.to).filter(|to| !to.is_parked()).map(|to| self.visit(to)).collect()
    }

    fn visit(&mut self, mut position: Position) -> usize {
        // A timer with no known delay holds back no other, and each that is remembered doubles the positions.
        position.forget_timers(|timer| self.graph.timers[timer].delay.is_none());
        if position.pending().is_none() && position.spent().is_empty() {
            return self.resting_visit(position.state());
        }
        if let Some(&known) = self.others.get(&position) {
            return known;
        }
        self.others.insert(position.clone(), self.positions.len());
        self.add(position)
    }

    fn resting_visit(&mut self, state: StateId) -> usize {
        let visit = self.at_rest[state].unwrap_or_else(|| self.add(Position::at(state)));
        self.at_rest[state] = Some(visit);
        visit
    }

    fn add(&mut self, position: Position) -> usize {
        self.reach.visits.push(Visit {
            state: position.state(),
            active: Vec::new(),
            rests: position.pending().is_none(),
            next: Vec::new(),
        });
        self.positions.push(position);
        self.positions.len() - 1
    }

    fn spend(&mut self, size: usize) -> Result<(), TooLong> {
        self.budget = self.budget.checked_sub(LEAST_COST + size.saturating_mul(size)).ok_or(TooLong)?;
        Ok(())
    }
}
