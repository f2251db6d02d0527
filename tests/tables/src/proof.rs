//! What the proofs say of a random table.

use fastrand::Rng;
use machine_graph::rules::{BUDGET, counterexample};
use machine_graph::{Analysis, Error, Tag};

use crate::draw;
use crate::path::Path;
use crate::table::{Kind, Rule, Table};

/// One seed's table, whose structure the proofs accept.
pub struct Sample {
    /// The table with every rule that was drawn for it.
    pub drawn: Table,
    /// The analysis of `drawn`, which finds nothing but broken rules.
    pub analysis: Analysis,
    /// The table without those rules. It gets no error and no warning.
    pub accepted: Table,
    /// The analysis of `accepted`.
    pub accepted_analysis: Analysis,
    /// Whether no table had to be thrown away first.
    pub is_first_draw: bool,
}

impl Sample {
    /// Draws tables until one has a sound structure.
    ///
    /// # Panics
    /// If a thousand tables in a row are refused.
    pub fn new(rng: &mut Rng, kind: Kind) -> Self {
        for draws in 0..1000 {
            let drawn = draw(rng, kind);
            let analysis = analyze(&drawn);
            if findings(&analysis).all(|finding| finding.tag == Tag::Rule) {
                let (accepted, accepted_analysis) = without_broken_rules(drawn.clone(), &analysis);
                return Self { drawn, analysis, accepted, accepted_analysis, is_first_draw: draws == 0 };
            }
        }
        panic!("the proofs accept no table");
    }

    /// The sample that is compiled for this seed. Plain and async machines take turns.
    #[must_use]
    pub fn to_compile(seed: u64) -> Self {
        Self::new(&mut Rng::with_seed(seed), if seed.is_multiple_of(2) { Kind::Plain } else { Kind::Async })
    }

    /// The path of each error and warning, in each version in which its rule can be broken.
    ///
    /// # Panics
    /// If one of them has no path.
    #[must_use]
    pub fn paths(&self) -> Vec<Path> {
        let written = &self.analysis.table.as_ref().expect("a sound table").rules;
        let broken: Vec<_> = findings(&self.analysis).map(|finding| rule_of(&self.drawn, finding)).collect();
        let mut paths = Vec::new();
        for (&rule, written) in self.drawn.rules.iter().zip(written).filter(|(rule, _)| broken.contains(rule)) {
            let path_in = |graph| {
                let found = counterexample(graph, written, &mut { BUDGET }).ok()??;
                Some(Path::new(graph, rule, &found))
            };
            let found: Vec<_> = self.analysis.graphs.iter().filter_map(path_in).collect();
            assert!(!found.is_empty(), "`{rule}` is reported with no path\n{}", self.drawn);
            paths.extend(found);
        }
        paths
    }
}

/// Runs the proofs on the table's text.
///
/// # Panics
/// If that text is not made of Rust's tokens.
#[must_use]
pub fn analyze(table: &Table) -> Analysis {
    machine_graph::analyze(table.to_string().parse().expect("a table is written in Rust's tokens"))
}

fn findings(analysis: &Analysis) -> impl Iterator<Item = &Error> {
    analysis.errors.iter().chain(analysis.errors.warnings())
}

/// A rule changes what the engine does, so another may hold only as long as it is there.
fn without_broken_rules(mut table: Table, analysis: &Analysis) -> (Table, Analysis) {
    let broken: Vec<_> = findings(analysis).map(|finding| rule_of(&table, finding)).collect();
    table.rules.retain(|rule| !broken.contains(rule));
    let analysis = analyze(&table);
    if findings(&analysis).next().is_none() { (table, analysis) } else { without_broken_rules(table, &analysis) }
}

fn rule_of(table: &Table, finding: &Error) -> Rule {
    let rule = table.rules.iter().find(|rule| finding.message.contains(&format!("`{rule}`")));
    *rule.unwrap_or_else(|| panic!("this names no rule: {finding}\n{table}"))
}
