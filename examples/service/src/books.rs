//! The shop's own ledger, a table in the database that keeps its orders. Keep only the arms of your database.

use std::sync::Arc;

use machine_runtime::store::Store;
use machine_runtime::{ActionResult, Step};
use machine_sqlite::{SqliteStore, rusqlite};

use crate::Fallible;
use crate::order::Order;

const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS ledger (order_id TEXT NOT NULL, cents BIGINT NOT NULL)";

pub enum Books {
    Sqlite(SqliteStore),
    #[cfg(feature = "postgres")]
    Postgres(machine_postgres::PostgresStore),
    #[cfg(feature = "mysql")]
    Mysql(machine_mysql::MysqlStore),
    #[cfg(feature = "mongodb")]
    Mongodb(machine_mongodb::MongodbStore),
}

impl Books {
    pub async fn open(url: &str) -> Fallible<Self> {
        match url.split_once("://").map(|(scheme, _)| scheme) {
            None | Some("sqlite") => {
                let path = url.trim_start_matches("sqlite://").trim_start_matches("sqlite:");
                let store = SqliteStore::open(path).await?;
                rusqlite::Connection::open(path)?.execute_batch(SCHEMA)?;
                Ok(Self::Sqlite(store))
            }
            #[cfg(feature = "postgres")]
            Some("postgres" | "postgresql") => {
                use machine_postgres::sqlx::{Connection, Executor, PgConnection};
                let store = machine_postgres::PostgresStore::connect(url).await?;
                PgConnection::connect(url).await?.execute(SCHEMA).await?;
                Ok(Self::Postgres(store))
            }
            #[cfg(feature = "mysql")]
            Some("mysql" | "mariadb") => {
                use machine_mysql::sqlx::{Connection, Executor, MySqlConnection};
                let store = machine_mysql::MysqlStore::connect(url).await?;
                MySqlConnection::connect(url).await?.execute(SCHEMA).await?;
                Ok(Self::Mysql(store))
            }
            #[cfg(feature = "mongodb")]
            Some("mongodb" | "mongodb+srv") => Ok(Self::Mongodb(machine_mongodb::MongodbStore::connect(url).await?)),
            Some(_) => Err("the URL names no store that this program was built with; see `--features servers`".into()),
        }
    }

    pub fn store(&self) -> Arc<dyn Store> {
        match self {
            Self::Sqlite(store) => Arc::new(store.clone()),
            #[cfg(feature = "postgres")]
            Self::Postgres(store) => Arc::new(store.clone()),
            #[cfg(feature = "mysql")]
            Self::Mysql(store) => Arc::new(store.clone()),
            #[cfg(feature = "mongodb")]
            Self::Mongodb(store) => Arc::new(store.clone()),
        }
    }

    /// The line commits with the order's step or not at all, so it needs no key.
    pub async fn add_line(&self, step: &mut Step<Order>, cents: i64) -> ActionResult {
        match self {
            Self::Sqlite(store) => {
                let tx = store.transaction(step).await?;
                tx.execute("INSERT INTO ledger VALUES (?1, ?2)", (step.id(), cents))?;
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(store) => {
                let mut tx = store.transaction(step).await?;
                let insert = machine_postgres::sqlx::query("INSERT INTO ledger VALUES ($1, $2)");
                insert.bind(step.id()).bind(cents).execute(&mut *tx).await?;
            }
            #[cfg(feature = "mysql")]
            Self::Mysql(store) => {
                let mut tx = store.transaction(step).await?;
                let insert = machine_mysql::sqlx::query("INSERT INTO ledger VALUES (?, ?)");
                insert.bind(step.id()).bind(cents).execute(&mut *tx).await?;
            }
            #[cfg(feature = "mongodb")]
            Self::Mongodb(store) => {
                let mut tx = store.transaction(step).await?;
                let line = machine_mongodb::mongodb::bson::doc! { "order_id": step.id(), "cents": cents };
                store.database().collection("ledger").insert_one(line).session(&mut *tx).await?;
            }
        }
        Ok(())
    }
}
