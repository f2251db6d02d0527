//! The static data: `GRAPH` and the name tables. It is written as text, which rustc lexes far faster than an
//! unoptimised macro builds tokens, into a module of its own, where no name of the user's shadows the prelude.

use std::time::Duration;

use machine_graph::Graph;
use machine_graph::graph::{Action, Call, Failure, Group, Row, State, StateId, Timer, Trigger};
use machine_graph::table::{Backoff, Deadline, Kind, Setting};
use proc_macro2::TokenStream;
use quote::quote;

use crate::model::Model;

pub fn module(model: &Model) -> TokenStream {
    let table = model.table;
    let newest = model.graphs.last().filter(|_| model.sound);
    let terminal = newest.iter().flat_map(|graph| &graph.states).filter(|state| state.terminal && state.is_leaf());
    let names = format!(
        "&Names {{ machine: {}, states: {}, terminal: {}, events: {}, conditions: {} }}",
        word(&table.name.text),
        list(&model.leaves, |leaf| word(&leaf.text)),
        list(terminal, |state| model.position(&state.name).to_string()),
        list(model.events, |event| word(&event.name.text)),
        list(table.rows.iter().flat_map(|row| row.conditions()), |condition| text(&condition.text)),
    );
    // A table with a mistake gets an empty graph, since a constant that panics would be one more error.
    let empty = r#"&graph(("", 0, &[]), ("", &[]), &[], &[], &[], &[], &[])"#;
    let graph = newest.map_or(empty.into(), |newest| {
        let older = list(&model.graphs[..model.graphs.len() - 1], |graph| Writer { model, graph }.graph("&[]"));
        format!("&{}", Writer { model, graph: newest }.graph(&older))
    });
    // rustc evaluates an associated constant only if the program uses it.
    let items = format!(
        "pub const NAMES: &Names = {names}; pub struct Lazy; impl Lazy {{ pub const GRAPH: &'static Graph = {graph}; }}"
    );
    let items: proc_macro::TokenStream = items.parse().expect("names are identifiers, and all other text is escaped");
    let (items, runtime) = (TokenStream::from(items), &model.runtime);
    quote! {
        mod __data {
            use #runtime::__private::{Names, build::*};
            #items
        }
    }
}

/// An identifier as a string literal.
fn word(name: &str) -> String {
    ["\"", name, "\""].concat()
}

fn text(text: &str) -> String {
    format!("{text:?}")
}

fn list<T>(items: impl IntoIterator<Item = T>, mut write: impl FnMut(T) -> String) -> String {
    let mut list = String::from("&[");
    for item in items {
        list.push_str(&write(item));
        list.push(',');
    }
    list + "]"
}

fn option<T>(value: Option<T>, write: impl FnOnce(T) -> String) -> String {
    value.map_or("None".into(), |value| format!("Some({})", write(value)))
}

fn duration(duration: Duration) -> String {
    format!("millis({})", duration.as_millis())
}

fn timeout(timeout: Option<&Setting<Duration>>) -> String {
    option(timeout, |timeout| duration(timeout.value))
}

fn count(count: Option<&Setting<u32>>) -> String {
    option(count, |count| count.value.to_string())
}

fn calls(calls: &[Call]) -> String {
    list(calls, |Call { written, .. }| {
        format!("call({}, {}, {})", word(&written.name.text), text(&written.arguments_text()), written.index)
    })
}

struct Writer<'a> {
    model: &'a Model<'a>,
    graph: &'a Graph,
}

impl Writer<'_> {
    fn graph(&self, older: &str) -> String {
        let graph = self.graph;
        let payload =
            |payload: Option<&machine_graph::table::Fragment>| text(payload.map_or("", |payload| &payload.text));
        let rows = graph.groups.iter().flat_map(|group| graph.rows_of(group).iter().map(move |row| (group, row)));
        format!(
            "graph(({}, {}, {older}), ({}, {}), {}, {}, {}, {}, {})",
            text(&self.model.table.stored_name),
            graph.version,
            self.name(graph.initial),
            calls(&graph.start),
            list(&graph.states, |state| self.state(state)),
            list(&graph.events, |event| format!("event({}, {})", word(&event.name.text), payload(event.payload()))),
            list(&graph.actions, |action| self.action(action)),
            list(&graph.timers, |timer| self.timer(timer)),
            list(rows, |(group, row)| self.row(group, row)),
        )
    }

    fn name(&self, state: StateId) -> String {
        word(&self.graph.states[state].name.text)
    }

    fn some_state(&self, state: Option<StateId>) -> String {
        option(state, |state| self.name(state))
    }

    fn some_event(&self, event: Option<usize>) -> String {
        option(event, |event| word(&self.graph.events[event].name.text))
    }

    fn state(&self, state: &State) -> String {
        let (name, declaration) = (word(&state.name.text), state.declaration.as_deref());
        if declaration.is_none() && !state.terminal {
            return ["bare_state(", &name, ")"].concat();
        }
        format!(
            "state({name}, {}, {}, {}, {}, {}, {})",
            option(state.label(), text),
            self.some_state(state.parent),
            state.terminal,
            state.external,
            timeout(declaration.and_then(|state| state.timeout.as_ref())),
            list(declaration.iter().flat_map(|state| &state.defer), |event| word(&event.text)),
        )
    }

    fn action(&self, action: &Action) -> String {
        let declaration = action.declaration.as_deref();
        format!(
            "action({}, {}, {}, {}, {})",
            word(&action.name.text),
            option(action.undo, |undo| word(&self.graph.actions[undo].name.text)),
            timeout(declaration.and_then(|action| action.timeout.as_ref())),
            count(declaration.and_then(|action| action.retries.as_ref())),
            option(declaration.and_then(|action| action.backoff.as_ref()), |backoff| match backoff.value {
                Backoff::Fixed(pause) => format!("Backoff::Fixed({})", duration(pause)),
                Backoff::Exponential(pause) => format!("Backoff::Exponential({})", duration(pause)),
            }),
        )
    }

    fn timer(&self, timer: &Timer) -> String {
        let follows_context = matches!(timer.written.deadline, Deadline::At(_));
        format!("timer({}, {}, {follows_context}, {})", self.name(timer.state), text(&timer.written.text), timer.row)
    }

    fn row(&self, group: &Group, row: &Row) -> String {
        let (written, source) = (&row.written, self.name(row.source));
        let has_options = written.guard.is_some() || written.priority.is_some() || written.id.is_some();
        if let (Trigger::Event(event), Some(target), None, None) = (row.trigger, row.target, row.within, row.auto_event)
            && !has_options
            && row.calls.is_empty()
        {
            let (event, target) = (&self.graph.events[event].name.text, &self.graph.states[target].name.text);
            return format!("bare_row({source},\"{event}\",\"{target}\")");
        }
        let trigger = match row.trigger {
            Trigger::Arrival => "Arrival".into(),
            Trigger::Event(event) => format!("Event({})", word(&self.graph.events[event].name.text)),
            Trigger::Timer(timer) => format!("Timer({timer})"),
        };
        let on_timeout =
            row.on_timeout.as_ref().or(row.on_error.as_ref()).filter(|_| self.model.table.kind == Kind::Durable);
        format!(
            "row({}, ({source}, Trigger::{trigger}, {}, {}), ({}, {}, {}, {}), {}, {}, [{}, {}, {}])",
            option(written.id.as_ref(), |id| text(&id.value)),
            self.some_state(row.target),
            self.some_state(row.within),
            list(written.conditions(), |condition| text(&condition.text)),
            written.is_else(),
            count(written.priority.as_ref()),
            written.index,
            calls(&row.calls),
            self.some_event(row.auto_event),
            self.failure(group.on_reject.as_ref()),
            self.failure(row.on_error.as_ref()),
            self.failure(on_timeout),
        )
    }

    fn failure(&self, failure: Option<&Failure>) -> String {
        option(failure, |failure| {
            let direct = matches!(&*failure.routes, [only] if only.within.is_none() && only.calls.is_empty());
            let routes = list(failure.routes.iter().filter(|_| !direct), |route| {
                format!("route({}, {}, {})", route.completed, self.some_state(route.within), calls(&route.calls))
            });
            format!("&failure({}, {}, {routes})", self.name(failure.target), self.some_event(failure.auto_event))
        })
    }
}
