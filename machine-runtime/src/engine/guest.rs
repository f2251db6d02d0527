//! Calls inside a user's transaction, written once for this project's stores.

#![allow(clippy::missing_errors_doc, reason = "it is hidden, and the stores document their own methods")]

use std::ops::ControlFlow;
use std::time::Duration;

use crate::store::{
    Enqueued, InstanceKey, Letter, Loaded, Read, Routed, StoreError, StoreErrorKind, Tag, Verdict, Write,
};
use crate::{Create, Error, Fire, Machine, Outcome, Post, Sent};

/// A user's transaction. It gets all of each operation or none, even if the user commits after an error.
#[allow(async_fn_in_trait, reason = "a future is `Send` if the connection is, which SQLite's is not")]
pub trait Guest {
    /// Applies a write with its extras, unless it is stale or something that it wants is taken.
    async fn commit(&mut self, write: &Write) -> Result<Verdict, StoreError>;

    /// As `Store::enqueue`.
    async fn enqueue(&mut self, letter: &Letter, capacity: u32) -> Result<Enqueued, StoreError>;

    /// As `Store::enqueue_by`.
    async fn enqueue_by(
        &mut self,
        tag: &Tag,
        letter: &Letter,
        capacity: u32,
        lifetime: Duration,
    ) -> Result<Routed, StoreError>;

    /// The receipt of an instance that is known to exist, though it may be newer than the snapshot.
    async fn receipt(&mut self, instance: &InstanceKey, key: &str) -> Result<Option<Vec<u8>>, StoreError>;

    /// Locks the record against other commits, and loads it.
    async fn load(&mut self, read: &Read) -> Result<Loaded, StoreError>;
}

/// As `create_in`.
pub async fn create<M: Machine>(mut guest: impl Guest, call: Create<'_, M>) -> Result<Sent, Error<M::State>> {
    let staged = call.stage()?;
    match (guest.commit(staged.write()).await?, staged.key()) {
        (Verdict::Applied(_), _) => Ok(staged.created()),
        (Verdict::Taken(taken), _) => Err(staged.taken(taken)),
        (_, Some(key)) => staged.existed(guest.receipt(&staged.write().instance, key).await?.as_deref()),
        (_, None) => staged.existed(None),
    }
}

/// As `send_in`.
pub async fn send<M: Machine>(mut guest: impl Guest, call: Post<'_, M>) -> Result<Sent, Error<M::State>> {
    let staged = call.stage()?;
    let (letter, capacity) = (staged.letter(), staged.capacity());
    if let Some((tag, lifetime)) = staged.value() {
        return staged.outcome(guest.enqueue_by(tag, letter, capacity, lifetime).await?.enqueued);
    }
    let enqueued = guest.enqueue(letter, capacity).await?;
    let (Enqueued::NoInstance, Some(creation)) = (&enqueued, staged.creation()) else {
        return staged.outcome(enqueued);
    };
    match guest.commit(creation).await? {
        Verdict::Applied(_) => staged.outcome(Enqueued::Added),
        Verdict::Taken(taken) => Err(staged.taken(taken)),
        _ => match guest.enqueue(letter, capacity).await? {
            Enqueued::NoInstance => Err(outdated(&letter.instance).into()),
            enqueued => staged.outcome(enqueued),
        },
    }
}

/// As `fire_in`. Timers and mail that are due go first, each in a write of its own.
pub async fn fire<M: Machine>(mut guest: impl Guest, call: Fire<'_, M>) -> Result<Outcome<M::State>, Error<M::State>> {
    let mut staged = call.stage()?;
    loop {
        let loaded = guest.load(staged.read()).await?;
        let write = match staged.decide(loaded) {
            ControlFlow::Break(result) => return result,
            ControlFlow::Continue(write) => write,
        };
        let verdict = guest.commit(&write).await?;
        if let Some(result) = staged.applied(verdict) {
            return result;
        }
    }
}

/// The error of a transaction that cannot see what another has done to an instance.
#[must_use]
pub fn outdated(InstanceKey { machine, id }: &InstanceKey) -> StoreError {
    let message = format!("the {machine} {id:?} has changed since this transaction began: run the transaction again");
    StoreError::new(StoreErrorKind::Unavailable, message)
}
