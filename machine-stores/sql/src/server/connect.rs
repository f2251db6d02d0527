//! From a URL or a pool to a store, with errors that never hold the password.

use std::time::Duration;

use machine_runtime::store::{StoreError, StoreErrorKind};
use sqlx::pool::PoolOptions;
use sqlx::{ConnectOptions, Connection as _, Pool};

use super::lanes::{Lanes, Owner};
use super::{Connection, Remote, Server, failure, within};
use crate::commit::{PATIENCE, persist};
use crate::upgrade::Step;
use crate::{Failure, Tables};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const SET_UP_TIMEOUT: Duration = Duration::from_secs(120);

/// With one connection for renewals and one to watch sessions, a store of its own has at most ten.
const OWN_CONNECTIONS: u32 = 8;

/// A step that waits for a table holds up every writer behind it, so it gives up soon, and lets them through.
const STEP_ATTEMPTS: usize = 4;
const STEP_PAUSE: Duration = Duration::from_millis(400);

impl<S: Server> Remote<S> {
    /// Connects with a pool of its own.
    pub async fn connect(url: &str, tables: Tables) -> Result<Self, StoreError> {
        let url = url.trim();
        let address = address::<S>(url)?;
        let options: <Connection<S> as sqlx::Connection>::Options = url.parse().map_err(bad_url::<S>)?;
        // A pool would try until its time ran out, and then report only that.
        let probe = async { options.connect().await?.close().await };
        within(CONNECT_TIMEOUT, async { probe.await.map_err(failure::<S>) })
            .await
            .map_err(|failure| explain(&format!("cannot connect to {} at {address}", S::NAME), failure.into()))?;
        let pool = PoolOptions::new()
            .max_connections(OWN_CONNECTIONS)
            .acquire_timeout(CONNECT_TIMEOUT)
            .connect_lazy_with(options);
        Self::set_up(pool, tables, Owner::Store).await
    }

    /// Sets up the tables, and shares the pool from then on.
    pub async fn from_pool(pool: Pool<S::Database>, tables: Tables) -> Result<Self, StoreError> {
        Self::set_up(pool, tables, Owner::User).await
    }

    async fn set_up(pool: Pool<S::Database>, tables: Tables, owner: Owner) -> Result<Self, StoreError> {
        let set_up = || async {
            let mut connection = pool.acquire().await.map_err(failure::<S>)?;
            S::set_up(&mut *connection, tables.clone()).await
        };
        let what = if tables.must_exist() { "open the store".into() } else { format!("set up the tables {tables}") };
        let server = within(SET_UP_TIMEOUT, persist(PATIENCE, set_up))
            .await
            .map_err(|failure| explain(&format!("cannot {what} in {}", S::NAME), failure.into()))?;
        let remote = Self::new(server, Lanes::new(&pool, owner));
        if !tables.must_exist() {
            for step in S::UPGRADE {
                if let Some(outcome) = remote.take_step(step, &tables).await.transpose() {
                    step.report(&tables, outcome);
                }
            }
        }
        Ok(remote)
    }

    /// `None` if the step was done already, perhaps by another process meanwhile.
    async fn take_step(&self, step: &Step, tables: &Tables) -> Result<Option<()>, StoreError> {
        let mut attempts = 1;
        while !step.is_done(self).await? {
            match self.script(tables.expand(&format!("{}{}", S::BEFORE_STEP, step.script))).await {
                Err(Failure::Blocked(_) | Failure::Raced(_)) if attempts < STEP_ATTEMPTS => attempts += 1,
                Ok(()) if !step.is_done(self).await? => {
                    let message = "its SQL has run and left it undone: read the step's comment, and check its tables";
                    return Err(StoreError::new(StoreErrorKind::Configuration, message));
                }
                // It may have failed because another process was taking the same step.
                Err(_) if step.is_done(self).await? => break,
                outcome => return Ok(outcome.map(Some)?),
            }
            tokio::time::sleep(STEP_PAUSE).await;
        }
        Ok(None)
    }
}

/// The host and port of a URL, if it is certain that they are no part of its password.
fn address<S: Server>(url: &str) -> Result<&str, StoreError> {
    let Some((_, rest)) = url.split_once("://").filter(|(scheme, _)| S::SCHEMES.contains(scheme)) else {
        return Err(bad_url::<S>(format!("it should look like {}://user:password@host/database", S::SCHEMES[0])));
    };
    let (authority, path) = rest.split_once(['/', '?', '#']).unwrap_or((rest, ""));
    if path.contains('@') {
        return Err(bad_url::<S>("in a password or parameter, write / as %2F, ? as %3F, # as %23 and @ as %40"));
    }
    Ok(authority.rsplit('@').next().filter(|address| !address.is_empty()).unwrap_or("its default address"))
}

fn bad_url<S: Server>(cause: impl std::fmt::Display) -> StoreError {
    StoreError::new(StoreErrorKind::Configuration, format!("the {} URL is not valid: {cause}", S::NAME))
}

fn explain(what: &str, error: StoreError) -> StoreError {
    StoreError::new(error.kind(), format!("{what}: {error}"))
}
