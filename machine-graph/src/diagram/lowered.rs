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
            has_regions: !state.regions.is_empty(),
            initial: state.initial.filter(|_| graph.has_regions() || graph.has_history()).map(name),
            completes: state.completes,
        };
        let failure = |failure: &Option<graph::Failure>| {
            failure
                .as_ref()
                .map(|failure| Failure { target: name(failure.target), auto_event: failure.auto_event.map(event) })
        };
        let call = |call: &graph::Call| match call.written.child {
            Some(_) => call.written.to_string(),
            None => call.written.name.to_string(),
        };
        let spawners = graph.actions.iter().filter(|action| !action.spawns.is_empty()).map(|action| {
            let children = action.spawns.iter().map(|&child| table.children[child].name.to_string());
            (action.name.to_string(), children.collect())
        });
        let row = |group: &graph::Group, row: &graph::Row| Row {
            source: name(row.source),
            trigger: {
                let text = graph::trigger_text(graph, row.trigger).to_owned();
                match row.trigger {
                    graph::Trigger::Arrival => Trigger::Arrival,
                    graph::Trigger::Event(_) | graph::Trigger::Ended(_) | graph::Trigger::Parked(_) => {
                        Trigger::Event(text)
                    }
                    graph::Trigger::Timer(_) => Trigger::Timer(text),
                    graph::Trigger::Done | graph::Trigger::AllEnded(_) => Trigger::Condition(text),
                }
            },
            target: row.target.map(name),
            history: row.history.map(|history| (name(history.state), history.is_deep)),
            interrupts: row.interrupts,
            guard: row.written.conditions().iter().map(|condition| condition.text.clone()).collect(),
            otherwise: row.written.is_else(),
            priority: row.written.priority.as_ref().map(|priority| priority.value),
            actions: row.calls.iter().map(call).collect(),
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
            spawners: spawners.collect(),
        }
    }
}
