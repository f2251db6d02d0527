//! The journal gives back the state and context of any past step, until it is trimmed.

use machine_runtime::{Entry, Error};

use super::Verdict;
use super::life::Life;
use crate::trace::{Ask, Place, Reply, Trace, What};

pub fn check(trace: &Trace, lives: &[Life<'_>]) -> Verdict {
    for (answered, fact) in trace.facts.iter().enumerate() {
        let What::Answered { call: asked, answer } = &fact.what else { continue };
        let call = trace.call(*asked).expect("a call");
        let overlaps = |life: &&Life<'_>| life.places.start < answered && *asked < life.places.end;
        let mut lives = lives.iter().filter(|life| life.id == call.id).filter(overlaps);
        let is_true = match (call.ask, answer) {
            (Ask::AtStep(number), Ok(Reply::Snapshot(seen))) => lives.any(|life| {
                life.steps.get(number as usize - 1).is_some_and(|step| {
                    let listing = &step.listing;
                    (seen.state.to_string(), seen.entering.map(|state| state.to_string()), seen.status, seen.version)
                        == (listing.state.clone(), listing.entering.clone(), listing.status, listing.version)
                        && seen.ctx == *step.data
                })
            }),
            (Ask::AtStep(_), Err(Error::Store { .. })) => true,
            (Ask::AtStep(number), Err(_)) => !lives.any(|life| {
                let was_there = life.steps.get(number as usize - 1).is_some_and(|step| step.place < *asked);
                was_there && life.places.end > answered && number >= first_kept(trace, life, answered)
            }),
            // This one is asked once all seems quiet, but the letter of a caller who has gone may still arrive.
            (Ask::History, Ok(Reply::History(seen))) => lives.any(|life| {
                let first = first_kept(trace, life, answered) as usize - 1;
                let made_by = |place| life.steps.partition_point(|step| step.place < place);
                (made_by(*asked)..=made_by(answered)).any(|end| {
                    let steps = life.steps[first..end].iter();
                    let entries = steps.flat_map(|step| step.entries.iter().map(|it| (step.stamp.revision, gist(it))));
                    seen.iter().map(|entry| (entry.step, gist(entry))).eq(entries)
                })
            }),
            (Ask::History, _) => false,
            _ => true,
        };
        require!(is_true, answered, "the past is not as it was");
    }
    Ok(())
}

fn gist(entry: &Entry) -> impl PartialEq {
    (entry.kind, &entry.source, &entry.target, &entry.payload, &entry.action, &entry.cause)
}

fn first_kept(trace: &Trace, life: &Life<'_>, until: Place) -> u64 {
    let trims = trace.facts[life.places.start..until].iter().filter_map(|fact| match fact.what {
        What::Trimmed { id, first } if id == life.id => Some(first),
        _ => None,
    });
    trims.max().unwrap_or(1)
}
