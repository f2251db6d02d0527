//! What a person can do to an instance. None of it looks at the rows, so a tool with no table can use an empty graph.

use super::Stepper;
use crate::configuration::{Alarm, Firing, Lane, Next, Reason};
use crate::graph::{ActionId, Details, StateId};
use crate::{Data, Host, News};

impl<D: Details, T: Data, H: Host<D, T>> Stepper<'_, D, T, H> {
    /// Has a parked instance try again what stopped it, with its retries renewed.
    pub fn retry(&mut self) {
        for lane in self.instance.lanes_mut() {
            if lane.parked.take().is_some()
                && let Some(Next::Work(work)) = &mut lane.next
                && let Some(attempt) = &mut work.attempt
            {
                attempt.failures = 0;
                attempt.takeovers = 0;
            }
        }
    }

    /// Has an instance that was parked by the timeout of `state` wait there again, until `due`. Nothing else runs.
    pub fn wait_again(&mut self, state: StateId, due: Option<T::Due>) {
        self.instance.turn_to_parked();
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
        self.instance.turn_to_parked();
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
        self.instance.turn_to_parked();
        if let Some(Next::Fire(firing)) = &mut self.instance.next {
            firing.left_out.push(action);
            self.instance.parked = None;
        }
    }

    /// Has an instance that is parked with a letter or a notice go on without it. Returns what came with that.
    pub fn skip_letter(&mut self) -> Option<T::Payload> {
        self.instance.turn_to_parked();
        let letter = kept(self.instance.firing()?).filter(|_| self.instance.work().is_none())?.clone();
        if self.instance.offer.take().is_none() {
            self.instance.next = None;
        }
        self.instance.parked = None;
        Some(letter)
    }

    /// Puts the instance in a leaf or a fork with no exits or entries, and abandons its transitions. Any other regions
    /// start in their initial states. Returns what came with the letters and notices that this uses up.
    pub fn move_to(&mut self, state: StateId, is_terminal: bool) -> Vec<T::Payload> {
        let mut letters: Vec<_> =
            self.instance.firings().filter_map(|firing| Some((firing.chain, kept(firing)?.clone()))).collect();
        letters.sort_by_key(|&(chain, _)| chain);
        letters.dedup_by_key(|&mut (chain, _)| chain);
        // What may have landed stays on the stack, so that a `rollback` in the new state reaches it.
        for lane in (0..=self.instance.regions.len()).rev() {
            self.instance.turn = lane;
            if let Some(mut work) = self.instance.take_work() {
                self.give_up(&mut work);
            }
        }
        let instance = &mut *self.instance;
        instance.main = Lane::resting_in(None, state);
        instance.regions.clear();
        instance.offer = None;
        instance.steps = 0;
        instance.by_timer = false;
        instance.timers.clear();
        instance.next = (!is_terminal).then_some(Next::TakeUp);
        self.tell(News::Entered);
        if is_terminal {
            self.end();
        }
        letters.into_iter().map(|(_, letter)| letter).collect()
    }
}

fn kept<Payload>(firing: &Firing<Payload>) -> Option<&Payload> {
    match &firing.reason {
        Reason::Event { payload, is_kept: true, .. } | Reason::Notice { payload, .. } => Some(payload),
        _ => None,
    }
}
