//! Whether the rules will hold for an instance that is put on another version.
//!
//! An instance remembers its effects that have an undo. Whether any other action is in effect is worked out from where
//! it rests: over all the paths that lead there, on any version and through any migration that would be allowed.

use std::collections::{HashMap, HashSet};

use super::search::{Goal, Search};
use super::{Scope, TooLong, goals};
use crate::Data;
use crate::configuration::Configuration;
use crate::explore::{Explorer, Position, Precision};
use crate::graph::{ActionId, ChildId, Details, Graph, Rule, StateId, TimerId};

/// About a second of an optimised engine.
const BUDGET: usize = 10_000_000;

/// What a part of one version is in another. Versions are indices of the list given to [`covers`].
pub trait Counterparts {
    /// The state of the same name, if it is a leaf or a fork just where this one is.
    fn state(&self, from: usize, state: StateId, to: usize) -> Option<StateId>;
    /// The action of the same name.
    fn action(&self, from: usize, action: ActionId, to: usize) -> Option<ActionId>;
    /// The timer that is written the same.
    fn timer(&self, from: usize, timer: TimerId, to: usize) -> Option<TimerId>;
}

/// Why the proofs of a version do not cover an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uncovered {
    /// A path from where the instance would be breaks this rule.
    Breaks(Rule),
    /// There are too many paths to tell whether one does.
    Undecided(Rule),
}

/// Checks the rules of version `to` from where `instance` rests. It comes from version `from`, and its indices are
/// already those of `to`.
///
/// # Errors
/// If one of them might be broken.
pub fn covers<D: Details, T: Data>(
    versions: &[&Graph<D>],
    counterparts: &impl Counterparts,
    (from, to): (usize, usize),
    instance: &Configuration<T>,
) -> Result<(), Uncovered> {
    let mut migration = Migration { versions, counterparts, budget: BUDGET };
    let graph = versions[to];
    for &rule in &graph.rules {
        for (watched, goal) in goals(graph, rule) {
            let mut check = || {
                let resting = |is_lasting| Position::resting(graph, instance, is_lasting);
                let spent = resting(false);
                for is_lasting in migration.lasting(watched, (from, to), &spent)? {
                    let from = Some(&resting(is_lasting));
                    let search = Search { graph, watched, goal, scope: Scope::Everything, order: &|_| {}, from };
                    if search.run(&mut migration.budget)?.is_some() {
                        return Ok(false);
                    }
                }
                Ok(true)
            };
            match check() {
                Ok(true) => {}
                Ok(false) => return Err(Uncovered::Breaks(rule)),
                Err(TooLong) => return Err(Uncovered::Undecided(rule)),
            }
        }
    }
    Ok(())
}

/// Whether an instance, from where it rests, might finish while a child of this machine is live.
#[must_use]
pub fn may_orphan<D: Details, T: Data>(graph: &Graph<D>, instance: &Configuration<T>, child: ChildId) -> bool {
    let (from, mut budget) = (Some(&Position::resting(graph, instance, false)), BUDGET);
    let (watched, goal) = (None, Goal::Orphan(child));
    let search = Search { graph, watched, goal, scope: Scope::Everything, order: &|_| {}, from };
    !matches!(search.run(&mut budget), Ok(None))
}

struct Migration<'a, D: Details, C> {
    versions: &'a [&'a Graph<D>],
    counterparts: &'a C,
    budget: usize,
}

impl<D: Details, C: Counterparts> Migration<'_, D, C> {
    /// Whether the watched action of `to` may be in effect with no undo, and whether it may not, in an instance that
    /// comes from `from` to `place`.
    fn lasting(
        &mut self,
        watched: Option<ActionId>,
        (from, to): (usize, usize),
        place: &Position,
    ) -> Result<Vec<bool>, TooLong> {
        let in_version = |version| self.counterparts.action(to, watched?, version);
        let watched: Vec<_> = (0..self.versions.len()).map(in_version).collect();
        let has_no_undo = |(graph, action): (&&Graph<D>, &Option<ActionId>)| {
            action.is_some_and(|action| graph.actions.get(action).is_some_and(|action| action.undo.is_none()))
        };
        if !self.versions.iter().zip(&watched).any(has_no_undo) {
            return Ok(vec![false]);
        }
        let mut found = Vec::new();
        for (version, position) in self.resting_places(&watched)? {
            let Some(carried) = self.carry(&position, version, to).filter(|_| version == from) else { continue };
            // The blurred position has forgotten the timers that do not matter.
            let fits =
                carried.states() == place.states() && carried.spent().iter().all(|id| place.spent().contains(id));
            if fits && !found.contains(&carried.is_lasting()) {
                found.push(carried.is_lasting());
            }
        }
        // No path leads there, so it was adopted or moved, with nothing in effect.
        Ok(if found.is_empty() { vec![false] } else { found })
    }

    /// Every position at which an instance can rest, with its version.
    fn resting_places(&mut self, watched: &[Option<ActionId>]) -> Result<Vec<(usize, Position)>, TooLong> {
        let versions = self.versions.iter().zip(watched);
        let explorers: Vec<_> =
            versions.map(|(&graph, &action)| Explorer::new(graph, action, Precision::MayStand)).collect();
        let (mut waiting, mut seen, mut allowed) = (Vec::new(), HashSet::new(), HashMap::new());
        for (version, explorer) in explorers.iter().enumerate() {
            waiting.extend(explorer.beginnings().into_iter().filter_map(|first| Some((version, first.to?))));
        }
        let mut resting = Vec::new();
        while let Some((version, position)) = waiting.pop() {
            if !seen.insert((version, position.clone())) {
                continue;
            }
            for input in explorers[version].inputs(&position) {
                for transition in explorers[version].transitions(&position, input) {
                    self.budget = self.budget.checked_sub(1 + transition.happenings.len()).ok_or(TooLong)?;
                    waiting.extend(transition.to.map(|to| (version, to)));
                }
            }
            if position.pending().is_some() {
                continue;
            }
            for other in (0..self.versions.len()).filter(|&other| other != version) {
                let Some(carried) = self.carry(&position, version, other) else { continue };
                let Some(arrived) = explorers[other].take_up(&carried) else { continue };
                let place = (other, arrived);
                if seen.contains(&place) || allowed.contains_key(&place) {
                    continue;
                }
                let is_allowed = self.keeps_rules(other, watched[other], &carried)?;
                allowed.insert(place.clone(), is_allowed);
                if is_allowed {
                    waiting.insert(0, place);
                }
            }
            resting.push((version, position));
        }
        Ok(resting)
    }

    fn carry(&self, position: &Position, from: usize, to: usize) -> Option<Position> {
        let state = |state| self.counterparts.state(from, state, to);
        position.carried_over(state, |timer| self.counterparts.timer(from, timer, to))
    }

    /// Whether the rules about an action hold from `position`. One with an undo has effects that are not carried
    /// along here, so its migrations are all taken to be allowed.
    fn keeps_rules(&mut self, version: usize, action: Option<ActionId>, position: &Position) -> Result<bool, TooLong> {
        let graph = self.versions[version];
        if action.is_none_or(|action| graph.actions[action].undo.is_some()) {
            return Ok(true);
        }
        for (watched, goal) in graph.rules.iter().flat_map(|&rule| goals(graph, rule)) {
            let search =
                Search { graph, watched, goal, scope: Scope::Everything, order: &|_| {}, from: Some(position) };
            if watched == action && search.run(&mut self.budget)?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
