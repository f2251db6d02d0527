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
