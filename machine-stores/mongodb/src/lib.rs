//! The MongoDB store of machine.
//!
//! ```no_run
//! # async fn open() -> Result<(), machine_runtime::store::StoreError> {
//! let store = machine_mongodb::MongodbStore::connect("mongodb://localhost/shop?replicaSet=rs0").await?;
//! # Ok(()) }
//! ```

mod action;
mod commit;
mod document;
mod error;
mod extras;
mod guest;
mod inbox;
mod read;
mod server;
mod setup;
mod store;
mod transaction;
mod upkeep;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use machine_runtime::__private::guest as calls;
use machine_runtime::store::{Abilities, StoreError, StoreErrorKind};
use machine_runtime::{ActionError, Create, Error, Fire, Machine, Outcome, Post, Sent, Step};
/// The driver, for the types of [`MongodbStore::from_database`].
pub use mongodb;
use mongodb::{ClientSession, Database};

pub use action::ActionTransaction;
use error::{Failure, error};
use guest::Visit;
use server::Server;
use setup::Missing;
use transaction::{Change, transact};

const ABILITIES: Abilities = Abilities::ALL;
const DEFAULT_PREFIX: &str = "machine_";
/// The driver would wait for ever on a server that has stopped answering.
const TIMEOUT: Duration = Duration::from_secs(60);

/// A store in a MongoDB replica set or sharded cluster. Clones share their connections.
#[derive(Clone)]
pub struct MongodbStore(Arc<Server>, Missing);

impl MongodbStore {
    /// Connects to the database that the URL names, and creates the collections `machine_*` if they are missing.
    ///
    /// # Errors
    ///
    /// A standalone server, collections of these names that another program wrote, and data in a newer format are
    /// refused and left untouched. No error holds the password.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        Self::connect_prefixed(url, DEFAULT_PREFIX).await
    }

    /// As [`connect`](Self::connect), with collection names that start with `prefix`: up to 40 of `a-z`, `0-9` and `_`.
    pub async fn connect_prefixed(url: &str, prefix: &str) -> Result<Self, StoreError> {
        Self::open(database(url).await?, prefix, Missing::Create).await
    }

    /// As [`connect_prefixed`](Self::connect_prefixed), but missing collections are an error and nothing is created.
    /// The default prefix is `machine_`.
    pub async fn connect_existing(url: &str, prefix: &str) -> Result<Self, StoreError> {
        Self::open(database(url).await?, prefix, Missing::Refuse).await
    }

    /// As [`connect`](Self::connect), on your own client. Its read preference and concerns are not used.
    pub async fn from_database(database: Database) -> Result<Self, StoreError> {
        Self::from_database_prefixed(database, DEFAULT_PREFIX).await
    }

    /// As [`connect_prefixed`](Self::connect_prefixed), on your own client.
    pub async fn from_database_prefixed(database: Database, prefix: &str) -> Result<Self, StoreError> {
        Self::open(database, prefix, Missing::Create).await
    }

    /// The store's database. A collection that is to take part in a [`transaction`](Self::transaction) must come from
    /// its client.
    #[must_use]
    pub fn database(&self) -> &Database {
        &self.0.database
    }

    /// The transaction of an action that is declared `transactional: true`, as in
    /// `let mut tx = store.transaction(step).await?` and then `ledger.insert_one(row).session(&mut *tx)`.
    ///
    /// If the action returns `Ok`, the engine commits the step in the same transaction. Otherwise it aborts. So your
    /// documents change exactly once.
    ///
    /// # Errors
    ///
    /// If the action is not transactional or asks twice, this is not its engine's store, or the server fails.
    pub async fn transaction<M: Machine>(&self, step: &mut Step<M>) -> Result<ActionTransaction, ActionError> {
        Ok(action::begin(self.0.clone(), step.ticket().await?).await?)
    }

    /// Makes a call to `create` or `adopt` inside the transaction of a session of the store's client, as in
    /// `store.create_in(&mut session, orders.create(id, ctx).fire(event))`.
    ///
    /// Nothing runs until you commit. An engine then finds the instance, within its poll interval, and takes its first
    /// steps. An event that does not fit is journalled as dropped.
    ///
    /// # Errors
    ///
    /// After [`Error::Store`], start the transaction again. Any other error leaves it as it was.
    pub async fn create_in<M: Machine>(
        &self,
        session: &mut ClientSession,
        call: Create<'_, M>,
    ) -> Result<Sent, Error<M::State>> {
        calls::create(Visit::begin(&self.0, session).await?, call).await
    }

    /// Makes a call to `fire` inside your own transaction, and decides it at once, as in
    /// `store.fire_in(&mut session, orders.fire(id, event))`. The step stands or falls with your rows.
    ///
    /// Inline actions run here. Any other is left to an engine, once you have committed. The instance takes no other
    /// commit until your transaction ends, so await no engine meanwhile.
    ///
    /// # Errors
    ///
    /// Those of `fire`, and [`Error::Conflict`] at once if the instance is busy. After [`Error::Store`], start the
    /// transaction again.
    pub async fn fire_in<M: Machine>(
        &self,
        session: &mut ClientSession,
        call: Fire<'_, M>,
    ) -> Result<Outcome<M::State>, Error<M::State>> {
        calls::fire(Visit::begin(&self.0, session).await?, call).await
    }

    /// Makes a call to `send` or `send_by` inside your own transaction, as [`create_in`](Self::create_in) does one to
    /// `create`. The mail arrives when you commit, and the instance takes no commit until then.
    ///
    /// # Errors
    ///
    /// After [`Error::Store`], start the transaction again. Any other error leaves it as it was.
    pub async fn send_in<M: Machine>(
        &self,
        session: &mut ClientSession,
        call: Post<'_, M>,
    ) -> Result<Sent, Error<M::State>> {
        calls::send(Visit::begin(&self.0, session).await?, call).await
    }

    async fn open(database: Database, prefix: &str, missing: Missing) -> Result<Self, StoreError> {
        let prefix = prefix.to_owned();
        Ok(Self(Arc::new(detached(async move { setup::prepare(&database, &prefix, missing).await }).await?), missing))
    }

    async fn ask<T: Send + 'static, F: Future<Output = Result<T, Failure>> + Send + 'static>(
        &self,
        question: impl FnOnce(Arc<Server>) -> F,
    ) -> Result<T, StoreError> {
        Ok(detached(question(self.0.clone())).await?)
    }

    async fn change_each<C: Change>(&self, changes: Vec<C>) -> Vec<Result<C::Answer, Failure>> {
        let (server, count) = (self.0.clone(), changes.len());
        let answers = detached(async move { Ok(transact(&server, &changes).await) }).await;
        answers.unwrap_or_else(|failure| (0..count).map(|_| Err(failure.clone())).collect())
    }

    async fn change<C: Change>(&self, change: C) -> Result<C::Answer, StoreError> {
        Ok(self.change_each(vec![change]).await.remove(0)?)
    }
}

async fn database(url: &str) -> Result<Database, Failure> {
    let url = url.trim().to_owned();
    detached(async move { setup::database(&url).await }).await
}

/// The driver's futures must run to their end, so they run in a task that outlives a caller who gives up.
async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    let cause = match tokio::time::timeout(TIMEOUT, tokio::spawn(work)).await {
        Ok(Ok(answer)) => return answer,
        Ok(Err(stopped)) => stopped.to_string(),
        Err(_) => format!("the server gave no answer in {TIMEOUT:?}"),
    };
    Err(Failure::Uncertain(error(StoreErrorKind::Unavailable, cause)))
}

impl fmt::Debug for MongodbStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MongodbStore").field(&self.0.instances.namespace().to_string()).finish()
    }
}
