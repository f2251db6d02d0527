//! A program that cannot read something leaves it to one that can.
//!
//! That it spends no retry and drops no letter is for `work` and `letters` to see, which allow neither without cause.

use super::Verdict;
use super::life::Life;
use crate::trace::{Release, Trace, parks_unread};

pub fn check(trace: &Trace, life: &Life<'_>) -> Verdict {
    for step in &life.steps {
        let (place, is_old) = (step.place, trace.release_of(step.node) == Release::Old);
        require!(!is_old || step.listing.version == 1, place, "a release writes to a version that it lacks");
        let is_parked = step.entries.iter().any(parks_unread);
        require!(is_old || !(is_parked || step.is_marked), place, "the release that can read everything gives it up");
        if is_parked {
            // One engine of the new release is always there, unless a fault holds it up.
            let since = trace.facts[place].elapsed;
            require!(trace.was_hindered(since, place), place, "it is parked, though a live engine can read it");
        }
    }
    Ok(())
}
