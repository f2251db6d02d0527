//! What follows when an action fails: another attempt, a failure state, or the undoing of its row.

use std::collections::VecDeque;

use super::Stepper;
use crate::configuration::{Detour, Key, Next, Progress, Reason, Task, Work};
use crate::graph::{Call, Callee, Details, Graph, Nature};
use crate::{Data, Host, News};

const DEFAULT_UNDO_RETRIES: u32 = 3;

/// How an attempt failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mishap {
    /// It did nothing, and is not worth repeating. Every failure in a plain machine is of this kind.
    Permanent,
    /// It may have taken effect, if its action is an [ordinary](Nature::Ordinary) one.
    InDoubt,
    /// It ran past its timeout, and may have taken effect.
    TimedOut,
}

/// The positions of those `calls` whose effects still stand once all have completed, oldest first. If their row then
/// fails, these are what it undoes.
#[must_use]
pub fn standing_effects<D: Details>(graph: &Graph<D>, calls: &[Call<D>]) -> Vec<usize> {
    standing_among(graph, calls.iter().enumerate())
}

fn standing_among<'a, D: Details + 'a>(
    graph: &Graph<D>,
    calls: impl Iterator<Item = (usize, &'a Call<D>)>,
) -> Vec<usize> {
    let mut standing = Vec::new();
    for (position, call) in calls {
        let Callee::Action(action) = call.callee else {
            if matches!(call.callee, Callee::Rollback | Callee::Settle) {
                standing.clear();
            }
            continue;
        };
        if let Some(undo) = graph.actions[action].undo {
            standing.push((position, undo));
        } else if let Some(ended) = standing.iter().rposition(|&(_, undo)| undo == action) {
            standing.remove(ended);
        }
    }
    standing.into_iter().map(|(position, _)| position).collect()
}

impl<D: Details, T: Data, H: Host<D, T>> Stepper<'_, D, T, H> {
    /// Answers [`Question::Action`](super::Question::Action): the attempt failed. Says whether another follows.
    pub fn fail_attempt(&mut self, cause: T::Cause, mishap: Mishap) -> bool {
        let has_retry = self.instance.attempt().is_some_and(|attempt| {
            let declared = self.graph.actions.get(attempt.action).and_then(|action| action.retries);
            attempt.failures < declared.unwrap_or(if attempt.undoes.is_some() { DEFAULT_UNDO_RETRIES } else { 0 })
        });
        let is_cut = self.instance.work().is_some_and(|work| work.cutting().is_some());
        if !has_retry || is_cut || mishap == Mishap::Permanent || !self.is_durable() {
            self.fail_action(cause, mishap);
            return false;
        }
        let Some(mut work) = self.instance.take_work() else { return false };
        self.tell(News::AttemptFailed(&work, &cause));
        self.count_failure(&mut work, mishap);
        self.instance.next = Some(Next::Work(work));
        true
    }

    /// Answers [`Question::Action`](super::Question::Action): the attempt failed, as did any that could follow it.
    pub fn fail_action(&mut self, cause: T::Cause, mishap: Mishap) {
        let Some(mut work) = self.instance.take_work() else { return };
        let mishap = if self.is_durable() { mishap } else { Mishap::Permanent };
        if work.cutting().is_some() {
            self.tell(News::AttemptFailed(&work, &cause));
            self.count_failure(&mut work, mishap);
            self.cut_short(&mut work);
            self.instance.next = Some(Next::Work(work));
            return;
        }
        self.tell(News::GaveUp(&work, &cause));
        self.count_failure(&mut work, mishap);
        let was_cleaning_up = work.failure.is_some();
        match self.fail_row(&mut work, cause, mishap) {
            Ok(()) => self.instance.next = Some(Next::Work(work)),
            // A plain machine has nobody to wait for.
            Err(_) if was_cleaning_up && !self.is_durable() => self.abandon(*work),
            Err(cause) => {
                self.instance.next = Some(Next::Work(work));
                self.park(cause);
            }
        }
    }

    /// Turns the work into the cleaning up after its failure. `Err` is the cause to park with.
    fn fail_row(&mut self, work: &mut Work<T>, cause: T::Cause, mishap: Mishap) -> Result<(), T::Cause> {
        let row = work.row.and_then(|row| self.graph.rows.get(row));
        let edge = row.and_then(|row| row.on_failure(mishap == Mishap::TimedOut));
        let is_undo = work.attempt.as_ref().is_some_and(|attempt| attempt.undoes.is_some());
        if work.failure.is_some() || (is_undo && edge.is_none() && self.is_durable()) {
            return Err(cause);
        }
        self.tell(News::RowFailed(work, &cause));
        if let Reason::Event { is_kept, .. } = &mut work.firing.reason {
            *is_kept &= mishap != Mishap::Permanent;
        }
        let doubted = self.turn_back(work, cause);
        let Some(edge) = edge else { return Ok(()) };
        if work.row.is_some_and(|row| self.graph.is_composed(row)) {
            let detour = if mishap == Mishap::TimedOut { Detour::TimedOut } else { Detour::Failed };
            self.head_for(work, edge, detour);
        } else {
            self.divert(work, edge)?;
        }
        if let Some(key) = doubted {
            work.tasks.push_front(Task::Rollback(key));
        }
        Ok(())
    }

    /// Replaces what is left of the row with the undoing of it. Returns the key of an effect that is in doubt.
    pub(super) fn turn_back(&mut self, work: &mut Work<T>, cause: T::Cause) -> Option<Key> {
        work.failure = Some(cause);
        let doubted = self.give_up(work);
        work.tasks = VecDeque::from([Task::Rollback(work.first_key)]);
        work.arrival = None;
        if self.is_durable() && !work.firing.reason.has_caller() {
            work.firing.progress = self.progress(work);
        }
        doubted
    }

    /// The calls that will have completed and not been undone, once the failed row has cleaned up.
    fn progress(&self, work: &Work<T>) -> Option<Progress> {
        let calls = self.calls_of(work)?;
        let mut done = work.firing.progress.as_ref().map(|progress| progress.done.clone()).unwrap_or_default();
        let is_left_out =
            |call: &Call<D>| matches!(call.callee, Callee::Action(action) if work.firing.left_out.contains(&action));
        let completed = calls.iter().take(work.completed).map(|listed| (self.number(listed), listed.call));
        let new: Vec<_> = completed.filter(|(number, _)| done.binary_search(number).is_err()).collect();
        let undone = standing_among(self.graph, new.iter().copied().filter(|(_, call)| !is_left_out(call)));
        done.extend(new.iter().map(|&(number, _)| number).filter(|number| !undone.contains(number)));
        done.sort_unstable();
        (!done.is_empty()).then_some(Progress { row: work.row, done })
    }

    /// Whoever fired an event is told that it failed, as is the owner of a plain machine. Any other row has nobody
    /// to tell.
    pub(super) fn abandon(&mut self, work: Work<T>) {
        self.tell(News::Abandoned(&work));
        let Some(cause) = work.failure else { return };
        if work.scope.cut.is_some() {
            self.instance.set_aside.extend(Some(work.firing).filter(|firing| !firing.reason.has_caller()));
        } else if self.is_durable() && !work.firing.reason.has_caller() {
            self.park_at(work.firing, cause);
        } else if matches!(work.firing.reason, Reason::Creation) {
            self.park(cause);
        }
    }

    fn count_failure(&self, work: &mut Work<T>, mishap: Mishap) {
        if let Some(attempt) = &mut work.attempt {
            attempt.failures = attempt.failures.saturating_add(1);
            attempt.in_doubt |= mishap != Mishap::Permanent && self.graph.nature(attempt.action) == Nature::Ordinary;
        }
    }
}
