//! Keeps durable state machines in MySQL or MariaDB.
//!
//! ```no_run
//! # async fn open() -> Result<machine_mysql::MysqlStore, machine_runtime::store::StoreError> {
//! machine_mysql::MysqlStore::connect("mysql://shop:secret@db.example/shop").await
//! # }
//! ```

mod commit;
mod error;
mod server;
mod wire;

/// The release of sqlx that this store was built with.
pub use sqlx;

/// A store in a MySQL or MariaDB database, which any number of processes may share.
///
/// Clones share one pool.
#[derive(Clone)]
pub struct MysqlStore {
    driver: std::sync::Arc<machine_sql::server::Remote<server::Mysql>>,
}

machine_sql::impl_server_store!(MysqlStore, crate::server::Mysql, sqlx::MySql);
