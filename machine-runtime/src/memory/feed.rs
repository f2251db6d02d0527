use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use crate::store::{Lag, Outbox, Page, Settle, Timestamp};

/// The outboxes of one feed.
#[derive(Default)]
pub(super) struct Feed {
    outboxes: BTreeMap<Arc<str>, Queue>,
    /// Each outbox, by the time from which it may be taken.
    agenda: BTreeSet<(Timestamp, Arc<str>)>,
    last_place: u64,
}

struct Queue {
    changes: VecDeque<Page>,
    due_at: Timestamp,
    token: Option<u64>,
}

impl Feed {
    pub(super) fn append(&mut self, id: &Arc<str>, body: &[u8], now: Timestamp) {
        let queue = self.outboxes.entry(id.clone()).or_insert_with(|| {
            self.agenda.insert((now, id.clone()));
            Queue { changes: VecDeque::new(), due_at: now, token: None }
        });
        self.last_place += 1;
        queue.changes.push_back(Page::new(self.last_place, now, body.to_vec()));
    }

    pub(super) fn take(&mut self, token: u64, now: Timestamp, until: Timestamp, limits: (usize, usize)) -> Vec<Outbox> {
        let (instances, each) = limits;
        let due: Vec<_> = self.agenda.iter().take_while(|(at, _)| *at <= now).take(instances).cloned().collect();
        let mut taken = Vec::new();
        for entry in due {
            self.agenda.remove(&entry);
            let (_, id) = entry;
            let Some(queue) = self.outboxes.get_mut(&id) else { continue };
            (queue.due_at, queue.token) = (until, Some(token));
            taken.push(Outbox::new(&*id, queue.changes.iter().take(each).cloned().collect()));
            self.agenda.insert((until, id));
        }
        taken
    }

    pub(super) fn settle(&mut self, token: u64, settle: &Settle, now: Timestamp) -> bool {
        let id = Arc::<str>::from(&*settle.id);
        let Some(queue) = self.outboxes.get_mut(&id).filter(|queue| queue.token == Some(token)) else { return false };
        let handled = queue.changes.partition_point(|change| Some(change.revision) <= settle.through);
        queue.changes.drain(..handled);
        self.agenda.remove(&(queue.due_at, id.clone()));
        if queue.changes.is_empty() {
            self.outboxes.remove(&id);
        } else {
            queue.due_at = now.after(settle.pause);
            self.agenda.insert((queue.due_at, id));
        }
        true
    }

    pub(super) fn lag(&self, now: Timestamp) -> Lag {
        let changes = self.outboxes.values().map(|queue| queue.changes.len() as u64).sum();
        let oldest = self.outboxes.values().filter_map(|queue| Some(queue.changes.front()?.at)).min();
        Lag { changes, oldest, now }
    }
}
