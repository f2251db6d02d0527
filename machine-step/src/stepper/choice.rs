//! From a trigger to the row that it takes.

use super::Stepper;
use crate::configuration::{Firing, Next, Pick, Reason};
use crate::graph::{Details, Group, RowId, Trigger};
use crate::{Data, Host, News, Obstacle};

/// How far the guards of one group have been read.
pub(super) enum Reading<Cause> {
    /// The host must be asked about this row.
    Asks(RowId),
    Takes(RowId),
    /// No guard holds. The cause is the first row's.
    Rejects(Cause),
}

impl<'a, D: Details, T: Data, H: Host<D, T>> Stepper<'a, D, T, H> {
    pub(super) fn fire(&mut self, firing: Firing<T::Payload>) {
        // The first step of a plain machine's call is not an automatic one.
        if self.is_durable() || !matches!(firing.reason, Reason::Event { .. } | Reason::Creation) {
            self.instance.steps = self.instance.steps.saturating_add(1);
        }
        let (state, limit) = (self.instance.state, self.host.step_limit());
        if self.instance.steps > limit {
            return self.stop_at_step_limit(firing, limit);
        }
        let Some(trigger) = firing.reason.trigger() else { return self.begin_creation(firing) };
        if state >= self.graph.states.len() {
            return self.cannot_begin(firing, self.host.cause(Obstacle::UnknownState(state)));
        }
        let Some(group) = self.graph.group(state, trigger) else {
            return self.refuse(firing, self.host.cause(Obstacle::NoRow));
        };
        match firing.progress.as_ref().and_then(|progress| progress.row) {
            // Part of this row stands, so no other may be taken in its place.
            Some(row) if group.rows.contains(&row) => self.take(self.pick(firing, row, None)),
            _ => self.try_rows(firing, group, group.rows.start, None),
        }
    }

    /// The proofs take no event in mid-chain, so a plain machine that has rules holds on to the step too.
    fn stop_at_step_limit(&mut self, firing: Firing<T::Payload>, limit: u32) {
        let cause = self.host.cause(Obstacle::Steps(limit));
        if self.is_durable() || !self.graph.rules.is_empty() {
            self.park_at(firing, cause);
        } else {
            self.tell(News::CutShort(&cause));
            self.instance.lanes_mut().for_each(|lane| (lane.next, lane.is_woken) = (None, false));
            self.silence_conditions(|_| true);
        }
    }

    /// Reads the group's guards from the row `from` on, as far as that can be done without the host.
    pub(super) fn read_guards(
        &self,
        group: &Group<D>,
        from: RowId,
        rejection: &mut Option<T::Cause>,
    ) -> Reading<T::Cause> {
        for id in from..group.rows.end {
            let row = &self.graph.rows[id];
            match &row.in_guard {
                Some(guard) if !guard.test.holds(&|state| self.instance.is_in(self.graph, state)) => {
                    rejection.get_or_insert_with(|| self.host.cause(Obstacle::NotIn(id)));
                }
                Some(guard) if guard.is_whole => return Reading::Takes(id),
                _ if row.is_guarded => return Reading::Asks(id),
                _ => return Reading::Takes(id),
            }
        }
        Reading::Rejects(rejection.take().unwrap_or_else(|| self.host.cause(Obstacle::NoRow)))
    }

    fn try_rows(
        &mut self,
        firing: Firing<T::Payload>,
        group: &'a Group<D>,
        from: RowId,
        mut rejection: Option<T::Cause>,
    ) {
        match self.read_guards(group, from, &mut rejection) {
            Reading::Asks(row) => self.instance.next = Some(Next::Choose { firing, row, rejection }),
            Reading::Takes(row) => self.take(self.pick(firing, row, None)),
            Reading::Rejects(cause) if group.on_reject.is_some() => {
                self.take(self.pick(firing, group.rows.start, Some(cause)));
            }
            Reading::Rejects(_) if self.graph.can_wait(group) => {
                self.instance.steps = self.instance.steps.saturating_sub(1);
                if !self.instance.waiting.contains(&group.trigger) {
                    self.instance.waiting.push(group.trigger);
                }
            }
            Reading::Rejects(cause) => self.reject(firing, group.rows.start, cause),
        }
    }

    /// The choice of a row, or with a `rejection` of its group's failure state.
    pub(super) fn pick(&self, firing: Firing<T::Payload>, row: RowId, rejection: Option<T::Cause>) -> Pick<T> {
        let (graph, source) = (self.graph, self.graph.rows[row].source);
        let home = match graph.group_of(row).on_reject.as_ref().filter(|_| rejection.is_some()) {
            Some(edge) => graph.home(graph.border(source, edge.routes[0].within, edge.target)),
            None => graph.home_of(row),
        };
        Pick { firing, row, rejection, home }
    }

    /// Answers [`Question::Guard`](super::Question::Guard): it holds.
    pub fn guard_holds(&mut self) {
        if self.instance.offer.is_some() {
            self.offered_guard_holds();
        } else if let Some(Next::Choose { firing, row, .. }) = self.take_choice() {
            self.take(self.pick(firing, row, None));
        }
    }

    /// Answers [`Question::Guard`](super::Question::Guard): it does not hold.
    pub fn guard_rejects(&mut self, cause: T::Cause) {
        if self.instance.offer.is_some() {
            self.offered_guard_rejects(cause);
        } else if let Some(Next::Choose { firing, row, rejection }) = self.take_choice() {
            self.try_rows(firing, self.graph.group_of(row), row + 1, rejection.or(Some(cause)));
        }
    }

    /// Answers [`Question::Guard`](super::Question::Guard): it could not be worked out.
    pub fn guard_fails(&mut self, cause: T::Cause) {
        if self.instance.offer.is_some() {
            self.offered_guard_fails(cause);
        } else if let Some(Next::Choose { firing, .. }) = self.take_choice() {
            self.cannot_begin(firing, cause);
        }
    }

    fn take_choice(&mut self) -> Option<Next<T>> {
        self.instance.next.take_if(|next| matches!(next, Next::Choose { .. }))
    }

    /// No guard holds in the group that `row` is the first of, and it has no failure state.
    pub(super) fn reject(&mut self, firing: Firing<T::Payload>, row: RowId, cause: T::Cause) {
        let work = self.row_work(firing, row);
        self.tell(News::Started(&work));
        self.tell(News::Rejected(&work, &cause));
        self.refuse(work.firing, cause);
    }

    /// The table has decided not to take the trigger.
    pub(super) fn refuse(&mut self, firing: Firing<T::Payload>, cause: T::Cause) {
        match &firing.reason {
            Reason::Event { payload, .. } | Reason::Notice { payload, .. } => self.tell(News::Refused(payload, &cause)),
            // A reminder that is not wanted is no reason to stop an instance that can still go on.
            Reason::Timer(_) if self.has_way_on() => {}
            _ if self.is_durable() => self.park_at(firing, cause),
            _ => {}
        }
    }

    /// Something other than the table keeps the trigger from being taken.
    pub(super) fn cannot_begin(&mut self, firing: Firing<T::Payload>, cause: T::Cause) {
        match &firing.reason {
            Reason::Event { payload, is_kept: false, .. } => self.tell(News::Refused(payload, &cause)),
            _ => self.park_at(firing, cause),
        }
    }

    /// Parks the instance so that a retry fires the same trigger again.
    pub(super) fn park_at(&mut self, firing: Firing<T::Payload>, cause: T::Cause) {
        self.instance.next = Some(Next::Fire(firing));
        self.park(cause);
    }

    pub(super) fn has_way_on(&self) -> bool {
        let mut groups = self.instance.lanes().flat_map(|lane| self.graph.groups_of(lane.state));
        self.instance.timers.iter().any(|timer| !timer.spent)
            || groups.any(|group| !matches!(group.trigger, Trigger::Arrival | Trigger::Done | Trigger::Timer(_)))
            || self.instance.is_busy()
    }
}
