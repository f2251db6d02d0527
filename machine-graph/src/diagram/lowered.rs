//! The outline of a lowered graph.

use super::outline::{Failure, Outline, Row, State, Trigger};
use crate::graph::{self, Graph};
use crate::table::Table;

impl Outline {
    /// One version of a table. This copies names, and leaves every decision to the diagram. States and rows keep their indices.
    pub fn of(table: &Table, graph: &Graph) -> Self {
        let name = |state: usize| graph.states[state].name.to_string();
        let event = |event: usize| graph.events[event].name.to_string();
        let state = |state: &graph::State| State {
            name: state.name.to_string(),
            label: state.label().map(String::from),
            parent: state.parent.map(name),
            terminal: state.terminal,
            external: state.external,
        };
        let failure = |failure: &Option<graph::Failure>| {
            failure
                .as_ref()
                .map(|failure| Failure { target: name(failure.target), auto_event: failure.auto_event.map(event) })
        };
        let row = |group: &graph::Group, row: &graph::Row| Row {
            source: name(row.source),
            trigger: match row.trigger {
                graph::Trigger::Arrival => Trigger::Arrival,
                graph::Trigger::Event(id) => Trigger::Event(event(id)),
                _ => Trigger::Timer(crate::graph::trigger_text(graph, row.trigger).to_owned()),
            },
            target: row.target.map(name),
            guard: row.written.conditions().iter().map(|condition| condition.text.clone()).collect(),
            otherwise: row.written.is_else(),
            priority: row.written.priority.as_ref().map(|priority| priority.value),
            actions: row.calls.iter().map(|call| call.written.name.to_string()).collect(),
            auto_event: row.auto_event.map(event),
            on_reject: failure(&group.on_reject),
            on_error: failure(&row.on_error),
            on_timeout: failure(&row.on_timeout),
        };
        let rows = graph.groups.iter().flat_map(|group| graph.rows_of(group).iter().map(move |each| row(group, each)));
        Self {
            name: table.name.to_string(),
            initial: name(graph.initial),
            states: graph.states.iter().map(state).collect(),
            rows: rows.collect(),
        }
    }
}
