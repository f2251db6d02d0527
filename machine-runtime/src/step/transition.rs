//! Choosing a row, starting its work, and arriving.

use std::collections::VecDeque;

use super::attempt::Invocation;
use super::plan::{Node, TimerKind};
use super::{Stepper, Value};
use crate::format::journal::{Cause, EntryKind};
use crate::format::record::{Ending, Firing, Next, RowRef, Task, Trigger, Work};
use crate::graph::{self, Call, Failure};
use crate::store::Status;

impl<'a> Stepper<'a> {
    /// Goes on until an action has to run, or the instance rests or is parked. The draft is then ready to commit.
    pub fn advance(&mut self) -> Option<Invocation> {
        self.draft.body.unreadable = 0;
        while self.draft.parked().is_none() {
            match self.draft.body.next.take().or_else(|| self.next_incoming()) {
                None => {
                    self.rest();
                    break;
                }
                Some(Next::Resume) => self.resume(),
                Some(Next::Fire(firing)) => self.fire(firing),
                Some(Next::Work(mut work)) => match self.draft.next_attempt(&mut work) {
                    Ok(None) => self.finish(*work),
                    started => {
                        self.draft.listing.entering = work.target().map(Into::into);
                        self.draft.body.next = Some(Next::Work(work));
                        match started {
                            Ok(invocation) => return invocation,
                            Err(cause) => self.draft.park(cause),
                        }
                    }
                },
            }
        }
        self.draft.close_chain();
        None
    }

    /// The event of a create-and-fire is meant for an instance whose creation went well.
    fn next_incoming(&mut self) -> Option<Next> {
        let chain = self.draft.chain();
        let incoming = chain.incoming.take_if(|_| chain.first_failure.is_none())?;
        Some(Next::Fire(Trigger::Incoming(incoming).into()))
    }

    pub(super) fn node(&self) -> Result<&'a Node, Cause> {
        self.plan.node(&self.draft.listing.state)
    }

    fn fire(&mut self, firing: Firing) {
        let chain = self.draft.chain();
        chain.steps = chain.steps.saturating_add(1);
        let begun = if chain.steps > self.step_limit {
            Err(Cause::Limit { message: format!("it took {} automatic steps without resting", self.step_limit) })
        } else {
            self.begin(&firing)
        };
        match (begun, &firing.trigger) {
            (Ok(work), _) => self.draft.body.next = Some(Next::Work(Box::new(work))),
            (Err(cause), Trigger::Incoming(incoming)) => {
                self.draft.note_failure(Some(incoming.name.clone()), &cause);
                self.draft.note_incoming(EntryKind::Dropped, incoming).cause = Some(cause);
                self.draft.changes.refused = true;
            }
            // A reminder that is not wanted is no reason to stop an instance that can still go on.
            (Err(Cause::GuardRejected { .. } | Cause::NoRow), Trigger::Timer(_)) if self.has_way_on() => {}
            (Err(cause), _) => self.park_at(firing, cause),
        }
    }

    /// Parks the instance so that a retry fires the same trigger again.
    fn park_at(&mut self, firing: Firing, cause: Cause) {
        let event = if let Trigger::AutoEvent(name) = &firing.trigger { Some(name.clone()) } else { None };
        self.draft.note_failure(event, &cause);
        self.draft.body.next = Some(Next::Fire(firing));
        self.draft.park(cause);
    }

    fn has_way_on(&self) -> bool {
        let is_event = |trigger: &graph::Trigger| matches!(trigger, graph::Trigger::Event(_));
        self.draft.body.timers.iter().any(|timer| !timer.spent)
            || self.node().is_ok_and(|node| node.groups.keys().any(is_event))
    }

    fn group(&self, trigger: &Trigger) -> Result<&'a [usize], Cause> {
        let node = self.node()?;
        let group = match trigger {
            Trigger::Incoming(incoming) => node.event_group(&incoming.name),
            Trigger::AutoEvent(name) => node.event_group(name),
            Trigger::Timer(key) => node.timers.iter().find(|timer| timer.key == *key).and_then(|timer| {
                let TimerKind::Rows(index, _) = timer.kind else { return None };
                node.groups.get(&graph::Trigger::Timer(index)).map(Vec::as_slice)
            }),
            Trigger::Arrival | Trigger::Creation => node.groups.get(&graph::Trigger::Arrival).map(Vec::as_slice),
        };
        group.ok_or(Cause::NoRow)
    }

    /// The work of the row that the trigger selects, or of the edge to its fail state.
    fn begin(&mut self, firing: &Firing) -> Result<Work, Cause> {
        let graph = self.plan.graph;
        if matches!(firing.trigger, Trigger::Creation) {
            let ending = Ending::Arrive { target: Some(graph.initial.into()), within: None, auto_event: None };
            return Ok(Work { tasks: self.tasks(graph.start, None, firing)?, ..self.work(firing, None, ending) });
        }
        let group = self.group(&firing.trigger)?;
        let event = match &firing.trigger {
            Trigger::Incoming(incoming) => Some(self.code.event(&incoming.event).map_err(Cause::fault)?),
            _ => None,
        };
        let mut first_rejection = None;
        for &index in group {
            let row = &graph.rows[index];
            let rejection = match row.guard {
                [] => None,
                _ => self.code.guard(row.code, event.as_ref(), self.ctx).map_err(Cause::fault)?,
            };
            let Some(guard) = rejection else {
                let work =
                    Work { tasks: self.tasks(row.calls, event.as_ref(), firing)?, ..self.row_work(firing, index) };
                self.draft.note_work(EntryKind::Started, &work);
                return Ok(work);
            };
            first_rejection.get_or_insert((index, guard));
        }

        let (index, guard) = first_rejection.ok_or(Cause::NoRow)?;
        let cause = Cause::GuardRejected { guard: guard.into() };
        let mut work = self.row_work(firing, index);
        self.draft.note_work(EntryKind::Started, &work);
        self.draft.note_work(EntryKind::Rejected, &work).cause = Some(cause.clone());
        let Some(edge) = group.iter().find_map(|&index| graph.rows[index].on_reject) else { return Err(cause) };
        self.divert(&mut work, edge)?;
        self.draft.note_failure(work.event(), &cause);
        work.failure = Some(cause);
        Ok(work)
    }

    fn work(&self, firing: &Firing, row: Option<RowRef>, ending: Ending) -> Work {
        let (firing, first_key) = (firing.clone(), self.draft.body.serial.saturating_add(1));
        Work { firing, row, tasks: VecDeque::new(), completed: 0, first_key, attempt: None, failure: None, ending }
    }

    fn row_work(&self, firing: &Firing, index: usize) -> Work {
        let row = &self.plan.graph.rows[index];
        let event = Some(self.plan.graph.trigger_text(row.trigger)).filter(|text| !text.is_empty());
        let reference = RowRef {
            structure: self.plan.structure(index),
            id: row.id.map(Into::into),
            event: event.map(Into::into),
            index: Some(index),
        };
        self.work(firing, Some(reference), arrival(row.target, row.within, row.auto_event))
    }

    /// Replaces what is left of the work with the way to a failure state.
    pub(super) fn divert(&self, work: &mut Work, edge: &Failure) -> Result<(), Cause> {
        let route = edge.route(work.completed);
        work.tasks = self.tasks(route.calls, None, &work.firing)?;
        work.ending = arrival(Some(edge.target), route.within, edge.auto_event);
        Ok(())
    }

    fn tasks(&self, calls: &[Call], event: Option<&Value>, firing: &Firing) -> Result<VecDeque<Task>, Cause> {
        let task = |call: &Call| {
            Ok(match call.action {
                name if firing.skip.iter().any(|skipped| skipped == name) => Task::Skipped,
                "rollback" => Task::Rollback(0),
                "settle" => Task::Settle,
                name if self.plan.is_undo(name) => Task::Undo(name.into()),
                name => {
                    let arguments = (!call.arguments.is_empty()).then(|| self.code.arguments(call.code, event));
                    let unfit = |reason| Cause::fault(format!("the arguments of `{name}` cannot be stored: {reason}"));
                    let undo = self.plan.action(name).and_then(|action| action.undo).map(Into::into);
                    Task::Act { action: name.into(), arguments: arguments.transpose().map_err(unfit)?, undo }
                }
            })
        };
        calls.iter().map(task).collect()
    }

    fn finish(&mut self, work: Work) {
        self.draft.listing.entering = None;
        let Ending::Arrive { target, within, auto_event } = &work.ending else {
            // Whoever offered an event is told that it failed. An automatic step has nobody to tell.
            if let Some(cause) = work.failure.filter(|_| !matches!(work.firing.trigger, Trigger::Incoming(_))) {
                self.park_at(work.firing, cause);
            }
            return;
        };
        if work.row.is_some() {
            let kind = if work.failure.is_some() { EntryKind::Diverted } else { EntryKind::Completed };
            self.draft.note_work(kind, &work).cause.clone_from(&work.failure);
        }
        if let Some(target) = target {
            self.cancel_timers_outside(within.as_deref());
            self.draft.put_in(target);
            self.enter(|_| true);
        }
        if let Some(event) = auto_event.as_ref().filter(|_| self.draft.parked().is_none()) {
            self.draft.body.next = Some(Next::Fire(Trigger::AutoEvent(event.clone()).into()));
        }
    }

    /// A triggerless row that stays is an entry action in all but name, and an operator's move runs none of those.
    fn resume(&mut self) {
        self.match_timers_to_plan();
        self.enter(|row| row.target.is_some());
    }

    /// Starts what runs by itself in the state that the instance is now in.
    fn enter(&mut self, counts: impl Fn(&graph::Row) -> bool) {
        match self.node().and_then(|node| self.start_timers(node).map(|()| node)) {
            Ok(node) if node.state.terminal => self.draft.end(),
            Ok(node) => {
                let mut rows = node.groups.get(&graph::Trigger::Arrival).into_iter().flatten();
                if rows.any(|&index| counts(&self.plan.graph.rows[index])) {
                    self.draft.body.next = Some(Next::Fire(Trigger::Arrival.into()));
                }
            }
            Err(cause) => {
                self.draft.body.next = Some(Next::Resume);
                self.draft.park(cause);
            }
        }
    }
}

impl super::Draft {
    pub(super) fn put_in(&mut self, state: &str) {
        state.clone_into(&mut self.listing.state);
        self.changes.recall |= std::mem::take(&mut self.body.deferred);
    }

    pub(super) fn end(&mut self) {
        self.listing.status = Status::Finished;
        self.body.timers.clear();
        self.body.effects.clear();
        self.body.doubts.clear();
    }
}

fn arrival(target: Option<&str>, within: Option<&str>, auto_event: Option<&str>) -> Ending {
    Ending::Arrive {
        target: target.map(Into::into),
        within: within.map(Into::into),
        auto_event: auto_event.map(Into::into),
    }
}
