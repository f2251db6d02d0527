//! A transition's list of tasks.

use std::collections::VecDeque;

use super::Stepper;
use super::passage::{Diversion, Listed, as_listed};
use crate::configuration::{Arrival, Detour, Firing, Next, Pick, Scope, Task, Work};
use crate::graph::{Border, Callee, Details, Failure, Row, RowId, StateId};
use crate::{Data, Host, News};

impl<D: Details, T: Data, H: Host<D, T>> Stepper<'_, D, T, H> {
    pub(super) fn begin_creation(&mut self, firing: Firing<T::Payload>) {
        let initial = self.graph.initial;
        let mut work = self.work(firing, None, Arrival { target: Some(initial), within: None, auto_event: None });
        if self.graph.crosses(initial, None, initial) {
            self.instance.state = self.graph.outermost(initial);
            work.scope.entered = self.entered_by(Border::AROUND_ALL, &[initial], None);
        }
        self.begin(work);
    }

    pub(super) fn begin_pick(&mut self, Pick { firing, row, rejection, home }: Pick<T>) {
        let mut work = self.row_work(firing, row);
        work.scope.home = home;
        match rejection.zip(self.graph.group_of(row).on_reject.as_ref()) {
            Some((cause, edge)) => self.begin_rejection(work, edge, cause),
            None => {
                self.find_way_in(&mut work, row);
                self.begin(work);
            }
        }
    }

    /// Works out what a composed row enters.
    fn find_way_in(&self, work: &mut Work<T>, row: RowId) {
        let graph = self.graph;
        let Row { source, target, within, history, .. } = graph.rows[row];
        let Some(target) = target.filter(|_| graph.is_composed(row)) else { return };
        let goal = history.map_or(target, |history| history.state);
        work.scope.entered = self.entered_by(graph.border(source, within, target), &[goal], history);
        let is_in_targets_lane = |&&state: &&StateId| graph.region_of(state) == graph.region_of(target);
        if let Some(arrival) = work.arrival.as_mut().filter(|_| history.is_some()) {
            arrival.target = work.scope.entered.iter().rfind(is_in_targets_lane).copied().or(Some(target));
        }
    }

    fn begin(&mut self, mut work: Work<T>) {
        let is_same = |(row, earlier)| self.host.stands_in_for(row, earlier);
        work.firing
            .progress
            .take_if(|progress| progress.row != work.row && !work.row.zip(progress.row).is_some_and(is_same));
        let calls = self.calls_of(&work).unwrap_or_default();
        let done = work.firing.progress.as_ref().map_or(&[][..], |progress| &progress.done);
        match self.tasks(&calls, done, &work.firing) {
            Ok(tasks) => work.tasks = tasks,
            Err(fault) => return self.cannot_begin(work.firing, fault),
        }
        if work.row.is_some() {
            self.tell(News::Started(&work));
        }
        self.instance.next = Some(Next::Work(Box::new(work)));
    }

    fn begin_rejection(&mut self, mut work: Work<T>, edge: &Failure<D>, cause: T::Cause) {
        self.tell(News::Started(&work));
        self.tell(News::Rejected(&work, &cause));
        let diverted = if self.graph.edge_crosses(self.instance.state, edge) {
            self.divert_composed(&mut work, edge)
        } else {
            self.divert(&mut work, edge)
        };
        match diverted {
            Ok(()) => {
                work.failure = Some(cause);
                self.instance.next = Some(Next::Work(Box::new(work)));
            }
            Err(fault) => self.cannot_begin(work.firing, fault),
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
            scope: Scope::default(),
        }
    }

    pub(super) fn row_work(&self, firing: Firing<T::Payload>, row: RowId) -> Work<T> {
        let Row { target, within, auto_event, .. } = self.graph.rows[row];
        self.work(firing, Some(row), Arrival { target, within, auto_event })
    }

    /// Replaces what is left of the work with the way to a failure state.
    pub(super) fn divert(&mut self, work: &mut Work<T>, edge: &Failure<D>) -> Result<(), T::Cause> {
        let route = edge.route(work.completed);
        work.tasks = self.tasks(&as_listed(&route.calls), &[], &work.firing)?;
        work.arrival = Some(Arrival { target: Some(edge.target), within: route.within, auto_event: edge.auto_event });
        Ok(())
    }

    /// Stops the lanes that a composed row's way to a failure state leaves. Their exits are listed once they are quiet.
    pub(super) fn head_for(&mut self, work: &mut Work<T>, edge: &Failure<D>, detour: Detour) {
        let calls = self.calls_of(work).unwrap_or_default();
        let border = self.diverted_border(work, &calls[..work.completed.min(calls.len())], edge);
        work.tasks.clear();
        work.arrival = Some(Arrival { target: Some(edge.target), within: border.within, auto_event: edge.auto_event });
        work.scope.detour = Some(detour);
        // It keeps the wider of its two homes until then, so that nothing moves.
        let home = self.graph.home(border);
        if self.graph.covers(home, work.scope.home) {
            work.scope.home = home;
        }
        self.stop_lanes_in(work.scope.home, false);
    }

    pub(super) fn take_detour(&mut self, work: &mut Work<T>) -> Result<(), T::Cause> {
        let Some(detour) = work.scope.detour else { return Ok(()) };
        let row = work.row.and_then(|row| self.graph.rows.get(row));
        if let Some(edge) = row.and_then(|row| row.on_failure(detour == Detour::TimedOut)) {
            self.divert_composed(work, edge)?;
        } else {
            work.tasks = VecDeque::from([Task::Rollback(work.first_key)]);
            work.arrival = None;
        }
        work.scope.detour = None;
        Ok(())
    }

    fn divert_composed(&mut self, work: &mut Work<T>, edge: &Failure<D>) -> Result<(), T::Cause> {
        let Diversion { border, entered, calls } = self.diversion(work, edge);
        let mut tasks = self.tasks(&calls, &[], &work.firing)?;
        work.tasks.append(&mut tasks);
        work.arrival = Some(Arrival { target: Some(edge.target), within: border.within, auto_event: edge.auto_event });
        work.scope.home = self.graph.home(border);
        work.scope.entered = entered;
        Ok(())
    }

    /// A task for each call, so that the number that have completed tells how far the row has come.
    fn tasks(
        &mut self,
        calls: &[Listed<D>],
        done: &[usize],
        firing: &Firing<T::Payload>,
    ) -> Result<VecDeque<Task<T>>, T::Cause> {
        let mut tasks = VecDeque::with_capacity(calls.len());
        for listed in calls {
            tasks.push_back(match listed.call.callee {
                _ if !done.is_empty() && done.binary_search(&self.number(listed)).is_ok() => Task::Skipped,
                Callee::Rollback => Task::Rollback(0),
                Callee::Settle => Task::Settle,
                Callee::Cancel(child) => Task::Cancel(child),
                Callee::Action(action) if firing.left_out.contains(&action) => Task::Skipped,
                Callee::Action(action) if self.graph.actions[action].is_undo => Task::Undo(action),
                Callee::Action(action) => {
                    let arguments = self.host.arguments(listed.call, firing.reason.payload())?;
                    Task::Act { action, arguments, undo: self.graph.actions[action].undo }
                }
            });
        }
        Ok(tasks)
    }
}
