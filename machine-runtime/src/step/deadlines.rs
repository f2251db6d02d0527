//! A record's timers on the store's clock.

use std::time::Duration;

use super::Draft;
use crate::api::view::PendingTimer;
use crate::format::record::{Due, STATE_TIMEOUT, Timer};
use crate::store::{Timestamp, Wake};

impl Due {
    pub(crate) fn resolve(self, committed_at: Timestamp) -> Timestamp {
        match self {
            Self::In(millis) => committed_at.after(Duration::from_millis(millis)),
            Self::At(time) => time,
        }
    }
}

/// The earliest of the deadlines.
pub(super) fn wake_for(deadlines: impl Iterator<Item = Due>) -> Wake {
    let mut wake = Wake::default();
    for due in deadlines {
        match due {
            Due::At(time) => wake.at = wake.at.into_iter().chain([time]).min(),
            Due::In(millis) => wake.after = wake.after.into_iter().chain([Duration::from_millis(millis)]).min(),
        }
    }
    wake
}

impl Draft {
    pub(super) fn fix_deadlines(&mut self, committed_at: Timestamp) {
        for timer in &mut self.body.timers {
            timer.due = Due::At(timer.due.resolve(committed_at));
        }
        for pause in &mut self.body.lanes.pauses {
            pause.due = Due::At(pause.due.resolve(committed_at));
        }
    }

    fn running_timers(&self) -> impl Iterator<Item = &Timer> {
        self.body.timers.iter().filter(|timer| !timer.spent)
    }

    pub(super) fn timer_wake(&self) -> Wake {
        wake_for(self.running_timers().map(|timer| timer.due))
    }

    /// The timer to fire now, and when it was due. On a tie, a row goes before the state's timeout.
    pub(super) fn due_timer(&self) -> Option<(Timestamp, &str)> {
        let order = |timer: &&Timer| (timer.due.resolve(self.now), timer.text == STATE_TIMEOUT);
        let first = self.running_timers().min_by_key(order)?;
        Some((first.due.resolve(self.now), &*first.key)).filter(|&(due, _)| due <= self.now)
    }

    pub(super) fn pending_timers(&self) -> Vec<PendingTimer> {
        let pending = |timer: &Timer| PendingTimer {
            state: timer.state.to_string(),
            trigger: timer.text.to_string(),
            due: timer.due.resolve(self.now).into(),
        };
        let mut timers: Vec<_> = self.running_timers().map(pending).collect();
        timers.sort_by_key(|timer| timer.due);
        timers
    }
}
