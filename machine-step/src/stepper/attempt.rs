//! Which action or undo runs next, and what follows when it completes.

use std::collections::VecDeque;

use super::Stepper;
use crate::configuration::{Attempt, Effect, Key, Next, Task, Work};
use crate::graph::{ActionId, Details};
use crate::{Data, Host, News, Obstacle};

const MAX_EFFECTS: usize = 1000;
const MAX_TAKEOVERS: u32 = 20;

impl<D: Details, T: Data, H: Host<D, T>> Stepper<'_, D, T, H> {
    /// Passes over the tasks that need no action, and begins or goes on with the first that does.
    pub(super) fn next_attempt(&mut self, work: &mut Work<T>) -> Result<Option<ActionId>, Obstacle> {
        while let Some(task) = work.tasks.front() {
            if work.attempt.is_none() {
                work.attempt = self.first_attempt(task, &work.tasks)?;
            }
            if let Some(attempt) = &work.attempt {
                return Ok(Some(attempt.action));
            }
            work.finish_task();
        }
        Ok(None)
    }

    /// `None` if the task, which is the first of `tasks`, is done without one.
    fn first_attempt(&mut self, task: &Task<T>, tasks: &VecDeque<Task<T>>) -> Result<Option<Attempt>, Obstacle> {
        let effects = &self.instance.effects;
        Ok(match *task {
            Task::Act { undo: Some(_), .. } if self.is_durable() && effects.len() >= MAX_EFFECTS => {
                return Err(Obstacle::Effects(MAX_EFFECTS));
            }
            Task::Act { action, undo: Some(_), .. } => Some(self.attempt_with(action, None)),
            Task::Act { action, ref arguments, undo: None } => {
                let doubted = self.doubted_key(action, arguments)?;
                Some(self.attempt_with(action, doubted))
            }
            Task::Undo(undo) => match effects.iter().rposition(|effect| effect.undo == undo) {
                Some(position) => Some(self.undo_attempt(position)),
                // A plain machine does not know what is in effect.
                None if !self.is_durable() => Some(self.attempt_with(undo, None)),
                None => {
                    self.tell(News::NothingToUndo(undo));
                    None
                }
            },
            Task::Rollback(first_key) => {
                let newest = effects.len().checked_sub(1).filter(|&newest| effects[newest].key >= first_key);
                newest.map(|position| self.undo_attempt(position))
            }
            Task::Settle => {
                self.instance.effects.clear();
                self.settle_doubts(tasks);
                self.tell(News::Settled);
                None
            }
            Task::Skipped => None,
        })
    }

    /// `doubted` is the key of an earlier call that this one repeats.
    fn attempt_with(&mut self, action: ActionId, doubted: Option<Key>) -> Attempt {
        let key = doubted.unwrap_or_else(|| self.instance.new_key());
        Attempt { action, key, in_doubt: doubted.is_some(), ..Attempt::default() }
    }

    fn undo_attempt(&mut self, position: usize) -> Attempt {
        let Effect { undo, key, undo_in_doubt, .. } = self.instance.effects[position];
        Attempt { undoes: Some(key), ..self.attempt_with(undo, undo_in_doubt) }
    }

    /// Answers [`Question::Action`](super::Question::Action): the attempt completed. Says whether its changes to the
    /// context are kept.
    pub fn complete(&mut self) -> bool {
        let Some(mut work) = self.instance.take_work() else { return false };
        self.tell(News::Completed(&work));
        let keeps_context = work.attempt.take().is_some_and(|attempt| match attempt.undoes {
            Some(key) => self.drop_effect(&mut work, key).is_some_and(|effect| !effect.in_doubt),
            None => {
                self.instance.doubts.retain(|doubt| doubt.key != attempt.key);
                if let Some(Task::Act { action, arguments, undo: Some(undo) }) = work.finish_task() {
                    let key = attempt.key;
                    let effect = Effect { action, undo, arguments, key, in_doubt: false, undo_in_doubt: None };
                    self.instance.effects.push(effect);
                }
                true
            }
        });
        self.instance.next = Some(Next::Work(work));
        keeps_context
    }

    /// The effect has been undone, or an operator says that it need not be.
    pub(super) fn drop_effect(&mut self, work: &mut Work<T>, key: Key) -> Option<Effect<T>> {
        if matches!(work.tasks.front(), Some(Task::Undo(_))) {
            work.finish_task();
        }
        let position = self.instance.effects.iter().rposition(|effect| effect.key == key)?;
        Some(self.instance.effects.remove(position))
    }

    /// The engine that made the attempt is gone, and may have done any part of it.
    pub fn take_over(&mut self) {
        let Some(mut work) = self.instance.take_work() else { return };
        self.tell(News::TakenOver(&work));
        let exhausted = work.attempt.as_mut().and_then(|attempt| {
            attempt.in_doubt = true;
            attempt.takeovers = attempt.takeovers.saturating_add(1);
            (attempt.takeovers >= MAX_TAKEOVERS).then_some(attempt.action)
        });
        self.instance.next = Some(Next::Work(work));
        if let Some(action) = exhausted {
            self.park_for(Obstacle::Takeovers(action, MAX_TAKEOVERS));
        }
    }
}
