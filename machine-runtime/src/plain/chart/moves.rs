//! One transition: which of its calls is next, and what follows when one fails.

use super::choice::{Pick, end_of_lane};
use super::{Border, Call, Chart, Failure, Id, Position, States};
use crate::plain::support::{action_failed, rejected, undo_failed};
use crate::plain::{FireError, Rejection};

/// `N` is the most states that are active at once.
#[derive(Debug)]
pub struct Move<E, const N: usize> {
    chart: &'static Chart,
    /// `None` for the first arrival.
    pub(super) pick: Option<Pick>,
    /// `None` if it stays.
    course: Option<Course<N>>,
    auto_event: Option<Id>,
    /// How many of the calls on that course have completed.
    completed: usize,
    phase: Phase<N>,
    /// The border of its way to a failure state, once it has set out on one.
    pub(super) detour: Option<Border>,
    /// Why it has failed. Its state is filled in when the machine rests.
    pub(super) error: Option<FireError<(), E>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Course<const N: usize> {
    pub border: Border,
    pub left: States<N>,
    pub entered: States<N>,
    pub target: Id,
}

#[derive(Clone, Copy, Debug)]
enum Phase<const N: usize> {
    Forward,
    /// The undo of the call at this position is next.
    Undoing(usize),
    /// It is on its way to a failure state, and this many of those calls have completed.
    Diverted(Course<N>, usize),
    /// It has failed, and the machine stays where it was.
    Abandoned,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Exit(Id),
    /// At this position among the row's own actions.
    Row(usize),
    Entry(Id),
}

type Listed = (Place, &'static Call);

impl<const N: usize> Course<N> {
    fn new<const L: usize, const M: usize, const T: usize>(
        (chart, position): (&Chart, &Position<L, M, T>),
        border: Border,
        target: Id,
        history: Option<(Id, bool)>,
    ) -> Self {
        let entered = position.entered_by(chart, border, target, history);
        Self { border, left: position.left_by(chart, border), entered, target: end_of_lane(chart, &entered, target) }
    }
}

impl<E, const N: usize> Move<E, N> {
    pub(super) fn first<const L: usize, const M: usize, const T: usize>(
        chart: &'static Chart,
        position: &Position<L, M, T>,
    ) -> Self {
        let course =
            Course { left: States::NONE, ..Course::new((chart, position), Border::AROUND_ALL, chart.initial, None) };
        Self {
            chart,
            pick: None,
            course: Some(course),
            auto_event: None,
            completed: 0,
            phase: Phase::Forward,
            detour: None,
            error: None,
        }
    }

    pub(super) fn of<const L: usize, const M: usize, const T: usize>(
        chart: &'static Chart,
        position: &Position<L, M, T>,
        pick: Pick,
    ) -> Self {
        let row = pick.row.ok();
        let course = row.and_then(|row| {
            let way = row.way?;
            Some(Course::new((chart, position), chart.border(pick.source, way), way.target, row.history))
        });
        let auto_event = row.and_then(|row| row.auto_event);
        let mut made = Self {
            chart,
            pick: Some(pick),
            course,
            auto_event,
            completed: 0,
            phase: Phase::Forward,
            detour: None,
            error: None,
        };
        if let (Some(rejection), Some(edge)) = (pick.rejection(chart), pick.group.on_reject) {
            made.error = Some(rejected((), rejection));
            made.divert(position, pick.source, edge);
        }
        made
    }

    /// The code of its row.
    #[must_use]
    pub fn row(&self) -> Option<u32> {
        Some(self.pick?.row.ok()?.code)
    }

    /// If an exit or an entry is next, or the undo of one: its code, and whether it is the undo.
    #[must_use]
    pub fn state_call(&self) -> Option<(u32, bool)> {
        let (place, call) = self.next()?;
        (!matches!(place, Place::Row(_))).then_some((call.code, matches!(self.phase, Phase::Undoing(_))))
    }

    /// Whether the row's own action at this position is next.
    #[must_use]
    pub fn is_at(&self, position: usize) -> bool {
        matches!(self.phase, Phase::Forward) && self.next().is_some_and(|(place, _)| place == Place::Row(position))
    }

    /// Whether the undo of that action is.
    #[must_use]
    pub fn undoes(&self, position: usize) -> bool {
        matches!(self.phase, Phase::Undoing(_)) && self.next().is_some_and(|(place, _)| place == Place::Row(position))
    }

    /// Whether all the calls on the way to the row's own target have completed.
    #[must_use]
    pub fn has_completed(&self) -> bool {
        matches!(self.phase, Phase::Forward) && self.next().is_none()
    }

    /// The call that was next has completed.
    pub fn complete(&mut self) {
        match &mut self.phase {
            Phase::Forward => self.completed += 1,
            Phase::Diverted(_, completed) => *completed += 1,
            &mut Phase::Undoing(position) => self.undo_before(position),
            Phase::Abandoned => {}
        }
    }

    /// The call that was next, whose action has this `name`, has ended.
    pub fn answer<const L: usize, const M: usize, const T: usize>(
        &mut self,
        position: &Position<L, M, T>,
        name: &'static str,
        result: Result<(), E>,
    ) {
        let Err(failure) = result else { return self.complete() };
        let edge = self.pick.and_then(|pick| Some((pick.source, pick.row.ok()?.on_error?)));
        self.error = Some(match (self.phase, self.error.take()) {
            (Phase::Undoing(_), Some(FireError::ActionFailed { action, error, .. })) => {
                undo_failed((), action, error, name, failure)
            }
            _ => action_failed((), name, failure),
        });
        match (self.phase, edge) {
            (Phase::Forward, Some((source, edge))) => self.divert(position, source, edge),
            (Phase::Forward, None) => self.undo_before(self.completed),
            _ => self.phase = Phase::Abandoned,
        }
    }

    /// Where it has come to, and the event that is fired there. `None` if it was abandoned.
    pub(super) fn end(&self) -> Option<(Option<&Course<N>>, Option<Id>)> {
        match &self.phase {
            Phase::Forward => Some((self.course.as_ref(), self.auto_event)),
            Phase::Diverted(course, _) => Some((Some(course), self.auto_event)),
            Phase::Undoing(_) | Phase::Abandoned => None,
        }
    }

    fn next(&self) -> Option<Listed> {
        match &self.phase {
            Phase::Forward => self.calls().nth(self.completed),
            Phase::Undoing(position) => self.calls().nth(*position),
            Phase::Diverted(course, completed) => self.diversion(course).nth(*completed),
            Phase::Abandoned => None,
        }
    }

    fn exits(&self, state: Id) -> impl Iterator<Item = Listed> + use<E, N> {
        self.chart.node(state).exit.iter().map(move |call| (Place::Exit(state), call))
    }

    fn entries(&self, state: Id) -> impl Iterator<Item = Listed> + use<E, N> {
        self.chart.node(state).entry.iter().map(move |call| (Place::Entry(state), call))
    }

    /// Exits, the row's own actions, then entries.
    fn calls(&self) -> impl Iterator<Item = Listed> {
        let (left, entered) = self.course.as_ref().map_or((&[][..], &[][..]), |course| (&course.left, &course.entered));
        let own = self.pick.and_then(|pick| pick.row.ok()).map_or(&[][..], |row| row.calls);
        let own = own.iter().enumerate().map(|(position, call)| (Place::Row(position), call));
        left.iter()
            .flat_map(|&state| self.exits(state))
            .chain(own)
            .chain(entered.iter().flat_map(|&it| self.entries(it)))
    }

    fn done(&self) -> impl Iterator<Item = Listed> {
        self.calls().take(self.completed)
    }

    /// Goes on to the newest effect before `end` that still stands. A named undo has ended the newest before it.
    fn undo_before(&mut self, end: usize) {
        let stands = |&position: &usize| {
            let mut later = self.done().skip(position).map(|(_, call)| call);
            let Some(undo) = later.next().and_then(|call| call.undo) else { return false };
            let newer = |count: usize, call: &Call| {
                (count + usize::from(call.undo == Some(undo))).checked_sub(usize::from(call.action == undo))
            };
            later.try_fold(0, newer).is_some()
        };
        self.phase = (0..end).rfind(stands).map_or(Phase::Abandoned, Phase::Undoing);
    }

    /// The way to a failure state leaves at least what the row has left. A composed row has left all that it would, once
    /// any exit or entry has run.
    fn divert<const L: usize, const M: usize, const T: usize>(
        &mut self,
        position: &Position<L, M, T>,
        source: Id,
        (way, auto_event): Failure,
    ) {
        let (chart, direct) = (self.chart, self.chart.border(source, way));
        let is_composed = self.pick.and_then(|pick| pick.row.ok()).is_some_and(|row| row.is_composed);
        let left = self.done().filter_map(|(place, _)| match place {
            Place::Row(_) => None,
            Place::Exit(state) if !is_composed => Some(Border { within: chart.node(state).parent, only: None }),
            Place::Exit(_) | Place::Entry(_) => self.course.map(|course| course.border),
        });
        let is_wider = |own: &Border| {
            (own.within == direct.within && own.only.is_none())
                || direct.within.is_some_and(|within| chart.is_inside(within, *own))
        };
        let border = left.last().filter(is_wider).unwrap_or(direct);
        self.phase = Phase::Diverted(Course::new((chart, position), border, way.target, None), 0);
        self.detour = Some(border);
        self.auto_event = auto_event;
    }

    /// Every exit and entry runs once, and a state whose entries have all run is exited unless the new course has it too.
    fn diversion<'a>(&'a self, course: &'a Course<N>) -> impl Iterator<Item = Listed> {
        let is_same = self.course.is_some_and(|own| own.border == course.border);
        let is_kept = move |state: Id| is_same && course.entered.contains(&state);
        let is_done = |call: &Call| self.done().any(|(_, done)| done.code == call.code);
        let entered = self.course.as_ref().map_or(&[][..], |own| &own.entered);
        let wholly_entered = match self.done().last() {
            Some((place @ Place::Entry(last), _)) => {
                let is_whole = self.calls().nth(self.completed).is_none_or(|(next, _)| next != place);
                entered.iter().take_while(|&&state| state != last).count() + usize::from(is_whole)
            }
            _ => 0,
        };
        let undone = entered[..wholly_entered].iter().rev().filter(move |&&state| !is_kept(state));
        let exits = course.left.iter().flat_map(|&state| self.exits(state)).filter(move |(_, call)| !is_done(call));
        let entries = course
            .entered
            .iter()
            .flat_map(move |&state| self.entries(state).filter(move |(_, call)| !(is_kept(state) && is_done(call))));
        undone.flat_map(|&state| self.exits(state)).chain(exits).chain(entries)
    }
}

impl Pick {
    /// Why it has no row, if it has none.
    pub(super) fn rejection(self, chart: &'static Chart) -> Option<Rejection> {
        let event =
            if let super::Trigger::Event(event) = self.group.trigger { event.into() } else { chart.names.events.len() };
        self.row.err().map(|miss| chart.names.rejection(self.source.into(), event, miss))
    }
}
