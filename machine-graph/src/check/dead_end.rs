//! `dead-end`: a state that is not terminal and has no way out. This is how a misspelt name shows.

use super::findings::{Findings, Slips, Subject};
use super::moves::Moves;
use super::unreachable::Unreached;
use crate::graph::{Graph, Origin, State, StateId};
use crate::table::{Name, Table};
use crate::{Error, Tag};

/// Returns the dead ends, and adds to `slips` each unreachable state that one of them explains.
pub(super) fn check(
    table: &Table,
    graph: &Graph,
    moves: &Moves,
    unreached: &Unreached,
    slips: &mut Slips,
    findings: &mut Findings,
) -> Vec<StateId> {
    let never_ends = table.terminal.as_ref().is_some_and(|terminal| terminal.value.is_empty());
    let dead_ends: Vec<_> =
        (0..graph.states.len()).filter(|&state| is_dead_end(graph, moves, state, never_ends)).collect();
    let mut is_origin = vec![false; graph.states.len()];
    unreached.origins.iter().flatten().for_each(|&state| is_origin[state] = true);
    let orphans = || {
        unreached
            .origins
            .iter()
            .flatten()
            .map(|&state| &graph.states[state].name)
            .chain(unreached.unnamed.iter().copied())
    };

    // A state with no way in and none out is reported as unreachable.
    for &id in dead_ends.iter().filter(|&&state| !is_origin[state]) {
        let state = &graph.states[id];
        let orphan = findings.nearest(&state.name, orphans());
        let near = orphan.or_else(|| {
            let others = graph.states.iter().map(|other| &other.name);
            if state.mentions == 1 { findings.nearest(&state.name, others) } else { None }
        });
        if let Some(orphan) = orphan {
            // Of two spellings, the rarer is the slip.
            if moves.ids[orphan.symbol].map_or(1, |other| graph.states[other].mentions) < state.mentions {
                continue;
            }
            slips.add(orphan);
        }
        if near.is_some() {
            slips.add(&state.name);
        }
        findings.add(Tag::DeadEnd, Subject::Name(state.name.symbol, ""), |tag| describe(tag, graph, moves, id, near));
    }
    dead_ends
}

fn is_dead_end(graph: &Graph, moves: &Moves, id: StateId, never_ends: bool) -> bool {
    let state = &graph.states[id];
    if moves.leaves_by_name[id] || state.terminal || !state.is_leaf() {
        return false;
    }
    let counts = |origin| origin != Origin::Wildcard || trusts_wildcards(state);
    if never_ends {
        // A machine that never ends may serve events in one state for good.
        return !graph.groups_of(id).iter().any(|group| counts(graph.rows_of(group)[0].origin));
    }
    moves.next[id].is_empty() || !trusts_wildcards(state)
}

/// A wildcard covers a misspelt state as well as any.
fn trusts_wildcards(state: &State) -> bool {
    state.mentions > 1
}

fn describe(tag: Tag, graph: &Graph, moves: &Moves, id: StateId, near: Option<&Name>) -> Error {
    let name = &graph.states[id].name;
    let error = Error::new(tag, name, format!("state `{name}` is not terminal and has no way out"));
    let (error, remedy) = if !moves.next[id].is_empty() {
        let note = "a wildcard leaves it, but that does not count for a state that is named only once";
        (error.note(note), format!("declare it, as in `states {{ {name} }}`, or add it to `terminal`"))
    } else {
        let error = if graph.groups_of(id).is_empty() { error } else { error.note("its rows all stay in it") };
        (error, "add a row that leaves it, or add it to `terminal`".into())
    };
    error.help(near.map_or(remedy.clone(), |near| format!("did you mean `{near}`? If not, {remedy}")))
}
