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
        has_regions: !state.regions.is_empty(),
        initial: state.initial.clone(),
        completes: state.completes,
    });
    let spawners = definition.actions.iter().filter(|action| !action.spawns.is_empty());
    Outline {
        name: definition.machine.clone(),
        initial: definition.initial.clone(),
        states: states.collect(),
        rows: definition.rows.iter().map(row).collect(),
        spawners: spawners.map(|action| (action.name.clone(), action.spawns.clone())).collect(),
    }
}

fn row(row: &definition::Row) -> Row {
    let failure =
        |edge: &definition::Failure| Failure { target: edge.target.clone(), auto_event: edge.auto_event.clone() };
    let call = |definition::Call { action, child, .. }: &definition::Call| {
        child.as_ref().map_or_else(|| action.clone(), |child| format!("{action}({child})"))
    };
    Row {
        source: row.source.clone(),
        trigger: match &row.trigger {
            definition::Trigger::Event(text) | definition::Trigger::Notice(text) => Trigger::Event(text.clone()),
            definition::Trigger::Condition(text) => Trigger::Condition(text.clone()),
            definition::Trigger::Timer { text, .. } => Trigger::Timer(text.clone()),
            _ => Trigger::Arrival,
        },
        target: row.target.clone(),
        history: row.history.as_ref().map(|history| (history.state.clone(), history.deep)),
        interrupts: row.interrupts,
        guard: row.guard.clone(),
        otherwise: row.otherwise,
        priority: row.priority,
        actions: row.calls.iter().map(call).collect(),
        auto_event: row.auto_event.clone(),
        on_reject: row.on_reject.as_ref().map(failure),
        on_error: row.on_error.as_ref().map(failure),
        on_timeout: row.on_timeout.as_ref().map(failure),
    }
}
