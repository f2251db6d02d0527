//! An empty database of each kind, for the test programs that run on every store.

use std::sync::Arc;

use machine_runtime::store::Store;
use tempfile::TempDir;

/// Makes a test of each `async fn(Database)` for each of the servers.
macro_rules! on_servers {
    ([$($server:ident),*] $tests:tt) => {
        $(#[cfg(feature = "servers")]
        mod $server {
            $crate::databases::on_servers!($server $tests);
        })*
    };
    ($server:ident [$($module:ident::$test:ident),* $(,)?]) => {
        $(#[tokio::test(flavor = "multi_thread")]
        #[ignore = "needs the servers: scripts/server-tests"]
        async fn $test() {
            $crate::$module::$test($crate::databases::Database::on(stringify!($server)).await).await;
        })*
    };
}
pub(crate) use on_servers;

pub struct Database {
    /// `sqlite`, or a server's name in `scripts/with-servers`.
    pub kind: &'static str,
    /// For SQLite, a path.
    pub url: String,
    #[allow(dead_code, reason = "not every program puts files of its own there")]
    pub folder: TempDir,
}

impl Database {
    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        Self { kind: "sqlite", url: folder.path().join("store.db").display().to_string(), folder }
    }

    pub async fn store(&self) -> Arc<dyn Store> {
        machine_any::connect(&self.url).await.unwrap()
    }
}

#[cfg(feature = "servers")]
pub fn server_url(server: &str) -> String {
    std::env::var(format!("MACHINE_TEST_{}_URL", server.to_uppercase())).expect("run this under scripts/with-servers")
}

#[cfg(feature = "servers")]
impl Database {
    pub async fn on(kind: &'static str) -> Self {
        let name = format!("test_{:x}", fastrand::u64(..));
        let server = Self { kind, url: server_url(kind), folder: TempDir::new().unwrap() };
        if kind != "mongodb" {
            server.sql(&format!("CREATE DATABASE {name}"), 0).await;
        }
        let (address, rest) = server.url.rsplit_once("/machine").unwrap();
        Self { url: format!("{address}/{name}{rest}"), ..server }
    }

    /// Runs statements on PostgreSQL or MySQL, and returns one column of their rows, which must be text.
    pub async fn sql(&self, sql: &str, column: usize) -> Vec<String> {
        use machine_postgres::sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection, PgConnection, Row};

        let sql = AssertSqlSafe(sql);
        if self.kind == "mysql" {
            let rows = MySqlConnection::connect(&self.url).await.unwrap().fetch_all(sql).await.unwrap();
            rows.iter().map(|row| row.get_unchecked(column)).collect()
        } else {
            let rows = PgConnection::connect(&self.url).await.unwrap().fetch_all(sql).await.unwrap();
            rows.iter().map(|row| row.get_unchecked(column)).collect()
        }
    }
}
