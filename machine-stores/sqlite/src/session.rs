//! Runs statements on one connection.

use std::time::SystemTime;

use machine_runtime::store::{StoreError, Timestamp};
use machine_sql::{Answer, FollowUp, Row, Statement, Tables, Value};
use rusqlite::types::{Null, ToSql, ValueRef};
use rusqlite::{CachedStatement, Connection, Params, params_from_iter};

use crate::error::store_error;

/// SQLite has no clock but the computer's.
pub(crate) fn now() -> Timestamp {
    SystemTime::now().into()
}

#[derive(Clone, Copy)]
pub(crate) struct Session<'a> {
    pub connection: &'a Connection,
    pub tables: &'a Tables,
}

impl<'a> Session<'a> {
    pub fn prepare(self, sql: &str) -> Result<CachedStatement<'a>, StoreError> {
        self.connection.prepare_cached(&self.tables.expand(sql).replace('$', "?")).map_err(store_error)
    }

    pub fn run(self, statement: &Statement) -> Result<Answer, StoreError> {
        let mut prepared = self.prepare(&statement.sql)?;
        let rows = rows(&mut prepared, params_from_iter(statement.values.iter().map(parameter)))?;
        let changed = if prepared.readonly() { 0 } else { self.connection.changes() };
        Ok(Answer { rows, changed })
    }

    pub fn run_all(self, first: &Statement, rest: &FollowUp) -> Result<Answer, StoreError> {
        let mut answer = Answer::default();
        for statement in rest(self.run(first)?.rows)? {
            answer.append(self.run(&statement)?);
        }
        Ok(answer)
    }
}

pub(crate) fn rows(statement: &mut CachedStatement<'_>, parameters: impl Params) -> Result<Vec<Row>, StoreError> {
    let width = statement.column_count();
    let cells = |row: &rusqlite::Row<'_>| {
        let mut cells = Vec::with_capacity(width);
        for column in 0..width {
            cells.push(cell(row.get_ref(column)?));
        }
        Ok(Row::new(cells))
    };
    statement.query_map(parameters, cells).and_then(Iterator::collect).map_err(store_error)
}

fn parameter(value: &Value) -> &dyn ToSql {
    match value {
        Value::Null | Value::List(_) => &Null,
        Value::Int(number) => number,
        Value::Text(text) => text,
        Value::Bytes(bytes) => bytes,
    }
}

fn cell(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Int(number),
        ValueRef::Real(number) => Value::Text(number.to_string()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Value::Bytes(bytes.to_vec()),
    }
}
