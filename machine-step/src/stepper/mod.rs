//! The one function that says what an instance does next.

mod attempt;
mod choice;
mod doubt;
mod failure;
mod operator;
mod timers;
mod transition;

pub use failure::{Mishap, standing_effects};

use crate::configuration::{Configuration, Next, Reason};
use crate::graph::{ActionId, Details, EventId, Graph, Kind, RowId};
use crate::{Data, Host, News, Obstacle};

/// Changes a configuration by a graph.
pub struct Stepper<'a, D: Details, T: Data, H> {
    /// The version that the instance runs on.
    pub graph: &'a Graph<D>,
    /// The instance.
    pub instance: &'a mut Configuration<T>,
    /// Whoever runs it.
    pub host: &'a mut H,
}

/// Why the stepper has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// Does this row's guard hold? Answer with [`guard_holds`](Stepper::guard_holds),
    /// [`guard_rejects`](Stepper::guard_rejects) or [`guard_fails`](Stepper::guard_fails).
    Guard(RowId),
    /// How does an attempt at this action or undo end? Answer with [`complete`](Stepper::complete),
    /// [`fail_attempt`](Stepper::fail_attempt) or [`fail_action`](Stepper::fail_action).
    Action(ActionId),
    /// One transition has ended, and another follows by itself. This needs no answer.
    Between,
    /// The instance waits for an event or a timer, or has finished.
    Rests,
    /// The instance waits for [`retry`](Stepper::retry) or another decision of a person. A plain machine is parked
    /// only by the step limit in a table with rules, or for good by a start that failed.
    Parked,
}

impl<D: Details, T: Data, H: Host<D, T>> Stepper<'_, D, T, H> {
    /// Goes on until there is something to ask or to say. Asked again with no answer, it asks the same.
    pub fn advance(&mut self) -> Question {
        while self.instance.parked.is_none() {
            match self.instance.next.take() {
                None | Some(Next::Rest) => {
                    self.rest();
                    if self.instance.parked.is_none() {
                        return Question::Rests;
                    }
                }
                Some(Next::TakeUp) => self.take_up_state(),
                Some(Next::Fire(firing)) => {
                    self.fire(firing);
                    continue;
                }
                Some(next @ Next::Choose { row, .. }) => {
                    self.instance.next = Some(next);
                    return Question::Guard(row);
                }
                Some(Next::Work(mut work)) => match self.next_attempt(&mut work) {
                    Ok(None) => self.finish(*work),
                    begun => {
                        self.instance.next = Some(Next::Work(work));
                        match begun {
                            Ok(Some(action)) => return Question::Action(action),
                            Ok(None) => {}
                            Err(obstacle) => self.park_for(obstacle),
                        }
                    }
                },
            }
            if self.instance.parked.is_none() && matches!(self.instance.next, Some(Next::Fire(_))) {
                return Question::Between;
            }
        }
        Question::Parked
    }

    /// Fires an event at an instance that rests. If its row fails, the caller is told.
    pub fn fire_event(&mut self, event: EventId, payload: T::Payload) {
        self.instance.next = Some(Next::Fire(Reason::Event { event, payload, is_kept: false }.into()));
    }

    /// Fires a letter's event at an instance that rests. Only a decision uses it up: a row that is taken, no row, a
    /// guard that refuses, a failure state or a permanent failure. After anything else the instance parks and keeps it.
    pub fn fire_letter(&mut self, event: EventId, payload: T::Payload) {
        self.instance.next = Some(Next::Fire(Reason::Event { event, payload, is_kept: true }.into()));
    }

    /// Fires the triggerless rows of a plain machine that rests, as its `resume` does.
    pub fn resume(&mut self) {
        self.fire_arrival(|_| true);
    }

    /// Stops the instance where it is, until a person decides.
    pub fn park(&mut self, cause: T::Cause) {
        self.tell(News::Parked(&cause));
        self.instance.parked = Some(cause);
        self.instance.steps = 0;
        self.instance.by_timer = false;
    }

    fn park_for(&mut self, obstacle: Obstacle) {
        self.park(self.host.cause(obstacle));
    }

    fn tell(&mut self, news: News<'_, T>) {
        self.host.hear(news, self.instance);
    }

    fn is_durable(&self) -> bool {
        self.graph.kind == Kind::Durable
    }
}
