//! Starting, following, firing and cancelling timers.

use std::time::Duration;

use super::Stepper;
use crate::configuration::{Alarm, Next, Reason, RunningTimer};
use crate::graph::{Details, StateId};
use crate::{Data, Host, Obstacle};

/// A deadline that is set to the present is late by less than this, and is a loop, not a backlog.
const BACKLOG: Duration = Duration::from_secs(1);

impl<'a, D: Details, T: Data, H: Host<D, T>> Stepper<'a, D, T, H> {
    /// Fires a timer or timeout of an instance that rests.
    pub fn fire_alarm(&mut self, alarm: Alarm) {
        let Some(timer) = self.instance.timers.iter_mut().find(|timer| timer.alarm == alarm) else { return };
        timer.spent = true;
        match alarm {
            Alarm::Timer(timer) => {
                self.instance.next = Some(Next::Fire(Reason::Timer(timer).into()));
                self.instance.by_timer = true;
            }
            // A deployment may remove a timeout without making a new version.
            Alarm::Timeout(state) if self.owner(alarm).is_some() => self.park_for(Obstacle::StateTimedOut(state)),
            Alarm::Timeout(_) => {}
        }
    }

    /// The alarms of the instance's state and its parents, from the inside out.
    fn alarms(&self) -> impl Iterator<Item = Alarm> + use<'a, D, T, H> {
        let graph = self.graph;
        graph.ancestry(self.instance.state).flat_map(move |id| {
            let state = &graph.states[id];
            state.timers.iter().map(|&timer| Alarm::Timer(timer)).chain(state.timeout.map(|_| Alarm::Timeout(id)))
        })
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

    fn belongs_to(&self, alarm: Alarm, state: Option<StateId>) -> bool {
        let owner = self.owner(alarm);
        state.is_some_and(|state| self.graph.ancestry(state).any(|outer| Some(outer) == owner))
    }

    /// Cancels the timers of every state but `within` and its parents. A deadline that has fired is remembered, in
    /// case the instance comes straight back to it.
    pub(super) fn cancel_timers_outside(&mut self, within: Option<StateId>) {
        let mut timers = std::mem::take(&mut self.instance.timers);
        timers
            .retain(|timer| self.belongs_to(timer.alarm, within) || (timer.spent && self.follows_context(timer.alarm)));
        self.instance.timers = timers;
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
            if !self.follows_context(alarm) {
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
        timers.retain(|timer| !timer.spent || self.belongs_to(timer.alarm, Some(self.instance.state)));
        let spent_deadline = timers.iter().find(|timer| self.follows_context(timer.alarm)).map(|timer| timer.alarm);
        self.instance.timers = timers;
        if let Some(Alarm::Timer(timer)) = spent_deadline
            && !self.has_way_on()
            && self.graph.states.iter().any(|state| state.terminal)
        {
            self.park_at(Reason::Timer(timer).into(), self.host.cause(Obstacle::SpentDeadline));
        }
    }
}
