//! Keeping a lasting trouble from flooding the log.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use crate::sync::locked;

const INTERVAL: Duration = Duration::from_secs(60);

/// Lets one line through a minute.
#[derive(Default)]
pub(super) struct LogThrottle {
    last_line: Mutex<Option<Instant>>,
}

impl LogThrottle {
    pub fn allows_line(&self) -> bool {
        let mut last_line = locked(&self.last_line);
        let allowed = last_line.is_none_or(|at| at.elapsed() >= INTERVAL);
        if allowed {
            *last_line = Some(Instant::now());
        }
        allowed
    }
}
