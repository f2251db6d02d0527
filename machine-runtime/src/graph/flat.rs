//! From the static data back to the stepper's graph.

use fnv::FnvHashMap;
use machine_step::graph::{self as flat, Callee, Details};

use super::{Action, Call, Child, Event, Failure, Graph, InTest, Kind, Row, Rule, State, Timer, Trigger};

/// The details of a graph that was made from a `GRAPH`: each part points to its own there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Named;

impl Details for Named {
    type State = &'static State;
    type Event = &'static Event;
    type Action = &'static Action;
    type Timer = &'static Timer;
    type Row = &'static Row;
    type Call = &'static Call;
    type Failure = &'static Failure;
}

/// The indices of one version's names. Rows and timers have the same indices in both graphs.
#[derive(Default)]
pub(crate) struct Indices {
    pub states: FnvHashMap<&'static str, usize>,
    pub events: FnvHashMap<&'static str, usize>,
    pub actions: FnvHashMap<&'static str, usize>,
    pub children: FnvHashMap<&'static str, usize>,
}

impl Indices {
    pub fn new(graph: &Graph) -> Self {
        Self {
            states: graph.states.iter().map(|state| state.name).zip(0..).collect(),
            events: graph.events.iter().map(|event| event.name).zip(0..).collect(),
            actions: graph.actions.iter().map(|action| action.name).zip(0..).collect(),
            children: graph.children.iter().map(|child| child.name).zip(0..).collect(),
        }
    }

    /// The same version as the stepper has it. Only the macro makes a `graph`, so it has every name that it uses.
    pub fn flat(&self, graph: &Graph) -> flat::Graph<Named> {
        let kind = match graph.kind {
            Kind::Durable => flat::Kind::Durable,
            Kind::Infallible => flat::Kind::Infallible,
            Kind::Fallible => flat::Kind::Fallible,
        };
        let mut flat = flat::Graph {
            initial: self.states[graph.initial],
            start: self.calls(graph.start),
            states: graph.states.iter().map(|state| self.state(state)).collect(),
            events: graph.events.iter().collect(),
            actions: graph.actions.iter().map(|action| self.action(action)).collect(),
            timers: graph.timers.iter().map(|timer| self.timer(timer)).collect(),
            rows: graph.rows.iter().map(|row| self.row(row)).collect(),
            rules: graph.rules.iter().filter_map(|&rule| self.rule(rule)).collect(),
            children: graph.children.iter().map(fate).collect(),
            ..flat::Graph::empty(graph.version, kind)
        };
        for (id, timer) in flat.timers.iter().enumerate() {
            flat.states[timer.state].timers.push(id);
        }
        for rows in flat.rows.chunk_by(|left, right| (left.source, left.trigger) == (right.source, right.trigger)) {
            let flat::Row { source, trigger, details, .. } = rows[0];
            let first_row = flat.groups.last().map_or(0, |group| group.rows.end);
            let groups = &mut flat.states[source].groups;
            *groups = flat.groups.len() - groups.len()..flat.groups.len() + 1;
            let on_reject = details.on_reject.map(|edge| self.failure(edge));
            flat.groups.push(flat::Group { source, trigger, rows: first_row..first_row + rows.len(), on_reject });
        }
        flat.link();
        flat
    }

    fn some_state(&self, name: Option<&str>) -> Option<usize> {
        name.map(|name| self.states[name])
    }

    fn state(&self, state: &'static State) -> flat::State<Named> {
        flat::State {
            parent: self.some_state(state.parent),
            initial: self.some_state(state.initial),
            regions: state.regions.iter().map(|region| self.states[region]).collect(),
            terminal: state.terminal,
            completes: state.completes,
            entry: self.calls(state.entry),
            exit: self.calls(state.exit),
            external: state.external,
            timeout: state.timeout,
            defer: state.defer.iter().map(|event| self.events[event]).collect(),
            timers: Vec::new(),
            groups: 0..0,
            details: state,
        }
    }

    fn action(&self, action: &'static Action) -> flat::Action<Named> {
        flat::Action {
            undo: action.undo.map(|undo| self.actions[undo]),
            is_undo: action.is_undo,
            has_timeout: action.timeout.is_some(),
            retries: action.retries,
            nature: match (action.inline, action.transactional) {
                (true, _) => flat::Nature::Inline,
                (_, true) => flat::Nature::Transactional,
                _ => flat::Nature::Ordinary,
            },
            spawns: action.spawns.iter().map(|child| self.children[child]).collect(),
            details: action,
        }
    }

    fn timer(&self, timer: &'static Timer) -> flat::Timer<Named> {
        let (state, follows_context) = (self.states[timer.state], timer.follows_context);
        flat::Timer { state, follows_context, delay: None, details: timer }
    }

    fn row(&self, row: &'static Row) -> flat::Row<Named> {
        flat::Row {
            source: self.states[row.source],
            trigger: match row.trigger {
                Trigger::Arrival => flat::Trigger::Arrival,
                Trigger::Event(event) => flat::Trigger::Event(self.events[event]),
                Trigger::Timer(timer) => flat::Trigger::Timer(timer),
                Trigger::Done => flat::Trigger::Done,
                Trigger::Ended(child) => flat::Trigger::Ended(child),
                Trigger::Parked(child) => flat::Trigger::Parked(child),
                Trigger::AllEnded(child) => flat::Trigger::AllEnded(child),
            },
            is_guarded: !row.guard.is_empty(),
            in_guard: row
                .in_test
                .map(|test| flat::InGuard { test: self.in_test(test), is_whole: row.guard.len() == 1 }),
            priority: row.priority,
            interrupts: row.interrupts,
            target: self.some_state(row.target),
            history: row.history.map(|it| flat::History { state: self.states[it.state], is_deep: it.deep }),
            own_calls: row.own_calls.0..row.own_calls.1,
            within: self.some_state(row.within),
            calls: self.calls(row.calls),
            auto_event: row.auto_event.map(|event| self.events[event]),
            on_error: row.on_error.map(|edge| self.failure(edge)),
            on_timeout: row.on_timeout.filter(|_| row.on_timeout != row.on_error).map(|edge| self.failure(edge)),
            details: row,
        }
    }

    fn in_test(&self, test: InTest) -> flat::InTest {
        let all = |tests: &[InTest]| tests.iter().map(|&test| self.in_test(test)).collect();
        match test {
            InTest::In(state) => flat::InTest::In(self.states[state]),
            InTest::Not(&test) => flat::InTest::Not(Box::new(self.in_test(test))),
            InTest::All(tests) => flat::InTest::All(all(tests)),
            InTest::Any(tests) => flat::InTest::Any(all(tests)),
        }
    }

    fn calls(&self, calls: &'static [Call]) -> Vec<flat::Call<Named>> {
        let callee = |call: &Call| match (call.child, call.action) {
            (Some(child), _) => Callee::Cancel(self.children[child]),
            (None, "rollback") => Callee::Rollback,
            (None, "settle") => Callee::Settle,
            (None, name) => Callee::Action(self.actions[name]),
        };
        calls.iter().map(|call| flat::Call { callee: callee(call), details: call }).collect()
    }

    fn failure(&self, edge: &'static Failure) -> flat::Failure<Named> {
        let later = edge.routes.iter().copied().filter(|route| route.completed > 0);
        let routes = [edge.route(0)].into_iter().chain(later).map(|route| flat::Route {
            completed: route.completed,
            within: self.some_state(route.within),
            calls: self.calls(route.calls),
        });
        flat::Failure {
            target: self.states[edge.target],
            auto_event: edge.auto_event.map(|event| self.events[event]),
            routes: routes.collect(),
            details: edge,
        }
    }

    fn rule(&self, rule: Rule) -> Option<flat::Rule> {
        let action = |name| self.actions.get(name).copied();
        match rule {
            Rule::NeverTwice(name) => action(name).map(flat::Rule::NeverTwice),
            Rule::Needs(name, needed) => Some(flat::Rule::Needs(action(name)?, action(needed))),
            Rule::Clean(name) => self.states.get(name).copied().map(flat::Rule::Clean),
        }
    }
}

fn fate(child: &Child) -> flat::Child {
    match child {
        Child { detach: true, .. } => flat::Child::Detached,
        Child { cancel: Some(_), .. } => flat::Child::Cancelled,
        _ => flat::Child::Joined,
    }
}
