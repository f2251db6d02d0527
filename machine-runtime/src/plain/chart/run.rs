//! One call of a machine: the rows that its trigger selects, and then the automatic steps until it rests.

use core::time::Duration;

use super::choice::{Guards, Pick, event_trigger};
use super::{Chart, Id, Move, Position, Trigger};
use crate::plain::FireError;
use crate::plain::support::{rejected, step_limit};

/// `N` is the most states that are active at once.
#[derive(Debug)]
pub struct Run<S, E, const LANES: usize, const N: usize> {
    chart: &'static Chart,
    /// Where the machine was when the call began.
    state: S,
    is_starting: bool,
    /// What the lanes have chosen, and are yet to take.
    picks: [Option<Pick>; LANES],
    steps: u32,
    error: Option<(Severity, FireError<(), E>)>,
}

/// The call returns its first error, unless a graver one follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    /// The machine went on to a failure state.
    Diverted,
    Abandoned,
    StepLimit,
}

impl<S: Copy, E, const LANES: usize, const N: usize> Run<S, E, LANES, N> {
    /// A run of only the steps that are pending.
    pub const fn new(chart: &'static Chart, state: S) -> Self {
        Self { chart, state, is_starting: false, picks: [None; LANES], steps: 0, error: None }
    }

    /// It begins with the entries of the initial state.
    #[must_use]
    pub fn starting(self) -> Self {
        Self { is_starting: true, ..self }
    }

    /// It begins with the rows that `event` selects.
    ///
    /// # Errors
    ///
    /// If there are none.
    pub fn offering_event<const M: usize, const T: usize>(
        self,
        position: &Position<LANES, M, T>,
        event: usize,
        guards: impl Guards,
    ) -> Result<Self, FireError<S, E>> {
        let offer = position.offer(self.chart, event_trigger(event), &guards);
        if offer.picks.iter().all(Option::is_none) {
            return Err(rejected(self.state, offer.rejection(self.chart, event)));
        }
        Ok(Self { picks: offer.picks, ..self })
    }

    /// It begins with the row that the timer in `slot` selects. It is no error if no guard holds.
    #[must_use]
    pub fn offering_timer<const M: usize, const T: usize>(
        self,
        position: &Position<LANES, M, T>,
        slot: usize,
        guards: impl Guards,
    ) -> Self {
        let trigger = Trigger::Timer(Id::try_from(slot).unwrap_or(Id::MAX));
        Self { picks: position.offer(self.chart, trigger, &guards).picks, ..self }
    }

    /// The next transition, or `None` once the machine rests.
    pub fn next<const M: usize, const T: usize>(
        &mut self,
        position: &mut Position<LANES, M, T>,
        guards: impl Guards,
    ) -> Option<Move<E, N>> {
        let chart = self.chart;
        if core::mem::take(&mut self.is_starting) {
            return Some(Move::first(chart, position));
        }
        if let Some(pick) = self.picks.iter_mut().find_map(Option::take) {
            return Some(Move::of(chart, position, pick));
        }
        loop {
            let (lane, state, trigger) = position.take_step(chart)?;
            if self.steps >= chart.step_limit {
                self.note(Severity::StepLimit, step_limit((), chart.step_limit));
                position.lanes[lane].pending = Some(trigger);
                while !chart.keeps_pending_steps && position.take_step(chart).is_some() {}
                return None;
            }
            let Some(group) = chart.node(state).group(trigger) else { continue };
            let pick = position.choose(chart, state, group, &guards);
            let refusal = pick.rejection(chart).filter(|_| group.on_reject.is_none());
            if refusal.is_some() && group.can_wait() {
                let lane = &mut position.lanes[lane];
                *(if trigger == Trigger::Done { &mut lane.done_waits } else { &mut lane.arrival_waits }) = true;
                continue;
            }
            self.steps += 1;
            let Some(rejection) = refusal else { return Some(Move::of(chart, position, pick)) };
            self.note(Severity::Abandoned, rejected((), rejection));
        }
    }

    /// Puts the machine where `ended` has come to. Gives its source, trigger and target, unless it was abandoned or is
    /// the first arrival.
    pub fn finish<const M: usize, const T: usize>(
        &mut self,
        mut ended: Move<E, N>,
        position: &mut Position<LANES, M, T>,
        delay: impl Fn(u32) -> Option<Duration>,
    ) -> Option<(usize, &'static str, usize)> {
        let chart = self.chart;
        if let Some(error) = ended.error.take() {
            self.note(if ended.end().is_some() { Severity::Diverted } else { Severity::Abandoned }, error);
        }
        if let Some(home) = ended.detour.map(|border| chart.home(border)) {
            for pick in &mut self.picks {
                pick.take_if(|pick| chart.covers(home, pick.source));
            }
        }
        let (course, auto_event) = ended.end()?;
        if let Some(course) = course {
            position.shift(chart, &course.left, &course.entered);
            position.start_timers(chart, course.entered.iter().copied(), delay);
        }
        let Pick { source, group, .. } = ended.pick?;
        let target = course.map_or(source, |course| course.target);
        if let Some(event) = auto_event {
            position.lanes[chart.lane(target)].pending = Some(Trigger::Event(event));
        }
        Some((source.into(), group.text, target.into()))
    }

    /// What the call returns, now that the machine rests in `state`.
    ///
    /// # Errors
    ///
    /// The first of the gravest that it met.
    pub fn result(self, state: S) -> Result<S, FireError<S, E>> {
        self.error.map_or(Ok(state), |(_, error)| Err(error.in_state(state)))
    }

    fn note(&mut self, severity: Severity, error: FireError<(), E>) {
        if self.error.as_ref().is_none_or(|(first, _)| severity > *first) {
            self.error = Some((severity, error));
        }
    }
}

impl<const LANES: usize, const MEMORIES: usize, const TIMERS: usize> Position<LANES, MEMORIES, TIMERS> {
    /// The lane that fires by itself next, with its state and its trigger: one that waited and may now go on, else one
    /// that has just arrived, else one whose regions are done.
    fn take_step(&mut self, chart: &Chart) -> Option<(usize, Id, Trigger)> {
        let has_pending = |&(lane, _): &(usize, Id)| self.lanes[lane].pending.is_some();
        let is_quiet = |state| !self.active().filter(has_pending).any(|(_, inner)| chart.contains(state, inner));
        let woken = self.active().find(|&(lane, state)| self.lanes[lane].is_woken && is_quiet(state));
        let pending = self.active().find(has_pending);
        if let Some((lane, state)) = woken {
            self.lanes[lane].is_woken = false;
            return Some((lane, state, Trigger::Arrival));
        }
        if let Some((lane, state)) = pending {
            return Some((lane, state, self.lanes[lane].pending.take()?));
        }
        let (lane, state) = self.active().find(|&(lane, state)| {
            !self.lanes[lane].is_announced
                && self.is_done(chart, state)
                && chart.node(state).group(Trigger::Done).is_some()
        })?;
        self.lanes[lane].is_announced = true;
        Some((lane, state, Trigger::Done))
    }
}
