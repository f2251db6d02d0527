//! Events on their way to an instance.

use super::{InstanceKey, Tag, Timestamp};

/// Starts the key of a child's notice to its parent. It sorts after every key that does not start so.
///
/// With [`Abilities::CHILDREN`](super::Abilities::CHILDREN), such a letter is left out of every count of its inbox. So
/// it takes no room from other letters, and a load costs the same however many wait.
pub const NOTICE_PREFIX: &str = "\u{10ffff}\u{10ffff}";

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
    /// In [`Write::letters`](super::Write::letters), the letter is left out unless its instance has this incarnation.
    pub incarnation: Option<u64>,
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

/// One letter for each instance that has a tag.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Broadcast {
    /// The tag.
    pub tag: Tag,
    /// The letter. Its `instance` names the machine, and the id is ignored.
    pub letter: Letter,
}

impl Broadcast {
    /// A copy of `letter` for each instance with `tag`.
    #[must_use]
    pub fn new(tag: Tag, letter: Letter) -> Self {
        Self { tag, letter }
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
