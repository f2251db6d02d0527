//! Attempts that have done nothing, and are to be made later at the cost of no retry.

use std::time::Duration;

use super::{Draft, Runner};
use crate::format::record::Wait;
use crate::store::Timestamp;

impl Draft {
    /// What the attempt with this key has been waiting for.
    pub fn wait_of(&self, key: u64) -> Option<Wait> {
        self.body.waits.iter().copied().find(|wait| wait.key == key)
    }

    /// The attempt has not begun, and looks for its turn again after `pause`. It may have reserved a `start`.
    pub fn wait_for_turn(&mut self, key: u64, start: Option<Timestamp>, pause: Duration) {
        let since = self.wait_of(key).map_or(self.now, |wait| wait.since);
        self.end_wait(key);
        self.body.waits.push(Wait { key, since, start });
        self.pause_for(pause, true);
    }

    pub fn end_wait(&mut self, key: u64) {
        self.body.waits.retain(|wait| wait.key != key);
    }

    /// The attempt follows `pause` after the next commit. If that `is_stored`, it holds no task or lease meanwhile.
    pub fn pause_for(&mut self, pause: Duration, is_stored: bool) {
        // With no pause at all, a clock that stands still would never get past it.
        self.changes.pause = Some(pause.max(Duration::from_millis(1)));
        self.changes.stores_pause = is_stored;
    }
}

impl Runner<'_> {
    /// The attempt has asked to be made again after `pause`.
    pub fn put_off(&mut self, pause: Duration, is_stored: bool) {
        if self.step(|stepper| stepper.put_off()) {
            self.draft.pause_for(pause, is_stored);
        }
    }
}
