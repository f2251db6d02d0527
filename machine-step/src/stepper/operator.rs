//! What a person can do to an instance. None of it looks at the rows, so a tool with no table can use an empty graph.

use super::Stepper;
use crate::configuration::{Alarm, Next, Reason};
use crate::graph::{ActionId, Details, StateId};
use crate::{Data, Host, News};

impl<D: Details, T: Data, H: Host<D, T>> Stepper<'_, D, T, H> {
    /// Has a parked instance try again what stopped it, with its retries renewed.
    pub fn retry(&mut self) {
        if self.instance.parked.take().is_none() {
            return;
        }
        let Some(mut work) = self.instance.take_work() else { return };
        if let Some(attempt) = &mut work.attempt {
            attempt.failures = 0;
            attempt.takeovers = 0;
        }
        self.instance.next = Some(Next::Work(work));
    }

    /// Has an instance that was parked by the timeout of `state` wait there again, until `due`. Nothing else runs.
    pub fn wait_again(&mut self, state: StateId, due: Option<T::Due>) {
        self.instance.parked = None;
        let timers = &mut self.instance.timers;
        let Some(position) = timers.iter().position(|timer| timer.alarm == Alarm::Timeout(state)) else { return };
        match due {
            Some(due) => {
                timers[position].due = due;
                timers[position].spent = false;
            }
            None => drop(timers.remove(position)),
        }
    }

    /// Has an instance that is parked in mid-transition go on without its next task. Returns the action left out.
    pub fn skip_task(&mut self) -> Option<ActionId> {
        let mut work = self.instance.take_work()?;
        let attempt = work.attempt.take();
        match attempt.as_ref().and_then(|attempt| attempt.undoes) {
            Some(effect) => drop(self.drop_effect(&mut work, effect)),
            None => drop(work.finish_task()),
        }
        self.instance.next = Some(Next::Work(work));
        self.instance.parked = None;
        attempt.map(|attempt| attempt.action)
    }

    /// Has an instance whose row failed take it up again without `action`.
    pub fn skip_action(&mut self, action: ActionId) {
        if let Some(Next::Fire(firing)) = &mut self.instance.next {
            firing.left_out.push(action);
            self.instance.parked = None;
        }
    }

    /// Has an instance that is parked with a letter go on without it. Returns what came with the letter.
    pub fn skip_letter(&mut self) -> Option<T::Payload> {
        let letter = self.kept_letter().filter(|_| self.instance.work().is_none())?;
        self.instance.next = None;
        self.instance.parked = None;
        Some(letter)
    }

    /// Puts the instance in a leaf with no exits or entries, and abandons its transition. Returns what came with a
    /// letter that this uses up.
    pub fn move_to(&mut self, state: StateId, is_terminal: bool) -> Option<T::Payload> {
        let letter = self.kept_letter();
        // What may have landed stays on the stack, so that a `rollback` in the new state reaches it.
        if let Some(mut work) = self.instance.take_work() {
            self.give_up(&mut work);
        }
        let instance = &mut *self.instance;
        instance.state = state;
        instance.parked = None;
        instance.steps = 0;
        instance.by_timer = false;
        instance.timers.clear();
        instance.next = (!is_terminal).then_some(Next::TakeUp);
        self.tell(News::Entered);
        if is_terminal {
            self.end();
        }
        letter
    }

    fn kept_letter(&self) -> Option<T::Payload> {
        match &self.instance.firing()?.reason {
            Reason::Event { payload, is_kept: true, .. } => Some(payload.clone()),
            _ => None,
        }
    }
}
