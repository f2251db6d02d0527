//! The types that serve every random table. Its guards, timers and actions all ask the scene.

use std::fmt;
use std::str::FromStr;

use machine_random_tables::table::{Name, name};
use machine_runtime::__private::Deadline;
use machine_runtime::graph::Graph;
use machine_runtime::{Machine, state_machine};
use serde::{Deserialize, Serialize};

use crate::scene;

state_machine! {
    /// Lends its graph to a constant that nothing reads: each engine is given the graph of its own table.
    durable machine Unused { initial: Open, terminal: [Closed] }
    transitions { Open + Close => Closed }
}

pub struct Random;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State(Name);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Event {
    Go,
    Back,
    Stop,
    Poke,
    Pay(u8),
}

impl Event {
    pub fn named(name: &str, amount: u8) -> Self {
        let mut all = [Self::Go, Self::Back, Self::Stop, Self::Poke, Self::Pay(amount)].into_iter();
        all.find(|event| Random::event_name(event) == name).expect("one of the events")
    }
}

impl Machine for Random {
    type State = State;
    type Event = Event;
    type Context = ();

    const GRAPH: &'static Graph = <Unused as Machine>::GRAPH;

    fn event_name(event: &Event) -> &'static str {
        match event {
            Event::Go => "Go",
            Event::Back => "Back",
            Event::Stop => "Stop",
            Event::Poke => "Poke",
            Event::Pay(_) => "Pay",
        }
    }

    fn guard(row: u32, _: Option<&Event>, (): &()) -> Option<&'static str> {
        (!scene::with(|scene| scene.holds(row as usize))).then_some("the guard")
    }

    fn arguments(call: u32, event: Option<&Event>) -> Result<String, String> {
        match (scene::with(|scene| scene.arguments_as_written(call)), event) {
            ("amount", Some(Event::Pay(amount))) => Ok(format!("[{amount}]")),
            ("amount", _) => Err("the event does not fit the row".into()),
            (constant, _) => Ok(format!("[{constant}]")),
        }
    }

    fn deadline(timer: u32, (): &()) -> Deadline {
        scene::with(|scene| scene.deadline(timer))
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl FromStr for State {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        Ok(Self(name(text)))
    }
}
