//! What a stored or exported definition is drawn from.

use machine_graph::diagram::outline::{Failure, Outline, Row, State, Trigger};
use machine_runtime::definition::{self, Definition};

/// Copies names and decides nothing, as `Outline::of` does for a table. States and rows keep their indices.
pub fn outline(definition: &Definition) -> Outline {
    let states = definition.states.iter().map(|state| State {
        name: state.name.clone(),
        label: state.label.clone(),
        parent: state.parent.clone(),
        terminal: state.terminal,
        external: state.external,
    });
    Outline {
        name: definition.machine.clone(),
        initial: definition.initial.clone(),
        states: states.collect(),
        rows: definition.rows.iter().map(row).collect(),
    }
}

fn row(row: &definition::Row) -> Row {
    let failure =
        |edge: &definition::Failure| Failure { target: edge.target.clone(), auto_event: edge.auto_event.clone() };
    Row {
        source: row.source.clone(),
        trigger: match &row.trigger {
            definition::Trigger::Event(name) => Trigger::Event(name.clone()),
            definition::Trigger::Timer { text, .. } => Trigger::Timer(text.clone()),
            _ => Trigger::Arrival,
        },
        target: row.target.clone(),
        guard: row.guard.clone(),
        otherwise: row.otherwise,
        priority: row.priority,
        actions: row.calls.iter().map(|call| call.action.clone()).collect(),
        auto_event: row.auto_event.clone(),
        on_reject: row.on_reject.as_ref().map(failure),
        on_error: row.on_error.as_ref().map(failure),
        on_timeout: row.on_timeout.as_ref().map(failure),
    }
}
