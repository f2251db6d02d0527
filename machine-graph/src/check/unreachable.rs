//! `unreachable`: a state with no path from `initial` or from an external state.

use super::findings::{Findings, Slips, Subject};
use super::moves::{Moves, origins, spread};
use super::runs::Runs;
use super::words;
use crate::graph::{Graph, StateId};
use crate::sort;
use crate::table::{Name, Table};
use crate::{Error, Tag};

/// What one version does not reach.
pub(super) struct Unreached<'a> {
    /// For each state, whether it is a parent or has a path to it.
    pub reached: Vec<bool>,
    /// The sets of states that lack a way in. The others that are not reached come after these.
    pub origins: Vec<Vec<StateId>>,
    /// The terminal states that no row of any version names.
    pub unnamed: Vec<&'a Name>,
}

impl<'a> Unreached<'a> {
    pub fn find(table: &'a Table, graphs: &[Graph], graph: &Graph, moves: &Moves) -> Self {
        let mut reached: Vec<_> = graph.states.iter().map(|state| !state.is_leaf()).collect();
        spread(&moves.next, moves.roots.iter().copied(), &mut reached);
        let mut origins =
            if reached.contains(&false) { origins(&moves.next, &moves.previous(), &reached) } else { Vec::new() };
        sort::by_cached_key(&mut origins, |set| set.iter().map(|&state| &graph.states[state].name.text).min());
        let is_missing = table.terminal_names().iter().any(|name| moves.ids[name.symbol].is_none());
        Self { reached, origins, unnamed: if is_missing { unnamed_terminals(table, graphs) } else { Vec::new() } }
    }

    pub fn check(&self, graph: &Graph, moves: &Moves, slips: &Slips, findings: &mut Findings) {
        let mut explained = self.reached.clone();
        for set in &self.origins {
            let after = spread(&moves.next, set.iter().copied(), &mut explained);
            let name_of = |&state: &StateId| &graph.states[state].name;
            let Some(name) = set.iter().map(name_of).min_by_key(|name| &name.text) else { continue };
            if set.iter().any(|state| slips.has(name_of(state))) {
                continue;
            }
            let is_named_once = set.len() == 1 && graph.states[set[0]].mentions == 1;
            let reached = (0..graph.states.len()).filter(|&state| self.reached[state]).map(|state| name_of(&state));
            let near = if is_named_once { findings.nearest(name, reached) } else { None };
            findings.add(Tag::Unreachable, Subject::Name(name.symbol, ""), |tag| {
                let mut error = Error::new(tag, name, message(name, &graph.states[graph.initial].name));
                if after.len() > 1 {
                    let others = after.iter().copied().filter(|state| name_of(state) != name);
                    error = error.note(format!("that also cuts off {}", words::states(graph, others)));
                }
                error.help(match near {
                    Some(near) => format!("did you mean `{near}`? If not, add a row that leads to `{name}`"),
                    None => format!(
                        "add a row that leads to it, or remove it; if instances are adopted there, \
                         declare `states {{ {name} {{ external: true }} }}`"
                    ),
                })
            });
        }
    }
}

/// Warns of the states whose only ways in can never be taken.
pub(super) fn check_runs(graph: &Graph, moves: &Moves, runs: &Runs, findings: &mut Findings) {
    if !runs.reached.contains(&false) {
        return;
    }
    let previous = moves.previous();
    let mut explained = runs.reached.clone();
    let mut sets = origins(&moves.next, &previous, &runs.reached);
    sets.iter_mut().for_each(|set| sort::ascending(set));
    for set in sets {
        let after = spread(&moves.next, set.iter().copied(), &mut explained);
        let sources: Vec<_> =
            set.iter().flat_map(|&state| &previous[state]).copied().filter(|&state| runs.reached[state]).collect();
        let way_in = runs.blocked(&sources, |target| set.binary_search(&target).is_ok());
        let is_entered = |state: &&StateId| previous[**state].iter().any(|&source| runs.reached[source]);
        let names = set.iter().filter(is_entered).map(|&state| &graph.states[state].name);
        let Some(name) = names.min_by_key(|name| &name.text) else { continue };
        findings.add(Tag::Unreachable, Subject::Name(name.symbol, ""), |tag| {
            let location = way_in.as_ref().map_or(name.into(), |way_in| way_in.location);
            let mut error = Error::new(tag, location, message(name, &graph.states[graph.initial].name)).as_warning();
            error.notes.extend(way_in.as_ref().map(|way_in| way_in.claim.clone()));
            if after.len() > 1 {
                let others = after.iter().copied().filter(|&state| graph.states[state].name != *name);
                error = error.note(format!("that also cuts off {}", words::states(graph, others)));
            }
            error.help(
                way_in
                    .as_ref()
                    .map_or("none of the edges to it can be taken: add one that can, or remove it", |way_in| {
                        way_in.help
                    }),
            )
        });
    }
}

fn message(state: &Name, initial: &Name) -> String {
    format!("state `{state}` cannot be reached from `{initial}`")
}

fn unnamed_terminals<'a>(table: &'a Table, graphs: &[Graph]) -> Vec<&'a Name> {
    let mut named = vec![false; table.symbols];
    graphs.iter().flat_map(|graph| &graph.states).for_each(|state| named[state.name.symbol] = true);
    table.terminal_names().iter().filter(|name| !named[name.symbol]).collect()
}

/// A state that only `terminal` names is in no version's graph.
pub(super) fn check_terminals(table: &Table, graphs: &[Graph], slips: &Slips, findings: &mut Findings) {
    let Some(initial) = &table.initial else { return };
    for name in unnamed_terminals(table, graphs).into_iter().filter(|name| !slips.has(name)) {
        let near = findings.nearest(name, graphs.iter().flat_map(|graph| &graph.states).map(|state| &state.name));
        findings.add(Tag::Unreachable, Subject::Name(name.symbol, ""), |tag| {
            Error::new(tag, name, message(name, &initial.value)).help(match near {
                Some(near) => format!("did you mean `{near}`? If not, add a row that leads to `{name}`"),
                None => "add a row that leads to it, or take it out of `terminal`".into(),
            })
        });
    }
}
