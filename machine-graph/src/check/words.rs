//! The parts of a table, as messages name them.

use std::fmt::Display;

use crate::Location;
use crate::graph::{Graph, Group, StateId, Trigger};
use crate::sort;
use crate::table::Row;

/// How many items a list spells out.
const LISTED: usize = 6;

/// `a`, `a and b`, `a, b and c`, or the first few and a count.
pub(super) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > LISTED + 1 {
        let more = items.drain(LISTED..).count();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// The states' names, quoted and sorted, so that the order of rows does not show.
pub(super) fn states(graph: &Graph, states: impl IntoIterator<Item = StateId>) -> String {
    let mut names: Vec<_> = states.into_iter().map(|state| format!("`{}`", graph.states[state].name)).collect();
    sort::ascending(&mut names);
    list(names)
}

/// `Paid + Ship`, or `Paid` alone for triggerless rows.
pub(super) fn group(graph: &Graph, group: &Group) -> String {
    let source = &graph.states[group.source].name;
    match group.trigger {
        Trigger::Arrival => source.to_string(),
        trigger => format!("{source} + {}", crate::graph::trigger_text(graph, trigger)),
    }
}

/// Where a row's guard stands, or would.
pub(super) fn guard_location(row: &Row) -> Location {
    row.guard.as_ref().map_or(row.location, |guard| guard.location)
}
