//! A [`Driver`] for any [`Server`].

use std::time::Duration;

use futures_util::future::BoxFuture;
use machine_runtime::store::{
    Enqueued, InstanceKey, Letter, Loaded, Read, StoreError, StoreErrorKind, Timestamp, Verdict, Write,
};
use machine_runtime::{Create, Error, Machine, Post, Sent};
use sqlx::Connection as _;

use super::lender::Lender;
use super::{Connection, Server, failure, loaded, within};
use crate::commit::{PATIENCE, persist};
use crate::{Access, Answer, Driver, Failure, FollowUp, Statement, mail};

/// A server that has vanished sends no error, so waiting must end by itself.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

/// Something to do on a connection. What it borrows comes as the last argument.
type Work<S, A, T> = for<'a> fn(&'a S, &'a mut Connection<S>, &'a A) -> BoxFuture<'a, Result<T, Failure>>;

/// A server and a pool of connections to it.
pub struct Remote<S: Server> {
    /// The server.
    pub server: S,
    lender: Lender<S>,
}

impl<S: Server> Remote<S> {
    const WRITE: Option<Access> = if S::ONE_STATEMENT { None } else { Some(Access::Write) };

    pub(super) fn new(server: S, lender: Lender<S>) -> Self {
        Self { server, lender }
    }

    /// Creates an instance in a user's transaction.
    pub async fn create_in<M: Machine>(
        &self,
        transaction: &mut Connection<S>,
        call: Create<'_, M>,
    ) -> Result<Sent, Error<M::State>> {
        let staged = call.stage()?;
        let create: Work<S, Write, bool> = |server, connection, write| Box::pin(server.create_in(connection, write));
        if self.join(transaction, staged.write(), create).await? {
            return Ok(staged.created());
        }
        let Some(key) = staged.key() else { return staged.existed(None) };
        let select = mail::receipt(&staged.write().instance, key);
        let found = self.server.read_in(transaction, select).await.map_err(StoreError::from)?;
        staged.existed(mail::found_receipt(found)?.as_deref())
    }

    /// Sends mail in a user's transaction.
    pub async fn send_in<M: Machine>(
        &self,
        transaction: &mut Connection<S>,
        call: Post<'_, M>,
    ) -> Result<Sent, Error<M::State>> {
        let staged = call.stage()?;
        let enqueue: Work<S, (&Letter, u32), Enqueued> =
            |server, connection, (letter, capacity)| Box::pin(server.enqueue_in(connection, letter, *capacity));
        staged.outcome(self.join(transaction, &(staged.letter(), staged.capacity()), enqueue).await?)
    }

    /// Runs `work` in a user's transaction, which gets all of it or none even if the user commits after an error.
    async fn join<A, T>(
        &self,
        connection: &mut Connection<S>,
        input: &A,
        work: Work<S, A, T>,
    ) -> Result<T, StoreError> {
        if S::ONE_STATEMENT {
            return Ok(work(&self.server, connection, input).await?);
        }
        let mut savepoint = connection.begin().await.map_err(failure::<S>)?;
        let result = work(&self.server, &mut savepoint, input).await;
        if result.is_ok() {
            savepoint.commit().await.map_err(failure::<S>)?;
        } else {
            // A deadlock takes the savepoint with it. The error of going back to it must not reach the user's rollback.
            drop(savepoint);
            drop(connection.ping().await);
        }
        Ok(result?)
    }

    /// Runs `work` once, in a transaction if `access` asks for one.
    async fn attempt<A: ?Sized, T>(
        &self,
        access: Option<Access>,
        input: &A,
        work: Work<S, A, T>,
    ) -> Result<T, Failure> {
        let (_turn, mut loan) = self.lender.borrow(&self.server).await?;
        let access = access.or((!loan.has_settings()).then_some(Access::Write));
        let connection = loan.connection();
        let Some(access) = access else {
            let result = within(ANSWER_TIMEOUT, work(&self.server, connection, input)).await;
            if result.as_ref().err().is_none_or(spares_connection) {
                self.lender.take_back(loan);
            }
            return result;
        };
        let body = async {
            S::script(connection, self.server.begin(access)).await?;
            work(&self.server, connection, input).await
        };
        let result = match within(ANSWER_TIMEOUT, body).await {
            // No commit was asked for, and closing the connection rolls back.
            Err(failure) if !spares_connection(&failure) => return Err(Failure::Failed(failure.into())),
            result => result,
        };
        let end = if result.is_ok() { "COMMIT" } else { "ROLLBACK" };
        let ended = within(ANSWER_TIMEOUT, S::script(connection, end.to_owned())).await;
        if ended.is_ok() {
            self.lender.take_back(loan);
        }
        result.and_then(|output| ended.map(|_| output))
    }

    async fn perform<A: ?Sized, T>(
        &self,
        access: Option<Access>,
        input: &A,
        work: Work<S, A, T>,
    ) -> Result<T, StoreError> {
        Ok(persist(PATIENCE, || self.attempt(access, input, work)).await?)
    }
}

/// Any other failure may be the connection's own, as when it leads to a primary that has become a replica.
fn spares_connection(failure: &Failure) -> bool {
    match failure {
        Failure::Raced(_) | Failure::Blocked(_) => true,
        Failure::Failed(error) => matches!(error.kind(), StoreErrorKind::Rejected | StoreErrorKind::Incompatible),
        Failure::Unknown(_) => false,
    }
}

impl<S: Server> Driver for Remote<S> {
    type Dialect = S;

    async fn now(&self) -> Result<Timestamp, StoreError> {
        self.query(Statement::new(format!("SELECT {}", S::NOW))).await?.into_row().take()
    }

    async fn query(&self, statement: Statement) -> Result<Answer, StoreError> {
        self.perform(None, &statement, |server, connection, statement| Box::pin(server.run(connection, statement)))
            .await
    }

    async fn execute(&self, statement: Statement) -> Result<u64, StoreError> {
        Ok(self.query(statement).await?.changed)
    }

    async fn transaction(&self, access: Access, first: Statement, rest: FollowUp) -> Result<Answer, StoreError> {
        let work: Work<S, (Statement, FollowUp), Answer> = |server, connection, (first, rest)| {
            Box::pin(async move {
                let mut answer = Answer::default();
                for statement in rest(server.run(connection, first).await?.rows)? {
                    answer.append(server.run(connection, &statement).await?);
                }
                Ok(answer)
            })
        };
        self.perform(Some(access), &(first, rest), work).await
    }

    async fn apply(&self, writes: &[Write]) -> Result<Vec<Verdict>, Failure> {
        self.attempt(Self::WRITE, writes, |server, connection, writes| Box::pin(server.apply(connection, writes))).await
    }

    async fn load(&self, reads: &[Read]) -> Result<Vec<Loaded>, StoreError> {
        if reads.is_empty() {
            return Ok(Vec::new());
        }
        loaded(self.perform(None, reads, |server, connection, reads| Box::pin(server.load(connection, reads))).await?)
    }

    async fn renew(&self, leases: &[(InstanceKey, u64)], lifetime: Duration) -> Result<Vec<bool>, StoreError> {
        if leases.is_empty() {
            return Ok(Vec::new());
        }
        let mut renewed = self
            .perform(Self::WRITE, &(leases, lifetime), |server, connection, (leases, lifetime)| {
                Box::pin(server.renew(connection, leases, *lifetime))
            })
            .await?;
        renewed.sort_unstable();
        Ok((0..leases.len()).map(|index| renewed.binary_search(&index).is_ok()).collect())
    }

    async fn enqueue(&self, letters: &[(Letter, u32)]) -> Result<Vec<Enqueued>, Failure> {
        let work: Work<S, [(Letter, u32)], Vec<Enqueued>> = |server, connection, letters| {
            Box::pin(async move {
                match letters {
                    [(letter, capacity)] => Ok(vec![server.enqueue(connection, letter, *capacity).await?]),
                    _ => server.enqueue_all(connection, letters).await,
                }
            })
        };
        self.attempt(Self::WRITE, letters, work).await
    }
}
