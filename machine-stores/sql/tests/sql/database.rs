//! An empty database for one test, and plain SQL on it.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use machine_mysql::MysqlStore;
use machine_postgres::PostgresStore;
use machine_runtime::store::{Store, StoreError};
use machine_sqlite::{SqliteStore, rusqlite};
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection, PgConnection, Row};
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Sqlite,
    Postgres,
    Pgbouncer,
    Mysql,
}

pub struct Database {
    pub kind: Kind,
    /// For SQLite, a path.
    pub url: String,
    pub name: String,
    pub folder: TempDir,
}

impl Database {
    pub async fn new(kind: Kind) -> Self {
        let (name, folder) = (format!("test_{:x}", RandomState::new().hash_one(0)), tempfile::tempdir().unwrap());
        if kind == Kind::Sqlite {
            return Self { kind, url: folder.path().join("store.db").display().to_string(), name, folder };
        }
        let server = std::env::var(format!("MACHINE_TEST_{kind:?}_URL").to_uppercase()).unwrap();
        let mut database = Self { kind, url: server, name, folder };
        let encoding = if kind == Kind::Mysql { "CHARACTER SET utf8mb4" } else { "" };
        database.execute(&format!("CREATE DATABASE {} {encoding}", database.name)).await;
        database.url = format!("{}/{}", database.url.rsplit_once('/').unwrap().0, database.name);
        database
    }

    pub async fn store(&self) -> Arc<dyn Store> {
        open(&self.url, "machine_").await.unwrap()
    }

    /// A store that has not upgraded its tables.
    pub async fn existing_store(&self) -> Arc<dyn Store> {
        match self.kind {
            Kind::Sqlite => Arc::new(SqliteStore::open_existing(&self.url, "machine_").await.unwrap()),
            Kind::Mysql => Arc::new(MysqlStore::connect_existing(&self.url, "machine_").await.unwrap()),
            _ => Arc::new(PostgresStore::connect_existing(&self.url, "machine_").await.unwrap()),
        }
    }

    pub async fn refusal(&self) -> StoreError {
        refusal(&self.url).await
    }

    pub fn schema(&self, prefix: &str) -> String {
        let schema = match self.kind {
            Kind::Sqlite => SqliteStore::schema,
            Kind::Postgres | Kind::Pgbouncer => PostgresStore::schema,
            Kind::Mysql => MysqlStore::schema,
        };
        schema(prefix).unwrap()
    }

    /// Makes the tables as the first release does.
    pub async fn create_format_1(&self) {
        self.execute(self.schema("machine_").split("-- Step: ").next().unwrap()).await;
    }

    pub fn upgrade_sql(&self) -> String {
        let sql = match self.kind {
            Kind::Sqlite => SqliteStore::upgrade_sql,
            Kind::Postgres | Kind::Pgbouncer => PostgresStore::upgrade_sql,
            Kind::Mysql => MysqlStore::upgrade_sql,
        };
        sql("machine_").unwrap()
    }

    /// Creates a user of the database's name with `rights` on its tables, and gives the URL that logs in as that user.
    pub async fn user_with(&self, rights: &str) -> String {
        let name = &self.name;
        let grant = match self.kind {
            Kind::Mysql => format!("CREATE USER {name} IDENTIFIED BY 'pw'; GRANT {rights} ON {name}.* TO {name}"),
            // Before PostgreSQL 15, everybody may create tables.
            _ => format!(
                "REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE USER {name} PASSWORD 'pw';
                 GRANT {rights} ON ALL TABLES IN SCHEMA public TO {name}"
            ),
        };
        self.execute(&grant).await;
        let [login, address, _] = self.url_parts();
        format!("{}://{name}:pw@{address}/{name}", login.split_once(':').unwrap().0)
    }

    /// What its URL has before the host and port, those, and what it has after them.
    pub fn url_parts(&self) -> [&str; 3] {
        let (login, rest) = self.url.split_once('@').unwrap();
        let (address, name) = rest.split_once('/').unwrap();
        [login, address, name]
    }

    pub async fn execute(&self, sql: &str) {
        if self.kind == Kind::Sqlite {
            rusqlite::Connection::open(&self.url).unwrap().execute_batch(sql).unwrap();
        } else {
            self.texts(sql).await;
        }
    }

    /// The first column of each row, which must be text.
    pub async fn texts(&self, sql: &str) -> Vec<String> {
        macro_rules! through {
            ($connection:ty) => {{
                let mut connection = <$connection>::connect(&self.url).await.unwrap();
                let rows = connection.fetch_all(AssertSqlSafe(sql)).await.unwrap();
                rows.iter().map(|row| row.get_unchecked(0)).collect()
            }};
        }
        match self.kind {
            Kind::Sqlite => {
                let connection = rusqlite::Connection::open(&self.url).unwrap();
                let mut select = connection.prepare(sql).unwrap();
                select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
            }
            Kind::Postgres | Kind::Pgbouncer => through!(PgConnection),
            Kind::Mysql => through!(MySqlConnection),
        }
    }
}

pub async fn open(url: &str, prefix: &str) -> Result<Arc<dyn Store>, StoreError> {
    Ok(match url.split_once("://") {
        None => Arc::new(SqliteStore::open_prefixed(url, prefix).await?),
        Some(("mysql", _)) => Arc::new(MysqlStore::connect_prefixed(url, prefix).await?),
        Some(_) => Arc::new(PostgresStore::connect_prefixed(url, prefix).await?),
    })
}

/// The steps that a store lacks, found without taking any.
pub async fn pending(url: &str) -> Vec<&'static str> {
    let pending = match url.split_once("://") {
        None => SqliteStore::open_existing(url, "machine_").await.unwrap().pending_upgrades().await,
        Some(("mysql", _)) => MysqlStore::connect_existing(url, "machine_").await.unwrap().pending_upgrades().await,
        Some(_) => PostgresStore::connect_existing(url, "machine_").await.unwrap().pending_upgrades().await,
    };
    pending.unwrap()
}

pub async fn refusal(url: &str) -> StoreError {
    open(url, "machine_").await.err().expect("the store opened")
}

/// Runs a block with `$store` as the server's own type of store and `$pool` as its pool of `$size` connections.
macro_rules! with_pool {
    ($database:ident, $size:expr, |$store:ident, $pool:ident| $body:block) => {
        if $database.kind == $crate::database::Kind::Mysql {
            with_pool!(sqlx::MySql, machine_mysql::MysqlStore; $database, $size, $store, $pool, $body)
        } else {
            with_pool!(sqlx::Postgres, machine_postgres::PostgresStore; $database, $size, $store, $pool, $body)
        }
    };
    ($driver:ty, $type:ty; $database:ident, $size:expr, $store:ident, $pool:ident, $body:block) => {{
        let options = sqlx::pool::PoolOptions::<$driver>::new().acquire_timeout(std::time::Duration::from_secs(300));
        let $pool = options.max_connections($size).connect(&$database.url).await.unwrap();
        let $store = <$type>::from_pool($pool.clone()).await.unwrap();
        $body
    }};
}
pub(crate) use with_pool;

/// Runs a block with `$connection` as a user's own connection to the server.
macro_rules! with_connection {
    ($database:ident, |$connection:ident| $body:block) => {
        if $database.kind == $crate::database::Kind::Mysql {
            let mut $connection = <sqlx::MySqlConnection as sqlx::Connection>::connect(&$database.url).await.unwrap();
            $body
        } else {
            let mut $connection = <sqlx::PgConnection as sqlx::Connection>::connect(&$database.url).await.unwrap();
            $body
        }
    };
}
pub(crate) use with_connection;
