//! Telling the scheduler of work before its next poll.

use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::Notify;

#[derive(Default)]
pub(super) struct Wakeup {
    signal: Notify,
    letters: AtomicU64,
}

impl Wakeup {
    /// Has the scheduler look at the store now.
    pub fn wake(&self) {
        self.signal.notify_one();
    }

    pub async fn woken(&self) {
        self.signal.notified().await;
    }

    /// Has the scheduler look for a letter that has just been committed.
    pub fn expect_mail(&self) {
        self.letters.fetch_add(1, Ordering::Relaxed);
        self.wake();
    }

    /// A count that rises with each call of [`expect_mail`](Self::expect_mail).
    pub fn letters(&self) -> u64 {
        self.letters.load(Ordering::Relaxed)
    }
}
