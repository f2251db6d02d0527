//! Which action or undo runs next, and what follows when it completes.

use super::Stepper;
use crate::configuration::{Attempt, Effect, Key, Next, Task, Work};
use crate::graph::{ActionId, Details, Nature};
use crate::{Data, Host, News, Obstacle};

const MAX_EFFECTS: usize = 1000;
const MAX_TAKEOVERS: u32 = 20;

impl<D: Details, T: Data, H: Host<D, T>> Stepper<'_, D, T, H> {
    /// Passes over the tasks that need no action, and begins or goes on with the first that does.
    pub(super) fn next_attempt(&mut self, work: &mut Work<T>) -> Result<Option<ActionId>, Obstacle> {
        while let Some(task) = work.tasks.front() {
            if work.attempt.is_none() {
                work.attempt = self.first_attempt(task, work)?;
            }
            if let Some(attempt) = &work.attempt {
                return Ok(Some(attempt.action));
            }
            work.finish_task();
        }
        Ok(None)
    }

    /// `None` if the task, which is the work's first, is done without one.
    fn first_attempt(&mut self, task: &Task<T>, work: &Work<T>) -> Result<Option<Attempt>, Obstacle> {
        let (graph, home, effects) = (self.graph, work.scope.home, &self.instance.effects);
        Ok(match *task {
            Task::Act { undo: Some(_), .. } if self.is_durable() && effects.len() >= MAX_EFFECTS => {
                return Err(Obstacle::Effects(MAX_EFFECTS));
            }
            Task::Act { action, undo: Some(_), .. } => Some(self.attempt_with(action, None)),
            Task::Act { action, ref arguments, undo: None } => {
                let doubted = self.doubted_key(action, arguments)?;
                Some(self.attempt_with(action, doubted))
            }
            Task::Undo(undo) => match self.newest_effect(|effect| effect.undo == undo) {
                Some(position) => Some(self.undo_attempt(position)),
                // A plain machine does not know what is in effect.
                None if !self.is_durable() => Some(self.attempt_with(undo, None)),
                None => {
                    self.tell(News::NothingToUndo(undo));
                    None
                }
            },
            Task::Rollback(0) => {
                self.newest_effect(|effect| graph.covers(home, effect.region)).map(|effect| self.undo_attempt(effect))
            }
            Task::Rollback(first_key) => {
                // Since the row began, nothing else can have run in its own region or around it.
                let region = self.instance.region;
                let own = self.newest_effect(|effect| effect.key >= first_key && graph.covers(effect.region, region));
                own.map(|position| self.undo_attempt(position))
            }
            Task::Settle => {
                self.instance.effects.retain(|effect| !graph.covers(home, effect.region));
                self.settle_doubts(work);
                self.tell(News::Settled(home));
                None
            }
            Task::Cancel(child) => {
                self.tell(News::CancelsChildren(child));
                None
            }
            Task::Skipped => None,
        })
    }

    /// The position of the newest effect that `fits`, and that no other lane is undoing.
    fn newest_effect(&self, fits: impl Fn(&Effect<T>) -> bool) -> Option<usize> {
        let undone = self.instance.lanes().filter_map(|lane| lane.attempt()?.undoes);
        self.instance.effects.iter().rposition(|effect| fits(effect) && !undone.clone().any(|key| key == effect.key))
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
                    let (key, region) = (attempt.key, work.scope.home);
                    let effect = Effect { action, undo, arguments, key, in_doubt: false, undo_in_doubt: None, region };
                    self.instance.effects.push(effect);
                }
                true
            }
        });
        self.instance.next = Some(Next::Work(work));
        keeps_context
    }

    /// Answers [`Question::Action`](super::Question::Action): the attempt did nothing, and spends no retry. Says
    /// whether another follows, which it does unless the row is being cut.
    pub fn put_off(&mut self) -> bool {
        let Some(mut work) = self.instance.take_work() else { return false };
        let goes_on = work.cutting().is_none();
        if goes_on {
            self.tell(News::PutOff(&work));
        } else {
            self.cut_short(&mut work);
        }
        self.instance.next = Some(Next::Work(work));
        goes_on
    }

    /// Answers [`Question::Action`](super::Question::Action): the attempt panicked inline, or broke a rule of the table.
    /// That is no failure of its row, so nothing is undone and no edge is taken. The lane parks at this very call.
    pub fn fault(&mut self, cause: T::Cause) {
        if let Some(Next::Work(work)) = &mut self.instance.next
            && let Some(attempt) = &mut work.attempt
        {
            attempt.in_doubt |= self.graph.nature(attempt.action) == Nature::Ordinary;
        }
        self.park(cause);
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
            attempt.in_doubt |= self.graph.nature(attempt.action) == Nature::Ordinary;
            attempt.takeovers = attempt.takeovers.saturating_add(1);
            (attempt.takeovers >= MAX_TAKEOVERS).then_some(attempt.action)
        });
        let is_cut = work.cutting().is_some();
        self.instance.next = Some(Next::Work(work));
        if let Some(action) = exhausted.filter(|_| !is_cut) {
            self.park_for(Obstacle::Takeovers(action, MAX_TAKEOVERS));
        }
    }
}
