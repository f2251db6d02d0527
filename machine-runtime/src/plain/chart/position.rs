//! Where a machine is: the state of each lane, what it remembers, and its timers.

use core::time::Duration;

use super::{Border, Chart, Id, InTest, States, Trigger};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position<const LANES: usize, const MEMORIES: usize, const TIMERS: usize> {
    /// The main lane, and then one for each region: outer before inner, and in the order declared.
    pub(super) lanes: [Lane; LANES],
    /// For each parent that a history goes back to, the state that its lane was last in.
    memory: [Option<Id>; MEMORIES],
    pub timers: [Option<Duration>; TIMERS],
    /// Whether it was put in its states from outside, and has not yet started their timers.
    is_new: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(clippy::struct_excessive_bools, reason = "they are independent of one another")]
pub(super) struct Lane {
    /// `None` while its region is not active.
    pub state: Option<Id>,
    /// What fires next.
    pub pending: Option<Trigger>,
    /// Whether its triggerless rows took none, and wait for another lane to move.
    pub arrival_waits: bool,
    /// Whether one has moved since.
    pub is_woken: bool,
    /// Whether `done` has fired since it became true.
    pub is_announced: bool,
    /// Whether it then took no row, and waits for another lane to move.
    pub done_waits: bool,
}

/// A position's active states, memory, timers and progress, as a saved machine has them.
type Written<S, const L: usize, const M: usize, const T: usize> =
    ([Option<S>; L], [Option<S>; M], [Option<Duration>; T], [u32; L]);

/// In a lane's progress, this bit stands for [`Position::is_new`]. Four flags are below it, and the trigger above.
const IS_NEW: u32 = 1 << 4;

impl Lane {
    fn progress(self) -> u32 {
        let trigger = match self.pending {
            None | Some(Trigger::Timer(_)) => 0,
            Some(Trigger::Arrival) => 1,
            Some(Trigger::Done) => 2,
            Some(Trigger::Event(event)) => 3 + u32::from(event),
        };
        let flags = [self.arrival_waits, self.is_woken, self.is_announced, self.done_waits];
        flags.into_iter().zip(0..).map(|(flag, bit)| u32::from(flag) << bit).sum::<u32>() | trigger << 8
    }

    fn with_progress(self, progress: u32) -> Self {
        let pending = match progress >> 8 {
            0 => None,
            1 => Some(Trigger::Arrival),
            2 => Some(Trigger::Done),
            event => Id::try_from(event - 3).ok().map(Trigger::Event),
        };
        let [arrival_waits, is_woken, is_announced, done_waits] = [0, 1, 2, 3].map(|bit| progress >> bit & 1 == 1);
        Self { state: self.state, pending, arrival_waits, is_woken, is_announced, done_waits }
    }
}

impl<const LANES: usize, const MEMORIES: usize, const TIMERS: usize> Position<LANES, MEMORIES, TIMERS> {
    /// In the `goals`, or with none in the initial state. Of goals that exclude each other, the first counts.
    pub fn of(chart: &Chart, goals: impl Iterator<Item = usize> + Clone) -> Self {
        let goals = goals.filter_map(|goal| Id::try_from(goal).ok());
        let default = goals.clone().next().is_none().then_some(chart.initial);
        let child = |parent| goals.clone().chain(default).find_map(|goal| chart.child_towards(parent, goal));
        let mut position =
            Self { lanes: [Lane::default(); LANES], memory: [None; MEMORIES], timers: [None; TIMERS], is_new: true };
        chart.descend(Border::AROUND_ALL, &child, &mut |state| {
            if chart.ends_lane(state) {
                position.lanes[chart.lane(state)].state = Some(state);
            }
        });
        // Nothing fires by itself in a machine that is restored, until another lane moves.
        for index in 0..LANES {
            let Some(state) = position.lanes[index].state else { continue };
            let waits = |trigger| chart.node(state).group(trigger).is_some_and(super::Group::can_wait);
            let is_done = position.is_done(chart, state);
            let lane = &mut position.lanes[index];
            (lane.arrival_waits, lane.is_announced) = (waits(Trigger::Arrival), is_done);
            lane.done_waits = is_done && waits(Trigger::Done);
        }
        position
    }

    /// A saved position may be of an earlier table. If its states do not fit together, it is taken to be new there.
    pub fn read<S: Copy>(chart: &Chart, index: fn(S) -> usize, saved: Written<S, LANES, MEMORIES, TIMERS>) -> Self {
        let (active, history, timers, progress) = saved;
        let id = |state: Option<S>| Id::try_from(index(state?)).ok();
        let mut position = Self::of(chart, active.into_iter().flatten().map(index));
        position.memory = history.map(id);
        if position.lanes.map(|lane| lane.state) == active.map(id) && progress[0] & IS_NEW == 0 {
            position.lanes = core::array::from_fn(|lane| position.lanes[lane].with_progress(progress[lane]));
            (position.timers, position.is_new) = (timers, false);
        }
        position
    }

    pub fn written<S: Copy>(&self, all: &[S]) -> Written<S, LANES, MEMORIES, TIMERS> {
        let state = |state: Option<Id>| state.map(|state| all[usize::from(state)]);
        let mut progress = self.lanes.map(Lane::progress);
        progress[0] |= if self.is_new { IS_NEW } else { 0 };
        (self.lanes.map(|lane| state(lane.state)), self.memory.map(state), self.timers, progress)
    }

    pub fn start_timers_if_new(&mut self, chart: &Chart, delay: impl Fn(u32) -> Option<Duration>) {
        if core::mem::take(&mut self.is_new) {
            for state in self.lanes.into_iter().filter_map(|lane| lane.state) {
                let in_lane = chart.ancestry(state).take_while(|&outer| chart.lane(outer) == chart.lane(state));
                self.start_timers(chart, in_lane, &delay);
            }
        }
    }

    pub(super) fn start_timers(
        &mut self,
        chart: &Chart,
        states: impl Iterator<Item = Id>,
        delay: impl Fn(u32) -> Option<Duration>,
    ) {
        for &(slot, code) in states.flat_map(|state| chart.node(state).timers) {
            self.timers[usize::from(slot)] = delay(code);
        }
        if TIMERS > 0 && self.lanes[0].state.is_some_and(|state| chart.names.terminal.contains(&state)) {
            self.timers = [None; TIMERS];
        }
    }

    /// The state of the main lane.
    #[must_use]
    pub const fn state(&self) -> usize {
        if let Some(state) = self.lanes[0].state { state as usize } else { 0 }
    }

    /// Each active lane, with its state.
    pub(super) fn active(&self) -> impl Iterator<Item = (usize, Id)> {
        self.lanes.iter().enumerate().filter_map(|(index, lane)| Some((index, lane.state?)))
    }

    pub fn leaves(&self, chart: &'static Chart) -> impl Iterator<Item = usize> {
        self.active().filter(|&(_, state)| !chart.is_fork(state)).map(|(_, state)| state.into())
    }

    /// Whether `state`, of any kind, is active.
    #[must_use]
    pub fn is_in(&self, chart: &Chart, state: Id) -> bool {
        self.lanes[chart.lane(state)].state.is_some_and(|current| chart.contains(state, current))
    }

    pub(super) fn holds(&self, chart: &Chart, test: &InTest) -> bool {
        match *test {
            InTest::In(state) => self.is_in(chart, state),
            InTest::Not(test) => !self.holds(chart, test),
            InTest::All(tests) => tests.iter().all(|test| self.holds(chart, test)),
            InTest::Any(tests) => tests.iter().any(|test| self.holds(chart, test)),
        }
    }

    /// Whether `state` has regions, and each is in one of its terminal states.
    pub(super) fn is_done(&self, chart: &Chart, state: Id) -> bool {
        let completes = |&region: &Id| self.lanes[chart.lane(region)].state.is_some_and(|it| chart.node(it).completes);
        chart.is_fork(state) && chart.node(state).regions.iter().all(completes)
    }

    /// Whether the step limit, or an async call that was dropped, has left automatic steps to take.
    #[must_use]
    pub fn is_unfinished(&self) -> bool {
        self.lanes.iter().any(|lane| lane.pending.is_some() || lane.is_woken)
    }

    /// Has each lane try its triggerless rows again, and `done` fire again.
    pub fn arrive_again(&mut self, chart: &Chart) {
        for lane in &mut self.lanes {
            *lane = lane.state.map_or_else(Lane::default, |state| Lane::arriving(chart, state));
        }
    }

    /// The active states inside `border`: inner before outer, and regions in the order declared.
    pub(super) fn left_by<const N: usize>(&self, chart: &Chart, border: Border) -> States<N> {
        let mut left = States::NONE;
        let outermost = chart.home(border).map_or(0, |region| chart.lane(region));
        self.leave_lane(chart, outermost, &mut |state| {
            if chart.is_inside(state, border) {
                left.push(state);
            }
        });
        left
    }

    fn leave_lane(&self, chart: &Chart, lane: usize, visit: &mut impl FnMut(Id)) {
        let Some(state) = self.lanes[lane].state else { return };
        for &region in chart.node(state).regions {
            self.leave_lane(chart, chart.lane(region), visit);
        }
        chart.ancestry(state).take_while(|&outer| chart.lane(outer) == lane).for_each(visit);
    }

    /// The states inside `border` that a move to `target`, or to a `history`, enters.
    pub(super) fn entered_by<const N: usize>(
        &self,
        chart: &Chart,
        border: Border,
        target: Id,
        history: Option<(Id, bool)>,
    ) -> States<N> {
        let goal = history.map_or(target, |(state, _)| state);
        let child = |parent| chart.child_towards(parent, goal).or_else(|| self.recalled(chart, parent?, history?));
        let mut entered = States::NONE;
        chart.descend(border, &child, &mut |state| entered.push(state));
        entered
    }

    /// The child that `parent` is or was last in, if this history goes back to it.
    fn recalled(&self, chart: &Chart, parent: Id, (state, is_deep): (Id, bool)) -> Option<Id> {
        let node = chart.node(parent);
        let is_own_region = node.region == Some(parent) && node.parent == Some(state);
        if !(parent == state || is_own_region || (is_deep && chart.contains(state, parent))) {
            return None;
        }
        let known = [self.lanes[chart.lane(parent)].state, self.memory[usize::from(node.memory?)]];
        known.into_iter().flatten().find_map(|last| chart.child_towards(Some(parent), last))
    }

    /// Leaves the states that are `left`, and has each lane that is `entered` arrive. The others hear of it.
    pub(super) fn shift(&mut self, chart: &Chart, left: &[Id], entered: &[Id]) {
        for node in left.iter().map(|&state| chart.node(state)) {
            if let Some(slot) = node.memory {
                self.memory[usize::from(slot)] = self.lanes[usize::from(node.lane)].state;
            }
            node.timers.iter().for_each(|&(slot, _)| self.timers[usize::from(slot)] = None);
        }
        for lane in &mut self.lanes {
            lane.is_woken |= core::mem::take(&mut lane.arrival_waits);
            lane.is_announced &= !core::mem::take(&mut lane.done_waits);
        }
        left.iter().for_each(|&state| self.lanes[chart.lane(state)] = Lane::default());
        for &state in entered.iter().filter(|&&state| chart.ends_lane(state)) {
            self.lanes[chart.lane(state)] = Lane::arriving(chart, state);
        }
        for index in 0..LANES {
            let Lane { state, is_announced, .. } = self.lanes[index];
            self.lanes[index].is_announced = is_announced && state.is_some_and(|state| self.is_done(chart, state));
        }
    }
}

impl Lane {
    fn arriving(chart: &Chart, state: Id) -> Self {
        let pending = chart.node(state).group(Trigger::Arrival).map(|group| group.trigger);
        Self { state: Some(state), pending, ..Self::default() }
    }
}
