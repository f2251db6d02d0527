//! `trap`: states that lead to one another, but to no terminal state.

use super::findings::{Findings, Subject};
use super::moves::{Moves, origins, spread};
use super::words;
use crate::graph::{Graph, StateId};
use crate::table::Table;
use crate::{Error, Tag};

/// The states in `reported` count as ends: whatever is done about them may free those that lead to them.
pub(super) fn check(
    table: &Table,
    graph: &Graph,
    moves: &Moves,
    reported: impl Iterator<Item = StateId>,
    findings: &mut Findings,
) {
    if table.terminal.as_ref().is_some_and(|terminal| terminal.value.is_empty()) {
        return;
    }
    let previous = moves.previous();
    let mut can_end: Vec<_> = graph.states.iter().map(|state| !state.is_leaf()).collect();
    let terminals = (0..graph.states.len()).filter(|&state| graph.states[state].terminal);
    spread(&previous, terminals.chain(reported), &mut can_end);
    if !can_end.contains(&false) {
        return;
    }
    for set in origins(&previous, &moves.next, &can_end) {
        let Some(name) = set.iter().map(|&state| &graph.states[state].name).min_by_key(|name| &name.text) else {
            continue;
        };
        findings.add(Tag::Trap, Subject::Name(name.symbol, ""), |tag| {
            let states = words::states(graph, set.iter().copied());
            Error::new(tag, name, format!("states {states} lead to one another, but to no terminal state"))
                .help("add a row that leads out of them; if the machine is meant to run for ever, write `terminal: []`")
        });
    }
}
