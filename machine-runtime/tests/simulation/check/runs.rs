//! What the service saw agrees with what was committed: each run is the one owed, with the right key, arguments and
//! context, and only a completed run's changes and mail are kept.

use std::collections::BTreeMap;
use std::time::Duration;

use machine_runtime::EntryKind::{ActionCompleted, AttemptFailed, Undone};
use machine_runtime::StepKey;
use machine_runtime::graph::Backoff;

use super::Verdict;
use super::life::{Attempt, Life, Step};
use super::work::Visit;
use crate::trace::{End, Place, Trace};

const LONG_BACKOFF: Duration = Duration::from_secs(2);

pub fn check(trace: &Trace, life: &Life<'_>, owed: &[Option<Visit>]) -> Verdict {
    let mut keys = Keys::default();
    for (index, (before, step)) in life.pairs().enumerate() {
        if let Some(before) = before {
            check_result(before, step, owed[index - 1].as_ref())?;
        }
        match (&step.run, &owed[index]) {
            (Some(attempt), Some(visit)) => check_run(trace, step, attempt, visit, &mut keys)?,
            (_, None) => require!(step.lease.is_none(), step.place, "a lease is taken with no action to run"),
            (None, Some(_)) => {}
        }
        if let Some(visit) = owed[index].as_ref().filter(|_| step.has(|kind| kind == AttemptFailed)) {
            check_backoff(trace, step, life.steps.get(index + 1), visit)?;
        }
    }
    if let Some(last) = life.end_unless_parked() {
        require!(matches!(owed.last(), Some(None)) && last.takes_mail, last.place, "work is left for ever");
    }
    Ok(())
}

#[derive(Default)]
struct Keys<'a>(BTreeMap<usize, &'a StepKey>);

impl<'a> Keys<'a> {
    fn bind(&mut self, visit: usize, key: &'a StepKey, place: Place) -> Verdict {
        require!(*self.0.entry(visit).or_insert(key) == key, place, "a key differs from that of an earlier run");
        require!(self.0.values().filter(|known| **known == key).count() == 1, place, "a new visit has an old key");
        Ok(())
    }
}

fn check_run<'a>(trace: &Trace, step: &Step<'_>, attempt: &Attempt<'a>, visit: &Visit, keys: &mut Keys<'a>) -> Verdict {
    let (place, run) = (attempt.place, attempt.run);
    require!(run.action == visit.action, place, "`{}` runs where `{}` was committed", run.action, visit.action);
    require!(run.ticket == visit.ticket, place, "the argument should be {:?}", visit.ticket);
    require!(run.attempt == visit.failures + 1, place, "{} attempts have failed", visit.failures);
    require!(run.ctx == *step.data, place, "the action is not given the committed context");
    require!(run.undoes.is_some() == visit.undoes.is_some(), place, "`undoes` is wrong");
    keys.bind(visit.key_of, &run.key, place)?;
    if let Some((effect, key)) = visit.undoes.zip(run.undoes.as_ref()) {
        keys.bind(effect, key, place)?;
    }
    let timeout =
        step.graph().actions.iter().find(|action| action.name == run.action).and_then(|action| action.timeout);
    if let Some((timeout, (ended, _))) = timeout.zip(attempt.end) {
        require!(trace.facts[ended].elapsed - trace.facts[place].elapsed <= timeout, place, "it outran its timeout");
    }
    Ok(())
}

fn check_result(before: &Step<'_>, step: &Step<'_>, visit: Option<&Visit>) -> Verdict {
    let completed = before.end_before(step.place).filter(|_| step.has(|kind| matches!(kind, ActionCompleted | Undone)));
    let (ctx, mailed) = match completed {
        Some(End::Succeeded { ctx, mailed }) if visit.is_some_and(|visit| !visit.drops_changes) => (ctx, *mailed),
        _ => (before.data, None),
    };
    require!(step.data == ctx, step.place, "the context should be {ctx:?}");
    let sent = step.letters.iter().map(|letter| (letter.to, letter.ticket));
    let expected = mailed.zip(before.run.as_ref().map(|attempt| attempt.place));
    require!(sent.eq(expected), step.place, "the mail should be {expected:?}");
    Ok(())
}

fn check_backoff(trace: &Trace, step: &Step<'_>, next: Option<&Step<'_>>, visit: &Visit) -> Verdict {
    let policy = step.graph().actions.iter().find(|action| action.name == visit.action);
    let pause = match policy.and_then(|action| action.backoff) {
        Some(Backoff::Fixed(pause)) => pause,
        Some(Backoff::Exponential(first)) => first * (1 << (visit.failures - 1)),
        _ => return Ok(()),
    };
    if let Some(attempt) = &step.run {
        let waited = trace.facts[attempt.place].elapsed - trace.facts[step.place].elapsed;
        require!(waited >= pause, attempt.place, "a retry comes after only {waited:?}");
    }
    if pause > LONG_BACKOFF {
        require!(step.lease.is_none(), step.place, "a long backoff holds a lease");
        if let Some(next) = next.filter(|next| !next.is_operators()) {
            let waited = trace.latest_clock(step.place, next.place) - step.clock;
            require!(waited as u128 >= pause.as_millis(), next.place, "a retry comes after only {waited} ms");
        }
    }
    Ok(())
}

/// Not even by two instances of one id.
pub fn no_key_is_shared(lives: &[Life<'_>]) -> Verdict {
    let mut owners = BTreeMap::new();
    for (owner, life) in lives.iter().enumerate() {
        for Attempt { place, run, .. } in life.steps.iter().filter_map(|step| step.run.as_ref()) {
            require!(*owners.entry(&run.key).or_insert(owner) == owner, place, "another instance had this key");
        }
    }
    Ok(())
}
