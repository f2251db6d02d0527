//! The end of a transition: the states that the lanes are now in, what is remembered, and what follows by itself.

use super::Stepper;
use crate::configuration::{Arrival, Lane, Next, Reason, Work};
use crate::graph::{Border, Child, Details, Group, Row, StateId, Trigger};
use crate::{Data, Host, News, Obstacle};

impl<D: Details, T: Data, H: Host<D, T>> Stepper<'_, D, T, H> {
    pub(super) fn finish(&mut self, work: Work<T>) {
        self.instance.chain = work.firing.chain;
        let Some(Arrival { target, within, auto_event }) = work.arrival else { return self.abandon(work) };
        self.tell(News::Arrived(&work));
        if let Some(target) = target {
            let mut border = self.graph.border(self.instance.state, within, target);
            border.only.take_if(|&mut region| work.scope.home != Some(region));
            let moved = self.enter(border, target, &work.scope.entered);
            self.tell(News::Entered);
            if !self.start_state() {
                return;
            }
            self.stir(moved, auto_event.is_some());
        }
        if let Some(event) = auto_event {
            self.instance.next = Some(Next::Fire(self.instance.new_firing(Reason::AutoEvent(event))));
        }
    }

    /// Leaves what is inside the border, and gives the turn to the lane of `target`. Returns the lanes that have moved.
    fn enter(&mut self, border: Border, target: StateId, entered: &[StateId]) -> std::ops::Range<usize> {
        let graph = self.graph;
        let left = if graph.has_history() { self.left_by(border) } else { Vec::new() };
        let mut moved = self.instance.turn..self.instance.turn + 1;
        if !entered.is_empty() {
            let is_left = |lane: &Lane<T>| graph.is_inside(lane.state, border);
            let first = self.instance.lanes().position(is_left).unwrap_or(moved.start);
            moved = first..first + self.instance.lanes().skip(first).take_while(|lane| is_left(lane)).count();
        }
        for lane in moved.clone() {
            self.instance.turn = lane;
            self.discard_unfinished();
        }
        self.cancel_timers(Some(border));
        if entered.is_empty() {
            *self.instance.lane_mut(moved.start) = Lane::resting_in(self.instance.region, target);
        } else {
            moved = self.replace_lanes(moved, self.lanes_of(entered));
            self.instance.turn = self.instance.lane_of(graph, target);
        }
        self.remember(&left);
        moved
    }

    /// The lanes that end in the `entered` states.
    fn lanes_of(&self, entered: &[StateId]) -> Vec<Lane<T>> {
        let graph = self.graph;
        let ends_lane = |&(position, &state): &(usize, &StateId)| {
            graph.is_fork(state) || entered.get(position + 1).is_none_or(|&next| graph.parent(next) != Some(state))
        };
        let ends = entered.iter().enumerate().filter(ends_lane);
        ends.map(|(_, &state)| Lane::resting_in(graph.region_of(state), state)).collect()
    }

    fn replace_lanes(&mut self, old: std::ops::Range<usize>, mut lanes: Vec<Lane<T>>) -> std::ops::Range<usize> {
        let new = old.start..old.start + lanes.len();
        if old.start == 0 {
            self.instance.main = lanes.remove(0);
            self.instance.regions = lanes;
        } else {
            self.instance.regions.splice(old.start - 1..old.end - 1, lanes);
        }
        self.instance.turn = 0;
        new
    }

    /// Keeps the last child of each state that is not active, for as long as a row could go back to it.
    fn remember(&mut self, left: &[StateId]) {
        let (graph, mut history) = (self.graph, std::mem::take(&mut self.instance.history));
        history.retain(|&old| !left.iter().any(|&new| graph.parent(new) == graph.parent(old)));
        history.extend(left);
        history.retain(|&child| {
            let Some(parent) = graph.parent(child).filter(|&parent| !graph.is_fork(parent)) else { return false };
            let mut inactive = graph.ancestry(parent).take_while(|&outer| !self.instance.is_in(graph, outer));
            inactive.any(|outer| {
                graph.survey.deep.contains(&outer) || (outer == parent && graph.survey.shallow.contains(&outer))
            })
        });
        history.sort_unstable();
        self.instance.history = history;
    }

    /// Has the lanes that have `moved` arrive, and the others try again what waits for an `in(..)`. An automatic event
    /// goes in place of the arrival of the lane whose turn it is.
    fn stir(&mut self, moved: std::ops::Range<usize>, has_auto_event: bool) {
        let turn = self.instance.turn;
        for index in 0..=self.instance.regions.len() {
            self.instance.turn = index;
            if !moved.contains(&index) {
                let lane = self.instance.lane_mut(index);
                lane.is_woken |= lane.waiting.contains(&Trigger::Arrival);
                lane.announced.retain(|trigger| !lane.waiting.contains(trigger));
                lane.waiting.clear();
            } else if index != turn || !has_auto_event {
                self.fire_arrival(|_| true);
            }
        }
        self.instance.turn = turn;
        self.forget_announcements();
    }

    /// `done` and `all_ended` fire again once they have been false.
    pub(super) fn forget_announcements(&mut self) {
        for index in 0..=self.instance.regions.len() {
            let mut announced = std::mem::take(&mut self.instance.lane_mut(index).announced);
            announced.retain(|&trigger| self.instance.has_come_true(self.graph, self.instance.lane(index), trigger));
            self.instance.lane_mut(index).announced = announced;
        }
    }

    /// Takes each `done` and `all_ended` that is true, and whose group `is_silent`, to have fired.
    pub(super) fn silence_conditions(&mut self, is_silent: impl Fn(&Group<D>) -> bool) {
        for index in (0..=self.instance.regions.len()).take_while(|_| self.graph.survey.has_conditions) {
            let lane = self.instance.lane(index);
            let is_new = |trigger: &Trigger| {
                self.instance.has_come_true(self.graph, lane, *trigger) && !lane.announced.contains(trigger)
            };
            let groups = self.graph.groups_of(lane.state).iter().filter(|group| is_silent(group));
            let silenced: Vec<_> = groups.map(|group| group.trigger).filter(is_new).collect();
            self.instance.lane_mut(index).announced.extend(silenced);
        }
    }

    /// A triggerless row that stays is an entry action in all but name, and a move from outside runs none of those.
    pub(super) fn take_up_state(&mut self) {
        let graph = self.graph;
        if graph.has_regions() || !self.instance.regions.is_empty() {
            self.complete_lanes();
        }
        self.drop_needless_doubts();
        self.cancel_timers(None);
        if !self.start_state() {
            return;
        }
        for lane in (0..=self.instance.regions.len()).rev() {
            self.instance.turn = lane;
            self.fire_arrival(|row| row.target.is_some());
        }
        self.silence_conditions(|group| graph.rows_of(group).iter().all(|row| row.target.is_none()));
    }

    /// Gives a lane to each region around or in the states that the instance was put in.
    fn complete_lanes(&mut self) {
        let goals: Vec<_> = self.instance.lanes().map(|lane| lane.state).collect();
        let mut lanes = self.lanes_of(&self.entered_by(Border::AROUND_ALL, &goals, None));
        if lanes.is_empty() || goals[0] >= self.graph.states.len() {
            return;
        }
        for lane in &mut lanes {
            if let Some(old) = self.instance.lanes_mut().find(|old| old.state == lane.state) {
                lane.waiting = std::mem::take(&mut old.waiting);
                lane.announced = std::mem::take(&mut old.announced);
            }
        }
        self.replace_lanes(0..goals.len(), lanes);
        self.remember(&[]);
    }

    pub(super) fn fire_arrival(&mut self, counts: impl Fn(&Row<D>) -> bool) {
        let group = self.graph.group(self.instance.state, Trigger::Arrival);
        if group.is_some_and(|group| self.graph.rows_of(group).iter().any(counts)) {
            self.instance.next = Some(Next::Fire(self.instance.new_firing(Reason::Arrival)));
        }
    }

    /// Starts the timers of the states that the instance is now in, or finishes there. Says whether the graph has them.
    fn start_state(&mut self) -> bool {
        let unknown = self.instance.lanes().map(|lane| lane.state).find(|&state| state >= self.graph.states.len());
        if let Some(state) = unknown {
            self.instance.next = Some(Next::TakeUp);
            self.park_for(Obstacle::UnknownState(state));
            return false;
        }
        if self.graph.is_terminal(self.instance.main.state) {
            self.end();
        } else {
            // Parking here would lose the automatic step that follows. The timers are tried again on coming to rest.
            let _ = self.start_timers();
        }
        true
    }

    /// A tool with no table does not know which children have a `cancel` event, so it is told of them all.
    pub(super) fn end(&mut self) {
        self.instance.timers.clear();
        self.instance.effects.clear();
        self.instance.doubts.clear();
        self.instance.history.clear();
        for (child, _) in std::mem::take(&mut self.instance.live) {
            if self.graph.children.get(child).is_none_or(|&fate| fate == Child::Cancelled) {
                self.tell(News::CancelsChildren(child));
            }
        }
        self.tell(News::Finished);
    }
}
