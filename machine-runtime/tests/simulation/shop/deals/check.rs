//! What must hold of the deals once all has settled.

use std::collections::BTreeSet;

use machine_runtime::{Entry, EntryKind, Error, Status};

use super::super::check::{Verdict, require};
use super::{Answer, Call, DealState, Story};

pub const RARE_PATHS: [&str; 8] = [
    "a deal that closed",
    "an attempt that was cancelled",
    "a caller whose row was cut",
    "a letter that was cut",
    "a letter that waited for its region",
    "a transaction that was undone",
    "a takeover of two attempts",
    "a parked region",
];

type Checker = fn(&Story) -> Verdict;

/// What each checker that objects has to say, and the rare paths that the seed has reached.
pub fn judge(story: &Story) -> (Vec<String>, BTreeSet<&'static str>) {
    let checkers: [(_, Checker); 5] =
        [("effects", effects), ("ledger", ledger), ("contexts", contexts), ("answers", answers), ("cuts", cuts)];
    let objection = |(name, check): (&str, fn(_) -> Verdict)| Some(format!("{name}: {}", check(story).err()?));
    (checkers.into_iter().filter_map(|(name, check)| objection((name, check))).collect(), rare_paths(story))
}

/// Each deal has ended, with just the effects that its end calls for.
fn effects(story: &Story) -> Verdict {
    for (deal, _) in &story.deals {
        require!(deal.status == Status::Finished && deal.inbox_len == 0, "{} has not ended: {deal:?}", deal.id);
        let standing = story.effects.values().flatten().filter(|(id, _)| *id == deal.id);
        let mut standing: Vec<_> = standing.map(|&(_, action)| action).collect();
        standing.sort_unstable();
        let expected: &[&str] = if deal.state == DealState::Closed { &["charge", "hold"] } else { &[] };
        require!(standing == expected, "{} is {} with {standing:?} in effect", deal.id, deal.state);
    }
    Ok(())
}

fn completions<'a>(entries: &'a [Entry], suffix: &'a str) -> impl Iterator<Item = &'a str> {
    let done = entries.iter().filter(|entry| matches!(entry.kind, EntryKind::ActionCompleted | EntryKind::Undone));
    done.filter_map(|entry| entry.action.as_deref()).filter(move |action| action.ends_with(suffix))
}

/// The user's table has a row for each completion in the journal, and no other.
fn ledger(story: &Story) -> Verdict {
    for (deal, entries) in &story.deals {
        let rows: Vec<_> = story.ledger.iter().filter(|(id, _)| *id == deal.id).map(|(_, action)| *action).collect();
        require!(completions(entries, "post").eq(rows.iter().copied()), "{} has the rows {rows:?}", deal.id);
        let fits = if deal.state == DealState::Closed { rows == ["post"] } else { rows.len() % 2 == 0 };
        require!(fits, "{} is {} with {rows:?}", deal.id, deal.state);
    }
    Ok(())
}

/// No region's change is lost to another's, and none is made twice.
fn contexts(story: &Story) -> Verdict {
    for (deal, entries) in &story.deals {
        let (id, ctx) = (&deal.id, &deal.ctx);
        require!(ctx.receipt.is_some() == (deal.state == DealState::Closed), "{id} is {} with {ctx:?}", deal.state);
        for (tickets, action) in [(&ctx.bills, "bill"), (&ctx.notes, "note")] {
            let completed = completions(entries, action).count();
            require!(tickets.len() == completed, "{id} has {tickets:?} after {completed} of `{action}`");
            require!(BTreeSet::from_iter(tickets).len() == completed, "{id} has one twice in {tickets:?}");
        }
        for (ticket, (_, call, answers)) in (0..).zip(&story.calls).filter(|(_, (deal, ..))| deal == id) {
            let has_ended = answers.iter().any(|answer| matches!(answer, Ok(Some(_))));
            let is_kept = ctx.bills.contains(&ticket) || ctx.notes.contains(&ticket);
            require!(is_kept || !has_ended || !matches!(call, Call::Bill | Call::Note), "{id} has lost {ticket}");
        }
    }
    Ok(())
}

/// Each final answer to one key is the same, and an interrupt that was acknowledged has ended its deal.
fn answers(story: &Story) -> Verdict {
    for (ticket, (id, call, answers)) in story.calls.iter().enumerate() {
        let last_word = |answer: &Answer| match answer {
            Ok(ended) => ended.map(|ended| format!("{ended:?}")),
            // A caller who does not wait through an undo's backoff is told the state of that moment.
            Err(Error::ActionFailed { action, message, .. }) => Some(format!("{action}: {message}")),
            Err(Error::Cut { .. }) => Some("cut".to_owned()),
            Err(_) => None,
        };
        let last_words: BTreeSet<_> = answers.iter().filter_map(last_word).collect();
        require!(last_words.len() <= 1, "ticket {ticket} got {answers:?}");
        let is_closed = story.deals.iter().any(|(deal, _)| deal.id == *id && deal.state == DealState::Closed);
        let was_taken = *call == Call::Cancel && answers.iter().any(Result::is_ok);
        require!(!(was_taken && is_closed), "{id} has closed after ticket {ticket} cancelled it");
    }
    Ok(())
}

/// A region whose row has been cut never moves again, since each row that cuts here leaves the state.
fn cuts(story: &Story) -> Verdict {
    for (deal, entries) in &story.deals {
        let Some(first) = entries.iter().position(|entry| entry.kind == EntryKind::Cut) else { continue };
        let mut arrivals = entries[first..].iter().filter(|entry| entry.kind == EntryKind::Completed);
        let stray = arrivals.find(|entry| !matches!(entry.target.as_deref(), Some("Cancelling" | "Cancelled")));
        require!(stray.is_none(), "{} has {stray:?} after a cut", deal.id);
    }
    Ok(())
}

fn rare_paths(story: &Story) -> BTreeSet<&'static str> {
    let entries = || story.deals.iter().flat_map(|(_, entries)| entries);
    let has = |kind| entries().any(|entry| entry.kind == kind);
    let is_taken_over =
        |pair: &[Entry]| pair.iter().all(|it| it.kind == EntryKind::TakenOver && it.step == pair[0].step);
    let reached = [
        story.deals.iter().any(|(deal, _)| deal.state == DealState::Closed),
        story.was_cancelled,
        story.calls.iter().flat_map(|(.., answers)| answers).any(|answer| matches!(answer, Err(Error::Cut { .. }))),
        entries().any(|entry| entry.kind == EntryKind::Dropped && entry.cause == Some(machine_runtime::Cause::Cut)),
        has(EntryKind::Deferred),
        story.ledger.iter().any(|(_, action)| *action == "unpost"),
        story.deals.iter().any(|(_, entries)| entries.windows(2).any(is_taken_over)),
        has(EntryKind::Parked),
    ];
    RARE_PATHS.into_iter().zip(reached).filter_map(|(name, is_reached)| is_reached.then_some(name)).collect()
}
