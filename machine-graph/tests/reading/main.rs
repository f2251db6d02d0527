//! Parsing and lowering, without the proofs.

mod lowering;
mod mistakes;

use machine_graph::{Errors, Graph, Table};

fn read(text: &str) -> (Option<Table>, Vec<Graph>, Errors) {
    let mut errors = Errors::default();
    let (table, graphs) = machine_graph::read(text.parse().expect("Rust tokens"), &mut errors);
    (table, graphs, errors)
}

/// A durable table that starts in `A` and ends in `Z`.
fn durable(sections: &str) -> String {
    format!("durable machine M {{ initial: A, terminal: [Z], versions: 1..=2 }} {sections}")
}
