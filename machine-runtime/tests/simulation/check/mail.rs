//! A model of the inbox: each letter is read once and in order, waits only where it is deferred, and goes before a
//! later `fire`.

use machine_runtime::EntryKind::{Deferred, Dropped};
use machine_runtime::graph::Trigger;
use machine_runtime::{Cause, Entry};

use super::Verdict;
use super::events::taken;
use super::life::{Life, Step};
use crate::trace::{Ask, Letter, Place, Trace, What, call_of, ticket_in};
use crate::trip::lineage;

struct Waiting<'a> {
    place: Place,
    letter: &'a Letter,
    deferred: bool,
}

/// For each step, where the letter was sent that was next in line before it.
pub fn check(trace: &Trace, life: &Life<'_>) -> Verdict<Vec<Option<Place>>> {
    let (mut inbox, mut heads, mut steps) = (Vec::<Waiting<'_>>::new(), Vec::new(), life.steps.iter().peekable());
    for place in life.places.clone() {
        if let What::Enqueued(letter) = &trace.facts[place].what
            && letter.to == life.id
        {
            inbox.push(Waiting { place, letter, deferred: false });
        }
        let Some(step) = steps.next_if(|step| step.place == place) else { continue };
        let head = inbox.iter().position(|waiting| !waiting.deferred);
        heads.push(head.map(|head| inbox[head].place));
        if let Some(key) = step.consume.as_ref().or(step.defer.as_ref()) {
            let head = head.filter(|&head| inbox[head].letter.key == *key);
            let head = head.ok_or_else(|| format!("at #{place}, a letter is read out of turn"))?;
            check_reading(life, step, inbox[head].letter)?;
            if step.defer.is_some() {
                inbox[head].deferred = true;
            } else {
                inbox.remove(head);
            }
        } else if let Some((head, call)) = head.zip(fired_by(trace, step)) {
            require!(inbox[head].place > call, place, "a `fire` overtakes mail that was waiting");
        }
        if step.entries.iter().any(|entry| entry.entered().is_some() || entry.version.is_some()) {
            inbox.iter_mut().for_each(|waiting| waiting.deferred = false);
        }
    }
    if let Some(unread) = inbox.iter().find(|waiting| !waiting.deferred) {
        require!(life.end_unless_parked().is_none(), unread.place, "a letter is never read");
    }
    Ok(heads)
}

/// The `fire` whose first commit this is.
pub fn fired_by(trace: &Trace, step: &Step<'_>) -> Option<Place> {
    use machine_runtime::EntryKind::{Completed, Rejected, Started};
    let first = step.entries.first().filter(|entry| matches!(entry.kind, Started | Completed | Rejected));
    call_of(first?).filter(|&call| trace.call(call).is_some_and(|call| matches!(call.ask, Ask::Fire(_))))
}

fn check_reading(life: &Life<'_>, step: &Step<'_>, letter: &Letter) -> Verdict {
    let is_its = |entry: &&Entry| entry.payload.as_ref().and_then(ticket_in) == Some(letter.ticket);
    let is_its_deferral = |entry: &&Entry| entry.kind == Deferred && entry.event.as_ref() == Some(&letter.event);
    let Some(entry) = step.entries.iter().find(|entry| is_its(entry) || is_its_deferral(entry)) else {
        let was_fired = taken(life).any(|(earlier, _, ticket)| ticket == letter.ticket && earlier.place < step.place);
        require!(was_fired, step.place, "a letter is gone without an entry");
        return Ok(());
    };
    if matches!(entry.cause, Some(Cause::Fault { .. })) {
        return Ok(());
    }
    let (graph, event) = (step.graph(), letter.event.as_str());
    let defers = lineage(graph, &entry.source).any(|state| state.defer.contains(&event));
    require!(defers == (entry.kind == Deferred) && defers == step.defer.is_some(), step.place, "`defer` is not kept");
    let mut rows = graph.rows.iter().filter(|row| row.source == entry.source);
    let fits = rows.any(|row| matches!(row.trigger, Trigger::Event(name) if name == event));
    require!(entry.kind != Dropped || !fits, step.place, "a letter that fits is dropped");
    Ok(())
}
