//! A model of the inbox: each letter is read once and in order, waits only where it is deferred, and goes before a
//! later `fire`.

use machine_runtime::EntryKind::{Deferred, Dropped, Parked};
use machine_runtime::graph::{Graph, Trigger};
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
        let before = heads.len().checked_sub(1).map(|before| &life.steps[before]);
        let head = next_in_line(&inbox, before);
        heads.push(head.map(|head| inbox[head].place));
        // A letter that is brought back too soon is only put aside again.
        let is_put_back = |waiting: &Waiting<'_>| {
            waiting.deferred
                && step.defer.as_ref() == Some(&waiting.letter.key)
                && holds_back(step.graph(), &step.listing.state, &waiting.letter.event)
        };
        if inbox.iter().any(is_put_back) {
            continue;
        }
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
    }
    if let Some(unread) = next_in_line(&inbox, life.steps.last()) {
        require!(life.end_unless_parked().is_none(), inbox[unread].place, "a letter is never read");
    }
    Ok(heads)
}

/// The oldest letter that has not been put aside, or that the state after this step has no reason to keep there.
fn next_in_line(inbox: &[Waiting<'_>], after: Option<&Step<'_>>) -> Option<usize> {
    let is_held = |event| after.is_some_and(|step| holds_back(step.graph(), &step.listing.state, event));
    inbox.iter().position(|waiting| !waiting.deferred || !is_held(&waiting.letter.event))
}

/// An event waits where the state defers it, and while only a later version has rows for it.
fn holds_back(graph: &'static Graph, state: &str, event: &str) -> bool {
    let is_later = event == "Rate" && graph.version == 1 && !lineage(graph, state).any(|state| state.terminal);
    is_later || lineage(graph, state).any(|state| state.defer.contains(&event))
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
        let is_kept = step.has(|kind| kind == Parked);
        require!(was_fired || is_kept, step.place, "a letter is gone without an entry");
        return Ok(());
    };
    if matches!(entry.cause, Some(Cause::Fault { .. })) {
        return Ok(());
    }
    let (graph, event) = (step.graph(), letter.event.as_str());
    let defers = holds_back(graph, &entry.source, event);
    require!(defers == (entry.kind == Deferred) && defers == step.defer.is_some(), step.place, "`defer` is not kept");
    let mut rows = graph.rows.iter().filter(|row| row.source == entry.source);
    let fits = rows.any(|row| matches!(row.trigger, Trigger::Event(name) if name == event));
    require!(entry.kind != Dropped || !fits, step.place, "a letter that fits is dropped");
    Ok(())
}
