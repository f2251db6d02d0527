//! Parameters to sqlx, and rows from it.

use std::sync::Arc;

use futures_util::TryStreamExt;
use machine_sql::server::failure;
use machine_sql::{Answer, Failure, Row, Statement, Tables, Value};
use sqlx::postgres::{PgArguments, PgConnection, PgHasArrayType, PgRow};
use sqlx::{Arguments, AssertSqlSafe, Either, Encode, Execute, Executor, Row as _, Type, TypeInfo, ValueRef};

use crate::server::Postgres;

/// What an array can hold.
pub(crate) trait Element<'a>: Encode<'a, sqlx::Postgres> + Type<sqlx::Postgres> + PgHasArrayType {}

impl<'a, T: Encode<'a, sqlx::Postgres> + Type<sqlx::Postgres> + PgHasArrayType> Element<'a> for T {}

/// The parameters of a statement, from `$1` on.
#[derive(Default)]
pub(crate) struct Parameters(PgArguments);

impl Parameters {
    pub fn add<'a>(&mut self, value: impl Encode<'a, sqlx::Postgres> + Type<sqlx::Postgres>) -> Result<(), Failure> {
        self.0.add(value).map_err(|error| failure::<Postgres>(sqlx::Error::Encode(error)))
    }

    /// Adds an array with one element for each item.
    pub fn column<'a, I, T: Element<'a>>(
        &mut self,
        items: impl IntoIterator<Item = I>,
        cell: impl FnMut(I) -> T,
    ) -> Result<(), Failure> {
        self.add(items.into_iter().map(cell).collect::<Vec<_>>())
    }

    fn list(&mut self, items: &[Value]) -> Result<(), Failure> {
        match items.first() {
            Some(Value::Text(_)) => {
                self.column(items, |item| if let Value::Text(text) = item { Some(&**text) } else { None })
            }
            Some(Value::Bytes(_)) => {
                self.column(items, |item| if let Value::Bytes(bytes) = item { Some(&**bytes) } else { None })
            }
            _ => self.column(items, |item| if let Value::Int(number) = item { Some(*number) } else { None }),
        }
    }

    pub fn of(values: &[Value]) -> Result<Self, Failure> {
        let mut parameters = Self::default();
        for value in values {
            match value {
                Value::Null => parameters.add(None::<i64>)?,
                Value::Int(number) => parameters.add(number)?,
                Value::Text(text) => parameters.add(text)?,
                Value::Bytes(bytes) => parameters.add(bytes)?,
                Value::List(items) => parameters.list(items)?,
            }
        }
        Ok(parameters)
    }
}

/// Runs statements on one connection.
pub(crate) struct Session<'a> {
    pub connection: &'a mut PgConnection,
    pub tables: &'a Tables,
    pub keeps_plans: bool,
}

impl Session<'_> {
    /// Runs SQL whose table names are already expanded.
    pub async fn call(&mut self, sql: Arc<str>, given: Parameters) -> Result<Answer, Failure> {
        // sqlx would use a kept statement with the same text.
        let sql = if self.keeps_plans { sql } else { format!("{sql} ").into() };
        fetch(self.connection, sqlx::query_with(AssertSqlSafe(sql), given.0).persistent(self.keeps_plans)).await
    }

    pub async fn run(&mut self, statement: &Statement) -> Result<Answer, Failure> {
        self.call(self.tables.expand(&statement.sql).into(), Parameters::of(&statement.values)?).await
    }
}

/// Reads to the end of the reply, since a commit can still fail after the last row.
pub(crate) async fn fetch<'a>(
    connection: &mut PgConnection,
    query: impl Execute<'a, sqlx::Postgres> + 'a,
) -> Result<Answer, Failure> {
    let collect = connection.fetch_many(query).try_fold(Answer::default(), async |mut answer, item| {
        match item {
            Either::Left(done) => answer.changed += done.rows_affected(),
            Either::Right(row) => {
                answer.rows.push(Row::new((0..row.len()).map(|column| cell(&row, column)).collect::<Result<_, _>>()?));
            }
        }
        Ok(answer)
    });
    collect.await.map_err(failure::<Postgres>)
}

fn cell(row: &PgRow, column: usize) -> Result<Value, sqlx::Error> {
    let raw = row.try_get_raw(column)?;
    match raw.type_info().name() {
        _ if raw.is_null() => Ok(Value::Null),
        "INT8" | "INT4" => row.try_get_unchecked(column).map(Value::Int),
        "BYTEA" => row.try_get_unchecked(column).map(Value::Bytes),
        _ => row.try_get_unchecked(column).map(Value::Text),
    }
}
