//! Keeps durable state machines in PostgreSQL.
//!
//! ```no_run
//! # async fn connect() -> Result<(), machine_runtime::store::StoreError> {
//! let store = machine_postgres::PostgresStore::connect("postgres://shop:secret@db.example/shop").await?;
//! # Ok(()) }
//! ```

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

machine_sql::impl_server_store!(PostgresStore, Postgres, sqlx::Postgres);
