//! A [`Driver`] for any [`Server`].

use std::sync::Weak;
use std::time::Duration;

use futures_util::future::BoxFuture;
use machine_runtime::store::{
    Enqueued, InstanceKey, Letter, Loaded, Read, StoreError, StoreErrorKind, Timestamp, Verdict, Write, extras,
};
use sqlx::Pool;

use super::joined::Joined;
use super::lanes::{Lanes, Purpose};
use super::{Connection, Host, Renewal, Server, loaded, within};
use crate::commit::{PATIENCE, persist};
use crate::extras::{Bulk, Done, Job};
use crate::{Access, Answer, Driver, Failure, FollowUp, Statement};

/// A server that has vanished sends no error, so waiting must end by itself.
pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

/// A record whose lease has run out may be held by the commit that takes it over, so its fate is awaited for a while.
const RENEWAL_ATTEMPTS: usize = 20;
const RENEWAL_PAUSE: Duration = Duration::from_millis(50);

/// Something to do on a connection. What it borrows comes as the last argument.
pub(super) type Work<S, A, T> = for<'a> fn(&'a S, &'a mut Connection<S>, &'a A) -> BoxFuture<'a, Result<T, Failure>>;

type Leases = Vec<(InstanceKey, u64)>;

/// A server and a pool of connections to it.
pub struct Remote<S: Server> {
    /// The server.
    pub server: S,
    pub(super) lanes: Lanes<S>,
}

impl<S: Server> Remote<S> {
    const WRITE: Option<Access> = if S::ONE_STATEMENT { None } else { Some(Access::Write) };

    pub(super) fn new(server: S, lanes: Lanes<S>) -> Self {
        Self { server, lanes }
    }

    /// The pool that the store runs on.
    pub fn pool(&self) -> &Pool<S::Database> {
        &self.lanes.pool
    }

    /// Announces the work that an applied write has left for other engines.
    pub(super) fn announce(&self, write: &Write) {
        let letters = write.letters.iter().chain(write.broadcasts.iter().map(|broadcast| &broadcast.letter));
        for instance in letters.map(|letter| &letter.instance).chain(write.spawns.iter().map(|spawn| &spawn.instance)) {
            self.server.announce(&instance.machine);
        }
    }

    /// Runs `work` once, in a transaction if `access` asks for one.
    async fn attempt<A: ?Sized, T>(
        &self,
        access: Option<Access>,
        input: &A,
        work: Work<S, A, T>,
    ) -> Result<T, Failure> {
        self.attempt_for(Purpose::Other, access, input, work).await
    }

    async fn attempt_for<A: ?Sized, T>(
        &self,
        purpose: Purpose,
        access: Option<Access>,
        input: &A,
        work: Work<S, A, T>,
    ) -> Result<T, Failure> {
        let mut borrowed = Box::pin(self.lanes.borrow(&self.server, purpose)).await?;
        let access = access.or((!borrowed.loan.has_settings()).then_some(Access::Write));
        let connection = borrowed.loan.connection()?;
        let Some(access) = access else {
            let result = within(ANSWER_TIMEOUT, work(&self.server, connection, input)).await;
            if result.as_ref().err().is_none_or(spares_connection) {
                borrowed.give_back();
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
            borrowed.give_back();
        }
        result.and_then(|output| ended.map(|_| output))
    }

    async fn persist<A: ?Sized, T>(
        &self,
        access: Option<Access>,
        input: &A,
        work: Work<S, A, T>,
    ) -> Result<T, StoreError> {
        Ok(persist(PATIENCE, || self.attempt(access, input, work)).await?)
    }

    /// Runs a script once, in a transaction.
    pub(super) async fn script(&self, sql: String) -> Result<(), Failure> {
        let work: Work<S, String, Answer> = |_, connection, sql| Box::pin(S::script(connection, sql.clone()));
        self.attempt(Some(Access::Write), &sql, work).await.map(drop)
    }

    /// An answer that wrote nothing may rest on a commit whose session was ended before a standby had it. The caller
    /// would take that commit for done, so the answer waits until it is.
    async fn await_durable(&self) -> Result<(), StoreError> {
        match S::AWAIT_DURABLE {
            Some(sql) => self.query(Statement::new(sql)).await.map(drop),
            None => Ok(()),
        }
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
        self.persist(None, &statement, |server, connection, statement| {
            Box::pin(server.run(connection, Host::Store, statement))
        })
        .await
    }

    async fn execute(&self, statement: Statement) -> Result<u64, StoreError> {
        Ok(self.query(statement).await?.changed)
    }

    async fn transaction(&self, access: Access, first: Statement, rest: FollowUp) -> Result<Answer, StoreError> {
        let work: Work<S, (Statement, FollowUp), Answer> = |server, connection, (first, rest)| {
            Box::pin(async move {
                let mut answer = Answer::default();
                for statement in rest(server.run(connection, Host::Store, first).await?.rows)? {
                    answer.append(server.run(connection, Host::Store, &statement).await?);
                }
                Ok(answer)
            })
        };
        self.persist(Some(access), &(first, rest), work).await
    }

    async fn perform(&self, job: Job) -> Result<Done, StoreError> {
        let work: Work<S, Job, Done> =
            |server, connection, job| Box::pin(job.run(Joined { server, connection, host: Host::Store }));
        let done = self.persist(Some(Access::Write), &job, work).await?;
        if let Job::EnqueueBy { letter, .. } = &job {
            self.server.announce(&letter.instance.machine);
        }
        Ok(done)
    }

    fn on_mail(&self, machine: &str, wake: Weak<dyn Fn() + Send + Sync>) {
        self.server.on_mail(machine, wake);
    }

    async fn apply(&self, writes: &[Write]) -> Result<Vec<Verdict>, Failure> {
        let work: Work<S, [Write], Vec<Verdict>> = |server, connection, writes| {
            if !writes.iter().any(Write::has_extras) {
                return Box::pin(server.apply(connection, Host::Store, writes));
            }
            Box::pin(async {
                extras::commit(&mut Bulk(Joined { server, connection, host: Host::Store }), writes).await
            })
        };
        let access = if writes.iter().any(Write::has_extras) { Some(Access::Write) } else { Self::WRITE };
        let mut result = self.attempt(access, writes, work).await;
        if let Err(Failure::Failed(error)) = &result
            && let Some(remedy) = self.server.remedy(error)
            && self.script(remedy).await.is_ok()
        {
            result = self.attempt(access, writes, work).await;
        }
        let verdicts = result?;
        for (write, _) in writes.iter().zip(&verdicts).filter(|(_, verdict)| matches!(verdict, Verdict::Applied(_))) {
            self.announce(write);
        }
        if !verdicts.iter().any(|verdict| matches!(verdict, Verdict::Applied(_))) {
            self.await_durable().await?;
        }
        Ok(verdicts)
    }

    async fn load(&self, reads: &[Read]) -> Result<Vec<Loaded>, StoreError> {
        if reads.is_empty() {
            return Ok(Vec::new());
        }
        loaded(
            self.persist(None, reads, |server, connection, reads| {
                Box::pin(server.load(connection, Host::Store, reads))
            })
            .await?,
        )
    }

    async fn renew(&self, leases: &[(InstanceKey, u64)], lifetime: Duration) -> Result<Vec<bool>, StoreError> {
        let work: Work<S, (Leases, Duration), _> =
            |server, connection, (leases, lifetime)| Box::pin(server.renew(connection, leases, *lifetime));
        let mut held = vec![false; leases.len()];
        let mut undecided: Vec<usize> = (0..leases.len()).collect();
        for attempt in 0..RENEWAL_ATTEMPTS {
            if undecided.is_empty() {
                break;
            } else if attempt > 0 {
                tokio::time::sleep(RENEWAL_PAUSE).await;
            }
            let asked = std::mem::take(&mut undecided);
            let input = (asked.iter().map(|&index| leases[index].clone()).collect(), lifetime);
            let renewals = persist(PATIENCE, || self.attempt_for(Purpose::Renewal, Self::WRITE, &input, work)).await?;
            for (place, renewal) in renewals {
                let Some(&index) = asked.get(place) else { continue };
                match renewal {
                    Renewal::Done | Renewal::Skipped { is_live: true } => held[index] = true,
                    Renewal::Skipped { is_live: false } => undecided.push(index),
                }
            }
        }
        Ok(held)
    }

    async fn enqueue(&self, letters: &[(Letter, u32)]) -> Result<Vec<Enqueued>, Failure> {
        let work: Work<S, [(Letter, u32)], Vec<Enqueued>> = |server, connection, letters| {
            Box::pin(async move {
                match letters {
                    [(letter, capacity)] => Ok(vec![server.enqueue(connection, Host::Store, letter, *capacity).await?]),
                    _ => server.enqueue_all(connection, letters).await,
                }
            })
        };
        let answers = self.attempt(Self::WRITE, letters, work).await?;
        for ((letter, _), _) in letters.iter().zip(&answers).filter(|(_, answer)| **answer == Enqueued::Added) {
            self.server.announce(&letter.instance.machine);
        }
        if !answers.contains(&Enqueued::Added) && answers.iter().any(|answer| matches!(answer, Enqueued::Duplicate(_)))
        {
            self.await_durable().await?;
        }
        Ok(answers)
    }
}
