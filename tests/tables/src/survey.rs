//! Running a test on a range of seeds, and counting what it came across.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

/// How many failures are printed in full, shortest first.
const SHOWN: usize = 3;

/// The seeds that an environment variable names, as in `7` or `0..1000`, or else the `usual` ones.
///
/// # Panics
/// If the variable holds something else.
#[must_use]
pub fn seeds(variable: &str, usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var(variable) else { return usual };
    let seeds = match text.split_once("..") {
        Some((first, end)) => first.parse().ok().zip(end.parse().ok()).map(|(first, end)| first..end),
        None => text.parse().ok().map(|seed: u64| seed..seed.saturating_add(1)),
    };
    seeds.filter(|seeds| !seeds.is_empty()).unwrap_or_else(|| panic!("{variable} is a seed or a range, not {text:?}"))
}

/// How often each feature and situation occurred. A test proves nothing about one that never does.
#[derive(Default)]
pub struct Tally(BTreeMap<&'static str, u64>);

impl Tally {
    /// Counts `name` if it `occurred`. Either way, it is now expected to occur at some time.
    pub fn note(&mut self, name: &'static str, occurred: bool) {
        *self.0.entry(name).or_default() += u64::from(occurred);
    }

    /// Counts `name` if it `occurred`, for what is so rare that only a long run meets it.
    pub fn note_rare(&mut self, name: &'static str, occurred: bool) {
        if occurred {
            self.note(name, true);
        }
    }

    /// Notes each of these.
    pub fn note_all(&mut self, names: impl IntoIterator<Item = (&'static str, bool)>) {
        names.into_iter().for_each(|(name, occurred)| self.note(name, occurred));
    }
}

/// Runs `test` on each seed, on all cores, and prints the tally.
///
/// # Panics
/// If a test fails, or if there are at least `enough` seeds and something that was noted never occurred.
pub fn survey(
    variable: &str,
    seeds: Range<u64>,
    enough: u64,
    test: impl Fn(u64, &mut Tally) -> Result<(), String> + Sync,
) {
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let take_share = |share: usize| {
        let (mut tally, mut failures) = (Tally::default(), Vec::new());
        for seed in seeds.clone().skip(share).step_by(threads) {
            let result = catch_unwind(AssertUnwindSafe(|| test(seed, &mut tally)));
            failures
                .extend(result.unwrap_or_else(|_| Err("the test panicked".into())).err().map(|story| (seed, story)));
        }
        (tally, failures)
    };
    let (mut counts, mut failures) = (BTreeMap::<_, u64>::new(), Vec::new());
    thread::scope(|scope| {
        for worker in (0..threads).map(|share| scope.spawn(move || take_share(share))).collect::<Vec<_>>() {
            let (tally, failed) = worker.join().expect("each test's panic is caught");
            tally.0.into_iter().for_each(|(name, count)| *counts.entry(name).or_default() += count);
            failures.extend(failed);
        }
    });

    for (name, count) in &counts {
        println!("{count:>9} times: {name}");
    }
    failures.sort();
    let failed: Vec<_> = failures.iter().map(|(seed, _)| *seed).take(50).collect();
    failures.sort_by_key(|(_, story)| story.len());
    let stories: String =
        failures.iter().take(SHOWN).map(|(seed, story)| format!("\n{variable}={seed}: {story}\n")).collect();
    assert!(failures.is_empty(), "{} of seeds {seeds:?} fail, from {failed:?}\n{stories}", failures.len());
    let missing: Vec<_> = counts.iter().filter(|(_, count)| **count == 0).map(|(name, _)| name).collect();
    assert!(missing.is_empty() || seeds.end - seeds.start < enough, "these never occurred: {missing:?}");
}
