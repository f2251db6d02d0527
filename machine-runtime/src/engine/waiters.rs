//! The callers who wait for one instance. They are served in the order that they came, and only the first polls.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use crate::sync::locked;

/// Whoever holds it has the turn. Tokio's mutex is handed on in the order of asking.
type Queue = tokio::sync::Mutex<()>;

#[derive(Default)]
pub(super) struct WaitQueues(Mutex<HashMap<Arc<str>, Weak<Queue>>>);

impl WaitQueues {
    pub fn of(&self, id: &Arc<str>) -> Arc<Queue> {
        let mut queues = locked(&self.0);
        // Sweeping only when the map would grow keeps the cost constant on average.
        if queues.len() == queues.capacity() {
            queues.retain(|_, queue| queue.strong_count() > 0);
        }
        let slot = queues.entry(id.clone()).or_default();
        slot.upgrade().unwrap_or_else(|| {
            let queue = Arc::default();
            *slot = Arc::downgrade(&queue);
            queue
        })
    }
}
