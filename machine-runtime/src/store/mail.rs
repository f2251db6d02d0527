//! Events on their way to an instance.

use super::{InstanceKey, Timestamp};

/// An event to put in an inbox.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Letter {
    /// Whose inbox.
    pub instance: InstanceKey,
    /// Names the letter and its receipt.
    pub key: String,
    /// The event.
    pub body: Vec<u8>,
    /// The body of the receipt, which outlives the letter and so keeps it from being sent twice.
    pub receipt: Vec<u8>,
    /// The states that defer this event, or `None` if the sender does not know. It is not stored.
    pub deferred_in: Option<Vec<String>>,
}

impl Letter {
    /// Whether there is room for it at an instance in `state`, where `waiting` letters wait and `deferred` of those are
    /// deferred.
    ///
    /// An event that the state does not defer may be the one that releases the deferred letters, so up to `capacity`
    /// of them do not count against it. An inbox therefore holds at most twice its capacity.
    #[must_use]
    pub fn fits(&self, capacity: u32, state: &str, waiting: u32, deferred: u32) -> bool {
        let may_release = self.deferred_in.as_ref().is_some_and(|states| states.iter().all(|other| other != state));
        let uncounted = if may_release { deferred.min(capacity) } else { 0 };
        waiting.saturating_sub(uncounted) < capacity
    }
}

/// A letter that waits in an inbox.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mail {
    /// The letter's key.
    pub key: String,
    /// The letter's body.
    pub body: Vec<u8>,
    /// When it was enqueued.
    pub sent_at: Timestamp,
    /// Whether it waits for the next state.
    pub deferred: bool,
}

/// A store's answer to a [`Letter`]. Only `Added` changed anything.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Enqueued {
    /// It is in the inbox.
    Added,
    /// There is no such instance.
    NoInstance,
    /// Its key already has a receipt, with this body.
    Duplicate(Vec<u8>),
    /// The inbox is at its capacity.
    Full,
}
