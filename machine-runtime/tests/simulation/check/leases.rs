//! A lease is respected while it lasts, and an engine that has lost one writes and starts nothing more.

use std::collections::BTreeSet;

use machine_runtime::EntryKind::TakenOver;

use super::Verdict;
use super::life::{Life, Step};
use crate::trace::{Place, Trace, What};

pub fn check(trace: &Trace, life: &Life<'_>) -> Verdict {
    for (index, step) in life.steps.iter().enumerate().filter(|(_, step)| step.lease.is_some()) {
        let next = life.steps.get(index + 1);
        let Some(ended) = next.map(|next| next.place).or(life.purged.then_some(life.places.end)) else { continue };
        if next.is_some_and(|next| !next.is_operators() && !next.leaves_unread() && !next.has(|kind| kind == TakenOver))
        {
            // So renewing it commits nothing.
            require!(step.end_before(ended).is_some(), ended, "a commit comes while an action has yet to end");
            continue;
        }
        require!(has_lapsed(trace, step, ended), ended, "a lease is broken that never ran out");
        let since = trace.facts[step.place].elapsed;
        require!(trace.was_hindered(since, ended), ended, "a healthy engine lost its lease");

        // An engine cannot know of a clock's step, or of a takeover that raced its renewal. It does know its lease.
        if let Some(attempt) = step.run.as_ref().filter(|attempt| attempt.place > ended) {
            let renewed = renewals(trace, step, ended).last().unwrap_or(step.place);
            let since = trace.facts[attempt.place].elapsed - trace.facts[renewed].elapsed;
            require!(since < trace.settings.lease, attempt.place, "an action starts on a lease from {since:?} ago");
        }
    }
    Ok(())
}

fn renewals(trace: &Trace, step: &Step<'_>, until: Place) -> impl Iterator<Item = Place> {
    let held = step.lease;
    (step.place..until)
        .filter(move |&place| matches!(trace.facts[place].what, What::Renewed { lease } if Some(lease) == held))
}

fn has_lapsed(trace: &Trace, step: &Step<'_>, until: Place) -> bool {
    let mut start = step.place;
    renewals(trace, step, until).chain([until]).any(|end| {
        let start = std::mem::replace(&mut start, end);
        (trace.latest_clock(start, end) - trace.facts[start].clock) as u128 >= trace.settings.lease.as_millis()
    })
}

/// An engine runs few actions at once on instances that nobody has asked it about.
pub fn recovery_is_bounded(trace: &Trace) -> Verdict {
    let (mut asked, mut running) = (BTreeSet::new(), Vec::new());
    for (place, fact) in trace.facts.iter().enumerate() {
        match &fact.what {
            What::Called(call) => drop(asked.insert((call.node, call.id))),
            What::Began(run) if !asked.contains(&(run.node, run.id)) => {
                running.push((run.node, place));
                let count = running.iter().filter(|(node, _)| *node == run.node).count();
                require!(
                    count <= trace.settings.max_background + trace.settings.max_slow,
                    place,
                    "{count} actions run in the background"
                );
            }
            What::Ended { run, .. } => running.retain(|(_, began)| began != run),
            _ => {}
        }
    }
    Ok(())
}
