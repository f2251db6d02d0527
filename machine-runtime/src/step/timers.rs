//! Starting, following and cancelling timers.

use std::time::{Duration, UNIX_EPOCH};

use super::plan::{Node, STATE_TIMEOUT, TimerKind, TimerPlan};
use super::{Draft, Stepper};
use crate::api::machine::Deadline;
use crate::api::view::PendingTimer;
use crate::format::journal::Cause;
use crate::format::record::{Due, Next, Timer, Trigger};
use crate::store::{Timestamp, Wake};

impl Due {
    fn resolve(self, committed_at: Timestamp) -> Timestamp {
        match self {
            Self::In(millis) => committed_at.after(Duration::from_millis(millis)),
            Self::At(time) => time,
        }
    }
}

impl Draft {
    pub(super) fn fix_deadlines(&mut self, committed_at: Timestamp) {
        for timer in &mut self.body.timers {
            timer.due = Due::At(timer.due.resolve(committed_at));
        }
    }

    fn running_timers(&self) -> impl Iterator<Item = &Timer> {
        self.body.timers.iter().filter(|timer| !timer.spent)
    }

    pub(super) fn timer_wake(&self) -> Wake {
        let mut wake = Wake::default();
        for timer in self.running_timers() {
            match timer.due {
                Due::At(time) => wake.at = wake.at.into_iter().chain([time]).min(),
                Due::In(millis) => wake.after = wake.after.into_iter().chain([Duration::from_millis(millis)]).min(),
            }
        }
        wake
    }

    /// The timer to fire now, and when it was due. On a tie, a row goes before the state's timeout.
    pub(super) fn due_timer(&self) -> Option<(Timestamp, &str)> {
        let order = |timer: &&Timer| (timer.due.resolve(self.now), timer.text == STATE_TIMEOUT);
        let first = self.running_timers().min_by_key(order)?;
        Some((first.due.resolve(self.now), first.key.as_str())).filter(|&(due, _)| due <= self.now)
    }

    pub(super) fn pending_timers(&self) -> Vec<PendingTimer> {
        let pending = |timer: &Timer| PendingTimer {
            state: timer.state.clone(),
            trigger: timer.text.clone(),
            due: timer.due.resolve(self.now).into(),
        };
        let mut timers: Vec<_> = self.running_timers().map(pending).collect();
        timers.sort_by_key(|timer| timer.due);
        timers
    }
}

impl Stepper<'_> {
    pub fn fire_timer(&mut self, key: &str) {
        let Some(timer) = self.draft.body.timers.iter_mut().find(|timer| timer.key == key) else { return };
        timer.spent = true;
        if timer.text != STATE_TIMEOUT {
            self.draft.body.next = Some(Next::Fire(Trigger::Timer(key.into()).into()));
            self.draft.chain().by_timer = true;
            return;
        }
        let state = timer.state.clone();
        // A deployment may remove a timeout without making a new version.
        if self.node().is_ok_and(|node| node.timers.iter().any(|timer| timer.key == key)) {
            self.draft.park(Cause::StateTimedOut { state });
        }
    }

    /// Cancels the timers of every state but `within` and its parents.
    pub(super) fn cancel_timers_outside(&mut self, within: Option<&str>) {
        let kept = within.and_then(|state| self.plan.node(state).ok()).map_or(&[][..], |node| &node.lineage);
        self.draft.body.timers.retain(|timer| kept.iter().any(|state| state.name == timer.state));
    }

    /// Keys differ between versions, so a migrated instance keeps the timers that are written the same in both.
    pub(super) fn match_timers_to_plan(&mut self) {
        let Ok(node) = self.node() else { return };
        self.draft.body.timers.retain_mut(|timer| {
            let same = node.timers.iter().find(|known| known.state == timer.state && known.text() == timer.text);
            same.map(|known| timer.key.clone_from(&known.key)).is_some()
        });
    }

    pub(super) fn start_timers(&mut self, node: &Node) -> Result<(), Cause> {
        for plan in &node.timers {
            if !self.draft.body.timers.iter().any(|timer| timer.key == plan.key) {
                let due = self.due(plan)?;
                self.start_timer(plan, due);
            }
        }
        Ok(())
    }

    fn start_timer(&mut self, plan: &TimerPlan, due: Option<Due>) {
        let timer = |due| Timer {
            key: plan.key.clone(),
            state: plan.state.into(),
            text: plan.text().into(),
            due,
            spent: false,
        };
        self.draft.body.timers.extend(due.map(timer));
    }

    fn due(&self, plan: &TimerPlan) -> Result<Option<Due>, Cause> {
        let deadline = match plan.kind {
            TimerKind::Rows(_, timer) => self.code.deadline(timer.code, self.ctx).map_err(Cause::fault)?,
            TimerKind::StateTimeout(timeout) => Deadline::After(timeout),
        };
        Ok(match deadline {
            Deadline::After(delay) => Some(Due::In(Timestamp::delay_millis(delay).unsigned_abs())),
            // By way of a delay, which rounds up.
            Deadline::At(time) => {
                Some(Due::At(Timestamp::default().after(time.duration_since(UNIX_EPOCH).unwrap_or_default())))
            }
            Deadline::Never => None,
        })
    }

    /// Timers are held while work is in flight, so reading `at(..)` again on coming to rest is as good as at each commit.
    pub(super) fn rest(&mut self) {
        if let Err(cause) = self.follow_context().and_then(|()| self.count_overdue()) {
            self.draft.park(cause);
        }
    }

    fn follow_context(&mut self) -> Result<(), Cause> {
        let Some(node) = self.node().ok().filter(|node| !node.state.terminal) else { return Ok(()) };
        for plan in &node.timers {
            if matches!(plan.kind, TimerKind::Rows(_, timer) if timer.follows_context) {
                let due = self.due(plan)?;
                let timers = &mut self.draft.body.timers;
                if !timers.iter().any(|timer| timer.key == plan.key && Some(timer.due) == due) {
                    timers.retain(|timer| timer.key != plan.key);
                    self.start_timer(plan, due);
                }
            }
        }
        Ok(())
    }

    /// A timer that leads back to itself and is due at once is a loop, though each turn is a chain of its own.
    fn count_overdue(&mut self) -> Result<(), Cause> {
        let by_timer = self.draft.chain().by_timer;
        let overdue = by_timer && self.draft.due_timer().is_some();
        let count = &mut self.draft.body.overdue;
        *count = if overdue { count.saturating_add(1) } else { 0 };
        if *count < self.step_limit {
            return Ok(());
        }
        *count = 0;
        Err(Cause::Limit { message: format!("{} timers in a row were due at once", self.step_limit) })
    }
}
