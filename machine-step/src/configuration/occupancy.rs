//! Which lane goes next, and which are in the way of a trigger from outside.
//!
//! A row has its [home](super::Scope::home) to itself: no other lane in there begins anything until it has ended.

use super::{Configuration, Lane, Next, Reason, Task};
use crate::Data;
use crate::graph::{ChildId, Details, EventId, Graph, Kind, Nature, StateId, Trigger};

/// What a lane can do without hearing from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Duty {
    /// Go on with what it has begun.
    GoOn,
    BeginQueued,
    /// Try again the triggerless rows that wait for another lane.
    Wake,
    /// Fire what it has pending or set aside.
    Fire,
    /// Fire `done` or `all_ended`.
    Announce(Trigger),
}

/// Whether a trigger from outside can be fired now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    /// The lanes that it concerns are idle.
    Now,
    /// They are not, so it is taken only if the guards choose rows that interrupt them.
    ByInterrupting,
    /// It must wait.
    Later,
}

impl<T: Data> Configuration<T> {
    /// Whether `state`, of any kind, is active.
    #[must_use]
    pub fn is_in<D: Details>(&self, graph: &Graph<D>, state: StateId) -> bool {
        self.lanes().any(|lane| graph.contains(state, lane.state))
    }

    /// Whether any lane has anything under way or yet to begin.
    #[must_use]
    pub fn is_busy(&self) -> bool {
        self.lanes().any(Lane::is_busy)
    }

    /// Whether mail with this event waits for a later state.
    #[must_use]
    pub fn defers<D: Details>(&self, graph: &Graph<D>, event: EventId) -> bool {
        self.lanes().any(|lane| graph.defers(lane.state, event))
    }

    /// Whether the notices of this machine's children are read now. If not, they wait for a later state.
    #[must_use]
    pub fn hears<D: Details>(&self, graph: &Graph<D>, child: ChildId) -> bool {
        let triggers = [Trigger::Ended(child), Trigger::Parked(child), Trigger::AllEnded(child)];
        self.lanes().any(|lane| triggers.iter().any(|&trigger| graph.group(lane.state, trigger).is_some()))
    }

    /// The index of the lane that an active state belongs to.
    pub(crate) fn lane_of<D: Details>(&self, graph: &Graph<D>, state: StateId) -> usize {
        let region = graph.region_of(state);
        self.lanes().position(|lane| lane.region == region).unwrap_or(0)
    }

    /// The lane `home` and those in it.
    pub(crate) fn lanes_in<'a, D: Details>(
        &'a self,
        graph: &'a Graph<D>,
        home: Option<StateId>,
    ) -> impl Iterator<Item = (usize, &'a Lane<T>)> {
        self.lanes().enumerate().filter(move |(_, lane)| graph.covers(home, lane.region))
    }

    /// Whether no lane in `home` but `except` has a row under way.
    pub(crate) fn is_quiet<D: Details>(&self, graph: &Graph<D>, home: Option<StateId>, except: Option<usize>) -> bool {
        self.lanes_in(graph, home).all(|(index, lane)| lane.work().is_none() || Some(index) == except)
    }

    /// Whether a lane may begin a row with this home: no row under way is in there, or has the lane in its own.
    pub(crate) fn has_room<D: Details>(&self, graph: &Graph<D>, lane: &Lane<T>, home: Option<StateId>) -> bool {
        self.lanes().all(|other| {
            other
                .work()
                .is_none_or(|work| !graph.covers(home, other.region) && !graph.covers(work.scope.home, lane.region))
        })
    }

    /// Whether the lane may fire something of its own.
    fn is_free<D: Details>(&self, graph: &Graph<D>, lane: &Lane<T>) -> bool {
        let is_in_the_way = |other: &Lane<T>| {
            other.homes().any(|home| graph.covers(home, lane.region) || graph.covers(lane.region, other.region))
        };
        lane.parked.is_none() && !self.lanes().any(is_in_the_way)
    }

    /// Whether, beside that, neither it nor any lane in it has anything to do.
    fn is_idle<D: Details>(&self, graph: &Graph<D>, lane: &Lane<T>) -> bool {
        self.lanes_in(graph, lane.region).all(|(_, inner)| !inner.is_busy()) && self.is_free(graph, lane)
    }

    /// Whether [`advance`](crate::Stepper::advance) has a step to take, beside asking about an action that is not inline.
    #[must_use]
    pub fn can_go_on<D: Details>(&self, graph: &Graph<D>) -> bool {
        self.duty(graph).is_some() || (self.offer.is_some() && self.cause().is_none())
    }

    /// What is done next, and by which lane.
    pub(crate) fn duty<D: Details>(&self, graph: &Graph<D>) -> Option<(usize, Duty)> {
        // A plain machine has one caller, who is told at once.
        if graph.kind != Kind::Durable && self.cause().is_some() {
            return None;
        }
        let first = |duty: &dyn Fn(usize, &Lane<T>) -> Option<Duty>| {
            self.lanes().enumerate().find_map(|(index, lane)| Some((index, duty(index, lane)?)))
        };
        let has_firing = |lane: &Lane<T>| match lane.next {
            None => !lane.set_aside.is_empty(),
            Some(ref next) => matches!(next, Next::Fire(_)),
        };
        first(&|index, lane| self.duty_under_way(graph, index, lane))
            .or_else(|| first(&|_, lane| (lane.is_woken && self.is_idle(graph, lane)).then_some(Duty::Wake)))
            .or_else(|| first(&|_, lane| (has_firing(lane) && self.is_free(graph, lane)).then_some(Duty::Fire)))
            .or_else(|| first(&|_, lane| self.announcement(graph, lane).map(Duty::Announce)))
    }

    fn duty_under_way<D: Details>(&self, graph: &Graph<D>, index: usize, lane: &Lane<T>) -> Option<Duty> {
        if lane.parked.is_some() {
            return None;
        }
        let goes_on = match &lane.next {
            None | Some(Next::Fire(_)) => {
                return self.has_room(graph, lane, lane.queued.as_ref()?.home).then_some(Duty::BeginQueued);
            }
            Some(Next::Work(work)) if work.scope.detour.is_some() => self.is_quiet(graph, work.scope.home, Some(index)),
            Some(Next::Work(work)) => work
                .attempt
                .as_ref()
                .is_none_or(|attempt| graph.kind != Kind::Durable || graph.nature(attempt.action) == Nature::Inline),
            Some(Next::TakeUp | Next::Rest | Next::Choose { .. }) => true,
        };
        goes_on.then_some(Duty::GoOn)
    }

    fn announcement<D: Details>(&self, graph: &Graph<D>, lane: &Lane<T>) -> Option<Trigger> {
        if !graph.survey.has_conditions {
            return None;
        }
        let mut triggers = graph.groups_of(lane.state).iter().map(|group| group.trigger);
        triggers
            .find(|&trigger| self.has_come_true(graph, lane, trigger) && !lane.announced.contains(&trigger))
            .filter(|_| self.is_idle(graph, lane))
    }

    /// Whether `trigger` is a `done` or an `all_ended` that is true for this lane.
    pub(crate) fn has_come_true<D: Details>(&self, graph: &Graph<D>, lane: &Lane<T>, trigger: Trigger) -> bool {
        match trigger {
            Trigger::Done => {
                let is_own =
                    |inner: &&Lane<T>| inner.region.and_then(|region| graph.parent(region)) == Some(lane.state);
                let completes = |inner: &Lane<T>| graph.states.get(inner.state).is_some_and(|state| state.completes);
                self.regions.iter().filter(is_own).all(completes)
            }
            Trigger::AllEnded(machine) => {
                let mut reasons = self.firings().map(|firing| &firing.reason);
                self.live_children(machine) == 0
                    && !reasons.any(|reason| matches!(*reason, Reason::Notice { child, .. } if child == machine))
            }
            _ => false,
        }
    }

    /// Whether the lane is one of those whose rows `trigger` fires: it has a group for it, and no lane in it has.
    pub(crate) fn is_offered<D: Details>(&self, graph: &Graph<D>, lane: &Lane<T>, trigger: Trigger) -> bool {
        let has_group = |lane: &Lane<T>| graph.group(lane.state, trigger).is_some();
        has_group(lane)
            && (!graph.is_fork(lane.state)
                || self.lanes_in(graph, lane.region).all(|(_, inner)| inner.region == lane.region || !has_group(inner)))
    }

    /// For each of [`Self::lanes`], whether an event, timer or notice concerns it. One that would concern none may be
    /// meant for the state that follows, so it concerns them all.
    #[must_use]
    pub fn concerned<D: Details>(&self, graph: &Graph<D>, trigger: Trigger) -> Vec<bool> {
        let takers = || self.lanes().filter(|lane| graph.group(lane.state, trigger).is_some());
        let is_concerned = |lane: &Lane<T>| {
            // A region has timers only in the states that it is in.
            let in_any_state = !matches!(trigger, Trigger::Timer(_))
                && lane.region.is_some_and(|region| graph.concerns(region, trigger));
            in_any_state || takers().any(|taker| graph.covers(taker.region, lane.region))
        };
        let mut concerned: Vec<_> = self.lanes().map(is_concerned).collect();
        if !concerned.contains(&true) {
            concerned.fill(true);
        }
        concerned
    }

    /// The lanes that `trigger` must wait for or interrupt.
    pub(crate) fn in_the_way<D: Details>(&self, graph: &Graph<D>, trigger: Trigger) -> Vec<usize> {
        if !self.is_busy() {
            return Vec::new();
        }
        let concerned = self.concerned(graph, trigger);
        let holds_one = |home| self.lanes_in(graph, home).any(|(index, _)| concerned[index]);
        let is_in_the_way = |&index: &usize| {
            let lane = self.lane(index);
            lane.is_busy() && (concerned[index] || lane.homes().any(holds_one))
        };
        (0..concerned.len()).filter(is_in_the_way).collect()
    }

    /// Whether an event, timer or notice can be fired now.
    #[must_use]
    pub fn admission<D: Details>(&self, graph: &Graph<D>, trigger: Trigger) -> Admission {
        if self.cause().is_some() {
            return Admission::Later;
        }
        let in_the_way = self.in_the_way(graph, trigger);
        let interrupters = || {
            self.lanes().filter(|lane| {
                let group = graph.group(lane.state, trigger);
                group.is_some_and(|group| graph.rows_of(group).iter().any(|row| row.interrupts))
                    && self.is_offered(graph, lane, trigger)
            })
        };
        if in_the_way.is_empty() {
            Admission::Now
        } else if in_the_way.iter().all(|&busy| interrupters().any(|by| self.lane(busy).gives_way(graph, by))) {
            Admission::ByInterrupting
        } else {
            Admission::Later
        }
    }

    /// Whether the timeout of an active state can be fired now, which it can once the instance waits in that state.
    #[must_use]
    pub fn admits_timeout<D: Details>(&self, graph: &Graph<D>, state: StateId) -> bool {
        self.cause().is_none() && self.is_idle(graph, self.lane(self.lane_of(graph, state)))
    }
}

impl<T: Data> Lane<T> {
    /// Whether its running attempt may be told to end. Undos, failure routes and interrupting rows may not.
    pub(crate) fn is_interruptible<D: Details>(&self, graph: &Graph<D>) -> bool {
        self.work().is_some_and(|work| {
            work.failure.is_none()
                && work.row.is_some_and(|row| graph.rows.get(row).is_none_or(|row| !row.interrupts))
                && !matches!(work.tasks.front(), Some(Task::Undo(_) | Task::Rollback(_)))
        })
    }

    /// Whether a row of the lane `by` that interrupts can be chosen while this lane is busy.
    pub(crate) fn gives_way<D: Details>(&self, graph: &Graph<D>, by: &Self) -> bool {
        let is_below = |home| home != by.region && graph.covers(by.region, home);
        match self.work() {
            // What is set aside would otherwise pile up without end.
            _ if self.queued.is_some() || !by.set_aside.is_empty() => false,
            // It is left to finish, which cannot take `by` out of its state.
            Some(work) if work.failure.is_some() => is_below(work.scope.home),
            Some(_) => self.is_interruptible(graph),
            None => is_below(self.region),
        }
    }
}
