//! Keeps durable state machines in PostgreSQL.
//!
//! ```no_run
//! # async fn connect() -> Result<(), machine_runtime::store::StoreError> {
//! let store = machine_postgres::PostgresStore::connect("postgres://shop:secret@db.example/shop").await?;
//! # Ok(()) }
//! ```

mod bell;
mod commit;
mod enqueue;
mod error;
mod sequences;
mod server;
mod setup;
mod upgrade;
mod wire;

use std::sync::Arc;

use machine_sql::server::Remote;
/// The release of sqlx that this store was built with.
pub use sqlx;

use server::Postgres;

/// A store in a PostgreSQL database, which any number of processes may share, directly or through PgBouncer.
///
/// Clones share one pool.
#[derive(Clone)]
pub struct PostgresStore {
    driver: Arc<Remote<Postgres>>,
}

impl PostgresStore {
    /// Has the store and its clones tell other processes of mail at once, and listen for theirs. Otherwise their engines
    /// find it at their next poll.
    ///
    /// Call it in each process, before its engines start. It takes up to two more connections, and sends at most one
    /// `NOTIFY` in 5 ms, outside any commit. Through PgBouncer it can tell others, but cannot listen.
    #[must_use]
    pub fn with_notifications(self) -> Self {
        let server = &self.driver.server;
        server.bell.get_or_init(|| bell::Bell::beside(self.driver.pool(), &server.tables));
        self
    }
}

machine_sql::impl_server_store!(PostgresStore, Postgres, sqlx::Postgres);
