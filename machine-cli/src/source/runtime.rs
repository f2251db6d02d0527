//! Makes in memory the `GRAPH` that the macro would generate, so that definitions, differences and paths are the
//! engine's own. That type holds only `'static` data, which is leaked.

use machine_codegen::static_graph::{self, ActionParts, Builder, GraphParts, InTestParts, RowParts, StateParts};
use machine_graph::Table;
use machine_graph::table::{Backoff, RuleKind};
use machine_runtime::graph::{self, InTest, Kind, Rule, Trigger, build};

/// The `GRAPH` of a table with these `versions`, oldest first.
pub fn graph(table: &Table, versions: &[machine_graph::Graph]) -> Option<&'static graph::Graph> {
    Some(Box::leak(Box::new(static_graph::build::<Leaked>(table, versions)?)))
}

fn text(text: &str) -> &'static str {
    text.to_owned().leak()
}

fn texts(texts: Vec<&str>) -> &'static [&'static str] {
    texts.into_iter().map(text).collect::<Vec<_>>().leak()
}

/// A table's limits keep its indices far below this type's.
fn narrow(index: usize) -> u32 {
    u32::try_from(index).unwrap_or(u32::MAX)
}

struct Leaked;

impl Builder for Leaked {
    type Graph = graph::Graph;
    type State = graph::State;
    type Event = graph::Event;
    type Action = graph::Action;
    type Timer = graph::Timer;
    type Row = graph::Row;
    type Call = graph::Call;
    type Failure = &'static graph::Failure;
    type Route = graph::Route;
    type InTest = InTest;

    fn graph(parts: GraphParts<Self>) -> graph::Graph {
        let kind = match parts.kind {
            static_graph::Kind::Durable => Kind::Durable,
            static_graph::Kind::Infallible => Kind::Infallible,
            static_graph::Kind::Fallible => Kind::Fallible,
        };
        let rules = parts.rules.into_iter().map(|rule| match rule {
            RuleKind::NeverTwice(action) => Rule::NeverTwice(text(&action.text)),
            RuleKind::Needs(action, earlier) => Rule::Needs(text(&action.text), text(&earlier.text)),
            RuleKind::Clean(state) => Rule::Clean(text(&state.text)),
        });
        let graph = build::graph(
            (text(parts.name), parts.version, parts.older.leak()),
            (text(parts.initial), parts.start.leak()),
            parts.states.leak(),
            parts.events.leak(),
            parts.actions.leak(),
            parts.timers.leak(),
            parts.rows.leak(),
        );
        let indexes = parts
            .indexes
            .iter()
            .map(|index| build::index(text(&index.name.text), index.unique, text(&index.value.text)));
        let children = parts.children.iter().map(|child| {
            let cancel = child.cancel.as_ref().map(|event| text(&event.text));
            let triggers = static_graph::child_triggers(child).map(|trigger| text(&trigger));
            build::child(text(&child.name.text), cancel, child.detach, triggers)
        });
        build::in_application(
            parts.reply.map(text),
            indexes.collect::<Vec<_>>().leak(),
            children.collect::<Vec<_>>().leak(),
            build::of_table(kind, rules.collect::<Vec<_>>().leak(), graph),
        )
    }

    fn state(parts: StateParts<Self>) -> graph::State {
        let StateParts { name, label, parent, terminal, external, timeout, defer, nesting } = parts;
        let timeout = timeout.map(|timeout| timeout.or_stand_in());
        let state =
            build::state(text(name), label.map(text), parent.map(text), terminal, external, timeout, texts(defer));
        let Some(nesting) = nesting else { return state };
        build::nested_state(
            (nesting.initial.map(text), texts(nesting.regions), nesting.completes),
            (texts(nesting.writes), narrow(nesting.code)),
            [nesting.entry.leak(), nesting.exit.leak()],
            state,
        )
    }

    fn event(name: &str, payload: &str, refused_in: Option<&str>) -> graph::Event {
        match refused_in {
            Some(state) => build::refused_event(text(name), text(state)),
            None => build::event(text(name), text(payload)),
        }
    }

    fn action(parts: ActionParts) -> graph::Action {
        let backoff = parts.backoff.map(|backoff| match backoff {
            Backoff::Fixed(pause) => graph::Backoff::Fixed(pause.or_stand_in()),
            Backoff::Exponential(pause, _) => graph::Backoff::Exponential(pause.or_stand_in()),
        });
        let [timeout, cap] =
            [parts.timeout, parts.backoff.and_then(Backoff::cap)].map(|time| time.map(|time| time.or_stand_in()));
        let [retries, concurrency] =
            [parts.retries, parts.concurrency].map(|count| count.map(|count| count.or_stand_in()));
        let rate = parts.rate.map(|rate| build::rate(rate.count.or_stand_in(), rate.per.or_stand_in()));
        build::special_action(
            (parts.inline, parts.transactional),
            (cap, concurrency, rate),
            texts(parts.spawns),
            build::action(text(parts.name), parts.undo.map(text), parts.is_undo, timeout, retries, backoff),
        )
    }

    fn timer(state: &str, written: &str, follows_context: bool, code: usize) -> graph::Timer {
        build::timer(text(state), text(written), follows_context, narrow(code))
    }

    fn row(parts: RowParts<Self>) -> graph::Row {
        let trigger = match parts.trigger {
            static_graph::Trigger::Event(event) => Trigger::Event(text(event)),
            static_graph::Trigger::Timer(timer) => Trigger::Timer(timer),
            static_graph::Trigger::Arrival => Trigger::Arrival,
            static_graph::Trigger::Done => Trigger::Done,
            static_graph::Trigger::Ended(child) => Trigger::Ended(child),
            static_graph::Trigger::Parked(child) => Trigger::Parked(child),
            static_graph::Trigger::AllEnded(child) => Trigger::AllEnded(child),
        };
        let row = build::row(
            parts.id.map(text),
            (text(parts.source), trigger, parts.target.map(text), parts.within.map(text)),
            (texts(parts.guard), parts.otherwise, parts.priority, narrow(parts.code)),
            parts.calls.leak(),
            parts.auto_event.map(text),
            [parts.on_reject, parts.on_error, parts.on_timeout],
        );
        let history = parts.history.map(|(state, deep)| build::history(text(state), deep));
        build::special_row((history, parts.interrupts, parts.in_test), parts.own_calls, row)
    }

    fn in_test(parts: InTestParts<Self>) -> InTest {
        match parts {
            InTestParts::In(state) => InTest::In(text(state)),
            InTestParts::Not(test) => InTest::Not(Box::leak(Box::new(test))),
            InTestParts::All(tests) => InTest::All(tests.leak()),
            InTestParts::Any(tests) => InTest::Any(tests.leak()),
        }
    }

    fn cancel(child: &str) -> graph::Call {
        build::cancel(text(child))
    }

    fn call(action: &str, arguments: &str, code: usize) -> graph::Call {
        build::call(text(action), text(arguments), narrow(code))
    }

    fn failure(target: &str, auto_event: Option<&str>, routes: Vec<graph::Route>) -> &'static graph::Failure {
        Box::leak(Box::new(build::failure(text(target), auto_event.map(text), routes.leak())))
    }

    fn route(completed: usize, within: Option<&str>, calls: Vec<graph::Call>) -> graph::Route {
        build::route(completed, within.map(text), calls.leak())
    }
}
