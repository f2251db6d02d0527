//! A row that interrupts another, or leaves the state that another is in.
//!
//! The other row is marked at once, so the first to be committed wins. Its running attempt is heard out, and it is then
//! compensated as one that failed. Only after that does the winner begin.

use super::Stepper;
use crate::configuration::{Alarm, Cut, Firing, Next, Notice, Pick, Reason, Work};
use crate::graph::{Details, StateId, Trigger};
use crate::{Data, Host, News, Obstacle};

impl<D: Details, T: Data, H: Host<D, T>> Stepper<'_, D, T, H> {
    /// Has the lane whose turn it is begin what it has chosen, as soon as there is room.
    pub(super) fn take(&mut self, pick: Pick<T>) {
        if self.graph.is_concurrent() {
            self.stop_lanes_in(pick.home, self.interrupts(&pick));
            if !self.instance.has_room(self.graph, self.instance, pick.home) {
                self.instance.queued = Some(Box::new(pick));
                return;
            }
        }
        self.begin_pick(pick);
    }

    pub(super) fn interrupts(&self, pick: &Pick<T>) -> bool {
        pick.rejection.is_none() && self.graph.rows[pick.row].interrupts
    }

    pub(super) fn begin_queued(&mut self) {
        let Some(pick) = self.instance.queued.take() else { return };
        // A row that had failed, and was left to clean up, may have parked or be about to.
        if let Some(Next::Fire(pending)) = self.instance.next.take() {
            self.instance.set_aside.push(pending);
        }
        if self.graph.rows.get(pick.row).is_some_and(|row| row.source == self.instance.state) {
            self.begin_pick(*pick);
        } else {
            self.instance.next = Some(Next::Fire(pick.firing));
        }
    }

    /// Marks the rows under way in `home` as cut, but for those that are already cleaning up.
    pub(super) fn stop_lanes_in(&mut self, home: Option<StateId>, interrupts: bool) {
        let (graph, turn) = (self.graph, self.instance.turn);
        for index in 0..=self.instance.regions.len() {
            let lane = self.instance.lane_mut(index);
            if !graph.covers(home, lane.region) {
                continue;
            }
            let cut = if interrupts && lane.is_interruptible(graph) { Cut::Interrupted } else { Cut::Stopped };
            if let Some(Next::Work(work)) = &mut lane.next
                && work.failure.is_none()
            {
                work.scope.cut = work.scope.cut.max(Some(cut));
            }
            match lane.queued.take() {
                Some(pick) if pick.firing.reason.has_caller() => {
                    self.instance.turn = index;
                    self.discard(&pick.firing);
                }
                pick => lane.set_aside.extend(pick.map(|pick| pick.firing)),
            }
        }
        self.instance.turn = turn;
    }

    /// Turns a row that has been marked into the undoing of it.
    pub(super) fn cut_short(&mut self, work: &mut Work<T>) {
        let cause = self.host.cause(Obstacle::Cut);
        self.tell(News::Cut(work, &cause));
        self.turn_back(work, cause);
    }

    /// Drops what the lane whose turn it is had yet to do in a state that is being left.
    pub(super) fn discard_unfinished(&mut self) {
        let mut firings = std::mem::take(&mut self.instance.set_aside);
        if let Some(Next::Fire(pending)) = self.instance.next.take() {
            firings.push(pending);
        }
        firings.iter().for_each(|firing| self.discard(firing));
    }

    /// Fires the oldest of what was cut in the lane, unless the interrupt has taken its reason away.
    pub(super) fn fire_set_aside(&mut self) {
        let firing = self.instance.set_aside.remove(0);
        match firing.reason.trigger() {
            Some(condition @ (Trigger::Done | Trigger::AllEnded(_))) => {
                self.instance.announced.retain(|&trigger| trigger != condition);
                if !self.instance.has_come_true(self.graph, self.instance, condition) {
                    return self.discard(&firing);
                }
                self.instance.announced.push(condition);
            }
            // Its deadline is read again, and it fires when that is due.
            Some(Trigger::Timer(timer)) if self.graph.timers[timer].follows_context && firing.progress.is_none() => {
                return self.discard(&firing);
            }
            _ => {}
        }
        self.fire(firing);
    }

    fn discard(&mut self, firing: &Firing<T::Payload>) {
        match firing.reason {
            // If the timer is that of a parent which is not left, it is still due.
            Reason::Timer(timer) => self.set_spent(Alarm::Timer(timer), false),
            Reason::Notice { child, notice, ref payload } if !self.is_shared(notice.trigger(child)) => {
                self.spawned(child, u64::from(notice == Notice::Ended));
                return self.tell(News::PutBack(payload));
            }
            _ => {}
        }
        self.tell(News::Discarded(firing, &self.host.cause(Obstacle::Cut)));
    }

    /// Whether a region beside the lane has rows for `trigger` too, and so may have taken it.
    fn is_shared(&self, trigger: Trigger) -> bool {
        let graph = self.graph;
        let takes_it = |region: StateId| {
            (0..graph.states.len()).any(|state| graph.contains(region, state) && graph.group(state, trigger).is_some())
        };
        self.instance.region.into_iter().flat_map(|region| graph.ancestry(region)).any(|own| {
            let mut regions = graph.parent(own).into_iter().flat_map(|fork| &graph.states[fork].regions);
            regions.any(|&other| other != own && takes_it(other))
        })
    }
}
