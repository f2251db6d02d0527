//! What a machine's `GRAPH` holds. The macro writes it as source and the command makes it in memory, each with a
//! [`Builder`] of its own.

use std::time::Duration;

use machine_graph::graph::{self, Graph, InTest, Nature, StateId};
use machine_graph::table::{self, Backoff, Child, Deadline, Index, Rate, RuleKind, Table, Value};

use crate::waiting::Waiting;

/// The constructors of `machine_runtime::graph::build`, which this crate cannot call: the runtime depends on it.
#[allow(missing_docs, reason = "the types of `machine_runtime::graph` document each part")]
pub trait Builder {
    type Graph;
    type State;
    type Event;
    type Action;
    type Timer;
    type Row;
    type Call;
    type Failure;
    type Route;
    type InTest;

    fn graph(parts: GraphParts<Self>) -> Self::Graph;
    fn state(parts: StateParts<Self>) -> Self::State;
    fn event(name: &str, payload: &str, refused_in: Option<&str>) -> Self::Event;
    fn action(parts: ActionParts) -> Self::Action;
    fn timer(state: &str, text: &str, follows_context: bool, code: usize) -> Self::Timer;
    fn row(parts: RowParts<Self>) -> Self::Row;
    fn call(action: &str, arguments: &str, code: usize) -> Self::Call;
    fn cancel(child: &str) -> Self::Call;
    fn in_test(parts: InTestParts<Self>) -> Self::InTest;
    fn failure(target: &str, auto_event: Option<&str>, routes: Vec<Self::Route>) -> Self::Failure;
    fn route(completed: usize, within: Option<&str>, calls: Vec<Self::Call>) -> Self::Route;
}

/// The fields of a `Graph`.
#[allow(missing_docs)]
pub struct GraphParts<'a, B: Builder + ?Sized> {
    pub name: &'a str,
    pub kind: Kind,
    pub version: u32,
    pub older: Vec<B::Graph>,
    pub initial: &'a str,
    pub start: Vec<B::Call>,
    pub states: Vec<B::State>,
    pub events: Vec<B::Event>,
    pub actions: Vec<B::Action>,
    pub timers: Vec<B::Timer>,
    pub rows: Vec<B::Row>,
    pub rules: Vec<&'a RuleKind>,
    pub reply: Option<&'a str>,
    pub indexes: &'a [Index],
    pub children: &'a [Child],
}

/// The fields of a `State`.
#[allow(missing_docs)]
pub struct StateParts<'a, B: Builder + ?Sized> {
    pub name: &'a str,
    pub label: Option<&'a str>,
    pub parent: Option<&'a str>,
    pub terminal: bool,
    pub external: bool,
    pub timeout: Option<Value<Duration>>,
    pub defer: Vec<&'a str>,
    pub nesting: Option<NestingParts<'a, B>>,
}

/// The fields that a `State` has only in a version with regions or history.
#[allow(missing_docs)]
pub struct NestingParts<'a, B: Builder + ?Sized> {
    pub initial: Option<&'a str>,
    pub regions: Vec<&'a str>,
    pub completes: bool,
    pub writes: Vec<&'a str>,
    pub code: usize,
    pub entry: Vec<B::Call>,
    pub exit: Vec<B::Call>,
}

/// The runtime's `InTest`.
#[allow(missing_docs)]
pub enum InTestParts<'a, B: Builder + ?Sized> {
    In(&'a str),
    Not(B::InTest),
    All(Vec<B::InTest>),
    Any(Vec<B::InTest>),
}

/// The texts of the three triggers that `child` has.
#[must_use]
pub fn child_triggers(child: &Child) -> [String; 3] {
    ["ended", "parked", "all_ended"].map(|word| format!("{word}({})", child.name))
}

/// What `swap_writes` knows the region of this version by.
pub(crate) fn region_code(table: &Table, graph: &Graph, region: StateId) -> usize {
    (graph.version - table.versions.start()) as usize * table.symbols + region
}

/// The fields of an `Action`.
#[allow(missing_docs)]
pub struct ActionParts<'a> {
    pub name: &'a str,
    pub undo: Option<&'a str>,
    pub is_undo: bool,
    pub timeout: Option<Value<Duration>>,
    pub retries: Option<Value<u32>>,
    pub backoff: Option<Backoff>,
    pub inline: bool,
    pub transactional: bool,
    pub concurrency: Option<Value<u32>>,
    pub rate: Option<Rate>,
    pub spawns: Vec<&'a str>,
}

/// The fields of a `Row`.
#[allow(missing_docs)]
pub struct RowParts<'a, B: Builder + ?Sized> {
    pub id: Option<&'a str>,
    pub source: &'a str,
    pub trigger: Trigger<'a>,
    pub target: Option<&'a str>,
    pub history: Option<(&'a str, bool)>,
    pub interrupts: bool,
    pub in_test: Option<B::InTest>,
    pub own_calls: (usize, usize),
    pub within: Option<&'a str>,
    pub guard: Vec<&'a str>,
    pub otherwise: bool,
    pub priority: Option<u32>,
    pub code: usize,
    pub calls: Vec<B::Call>,
    pub auto_event: Option<&'a str>,
    pub on_reject: Option<B::Failure>,
    pub on_error: Option<B::Failure>,
    pub on_timeout: Option<B::Failure>,
}

/// The runtime's `Kind`.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Durable,
    Infallible,
    Fallible,
}

/// The runtime's `Trigger`.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug)]
pub enum Trigger<'a> {
    Event(&'a str),
    Timer(usize),
    Arrival,
    Done,
    Ended(usize),
    Parked(usize),
    AllEnded(usize),
}

/// The `GRAPH` of a table with these `versions`, oldest first. `None` if there are none.
#[must_use]
pub fn build<B: Builder>(table: &Table, versions: &[Graph]) -> Option<B::Graph> {
    let (newest, older) = versions.split_last()?;
    let older = older.iter().map(|graph| Version { table, graph }.graph::<B>(Vec::new())).collect();
    Some(Version { table, graph: newest }.graph::<B>(older))
}

struct Version<'a> {
    table: &'a Table,
    graph: &'a Graph,
}

impl Version<'_> {
    fn graph<B: Builder>(&self, older: Vec<B::Graph>) -> B::Graph {
        let Self { table, graph } = self;
        let waiting = (table.kind == table::Kind::Durable).then(|| Waiting::new(graph));
        let event = |(id, event): (usize, &graph::Event)| {
            let refused_in = waiting.as_ref().filter(|_| event.payload().is_none()).and_then(|it| it.refuses(id));
            let payload = event.payload().map_or("", |payload| &payload.text);
            B::event(&event.name.text, payload, refused_in.map(|state| self.state_name(state)))
        };
        let rows = graph.groups.iter().flat_map(|group| graph.rows_of(group).iter().map(move |row| (group, row)));
        B::graph(GraphParts {
            name: &table.stored_name,
            kind: match (table.kind, &table.error) {
                (table::Kind::Durable, _) => Kind::Durable,
                (_, Some(_)) => Kind::Fallible,
                (_, None) => Kind::Infallible,
            },
            version: graph.version,
            older,
            initial: self.state_name(graph.initial),
            start: self.calls::<B>(&graph.start),
            states: (0..graph.states.len()).map(|state| B::state(self.state(state))).collect(),
            events: graph.events.iter().enumerate().map(event).collect(),
            actions: graph.actions.iter().map(|action| B::action(self.action(action))).collect(),
            timers: graph.timers.iter().map(|timer| self.timer::<B>(timer)).collect(),
            rows: rows.map(|(group, row)| self.row::<B>(group, row)).collect(),
            rules: table.rules.iter().map(|rule| &rule.kind).collect(),
            reply: table.reply.as_ref().map(|reply| &*reply.text),
            indexes: &table.indexes,
            children: &table.children,
        })
    }

    fn state_name(&self, state: StateId) -> &str {
        &self.graph.states[state].name.text
    }

    fn event_name(&self, event: graph::EventId) -> &str {
        &self.graph.events[event].name.text
    }

    /// Whether the stepper lists the exits and entries of some rows.
    fn is_composed(&self) -> bool {
        self.graph.has_regions() || self.graph.has_history()
    }

    fn state<B: Builder>(&self, id: StateId) -> StateParts<'_, B> {
        let state = &self.graph.states[id];
        let declaration = state.declaration.as_deref();
        StateParts {
            name: &state.name.text,
            label: state.label(),
            parent: state.parent.map(|parent| self.state_name(parent)),
            terminal: state.terminal,
            external: state.external,
            timeout: declaration.and_then(|state| Some(state.timeout.as_ref()?.value)),
            defer: declaration.map_or(Vec::new(), |state| state.defer.iter().map(|event| &*event.text).collect()),
            nesting: declaration.filter(|_| self.is_composed()).map(|declaration| NestingParts {
                initial: state.initial.map(|child| self.state_name(child)),
                regions: state.regions.iter().map(|&region| self.state_name(region)).collect(),
                completes: state.completes,
                writes: declaration.region.iter().flat_map(|it| &it.writes).map(|field| &*field.text).collect(),
                code: region_code(self.table, self.graph, id),
                entry: self.calls::<B>(&state.entry),
                exit: self.calls::<B>(&state.exit),
            }),
        }
    }

    fn action<'a>(&'a self, action: &'a graph::Action) -> ActionParts<'a> {
        let declaration = action.declaration.as_deref();
        ActionParts {
            name: &action.name.text,
            undo: action.undo.map(|undo| &*self.graph.actions[undo].name.text),
            is_undo: action.is_undo,
            timeout: declaration.and_then(|action| Some(action.timeout.as_ref()?.value)),
            retries: declaration.and_then(|action| Some(action.retries.as_ref()?.value)),
            backoff: declaration.and_then(|action| Some(action.backoff.as_ref()?.value)),
            inline: action.body().is_some(),
            transactional: action.nature == Nature::Transactional,
            concurrency: declaration.and_then(|action| Some(action.concurrency.as_ref()?.value)),
            rate: declaration.and_then(|action| Some(action.rate.as_ref()?.value)),
            spawns: declaration.iter().flat_map(|action| &action.spawns).map(|child| &*child.text).collect(),
        }
    }

    fn timer<B: Builder>(&self, timer: &graph::Timer) -> B::Timer {
        let follows_context = matches!(timer.written.deadline, Deadline::At(_));
        B::timer(self.state_name(timer.state), &timer.written.text, follows_context, timer.row)
    }

    fn row<B: Builder>(&self, group: &graph::Group, row: &graph::Row) -> B::Row {
        let written = &row.written;
        let on_timeout = row.on_timeout.as_ref().or(row.on_error.as_ref());
        let on_timeout = on_timeout.filter(|_| self.table.kind == table::Kind::Durable);
        B::row(RowParts {
            id: written.id.as_ref().map(|id| &*id.value),
            source: self.state_name(row.source),
            trigger: match row.trigger {
                graph::Trigger::Arrival => Trigger::Arrival,
                graph::Trigger::Event(event) => Trigger::Event(self.event_name(event)),
                graph::Trigger::Timer(timer) => Trigger::Timer(timer),
                graph::Trigger::Done => Trigger::Done,
                graph::Trigger::Ended(child) => Trigger::Ended(child),
                graph::Trigger::Parked(child) => Trigger::Parked(child),
                graph::Trigger::AllEnded(child) => Trigger::AllEnded(child),
            },
            target: row.target.map(|target| self.state_name(target)),
            history: row.history.map(|history| (self.state_name(history.state), history.is_deep)),
            interrupts: row.interrupts,
            in_test: row.in_guard.as_ref().map(|guard| self.in_test::<B>(&guard.test)),
            own_calls: if self.is_composed() { (row.own_calls.start, row.own_calls.end) } else { (0, 0) },
            within: row.within.map(|parent| self.state_name(parent)),
            guard: written.conditions().iter().map(|condition| &*condition.text).collect(),
            otherwise: written.is_else(),
            priority: row.priority,
            code: self.code(written.index),
            calls: self.calls::<B>(&row.calls),
            auto_event: row.auto_event.map(|event| self.event_name(event)),
            on_reject: group.on_reject.as_ref().map(|failure| self.failure::<B>(failure)),
            on_error: row.on_error.as_ref().map(|failure| self.failure::<B>(failure)),
            on_timeout: on_timeout.map(|failure| self.failure::<B>(failure)),
        })
    }

    fn in_test<B: Builder>(&self, test: &InTest) -> B::InTest {
        let all = |tests: &[InTest]| tests.iter().map(|test| self.in_test::<B>(test)).collect();
        B::in_test(match test {
            InTest::In(state) => InTestParts::In(self.state_name(*state)),
            InTest::Not(test) => InTestParts::Not(self.in_test::<B>(test)),
            InTest::All(tests) => InTestParts::All(all(tests)),
            InTest::Any(tests) => InTestParts::Any(all(tests)),
        })
    }

    fn failure<B: Builder>(&self, failure: &graph::Failure) -> B::Failure {
        let is_direct = matches!(&*failure.routes, [only] if only.within.is_none() && only.calls.is_empty());
        let routes = failure.routes.iter().filter(|_| !is_direct).map(|route| {
            B::route(route.completed, route.within.map(|parent| self.state_name(parent)), self.calls::<B>(&route.calls))
        });
        let auto_event = failure.auto_event.map(|event| self.event_name(event));
        B::failure(self.state_name(failure.target), auto_event, routes.collect())
    }

    fn calls<B: Builder>(&self, calls: &[graph::Call]) -> Vec<B::Call> {
        let call = |graph::Call { details, .. }: &graph::Call| match &details.written.child {
            Some(child) => B::cancel(&child.text),
            None => {
                B::call(&details.written.name.text, &details.written.arguments_text(), self.code(details.written.index))
            }
        };
        calls.iter().map(call).collect()
    }

    /// Only an engine asks by code. Without one, more rows are alike.
    fn code(&self, index: usize) -> usize {
        if self.table.kind == table::Kind::Durable { index } else { 0 }
    }
}
