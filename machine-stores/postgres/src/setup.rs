//! Checks the server and creates the tables. It prepares no statement, so it works through any pooler.

use machine_runtime::store::{StoreError, StoreErrorKind};
use machine_sql::server::{Server, failure};
use machine_sql::{Failure, Tables, upgrade};
use sqlx::{Connection, PgConnection};

use crate::sequences;
use crate::server::Postgres;

const SCHEMA: &str = include_str!("schema.sql");

/// One lock for every prefix, since two may share a schema that is yet to be made. The key spells "machine".
pub(crate) const LOCK_KEY: i64 = 30_787_916_282_621_541;

pub(crate) fn schema(tables: &Tables) -> String {
    let namespace = tables.schema().map(|schema| format!("CREATE SCHEMA IF NOT EXISTS \"{schema}\";\n\n"));
    namespace.unwrap_or_default() + &objects(tables)
}

/// New tables come upgraded, so that the view is never there without its safeguards.
fn objects(tables: &Tables) -> String {
    tables.expand(SCHEMA) + &upgrade::sql::<Postgres>(tables)
}

/// Whether the connection has a session to itself, in which settings and prepared statements last.
///
/// sqlx sends two settings as it logs in. A pooler logs in by itself, perhaps with a `DateStyle` of its own but never
/// with both, so behind one at least one has another source.
pub(crate) async fn is_direct(connection: &mut PgConnection) -> Result<bool, Failure> {
    let sql = "SELECT source, current_setting('server_encoding') FROM pg_settings \
        WHERE name IN ('DateStyle', 'extra_float_digits') ORDER BY source = 'client' LIMIT 1";
    let mut row = Postgres::script(connection, sql.to_owned()).await?.into_row();
    let (source, encoding): (String, String) = (row.take()?, row.take()?);
    if !["UTF8", "SQL_ASCII"].contains(&&*encoding) {
        let message = format!("the database's encoding is {encoding}, which cannot hold every id: use one in UTF8");
        return Err(StoreError::new(StoreErrorKind::Configuration, message).into());
    }
    Ok(source == "client")
}

pub(crate) async fn create_tables(connection: &mut PgConnection, tables: &Tables) -> Result<(), Failure> {
    if is_ready(connection, tables).await? {
        if !tables.must_exist() && !Postgres::script(connection, sequences::find_behind(tables)).await?.rows.is_empty()
        {
            Postgres::script(connection, sequences::catch_up(tables)).await?;
        }
        return Ok(());
    }
    let begin = connection.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED");
    let mut transaction = begin.await.map_err(failure::<Postgres>)?;
    let take_turn = format!(
        "SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '60s';
         SELECT pg_advisory_xact_lock({LOCK_KEY})"
    );
    Postgres::script(&mut transaction, take_turn).await?;
    if !is_ready(&mut transaction, tables).await? {
        // Even with IF NOT EXISTS, creating a schema takes a right that its user may lack.
        let found = Postgres::script(&mut transaction, namespaces(tables)).await?;
        let sql = if found.rows.is_empty() { schema(tables) } else { objects(tables) };
        Postgres::script(&mut transaction, sql).await?;
    }
    transaction.commit().await.map_err(failure::<Postgres>)
}

async fn is_ready(connection: &mut PgConnection, tables: &Tables) -> Result<bool, Failure> {
    let (names, namespaces) = (tables.name_list(), namespaces(tables));
    let sql = format!("SELECT relname FROM pg_class WHERE relname IN ({names}) AND relnamespace IN ({namespaces})");
    if !tables.is_claimed(Postgres::script(connection, sql).await?.rows)? {
        return Ok(false);
    }
    let format = Postgres::script(connection, tables.expand("SELECT * FROM @format")).await?;
    if tables.is_complete(format.rows)? { Ok(true) } else { Err(tables.foreign_format().into()) }
}

/// Selects the schemas in which the tables' names are looked up.
fn namespaces(tables: &Tables) -> String {
    let name = tables.schema().map_or("ANY (current_schemas(false))".to_owned(), |schema| format!("'{schema}'"));
    format!("SELECT oid FROM pg_namespace WHERE nspname = {name}")
}
