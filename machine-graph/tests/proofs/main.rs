//! The proofs, on tables given as text.

mod compiled_guards;
mod guards;
mod manual;
mod mistakes;
mod random_graphs;
mod random_guards;
mod random_rules;
mod random_runs;
mod regions;
mod runs;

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

/// Analyzes `head` with `rows`, and checks that another order of them has the same `outcome`.
fn in_any_order(
    rng: &mut fastrand::Rng,
    head: &str,
    rows: &[String],
    outcome: fn(&Analysis) -> String,
) -> (String, Analysis) {
    let table = |rows: &[String]| format!("{head}\ntransitions {{\n{}\n}}", rows.join(",\n"));
    let mut shuffled = rows.to_vec();
    rng.shuffle(&mut shuffled);
    let (text, analysis) = (table(rows), analyzed(&table(rows)));
    assert_eq!(outcome(&analysis), outcome(&analyzed(&table(&shuffled))), "{text}\n{}", table(&shuffled));
    (text, analysis)
}
