//! A user's transaction.

use std::slice;
use std::time::Duration;

use machine_runtime::__private::guest::Guest;
use machine_runtime::store::{
    Enqueued, InstanceKey, Letter, Loaded, Read, Routed, StoreError, StoreErrorKind, Tag, Verdict, Write, extras,
};
use mongodb::ClientSession;

use crate::commit;
use crate::error::{Failure, error};
use crate::read::letters_of;
use crate::server::{Server, Session};

/// Outside a transaction, each operation would be committed by itself. The driver says whether one is open only by
/// refusing to start another, which takes no round trip.
pub(crate) async fn require_transaction(session: &mut ClientSession) -> Result<(), Failure> {
    if session.start_transaction().await.is_err() {
        return Ok(());
    }
    session.abort_transaction().await?;
    Err(error(StoreErrorKind::Unavailable, "the session's transaction has not begun, or has already ended").into())
}

/// A store's visit to a user's transaction.
pub(crate) struct Visit<'a>(Session<'a>);

impl<'a> Visit<'a> {
    pub(crate) async fn begin(server: &'a Server, session: &'a mut ClientSession) -> Result<Self, StoreError> {
        require_transaction(session).await?;
        Ok(Self(Session::borrowed(server, session)))
    }

    /// There are no savepoints, so only an abort keeps the user from committing half of a change.
    async fn all_or_nothing<T>(&mut self, result: Result<T, Failure>) -> Result<T, StoreError> {
        if result.is_err() {
            drop(self.0.driver.abort_transaction().await);
        }
        Ok(result?)
    }
}

impl Guest for Visit<'_> {
    async fn commit(&mut self, write: &Write) -> Result<Verdict, StoreError> {
        let verdicts = extras::commit(&mut self.0, slice::from_ref(write)).await;
        Ok(self.all_or_nothing(verdicts).await?.remove(0))
    }

    async fn enqueue(&mut self, letter: &Letter, capacity: u32) -> Result<Enqueued, StoreError> {
        let enqueued = commit::enqueue(&mut self.0, letter, capacity).await;
        self.all_or_nothing(enqueued).await
    }

    async fn enqueue_by(
        &mut self,
        tag: &Tag,
        letter: &Letter,
        capacity: u32,
        lifetime: Duration,
    ) -> Result<Routed, StoreError> {
        let routed = extras::enqueue_by(&mut self.0, tag, letter, capacity, lifetime).await;
        self.all_or_nothing(routed).await
    }

    async fn receipt(&mut self, instance: &InstanceKey, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.load(&Read::new(instance.clone(), Some(key.into()))).await?.receipt)
    }

    /// It needs no lock: the server refuses a write from a snapshot that is not the latest.
    async fn load(&mut self, read: &Read) -> Result<Loaded, StoreError> {
        let (mut loaded, has_mail) = self.0.load_records(slice::from_ref(read)).await?.remove(0);
        if has_mail
            && let Some(head) =
                self.0.find(&self.0.server.instances, letters_of(&read.instance, &[false], 1)).await?.pop()
        {
            head.give_mail(&mut loaded)?;
        }
        Ok(loaded)
    }
}
