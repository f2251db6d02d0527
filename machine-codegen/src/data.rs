//! The static data: `GRAPH` and the name tables. It is written as text, which rustc lexes far faster than an
//! unoptimised macro builds tokens, into a module of its own, where no name of the user's shadows the prelude.

use std::collections::HashMap;
use std::convert::identity;
use std::time::Duration;

use machine_graph::table::{Backoff, Child, Index, Rate, RuleKind, Value};
use proc_macro2::TokenStream;
use quote::quote;

use crate::constants;
use crate::model::Model;
use crate::static_graph::{self, ActionParts, Builder, GraphParts, InTestParts, RowParts, StateParts, Trigger};

pub fn module(model: &Model, lex: fn(&str) -> Option<TokenStream>) -> TokenStream {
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
    let empty = r#"graph(("", 0, &[]), ("", &[]), &[], &[], &[], &[], &[])"#;
    let graph = newest.and_then(|_| static_graph::build::<Source>(table, model.graphs)).unwrap_or(empty.into());
    let chart = model.chart.as_ref().filter(|_| model.sound).map(|chart| chart.source(model)).unwrap_or_default();
    // rustc evaluates an associated constant only if the program uses it.
    let items = format!(
        "pub const NAMES: &Names = {names}; pub struct Lazy; impl Lazy {{ pub const GRAPH: &'static Graph = &{graph}; }} {chart}"
    );
    let items = lex(&items).expect("names are identifiers, and all other text is escaped");
    let (runtime, constants) = (&model.runtime, constants::definitions(model));
    quote! {
        #constants
        mod __data {
            use #runtime::__private::{Names, build::*, chart};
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

pub fn list<T>(items: impl IntoIterator<Item = T>, mut write: impl FnMut(T) -> String) -> String {
    let mut list = String::from("&[");
    for item in items {
        list.push_str(&write(item));
        list.push(',');
    }
    list + "]"
}

pub fn option<T>(value: Option<T>, write: impl FnOnce(T) -> String) -> String {
    value.map_or("None".into(), |value| format!("Some({})", write(value)))
}

fn duration(duration: Value<Duration>) -> String {
    match duration {
        Value::Literal(duration) => format!("millis({})", duration.as_millis()),
        Value::Constant(index) => format!("Lazy::{}", constants::name(index)),
    }
}

fn count(count: Value<u32>) -> String {
    match count {
        Value::Literal(count) => count.to_string(),
        Value::Constant(index) => format!("Lazy::{}", constants::name(index)),
    }
}

fn slice(items: &[String]) -> String {
    ["&[", &items.join(","), "]"].concat()
}

/// Writes calls of the runtime's constructors.
struct Source;

impl Builder for Source {
    type Graph = String;
    type State = String;
    type Event = String;
    type Action = String;
    type Timer = String;
    type Row = RowSource;
    type Call = String;
    type Failure = String;
    type Route = String;
    type InTest = String;

    fn graph(graph: GraphParts<Self>) -> String {
        let rules = list(&graph.rules, |rule| match rule {
            RuleKind::NeverTwice(action) => format!("Rule::NeverTwice(\"{action}\")"),
            RuleKind::Needs(action, earlier) => format!("Rule::Needs(\"{action}\", \"{earlier}\")"),
            RuleKind::Clean(state) => format!("Rule::Clean(\"{state}\")"),
        });
        let plain = format!(
            "of_table(Kind::{:?}, {rules}, graph(({}, {}, {}), ({}, {}), {}, {}, {}, {}, {}))",
            graph.kind,
            text(graph.name),
            graph.version,
            slice(&graph.older),
            word(graph.initial),
            slice(&graph.start),
            slice(&graph.states),
            slice(&graph.events),
            slice(&graph.actions),
            slice(&graph.timers),
            rows(&graph.rows),
        );
        if let GraphParts { reply: None, indexes: [], children: [], .. } = graph {
            return plain;
        }
        let indexes = list(graph.indexes, |Index { name, unique, value }| {
            format!("index(\"{name}\", {unique}, {:?})", value.text)
        });
        let children = list(graph.children, |child @ Child { name, cancel, detach }| {
            let cancel = option(cancel.as_ref(), |event| word(&event.text));
            format!("child(\"{name}\", {cancel}, {detach}, {:?})", static_graph::child_triggers(child))
        });
        format!("in_application({}, {indexes}, {children}, {plain})", option(graph.reply, text))
    }

    fn state(state: StateParts<Self>) -> String {
        let StateParts { name, label, parent, terminal, external, timeout, defer, nesting } = state;
        if let (None, None, false, false, None, [], None) =
            (label, parent, terminal, external, timeout, &*defer, &nesting)
        {
            return ["bare_state(\"", name, "\")"].concat();
        }
        let (label, parent) = (option(label, text), option(parent, word));
        let (timeout, defer) = (option(timeout, duration), list(defer, word));
        let plain = format!("state(\"{name}\", {label}, {parent}, {terminal}, {external}, {timeout}, {defer})");
        let Some(nesting) = nesting else { return plain };
        format!(
            "nested_state(({}, {}, {}), ({}, {}), [{}, {}], {plain})",
            option(nesting.initial, word),
            list(nesting.regions, word),
            nesting.completes,
            list(nesting.writes, text),
            nesting.code,
            slice(&nesting.entry),
            slice(&nesting.exit),
        )
    }

    fn event(name: &str, payload: &str, refused_in: Option<&str>) -> String {
        match refused_in {
            Some(state) => format!("refused_event(\"{name}\", \"{state}\")"),
            None => format!("event(\"{name}\", {payload:?})"),
        }
    }

    fn action(action: ActionParts) -> String {
        let ActionParts { name, is_undo, inline, transactional, concurrency, rate, .. } = action;
        let backoff = option(action.backoff, |backoff| match backoff {
            Backoff::Fixed(pause) => format!("Backoff::Fixed({})", duration(pause)),
            Backoff::Exponential(pause, _) => format!("Backoff::Exponential({})", duration(pause)),
        });
        let (undo, timeout) = (option(action.undo, word), option(action.timeout, duration));
        let retries = option(action.retries, count);
        let plain = format!("action(\"{name}\", {undo}, {is_undo}, {timeout}, {retries}, {backoff})");
        let cap = action.backoff.and_then(Backoff::cap);
        if let (false, false, None, None, None, []) = (inline, transactional, cap, concurrency, rate, &*action.spawns) {
            return plain;
        }
        format!(
            "special_action(({inline}, {transactional}), ({}, {}, {}), {}, {plain})",
            option(cap, duration),
            option(concurrency, count),
            option(rate, |Rate { count: attempts, per }| format!("rate({}, {})", count(attempts), duration(per))),
            list(action.spawns, word),
        )
    }

    fn timer(state: &str, text: &str, follows_context: bool, code: usize) -> String {
        format!("timer(\"{state}\", {text:?}, {follows_context}, {code})")
    }

    fn row(row: RowParts<Self>) -> RowSource {
        let RowParts { source, history, interrupts, own_calls, .. } = row;
        let is_special = history.is_some() || interrupts || row.in_test.is_some() || own_calls != (0, 0);
        if let (Trigger::Event(event), Some(target), false) = (row.trigger, row.target, is_special) {
            let ends = ["\"", source, "\",\"", event, "\",\"", target, "\""].concat();
            let blank = RowParts { source: "", trigger: Trigger::Arrival, target: None, ..row };
            return RowSource::Like { ends, model: (!is_bare(&blank)).then(|| plain_row(blank)) };
        }
        if !is_special {
            return RowSource::Whole(plain_row(row));
        }
        let history = option(history, |(state, deep)| format!("history(\"{state}\", {deep})"));
        let special = format!("({history}, {interrupts}, {}), {own_calls:?}", option(row.in_test.clone(), identity));
        RowSource::Whole(format!("special_row({special}, {})", plain_row(row)))
    }

    fn in_test(test: InTestParts<Self>) -> String {
        match test {
            InTestParts::In(state) => format!("InTest::In(\"{state}\")"),
            InTestParts::Not(test) => format!("InTest::Not(&{test})"),
            InTestParts::All(tests) => format!("InTest::All({})", slice(&tests)),
            InTestParts::Any(tests) => format!("InTest::Any({})", slice(&tests)),
        }
    }

    fn cancel(child: &str) -> String {
        format!("cancel(\"{child}\")")
    }

    fn call(action: &str, arguments: &str, code: usize) -> String {
        format!("call(\"{action}\", {arguments:?}, {code})")
    }

    fn failure(target: &str, auto_event: Option<&str>, routes: Vec<String>) -> String {
        format!("&failure(\"{target}\", {}, {})", option(auto_event, word), slice(&routes))
    }

    fn route(completed: usize, within: Option<&str>, calls: Vec<String>) -> String {
        format!("route({completed}, {}, {})", option(within, word), slice(&calls))
    }
}

enum RowSource {
    Whole(String),
    /// Its source, event and target, and unless it has no options, a row that has the same ones.
    Like {
        ends: String,
        model: Option<String>,
    },
}

/// Options that several rows have are written once.
fn rows(rows: &[RowSource]) -> String {
    let mut uses = HashMap::new();
    for row in rows {
        if let RowSource::Like { model: Some(model), .. } = row {
            *uses.entry(model).or_insert(0) += 1;
        }
    }
    let (mut numbers, mut models) = (HashMap::new(), String::new());
    let rows = list(rows, |row| match row {
        RowSource::Whole(row) => row.clone(),
        RowSource::Like { ends, model: None } => ["bare_row(", ends, ")"].concat(),
        RowSource::Like { ends, model: Some(model) } if uses[model] == 1 => format!("like({model},{ends})"),
        RowSource::Like { ends, model: Some(model) } => {
            let next = numbers.len();
            let number = *numbers.entry(model).or_insert_with(|| {
                models += &format!("const ROW_{next}: Row = {model};");
                next
            });
            format!("like(ROW_{number},{ends})")
        }
    });
    if models.is_empty() { rows } else { format!("{{ {models} {rows} }}") }
}

fn is_bare(row: &RowParts<Source>) -> bool {
    matches!(row, RowParts { id: None, within: None, otherwise: false, priority: None, auto_event: None, .. })
        && matches!(row, RowParts { on_reject: None, on_error: None, on_timeout: None, .. })
        && row.guard.is_empty()
        && row.calls.is_empty()
}

fn plain_row(row: RowParts<Source>) -> String {
    let RowParts { source, otherwise, priority, code, .. } = row;
    let [on_reject, on_error, on_timeout] =
        [row.on_reject, row.on_error, row.on_timeout].map(|it| option(it, identity));
    format!(
        "row({}, (\"{source}\", Trigger::{:?}, {}, {}), ({}, {otherwise}, {priority:?}, {code}), {}, {}, \
             [{on_reject}, {on_error}, {on_timeout}])",
        option(row.id, text),
        row.trigger,
        option(row.target, word),
        option(row.within, word),
        list(row.guard, text),
        slice(&row.calls),
        option(row.auto_event, word),
    )
}
