//! The work that an engine has under way, and stopping it.

use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::Error;
use crate::store::InstanceKey;

tokio::task_local! {
    /// The instances whose actions are, however indirectly, making this call.
    pub(super) static CALLERS: Vec<InstanceKey>;
}

/// Clones share their tasks.
#[derive(Clone, Default)]
pub(crate) struct Tasks {
    /// No new work is taken up.
    stopping: CancellationToken,
    /// Work under way is dropped.
    halted: CancellationToken,
    tracker: TaskTracker,
}

impl Tasks {
    /// Runs work that a shutdown waits for, and that outlives a caller who stops waiting. `None` if it was halted.
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> JoinHandle<Option<T>> {
        let halted = self.halted.clone();
        self.tracker.spawn(async move {
            tokio::select! {
                biased;
                () = halted.cancelled() => None,
                result = work => Some(result),
            }
        })
    }

    /// Runs a chore for as long as any of that work may need it.
    pub fn spawn_chore(&self, chore: impl Future<Output = ()> + Send + 'static) {
        let tasks = self.clone();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = tasks.halted.cancelled() => {}
                () = tasks.tracker.wait() => {}
                () = chore => {}
            }
        });
    }

    /// A shutdown either refuses a call or waits for this token. It lets an action under way make its calls.
    pub fn admit(&self) -> Result<TaskTrackerToken, Error> {
        let token = self.tracker.token();
        if self.is_stopping() && !is_within_action() { Err(Error::ShutDown {}) } else { Ok(token) }
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    pub async fn stopping(&self) {
        self.stopping.cancelled().await;
    }

    pub fn stop(&self) {
        self.stopping.cancel();
        self.tracker.close();
    }

    pub fn halt(&self) {
        self.stop();
        self.halted.cancel();
    }

    /// Stops, and halts what has not ended within `grace`.
    pub async fn drain(&self, grace: Duration) {
        self.stop();
        if tokio::time::timeout(grace, self.tracker.wait()).await.is_err() {
            self.halt();
        }
    }
}

/// Whether the running code was called by an action.
pub(super) fn is_within_action() -> bool {
    CALLERS.try_with(|callers| !callers.is_empty()).unwrap_or(false)
}
