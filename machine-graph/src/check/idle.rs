//! Groups that never get their turn, because the machine has always left their state by then.

use std::time::Duration;

use crate::graph::{Graph, Group, StateId, Trigger};
use crate::table::{Deadline, Table};

/// What leaves the state first.
#[derive(Clone, Copy)]
pub(super) enum Idle {
    BehindArrival,
    BehindTimer,
}

/// For each group, why it never fires, if that is so.
pub(super) fn groups(table: &Table, graph: &Graph) -> Vec<Option<Idle>> {
    let failures = graph.rows.iter().flat_map(|row| [&row.on_error, &row.on_timeout]);
    let failures = failures.chain(graph.groups.iter().map(|group| &group.on_reject)).flatten();
    let rows = graph.rows.iter().map(|row| (row.target.unwrap_or(row.source), row.auto_event));
    // An automatic event goes before the triggerless rows, and may be refused or stay.
    let mut may_rest: Vec<_> = graph.states.iter().map(|state| state.external).collect();
    for (state, auto_event) in rows.chain(failures.map(|failure| (failure.target, failure.auto_event))) {
        may_rest[state] |= auto_event.is_some();
    }

    let mut idle = Vec::with_capacity(graph.groups.len());
    for groups in graph.groups.chunk_by(|left, right| left.source == right.source) {
        let state = groups[0].source;
        let moves_on = |group: &Group| {
            let rows = graph.rows_of(group);
            rows.iter().all(|row| row.target.is_some() && (row.calls.is_empty() || !table.actions_can_fail()))
        };
        let passes = !may_rest[state] && graph.group(state, Trigger::Arrival).is_some_and(moves_on);
        let leaving = groups.iter().filter(|group| always_leaves(graph, group));
        let longest_stay = leaving.filter_map(|group| own_delay(graph, state, group)).min();
        idle.extend(groups.iter().map(|group| match own_delay(graph, state, group).zip(longest_stay) {
            _ if passes && group.trigger != Trigger::Arrival => Some(Idle::BehindArrival),
            Some((delay, stay)) if delay > stay => Some(Idle::BehindTimer),
            _ => None,
        }));
    }
    idle
}

fn always_leaves(graph: &Graph, group: &Group) -> bool {
    let rows = graph.rows_of(group);
    rows.iter().all(|row| row.target.is_some()) && rows.iter().any(|row| row.written.conditions().is_empty())
}

/// The fixed delay of a timer that starts with each entry to `state`, as a parent's does not.
fn own_delay(graph: &Graph, state: StateId, group: &Group) -> Option<Duration> {
    let Trigger::Timer(timer) = group.trigger else { return None };
    match graph.timers[timer].written.deadline {
        Deadline::Fixed(delay) if graph.timers[timer].state == state => Some(delay),
        _ => None,
    }
}
