//! Attempts at actions and undos: what runs next, and what follows from its success or failure.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Draft, Stepper};
use crate::format::journal::{Cause, Entry, EntryKind};
use crate::format::json::{Json, stable_hash};
use crate::format::record::{Attempt, Doubt, Effect, Ending, Next, Task, Work};
use crate::graph::Backoff;
use crate::store::Letter;

const MAX_EFFECTS: usize = 1000;
const MAX_DOUBTS: usize = 1000;
const MAX_TAKEOVERS: u32 = 20;
const DEFAULT_UNDO_RETRIES: u32 = 3;
const DEFAULT_BACKOFF: Backoff = Backoff::Exponential(Duration::from_millis(100));
const MAX_BACKOFF: Duration = Duration::from_secs(3600);

/// The attempt to make once the draft is committed.
pub(crate) struct Invocation {
    pub action: String,
    pub arguments: Option<Json>,
    pub key: u64,
    pub undoes: Option<u64>,
    pub attempt: u32,
}

impl Draft {
    /// Passes over the tasks that need no action, and begins or goes on with the first that does.
    pub(super) fn next_attempt(&mut self, work: &mut Work) -> Result<Option<Invocation>, Cause> {
        while let Some(task) = work.tasks.front() {
            let effects = &mut self.body.effects;
            let effect = match task {
                Task::Act { undo: Some(_), .. } if effects.len() >= MAX_EFFECTS => {
                    let message = format!("{MAX_EFFECTS} undoable actions are in effect; a row must `settle` them");
                    return Err(Cause::Limit { message });
                }
                Task::Act { action, arguments, undo } => {
                    let attempt = work.attempt.get_or_insert_with(|| {
                        let doubted = undo.is_none().then(|| self.doubted_key(action, arguments.as_ref())).flatten();
                        let key = doubted.unwrap_or_else(|| self.new_key());
                        Attempt { action: action.clone(), key, in_doubt: doubted.is_some(), ..Attempt::default() }
                    });
                    return Ok(Some(attempt.invocation(arguments.clone())));
                }
                Task::Undo(undo) => effects.iter().rfind(|effect| effect.undo == *undo),
                Task::Rollback(first_key) => effects.last().filter(|effect| effect.key >= *first_key),
                Task::Settle => {
                    effects.clear();
                    None
                }
                Task::Skipped => None,
            };
            if let Some(effect) = effect {
                let (action, undoes, arguments) = (effect.undo.clone(), Some(effect.key), effect.arguments.clone());
                let fresh = || Attempt { action, key: self.new_key(), undoes, ..Attempt::default() };
                return Ok(Some(work.attempt.get_or_insert_with(fresh).invocation(arguments)));
            }
            work.finish_task();
        }
        Ok(None)
    }

    fn new_key(&mut self) -> u64 {
        self.body.serial = self.body.serial.saturating_add(1);
        self.body.serial
    }

    fn call_hash(&self, action: &str, arguments: Option<&Json>) -> u64 {
        stable_hash(&[&self.listing.state, action]) ^ arguments.map_or(0, Json::fingerprint)
    }

    fn doubted_key(&self, action: &str, arguments: Option<&Json>) -> Option<u64> {
        let call = (!self.body.doubts.is_empty()).then(|| self.call_hash(action, arguments))?;
        self.body.doubts.iter().find(|doubt| doubt.call == call).map(|doubt| doubt.key)
    }

    /// Runs `change` on the work in flight, if there is any.
    pub(super) fn with_work<T>(&mut self, change: impl FnOnce(&mut Self, &mut Work) -> T) -> Option<T> {
        let Some(Next::Work(mut work)) = self.body.next.take_if(|next| matches!(next, Next::Work(_))) else {
            return None;
        };
        let result = change(self, &mut work);
        self.body.next = Some(Next::Work(work));
        Some(result)
    }

    /// The transition under way, as its `Started` entry would describe it.
    pub fn transition(&self) -> Option<Entry> {
        self.work().map(|work| work.entry(EntryKind::Started, &self.listing.state))
    }

    /// The attempt succeeded. Says whether the context that it produced is kept.
    pub fn complete(&mut self, context: Json, letters: Vec<Letter>) -> bool {
        self.changes.letters = letters;
        let kept = self.with_work(|draft, work| {
            let is_undo = work.attempt.as_ref().is_some_and(|attempt| attempt.undoes.is_some());
            draft.note_work(if is_undo { EntryKind::Undone } else { EntryKind::ActionCompleted }, work);
            let Some(attempt) = work.attempt.take() else { return false };
            if let Some(key) = attempt.undoes {
                return draft.drop_effect(work, key).is_some_and(|effect| !effect.in_doubt);
            }
            draft.body.doubts.retain(|doubt| doubt.key != attempt.key);
            if let Some(Task::Act { action, arguments, undo: Some(undo) }) = work.finish_task() {
                draft.body.effects.push(Effect { action, undo, arguments, key: attempt.key, in_doubt: false });
            }
            true
        });
        if kept == Some(true) {
            self.set_context(context);
        }
        kept == Some(true)
    }

    /// The effect has been undone, or an operator says that it need not be.
    pub(super) fn drop_effect(&mut self, work: &mut Work, key: u64) -> Option<Effect> {
        if matches!(work.tasks.front(), Some(Task::Undo(_))) {
            work.finish_task();
        }
        let position = self.body.effects.iter().position(|effect| effect.key == key)?;
        Some(self.body.effects.remove(position))
    }

    /// The engine that made the attempt is gone, and may have done any part of it.
    pub fn take_over(&mut self) {
        let exhausted = self.with_work(|draft, work| {
            draft.note_work(EntryKind::TakenOver, work);
            let attempt = work.attempt.as_mut()?;
            attempt.in_doubt = true;
            attempt.takeovers = attempt.takeovers.saturating_add(1);
            (attempt.takeovers >= MAX_TAKEOVERS).then(|| attempt.action.clone())
        });
        if let Some(action) = exhausted.flatten() {
            let message = format!("`{action}` lost its engine or its lease {MAX_TAKEOVERS} times");
            self.park(Cause::Limit { message });
        }
    }

    /// Ends the attempt for good. If it may have taken effect, returns the key of the effect to undo, or else
    /// remembers the doubt.
    pub(super) fn give_up(&mut self, work: &mut Work) -> Option<u64> {
        let entry = work.entry(EntryKind::InDoubt, &self.listing.state);
        let Attempt { key, .. } = work.attempt.take().filter(|attempt| attempt.in_doubt)?;
        let Some(Task::Act { action, arguments, undo }) = work.tasks.pop_front() else { return None };
        if let Some(undo) = undo {
            self.body.effects.push(Effect { action, undo, arguments, key, in_doubt: true });
            return Some(key);
        }
        self.changes.entries.push(Entry { attempt: None, ..entry });
        let call = self.call_hash(&action, arguments.as_ref());
        let doubts = &mut self.body.doubts;
        doubts.retain(|doubt| doubt.key != key);
        doubts.push(Doubt { call, key });
        doubts.drain(..doubts.len().saturating_sub(MAX_DOUBTS));
        None
    }
}

impl Attempt {
    fn invocation(&self, arguments: Option<Json>) -> Invocation {
        let (action, attempt) = (self.action.clone(), self.failures.saturating_add(1));
        Invocation { action, arguments, key: self.key, undoes: self.undoes, attempt }
    }
}

impl Stepper<'_> {
    /// The attempt failed. `jitter` is a random number from 0 to 1.
    pub fn fail(&mut self, cause: Cause, permanent: bool, jitter: f64) {
        let Some(Next::Work(mut work)) = self.draft.body.next.take_if(|next| matches!(next, Next::Work(_))) else {
            return;
        };
        let mut entry = work.entry(EntryKind::AttemptFailed, &self.draft.listing.state);
        entry.cause = Some(cause.clone());
        let attempt = work.attempt.get_or_insert_default();
        attempt.failures = attempt.failures.saturating_add(1);
        attempt.in_doubt |= !permanent;

        let (policy, is_undo) = (self.plan.action(&attempt.action), attempt.undoes.is_some());
        let retries =
            policy.and_then(|action| action.retries).unwrap_or(if is_undo { DEFAULT_UNDO_RETRIES } else { 0 });
        if !permanent && attempt.failures <= retries {
            let backoff = policy.and_then(|action| action.backoff).unwrap_or(DEFAULT_BACKOFF);
            self.draft.changes.pause = Some(pause(backoff, attempt.failures, jitter));
            self.draft.changes.entries.push(entry);
        } else {
            entry.kind = if is_undo { EntryKind::UndoFailed } else { EntryKind::ActionFailed };
            self.draft.changes.entries.push(entry);
            if let Err(cause) = self.fail_row(&mut work, cause, is_undo) {
                self.draft.park(cause);
            }
        }
        self.draft.body.next = Some(Next::Work(work));
    }

    /// Turns the work into the cleaning up after its failure. `Err` is the cause to park with.
    fn fail_row(&mut self, work: &mut Work, cause: Cause, is_undo: bool) -> Result<(), Cause> {
        let row = work.row.as_ref().and_then(|row| self.plan.row_with_structure(row.structure));
        let edge = row.and_then(|row| if cause.is_timeout() { row.on_timeout } else { row.on_error });
        self.draft.note_failure(work.event(), &cause);
        if work.failure.is_some() || (is_undo && edge.is_none()) {
            return Err(cause);
        }
        let entry = self.draft.note_work(EntryKind::Failed, work);
        (entry.cause, entry.attempt) = (Some(cause.clone()), None);
        work.failure = Some(cause);

        let doubted = self.draft.give_up(work);
        (work.tasks, work.ending) = (VecDeque::from([Task::Rollback(work.first_key)]), Ending::Abandon);
        if let Some(edge) = edge {
            self.divert(work, edge)?;
            if let Some(key) = doubted {
                work.tasks.push_front(Task::Rollback(key));
            }
        }
        Ok(())
    }
}

/// Jitter only adds, so that no retry comes sooner than declared.
fn pause(backoff: Backoff, failures: u32, jitter: f64) -> Duration {
    match backoff {
        Backoff::Fixed(pause) => pause,
        Backoff::Exponential(first) => {
            let pause = first.saturating_mul(2_u32.saturating_pow(failures - 1)).min(MAX_BACKOFF.max(first));
            pause.saturating_add(pause.mul_f64(jitter / 4.0))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exponential_backoff_doubles_up_to_an_hour_and_jitter_adds_at_most_a_quarter() {
        let second = Backoff::Exponential(Duration::from_secs(1));
        let seconds = |failures, jitter| pause(second, failures, jitter).as_secs_f64();
        assert_eq!([1, 2, 3, 13, u32::MAX].map(|failures| seconds(failures, 0.0)), [1.0, 2.0, 4.0, 3600.0, 3600.0]);
        assert_eq!(seconds(3, 1.0), 5.0);
    }

    #[test]
    fn a_first_pause_above_the_cap_and_a_fixed_one_are_kept() {
        let day = Duration::from_secs(86_400);
        assert_eq!(pause(Backoff::Exponential(day), 5, 0.0), day);
        assert_eq!(pause(Backoff::Fixed(day), 5, 0.9), day);
    }
}
