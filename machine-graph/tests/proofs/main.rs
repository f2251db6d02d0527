//! The proofs, on tables given as text.

mod guards;
mod mistakes;

use machine_graph::{Analysis, analyze};

fn analyzed(table: &str) -> Analysis {
    analyze(table.parse().expect("a table is Rust tokens"))
}

/// The tags of a table's errors, sorted and joined by spaces.
fn tags(analysis: &Analysis) -> String {
    let mut tags: Vec<_> = analysis.errors.iter().map(|error| error.tag.to_string()).collect();
    tags.sort();
    tags.join(" ")
}

fn messages(analysis: &Analysis) -> String {
    analysis.errors.iter().map(|error| format!("error: {error}\n")).collect()
}
