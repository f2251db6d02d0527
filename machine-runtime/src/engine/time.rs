//! How an engine waits and tells the time.

use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use tokio::time::Instant;

use crate::store::Timestamp;

pub(crate) trait Time: Send + Sync {
    /// Waits out a backoff.
    fn sleep(&self, pause: Duration) -> BoxFuture<'_, ()>;

    /// What the store's clock shows now, given that it showed `reading` at the instant `read_at`.
    fn now(&self, reading: Timestamp, read_at: Instant) -> SystemTime;

    /// How long before a moment that must be kept exactly an instance is woken, since it has to be loaded and leased.
    fn lead(&self) -> Duration {
        Duration::from_millis(150)
    }
}

pub(super) struct RealTime;

impl Time for RealTime {
    fn sleep(&self, pause: Duration) -> BoxFuture<'_, ()> {
        Box::pin(tokio::time::sleep(pause))
    }

    fn now(&self, reading: Timestamp, read_at: Instant) -> SystemTime {
        SystemTime::from(reading) + read_at.elapsed()
    }
}
