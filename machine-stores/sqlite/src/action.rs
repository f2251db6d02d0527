//! The transaction of a transactional action, on a connection that one action at a time may use.

use std::error::Error;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use machine_runtime::store::transaction::{Lent, OpenTransaction, Ticket, causes};
use machine_runtime::store::{InstanceKey, Stamp, StoreError, Verdict, Write, async_trait};
use machine_sql::records::stamp;
use machine_sql::{Statement, conclude, ended_early};
use rusqlite::{Connection, OpenFlags};
use tokio::sync::{OwnedMutexGuard, OwnedRwLockWriteGuard, oneshot};

use crate::driver::Sqlite;
use crate::error::{commit_failure, is_busy, store_error, unavailable};
use crate::readers::Readers;
use crate::session::{Session, now};
use crate::writer::when_free;
use crate::{changes, setup};

/// The transaction that [`SqliteStore::transaction`](crate::SqliteStore::transaction) gives an action. It dereferences
/// to rusqlite's connection.
///
/// It holds the file's one write lock. Let it go before the action returns, and neither commit nor roll back.
pub struct ActionTransaction(Lent<Open>);

impl Deref for ActionTransaction {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.0.connection()
    }
}

impl DerefMut for ActionTransaction {
    fn deref_mut(&mut self) -> &mut Connection {
        self.0.slot.as_mut().expect("it was connected before it began")
    }
}

impl std::fmt::Debug for ActionTransaction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ActionTransaction").finish_non_exhaustive()
    }
}

struct Open {
    readers: Arc<Readers>,
    _turn: OwnedRwLockWriteGuard<()>,
    slot: OwnedMutexGuard<Option<Connection>>,
}

/// Begins the transaction that a ticket asks for.
pub(crate) async fn begin(driver: &Sqlite, ticket: Ticket) -> Result<ActionTransaction, StoreError> {
    // Only one action at a time queues for the turn, so the writer gets every other one.
    let slot = driver.for_actions.clone().lock_owned().await;
    let open = Open { readers: driver.readers.clone(), _turn: driver.writer.exclude().await, slot };
    let (instance, (reply, answer)) = (ticket.record.clone().map(|(instance, _)| instance), oneshot::channel());
    tokio::task::spawn_blocking(move || {
        let begun = open.begin(instance.as_ref(), || !reply.is_closed());
        drop(reply.send(begun));
    });
    ticket.lend(answer.await.map_err(unavailable).flatten()).map(ActionTransaction)
}

impl Open {
    fn begin(
        mut self,
        instance: Option<&InstanceKey>,
        is_awaited: impl FnMut() -> bool,
    ) -> Result<(Self, Option<Stamp>), StoreError> {
        self.readers.file.check()?;
        if self.slot.is_none() {
            let connection = setup::connect(self.readers.path(), OpenFlags::empty())?;
            connection.busy_timeout(std::time::Duration::ZERO).map_err(store_error)?;
            *self.slot = Some(connection);
        }
        self.refuse_commits(true)?;
        when_free(|| self.connection().execute_batch("BEGIN IMMEDIATE"), is_awaited).map_err(store_error)?;
        let Some(instance) = instance else { return Ok((self, None)) };
        let select = Statement::new("SELECT incarnation, revision FROM @instances WHERE machine = $1 AND id = $2");
        let found = self.session().run(&select.bind_instance(instance))?.decode(stamp)?.pop();
        Ok((self, found))
    }

    /// After an error that has ended the transaction, each later statement of the action would commit by itself.
    fn refuse_commits(&mut self, refuses: bool) -> Result<(), StoreError> {
        let hook = refuses.then_some(|| true);
        self.slot.as_mut().map_or(Ok(()), |connection| connection.commit_hook(hook)).map_err(store_error)
    }

    fn connection(&self) -> &Connection {
        self.slot.as_ref().expect("it was connected before it began")
    }

    fn session(&self) -> Session<'_> {
        Session { connection: self.connection(), tables: &self.readers.tables }
    }

    fn finish(mut self, write: Option<&Write>) -> Result<Verdict, StoreError> {
        self.refuse_commits(false)?;
        // Some errors end a transaction, and the action may have overlooked one.
        let written = match write {
            _ if self.connection().is_autocommit() => Err(ended_early("it is no longer open")),
            Some(write) => changes::commit_one(self.session(), write),
            None => Ok(Verdict::Applied(now())),
        };
        let ended = match written {
            Ok(Verdict::Applied(_)) => self.connection().execute_batch("COMMIT").map_err(commit_failure),
            _ => Ok(()),
        };
        conclude(written, ended)
    }
}

#[async_trait]
impl OpenTransaction for Open {
    fn is_conflict(&self, error: &(dyn Error + 'static)) -> bool {
        causes(error).filter_map(|error| error.downcast_ref()).any(is_busy)
    }

    async fn commit(self: Box<Self>, write: Option<&Write>) -> Result<Verdict, StoreError> {
        let write = write.cloned();
        let finished = tokio::task::spawn_blocking(move || self.finish(write.as_ref())).await;
        finished.unwrap_or_else(|error| Ok(Verdict::Unknown(unavailable(error))))
    }

    async fn rollback(self: Box<Self>) {}
}

impl Drop for Open {
    fn drop(&mut self) {
        // Closing the connection rolls back too.
        self.slot.take_if(|connection| !connection.is_autocommit() && connection.execute_batch("ROLLBACK").is_err());
    }
}
