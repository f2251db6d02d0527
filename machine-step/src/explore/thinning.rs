//! What [`Blur`](super::position::Blur) does, for a position that may lie in the middle of rows.
//!
//! It keeps the effects that bear on the watched action, and those that a row under way would undo. In place of all
//! others, a row that has undos to run is given a few made-up effects, so that it can fail wherever it really could.

use super::Precision;
use super::position::calls_of;
use super::recorder::{Abstract, Sort};
use super::snapshot::{FIRST_OWN_KEY, is_own};
use crate::configuration::{Configuration, Effect, Lane, Task};
use crate::graph::{ActionId, Call, Callee, Details, Graph, Kind, Nature, Rule};

/// More effects of the watched action and of those that share its undo are not told apart.
const DEPTH: usize = 3;

pub(super) struct Thinning {
    precision: Precision,
    /// The watched action and its undo, if it has one.
    watched: Option<(ActionId, ActionId)>,
    depth: usize,
    /// The undos that stand for all that a `rollback` may run.
    rolled_back: Vec<ActionId>,
    /// The undos and rollbacks that any exit or entry asks for.
    of_states: Vec<Callee>,
}

fn undoing<'a, D: Details + 'a>(graph: &Graph<D>, calls: impl Iterator<Item = &'a Call<D>>) -> Vec<Callee> {
    let undoes = |callee: &Callee| match *callee {
        Callee::Action(action) => graph.actions[action].is_undo,
        callee => callee == Callee::Rollback,
    };
    calls.map(|call| call.callee).filter(undoes).collect()
}

impl Thinning {
    pub fn new<D: Details>(graph: &Graph<D>, watched: Option<ActionId>, precision: Precision) -> Self {
        let watched = watched.and_then(|action| Some((action, graph.actions[action].undo?)));
        let watched = watched.filter(|_| precision != Precision::NoEffects);
        let watched_undo = watched.map(|(_, undo)| undo);
        let undos = || (0..graph.actions.len()).filter(|&undo| graph.actions[undo].is_undo);
        let is_needy = |undo| graph.rules.iter().any(|rule| matches!(*rule, Rule::Needs(needy, _) if needy == undo));
        let frailest = undos().max_by_key(|&undo| {
            (Some(undo) != watched_undo, graph.nature(undo) != Nature::Inline, graph.actions[undo].has_timeout)
        });
        let failures = graph.rows.iter().flat_map(|row| row.on_error.iter().chain(&row.on_timeout));
        let of_routes = failures.flat_map(|edge| &edge.routes).flat_map(|route| &route.calls);
        let mut of_states = undoing(graph, graph.states.iter().flat_map(|state| state.entry.iter().chain(&state.exit)));
        for callee in undoing(graph, of_routes) {
            if !of_states.contains(&callee) {
                of_states.push(callee);
            }
        }
        let is_named = |call: &Call<D>| Some(call.callee) == watched_undo.map(Callee::Action);
        let is_ever_named = graph.rows.iter().flat_map(|row| &row.calls).any(is_named)
            || watched_undo.is_some_and(|undo| of_states.contains(&Callee::Action(undo)));
        Self {
            precision,
            watched,
            depth: if is_ever_named { DEPTH } else { 1 },
            rolled_back: undos().filter(|&undo| Some(undo) == frailest || is_needy(undo)).collect(),
            of_states,
        }
    }

    /// Gives effects to each lane that may begin a row. A plain machine's named undo runs without one.
    pub fn assume_effects<D: Details>(&self, graph: &Graph<D>, instance: &mut Configuration<Abstract>) {
        if graph.kind != Kind::Durable || self.rolled_back.is_empty() {
            return;
        }
        let mut keys = FIRST_OWN_KEY / 2..FIRST_OWN_KEY;
        for index in 0..=instance.regions.len() {
            let lane = instance.lane(index);
            let is_held =
                instance.lanes().filter_map(Lane::work).any(|work| graph.covers(work.scope.home, lane.region));
            if is_held && lane.queued.is_none() {
                continue;
            }
            let mut callees = undoing(graph, graph.groups_of(lane.state).iter().flat_map(|it| calls_of(graph, it)));
            callees.extend(&self.of_states);
            let rolled_back = if callees.contains(&Callee::Rollback) { &self.rolled_back[..] } else { &[] };
            let named =
                callees.iter().filter_map(|callee| if let Callee::Action(undo) = callee { Some(undo) } else { None });
            let newer = rolled_back.iter().filter(|&&undo| self.watched.is_none_or(|(_, watched)| undo != watched));
            let region = lane.region;
            let undone = lane.attempt().and_then(|attempt| attempt.undoes);
            let is_used_up =
                |it: &Effect<Abstract>| it.arguments == Sort::Assumed && it.region == region && Some(it.key) != undone;
            instance.effects.retain(|effect| !is_used_up(effect));
            let mut assumed = |&undo: &ActionId| Effect {
                action: undo,
                undo,
                arguments: Sort::Assumed,
                key: keys.next().unwrap_or(0),
                in_doubt: false,
                undo_in_doubt: None,
                region,
            };
            instance.effects.splice(..0, rolled_back.iter().chain(named).map(&mut assumed));
            instance.effects.extend(newer.filter(|_| self.watched.is_some()).map(assumed));
        }
    }

    pub fn apply<D: Details>(&self, graph: &Graph<D>, instance: &mut Configuration<Abstract>) {
        let mut effects = std::mem::take(&mut instance.effects);
        let is_in_use = |effect: &Effect<Abstract>| {
            instance.lanes().any(|lane| {
                lane.attempt().is_some_and(|attempt| attempt.undoes == Some(effect.key))
                    || is_own(graph, lane, effect)
                    || (effect.arguments == Sort::Assumed && effect.region == lane.region && self.may_undo(lane))
            })
        };
        let Some((watched, undo)) = self.watched else {
            effects.retain(is_in_use);
            instance.effects = effects;
            return;
        };
        // An effect that shares the undo matters only because a named undo would end it first.
        let counts = |effect: &Effect<Abstract>| effect.arguments != Sort::Assumed && effect.undo == undo;
        loop {
            let mut is_shield = false;
            effects.retain(|effect| {
                is_shield |= effect.action == watched && effect.arguments == Sort::Real;
                is_in_use(effect) || effect.arguments == Sort::Many || (counts(effect) && is_shield)
            });
            let is_counted = |effect: &Effect<Abstract>| effect.arguments == Sort::Real && !is_in_use(effect);
            let counted: Vec<_> = (0..effects.len()).filter(|&index| is_counted(&effects[index])).collect();
            let Some(&oldest) = counted.first().filter(|_| counted.len() > self.depth) else { break };
            let region = effects[oldest].region;
            let is_known = effects.iter().any(|effect| effect.arguments == Sort::Many && effect.region == region);
            if self.precision == Precision::MayStand && !is_known {
                effects[oldest] = Effect { action: watched, arguments: Sort::Many, ..effects[oldest] };
            } else {
                effects.remove(oldest);
            }
        }
        instance.effects = effects;
    }

    fn may_undo(&self, lane: &Lane<Abstract>) -> bool {
        lane.work().is_some_and(|work| {
            work.tasks.iter().any(|task| matches!(task, Task::Undo(_) | Task::Rollback(0)))
                || (!self.of_states.is_empty() && (work.failure.is_none() || work.scope.detour.is_some()))
        })
    }
}
