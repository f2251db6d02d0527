//! Borrows connections from a pool, a short while at a time.
//!
//! sqlx pings a connection as it leaves the pool and as it returns, and the store's settings take a round trip each way
//! too. So a connection that has done one job stays at hand for the next, until its loan ends.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::{Either, select};
use futures_util::stream::FuturesUnordered;
use machine_runtime::store::{StoreError, StoreErrorKind};
use sqlx::Pool;
use sqlx::pool::PoolConnection;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};
use tokio::time::{Instant, sleep_until, timeout};

use super::watch::Watch;
use super::{Connection, Server, failure, release, within};
use crate::Failure;

const SETTINGS_TIMEOUT: Duration = Duration::from_secs(10);
/// How often a borrower that waits looks for a connection that has gone back to the pool.
const LOOK_AGAIN: Duration = Duration::from_millis(25);

pub(super) struct Lender<S: Server> {
    pool: Pool<S::Database>,
    /// Keeps the store from waiting on the pool for a connection that it has itself.
    turns: Semaphore,
    /// Bounds the requests to the pool, which may outlast their borrowers.
    requests: Arc<Semaphore>,
    at_hand: AtHand<S>,
    /// A permit for each loan that was put at hand, so that borrowers get them in turn.
    offers: Semaphore,
    term: Duration,
    watch: Weak<Watch<S>>,
}

type AtHand<S> = Arc<Mutex<Vec<Loan<S>>>>;

impl<S: Server> Lender<S> {
    pub fn new(pool: Pool<S::Database>, term: Duration, watch: Weak<Watch<S>>) -> Self {
        let size = usize::try_from(pool.options().get_max_connections()).unwrap_or(usize::MAX);
        let size = size.min(Semaphore::MAX_PERMITS);
        let (turns, requests) = (Semaphore::new(size), Arc::new(Semaphore::new(size)));
        Self { pool, turns, requests, at_hand: Arc::default(), offers: Semaphore::new(0), term, watch }
    }

    /// Takes the first connection that comes free or is opened. A login alone may take for ever: the server may have no
    /// connection to spare, and sqlx yields hundreds of times during one, which is slow on a busy runtime.
    pub async fn acquire(&self) -> Result<Borrowed<'_, S>, Failure> {
        let limit = self.pool.options().get_acquire_timeout();
        let acquire = async {
            let turn = self.turns.acquire().await.map_err(unavailable)?;
            let (loan, is_new) = match select(pin!(self.next_at_hand()), pin!(self.next_of_pool())).await {
                Either::Left((loan, _)) => (loan?, false),
                Either::Right((connection, _)) => (Loan::new(connection?, self), true),
            };
            Ok(Borrowed { loan, is_new, lender: self, _turn: turn })
        };
        // Nothing was sent, so the outcome is not in doubt.
        Ok(within(limit, acquire).await.map_err(StoreError::from)?)
    }

    async fn next_at_hand(&self) -> Result<Loan<S>, Failure> {
        loop {
            self.offers.acquire().await.map_err(unavailable)?.forget();
            // The loan may have ended since it was offered.
            if let Some(loan) = locked(&self.at_hand).pop() {
                return Ok(loan);
            }
        }
    }

    async fn next_of_pool(&self) -> Result<PoolConnection<S::Database>, Failure> {
        let mut requests = FuturesUnordered::new();
        loop {
            // A request that has begun a login takes no other connection.
            if requests.is_empty() || self.pool.num_idle() > 0 {
                requests.push(self.request());
            }
            if let Ok(Some(answer)) = timeout(LOOK_AGAIN, requests.next()).await {
                return answer;
            }
        }
    }

    /// Runs as a task, so that a login is finished for the pool even if its borrower is served otherwise.
    async fn request(&self) -> Result<PoolConnection<S::Database>, Failure> {
        let permit = Arc::clone(&self.requests).acquire_owned().await.map_err(unavailable)?;
        let (acquire, (borrower, answer)) = (self.pool.acquire(), oneshot::channel());
        tokio::spawn(async move {
            let acquired = acquire.await;
            drop(permit);
            if let Err(Ok(unwanted)) = borrower.send(acquired) {
                release(unwanted).await;
            }
        });
        answer.await.map_err(unavailable)?.map_err(failure::<S>)
    }
}

/// A loan in the hands of one call.
pub(super) struct Borrowed<'a, S: Server> {
    pub loan: Loan<S>,
    is_new: bool,
    lender: &'a Lender<S>,
    _turn: SemaphorePermit<'a>,
}

impl<S: Server> Borrowed<'_, S> {
    /// Gives the store's settings to a connection that has just left the pool.
    pub async fn prepare(mut self, server: &S) -> Result<Self, Failure> {
        if !self.is_new {
            return Ok(self);
        }
        if let Some(settings) = server.settings() {
            let answer = within(SETTINGS_TIMEOUT, S::script(self.loan.connection()?, settings)).await;
            let mut scripts = answer.map_err(StoreError::from)?.into_row();
            self.loan.restore = Some(scripts.take()?);
            self.loan.find_session = Some(scripts.take()?);
        } else {
            self.loan.find_session = S::FIND_POOLED_SESSION.map(str::to_owned);
        }
        tokio::spawn(Reminder { at_hand: Arc::clone(&self.lender.at_hand), time: self.loan.ends }.run());
        Ok(self)
    }

    /// Gives back a connection that is in no transaction and awaits no answer.
    pub fn give_back(self) {
        let mut at_hand = locked(&self.lender.at_hand);
        if Instant::now() < self.loan.ends {
            at_hand.push(self.loan);
            self.lender.offers.add_permits(1);
        } else {
            self.loan.end();
        }
    }
}

fn unavailable(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> StoreError {
    StoreError::new(StoreErrorKind::Unavailable, error)
}

/// Ends the loans that are at hand when their time comes.
struct Reminder<S: Server> {
    at_hand: AtHand<S>,
    time: Instant,
}

impl<S: Server> Reminder<S> {
    async fn run(self) {
        sleep_until(self.time).await;
        locked(&self.at_hand).extract_if(.., |loan| loan.ends <= self.time).for_each(Loan::end);
    }
}

/// sqlx panics if a connection is dropped outside a runtime, so none may outlast a runtime that shuts down.
impl<S: Server> Drop for Reminder<S> {
    fn drop(&mut self) {
        locked(&self.at_hand).retain(|loan| loan.ends > self.time);
    }
}

/// A connection with the store's settings. Dropping it retires it, since its state is then unknown.
pub(super) struct Loan<S: Server> {
    /// `None` once it has gone back to the pool.
    connection: Option<PoolConnection<S::Database>>,
    ends: Instant,
    restore: Option<String>,
    find_session: Option<String>,
    watch: Weak<Watch<S>>,
}

impl<S: Server> Loan<S> {
    fn new(connection: PoolConnection<S::Database>, lender: &Lender<S>) -> Self {
        let ends = Instant::now() + lender.term;
        Self { connection: Some(connection), ends, restore: None, find_session: None, watch: lender.watch.clone() }
    }

    pub fn connection(&mut self) -> Result<&mut Connection<S>, StoreError> {
        self.connection.as_deref_mut().ok_or_else(|| unavailable("the connection has gone back to its pool"))
    }

    /// Whether the store's settings hold outside a transaction.
    pub fn has_settings(&self) -> bool {
        self.restore.is_some()
    }

    fn end(mut self) {
        tokio::spawn(async move {
            if let Some(restore) = self.restore.take() {
                within(SETTINGS_TIMEOUT, S::script(self.connection()?, restore)).await?;
            }
            if let Some(connection) = self.connection.take() {
                release(connection).await;
            }
            Ok::<(), Failure>(())
        });
    }
}

impl<S: Server> Drop for Loan<S> {
    fn drop(&mut self) {
        if let Some(mut connection) = self.connection.take() {
            connection.close_on_drop();
            tokio::spawn(Watch::retire(self.watch.clone(), connection, self.find_session.take()));
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
