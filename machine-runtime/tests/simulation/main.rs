//! A deterministic simulation of the engine. See `docs/simulation.md`.

mod check;
mod coverage;
mod trace;
mod trip;
mod world;

use std::ops::Range;

use coverage::Coverage;
use world::simulate;

const USUAL_SEEDS: Range<u64> = 0..3000;
const MAX_FAILURES: usize = 10;

/// `SEEDS` is one seed, or a range such as `0..1000000`.
fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return USUAL_SEEDS };
    let number = |text: &str| text.trim().parse::<u64>().expect("SEEDS is a number, or a range such as 0..1000");
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text).saturating_add(1),
    }
}

#[test]
fn the_engine_keeps_its_promises() {
    let (seeds, mut coverage, mut failures) = (seeds(), Coverage::new(), Vec::new());
    assert!(!seeds.is_empty(), "SEEDS names no seed");
    let count = seeds.end - seeds.start;
    for seed in seeds {
        let trace = simulate(seed);
        if count == 1 {
            println!("{trace}");
        }
        coverage.add(&trace);
        let violations = check::violations(&trace);
        if !violations.is_empty() {
            failures.push(format!("SEEDS={seed} cargo test --workspace --test simulation\n    {}", violations.join("\n    ")));
        }
        if failures.len() == MAX_FAILURES {
            break;
        }
    }
    assert!(failures.is_empty(), "these replay a failure, and print all that happened:\n{}", failures.join("\n"));
    for (name, seeds) in coverage.seeds() {
        println!("{seeds:>8} of {count} seeds had {name}");
        assert!(*seeds > 0 || count < USUAL_SEEDS.end, "no seed had {name}");
    }
}

#[test]
fn a_seed_replays_identically() {
    let stories: Vec<_> = (0..50).map(|seed| simulate(seed).to_string()).collect();
    for (seed, story) in (0..).zip(&stories) {
        let replay = std::thread::spawn(move || simulate(seed).to_string()).join().unwrap();
        assert!(replay == *story, "seed {seed} took another course the second time");
    }
    assert!(stories.windows(2).all(|pair| pair[0] != pair[1]));
}
