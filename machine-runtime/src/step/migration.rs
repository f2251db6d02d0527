//! Whether another version can take an instance on, with its effects and its proofs intact.

use machine_step::graph::{self as flat, ActionId, Callee, Child, Rule, StateId, TimerId};
use machine_step::proof::{Counterparts, Uncovered, covers, may_orphan};

use super::names::Names;
use super::{Draft, Plan, Plans, translate};
use crate::format::record::{Body, Doubt, Effect, Next};
use crate::graph::flat::Named;

type Graph = machine_step::Graph<Named>;

const WAY_OUT: &str = "let it go on where it is, or decide for it with `migrate_to`";

impl Draft {
    /// `Err` ends a sentence about the instance.
    pub(super) fn check_migration(&self, plans: &Plans, version: u32) -> Result<(), String> {
        let position = |version| plans.keys().position(|&known| known == version);
        let to =
            position(version).ok_or_else(|| format!("cannot go to version {version}, which this program lacks"))?;
        let from = position(self.listing.version);
        let plans: Vec<_> = plans.values().collect();
        let refusal = |problem| format!("{problem}; {WAY_OUT}");
        self.check_doubts(plans[to]).map_err(refusal)?;
        self.check_regions(plans[to]).map_err(|problem| format!("{problem}; name a state for it"))?;
        let foreign: Vec<_> = self.body.effects.iter().filter(|effect| !declares(plans[to], effect)).collect();
        let has_children = self.broods().iter().any(|brood| brood.live > 0);
        if foreign.is_empty() && plans[to].flat.rules.is_empty() && !has_children {
            return Ok(());
        }
        let unknown = || format!("runs on version {}, which this program needs to check it", self.listing.version);
        let from = from.ok_or_else(unknown).map_err(refusal)?;
        foreign.iter().try_for_each(|effect| check_foreign(effect, plans[from], plans[to])).map_err(refusal)?;

        let mut body = Body::default();
        body.next = Some(Next::Resume);
        body.timers.clone_from(&self.body.timers);
        body.effects.clone_from(&self.body.effects);
        body.lanes.clone_from(&self.body.lanes);
        body.children.clone_from(&self.body.children);
        let (mut instance, _) = translate::read(&mut body, &self.listing.state, &mut Names::new(Some(plans[to])));
        instance.live.retain(|&(child, _)| child < plans[to].flat.children.len());
        let mut extended = None;
        for (effect, stored) in instance.effects.iter_mut().zip(&self.body.effects) {
            if !declares(plans[to], stored) {
                let graph = extended.get_or_insert_with(|| plans[to].flat.clone());
                (effect.action, effect.undo) = add_foreign(graph, stored, &plans).map_err(refusal)?;
            }
        }
        let mut graphs: Vec<_> = plans.iter().map(|plan| &plan.flat).collect();
        graphs[to] = extended.as_ref().unwrap_or(graphs[to]);
        for brood in self.broods().iter().filter(|brood| brood.live > 0) {
            let is_joined = |plan: &Plan, child: usize| plan.flat.children[child] == Child::Joined;
            let is_orphaned = match plans[to].child(&brood.name) {
                Some(child) => is_joined(plans[to], child) && may_orphan(graphs[to], &instance, child),
                None => plans[from].child(&brood.name).is_some_and(|child| is_joined(plans[from], child)),
            };
            if is_orphaned {
                return Err(refusal(format!("could finish on version {version} while a `{}` is live", brood.name)));
            }
        }
        covers(&graphs, &ByName { plans: &plans, graphs: &graphs }, (from, to), &instance).map_err(|uncovered| {
            refusal(match uncovered {
                Uncovered::Breaks(rule) => {
                    format!("could break `{}` on version {version}", rule_text(graphs[to], rule))
                }
                Uncovered::Undecided(rule) => {
                    format!("has too many paths on version {version} to prove `{}`", rule_text(graphs[to], rule))
                }
            })
        })
    }

    /// The states of its regions must be ones that the new version can be in together.
    fn check_regions(&self, to: &Plan) -> Result<(), String> {
        let names = std::iter::once(&*self.listing.state).chain(self.body.lanes.regions.iter().map(|it| &*it.state));
        let states: Vec<_> = names.filter_map(|name| Some((name, *to.indices.states.get(name)?))).collect();
        for (index, &(name, state)) in states.iter().enumerate() {
            let fits = |other| to.flat.contains(other, state) || to.flat.are_concurrent(other, state);
            if let Some((other, _)) = states[..index].iter().find(|&&(_, other)| !fits(other)) {
                return Err(format!(
                    "is in `{other}` and `{name}`, which it cannot be on version {}",
                    to.graph.version
                ));
            }
        }
        Ok(())
    }

    /// An action with an undo gets a new key each time, so it cannot take over a doubt.
    fn check_doubts(&self, to: &Plan) -> Result<(), String> {
        let is_in_doubt = |name| self.body.doubts.iter().any(|doubt| doubt.call == Doubt::any_call_of(name));
        match to.graph.actions.iter().find(|action| action.undo.is_some() && is_in_doubt(action.name)) {
            Some(action) => {
                Err(format!("has `{}` in doubt, and version {} would repeat it", action.name, to.graph.version))
            }
            None => Ok(()),
        }
    }
}

fn declares(plan: &Plan, effect: &Effect) -> bool {
    plan.action(&effect.action).is_some_and(|action| action.undo == Some(&effect.undo))
}

/// An effect that the new version does not know must not lose its undo, nor be one that a rule counts on.
fn check_foreign(effect: &Effect, from: &Plan, to: &Plan) -> Result<(), String> {
    let (Effect { action, undo, .. }, version) = (effect, to.graph.version);
    if can_undo(from, undo) && !can_undo(to, undo) {
        return Err(format!("has `{action}` in effect, and version {version} never runs its undo `{undo}`"));
    }
    let id = to.indices.actions.get(&**action).copied();
    let is_about_it = |rule: &&Rule| match **rule {
        Rule::NeverTwice(action) | Rule::Needs(_, Some(action)) => Some(action) == id,
        _ => false,
    };
    match to.flat.rules.iter().find(is_about_it) {
        Some(&rule) => Err(format!(
            "has `{action}` in effect with the undo `{undo}`, which the proof of `{}` on version {version} does not know",
            rule_text(&to.flat, rule)
        )),
        None => Ok(()),
    }
}

fn can_undo(plan: &Plan, undo: &str) -> bool {
    let named = plan.indices.actions.get(undo).filter(|&&id| plan.flat.actions[id].is_undo);
    let rows = plan.flat.rows.iter();
    let rejections = plan.flat.groups.iter().map(|group| &group.on_reject);
    let edges = rows.clone().flat_map(|row| [&row.on_error, &row.on_timeout]).chain(rejections).flatten();
    let mut calls = rows.flat_map(|row| &row.calls).chain(edges.flat_map(|edge| &edge.routes).flat_map(|it| &it.calls));
    calls.any(|call| call.callee == Callee::Rollback || named.is_some_and(|&undo| call.callee == Callee::Action(undo)))
}

/// Adds the effect's action and undo to a copy of the graph, so that `clean` watches it too.
fn add_foreign(graph: &mut Graph, effect: &Effect, plans: &[&Plan]) -> Result<(ActionId, ActionId), String> {
    let mut add = |name: &str, undo: Option<ActionId>| {
        let is_undo = undo.is_none();
        let is_same =
            |action: &flat::Action<Named>| action.name == name && action.undo == undo && action.is_undo == is_undo;
        if let Some(known) = graph.actions.iter().position(is_same) {
            return Ok(known);
        }
        let missing = || format!("has `{}` in effect, and this program has no `{name}`", effect.action);
        let details = plans.iter().find_map(|plan| plan.action(name)).ok_or_else(missing)?;
        graph.actions.push(flat::Action {
            undo,
            is_undo,
            has_timeout: false,
            retries: None,
            nature: flat::Nature::Ordinary,
            spawns: Vec::new(),
            details,
        });
        Ok::<_, String>(graph.actions.len() - 1)
    };
    let undo = add(&effect.undo, None)?;
    Ok((add(&effect.action, Some(undo))?, undo))
}

fn rule_text(graph: &Graph, rule: Rule) -> String {
    let action = |action: ActionId| graph.actions[action].name;
    match rule {
        Rule::NeverTwice(once) => format!("never_twice({})", action(once)),
        Rule::Needs(needy, needed) => format!("needs({}, {})", action(needy), needed.map_or("..", action)),
        Rule::Clean(state) => format!("clean({})", graph.states[state].name),
    }
}

struct ByName<'a> {
    plans: &'a [&'a Plan],
    graphs: &'a [&'a Graph],
}

impl Counterparts for ByName<'_> {
    fn state(&self, from: usize, state: StateId, to: usize) -> Option<StateId> {
        let same = *self.plans[to].indices.states.get(self.graphs[from].states[state].name)?;
        let can_be_in = |version: usize, state| {
            let graph = self.graphs[version];
            graph.is_fork(state) || graph.states.iter().all(|inner| inner.parent != Some(state))
        };
        (can_be_in(from, state) == can_be_in(to, same)).then_some(same)
    }

    fn action(&self, from: usize, action: ActionId, to: usize) -> Option<ActionId> {
        self.plans[to].indices.actions.get(self.graphs[from].actions[action].name).copied()
    }

    fn timer(&self, from: usize, timer: TimerId, to: usize) -> Option<TimerId> {
        let timer = self.graphs[from].timers[timer].details;
        self.plans[to].timer_written(timer.state, timer.text)
    }
}
