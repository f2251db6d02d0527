//! A deterministic simulation of the engine. See `docs/simulation.md`.

mod check;
mod coverage;
mod trace;
mod trip;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::Mutex;
use std::thread;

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

/// What the threads share.
struct Survey {
    seeds: Range<u64>,
    coverage: Coverage,
    failures: BTreeMap<u64, Vec<String>>,
}

fn work_on(survey: &Mutex<Survey>, prints_traces: bool) {
    let next_seed = || {
        let mut survey = survey.lock().unwrap();
        survey.seeds.next().filter(|_| survey.failures.len() < MAX_FAILURES)
    };
    while let Some(seed) = next_seed() {
        let judge = || {
            let trace = simulate(seed);
            if prints_traces {
                println!("{trace}");
            }
            let violations = check::violations(&trace);
            survey.lock().unwrap().coverage.add(&trace);
            violations
        };
        let violations = catch_unwind(judge).unwrap_or_else(|_| vec!["the simulator or a checker panicked".into()]);
        if !violations.is_empty() {
            survey.lock().unwrap().failures.insert(seed, violations);
        }
    }
}

#[test]
fn the_engine_keeps_its_promises() {
    let seeds = seeds();
    assert!(!seeds.is_empty(), "SEEDS names no seed");
    let count = seeds.end - seeds.start;
    let survey = Mutex::new(Survey { seeds, coverage: Coverage::new(), failures: BTreeMap::new() });
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| work_on(&survey, count == 1));
        }
    });
    let Survey { coverage, failures, .. } = survey.into_inner().unwrap();
    let replay = |(seed, violations): (&u64, &Vec<String>)| {
        format!("SEEDS={seed} cargo test --workspace --test simulation\n    {}\n", violations.join("\n    "))
    };
    let replays: String = failures.iter().map(replay).collect();
    assert!(failures.is_empty(), "these replay a failure, and print all that happened:\n{replays}");
    for (name, seeds) in coverage.seeds() {
        println!("{seeds:>8} of {count} seeds had {name}");
        assert!(*seeds > 0 || count < USUAL_SEEDS.end, "no seed had {name}");
    }
}

#[test]
fn a_seed_replays_identically() {
    let stories: Vec<_> = (0..50).map(|seed| simulate(seed).to_string()).collect();
    for (seed, story) in (0..).zip(&stories) {
        let replay = thread::spawn(move || simulate(seed).to_string()).join().unwrap();
        assert!(replay == *story, "seed {seed} took another course the second time");
    }
    assert!(stories.windows(2).all(|pair| pair[0] != pair[1]));
}
