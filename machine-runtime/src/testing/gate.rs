//! Holding an action in flight, so that a test can act meanwhile.

use std::sync::Arc;

use tokio::sync::watch;

/// Holds each attempt at one action just before its code runs, until it is released or dropped.
///
/// [`TestKit::hold`](super::TestKit::hold) makes one.
#[derive(Debug)]
#[must_use = "dropping it releases the action"]
pub struct Gate(pub(super) Latch);

/// What a gate shares with the attempts that come to it.
#[derive(Clone, Debug, Default)]
pub(super) struct Latch(Arc<watch::Sender<State>>);

#[derive(Debug, Default)]
struct State {
    was_reached: bool,
    is_released: bool,
}

impl Gate {
    /// Waits until an attempt is being held. Its transition and its lease have been committed by then.
    pub async fn reached(&self) {
        self.0.wait_for(|state| state.was_reached).await;
    }

    /// Lets the attempts that are held, and all later ones, run.
    pub fn release(self) {}
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.0.0.send_modify(|state| state.is_released = true);
    }
}

impl Latch {
    pub fn is_released(&self) -> bool {
        self.0.borrow().is_released
    }

    pub async fn pass(&self) {
        self.0.send_modify(|state| state.was_reached = true);
        self.wait_for(|state| state.is_released).await;
    }

    async fn wait_for(&self, condition: impl Fn(&State) -> bool) {
        // The sender is right here, so the channel cannot close.
        drop(self.0.subscribe().wait_for(condition).await);
    }
}
