//! Random tables with regions, history, interrupts and children: their proofs against a search of the whole product,
//! and against the real engine.

mod product;
mod service;
mod walk;

use std::ops::Range;

use fastrand::Rng;
use machine_graph::Graph;
use machine_random_tables::chart::Chart;
use machine_random_tables::survey::{seeds, survey};
use machine_random_tables::table::Kind;
use machine_step::graph::Rule;
use machine_step::proof::{Breach, Method, Prover, Scope, TooLong};

const USUAL_SEEDS: Range<u64> = 0..24;

#[test]
fn regions_that_are_searched_apart_hide_nothing_that_the_whole_product_has() {
    survey("CHARTS", seeds("CHARTS", USUAL_SEEDS), USUAL_SEEDS.end, |seed, tally| {
        let kind = if seed.is_multiple_of(3) { Kind::Plain } else { Kind::Durable };
        let (chart, graph) = Chart::draw(&mut Rng::with_seed(seed), kind);
        product::compare(&graph, tally).map_err(|problem| format!("{problem}\n{chart}"))
    });
}

#[test]
fn the_engine_keeps_to_what_is_proved_of_regions_and_interrupts() {
    survey("CHARTS", seeds("CHARTS", USUAL_SEEDS), USUAL_SEEDS.end, |seed, tally| {
        let mut rng = Rng::with_seed(seed);
        let (chart, graph) = Chart::draw(&mut rng, Kind::Durable);
        walk::walks(&chart, &graph, &mut rng, tally).map_err(|problem| format!("{problem}\n{chart}"))
    });
}

fn breaches(graph: &Graph, method: Method, rule: Rule) -> Result<Vec<Breach>, TooLong> {
    Prover { graph, budget: 100_000, order: &|_| {} }.breaches_by(method, rule, Scope::Everything)
}
