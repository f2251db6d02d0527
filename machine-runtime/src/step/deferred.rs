//! Mail that waits for a later state.
//!
//! The letters of one event form a queue. The record knows its first and last, and each letter's receipt names the
//! next. So only the letter whose turn it is comes back, and each costs a fixed number of commits however many wait.
//!
//! Release 0.1.0 drops the queues and keeps only the fact that some mail waits. Without them, all of it is recalled on
//! entering a state, as it is on a store that cannot recall one letter.

use machine_step::configuration::Admission;
use machine_step::graph::{Row, Trigger};

use super::{Draft, Runner};
use crate::format::event::IncomingEvent;
use crate::format::family::NoticeName;
use crate::format::journal::EntryKind;
use crate::format::receipt::{Claim, QueuedLetter, ReceiptBody};
use crate::format::record::DeferredQueue;
use crate::graph::flat::Named;

impl Draft {
    pub(super) fn recall_all(&mut self) {
        self.body.deferred_queues.clear();
        self.changes.recall |= std::mem::take(&mut self.body.deferred);
    }

    pub(super) fn recall_unqueued(&mut self) {
        if self.body.deferred_queues.is_empty() {
            self.recall_all();
        }
    }

    fn queue_led_by(&self, key: &str) -> Option<usize> {
        self.body.deferred_queues.iter().position(|queue| queue.first.key == key)
    }

    /// Uses up a letter, and lets the next of its queue move up.
    pub(super) fn consume(&mut self, key: String, receipt: Option<&[u8]>) {
        if let Some(position) = self.queue_led_by(&key) {
            let queues = &mut self.body.deferred_queues;
            if queues[position].last.key == key {
                queues.remove(position);
                self.body.deferred = !queues.is_empty();
            } else if let Some(next) = receipt.and_then(ReceiptBody::next_in_queue) {
                queues[position].first = next;
            } else {
                self.recall_all();
            }
        }
        self.changes.consume = Some(key);
    }
}

impl Runner<'_> {
    pub(super) fn defer(&mut self, claim: Claim, incoming: &IncomingEvent) {
        let draft = &mut *self.draft;
        draft.changes.defer = Some(claim.key.clone());
        if draft.queue_led_by(&claim.key).is_some() {
            return;
        }
        draft.note_incoming(EntryKind::Deferred, incoming);
        let has_unqueued = draft.body.deferred && draft.body.deferred_queues.is_empty();
        draft.body.deferred = true;
        if has_unqueued || !self.policy.recalls_singly {
            return;
        }
        let letter = QueuedLetter { key: claim.key.clone(), since: draft.stamp.revision };
        match draft.body.deferred_queues.iter_mut().find(|queue| queue.event == incoming.name) {
            Some(queue) => draft.changes.receipts.push(std::mem::replace(&mut queue.last, claim).queued_before(letter)),
            None => {
                draft.body.deferred_queues.push(DeferredQueue {
                    event: incoming.name.clone(),
                    first: letter,
                    last: claim,
                });
            }
        }
    }

    /// Brings back the oldest deferred letter that the instance's state does not hold back.
    pub(super) fn recall_deferred(&mut self) {
        if !self.draft.body.deferred {
            return;
        }
        if self.draft.has_lanes && !self.draft.body.deferred_queues.is_empty() {
            return self.recall_among_lanes();
        }
        let queues = &self.draft.body.deferred_queues;
        let is_free = |event: &str| !self.draft.holds_back(self.plan, event);
        let all_come_back = match queues.as_slice() {
            [] => self.plan.graph.events.iter().all(|event| is_free(event.name)),
            queues => queues.iter().all(|queue| is_free(&queue.event) && self.stays_on(&queue.event)),
        };
        if self.draft.changes.defer.is_none() && (all_come_back || !self.policy.recalls_singly && !queues.is_empty()) {
            return self.draft.recall_all();
        }
        let free = queues.iter().filter(|queue| is_free(&queue.event)).map(|queue| &queue.first);
        self.draft.changes.recall_one = free.min_by_key(|letter| letter.since).map(|letter| letter.key.clone());
    }

    /// The same, where letters also wait for the regions that they concern.
    fn recall_among_lanes(&mut self) {
        let draft = &*self.draft;
        let free = draft.body.deferred_queues.iter().filter(|queue| !draft.holds_back(self.plan, &queue.event));
        let mut free: Vec<_> = free.map(|queue| (queue.first.clone(), queue.event.clone())).collect();
        free.sort_by_key(|(letter, _)| letter.since);
        // Two letters whose guards fail, or choose no interrupt, would otherwise bring each other back for ever.
        let deferring = draft.changes.defer.clone();
        let again = deferring.as_ref().and_then(|key| draft.queue_led_by(key));
        let again = again.map(|queue| draft.body.deferred_queues[queue].first.since);
        free.retain(|(letter, _)| again.is_none_or(|since| since == draft.stamp.revision || since < letter.since));
        let first = free.into_iter().find(|(letter, event)| match self.admission_of_mail(event, letter.since) {
            Admission::Now => deferring.as_ref() != Some(&letter.key),
            Admission::ByInterrupting => deferring.is_none(),
            Admission::Later => false,
        });
        self.draft.changes.recall_one = first.map(|(letter, _)| letter.key);
    }

    /// Whether the instance stays where it is whatever becomes of the event, so that no such letter is deferred again.
    fn stays_on(&self, event: &str) -> bool {
        if NoticeName::parse(event).is_some() {
            return false;
        }
        let (flat, indices) = (&self.plan.flat, &self.plan.indices);
        let place = indices.states.get(self.draft.listing.state.as_str()).zip(indices.events.get(event));
        let group = place.and_then(|(&state, &event)| flat.group(state, Trigger::Event(event)));
        let stays = |row: &Row<Named>| {
            row.target.is_none() && row.auto_event.is_none() && row.on_error.is_none() && row.on_timeout.is_none()
        };
        group.is_none_or(|group| group.on_reject.is_none() && flat.rows_of(group).iter().all(stays))
    }
}
