//! Builds the `GRAPH` that the macro would generate, so that definitions, differences and paths are the engine's own.
//! That type holds only `'static` data, which is leaked.

use machine_graph::graph::{Action, Call, Failure, Group, Row, State, StateId, Timer, Trigger};
use machine_graph::table::{Backoff, Deadline, Kind};
use machine_graph::{Graph, Table};
use machine_runtime::graph::{self as runtime, build};

pub fn graph(table: &Table, versions: &[Graph]) -> Option<&'static runtime::Graph> {
    let (newest, older) = versions.split_last()?;
    let older = list(older, |graph| Version { table, graph }.graph(&[]));
    Some(Box::leak(Box::new(Version { table, graph: newest }.graph(older))))
}

fn text(text: &str) -> &'static str {
    text.to_owned().leak()
}

fn list<T, U>(items: impl IntoIterator<Item = T>, convert: impl FnMut(T) -> U) -> &'static [U] {
    items.into_iter().map(convert).collect::<Vec<_>>().leak()
}

/// A table's limits keep its indices far below this type's.
fn code(index: usize) -> u32 {
    u32::try_from(index).unwrap_or(u32::MAX)
}

fn calls(calls: &[Call]) -> &'static [runtime::Call] {
    list(calls, |Call { written, .. }| {
        build::call(text(&written.name.text), text(&written.arguments_text()), code(written.index))
    })
}

struct Version<'a> {
    table: &'a Table,
    graph: &'a Graph,
}

impl Version<'_> {
    fn graph(&self, older: &'static [runtime::Graph]) -> runtime::Graph {
        let graph = self.graph;
        let rows = graph.groups.iter().flat_map(|group| graph.rows_of(group).iter().map(move |row| (group, row)));
        build::graph(
            (text(&self.table.stored_name), graph.version, older),
            (self.name(graph.initial), calls(&graph.start)),
            list(&graph.states, |state| self.state(state)),
            list(&graph.events, |event| {
                build::event(text(&event.name.text), event.payload().map_or("", |payload| text(&payload.text)))
            }),
            list(&graph.actions, |action| self.action(action)),
            list(&graph.timers, |timer| self.timer(timer)),
            list(rows, |(group, row)| self.row(group, row)),
        )
    }

    fn name(&self, state: StateId) -> &'static str {
        text(&self.graph.states[state].name.text)
    }

    fn some_state(&self, state: Option<StateId>) -> Option<&'static str> {
        state.map(|state| self.name(state))
    }

    fn event(&self, event: usize) -> &'static str {
        text(&self.graph.events[event].name.text)
    }

    fn state(&self, state: &State) -> runtime::State {
        let declaration = state.declaration.as_deref();
        build::state(
            text(&state.name.text),
            state.label().map(text),
            self.some_state(state.parent),
            state.terminal,
            state.external,
            declaration.and_then(|state| Some(state.timeout.as_ref()?.value)),
            list(declaration.iter().flat_map(|state| &state.defer), |event| text(&event.text)),
        )
    }

    fn action(&self, action: &Action) -> runtime::Action {
        let declaration = action.declaration.as_deref();
        build::action(
            text(&action.name.text),
            action.undo.map(|undo| text(&self.graph.actions[undo].name.text)),
            declaration.and_then(|action| Some(action.timeout.as_ref()?.value)),
            declaration.and_then(|action| Some(action.retries.as_ref()?.value)),
            declaration.and_then(|action| action.backoff.as_ref()).map(|backoff| match backoff.value {
                Backoff::Fixed(pause) => runtime::Backoff::Fixed(pause),
                Backoff::Exponential(pause) => runtime::Backoff::Exponential(pause),
            }),
        )
    }

    fn timer(&self, timer: &Timer) -> runtime::Timer {
        let follows_context = matches!(timer.written.deadline, Deadline::At(_));
        build::timer(self.name(timer.state), text(&timer.written.text), follows_context, code(timer.row))
    }

    fn row(&self, group: &Group, row: &Row) -> runtime::Row {
        let written = &row.written;
        let trigger = match row.trigger {
            Trigger::Arrival => runtime::Trigger::Arrival,
            Trigger::Event(event) => runtime::Trigger::Event(self.event(event)),
            Trigger::Timer(timer) => runtime::Trigger::Timer(timer),
        };
        let guard = list(written.conditions(), |condition| text(&condition.text));
        let priority = written.priority.as_ref().map(|priority| priority.value);
        let on_timeout = row.on_timeout.as_ref().or(row.on_error.as_ref()).filter(|_| self.table.kind == Kind::Durable);
        build::row(
            written.id.as_ref().map(|id| text(&id.value)),
            (self.name(row.source), trigger, self.some_state(row.target), self.some_state(row.within)),
            (guard, written.is_else(), priority, code(written.index)),
            calls(&row.calls),
            row.auto_event.map(|event| self.event(event)),
            [group.on_reject.as_ref(), row.on_error.as_ref(), on_timeout].map(|edge| Some(self.failure(edge?))),
        )
    }

    fn failure(&self, failure: &Failure) -> &'static runtime::Failure {
        let is_direct = matches!(&*failure.routes, [only] if only.within.is_none() && only.calls.is_empty());
        let routes = list(failure.routes.iter().filter(|_| !is_direct), |route| {
            build::route(route.completed, self.some_state(route.within), calls(&route.calls))
        });
        let auto_event = failure.auto_event.map(|event| self.event(event));
        Box::leak(Box::new(build::failure(self.name(failure.target), auto_event, routes)))
    }
}
