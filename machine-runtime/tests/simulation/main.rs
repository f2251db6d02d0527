//! A deterministic simulation of the engine. See `docs/simulation.md`.

mod check;
mod coverage;
mod shop;
mod trace;
mod trip;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::panic::{RefUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

use coverage::Coverage;
use world::simulate;

const USUAL_SEEDS: Range<u64> = 0..3000;
const USUAL_SHOP_SEEDS: Range<u64> = 0..150;
const MAX_FAILURES: usize = 10;

/// `SEEDS` is one seed, or a range such as `0..1000000`.
fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return usual };
    let number = |text: &str| text.trim().parse::<u64>().expect("SEEDS is a number, or a range such as 0..1000");
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text).saturating_add(1),
    }
}

/// Has `judge` list the violations of each seed, and fails if there are any. It is told whether to print all that
/// happened. Returns the number of seeds.
fn survey(seeds: Range<u64>, judge: impl Fn(u64, bool) -> Vec<String> + Sync + RefUnwindSafe) -> u64 {
    assert!(!seeds.is_empty(), "SEEDS names no seed");
    let count = seeds.end - seeds.start;
    let (seeds, failures) = (Mutex::new(seeds), Mutex::new(BTreeMap::new()));
    let next_seed = || seeds.lock().unwrap().next().filter(|_| failures.lock().unwrap().len() < MAX_FAILURES);
    let work = || {
        while let Some(seed) = next_seed() {
            let panicked = |_| vec!["the simulator or a checker panicked".into()];
            let violations = catch_unwind(|| judge(seed, count == 1)).unwrap_or_else(panicked);
            if !violations.is_empty() {
                failures.lock().unwrap().insert(seed, violations);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let replay = |(seed, violations): (&u64, &Vec<String>)| {
        format!("SEEDS={seed} cargo test --workspace --test simulation\n    {}\n", violations.join("\n    "))
    };
    let replays: String = failures.lock().unwrap().iter().map(replay).collect();
    assert!(replays.is_empty(), "these replay a failure, and print all that happened:\n{replays}");
    count
}

#[test]
fn the_engine_keeps_its_promises() {
    let coverage = Mutex::new(Coverage::new());
    let count = survey(seeds(USUAL_SEEDS), |seed, prints| {
        let trace = simulate(seed);
        if prints {
            println!("{trace}");
        }
        let violations = check::violations(&trace);
        coverage.lock().unwrap().add(&trace);
        violations
    });
    for (name, seeds) in coverage.into_inner().unwrap().seeds() {
        println!("{seeds:>8} of {count} seeds had {name}");
        assert!(*seeds > 0 || count < USUAL_SEEDS.end, "no seed had {name}");
    }
}

/// In each of these, a past step is read while the journal is trimmed up to it.
#[test]
fn a_step_that_a_trim_keeps_can_be_read_meanwhile() {
    for seed in [45_011, 69_922] {
        assert_eq!(check::violations(&simulate(seed)), [""; 0]);
    }
}

/// An attempt has its turn under a rate while the answers about its lease are lost.
#[test]
fn a_slow_renewal_makes_no_burst() {
    let (seen, remains) = shop::simulate(41_085);
    assert_eq!(shop::judge(&seen, &remains).0, [""; 0]);
}

/// Surveys one of the smaller simulations, whose `judge` also names the rare paths that a seed has reached.
fn survey_shop(
    rare_paths: &[&'static str],
    judge: impl Fn(u64, bool) -> (Vec<String>, BTreeSet<&'static str>) + Sync + RefUnwindSafe,
) {
    let coverage = Mutex::new(BTreeMap::from_iter(rare_paths.iter().map(|&name| (name, 0))));
    let count = survey(seeds(USUAL_SHOP_SEEDS), |seed, prints| {
        let (violations, reached) = judge(seed, prints);
        reached.into_iter().for_each(|name| *coverage.lock().unwrap().entry(name).or_default() += 1);
        violations
    });
    for (name, seeds) in coverage.into_inner().unwrap() {
        println!("{seeds:>8} of {count} seeds had {name}");
        assert!(seeds > 0 || count < USUAL_SHOP_SEEDS.end, "no seed had {name}");
    }
}

#[test]
fn applications_and_children_get_what_they_are_promised() {
    survey_shop(&shop::RARE_PATHS, |seed, prints| {
        let (seen, remains) = shop::simulate(seed);
        if prints {
            println!("{seen:#?}\n{remains:#?}");
        }
        shop::judge(&seen, &remains)
    });
}

#[test]
fn regions_and_interrupts_lose_and_double_nothing() {
    survey_shop(&shop::deals::RARE_PATHS, |seed, prints| {
        let story = shop::deals::simulate(seed);
        if prints {
            println!("{story}");
        }
        shop::deals::judge(&story)
    });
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
