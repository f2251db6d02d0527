//! Starting, following, firing and cancelling timers.

use std::time::Duration;

use super::Stepper;
use crate::configuration::{Alarm, Firing, Next, Reason, RunningTimer};
use crate::graph::{Border, Details, StateId};
use crate::{Data, Host, Obstacle};

/// A deadline that is set to the present is late by less than this, and is a loop, not a backlog.
const BACKLOG: Duration = Duration::from_secs(1);

impl<D: Details, T: Data, H: Host<D, T>> Stepper<'_, D, T, H> {
    /// Fires a timer, or a timeout that the instance [admits](crate::Configuration::admits_timeout).
    pub fn fire_alarm(&mut self, alarm: Alarm) {
        if !self.instance.timers.iter().any(|timer| timer.alarm == alarm) {
            return;
        }
        match alarm {
            Alarm::Timer(timer) => self.offer(Reason::Timer(timer)),
            Alarm::Timeout(state) => {
                self.set_spent(alarm, true);
                // A deployment may remove a timeout without making a new version.
                if self.owner(alarm).is_some() {
                    self.instance.turn = self.instance.lane_of(self.graph, state);
                    self.park_for(Obstacle::StateTimedOut(state));
                }
            }
        }
    }

    pub(super) fn set_spent(&mut self, alarm: Alarm, spent: bool) {
        self.instance.timers.iter_mut().filter(|timer| timer.alarm == alarm).for_each(|timer| timer.spent = spent);
    }

    /// The alarms of the active states: lane by lane, and in each from the inside out.
    fn alarms(&self) -> Vec<Alarm> {
        let graph = self.graph;
        let states = self.instance.lanes().flat_map(|lane| graph.in_lane(lane.state));
        let of_state = |id: StateId| {
            let state = &graph.states[id];
            state.timers.iter().map(|&timer| Alarm::Timer(timer)).chain(state.timeout.map(|_| Alarm::Timeout(id)))
        };
        states.flat_map(of_state).collect()
    }

    /// The state whose entry starts the alarm, if the graph has it.
    fn owner(&self, alarm: Alarm) -> Option<StateId> {
        match alarm {
            Alarm::Timer(timer) => self.graph.timers.get(timer).map(|timer| timer.state),
            Alarm::Timeout(state) => self.graph.states.get(state)?.timeout.map(|_| state),
        }
    }

    fn follows_context(&self, alarm: Alarm) -> bool {
        matches!(alarm, Alarm::Timer(timer) if self.graph.timers.get(timer).is_some_and(|timer| timer.follows_context))
    }

    fn is_of_active_state(&self, alarm: Alarm) -> bool {
        self.owner(alarm).is_some_and(|owner| self.instance.is_in(self.graph, owner))
    }

    /// Cancels the timers of the states that are being `left`, and of any that is not active. A deadline that has fired
    /// is remembered, in case the instance comes straight back to it.
    pub(super) fn cancel_timers(&mut self, left: Option<Border>) {
        let mut timers = std::mem::take(&mut self.instance.timers);
        timers.retain(|timer| {
            let is_left =
                left.zip(self.owner(timer.alarm)).is_some_and(|(left, owner)| self.graph.is_inside(owner, left));
            (self.is_of_active_state(timer.alarm) && !is_left) || (timer.spent && self.follows_context(timer.alarm))
        });
        self.instance.timers = timers;
    }

    /// Some timers fire while work is in flight. One that cannot be worked out is tried again on coming to rest.
    pub(super) fn keep_timers_current(&mut self) {
        let _ = self.follow_context().and_then(|_| self.start_timers());
    }

    pub(crate) fn start_timers(&mut self) -> Result<(), T::Cause> {
        for alarm in self.alarms() {
            if !self.instance.timers.iter().any(|timer| timer.alarm == alarm)
                && let Some(due) = self.host.deadline(alarm)?
            {
                self.instance.timers.push(RunningTimer { alarm, due, spent: false });
            }
        }
        Ok(())
    }

    /// Timers are held while work is in flight, so reading `at(..)` again on coming to rest is as good as at each commit.
    pub(super) fn rest(&mut self) {
        self.instance.steps = 0;
        let by_timer = std::mem::take(&mut self.instance.by_timer);
        if self.graph.is_terminal(self.instance.state) {
            self.instance.overdue = 0;
            return;
        }
        match self.follow_context().and_then(|is_catching_up| self.start_timers().map(|()| is_catching_up)) {
            Err(cause) => {
                self.instance.next = Some(Next::Rest);
                self.park(cause);
            }
            Ok(is_catching_up) if by_timer && self.has_due_timer() => self.count_overdue(is_catching_up),
            Ok(_) => self.wait(),
        }
    }

    /// Says whether a deadline that has fired has moved on, and is still well in the past.
    fn follow_context(&mut self) -> Result<bool, T::Cause> {
        let mut is_catching_up = false;
        for alarm in self.alarms() {
            let is_firing =
                |firing: &Firing<_>| matches!(firing.reason, Reason::Timer(timer) if alarm == Alarm::Timer(timer));
            if !self.follows_context(alarm) || self.instance.firings().any(is_firing) {
                continue;
            }
            let due = self.host.deadline(alarm)?;
            let position = self.instance.timers.iter().position(|timer| timer.alarm == alarm);
            if position.map(|position| &self.instance.timers[position].due) == due.as_ref() {
                continue;
            }
            let old = position.map(|position| self.instance.timers.remove(position));
            let Some(due) = due else { continue };
            let was_late = old.filter(|old| old.spent).and_then(|old| self.host.lateness(&old.due));
            is_catching_up |= was_late.zip(self.host.lateness(&due)).is_some_and(|(was, is)| BACKLOG <= is && is < was);
            self.instance.timers.push(RunningTimer { alarm, due, spent: false });
        }
        Ok(is_catching_up)
    }

    fn has_due_timer(&self) -> bool {
        self.instance.timers.iter().any(|timer| !timer.spent && self.host.lateness(&timer.due).is_some())
    }

    /// A timer that leads back to itself and is due at once is a loop, though each turn is a chain of its own.
    fn count_overdue(&mut self, is_catching_up: bool) {
        let limit = self.host.step_limit();
        self.instance.overdue = self.instance.overdue.saturating_add(u32::from(!is_catching_up));
        if self.instance.overdue >= limit {
            self.instance.overdue = 0;
            self.park_for(Obstacle::Timers(limit));
        }
    }

    /// The instance now really waits, so the deadlines of the states that it has left are forgotten.
    fn wait(&mut self) {
        self.instance.overdue = 0;
        let mut timers = std::mem::take(&mut self.instance.timers);
        timers.retain(|timer| !timer.spent || self.is_of_active_state(timer.alarm));
        let spent_deadline = timers.iter().find(|timer| self.follows_context(timer.alarm)).map(|timer| timer.alarm);
        self.instance.timers = timers;
        if let Some(Alarm::Timer(timer)) = spent_deadline
            && !self.has_way_on()
            && self.graph.states.iter().any(|state| state.terminal)
        {
            self.instance.turn = self.instance.lane_of(self.graph, self.graph.timers[timer].state);
            self.park_at(Reason::Timer(timer).into(), self.host.cause(Obstacle::SpentDeadline));
        }
    }
}
