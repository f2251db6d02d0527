//! A trigger from outside that several lanes may take, or that finds some of them busy.

use super::Stepper;
use super::choice::Reading;
use crate::configuration::{Admission, Alarm, Firing, Next, Notice, Offer, Pick, Reason};
use crate::graph::{Details, RowId, Trigger};
use crate::{Data, Host, News, Obstacle};

impl<D: Details, T: Data, H: Host<D, T>> Stepper<'_, D, T, H> {
    pub(super) fn offer(&mut self, reason: Reason<T::Payload>) {
        let firing = self.instance.new_firing(reason);
        self.instance.turn = 0;
        if !self.instance.is_busy() {
            self.accept(&firing);
            if self.instance.regions.is_empty() {
                self.instance.next = Some(Next::Fire(firing));
                return;
            }
        } else if firing.reason.trigger().is_none_or(|it| self.instance.admission(self.graph, it) == Admission::Later) {
            return self.tell(News::MustWait);
        }
        self.instance.offer = Some(Box::new(firing.into()));
    }

    /// Takes note of a trigger once it is certain not to have to wait.
    fn accept(&mut self, firing: &Firing<T::Payload>) {
        if self.graph.is_concurrent() {
            // One region may stay busy through any number of another's events.
            self.instance.steps = 0;
        }
        match firing.reason {
            Reason::Timer(timer) => {
                self.set_spent(Alarm::Timer(timer), true);
                self.instance.by_timer = true;
            }
            Reason::Notice { child, notice: Notice::Ended, .. } => {
                self.instance.set_live_children(child, self.instance.live_children(child).saturating_sub(1));
            }
            _ => {}
        }
    }

    /// Has the lanes choose, in order. Returns the row whose guard the host must be asked about.
    pub(super) fn pursue_offer(&mut self) -> Option<RowId> {
        if self.instance.offer.is_none() || self.instance.cause().is_some() {
            return None;
        }
        let (graph, mut offer) = (self.graph, self.instance.offer.take()?);
        let trigger = offer.firing.reason.trigger()?;
        while offer.lane <= self.instance.regions.len() {
            let lane = self.instance.lane(offer.lane);
            if let Some(group) = graph.group(lane.state, trigger)
                && self.instance.is_offered(graph, lane, trigger)
            {
                match self.read_guards(group, offer.row.unwrap_or(group.rows.start), &mut offer.rejection) {
                    Reading::Asks(row) => {
                        offer.row = Some(row);
                        self.instance.turn = offer.lane;
                        self.instance.offer = Some(offer);
                        return Some(row);
                    }
                    Reading::Takes(row) => self.note_pick(&mut offer, row, None),
                    Reading::Rejects(cause) if group.on_reject.is_some() => {
                        self.note_pick(&mut offer, group.rows.start, Some(cause));
                    }
                    Reading::Rejects(cause) => _ = offer.refusal.get_or_insert((offer.lane, group.rows.start, cause)),
                }
            }
            offer.pass_on();
        }
        self.decide(*offer, trigger);
        None
    }

    fn note_pick(&self, offer: &mut Offer<T>, row: RowId, rejection: Option<T::Cause>) {
        offer.picks.push((offer.lane, self.pick(offer.firing.clone(), row, rejection)));
    }

    pub(super) fn offered_guard_holds(&mut self) {
        let Some(mut offer) = self.instance.offer.take() else { return };
        if let Some(row) = offer.row {
            self.note_pick(&mut offer, row, None);
            offer.pass_on();
        }
        self.instance.offer = Some(offer);
    }

    pub(super) fn offered_guard_rejects(&mut self, cause: T::Cause) {
        if let Some(offer) = &mut self.instance.offer {
            offer.row = offer.row.map(|row| row + 1);
            offer.rejection.get_or_insert(cause);
        }
    }

    /// What has no caller parks the instance, but only once nothing else is under way.
    pub(super) fn offered_guard_fails(&mut self, cause: T::Cause) {
        let Some(offer) = self.instance.offer.take() else { return };
        if offer.firing.reason.has_caller() {
            self.cannot_begin(offer.firing, cause);
        } else if self.instance.is_busy() {
            self.tell(News::MustWait);
        } else {
            self.instance.offer = Some(Box::new(offer.firing.into()));
            self.instance.turn = 0;
            self.park(cause);
        }
    }

    fn decide(&mut self, Offer { firing, picks, refusal, .. }: Offer<T>, trigger: Trigger) {
        let picks = self.without_conflicts(picks);
        if !picks.is_empty() && !self.clears_the_way(&picks, trigger) {
            return self.tell(News::MustWait);
        }
        if self.instance.is_busy() {
            self.accept(&firing);
        }
        // The first step of a plain machine's call is not an automatic one.
        self.instance.steps = self.instance.steps.saturating_add(u32::from(self.is_durable()));
        self.instance.turn = refusal.as_ref().map_or(0, |&(lane, ..)| lane);
        if picks.is_empty() {
            return match refusal {
                Some((_, row, cause)) => self.reject(firing, row, cause),
                None => self.refuse(firing, self.host.cause(Obstacle::NoRow)),
            };
        }
        for (lane, pick) in picks {
            self.instance.turn = lane;
            self.take(pick);
        }
    }

    /// Where one pick would leave the state of another, only the one with the lower priority is kept.
    fn without_conflicts(&self, mut picks: Vec<(usize, Pick<T>)>) -> Vec<(usize, Pick<T>)> {
        if picks.len() < 2 {
            return picks;
        }
        let priority = |pick: &Pick<T>| self.graph.rows[pick.row].priority.filter(|_| pick.rejection.is_none());
        picks.sort_by_key(|(_, pick)| priority(pick).map_or(u64::MAX, u64::from));
        let covers = |pick: &Pick<T>, lane: usize| self.graph.covers(pick.home, self.instance.lane(lane).region);
        let mut kept: Vec<(usize, Pick<T>)> = Vec::new();
        for (lane, pick) in picks {
            if !kept.iter().any(|(other_lane, other)| covers(other, lane) || covers(&pick, *other_lane)) {
                kept.insert(kept.partition_point(|&(other, _)| other < lane), (lane, pick));
            }
        }
        kept
    }

    /// Whether each lane that is in the way is interrupted by one of the picks.
    fn clears_the_way(&self, picks: &[(usize, Pick<T>)], trigger: Trigger) -> bool {
        let (graph, instance) = (self.graph, &*self.instance);
        instance.in_the_way(graph, trigger).into_iter().map(|busy| instance.lane(busy)).all(|busy| {
            picks.iter().any(|(lane, pick)| {
                self.interrupts(pick)
                    && graph.covers(pick.home, busy.region)
                    && busy.gives_way(graph, instance.lane(*lane))
            })
        })
    }
}

impl<T: Data> Offer<T> {
    fn pass_on(&mut self) {
        self.lane += 1;
        self.row = None;
        self.rejection = None;
    }
}
