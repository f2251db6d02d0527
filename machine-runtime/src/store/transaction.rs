//! How a transaction gets from a store to an action, and from there to the engine, which ends it.
//!
//! The engine gives the store a [`Ticket`] and keeps its [`Stub`]. The store begins a transaction and wraps it in a
//! [`Lent`], which hands it back when the action lets go.

#![allow(missing_docs, clippy::missing_errors_doc, reason = "it is hidden, and only this project's stores use it")]

use std::error::Error;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use tokio::sync::oneshot::{self, error::TryRecvError};

use super::{InstanceKey, Stamp, StoreError, StoreErrorKind, Verdict, Write, async_trait};

/// A transaction that an action has worked in. Dropping it rolls it back.
#[async_trait]
pub trait OpenTransaction: Send + 'static {
    /// Whether the action's error, or one of its sources, is the driver's report of a deadlock or a conflict.
    fn is_conflict(&self, error: &(dyn Error + 'static)) -> bool;

    /// Applies the write, if there is one, and commits. With any verdict but `Applied` and `Unknown` it rolls back.
    ///
    /// After `Unknown` the write must never be sent again, since it would land without the action's rows. `Err` says
    /// that it was certainly rolled back, and that the attempt may work when it is repeated.
    async fn commit(self: Box<Self>, write: Option<&Write>) -> Result<Verdict, StoreError>;

    /// Rolls back, and waits until the locks are free.
    async fn rollback(self: Box<Self>);
}

/// What became of a [`Ticket`].
pub enum Handback {
    /// The action has let go of its transaction.
    Open(Box<dyn OpenTransaction>),
    /// None was begun, since the record has a later revision.
    Stale,
    /// None was begun. The attempt may work when it is repeated if the kind is `Unavailable`.
    Failed(StoreError),
    /// The guard is still alive. Its transaction rolls back when it is dropped.
    Kept,
    /// The action gave up while the transaction was being begun.
    Unused,
}

/// The right to begin one transaction.
pub struct Ticket {
    /// The record to lock, and the stamp that it must have. The test kit, which keeps its records elsewhere, gives none.
    pub record: Option<(InstanceKey, Stamp)>,
    /// After this long the database may end the transaction, so that a frozen process loses its locks.
    pub time_limit: Duration,
    back: oneshot::Sender<Handback>,
    when_lent: Option<Box<dyn FnOnce() + Send + Sync>>,
}

/// The engine's half of a [`Ticket`].
pub struct Stub(oneshot::Receiver<Handback>);

impl Stub {
    /// To be called once the action's future is gone.
    #[must_use]
    pub fn redeem(mut self) -> Handback {
        match self.0.try_recv() {
            Ok(handback) => handback,
            Err(TryRecvError::Empty) => Handback::Kept,
            Err(TryRecvError::Closed) => Handback::Unused,
        }
    }
}

impl Ticket {
    #[must_use]
    pub fn new(record: Option<(InstanceKey, Stamp)>, time_limit: Duration) -> (Self, Stub) {
        let (back, stub) = oneshot::channel();
        (Self { record, time_limit, back, when_lent: None }, Stub(stub))
    }

    /// Has `tell` called once the transaction has begun, so that the wait for it does not count against its time.
    pub(crate) fn when_lent(self, tell: impl FnOnce() + Send + Sync + 'static) -> Self {
        Self { when_lent: Some(Box::new(tell)), ..self }
    }

    fn lent<T: OpenTransaction>(mut self, open: T) -> Lent<T> {
        self.when_lent.take().into_iter().for_each(|tell| tell());
        Lent(Some((open, self)))
    }

    /// Lends a transaction that was `begun`, and that found this stamp on the record once it had locked it.
    pub fn lend<T: OpenTransaction>(
        self,
        begun: Result<(T, Option<Stamp>), StoreError>,
    ) -> Result<Lent<T>, StoreError> {
        let error = match (begun, &self.record) {
            (Err(error), _) => error,
            (Ok((open, _)), None) => return Ok(self.lent(open)),
            (Ok((open, Some(found))), Some((_, stamp))) if found == *stamp => return Ok(self.lent(open)),
            (Ok((_, Some(found))), Some((_, stamp))) if found.incarnation == stamp.incarnation => {
                self.hand_back(Handback::Stale);
                return Err(StoreError::new(StoreErrorKind::Unavailable, "the instance has changed meanwhile"));
            }
            (Ok(_), Some((InstanceKey { machine, id }, _))) => {
                let message = format!(
                    "this store does not hold the {machine} {id:?}: ask for the transaction on the engine's own store"
                );
                StoreError::new(StoreErrorKind::Configuration, message)
            }
        };
        self.hand_back(Handback::Failed(error.clone()));
        Err(error)
    }

    /// If the engine no longer waits, a transaction is dropped here.
    pub fn hand_back(self, handback: Handback) {
        drop(self.back.send(handback));
    }
}

/// A transaction in an action's hands. It is empty only while it is dropped.
pub struct Lent<T: OpenTransaction>(Option<(T, Ticket)>);

impl<T: OpenTransaction> Deref for Lent<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.as_ref().expect("it is not being dropped").0
    }
}

impl<T: OpenTransaction> DerefMut for Lent<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0.as_mut().expect("it is not being dropped").0
    }
}

impl<T: OpenTransaction> Drop for Lent<T> {
    fn drop(&mut self) {
        if let Some((open, ticket)) = self.0.take() {
            ticket.hand_back(Handback::Open(Box::new(open)));
        }
    }
}

/// The error and each of its sources.
pub fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}
