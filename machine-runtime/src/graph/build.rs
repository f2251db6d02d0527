//! The constructors from which `state_machine!` builds a `GRAPH`. Their arguments are positional and the commonest
//! cases have short forms, because rustc's time goes by the token.

use core::time::Duration;

use super::{Action, Call, Child, Event, Failure, History, Index, Rate, Route, State, Timer};
pub use super::{Backoff, Graph, InTest, Kind, Row, Rule, Trigger};

type Text = &'static str;

/// A durable machine's graph, with no rules.
#[must_use]
pub const fn graph(
    (name, version, older): (Text, u32, &'static [Graph]),
    (initial, start): (Text, &'static [Call]),
    states: &'static [State],
    events: &'static [Event],
    actions: &'static [Action],
    timers: &'static [Timer],
    rows: &'static [Row],
) -> Graph {
    Graph {
        name,
        kind: Kind::Durable,
        version,
        older,
        initial,
        start,
        states,
        events,
        actions,
        timers,
        rows,
        rules: &[],
        reply: None,
        indexes: &[],
        children: &[],
    }
}

/// `graph`, with what all the versions of its table share.
#[must_use]
pub const fn of_table(kind: Kind, rules: &'static [Rule], graph: Graph) -> Graph {
    Graph { kind, rules, ..graph }
}

/// `graph`, with what its table says of the application around it.
#[must_use]
pub const fn in_application(
    reply: Option<Text>,
    indexes: &'static [Index],
    children: &'static [Child],
    graph: Graph,
) -> Graph {
    Graph { reply, indexes, children, ..graph }
}

#[must_use]
pub const fn index(name: Text, unique: bool, text: Text) -> Index {
    Index { name, unique, text }
}

#[must_use]
pub const fn child(name: Text, cancel: Option<Text>, detach: bool, triggers: [Text; 3]) -> Child {
    Child { name, cancel, detach, triggers }
}

#[must_use]
pub const fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A state with nothing to say.
#[must_use]
pub const fn bare_state(name: Text) -> State {
    state(name, None, None, false, false, None, &[])
}

#[must_use]
pub const fn state(
    name: Text,
    label: Option<Text>,
    parent: Option<Text>,
    terminal: bool,
    external: bool,
    timeout: Option<Duration>,
    defer: &'static [Text],
) -> State {
    State {
        name,
        label,
        parent,
        terminal,
        external,
        timeout,
        defer,
        initial: None,
        regions: &[],
        completes: false,
        writes: &[],
        entry: &[],
        exit: &[],
        code: 0,
    }
}

/// `state`, in a version with regions or history.
#[must_use]
pub const fn nested_state(
    (initial, regions, completes): (Option<Text>, &'static [Text], bool),
    (writes, code): (&'static [Text], u32),
    [entry, exit]: [&'static [Call]; 2],
    state: State,
) -> State {
    State { initial, regions, completes, writes, entry, exit, code, ..state }
}

#[must_use]
pub const fn event(name: Text, payload: Text) -> Event {
    Event { name, payload, refused_in: None }
}

/// An event with no payload, which a durable instance that waits in `state` would refuse.
#[must_use]
pub const fn refused_event(name: Text, state: Text) -> Event {
    Event { name, payload: "", refused_in: Some(state) }
}

#[must_use]
pub const fn action(
    name: Text,
    undo: Option<Text>,
    is_undo: bool,
    timeout: Option<Duration>,
    retries: Option<u32>,
    backoff: Option<Backoff>,
) -> Action {
    Action {
        name,
        undo,
        is_undo,
        timeout,
        retries,
        backoff,
        max_backoff: None,
        inline: false,
        transactional: false,
        concurrency: None,
        rate: None,
        spawns: &[],
    }
}

/// `action`, with the options that few have.
#[must_use]
pub const fn special_action(
    (inline, transactional): (bool, bool),
    (max_backoff, concurrency, rate): (Option<Duration>, Option<u32>, Option<Rate>),
    spawns: &'static [Text],
    action: Action,
) -> Action {
    Action { max_backoff, inline, transactional, concurrency, rate, spawns, ..action }
}

#[must_use]
pub const fn rate(count: u32, per: Duration) -> Rate {
    Rate { count, per }
}

#[must_use]
pub const fn timer(state: Text, text: Text, follows_context: bool, code: u32) -> Timer {
    Timer { state, text, follows_context, code }
}

/// `source + event => target`, with no options.
#[must_use]
pub const fn bare_row(source: Text, event: Text, target: Text) -> Row {
    row(None, (source, Trigger::Event(event), Some(target), None), (&[], false, None, 0), &[], None, [None; 3])
}

/// `source + event => target`, with the options of `model`.
#[must_use]
pub const fn like(model: Row, source: Text, event: Text, target: Text) -> Row {
    Row { source, trigger: Trigger::Event(event), target: Some(target), ..model }
}

#[must_use]
pub const fn row(
    id: Option<Text>,
    (source, trigger, target, within): (Text, Trigger, Option<Text>, Option<Text>),
    (guard, otherwise, priority, code): (&'static [Text], bool, Option<u32>, u32),
    calls: &'static [Call],
    auto_event: Option<Text>,
    [on_reject, on_error, on_timeout]: [Option<&'static Failure>; 3],
) -> Row {
    Row {
        id,
        source,
        trigger,
        target,
        history: None,
        interrupts: false,
        within,
        in_test: None,
        guard,
        otherwise,
        priority,
        calls,
        own_calls: (0, 0),
        auto_event,
        on_reject,
        on_error,
        on_timeout,
        code,
    }
}

/// `row`, with what only regions, history and interrupts need.
#[must_use]
pub const fn special_row(
    (history, interrupts, in_test): (Option<History>, bool, Option<InTest>),
    own_calls: (usize, usize),
    row: Row,
) -> Row {
    Row { history, interrupts, in_test, own_calls, ..row }
}

#[must_use]
pub const fn history(state: Text, deep: bool) -> History {
    History { state, deep }
}

#[must_use]
pub const fn call(action: Text, arguments: Text, code: u32) -> Call {
    Call { action, child: None, arguments, code }
}

#[must_use]
pub const fn cancel(child: Text) -> Call {
    Call { action: "cancel", child: Some(child), arguments: "", code: 0 }
}

#[must_use]
pub const fn failure(target: Text, auto_event: Option<Text>, routes: &'static [Route]) -> Failure {
    Failure { target, auto_event, routes }
}

#[must_use]
pub const fn route(completed: usize, within: Option<Text>, calls: &'static [Call]) -> Route {
    Route { completed, within, calls }
}
