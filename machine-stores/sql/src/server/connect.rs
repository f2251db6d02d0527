//! From a URL or a pool to a store, with errors that never hold the password.

use std::time::Duration;

use machine_runtime::store::{StoreError, StoreErrorKind};
use sqlx::pool::PoolOptions;
use sqlx::{ConnectOptions, Connection as _, Pool};

use super::lender::Lender;
use super::{Connection, Remote, Server, failure, within};
use crate::Tables;
use crate::commit::{PATIENCE, persist};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const SET_UP_TIMEOUT: Duration = Duration::from_secs(120);

/// The longest that a pool's other users wait for a connection that the store is not using.
const SHARED_LOAN: Duration = Duration::from_millis(25);
/// Shorter than a server's restart, since a connection is not tested during its loan.
const OWN_LOAN: Duration = Duration::from_millis(250);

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
        let pool = PoolOptions::new().acquire_timeout(CONNECT_TIMEOUT).connect_lazy_with(options);
        Self::set_up(pool, tables, OWN_LOAN).await
    }

    /// Sets up the tables, and shares the pool from then on.
    pub async fn from_pool(pool: Pool<S::Database>, tables: Tables) -> Result<Self, StoreError> {
        Self::set_up(pool, tables, SHARED_LOAN).await
    }

    async fn set_up(pool: Pool<S::Database>, tables: Tables, loan: Duration) -> Result<Self, StoreError> {
        let set_up = || async {
            let mut connection = pool.acquire().await.map_err(failure::<S>)?;
            S::set_up(&mut *connection, tables.clone()).await
        };
        let what = if tables.must_exist() { "open the store".into() } else { format!("set up the tables {tables}") };
        let server = within(SET_UP_TIMEOUT, persist(PATIENCE, set_up))
            .await
            .map_err(|failure| explain(&format!("cannot {what} in {}", S::NAME), failure.into()))?;
        Ok(Self::new(server, Lender::new(pool, loan)))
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
