//! The one function that says what an instance does next.

mod arrival;
mod attempt;
mod choice;
mod cutting;
mod doubt;
mod failure;
mod offer;
mod operator;
mod passage;
mod timers;
mod transition;

pub use failure::{Mishap, standing_effects};

use crate::configuration::{Configuration, Duty, Next, Notice, Reason};
use crate::graph::{ActionId, ChildId, Details, EventId, Graph, Kind, Nature, RowId, Trigger};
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
    /// [`fail_attempt`](Stepper::fail_attempt), [`fail_action`](Stepper::fail_action) or
    /// [`put_off`](Stepper::put_off), and for an inline one with `complete` or [`fault`](Stepper::fault).
    ///
    /// In a durable machine, all else that could be done has been, unless the action is inline. The host may then give
    /// the [turn](Configuration::turn) to any lane that [is acting](crate::configuration::Lane::is_acting) and answer
    /// for that, or fire what the instance [admits](Configuration::admission).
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
        let mut has_stepped = false;
        loop {
            if let Some(row) = self.pursue_offer() {
                return Question::Guard(row);
            }
            let Some((lane, duty)) = self.instance.duty(self.graph) else { return self.stand() };
            self.instance.turn = lane;
            match duty {
                Duty::GoOn => {
                    if let Some(question) = self.go_on() {
                        return question;
                    }
                }
                Duty::BeginQueued => self.begin_queued(),
                _ if has_stepped => return Question::Between,
                Duty::Fire => self.fire_pending(),
                Duty::Wake => {
                    self.instance.is_woken = false;
                    self.fire(self.instance.new_firing(Reason::Arrival));
                }
                Duty::Announce(trigger) => {
                    self.instance.announced.push(trigger);
                    let reason =
                        if let Trigger::AllEnded(child) = trigger { Reason::AllEnded(child) } else { Reason::Done };
                    self.fire(self.instance.new_firing(reason));
                }
            }
            has_stepped = true;
        }
    }

    /// Takes the next step of what the lane has begun.
    fn go_on(&mut self) -> Option<Question> {
        match self.instance.next.take()? {
            Next::Rest => {}
            Next::TakeUp => self.take_up_state(),
            Next::Fire(firing) => self.fire(firing),
            next @ Next::Choose { row, .. } => {
                self.instance.next = Some(next);
                return Some(Question::Guard(row));
            }
            Next::Work(mut work) => {
                if work.cutting().is_some() {
                    self.cut_short(&mut work);
                }
                if let Err(fault) = self.take_detour(&mut work) {
                    self.instance.next = Some(Next::Work(work));
                    self.park(fault);
                    return None;
                }
                match self.next_attempt(&mut work) {
                    Ok(None) => self.finish(*work),
                    Ok(Some(action)) => {
                        self.instance.next = Some(Next::Work(work));
                        let is_answered_now = !self.is_durable() || self.graph.nature(action) == Nature::Inline;
                        return is_answered_now.then_some(Question::Action(action));
                    }
                    Err(obstacle) => {
                        self.instance.next = Some(Next::Work(work));
                        self.park_for(obstacle);
                    }
                }
            }
        }
        None
    }

    /// Fires what the lane has pending, or else the oldest of what was cut in it.
    fn fire_pending(&mut self) {
        match self.instance.next.take() {
            Some(Next::Fire(firing)) => self.fire(firing),
            _ => self.fire_set_aside(),
        }
    }

    /// No lane can do any more by itself.
    fn stand(&mut self) -> Question {
        let acting = self.instance.lanes().position(|lane| lane.is_acting());
        if let Some(lane) = acting.filter(|_| self.is_durable()) {
            self.instance.turn = lane;
            if !self.graph.is_simple() {
                self.keep_timers_current();
            }
            if let Some(attempt) = self.instance.attempt() {
                return Question::Action(attempt.action);
            }
        }
        if self.instance.cause().is_none() {
            self.instance.turn = 0;
            self.rest();
        }
        self.instance.turn_to_parked();
        if self.instance.parked.is_some() { Question::Parked } else { Question::Rests }
    }

    /// Fires an event at an instance that is not parked. If its row fails, the caller is told.
    pub fn fire_event(&mut self, event: EventId, payload: T::Payload) {
        self.offer(Reason::Event { event, payload, is_kept: false });
    }

    /// Fires a letter's event likewise. Only a decision uses it up: a row that is taken, no row, a guard that refuses,
    /// a failure state or a permanent failure. After anything else the instance parks and keeps it.
    pub fn fire_letter(&mut self, event: EventId, payload: T::Payload) {
        self.offer(Reason::Event { event, payload, is_kept: true });
    }

    /// Fires a child's notice at an instance that [hears](Configuration::hears) it.
    pub fn fire_notice(&mut self, child: ChildId, notice: Notice, payload: T::Payload) {
        self.offer(Reason::Notice { child, notice, payload });
    }

    /// The attempt that is about to [`complete`](Self::complete) has spawned this many children.
    pub fn spawned(&mut self, child: ChildId, count: u64) {
        self.instance.set_live_children(child, self.instance.live_children(child).saturating_add(count));
        self.forget_announcements();
    }

    /// Fires the triggerless rows of a plain machine that rests, as its `resume` does.
    pub fn resume(&mut self) {
        for lane in (0..=self.instance.regions.len()).rev() {
            self.instance.turn = lane;
            self.instance.announced.clear();
            self.instance.waiting.clear();
            self.fire_arrival(|_| true);
        }
    }

    /// Stops the lane where it is, until a person decides. The instance takes no event or timer meanwhile.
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
