//! The transaction of a transactional action.

use std::error::Error;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use machine_runtime::store::transaction::{Lent, OpenTransaction, Ticket, causes};
use machine_runtime::store::{
    InstanceKey, Stamp, StoreError, StoreErrorKind, Timestamp, Verdict, Write, async_trait, extras,
};
use mongodb::ClientSession;
use mongodb::bson::doc;
use mongodb::error::TRANSIENT_TRANSACTION_ERROR;
use mongodb::options::ReadConcern;
use tokio::time::Instant;

use crate::detached;
use crate::document::record_id;
use crate::error::{Failure, error};
use crate::guest::require_transaction;
use crate::server::{Server, Session};
use crate::transaction::{self, Edits, Retries, blames_one_change};
use crate::upkeep::stamp;

/// The transaction that [`MongodbStore::transaction`](crate::MongodbStore::transaction) gives an action. It dereferences
/// to the driver's session, which each operation must name, as in `ledger.insert_one(row).session(&mut *tx)`.
///
/// Let it go before the action returns, and neither commit nor abort.
pub struct ActionTransaction(Lent<Open>);

impl Deref for ActionTransaction {
    type Target = ClientSession;

    fn deref(&self) -> &ClientSession {
        &self.0.driver
    }
}

impl DerefMut for ActionTransaction {
    fn deref_mut(&mut self) -> &mut ClientSession {
        &mut self.0.driver
    }
}

impl fmt::Debug for ActionTransaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActionTransaction").finish_non_exhaustive()
    }
}

/// The driver aborts the transaction of a session that is dropped.
struct Open {
    server: Arc<Server>,
    driver: ClientSession,
}

/// Begins the transaction that a ticket asks for.
pub(crate) async fn begin(server: Arc<Server>, ticket: Ticket) -> Result<ActionTransaction, StoreError> {
    let instance = ticket.record.clone().map(|(instance, _)| instance);
    let begun = detached(Open::begin(server, instance, ticket.time_limit)).await;
    ticket.lend(begun.map_err(Into::into)).map(ActionTransaction)
}

/// Changing the record keeps every other commit from it, so that the action's work is not lost to a conflict at its end.
async fn lock(session: &mut Session<'_>, instance: &InstanceKey) -> Result<Option<Stamp>, Failure> {
    let mut edits = Edits::default();
    edits.update(record_id(instance), doc! { "$inc": { "turns": 1_i64 } });
    edits.send(&session.server.instances, session).await?;
    stamp(session, instance).await
}

impl Open {
    async fn begin(
        server: Arc<Server>,
        instance: Option<InstanceKey>,
        time_limit: Duration,
    ) -> Result<(Self, Option<Stamp>), Failure> {
        let (start, mut retries) = (Instant::now(), Retries::new());
        loop {
            let mut driver = server.driver_session().await?;
            let mut session = Session::borrowed(&server, &mut driver);
            // The user's collections may be on any shard, and must be seen as of one time.
            transaction::begin(&mut session, ReadConcern::snapshot()).await?;
            let found = match &instance {
                Some(instance) => lock(&mut session, instance).await,
                None => Ok(None),
            };
            drop(session);
            match found {
                Err(Failure::Transient(_)) if start.elapsed() < time_limit => {
                    driver.abort_transaction().await?;
                    retries.pause(&server).await;
                }
                found => return Ok((Self { server, driver }, found?)),
            }
        }
    }

    async fn finish(mut self, write: Option<Write>) -> Result<Verdict, Failure> {
        // Its documents may have landed, so this is no conflict.
        let ended_early =
            || error(StoreErrorKind::Configuration, "the action has committed or aborted its transaction");
        require_transaction(&mut self.driver).await.map_err(|_| ended_early())?;
        let mut session = Session::borrowed(&self.server, &mut self.driver);
        let verdict = match &write {
            Some(write) => extras::commit(&mut session, slice::from_ref(write)).await.map(|mut all| all.remove(0)),
            None => Ok(Verdict::Applied(Timestamp::default())),
        };
        if let Ok(Verdict::Applied(_)) = verdict {
            transaction::commit(&mut session).await?;
        } else {
            session.driver.abort_transaction().await?;
        }
        verdict
    }
}

#[async_trait]
impl OpenTransaction for Open {
    fn is_conflict(&self, error: &(dyn Error + 'static)) -> bool {
        let mut errors = causes(error).filter_map(|error| error.downcast_ref::<mongodb::error::Error>());
        errors.any(|error| error.contains_label(TRANSIENT_TRANSACTION_ERROR))
    }

    async fn commit(self: Box<Self>, write: Option<&Write>) -> Result<Verdict, StoreError> {
        match detached(self.finish(write.cloned())).await {
            Ok(verdict) => Ok(verdict),
            Err(Failure::Uncertain(error)) => Ok(Verdict::Unknown(error)),
            Err(Failure::Certain(error)) if blames_one_change(&error) => Ok(Verdict::Rejected(error)),
            Err(failure) => Err(failure.into()),
        }
    }

    async fn rollback(mut self: Box<Self>) {
        // If this fails, the server ends the transaction at its own limit.
        drop(detached(async move { Ok(self.driver.abort_transaction().await?) }).await);
    }
}
