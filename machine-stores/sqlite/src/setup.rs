//! Opens a file: decides whether it may be used, and only then changes it.

use std::path::Path;
use std::time::Duration;

use machine_runtime::store::{StoreError, StoreErrorKind};
use machine_sql::{Dialect, Statement, Tables, upgrade};
use rusqlite::{Connection, OpenFlags};

use crate::driver::Sqlite;
use crate::error::store_error;
use crate::session::Session;
use crate::writer::{LOCK_TIMEOUT, when_free};

const SCHEMA: &str = include_str!("schema.sql");

pub(crate) fn schema(tables: &Tables) -> String {
    tables.expand(SCHEMA) + &upgrade::sql::<Sqlite>(tables)
}

pub(crate) fn tables(prefix: &str) -> Result<Tables, StoreError> {
    let tables = Tables::new(prefix, '"')?;
    if tables.schema().is_some() {
        let message = format!("{prefix:?} is not a table prefix: SQLite has no schemas, so leave out the dot");
        return Err(StoreError::new(StoreErrorKind::Configuration, message));
    }
    Ok(tables)
}

/// A connection to a file that exists, unless `flags` say to create it.
pub(crate) fn connect(path: &Path, flags: OpenFlags) -> Result<Connection, StoreError> {
    let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags).map_err(store_error)?;
    connection.busy_timeout(LOCK_TIMEOUT).map_err(store_error)?;
    connection.set_prepared_statement_cache_capacity(96);
    // Any connection may be the one that checkpoints, and a plain sync on macOS stops at the drive's cache.
    let durable = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON";
    connection.execute_batch(durable).map_err(store_error)?;
    require(&connection, "synchronous", "2")?;
    Ok(connection)
}

/// The writer's connection, to a file in WAL mode that has the tables.
pub(crate) fn open(path: &Path, tables: &Tables) -> Result<Connection, StoreError> {
    // SQLite takes a file of one byte for an empty one, and would overwrite it.
    if path.metadata().is_ok_and(|file| file.len() == 1) {
        return Err(StoreError::new(StoreErrorKind::Incompatible, "file is not a database"));
    }
    let connection = connect(path, OpenFlags::SQLITE_OPEN_CREATE)?;
    let session = Session { connection: &connection, tables };
    let run = |sql: &str| connection.execute_batch(sql).map_err(store_error);

    run("BEGIN")?;
    let ready = is_ready(session)?;
    run("COMMIT")?;

    // From here on `when_free` does the waiting: SQLite's own is unfair, and a change of journal mode skips it.
    connection.busy_timeout(Duration::ZERO).map_err(store_error)?;
    let run_when_free = |sql| when_free(|| connection.execute_batch(sql), || true).map_err(store_error);
    run_when_free("PRAGMA journal_mode = WAL")?;
    if !ready {
        run_when_free("BEGIN IMMEDIATE")?;
        if !is_ready(session)? {
            run(&schema(tables))?;
        }
        run("COMMIT")?;
    }
    run_when_free("PRAGMA temp_store = MEMORY; PRAGMA cache_size = -16384; PRAGMA journal_size_limit = 67108864")?;
    require(&connection, "journal_mode", "wal")?;
    if !tables.must_exist() {
        take_steps(session)?;
    }
    Ok(connection)
}

/// Each statement of a step is a transaction of its own, and can be repeated.
fn take_steps(session: Session<'_>) -> Result<(), StoreError> {
    let Session { connection, tables } = session;
    for step in Sqlite::UPGRADE {
        let is_done = when_free(|| connection.prepare(&tables.expand(step.check))?.exists([]), || true);
        if !is_done.map_err(store_error)? {
            let outcome = when_free(|| connection.execute_batch(&tables.expand(step.script)), || true);
            step.report(tables, outcome.map_err(store_error));
        }
    }
    Ok(())
}

/// Whether the tables exist. It is an error if they do not and may not be made.
fn is_ready(session: Session<'_>) -> Result<bool, StoreError> {
    let select = |sql: &str| session.run(&Statement::new(sql)).map(|answer| answer.rows);
    let tables = session.tables;
    let names = format!("SELECT lower(name) FROM sqlite_master WHERE lower(name) IN ({})", tables.name_list());
    if tables.is_claimed(select(&names)?)? {
        let complete = tables.is_complete(select("SELECT * FROM @format")?)?;
        return if complete { Ok(true) } else { Err(tables.foreign_format()) };
    }
    match pragma(session.connection, "application_id")?.as_str() {
        "0" => Ok(false),
        id => Err(StoreError::new(
            StoreErrorKind::Incompatible,
            format!(
                "the file belongs to another application (its application_id is {id}); \
                 if that is yours, run the SQL of `SqliteStore::schema` on it first"
            ),
        )),
    }
}

/// SQLite ignores a setting that it cannot honour, so each that matters is read back.
fn require(connection: &Connection, name: &str, wanted: &str) -> Result<(), StoreError> {
    let found = pragma(connection, name)?;
    if found == wanted {
        return Ok(());
    }
    let message = format!("SQLite keeps {name} at {found}, not {wanted}: use a file on a local disk");
    Err(StoreError::new(StoreErrorKind::Configuration, message))
}

fn pragma(connection: &Connection, name: &str) -> Result<String, StoreError> {
    let sql = format!("SELECT CAST({name} AS TEXT) FROM pragma_{name}");
    when_free(|| connection.query_row(&sql, [], |row| row.get(0)), || true).map_err(store_error)
}
