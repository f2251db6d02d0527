//! Writes the TCP graph in each library, as modules that implement `dispatch::Contender`.

#![allow(dead_code, reason = "the program uses the rest of the shared modules")]

#[path = "src/carrying.rs"]
mod carrying;
#[path = "src/graph.rs"]
mod graph;
#[path = "src/source.rs"]
mod source;

use graph::{Graph, camel, each};
use source::{Library, Source};

fn main() -> std::io::Result<()> {
    let mut modules = String::new();
    for (name, library) in [
        ("table", Library::Table),
        ("by_hand", Library::ByHand),
        ("machine", Library::Machine),
        ("smlang", Library::Smlang),
        ("statig", Library::Statig),
        ("rust_fsm", Library::RustFsm),
    ] {
        let (bare, guarded) = (Graph::tcp(), Graph::tcp().guarded());
        modules += &module(name, library.source(&bare), &bare, "");
        if library.has_guards() {
            modules += &module(&format!("guarded_{name}"), library.source(&guarded), &guarded, "sequence");
        }
        if carrying::LIBRARIES.contains(&library) {
            let frame = "Frame { sequence, length: 1 }";
            modules += &module(&format!("carrying_{name}"), carrying::source(library, &guarded), &guarded, frame);
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
    std::fs::write(std::env::var("OUT_DIR").expect("cargo sets it") + "/contenders.rs", modules)
}

/// `payload` is made of the variable `sequence`.
fn module(name: &str, source: Source, graph: &Graph, payload: &str) -> String {
    let Source { items, new, fire, state, context } = source;
    let events = each(0..graph.events.len(), |event| format!("{event} => Event::{},", graph.event(event, payload)));
    let states =
        each(graph.states.iter().enumerate(), |(index, name)| format!("State::{} {{ .. }} => {index},", camel(name)));
    let totals = if graph.guarded { format!("({context}.next, {context}.sent)") } else { "(0, 0)".into() };
    format!(
        "pub mod {name} {{
            {items}
            pub struct Contender(Machine);
            impl crate::dispatch::Contender for Contender {{
                type Event = Event;
                fn new() -> Self {{ Self({new}) }}
                fn event(index: usize, sequence: u32) -> Event {{ match index {{ {events} _ => unreachable!() }} }}
                #[inline(always)]
                fn fire(&mut self, event: Event) -> bool {{ let machine = &mut self.0; {fire} }}
                fn state(&self) -> usize {{ let machine = &self.0; match {state} {{ {states} }} }}
                fn totals(&self) -> (u32, u32) {{ let machine = &self.0; {totals} }}
            }}
        }}\n"
    )
}
