//! A transition's list of tasks, and its arrival.

use std::collections::VecDeque;

use super::Stepper;
use crate::configuration::{Arrival, Firing, Next, Reason, Task, Work};
use crate::graph::{Call, Callee, Details, Failure, Row, RowId, Trigger, trigger_after};
use crate::{Data, Host, News, Obstacle};

impl<'a, D: Details, T: Data, H: Host<D, T>> Stepper<'a, D, T, H> {
    pub(super) fn begin_creation(&mut self, firing: Firing<T::Payload>) {
        let arrival = Arrival { target: Some(self.graph.initial), within: None, auto_event: None };
        self.begin(self.work(firing, None, arrival));
    }

    pub(super) fn begin_row(&mut self, firing: Firing<T::Payload>, row: RowId) {
        self.begin(self.row_work(firing, row));
    }

    fn begin(&mut self, mut work: Work<T>) {
        let is_same = |(row, earlier)| self.host.stands_in_for(row, earlier);
        work.firing
            .progress
            .take_if(|progress| progress.row != work.row && !work.row.zip(progress.row).is_some_and(is_same));
        let calls = self.calls_of(&work).unwrap_or_default();
        let done = work.firing.progress.as_ref().map_or(&[][..], |progress| &progress.done);
        match self.tasks(calls, done, &work.firing) {
            Ok(tasks) => work.tasks = tasks,
            Err(fault) => return self.cannot_begin(work.firing, fault),
        }
        if work.row.is_some() {
            self.tell(News::Started(&work));
        }
        self.instance.next = Some(Next::Work(Box::new(work)));
    }

    /// The calls that the work began with, unless the graph no longer has its row.
    pub(super) fn calls_of(&self, work: &Work<T>) -> Option<&'a [Call<D>]> {
        match work.row {
            Some(row) => self.graph.rows.get(row).map(|row| row.calls.as_slice()),
            None => Some(&self.graph.start),
        }
    }

    fn work(&self, firing: Firing<T::Payload>, row: Option<RowId>, arrival: Arrival) -> Work<T> {
        Work {
            firing,
            row,
            tasks: VecDeque::new(),
            completed: 0,
            first_key: self.instance.last_key.saturating_add(1),
            attempt: None,
            failure: None,
            arrival: Some(arrival),
        }
    }

    pub(super) fn row_work(&self, firing: Firing<T::Payload>, row: RowId) -> Work<T> {
        let Row { target, within, auto_event, .. } = self.graph.rows[row];
        self.work(firing, Some(row), Arrival { target, within, auto_event })
    }

    /// Replaces what is left of the work with the way to a failure state.
    pub(super) fn divert(&mut self, work: &mut Work<T>, edge: &Failure<D>) -> Result<(), T::Cause> {
        let route = edge.route(work.completed);
        work.tasks = self.tasks(&route.calls, &[], &work.firing)?;
        work.arrival = Some(Arrival { target: Some(edge.target), within: route.within, auto_event: edge.auto_event });
        Ok(())
    }

    /// A task for each call, so that the number that have completed tells how far the row has come.
    fn tasks(
        &mut self,
        calls: &[Call<D>],
        done: &[usize],
        firing: &Firing<T::Payload>,
    ) -> Result<VecDeque<Task<T>>, T::Cause> {
        let mut tasks = VecDeque::with_capacity(calls.len());
        for (position, call) in calls.iter().enumerate() {
            tasks.push_back(match call.callee {
                _ if done.binary_search(&position).is_ok() => Task::Skipped,
                Callee::Rollback => Task::Rollback(0),
                Callee::Settle => Task::Settle,
                Callee::Action(action) if firing.left_out.contains(&action) => Task::Skipped,
                Callee::Action(action) if self.graph.actions[action].is_undo => Task::Undo(action),
                Callee::Action(action) => {
                    let arguments = self.host.arguments(call, firing.reason.payload())?;
                    Task::Act { action, arguments, undo: self.graph.actions[action].undo }
                }
            });
        }
        Ok(tasks)
    }

    pub(super) fn finish(&mut self, work: Work<T>) {
        let Some(Arrival { target, within, auto_event }) = work.arrival else { return self.abandon(work) };
        self.tell(News::Arrived(&work));
        if let Some(target) = target {
            self.cancel_timers_outside(within);
            self.instance.state = target;
            self.tell(News::Entered);
            if !self.start_state() {
                return;
            }
        }
        match trigger_after(target, auto_event) {
            Some(Trigger::Event(event)) => self.instance.next = Some(Next::Fire(Reason::AutoEvent(event).into())),
            Some(_) => self.fire_arrival(|_| true),
            None => {}
        }
    }

    /// A triggerless row that stays is an entry action in all but name, and a move from outside runs none of those.
    pub(super) fn take_up_state(&mut self) {
        self.cancel_timers_outside(Some(self.instance.state));
        if self.start_state() {
            self.fire_arrival(|row| row.target.is_some());
        }
    }

    pub(super) fn fire_arrival(&mut self, counts: impl Fn(&Row<D>) -> bool) {
        let group = self.graph.group(self.instance.state, Trigger::Arrival);
        if group.is_some_and(|group| self.graph.rows_of(group).iter().any(counts)) {
            self.instance.next = Some(Next::Fire(Reason::Arrival.into()));
        }
    }

    /// Starts the timers of the state that the instance is now in, or finishes there. Says whether the graph has it.
    fn start_state(&mut self) -> bool {
        let state = self.instance.state;
        if state >= self.graph.states.len() {
            self.instance.next = Some(Next::TakeUp);
            self.park_for(Obstacle::UnknownState(state));
            return false;
        }
        if self.graph.is_terminal(state) {
            self.end();
        } else {
            // Parking here would lose the automatic step that follows. The timers are tried again on coming to rest.
            let _ = self.start_timers();
        }
        true
    }

    pub(super) fn end(&mut self) {
        self.instance.timers.clear();
        self.instance.effects.clear();
        self.instance.doubts.clear();
        self.tell(News::Finished);
    }
}
