//! Bounding a call on the store in time, and repeating one that failed.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep, timeout};

use crate::store::{StoreError, StoreErrorKind};
use crate::sync::panic_message;

/// How long one call on the store may take.
#[derive(Clone, Copy)]
pub(super) struct TimeLimit(pub Duration);

impl TimeLimit {
    /// `Err` if the call gave no answer.
    pub async fn bound<T>(self, call: impl Future<Output = T>) -> Result<T, StoreError> {
        match timeout(self.0, AssertUnwindSafe(call).catch_unwind()).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(panic)) => Err(unavailable(format!("the store {}", panic_message(&*panic)))),
            Err(_) => Err(unavailable(format!("no answer within {:?}", self.0))),
        }
    }

    pub fn retries(self) -> Retries {
        Retries { time_limit: self.0, since: None, pause: Duration::from_millis(10) }
    }
}

pub(super) struct Retries {
    time_limit: Duration,
    /// The first failure, so that a call that timed out is tried again too.
    since: Option<Instant>,
    pause: Duration,
}

impl Retries {
    /// Waits before the next try, or says that there is none.
    pub async fn pause(&mut self) -> bool {
        let has_time = self.since.get_or_insert_with(Instant::now).elapsed() < self.time_limit;
        if has_time {
            sleep(self.pause).await;
            self.pause = (self.pause * 2).min(Duration::from_secs(1));
        }
        has_time
    }
}

pub(super) fn unavailable(message: impl Into<String>) -> StoreError {
    StoreError::new(StoreErrorKind::Unavailable, message.into())
}
