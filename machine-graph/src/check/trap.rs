//! `trap`: states that lead to one another, but to no terminal state.

use super::findings::{Findings, Subject};
use super::interleaving::Story;
use super::moves::{Moves, origins, spread};
use super::runs::{Blocked, Runs, auto_events};
use super::words;
use crate::graph::{Graph, Group, StateId, Trigger};
use crate::sort;
use crate::table::Table;
use crate::{Error, Tag};

/// Returns whether it found any. The `ends` are the terminal states and those that have been reported: whatever is
/// done about these may free the states that lead to them.
pub(super) fn check(graph: &Graph, moves: &Moves, ends: &[bool], findings: &mut Findings) -> bool {
    let sets = traps(graph, moves, ends);
    sets.iter().for_each(|set| report_set(graph, set, false, findings));
    !sets.is_empty()
}

fn report_set(graph: &Graph, set: &[StateId], is_warning: bool, findings: &mut Findings) {
    let Some(name) = set.iter().map(|&state| &graph.states[state].name).min_by_key(|name| &name.text) else { return };
    findings.add(Tag::Trap, Subject::Name(name.symbol, ""), |tag| {
        let states = words::states(graph, set.iter().copied());
        let message = match set {
            [_] => format!("in state {states}, an instance can be left with no way to a terminal state"),
            _ => format!("states {states} lead to one another, but to no terminal state"),
        };
        let error = Error::new(tag, name, message)
            .help("add a row that leads out of them; if the machine is meant to run for ever, write `terminal: []`");
        Error { is_warning, ..error }
    });
}

fn traps(graph: &Graph, moves: &Moves, ends: &[bool]) -> Vec<Vec<StateId>> {
    let previous = moves.previous();
    let mut can_end: Vec<_> = graph.states.iter().map(|state| !state.is_leaf()).collect();
    spread(&previous, (0..ends.len()).filter(|&state| ends[state]), &mut can_end);
    if can_end.contains(&false) { origins(&previous, &moves.next, &can_end) } else { Vec::new() }
}

/// Reports the traps whose only ways out are groups that never fire, for a reason that release 0.1.0 refused too.
pub(super) fn check_idle_exits(table: &Table, graph: &Graph, runs: &Runs, ends: &[bool], findings: &mut Findings) {
    if !runs.fired.contains(&false) {
        return;
    }
    let mut has_auto_event = vec![false; graph.states.len()];
    auto_events(graph).for_each(|(state, _)| has_auto_event[state] = true);
    let counts = |index: usize| {
        let group = &graph.groups[index];
        runs.fired[index] || !was_known_idle(table, graph, group, has_auto_event[group.source])
    };
    for mut set in traps(graph, &Moves::among(table, graph, &[], counts), ends) {
        sort::ascending(&mut set);
        if let Some(exit) = runs.blocked(&set, |target| set.binary_search(&target).is_err()) {
            report_exit(&exit, false, findings);
        }
    }
}

/// Whether a group that never fires is one of the two plain cases that make an error. Any other makes a warning.
fn was_known_idle(table: &Table, graph: &Graph, group: &Group, has_auto_event: bool) -> bool {
    let moves = |group: &Group| graph.rows_of(group).iter().all(|row| row.target.is_some());
    let cannot_fail = |group| !table.actions_can_fail() || graph.rows_of(group).iter().all(|row| row.calls.is_empty());
    let own_timer = |group: &Group| match group.trigger {
        Trigger::Timer(timer) if graph.timers[timer].state == group.source => Some(timer),
        _ => None,
    };
    let goes_first = |other| match own_timer(other).zip(own_timer(group)) {
        Some((first, second)) => {
            graph.always_precedes(first, second) && graph.rows_of(other).iter().any(|row| !row.is_guarded)
        }
        None => {
            let is_only_entered = !has_auto_event && !graph.states[group.source].external;
            other.trigger == Trigger::Arrival
                && group.trigger != Trigger::Arrival
                && is_only_entered
                && cannot_fail(other)
        }
    };
    graph.groups_of(group.source).iter().any(|other| moves(other) && goes_first(other))
}

/// Warns of the traps whose only ways out can never be taken. Returns whether it found any.
pub(super) fn check_runs(graph: &Graph, runs: &Runs, ends: &[bool], findings: &mut Findings) -> bool {
    let sets = runs.traps(ends);
    for set in &sets {
        match runs.blocked(set, |target| set.binary_search(&target).is_err()) {
            Some(exit) => report_exit(&exit, true, findings),
            None => report_set(graph, set, true, findings),
        }
    }
    !sets.is_empty()
}

/// Reports where regions can come to states from which theirs is neither left nor done, but for the `explained` ones.
pub(super) fn check_regions(table: &Table, graph: &Graph, runs: &Runs, explained: &[StateId], findings: &mut Findings) {
    for standstill in &runs.standstills {
        let inner = runs.standstills.iter().map(|other| other.fork).filter(|&other| other != standstill.fork);
        if inner.chain(explained.iter().copied()).any(|cause| graph.contains(standstill.fork, cause)) {
            continue;
        }
        let fork = &graph.states[standstill.fork].name;
        let unfinished = standstill.active.iter().copied().filter(|&state| !graph.states[state].completes);
        findings.add(Tag::Trap, Subject::Name(fork.symbol, ""), |tag| {
            let at = unfinished.clone().next().map_or(fork, |state| &graph.states[state].name);
            let states = words::states(graph, standstill.active.iter().copied());
            let error =
                Error::new(tag, at, format!("with its regions in {states}, `{fork}` can be neither left nor done"))
                    .help(format!("add a row that leads on from there, or one that leaves `{fork}`"));
            Story::of(table, graph, &standstill.path).told(error)
        });
    }
}

fn report_exit(exit: &Blocked, is_warning: bool, findings: &mut Findings) {
    findings.add(Tag::Trap, Subject::Row(exit.row.index, ""), |tag| {
        let message = format!("{}, and no other way from there leads to a terminal state", exit.claim);
        Error { is_warning, ..Error::new(tag, exit.location, message).help(exit.help) }
    });
}
