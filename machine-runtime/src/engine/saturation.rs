//! Limits on how much is served at once, and saying so when work has to wait for one.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::metrics;
use super::throttle::LogThrottle;
use crate::sync::locked;

/// A shorter wait is only a burst.
pub(super) const SATURATED_AFTER: Duration = Duration::from_secs(2);

/// A kind of work that has a limit of its own.
#[derive(Clone, Copy)]
pub(super) enum Work {
    Calls,
    Sends,
    Background,
}

impl Work {
    fn name(self) -> &'static str {
        match self {
            Self::Calls => "calls",
            Self::Sends => "sends",
            Self::Background => "background",
        }
    }

    fn settings(self) -> &'static str {
        match self {
            Self::Calls | Self::Sends => "`max_calls`",
            Self::Background => "`max_background` and `max_slow`",
        }
    }
}

/// Reports that one kind of work has been waiting too long for its turn.
pub(super) struct Saturation {
    machine: Arc<str>,
    work: Work,
    long_waits: Mutex<usize>,
    throttle: LogThrottle,
}

/// A wait that has lasted too long, and ends when this is dropped.
pub(super) struct LongWait<'a>(&'a Saturation);

impl Saturation {
    pub fn new(machine: Arc<str>, work: Work) -> Self {
        metrics::saturated(&machine, work.name(), false);
        Self { machine, work, long_waits: Mutex::new(0), throttle: LogThrottle::default() }
    }

    pub fn long_wait(&self) -> LongWait<'_> {
        if self.throttle.allows_line() {
            let (machine, work, settings) = (&*self.machine, self.work.name(), self.work.settings());
            tracing::warn!(machine, work, "saturated: work has waited {SATURATED_AFTER:?} for room within {settings}");
        }
        self.count(|long_waits| long_waits + 1);
        LongWait(self)
    }

    fn count(&self, change: impl FnOnce(usize) -> usize) {
        let mut long_waits = locked(&self.long_waits);
        *long_waits = change(*long_waits);
        metrics::saturated(&self.machine, self.work.name(), *long_waits > 0);
    }
}

impl Drop for LongWait<'_> {
    fn drop(&mut self) {
        self.0.count(|long_waits| long_waits - 1);
    }
}

/// A fixed number of places, which callers get in the order that they ask.
pub(super) struct Places {
    free: Arc<Semaphore>,
    saturation: Saturation,
}

impl Places {
    pub fn new(machine: Arc<str>, work: Work, count: usize) -> Self {
        Self { free: Arc::new(Semaphore::new(count)), saturation: Saturation::new(machine, work) }
    }

    pub async fn take(&self) -> OwnedSemaphorePermit {
        let mut asking = pin!(self.free.clone().acquire_owned());
        let place = match timeout(SATURATED_AFTER, &mut asking).await {
            Ok(place) => place,
            Err(_) => {
                let _long_wait = self.saturation.long_wait();
                asking.await
            }
        };
        place.expect("the semaphore is never closed")
    }
}
