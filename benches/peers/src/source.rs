//! A graph as each library's user writes it.

use crate::graph::{Graph, Row, camel, each};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Library {
    Table,
    ByHand,
    Machine,
    Durable,
    Smlang,
    Statig,
    RustFsm,
}

/// `items` define the types `Machine`, `State` and `Event`. The rest are expressions over `machine` and `event`.
#[allow(dead_code, reason = "only the build script reads the last two")]
pub struct Source {
    pub items: String,
    pub new: &'static str,
    /// Whether the event was taken.
    pub fire: &'static str,
    pub state: &'static str,
    pub context: &'static str,
}

const RECEIVE: &str = "self.next = sequence.wrapping_add(1)";
const SEND: &str = "self.sent = self.sent.wrapping_add(1)";

impl Library {
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "lookup table (the limit)",
            Self::ByHand => "hand-written match",
            Self::Machine => "machine",
            Self::Durable => "machine, durable",
            Self::Smlang => "smlang",
            Self::Statig => "statig",
            Self::RustFsm => "rust-fsm",
        }
    }

    #[allow(dead_code, reason = "the build script asks")]
    pub fn has_guards(self) -> bool {
        !matches!(self, Self::Table | Self::RustFsm)
    }

    pub fn source(self, graph: &Graph) -> Source {
        match self {
            Self::Table => table(graph),
            Self::ByHand => by_hand(graph),
            Self::Machine => machine(graph),
            Self::Durable => durable(graph),
            Self::Smlang => smlang(graph),
            Self::Statig => statig(graph),
            Self::RustFsm => rust_fsm(graph),
        }
    }
}

fn context(graph: &Graph) -> String {
    let fields = if graph.guarded { "next: u32, sent: u32" } else { "" };
    format!("#[derive(Default)] pub struct Context {{ {fields} }}")
}

/// The context, with the actions as its own methods.
fn context_with_actions(graph: &Graph) -> String {
    let actions = if graph.guarded { actions() } else { String::new() };
    format!("{} impl Context {{ {actions} }}", context(graph))
}

fn actions() -> String {
    format!("fn receive(&mut self, sequence: u32) {{ {RECEIVE}; }} fn send(&mut self) {{ {SEND}; }}")
}

fn variants(graph: &Graph) -> String {
    each(0..graph.events.len(), |event| graph.variant(event) + ",")
}

fn event_enum(graph: &Graph) -> String {
    format!("#[derive(Clone, Copy)] pub enum Event {{ {} }}", variants(graph))
}

/// The row's guard and action, from those of a row that receives and the action of one that sends.
fn options<'a>(graph: &Graph, row: &Row, receives: &'a str, sends: &'a str) -> &'a str {
    match (graph.guarded, graph.has_payload(row.event)) {
        (false, _) => "",
        (true, true) => receives,
        (true, false) => sends,
    }
}

/// A `fire` with this body, and its types.
fn without_library(graph: &Graph, body: &str) -> Source {
    let (context, events) = (context_with_actions(graph), event_enum(graph));
    let (states, initial) = (each(&graph.states, |state| camel(state) + ","), camel(&graph.states[0]));
    let items = format!(
        "{context} {events}
        #[derive(Clone, Copy, Debug, PartialEq)] pub enum State {{ {states} }}
        pub struct Machine {{ state: State, context: Context }}
        impl Machine {{
            pub fn new() -> Self {{ Self {{ state: State::{initial}, context: Context::default() }} }}
            #[inline]
            pub fn fire(&mut self, event: Event) -> Option<State> {{ self.state = {body}; Some(self.state) }}
        }}"
    );
    let fire = "machine.fire(event).is_some()";
    Source { items, new: "Machine::new()", fire, state: "machine.state", context: "machine.context" }
}

fn table(graph: &Graph) -> Source {
    let cell = |state, event| match graph.rows_of(state).find(|row| row.event == event) {
        Some(row) => format!("Some(State::{}),", graph.ends(row).1),
        None => "None,".into(),
    };
    let (states, events) = (graph.states.len(), graph.events.len());
    let cells = each(0..states, |state| format!("[{}],", each(0..events, |event| cell(state, event))));
    let table = format!("static TABLE: [[Option<State>; {events}]; {states}] = [{cells}];");
    without_library(graph, &format!("{{ {table} TABLE[self.state as usize][event as usize]? }}"))
}

fn by_hand(graph: &Graph) -> Source {
    let arms = each(&graph.rows, |row| {
        let ((source, target), event) = (graph.ends(row), graph.pattern(row.event));
        let guard = options(graph, row, "if sequence >= self.context.next", "");
        let action = options(graph, row, "self.context.receive(sequence);", "self.context.send();");
        format!("(State::{source}, Event::{event}) {guard} => {{ {action} State::{target} }}")
    });
    without_library(graph, &format!("match (self.state, event) {{ {arms} _ => return None }}"))
}

fn state_machine(graph: &Graph, kind: &str, context: &str) -> String {
    let rows = each(&graph.rows, |row| {
        let ((source, target), event) = (graph.ends(row), graph.pattern(row.event));
        let options =
            options(graph, row, "{ guard: *sequence >= ctx.next, action: receive(sequence) }", "{ action: send }");
        format!("{source} + {event} => {target} {options},")
    });
    let ends = (0..graph.states.len()).filter(|&state| graph.rows_of(state).next().is_none());
    let (initial, terminal) = (camel(&graph.states[0]), each(ends, |state| camel(&graph.states[state]) + ","));
    let (events, actions) = (variants(graph), if graph.guarded { "receive(sequence: u32)" } else { "" });
    format!(
        "machine_runtime::state_machine! {{
            pub {kind} machine Machine {{ context: {context}, initial: {initial}, terminal: [{terminal}] }}
            #[derive(Clone, Copy)] events {{ {events} }}
            actions {{ {actions} }}
            transitions {{ {rows} }}
        }}
        pub use {{MachineEvent as Event, MachineState as State}};"
    )
}

fn machine(graph: &Graph) -> Source {
    let mut items = context(graph) + &state_machine(graph, "", "Context");
    if graph.guarded {
        items += &format!("impl MachineActions for Context {{ {} }}", actions());
    }
    let (new, fire) = ("Machine::new(Context::default())", "machine.fire(event).is_ok()");
    Source { items, new, fire, state: "machine.state()", context: "machine.ctx()" }
}

/// Only its build is timed, so nothing is awaited.
fn durable(graph: &Graph) -> Source {
    let new = "Machine::engine(machine_runtime::MemoryStore::new(), ())";
    let fire = "Machine::next(State::ALL[0], &event, &()).is_ok()";
    Source { items: state_machine(graph, "durable", "()"), new, fire, state: "", context: "" }
}

fn smlang(graph: &Graph) -> Source {
    let rows = each(graph.rows.iter().enumerate(), |(index, row)| {
        let ((source, target), event) = (graph.ends(row), graph.variant(row.event));
        let (initial, options) =
            (if index == 0 { "*" } else { "" }, options(graph, row, "[is_new] / receive", "/ send"));
        format!("{initial}{source} + {event} {options} = {target},")
    });
    let methods = format!(
        "fn is_new(&self, sequence: &u32) -> Result<bool, ()> {{ Ok(*sequence >= self.next) }}
        fn receive(&mut self, sequence: u32) -> Result<(), ()> {{ {RECEIVE}; Ok(()) }}
        fn send(&mut self) -> Result<(), ()> {{ {SEND}; Ok(()) }}"
    );
    let (context, methods) = (context(graph), if graph.guarded { &*methods } else { "" });
    let items = format!(
        "{context}
        ::smlang::statemachine! {{ derive_events: [Clone, Copy], transitions: {{ {rows} }} }}
        impl StateMachineContext for Context {{ {methods} }}
        pub use {{Events as Event, States as State}};
        pub type Machine = StateMachine<Context>;"
    );
    let (new, fire) = ("Machine::new(Context::default())", "machine.process_event(event).is_ok()");
    Source { items, new, fire, state: "machine.state()", context: "machine.context()" }
}

/// The initialized kind of machine, which saves a test for each event. It does not say whether it took one.
fn statig(graph: &Graph) -> Source {
    let handlers = each(graph.states.iter().enumerate(), |(state, name)| {
        let arms = each(graph.rows_of(state), |row| {
            let (event, target) = (graph.pattern(row.event), &graph.states[row.target]);
            let guard = options(graph, row, "if *sequence >= self.next", "");
            let action = options(graph, row, "self.receive(*sequence);", "self.send();");
            format!("Event::{event} {guard} => {{ {action} Transition(State::{target}()) }}")
        });
        let receiver = if graph.guarded { "&mut self," } else { "" };
        format!(
            "#[state] fn {name}({receiver} event: &Event) -> Outcome<State> {{ match event {{ {arms} _ => Handled }} }}"
        )
    });
    let (context, events, initial) = (context_with_actions(graph), event_enum(graph), &graph.states[0]);
    let items = format!(
        "use ::statig::prelude::*;
        {context} {events}
        #[state_machine(initial = \"State::{initial}()\")]
        impl Context {{ {handlers} }}
        pub type Machine = ::statig::blocking::InitializedStateMachine<Context>;"
    );
    let (new, fire) = ("Context::default().uninitialized_state_machine().init()", "{ machine.handle(&event); true }");
    Source { items, new, fire, state: "machine.state()", context: "machine.inner()" }
}

fn rust_fsm(graph: &Graph) -> Source {
    let rows = each(&graph.rows, |row| {
        let (source, target) = graph.ends(row);
        format!("{source}({}) => {target},", graph.variant(row.event))
    });
    let initial = camel(&graph.states[0]);
    let items = format!(
        "::rust_fsm::state_machine! {{ #[derive(Clone, Copy)] pub graph({initial}) {rows} }}
        pub use graph::{{Input as Event, State, StateMachine as Machine}};"
    );
    Source {
        items,
        new: "Machine::new()",
        fire: "machine.consume(&event).is_ok()",
        state: "machine.state()",
        context: "",
    }
}
