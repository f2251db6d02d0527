//! Chooses the pool that serves a call, so that neither the user's work nor a flood of calls costs a lease.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, select};
use machine_runtime::store::{StoreError, StoreErrorKind};
use sqlx::Pool;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;

use super::Server;
use super::lender::{Borrowed, Lender};
use super::watch::Watch;
use crate::Failure;

/// The longest that a pool's other users wait for a connection that the store is not using.
const SHARED_LOAN: Duration = Duration::from_millis(25);
/// Shorter than a server's restart, since a connection is not tested during its loan.
const OWN_LOAN: Duration = Duration::from_millis(250);
/// How long a call waits for its first choice before it also asks its second.
const HEAD_START: Duration = Duration::from_millis(100);
const SIDE_IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// How many of the pool's connections the transactions of actions leave for other work.
const KEPT_FROM_ACTIONS: u32 = 2;

/// Whose pool the store runs on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Store,
    User,
}

/// What a connection is wanted for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Renewal,
    Other,
}

pub(super) struct Lanes<S: Server> {
    pub pool: Pool<S::Database>,
    /// A permit for each transaction that actions may have open.
    actions: Arc<Semaphore>,
    main: Lender<S>,
    renewals: Lane<S>,
    /// Keeps the store going while the user's own work holds the whole of a shared pool.
    spare: Option<Lane<S>>,
    _watch: Arc<Watch<S>>,
}

impl<S: Server> Lanes<S> {
    pub fn new(pool: &Pool<S::Database>, owner: Owner) -> Self {
        let watch = Arc::new(Watch::beside(pool));
        let lane = || {
            let side = SidePool::beside(pool);
            Lane { lender: Lender::new(side.own.clone(), OWN_LOAN, Arc::downgrade(&watch)), side }
        };
        let term = if owner == Owner::User { SHARED_LOAN } else { OWN_LOAN };
        let main = Lender::new(pool.clone(), term, Arc::downgrade(&watch));
        let places = pool.options().get_max_connections().saturating_sub(KEPT_FROM_ACTIONS).clamp(1, u16::MAX.into());
        let actions = Arc::new(Semaphore::new(places as usize));
        let (renewals, spare) = (lane(), (owner == Owner::User).then(lane));
        Self { pool: pool.clone(), actions, main, renewals, spare, _watch: watch }
    }

    pub async fn place_for_action(&self) -> Result<OwnedSemaphorePermit, StoreError> {
        let place = self.actions.clone().acquire_owned().await;
        place.map_err(|error| StoreError::new(StoreErrorKind::Unavailable, error))
    }

    pub async fn borrow(&self, server: &S, purpose: Purpose) -> Result<Borrowed<'_, S>, Failure> {
        let ordinary = async {
            match &self.spare {
                Some(spare) => first_of(self.main.acquire(), spare.acquire()).await,
                None => self.main.acquire().await,
            }
        };
        let borrowed = match purpose {
            Purpose::Renewal => first_of(self.renewals.acquire(), ordinary).await?,
            Purpose::Other => ordinary.await?,
        };
        borrowed.prepare(server).await
    }
}

/// The first to succeed, or else the error of the one that was preferred.
async fn first_of<T>(
    preferred: impl Future<Output = Result<T, Failure>>,
    other: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let other = async {
        sleep(HEAD_START).await;
        other.await
    };
    match select(pin!(preferred), pin!(other)).await {
        Either::Left((Ok(found), _)) | Either::Right((Ok(found), _)) => Ok(found),
        Either::Left((Err(failure), other)) => other.await.map_err(|_| failure),
        Either::Right((Err(_), preferred)) => preferred.await,
    }
}

struct Lane<S: Server> {
    side: SidePool<S>,
    lender: Lender<S>,
}

impl<S: Server> Lane<S> {
    async fn acquire(&self) -> Result<Borrowed<'_, S>, Failure> {
        self.side.refreshed();
        self.lender.acquire().await
    }
}

/// One connection that is opened as those of another pool are, and only while it is needed.
pub(super) struct SidePool<S: Server> {
    model: Pool<S::Database>,
    own: Pool<S::Database>,
}

impl<S: Server> SidePool<S> {
    pub fn beside(model: &Pool<S::Database>) -> Self {
        let options = model.options().clone().min_connections(0).max_connections(1).idle_timeout(SIDE_IDLE_TIMEOUT);
        Self { model: model.clone(), own: options.connect_lazy_with((*model.connect_options()).clone()) }
    }

    /// The pool, once it has followed its model, whose user may have changed its password or closed it.
    pub fn refreshed(&self) -> &Pool<S::Database> {
        if self.model.is_closed() {
            // The call marks it as closed. Its future would only wait for the connection.
            drop(self.own.close());
        }
        self.own.set_connect_options((*self.model.connect_options()).clone());
        &self.own
    }
}
