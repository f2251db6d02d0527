//! Keeps durable state machines in a SQLite file.
//!
//! ```no_run
//! # async fn open() -> Result<(), machine_runtime::store::StoreError> {
//! let store = machine_sqlite::SqliteStore::open("orders.db").await?;
//! # Ok(()) }
//! ```

mod action;
mod changes;
mod driver;
mod error;
mod file;
mod guest;
mod readers;
mod session;
mod setup;
mod writer;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use machine_runtime::__private::guest as calls;
use machine_runtime::store::StoreError;
use machine_runtime::{ActionError, Create, Error, Fire, Machine, Outcome, Post, Sent, Step};
use machine_sql::{DEFAULT_PREFIX, Tables, upgrade};
/// The release of rusqlite that this store was built with.
pub use rusqlite;
use rusqlite::Transaction;

pub use action::ActionTransaction;
use changes::at_once;
use driver::Sqlite;
use guest::Visit;

/// A store in a SQLite file, which any number of processes on one computer may share.
///
/// The file is put in WAL mode, and every commit is synced to disk. Your own tables may live in the same file. Clones
/// share one writer thread, and dropping the last closes the file.
#[derive(Clone)]
pub struct SqliteStore {
    driver: Arc<Sqlite>,
}

impl SqliteStore {
    /// Opens the file, and creates it or the tables `machine_*` if they are missing.
    ///
    /// # Errors
    ///
    /// A file that is not a SQLite database, is marked as another application's, or has a newer format is refused and
    /// left untouched.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::open_prefixed(path, DEFAULT_PREFIX).await
    }

    /// As [`open`](Self::open), with table names that start with `prefix`: up to 40 of `a-z`, `0-9` and `_`.
    pub async fn open_prefixed(path: impl AsRef<Path>, prefix: &str) -> Result<Self, StoreError> {
        Self::open_tables(path.as_ref().to_owned(), setup::tables(prefix)?).await
    }

    /// As [`open_prefixed`](Self::open_prefixed), but a missing file or missing tables are an error and nothing is
    /// created or upgraded. The default prefix is `machine_`.
    pub async fn open_existing(path: impl AsRef<Path>, prefix: &str) -> Result<Self, StoreError> {
        Self::open_tables(path.as_ref().to_owned(), setup::tables(prefix)?.existing()).await
    }

    async fn open_tables(path: PathBuf, tables: Tables) -> Result<Self, StoreError> {
        let driver = readers::blocking(move || Sqlite::open(&path, tables)).await?;
        Ok(Self { driver: Arc::new(driver) })
    }

    /// The SQL that creates the tables, for a migration tool. The default prefix is `machine_`.
    pub fn schema(prefix: &str) -> Result<String, StoreError> {
        Ok(setup::schema(&setup::tables(prefix)?))
    }

    /// The SQL of every step of the upgrade, which [`open`](Self::open) runs by itself. It can be run again, and while
    /// engines run.
    ///
    /// The store works without these steps, and earlier releases work with them.
    pub fn upgrade_sql(prefix: &str) -> Result<String, StoreError> {
        Ok(upgrade::sql::<Sqlite>(&setup::tables(prefix)?))
    }

    /// The names of the steps of [`upgrade_sql`](Self::upgrade_sql) that are yet to be taken.
    pub async fn pending_upgrades(&self) -> Result<Vec<&'static str>, StoreError> {
        upgrade::pending(&*self.driver).await
    }

    /// The transaction of an action that is declared `transactional: true`, as in
    /// `store.transaction(step).await?.execute(sql, params)?`.
    ///
    /// If the action returns `Ok`, the engine commits the step in the same transaction. Otherwise it rolls back. So your
    /// rows change exactly once. Every other write to the file waits meanwhile, so keep it short.
    ///
    /// # Errors
    ///
    /// If the action is not transactional or asks twice, this is not its engine's store, or the file cannot be locked.
    pub async fn transaction<M: Machine>(&self, step: &mut Step<M>) -> Result<ActionTransaction, ActionError> {
        Ok(action::begin(&self.driver, step.ticket().await?).await?)
    }

    /// Makes a call to `create` or `adopt` inside your own transaction on this store's file, as in
    /// `store.create_in(&transaction, orders.create(id, ctx).fire(event))`.
    ///
    /// Nothing runs until you commit. An engine then finds the instance, within its poll interval, and takes its first
    /// steps. An event that does not fit is journalled as dropped.
    ///
    /// Begin the transaction as `Immediate`, and await no engine while it is open: it holds the file's one write lock.
    ///
    /// # Errors
    ///
    /// After [`Error::Store`], roll back. Any other error leaves the transaction as it was.
    pub fn create_in<M: Machine>(
        &self,
        transaction: &Transaction<'_>,
        call: Create<'_, M>,
    ) -> Result<Sent, Error<M::State>> {
        at_once(calls::create(Visit::new(&self.driver, transaction), call))
    }

    /// Makes a call to `fire` inside your own transaction, and decides it at once, as in
    /// `store.fire_in(&transaction, orders.fire(id, event))`. The step stands or falls with your rows.
    ///
    /// Inline actions run here. Any other is left to an engine, once you have committed. Begin the transaction as
    /// `Immediate`.
    ///
    /// # Errors
    ///
    /// Those of `fire`, and [`Error::Conflict`] at once if the instance is busy. After [`Error::Store`], roll back.
    pub fn fire_in<M: Machine>(
        &self,
        transaction: &Transaction<'_>,
        call: Fire<'_, M>,
    ) -> Result<Outcome<M::State>, Error<M::State>> {
        at_once(calls::fire(Visit::new(&self.driver, transaction), call))
    }

    /// Makes a call to `send` or `send_by` inside your own transaction, as [`create_in`](Self::create_in) does one to `create`. The
    /// mail arrives when you commit.
    ///
    /// # Errors
    ///
    /// After [`Error::Store`], roll back. Any other error leaves the transaction as it was.
    pub fn send_in<M: Machine>(
        &self,
        transaction: &Transaction<'_>,
        call: Post<'_, M>,
    ) -> Result<Sent, Error<M::State>> {
        at_once(calls::send(Visit::new(&self.driver, transaction), call))
    }
}

machine_sql::impl_store!(SqliteStore);

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqliteStore").field(&self.driver.readers.path()).finish()
    }
}
