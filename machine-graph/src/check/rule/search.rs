//! The shortest path that breaks a rule, by a breadth-first search that follows one action's effect.
//!
//! Effects form a stack, and a named undo ends the newest of those that it undoes. So one number tells whether an action
//! is in effect: how many such undos it would take to end its oldest effect. Each rule gets easier to break as that
//! depth moves one way, so a node is searched again only with a worse depth than it has had.

use std::collections::HashMap;

use super::steps::{Node, Step, Steps};
use crate::graph::{ActionId, Call, Callee, Graph, StateId, TimerId};
use crate::sort;
use crate::table::Deadline;

/// With more one-shot timers that matter to a rule, all are taken to repeat: each doubles the search.
const ONE_SHOT_TIMERS: usize = 8;

/// What breaks a rule.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    /// The watched action starts while it is in effect.
    Twice,
    /// This action starts while the watched one is not in effect.
    Without(ActionId),
    /// This state is entered while the watched action is in effect.
    Dirty(StateId),
}

pub(super) struct Breach<'a> {
    /// Indices of [`Steps::list`].
    pub path: Vec<usize>,
    /// The call of the last step that must not start, unless it is the arrival that breaks the rule.
    pub call: Option<&'a Call>,
}

/// The searches of one version ran out of their budget.
pub(super) struct TooLong;

pub(super) struct Search<'a> {
    pub graph: &'a Graph,
    pub steps: &'a Steps<'a>,
    /// `None` if this version never runs it.
    pub watched: Option<ActionId>,
    pub goal: Goal,
}

struct Visit {
    node: Node,
    depth: usize,
    /// A bit for each one-shot timer that has fired.
    spent: u8,
    step: usize,
    before: Option<usize>,
}

impl<'a> Search<'a> {
    pub fn run(&self, budget: &mut usize) -> Result<Option<Breach<'a>>, TooLong> {
        let (one_shots, deepest) = self.bounds(budget)?;
        let mut worst = vec![None; self.steps.from.len()];
        let mut worst_with_timers = HashMap::new();
        let mut visits: Vec<Visit> = Vec::new();
        let (mut current, mut options, mut depth, mut spent) = (None, &self.steps.first, 0, 0);
        loop {
            for &index in options {
                let step = &self.steps.list[index];
                spend(budget, 1 + step.done.len() + step.route.len())?;
                let Some(spent) = self.spend_timers(step, &one_shots, spent) else { continue };
                let depth = match self.take(step, depth) {
                    Ok(depth) => depth.min(deepest),
                    Err(call) => {
                        let earlier = std::iter::successors(current, |&visit: &usize| visits[visit].before);
                        let mut path: Vec<_> =
                            [index].into_iter().chain(earlier.map(|visit| visits[visit].step)).collect();
                        path.reverse();
                        return Ok(Some(Breach { path, call }));
                    }
                };
                let Some(node) = step.to else { continue };
                let known =
                    if spent == 0 { &mut worst[node] } else { worst_with_timers.entry((node, spent)).or_default() };
                if known.is_none_or(
                    |known| if matches!(self.goal, Goal::Without(_)) { depth < known } else { depth > known },
                ) {
                    *known = Some(depth);
                    visits.push(Visit { node, depth, spent, step: index, before: current });
                }
            }
            let next = current.map_or(0, |visit| visit + 1);
            let Some(visit) = visits.get(next) else { return Ok(None) };
            (current, options, depth, spent) = (Some(next), &self.steps.from[visit.node], visit.depth, visit.spent);
        }
    }

    fn undo(&self) -> Option<ActionId> {
        self.graph.actions[self.watched?].undo
    }

    /// The timers whose firing only once may matter, and a depth that no shortest path can bring back to zero.
    fn bounds(&self, budget: &mut usize) -> Result<(Vec<TimerId>, usize), TooLong> {
        let (graph, undo) = (self.graph, self.undo());
        let (mut timers, mut undos) = (Vec::new(), 0);
        for step in &self.steps.list {
            spend(budget, 1 + step.done.len() + step.route.len())?;
            let mut matters = false;
            for call in step.done.iter().chain(step.route) {
                let Callee::Action(action) = call.callee else { continue };
                undos += usize::from(Some(action) == undo);
                matters |= Some(action) == self.watched
                    || undo.is_some() && [Some(action), graph.actions[action].undo].contains(&undo);
            }
            // `at(..)` is read again, and may come due again.
            let fires_once = |&timer: &TimerId| !matches!(graph.timers[timer].written.deadline, Deadline::At(_));
            if matters && let Some(timer) = step.timer().filter(|timer| fires_once(timer) && self.keeps(step, *timer)) {
                timers.push(timer);
            }
        }
        sort::ascending(&mut timers);
        timers.dedup();
        timers.truncate(if timers.len() > ONE_SHOT_TIMERS { 0 } else { ONE_SHOT_TIMERS });
        // A path with a depth to lose has no bound that is safe, but then each visit has less, which ends the search.
        let deepest = if matches!(self.goal, Goal::Without(_)) { usize::MAX } else { (2 * undos + 1) << timers.len() };
        Ok((timers, deepest))
    }

    /// Whether `step` stays in the state that `timer` belongs to.
    fn keeps(&self, step: &Step, timer: TimerId) -> bool {
        let owner = self.graph.timers[timer].state;
        step.arrival.is_none_or(|arrival| {
            arrival.within.is_some_and(|within| self.graph.ancestry(within).any(|state| state == owner))
        })
    }

    /// The timers that are spent after `step`, or `None` if its own already is.
    fn spend_timers(&self, step: &Step, one_shots: &[TimerId], mut spent: u8) -> Option<u8> {
        for (bit, &timer) in one_shots.iter().enumerate() {
            if step.timer() == Some(timer) {
                spent = (spent & 1 << bit == 0).then_some(spent | 1 << bit)?;
            }
            if !self.keeps(step, timer) {
                spent &= !(1 << bit);
            }
        }
        Some(spent)
    }

    /// The depth after `step`, or the call at which it breaks the rule.
    fn take(&self, step: &Step<'a>, depth: usize) -> Result<usize, Option<&'a Call>> {
        let mut effect = Effect { depth, own: 0 };
        for call in step.done {
            self.complete(call, &mut effect)?;
        }
        if let Some(call) = step.failed {
            self.start(call, effect.depth)?;
            // A rollback that gives up may have undone all but the oldest effect.
            if call.callee == Callee::Rollback && matches!(self.goal, Goal::Without(_)) && self.undo().is_some() {
                let is_alone = self.graph.actions.iter().filter(|action| action.undo.is_some()).count() == 1;
                effect.depth = effect.depth.min(usize::from(is_alone));
            }
        }
        if step.is_saga {
            effect.depth = effect.depth.saturating_sub(effect.own);
        }
        for call in step.route {
            self.complete(call, &mut effect)?;
        }
        if let Some(call) = step.route_failed {
            self.start(call, effect.depth)?;
        }
        if let (Goal::Dirty(state), Some(arrival), 1..) = (self.goal, step.arrival, effect.depth)
            && self
                .graph
                .ancestry(arrival.leaf)
                .take_while(|&outer| Some(outer) != arrival.within)
                .any(|entered| entered == state)
        {
            return Err(None);
        }
        Ok(effect.depth)
    }

    fn start(&self, call: &'a Call, depth: usize) -> Result<(), Option<&'a Call>> {
        let Callee::Action(action) = call.callee else { return Ok(()) };
        match self.goal {
            Goal::Twice if Some(action) == self.watched && depth > 0 => Err(Some(call)),
            Goal::Without(needy) if action == needy && depth == 0 => Err(Some(call)),
            _ => Ok(()),
        }
    }

    fn complete(&self, call: &'a Call, effect: &mut Effect) -> Result<(), Option<&'a Call>> {
        self.start(call, effect.depth)?;
        let undo = self.undo();
        match call.callee {
            Callee::Action(action) if undo.is_none() => effect.depth |= usize::from(Some(action) == self.watched),
            Callee::Action(action) if Some(action) == undo => {
                *effect = Effect { depth: effect.depth.saturating_sub(1), own: effect.own.saturating_sub(1) };
            }
            Callee::Action(action) if self.graph.actions[action].undo == undo => {
                effect.depth += usize::from(effect.depth > 0 || Some(action) == self.watched);
                effect.own += 1;
            }
            Callee::Action(_) => {}
            Callee::Rollback if undo.is_none() => {}
            Callee::Rollback | Callee::Settle => *effect = Effect { depth: 0, own: 0 },
        }
        Ok(())
    }
}

struct Effect {
    depth: usize,
    /// How many of the newest effects with the watched undo are from this step, and so for a saga to undo.
    own: usize,
}

fn spend(budget: &mut usize, steps: usize) -> Result<(), TooLong> {
    *budget = budget.checked_sub(steps).ok_or(TooLong)?;
    Ok(())
}
