//! A guarded graph in which each state but the first holds a socket, and each payload is a frame that an action takes.

use crate::graph::{Graph, Row, camel, each};
use crate::source::{Library, Source};

/// A socket cannot be copied. An event can, so that each contender is given the same ones, but no contender does.
const TYPES: &str = "
    #[derive(Default)] pub struct Socket { port: u32, frames: u32 }
    #[derive(Clone, Copy)] pub struct Frame { sequence: u32, length: u32 }
    #[derive(Default)] pub struct Context { next: u32, sent: u32 }";
const ACTIONS: &str = "
    fn receive(&mut self, socket: &mut Socket, frame: Frame) { socket.frames += frame.length; self.next = frame.sequence + 1; }
    fn send(&mut self) { self.sent += 1; }";
const NEW_SOCKET: &str = "Socket { port: 80, frames: 0 }";

pub const LIBRARIES: [Library; 3] = [Library::Machine, Library::ByHand, Library::Statig];

pub fn source(library: Library, graph: &Graph) -> Source {
    assert!(graph.rows_of(0).all(|row| !graph.has_payload(row.event)), "a frame needs a socket");
    match library {
        Library::Machine => machine(graph),
        Library::Statig => statig(graph),
        _ => by_hand(graph),
    }
}

fn events(graph: &Graph) -> String {
    each(0..graph.events.len(), |index| graph.event(index, "Frame") + ",")
}

/// What follows the name of the row's target, given how the `old` socket is handed on.
fn handed_on(row: &Row, old: &str) -> String {
    match (row.source, row.target) {
        (_, 0) => String::new(),
        (0, _) => format!("({NEW_SOCKET})"),
        _ => format!("({old})"),
    }
}

fn machine(graph: &Graph) -> Source {
    let rows = each(&graph.rows, |row| {
        let ((source, target), event) = (graph.ends(row), graph.event(row.event, "frame"));
        let options = match graph.has_payload(row.event) {
            true => "guard: frame.sequence >= ctx.next, action: receive(&mut socket, move frame)",
            false => "action: send",
        };
        format!("{source} + {event} => {target}{} {{ {options} }}", handed_on(row, "socket"))
    });
    let (initial, events) = (camel(&graph.states[0]), events(graph));
    let states = each(&graph.states[1..], |state| camel(state) + "(socket: Socket),");
    let items = format!(
        "{TYPES}
        machine_runtime::state_machine! {{
            pub machine Machine {{ context: Context, initial: {initial}, terminal: [] }}
            #[derive(Clone, Copy)] events {{ {events} }}
            states {{ {states} }}
            actions {{ receive(socket: &mut Socket, frame: Frame) }}
            transitions {{ {rows} }}
        }}
        impl MachineActions for Context {{ {ACTIONS} }}
        pub use {{MachineEvent as Event, MachineState as State}};"
    );
    let (new, fire) = ("Machine::new(Context::default())", "machine.fire(event).is_ok()");
    Source { items, new, fire, state: "machine.state()", context: "machine.ctx()" }
}

fn by_hand(graph: &Graph) -> Source {
    let arms = each(&graph.rows, |row| {
        let ((source, target), event) = (graph.ends(row), graph.event(row.event, "frame"));
        let (data, next) = (if row.source == 0 { "" } else { "(mut socket)" }, handed_on(row, "socket"));
        let (guard, action) = match graph.has_payload(row.event) {
            true => ("if frame.sequence >= self.context.next", "receive(&mut socket, frame)"),
            false => ("", "send()"),
        };
        format!("(State::{source}{data}, Event::{event}) {guard} => {{ self.context.{action}; State::{target}{next} }}")
    });
    let (initial, events) = (camel(&graph.states[0]), events(graph));
    let states = each(&graph.states[1..], |state| camel(state) + "(Socket),");
    let items = format!(
        "{TYPES} impl Context {{ {ACTIONS} }}
        #[derive(Clone, Copy)] pub enum Event {{ {events} }}
        pub enum State {{ {initial}, {states} }}
        pub struct Machine {{ state: State, context: Context }}
        impl Machine {{
            #[inline]
            pub fn fire(&mut self, event: Event) -> bool {{
                self.state = match (core::mem::replace(&mut self.state, State::{initial}), event) {{
                    {arms}
                    (state, _) => {{ self.state = state; return false; }}
                }};
                true
            }}
        }}"
    );
    let new = format!("Machine {{ state: State::{initial}, context: Context::default() }}").leak();
    Source { items, new, fire: "machine.fire(event)", state: "machine.state", context: "machine.context" }
}

/// statig lends a state its storage and its event, so the socket is taken and the frame is copied.
fn statig(graph: &Graph) -> Source {
    let handlers = each(graph.states.iter().enumerate(), |(state, name)| {
        let arms = each(graph.rows_of(state), |row| {
            let (event, target) = (graph.event(row.event, "frame"), &graph.states[row.target]);
            let next = Some(handed_on(row, "core::mem::take(socket)")).filter(|next| !next.is_empty());
            let (guard, action) = match graph.has_payload(row.event) {
                true => ("if frame.sequence >= self.next", "receive(socket, *frame)"),
                false => ("", "send()"),
            };
            format!(
                "Event::{event} {guard} => {{ self.{action}; Transition(State::{target}{}) }}",
                next.unwrap_or("()".into())
            )
        });
        let socket = if state == 0 { "" } else { "socket: &mut Socket," };
        format!(
            "#[state] fn {name}(&mut self, {socket} event: &Event) -> Outcome<State> {{ match event {{ {arms} _ => Handled }} }}"
        )
    });
    let (events, initial) = (events(graph), &graph.states[0]);
    let items = format!(
        "use ::statig::prelude::*;
        {TYPES} impl Context {{ {ACTIONS} }}
        #[derive(Clone, Copy)] pub enum Event {{ {events} }}
        #[state_machine(initial = \"State::{initial}()\")]
        impl Context {{ {handlers} }}
        pub type Machine = ::statig::blocking::InitializedStateMachine<Context>;"
    );
    let (new, fire) = ("Context::default().uninitialized_state_machine().init()", "{ machine.handle(&event); true }");
    Source { items, new, fire, state: "machine.state()", context: "machine.inner()" }
}
