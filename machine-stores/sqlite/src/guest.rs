//! Calls inside a user's transaction.

use std::slice;

use machine_runtime::store::{StoreError, Verdict};
use machine_runtime::{Create, Error, Machine, Post, Sent};
use machine_sql::mail;

use crate::changes;
use crate::error::{store_error, unavailable};
use crate::session::{Session, now};

pub(crate) fn create<M: Machine>(session: Session<'_>, call: Create<'_, M>) -> Result<Sent, Error<M::State>> {
    let staged = call.stage()?;
    let write = staged.write();
    if let [Verdict::Applied(_)] = atomically(session, || changes::apply(session, slice::from_ref(write)))?[..] {
        return Ok(staged.created());
    }
    let Some(key) = staged.key() else { return staged.existed(None) };
    staged.existed(mail::found_receipt(session.run(&mail::receipt(&write.instance, key))?)?.as_deref())
}

pub(crate) fn send<M: Machine>(session: Session<'_>, call: Post<'_, M>) -> Result<Sent, Error<M::State>> {
    let staged = call.stage()?;
    staged.outcome(atomically(session, || changes::enqueue(session, staged.letter(), staged.capacity(), now()))?)
}

/// The transaction gets all of `work` or none, even if the user commits after an error.
fn atomically<T>(session: Session<'_>, work: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
    let connection = session.connection;
    // Some errors end a transaction. A savepoint outside one would commit by itself.
    if connection.is_autocommit() {
        return Err(unavailable("the transaction has already ended"));
    }
    connection.execute_batch("SAVEPOINT machine").map_err(store_error)?;
    let result = work();
    let end = if result.is_ok() { "RELEASE machine" } else { "ROLLBACK TO machine; RELEASE machine" };
    let ended = connection.execute_batch(end).map_err(store_error);
    result.and_then(|output| ended.map(|()| output))
}
