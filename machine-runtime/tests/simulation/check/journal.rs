//! The journal is one unbroken story, and the record never differs from it.

use machine_runtime::EntryKind::{Adopted, Created, Parked};

use super::Verdict;
use super::life::Life;
use crate::trip::lineage;

pub fn check(life: &Life<'_>) -> Verdict {
    let first = &life.steps[0];
    let (mut state, mut version, mut parked) = (first.entries.first().map_or("", |entry| &entry.source), None, false);
    for (step, revision) in life.steps.iter().zip(1..) {
        let (place, listing) = (step.place, &step.listing);
        require!(step.stamp.revision == revision, place, "commit {revision} has revision {}", step.stamp.revision);
        require!(step.stamp.incarnation == first.stamp.incarnation, place, "another incarnation wrote");
        require!(step.has(|kind| matches!(kind, Created | Adopted)) == (revision == 1), place, "a misplaced creation");
        require!(!parked || step.is_operators(), place, "a parked instance went on by itself");
        parked = step.has(|kind| kind == Parked);
        for entry in &step.entries {
            require!(entry.source == state, place, "an entry starts from {} while in {state}", entry.source);
            state = entry.entered().unwrap_or(state);
            version = entry.version.or(version);
        }
        require!(listing.state == state, place, "the record is in {} and the journal in {state}", listing.state);
        require!(Some(listing.version) == version, place, "the version changed without an entry");
        require!(listing.status.is_parked() == parked, place, "the journal does not explain {}", listing.status);
        let is_terminal = lineage(step.graph(), state).any(|state| state.terminal);
        let is_finished = listing.status == machine_runtime::Status::Finished;
        require!(is_finished == is_terminal, place, "it is {} in {state}", listing.status);
    }
    Ok(())
}
