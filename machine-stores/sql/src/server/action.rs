//! The transaction of a transactional action.
//!
//! It takes its connection straight from the pool, since the store's settings would not suit the user's queries.

use std::error::Error;
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use machine_runtime::store::transaction::{Lent, OpenTransaction, Ticket, causes};
use machine_runtime::store::{
    InstanceKey, Stamp, StoreError, StoreErrorKind, Timestamp, Verdict, Write, async_trait, extras,
};
use sqlx::{AssertSqlSafe, Transaction};
use tokio::runtime::Handle;
use tokio::sync::OwnedSemaphorePermit;

use super::joined::Joined;
use super::remote::ANSWER_TIMEOUT;
use super::{Connection, Fate, Host, Remote, Server, failure, within};
use crate::extras::Bulk;
use crate::records::stamp;
use crate::{Failure, commit};

/// An action's transaction, with its place among those that the pool allows.
pub struct Open<S: Server> {
    remote: Arc<Remote<S>>,
    /// `None` once it is being ended.
    inner: Option<(Transaction<'static, S::Database>, OwnedSemaphorePermit)>,
}

impl<S: Server> Remote<S> {
    /// Begins the transaction that a ticket asks for.
    pub async fn begin(self: &Arc<Self>, ticket: Ticket) -> Result<Lent<Open<S>>, StoreError> {
        let begun = async {
            let place = self.lanes.place_for_action().await?;
            // A `BEGIN` that was cut short could leave a transaction open on a connection of the pool.
            let task = tokio::spawn(Open::begin(self.clone(), place, ticket.record.clone(), ticket.time_limit));
            Ok(task.await.map_err(|error| StoreError::new(StoreErrorKind::Unavailable, error))??)
        };
        let begun = begun.await;
        ticket.lend(begun)
    }
}

impl<S: Server> Open<S> {
    async fn begin(
        remote: Arc<Remote<S>>,
        place: OwnedSemaphorePermit,
        record: Option<(InstanceKey, Stamp)>,
        time_limit: Duration,
    ) -> Result<(Self, Option<Stamp>), Failure> {
        let script = AssertSqlSafe(S::begin_action(Timestamp::delay_millis(time_limit).clamp(1, i32::MAX.into())));
        let begin = async { remote.lanes.pool.begin_with(script).await.map_err(failure::<S>) };
        let inner = Some((within(ANSWER_TIMEOUT, begin).await?, place));
        let mut open = Self { remote: remote.clone(), inner };
        let Some((instance, _)) = record else { return Ok((open, None)) };
        let lock = S::lock_record(&instance, None);
        let found = within(ANSWER_TIMEOUT, remote.server.run(open.connection_mut(), Host::Action, &lock)).await?;
        let found = found.decode(stamp)?.pop();
        Ok((open, found))
    }

    /// The connection.
    pub fn connection(&self) -> &Connection<S> {
        &self.inner.as_ref().expect("it is not being ended").0
    }

    /// The connection.
    pub fn connection_mut(&mut self) -> &mut Connection<S> {
        &mut self.inner.as_mut().expect("it is not being ended").0
    }

    async fn write(&mut self, write: Option<&Write>) -> Result<Verdict, Failure> {
        let remote = self.remote.clone();
        if let Some(check) = S::IS_STILL_OPEN {
            // Any other error is the connection's, and may pass.
            let checked = S::script(self.connection_mut(), check.to_owned()).await.map_err(StoreError::from);
            checked.map_err(|error| {
                if error.to_string().contains("SAVEPOINT") { commit::ended_early(error) } else { error.into() }
            })?;
        }
        let Some(write) = write else { return Ok(Verdict::Applied(Timestamp::default())) };
        let mut rows = Bulk(Joined { server: &remote.server, connection: self.connection_mut(), host: Host::Action });
        Ok(extras::commit(&mut rows, slice::from_ref(write)).await?.pop().unwrap_or(Verdict::Stale))
    }

    /// It ends in a task, so that the connection gets its settings back even if the caller goes.
    fn end(&mut self, commits: bool) -> Option<tokio::task::JoinHandle<Result<(), Failure>>> {
        let (mut transaction, place) = self.inner.take()?;
        let end = async move {
            let _place = place;
            if let Some(restore) = S::AFTER_ACTION {
                // sqlx then ends the transaction a second time, which changes nothing but its own books.
                let script = format!("{}; {restore}", if commits { "COMMIT" } else { "ROLLBACK" });
                return S::script(&mut transaction, script).await.map(drop);
            }
            if commits { transaction.commit().await } else { transaction.rollback().await }.map_err(failure::<S>)
        };
        Some(Handle::try_current().ok()?.spawn(within(ANSWER_TIMEOUT, end)))
    }

    async fn finish(&mut self, commits: bool) -> Result<(), Failure> {
        let gone = || Failure::Unknown(StoreError::new(StoreErrorKind::Unavailable, "the runtime is shutting down"));
        self.end(commits).ok_or_else(gone)?.await.map_err(|_| gone())?
    }
}

#[async_trait]
impl<S: Server> OpenTransaction for Open<S> {
    fn is_conflict(&self, error: &(dyn Error + 'static)) -> bool {
        let mut errors = causes(error).filter_map(|error| error.downcast_ref::<sqlx::Error>()?.as_database_error());
        // The class 40 is a deadlock or a serialization failure on both servers.
        errors.any(|error| error.code().is_some_and(|code| code.starts_with("40")) || S::fate(error) == Fate::Blocked)
    }

    async fn commit(mut self: Box<Self>, write: Option<&Write>) -> Result<Verdict, StoreError> {
        let written = within(ANSWER_TIMEOUT, self.write(write)).await;
        let ended = self.finish(matches!(written, Ok(Verdict::Applied(_)))).await;
        let verdict = commit::conclude(written, ended)?;
        if let (Verdict::Applied(_), Some(write)) = (&verdict, write) {
            self.remote.announce(write);
        }
        Ok(verdict)
    }

    async fn rollback(mut self: Box<Self>) {
        // The server rolls back for a connection that has failed.
        drop(self.finish(false).await);
    }
}

impl<S: Server> Drop for Open<S> {
    fn drop(&mut self) {
        drop(self.end(false));
    }
}
