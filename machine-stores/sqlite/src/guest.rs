//! A user's transaction, which holds the file's write lock once it has written.

use std::slice;
use std::time::Duration;

use machine_runtime::__private::guest::Guest;
use machine_runtime::store::{
    Enqueued, InstanceKey, Letter, Loaded, Read, Routed, StoreError, Tag, Verdict, Write, extras,
};
use machine_sql::extras::Bulk;
use machine_sql::{Failure, mail};
use rusqlite::Connection;

use crate::changes::{self, at_once};
use crate::driver::{self, Sqlite};
use crate::error::{store_error, unavailable};
use crate::session::{Session, now};

/// A store's visit to a user's transaction.
pub(crate) struct Visit<'a> {
    driver: &'a Sqlite,
    session: Session<'a>,
}

impl<'a> Visit<'a> {
    pub fn new(driver: &'a Sqlite, connection: &'a Connection) -> Self {
        Self { driver, session: Session { connection, tables: &driver.readers.tables } }
    }

    fn atomically<T>(&self, work: impl FnOnce(Session<'a>) -> Result<T, Failure>) -> Result<T, StoreError> {
        let connection = self.session.connection;
        // Some errors end a transaction. A savepoint outside one would commit by itself.
        if connection.is_autocommit() {
            return Err(unavailable("the transaction has already ended"));
        }
        connection.execute_batch("SAVEPOINT machine").map_err(store_error)?;
        let result = work(self.session).map_err(StoreError::from);
        let end = if result.is_ok() { "RELEASE machine" } else { "ROLLBACK TO machine; RELEASE machine" };
        let ended = connection.execute_batch(end).map_err(store_error);
        result.and_then(|output| ended.map(|()| output))
    }
}

impl Guest for Visit<'_> {
    async fn commit(&mut self, write: &Write) -> Result<Verdict, StoreError> {
        self.atomically(|session| changes::commit_one(session, write))
    }

    async fn enqueue(&mut self, letter: &Letter, capacity: u32) -> Result<Enqueued, StoreError> {
        self.atomically(|session| Ok(changes::enqueue(session, letter, capacity, now())?))
    }

    async fn enqueue_by(
        &mut self,
        tag: &Tag,
        letter: &Letter,
        capacity: u32,
        lifetime: Duration,
    ) -> Result<Routed, StoreError> {
        self.atomically(|session| at_once(extras::enqueue_by(&mut Bulk(session), tag, letter, capacity, lifetime)))
    }

    async fn receipt(&mut self, instance: &InstanceKey, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        mail::found_receipt(self.session.run(&mail::receipt(instance, key))?)
    }

    /// It needs no lock: SQLite refuses a write from a snapshot that is not the latest.
    async fn load(&mut self, read: &Read) -> Result<Loaded, StoreError> {
        Ok(driver::load(self.session, &self.driver.load, slice::from_ref(read))?.pop().unwrap_or_default())
    }
}
