//! Which faults and rare paths a trace has. A simulation that never gets there proves nothing about them.

use std::collections::BTreeSet;

use machine_runtime::{Cause, Entry, EntryKind, Error};

use crate::trace::{Answer, Ask, Commit, End, Fault, Release, Reply, Trace, What, call_of, is_guard_panic};

type Sign = fn(&What) -> bool;

macro_rules! signs {
    ($($name:literal: $pattern:pat $(if $guard:expr)?,)*) => {
        &[$(($name, |what| matches!(what, $pattern $(if $guard)?))),*]
    };
}

fn has(commit: &Commit, kind: EntryKind) -> bool {
    commit.has(|found| found == kind)
}

fn parks(commit: &Commit, wanted: fn(&Cause) -> bool) -> bool {
    commit.entries.iter().any(|entry| entry.kind == EntryKind::Parked && entry.cause.as_ref().is_some_and(wanted))
}

fn fires(commit: &Commit, timer: &str) -> bool {
    commit.entries.iter().any(|entry| entry.event.as_ref().is_some_and(|event| event.starts_with(timer)))
}

fn outcome(answer: &Answer) -> Option<(bool, bool)> {
    if let Ok(Reply::Outcome(outcome)) = answer { Some((outcome.duplicate, outcome.backing_off)) } else { None }
}

const SIGNS: &[(&str, Sign)] = {
    use What::{Abandoned, Answered, Committed, Ended, Enqueued, Injected, Purged, Renewed, Trimmed};
    signs! {
        "a refusal": Injected(Fault::Refusal),
        "a lost request": Injected(Fault::LostRequest),
        "a lost answer": Injected(Fault::LostAnswer),
        "a late write": Injected(Fault::LateWrite),
        "a stall": Injected(Fault::Stall),
        "an outage": Injected(Fault::Outage),
        "a torn load": Injected(Fault::TornLoad),
        "a failed lock": Injected(Fault::LockFailure),
        "a pause": Injected(Fault::Pause),
        "a crash before a call on the store": Injected(Fault::CrashBeforeStore),
        "a crash after one": Injected(Fault::CrashAfterStore),
        "a crash in an action": Injected(Fault::CrashInAction),
        "a crash at any time": Injected(Fault::CrashAtRest),
        "a shutdown": Injected(Fault::Shutdown),
        "a step of the clock forward": Injected(Fault::ClockForward),
        "a step of the clock back": Injected(Fault::ClockBack),
        "a listener's panic": Injected(Fault::ListenerPanic),
        "an action that calls its own instance": Injected(Fault::OwnInstanceCall),
        "a flood of letters": Injected(Fault::Flood),
        "an engine of the old release": What::Started(_, Release::Old),
        "an action's panic": Ended { end: End::Panicked, .. },
        "a spoiled context": Ended { end: End::Spoiled, .. },
        "a dropped call": Abandoned { .. },
        "a renewal": Renewed { .. },
        "a purge": Purged(_),
        "a trim": Trimmed { .. },
        "an action's letter": Enqueued(letter) if letter.call.is_none(),
        "a takeover": Committed(commit) if has(commit, EntryKind::TakenOver),
        "an undo": Committed(commit) if has(commit, EntryKind::Undone),
        "an undo that gives up": Committed(commit) if has(commit, EntryKind::UndoFailed),
        "a doubt": Committed(commit) if has(commit, EntryKind::InDoubt),
        "a failure state": Committed(commit) if has(commit, EntryKind::Diverted),
        "a record left to another release": Committed(commit) if commit.is_marked && commit.entries.is_empty(),
        "arguments left to another release": Committed(commit) if commit.is_marked && !commit.entries.is_empty(),
        "a letter kept after a guard's panic": Committed(commit) if commit.consume.is_some() && commit.entries.iter().any(is_guard_panic),
        "a listener told of a dropped letter": What::ToldOfDrop(_),
        "a deferred letter": Committed(commit) if has(commit, EntryKind::Deferred),
        "a dropped letter": Committed(commit) if has(commit, EntryKind::Dropped),
        "a letter that a `fire` beat": Committed(commit) if commit.consume.is_some() && commit.entries.is_empty(),
        "a retry by an operator": Committed(commit) if has(commit, EntryKind::Retried),
        "a skip": Committed(commit) if has(commit, EntryKind::Skipped),
        "a move": Committed(commit) if has(commit, EntryKind::Moved),
        "a migration": Committed(commit) if has(commit, EntryKind::Migrated),
        "an `after` timer": Committed(commit) if fires(commit, "after"),
        "an `at` timer": Committed(commit) if fires(commit, "at"),
        "a state's timeout": Committed(commit) if parks(commit, |cause| matches!(cause, Cause::StateTimedOut { .. })),
        "too many takeovers": Committed(commit) if parks(commit, |cause| matches!(cause, Cause::Limit { .. })),
        "a duplicate": Answered { answer, .. } if outcome(answer) == Some((true, false)),
        "a long backoff": Answered { answer, .. } if outcome(answer) == Some((false, true)),
        "a duplicate of a failure": Answered { answer: Err(Error::ActionFailed { duplicate: true, .. }), .. },
        "an action's timeout": Answered { answer: Err(Error::ActionFailed { timed_out: true, .. }), .. },
        "a conflict": Answered { answer: Err(Error::Conflict { .. }), .. },
        "a call in progress": Answered { answer: Err(Error::InProgress { .. }), .. },
        "a reused key": Answered { answer: Err(Error::KeyReused { .. }), .. },
        "a full inbox": Answered { answer: Err(Error::InboxFull { .. }), .. },
        "an interrupted chain": Answered { answer: Err(Error::Interrupted { .. }), .. },
        "an unknown outcome": Answered { answer: Err(Error::OutcomeUnknown { .. }), .. },
    }
};

type Story = fn(&Trace) -> bool;

const STORIES: &[(&str, Story)] = &[
    ("a reused id", reuses_an_id),
    ("one action on two engines at once", overlaps),
    ("a doubt's key again", repeats_a_doubt),
    ("a kept letter taken up again", retries_a_letter),
];

fn reuses_an_id(trace: &Trace) -> bool {
    let mut born = BTreeSet::new();
    let is_reborn =
        |what: &What| matches!(what, What::Committed(commit) if commit.stamp.revision == 1 && !born.insert(commit.id));
    trace.facts.iter().map(|fact| &fact.what).any(is_reborn)
}

fn retries_a_letter(trace: &Trace) -> bool {
    let is_mailed = |entry: &Entry| {
        call_of(entry).and_then(|call| trace.call(call)).is_some_and(|call| matches!(call.ask, Ask::Send(_)))
    };
    let restarts = |commit: &Commit| {
        commit.consume.is_none() && commit.entries.iter().any(|it| it.kind == EntryKind::Started && is_mailed(it))
    };
    trace.facts.iter().any(|fact| matches!(&fact.what, What::Committed(commit) if restarts(commit)))
}

fn overlaps(trace: &Trace) -> bool {
    let mut running = Vec::new();
    trace.facts.iter().enumerate().any(|(place, fact)| {
        match &fact.what {
            What::Began(run) if running.iter().any(|(_, key)| *key == &run.key) => return true,
            What::Began(run) => running.push((place, &run.key)),
            What::Ended { run, .. } => running.retain(|(began, _)| began != run),
            _ => {}
        }
        false
    })
}

fn repeats_a_doubt(trace: &Trace) -> bool {
    let (mut last, mut doubted) = (None, Vec::new());
    trace.facts.iter().any(|fact| {
        match &fact.what {
            What::Began(run) => return doubted.contains(last.insert(&run.key)),
            What::Committed(commit) if has(commit, EntryKind::InDoubt) => doubted.extend(last),
            _ => {}
        }
        false
    })
}

/// In how many seeds each fault and path has occurred.
pub struct Coverage(Vec<(&'static str, u64)>);

impl Coverage {
    pub fn new() -> Self {
        let names = SIGNS.iter().map(|(name, _)| name).chain(STORIES.iter().map(|(name, _)| name));
        Self(names.map(|&name| (name, 0)).collect())
    }

    pub fn add(&mut self, trace: &Trace) {
        let signs = SIGNS.iter().map(|(_, sign)| trace.facts.iter().any(|fact| sign(&fact.what)));
        let found = signs.chain(STORIES.iter().map(|(_, story)| story(trace)));
        self.0.iter_mut().zip(found).for_each(|((_, seeds), found)| *seeds += u64::from(found));
    }

    pub fn seeds(&self) -> &[(&'static str, u64)] {
        &self.0
    }
}
