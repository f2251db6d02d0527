//! A user's transaction on a server, which may be at any level of isolation.

use std::slice;
use std::time::Duration;

use machine_runtime::__private::guest::{Guest, outdated};
use machine_runtime::store::{
    Enqueued, InstanceKey, Letter, Loaded, Read, Routed, StoreError, Tag, Verdict, Write, extras,
};
use sqlx::Connection as _;

use super::joined::Joined;
use super::remote::Work;
use super::{Connection, Host, Remote, Server, failure, loaded};
use crate::extras::{Bulk, Executor};
use crate::records::{NUMBER, stamp};
use crate::{Answer, Driver, Failure, Statement, mail};

/// A store's visit to a user's transaction.
pub struct Visit<'a, S: Server> {
    remote: &'a Remote<S>,
    transaction: &'a mut Connection<S>,
}

impl<S: Server> Remote<S> {
    /// Works in a user's transaction.
    pub fn visit<'a>(&'a self, transaction: &'a mut Connection<S>) -> Visit<'a, S> {
        Visit { remote: self, transaction }
    }
}

impl<S: Server> Visit<'_, S> {
    fn joined(&mut self) -> Joined<'_, S> {
        Joined { server: &self.remote.server, connection: self.transaction, host: Host::User }
    }

    /// Finds out with no lock. An instance that is newer than the transaction's snapshot shows on another connection.
    async fn exists(&mut self, instance: &InstanceKey) -> Result<bool, StoreError> {
        let select = Statement::new(NUMBER).bind_instance(instance);
        Ok(!self.run(select.clone()).await?.rows.is_empty() || !self.remote.query(select).await?.rows.is_empty())
    }

    /// Another connection is asked first, since a read in the transaction would fix its snapshot before it has the lock.
    async fn number(&mut self, instance: &InstanceKey) -> Result<Option<i64>, StoreError> {
        let select = Statement::new(NUMBER).bind_instance(instance);
        let committed = self.remote.query(select.clone()).await?;
        let found = if committed.rows.is_empty() { self.run(select).await? } else { committed };
        Ok(found.decode(|row| row.take())?.pop())
    }

    /// Runs `work` under a savepoint, unless it is one statement.
    async fn atomically<A, T>(&mut self, is_simple: bool, input: &A, work: Work<S, A, T>) -> Result<T, StoreError> {
        let server = &self.remote.server;
        if is_simple && S::ONE_STATEMENT {
            return Ok(work(server, self.transaction, input).await?);
        }
        let mut savepoint = self.transaction.begin().await.map_err(failure::<S>)?;
        let result = work(server, &mut savepoint, input).await;
        if result.is_ok() {
            savepoint.commit().await.map_err(failure::<S>)?;
        } else {
            // A deadlock takes the savepoint with it. The error of going back to it must not reach the user's rollback.
            drop(savepoint);
            drop(self.transaction.ping().await);
        }
        Ok(result?)
    }
}

impl<S: Server> Executor for Visit<'_, S> {
    type Dialect = S;

    fn latest(&self) -> &'static str {
        S::PAST_SNAPSHOT
    }

    async fn run_outside(&mut self, select: Statement) -> Result<Answer, Failure> {
        Ok(self.remote.query(select).await?)
    }

    async fn run(&mut self, statement: Statement) -> Result<Answer, Failure> {
        self.joined().run(statement).await
    }

    async fn apply(&mut self, writes: &[Write]) -> Result<Vec<Verdict>, Failure> {
        self.joined().apply(writes).await
    }

    async fn enqueue(&mut self, letter: &Letter, capacity: u32) -> Result<Enqueued, Failure> {
        self.joined().enqueue(letter, capacity).await
    }
}

impl<S: Server> Guest for Visit<'_, S> {
    async fn commit(&mut self, write: &Write) -> Result<Verdict, StoreError> {
        let work: Work<S, (&Remote<S>, &Write), Vec<Verdict>> = |_, transaction, &(remote, write)| {
            Box::pin(async move { extras::commit(&mut Bulk(remote.visit(transaction)), slice::from_ref(write)).await })
        };
        Ok(self.atomically(!write.has_extras(), &(self.remote, write), work).await?.pop().unwrap_or(Verdict::Stale))
    }

    async fn enqueue(&mut self, letter: &Letter, capacity: u32) -> Result<Enqueued, StoreError> {
        if S::LOCKS_GAPS && !self.exists(&letter.instance).await? {
            return Ok(Enqueued::NoInstance);
        }
        let work: Work<S, (&Letter, u32), Enqueued> = |server, connection, (letter, capacity)| {
            Box::pin(server.enqueue(connection, Host::User, letter, *capacity))
        };
        self.atomically(true, &(letter, capacity), work).await
    }

    async fn enqueue_by(
        &mut self,
        tag: &Tag,
        letter: &Letter,
        capacity: u32,
        lifetime: Duration,
    ) -> Result<Routed, StoreError> {
        type Mailing<'a, S> = (&'a Remote<S>, &'a Tag, &'a Letter, u32, Duration);
        let work: Work<S, Mailing<S>, Routed> = |_, transaction, &(remote, tag, letter, capacity, lifetime)| {
            let mut rows = Bulk(remote.visit(transaction));
            Box::pin(async move { extras::enqueue_by(&mut rows, tag, letter, capacity, lifetime).await })
        };
        self.atomically(false, &(self.remote, tag, letter, capacity, lifetime), work).await
    }

    async fn receipt(&mut self, instance: &InstanceKey, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let select = mail::receipt(instance, key);
        let mut found = self.run(select.clone()).await?;
        if found.rows.is_empty() && !S::PAST_SNAPSHOT.is_empty() {
            found = self.remote.query(select).await?;
        }
        mail::found_receipt(found)
    }

    async fn load(&mut self, read: &Read) -> Result<Loaded, StoreError> {
        let number = if S::LOCKS_GAPS { self.number(&read.instance).await? } else { None };
        let mut locked = None;
        if number.is_some() || !S::LOCKS_GAPS {
            locked = self.run(S::lock_record(&read.instance, number)).await?.decode(stamp)?.pop();
        }
        let rows = self.remote.server.load(self.transaction, Host::User, slice::from_ref(read)).await?;
        let loaded = loaded(rows)?.pop().unwrap_or_default();
        // A snapshot that lacks the record's last commit lacks its receipts too.
        if loaded.record.as_ref().map(|record| record.stamp) != locked {
            return Err(outdated(&read.instance));
        }
        Ok(loaded)
    }
}
