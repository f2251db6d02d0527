//! No event is taken twice, and no key is good for two.

use machine_runtime::EntryKind::{Completed, Dropped, Parked, Rejected, Started};
use machine_runtime::{Cause, Entry};

use super::Verdict;
use super::life::{Life, Step};
use crate::trace::{Trace, call_of, ticket_in};
use crate::trip::Ticket;

/// The entries by which the instance takes or drops an event from outside.
pub fn taken<'a>(life: &'a Life<'a>) -> impl Iterator<Item = (&'a Step<'a>, &'a Entry, Ticket)> {
    // The event whose row has started and not reached a state, and whether the instance has since parked with it.
    let (mut under_way, mut is_kept) = (None, false);
    let entries = life.steps.iter().flat_map(|step| step.entries.iter().map(move |entry| (step, entry)));
    entries.filter_map(move |(step, entry)| {
        is_kept |= entry.kind == Parked;
        let ticket = ticket_in(entry.payload.as_ref()?)?;
        match entry.kind {
            Started => {
                let is_again = std::mem::take(&mut is_kept) && under_way == Some(ticket);
                under_way = Some(ticket);
                if is_again {
                    return None;
                }
            }
            Completed | Dropped if under_way.take() != Some(ticket) => {}
            Rejected => {}
            _ => return None,
        }
        Some((step, entry, ticket))
    })
}

pub fn check(trace: &Trace, life: &Life<'_>) -> Verdict {
    let (mut tickets, mut keys) = (Vec::new(), Vec::new());
    for (step, entry, ticket) in taken(life) {
        // A rejected letter is journalled as dropped too, and one whose key is spent is only dropped.
        if entry.kind == Dropped && matches!(entry.cause, Some(Cause::GuardRejected { .. } | Cause::Fault { .. })) {
            continue;
        }
        require!(!tickets.contains(&ticket), step.place, "event {ticket} is taken a second time");
        tickets.push(ticket);
        if let Some(key) = call_of(entry).and_then(|call| trace.call(call)?.key) {
            require!(!keys.contains(&key), step.place, "key {key} is used for a second event");
            keys.push(key);
        }
    }
    Ok(())
}
