//! From a trigger to the row that it takes.

use super::Stepper;
use crate::configuration::{Firing, Next, Reason};
use crate::graph::{Details, Group, RowId, Trigger};
use crate::{Data, Host, News, Obstacle};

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
            Some(row) if group.rows.contains(&row) => self.begin_row(firing, row),
            _ => self.try_row(firing, group.rows.start, None),
        }
    }

    /// The proofs take no event in mid-chain, so a plain machine that has rules holds on to the step too.
    fn stop_at_step_limit(&mut self, firing: Firing<T::Payload>, limit: u32) {
        let cause = self.host.cause(Obstacle::Steps(limit));
        if self.is_durable() || !self.graph.rules.is_empty() {
            self.park_at(firing, cause);
        } else {
            self.tell(News::CutShort(&cause));
        }
    }

    fn try_row(&mut self, firing: Firing<T::Payload>, row: RowId, rejection: Option<T::Cause>) {
        if self.graph.rows[row].is_guarded {
            self.instance.next = Some(Next::Choose { firing, row, rejection });
        } else {
            self.begin_row(firing, row);
        }
    }

    /// Answers [`Question::Guard`](super::Question::Guard): it holds.
    pub fn guard_holds(&mut self) {
        if let Some(Next::Choose { firing, row, .. }) = self.take_choice() {
            self.begin_row(firing, row);
        }
    }

    /// Answers [`Question::Guard`](super::Question::Guard): it does not hold.
    pub fn guard_rejects(&mut self, cause: T::Cause) {
        let Some(Next::Choose { firing, row, rejection }) = self.take_choice() else { return };
        let Some(group) = self.graph.group(self.instance.state, self.graph.rows[row].trigger) else { return };
        let first_rejection = rejection.unwrap_or(cause);
        if group.rows.contains(&(row + 1)) {
            self.try_row(firing, row + 1, Some(first_rejection));
        } else {
            self.reject(firing, group, first_rejection);
        }
    }

    /// Answers [`Question::Guard`](super::Question::Guard): it could not be worked out.
    pub fn guard_fails(&mut self, cause: T::Cause) {
        if let Some(Next::Choose { firing, .. }) = self.take_choice() {
            self.cannot_begin(firing, cause);
        }
    }

    fn take_choice(&mut self) -> Option<Next<T>> {
        self.instance.next.take_if(|next| matches!(next, Next::Choose { .. }))
    }

    fn reject(&mut self, firing: Firing<T::Payload>, group: &'a Group<D>, cause: T::Cause) {
        let mut work = self.row_work(firing, group.rows.start);
        self.tell(News::Started(&work));
        self.tell(News::Rejected(&work, &cause));
        let Some(edge) = &group.on_reject else { return self.refuse(work.firing, cause) };
        match self.divert(&mut work, edge) {
            Ok(()) => {
                work.failure = Some(cause);
                self.instance.next = Some(Next::Work(Box::new(work)));
            }
            Err(fault) => self.cannot_begin(work.firing, fault),
        }
    }

    /// The table has decided not to take the trigger.
    fn refuse(&mut self, firing: Firing<T::Payload>, cause: T::Cause) {
        match &firing.reason {
            Reason::Event { payload, .. } => self.tell(News::Refused(payload, &cause)),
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
        let mut groups = self.graph.groups_of(self.instance.state).iter();
        self.instance.timers.iter().any(|timer| !timer.spent)
            || groups.any(|group| matches!(group.trigger, Trigger::Event(_)))
    }
}
