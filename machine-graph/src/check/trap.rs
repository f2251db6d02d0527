//! `trap`: states that lead to one another, but to no terminal state.

use super::findings::{Findings, Subject};
use super::idle::{self, Idle};
use super::moves::{Moves, origins, spread};
use super::words;
use crate::graph::{Graph, StateId};
use crate::sort;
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
    let ends: Vec<_> = (0..graph.states.len()).filter(|&state| graph.states[state].terminal).chain(reported).collect();
    let sets = traps(graph, moves, &ends);
    if sets.is_empty() {
        check_idle_exits(table, graph, &ends, findings);
    }
    for set in sets {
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

fn traps(graph: &Graph, moves: &Moves, ends: &[StateId]) -> Vec<Vec<StateId>> {
    let previous = moves.previous();
    let mut can_end: Vec<_> = graph.states.iter().map(|state| !state.is_leaf()).collect();
    spread(&previous, ends.iter().copied(), &mut can_end);
    if can_end.contains(&false) { origins(&previous, &moves.next, &can_end) } else { Vec::new() }
}

/// Finds the traps whose only ways out are rows that never get their turn.
fn check_idle_exits(table: &Table, graph: &Graph, ends: &[StateId], findings: &mut Findings) {
    let idle = idle::groups(table, graph);
    if idle.iter().all(Option::is_none) {
        return;
    }
    let moves = Moves::among(table, graph, &[], |group| idle[group].is_none());
    for mut set in traps(graph, &moves, ends) {
        sort::ascending(&mut set);
        let groups = set.iter().flat_map(|&state| graph.states[state].groups.clone());
        let exits = groups.filter_map(|index| {
            let (group, cause) = (&graph.groups[index], idle[index]?);
            let mut rows = graph.rows_of(group).iter();
            let row = rows.find(|row| row.target.is_some_and(|target| set.binary_search(&target).is_err()))?;
            Some((words::group(graph, group), &row.written, cause))
        });
        let Some((name, row, cause)) = exits.min_by(|left, right| left.0.cmp(&right.0)) else { continue };
        let help = match cause {
            Idle::BehindArrival => {
                "the state's triggerless rows always leave it at once: move this row to a state that waits, or let one of them stay with `=> _`"
            }
            Idle::BehindTimer => {
                "a shorter timer always leaves the state first, and entering it again restarts both: let that one stay with `=> _`, or put this one on a parent"
            }
        };
        findings.add(Tag::Trap, Subject::Row(row.index, ""), |tag| {
            let message = format!("`{name}` never fires, and no other way from there leads to a terminal state");
            Error::new(tag, row.location, message).help(help)
        });
    }
}
