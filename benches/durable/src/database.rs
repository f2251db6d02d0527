//! An empty database for one measurement.

use std::fmt;

use anyhow::{Context, Result};
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection, PgConnection};
use tempfile::TempDir;

use crate::load::new_id;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Sqlite,
    Postgres,
    Mysql,
    Mongodb,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Sqlite => "SQLite",
            Self::Postgres => "PostgreSQL",
            Self::Mysql => "MySQL",
            Self::Mongodb => "MongoDB",
        })
    }
}

pub struct Database {
    /// For SQLite, a path.
    pub url: String,
    kind: Kind,
    name: String,
    _folder: TempDir,
}

impl Database {
    pub async fn create(kind: Kind) -> Result<Self> {
        let (name, folder) = (format!("bench_{}", new_id().replace('-', "_")), tempfile::tempdir()?);
        let url = match kind {
            Kind::Sqlite => folder.path().join("orders.db").display().to_string(),
            _ => {
                let server = server(kind)?;
                let (address, rest) = server.rsplit_once('/').context("the URL names no database")?;
                format!("{address}/{name}{}", rest.find('?').map_or("", |options| &rest[options..]))
            }
        };
        execute(kind, format!("CREATE DATABASE {name}")).await?;
        Ok(Self { url, kind, name, _folder: folder })
    }

    /// Makes a table of the application's, or on MongoDB a collection of that `name`.
    pub async fn create_table(&self, name: &str, sql: &'static str) -> Result<()> {
        match self.kind {
            Kind::Sqlite => machine_sqlite::rusqlite::Connection::open(&self.url)?.execute_batch(sql)?,
            Kind::Postgres => _ = PgConnection::connect(&self.url).await?.execute(sql).await?,
            Kind::Mysql => _ = MySqlConnection::connect(&self.url).await?.execute(sql).await?,
            Kind::Mongodb => {
                mongodb::Client::with_uri_str(&self.url).await?.database(&self.name).create_collection(name).await?
            }
        }
        Ok(())
    }

    /// Writes out what loading it left in memory, so that the server's chores disturb no measurement.
    pub async fn settle(&self) -> Result<()> {
        if let Kind::Postgres = self.kind {
            let mut connection = PgConnection::connect(&self.url).await?;
            connection.execute("VACUUM ANALYZE").await?;
            connection.execute("CHECKPOINT").await?;
        }
        Ok(())
    }

    /// Leaves the server no chores that would slow the next measurement.
    pub async fn remove(self) -> Result<()> {
        match self.kind {
            Kind::Mongodb => Ok(mongodb::Client::with_uri_str(&self.url).await?.database(&self.name).drop().await?),
            Kind::Postgres => execute(self.kind, format!("DROP DATABASE {} WITH (FORCE)", self.name)).await,
            _ => execute(self.kind, format!("DROP DATABASE {}", self.name)).await,
        }
    }
}

fn server(kind: Kind) -> Result<String> {
    let variable = format!("MACHINE_TEST_{kind:?}_URL").to_uppercase();
    std::env::var(&variable).with_context(|| format!("{variable} is not set: use scripts/bench"))
}

/// The other two make a database when it is first written to.
async fn execute(kind: Kind, sql: String) -> Result<()> {
    match kind {
        Kind::Postgres => _ = PgConnection::connect(&server(kind)?).await?.execute(AssertSqlSafe(sql)).await?,
        Kind::Mysql => _ = MySqlConnection::connect(&server(kind)?).await?.execute(AssertSqlSafe(sql)).await?,
        Kind::Sqlite | Kind::Mongodb => {}
    }
    Ok(())
}
