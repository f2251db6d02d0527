use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::time::Instant;

use crate::store::Timestamp;
use crate::sync::locked;

/// The time of a [`MemoryStore`](crate::MemoryStore), which a test can move. Clones show the same time.
///
/// It runs at the pace of `tokio::time`, so it stands still while that is paused. It stays within the range of a
/// [`Timestamp`].
#[derive(Clone, Debug)]
pub struct Clock(Arc<Mutex<Setting>>);

/// What the clock showed when it was last set.
#[derive(Debug)]
struct Setting {
    since_epoch: Duration,
    /// `None` for a clock that stands still.
    at: Option<Instant>,
}

impl Setting {
    fn reading(&self, at: Instant) -> Duration {
        let elapsed = self.at.map_or(Duration::ZERO, |set| at - set);
        self.since_epoch.saturating_add(elapsed).min(Timestamp::default().until(Timestamp::MAX))
    }
}

impl Clock {
    /// A clock that starts at the system's time.
    #[must_use]
    pub fn new() -> Self {
        Self::starting_at(SystemTime::now())
    }

    /// A clock that shows `time` now.
    #[must_use]
    pub fn starting_at(time: SystemTime) -> Self {
        let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        Self(Arc::new(Mutex::new(Setting { since_epoch, at: Some(Instant::now()) })))
    }

    #[cfg(feature = "testing")]
    pub(crate) fn stopped_at(time: SystemTime) -> Self {
        let clock = Self::starting_at(time);
        locked(&clock.0).at = None;
        clock
    }

    /// The time that it shows.
    #[must_use]
    pub fn now(&self) -> SystemTime {
        UNIX_EPOCH + locked(&self.0).reading(Instant::now())
    }

    /// Steps forward. Tokio's own timers do not notice.
    pub fn advance(&self, by: Duration) {
        self.set(|reading| reading.saturating_add(by));
    }

    /// Steps back, as a server's clock does when it is corrected.
    pub fn rewind(&self, by: Duration) {
        self.set(|reading| reading.saturating_sub(by));
    }

    fn set(&self, change: impl FnOnce(Duration) -> Duration) {
        let mut setting = locked(&self.0);
        let at = Instant::now();
        *setting = Setting { since_epoch: change(setting.reading(at)), at: setting.at.and(Some(at)) };
    }
}

impl Default for Clock {
    fn default() -> Self {
        Self::new()
    }
}
