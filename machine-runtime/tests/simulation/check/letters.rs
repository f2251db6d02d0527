//! A letter is used up only by a decision of the table or of a person.

use machine_runtime::EntryKind::{ActionFailed, Completed, Diverted, Dropped, Moved, Parked, Rejected, Skipped};
use machine_runtime::{Cause, Entry};

use super::Verdict;
use super::events::taken;
use super::life::{Life, Step};
use crate::trace::{End, Letter, Trace, What, call_of, ticket_in};

pub fn check(trace: &Trace, life: &Life<'_>) -> Verdict {
    for (index, step) in life.steps.iter().enumerate() {
        let Some(key) = &step.consume else { continue };
        let sent = trace.facts[life.places.start..step.place].iter().rev().find_map(|fact| match &fact.what {
            What::Enqueued(letter) if letter.to == life.id && letter.key == *key => Some(letter),
            _ => None,
        });
        let Some(letter) = sent.filter(|letter| !has_lost_its_key(trace, life, step, letter)) else { continue };
        follow(life, index, letter)?;
    }
    Ok(())
}

/// Listeners hear of each letter that an engine drops, unless a fault comes between the commit and the telling.
pub fn drops_are_told(trace: &Trace, life: &Life<'_>) -> Verdict {
    for step in life.steps.iter().filter(|step| !step.is_operators() && step.has(|kind| kind == Dropped)) {
        let later = &trace.facts[step.place..];
        let is_told = later.iter().any(|fact| matches!(fact.what, What::ToldOfDrop(id) if id == life.id));
        let is_excused = || trace.was_hindered(later[0].elapsed, trace.facts.len());
        require!(is_told || is_excused(), step.place, "no listener hears of a dropped letter");
    }
    Ok(())
}

/// A `fire` with the letter's key got there first, with the same event or another.
fn has_lost_its_key(trace: &Trace, life: &Life<'_>, reading: &Step<'_>, letter: &Letter) -> bool {
    let has_its_key = |entry: &Entry| {
        let key = call_of(entry).and_then(|call| trace.call(call)?.key);
        key.is_some_and(|key| key.to_string() == letter.key)
    };
    taken(life).any(|(step, entry, _)| step.place < reading.place && has_its_key(entry))
}

/// From the step that takes the letter out of the inbox, the instance must not rest before there is a decision.
fn follow(life: &Life<'_>, reading: usize, letter: &Letter) -> Verdict {
    let is_its = |entry: &Entry| entry.payload.as_ref().and_then(ticket_in) == Some(letter.ticket);
    let mut was_skipped = false;
    for (before, step) in life.pairs().skip(reading) {
        let end = before.and_then(|before| before.end_before(step.place));
        was_skipped |= step.has(|kind| kind == Skipped);
        let is_decision = |entry: &Entry| match entry.kind {
            Completed | Rejected => is_its(entry),
            Dropped => {
                is_its(entry)
                    && (was_skipped || matches!(entry.cause, Some(Cause::NoRow | Cause::GuardRejected { .. })))
            }
            ActionFailed => end == Some(&End::FailedPermanently),
            Diverted | Moved => true,
            _ => false,
        };
        if step.entries.iter().any(is_decision) {
            return Ok(());
        }
        let rests = step.takes_mail && !step.has(|kind| kind == Parked);
        require!(!rests, step.place, "letter {} is used up, and nobody decided so", letter.ticket);
    }
    Ok(())
}
