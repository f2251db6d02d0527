//! `auto-event`: an automatic event that cannot be fired.

use super::findings::{Findings, Subject};
use crate::graph::{EventId, Graph, Row, StateId, Trigger};
use crate::table::{Name, Setting, Table};
use crate::{Error, Tag};

pub(super) fn check_options(table: &Table, findings: &mut Findings) {
    for row in &table.rows {
        if let Some(event) = row.fail_auto_event.as_ref().filter(|_| row.failure_states().next().is_none()) {
            findings.add(Tag::AutoEvent, Subject::Row(row.index, "fail_auto_event"), |tag| {
                Error::new(tag, event.location, "`fail_auto_event` needs a failure state to be fired in")
                    .help("add `fail_state: ..` to this row, or remove this")
            });
        }
    }
}

/// That an event has no row in one of the `dead_ends` goes without saying.
pub(super) fn check(graph: &Graph, dead_ends: &[StateId], findings: &mut Findings) {
    let mut check = |subject, written: &Option<Setting<Name>>, event: Option<EventId>, state: StateId| {
        let (Some(Setting { value: name, .. }), Some(event)) = (written, event) else { return };
        if graph.events[event].declaration.as_ref().is_some_and(|event| event.payload.is_some()) {
            findings.add(Tag::AutoEvent, subject, |tag| {
                Error::new(tag, name, format!("`{name}` has a payload, which an automatic event cannot be given"))
                    .help("fire an event without one, and keep the data in the context")
            });
        } else if graph.group(state, Trigger::Event(event)).is_none() && dead_ends.binary_search(&state).is_err() {
            let events = graph.groups_of(state).iter().filter_map(|group| match group.trigger {
                Trigger::Event(event) => Some(&graph.events[event].name),
                _ => None,
            });
            let near = findings.nearest(name, events);
            let (terminal, state) = (graph.states[state].terminal, &graph.states[state].name);
            findings.add(Tag::AutoEvent, subject, |tag| {
                Error::new(tag, name, format!("`{name}` is fired in `{state}`, which has no row for it")).help(
                    match near {
                        Some(near) => format!("did you mean `{near}`?"),
                        None if terminal => {
                            format!("`{state}` is terminal: remove this, or lead to a state that has such a row")
                        }
                        None => format!("add a row `{state} + {name} => ..`, or remove this"),
                    },
                )
            });
        }
    };
    for group in graph.groups.iter().filter(|group| !graph.states[group.source].terminal) {
        for row in graph.rows_of(group) {
            let written = &row.written;
            if row.auto_event.is_some() {
                let subject = Subject::Row(written.index, "auto_event");
                landings(graph, row).for_each(|state| check(subject, &written.auto_event, row.auto_event, state));
            }
            if written.fail_auto_event.is_some() {
                let rejection = group.on_reject.iter().filter(|failure| failure.written.index == written.index);
                for failure in rejection.chain(&row.on_error).chain(&row.on_timeout) {
                    let subject = Subject::Row(written.index, "fail_auto_event");
                    check(subject, &written.fail_auto_event, failure.auto_event, failure.target);
                }
            }
        }
    }
}

/// The states in which `row` may end, of which there are several only through a history.
fn landings(graph: &Graph, row: &Row) -> impl Iterator<Item = StateId> {
    let remembered = row.history.into_iter().flat_map(move |history| {
        (0..graph.states.len()).filter(move |&leaf| {
            let mut inside = graph.in_lane(leaf).take_while(|&state| graph.states[state].parent != Some(history.state));
            let is_initial =
                |state: StateId| graph.states[state].parent.is_some_and(|it| graph.states[it].initial == Some(state));
            graph.states[leaf].is_leaf()
                && graph.in_lane(leaf).any(|outer| outer == history.state)
                && (history.is_deep || inside.all(is_initial))
        })
    });
    [row.target.unwrap_or(row.source)].into_iter().chain(remembered)
}
