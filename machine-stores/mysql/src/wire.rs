//! Statements to sqlx, and rows from it.
//!
//! MySQL has no arrays, so each size of batch is another statement, and preparing them would only fill the server's
//! cache. Values are written into the text instead: numbers in decimal and all else in hex, which needs no escaping
//! under any SQL mode or character set. Several statements then share a round trip.
//!
//! sqlx logs the text of a slow statement, so contexts and bodies are taken out again before it is sent.

use std::fmt;
use std::ops::Range;

use futures_util::TryStreamExt;
use machine_runtime::store::InstanceKey;
use machine_sql::server::failure;
use machine_sql::{Answer, Failure, Row, Statement, Value};
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Either, Executor, MySql, MySqlConnection, Row as _, Type, ValueRef};

use crate::server::Mysql;

/// Starts a literal of bytes. No other literal has a small x.
const BYTES: &str = "x'";
/// The most variables that one statement sets.
const VARIABLES_AT_ONCE: usize = 1024;

/// A value as SQL.
struct Literal<'a>(&'a Value);

impl fmt::Display for Literal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Null | Value::List(_) => f.write_str("NULL"),
            Value::Int(number) => number.fmt(f),
            Value::Text(text) => write!(f, "X'{}'", hex::encode(text)),
            Value::Bytes(bytes) => write!(f, "{BYTES}{}'", hex::encode(bytes)),
        }
    }
}

/// The statement with its parameters written in, and a semicolon.
pub(crate) fn inline(statement: &Statement) -> String {
    let mut pieces = statement.sql.split('$');
    let mut sql = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (digits, rest) = piece.split_at(piece.find(|next: char| !next.is_ascii_digit()).unwrap_or(piece.len()));
        let value = digits.parse().ok().and_then(|number: usize| statement.values.get(number.checked_sub(1)?));
        sql += &value.map_or(format!("${digits}"), |value| Literal(value).to_string());
        sql += rest;
    }
    sql + ";"
}

/// The values with commas between them.
pub(crate) fn list(values: impl IntoIterator<Item = Value>) -> String {
    values.into_iter().map(|value| Literal(&value).to_string()).collect::<Vec<_>>().join(",")
}

/// One `INSERT` of all the rows, or nothing if there are none.
pub(crate) fn insert<const N: usize>(into: &str, rows: impl IntoIterator<Item = [Value; N]>, tail: &str) -> String {
    let rows: Vec<_> = rows.into_iter().map(list).collect();
    if rows.is_empty() { String::new() } else { format!("INSERT INTO {into} VALUES ({}) {tail};", rows.join("),(")) }
}

/// Joins a table `q` of at least one row (`n` from 0, `machine`, `id`, `extra`) to each one's instance `i`, if any.
pub(crate) fn lookup<'a>(rows: impl IntoIterator<Item = (&'a InstanceKey, Value)>) -> String {
    let select = |(n, (instance, extra)): (usize, (&InstanceKey, Value))| {
        let (machine, id) = (hex::encode(&*instance.machine), hex::encode(&*instance.id));
        format!("SELECT {n} n, X'{machine}' machine, X'{id}' id, {} extra", Literal(&extra))
    };
    let rows = rows.into_iter().enumerate().map(select).collect::<Vec<_>>().join(" UNION ALL ");
    format!("({rows}) q LEFT JOIN @instances i FORCE INDEX (#instances_id) ON i.machine = q.machine AND i.id = q.id")
}

/// Runs SQL whose literals of bytes travel ahead of it as parameters, and wait in variables of the session.
pub(crate) async fn fetch_discreetly(connection: &mut MySqlConnection, sql: &str) -> Result<Answer, Failure> {
    let mut pieces = sql.split(BYTES);
    let (mut text, mut values) = (pieces.next().unwrap_or_default().to_owned(), Vec::new());
    for piece in pieces {
        match piece.split_once('\'').and_then(|(digits, rest)| Some((hex::decode(digits).ok()?, rest))) {
            Some((bytes, rest)) => {
                text.extend([&*variable(values.len()), rest]);
                values.push(bytes);
            }
            None => text.extend([BYTES, piece]),
        }
    }
    for (first, chunk) in (0..).step_by(VARIABLES_AT_ONCE).zip(values.chunks(VARIABLES_AT_ONCE)) {
        // Rounding up leaves the server few statements to keep.
        let count = chunk.len().next_power_of_two();
        let set = sqlx::query(AssertSqlSafe(assign(first..first + count, "?")));
        let set = (0..count).fold(set, |set, index| set.bind(chunk.get(index).map_or(&[][..], Vec::as_slice)));
        connection.execute(set).await.map_err(failure::<Mysql>)?;
    }
    if !values.is_empty() {
        text = format!("{}; {}", text.trim_end_matches(';'), assign(0..values.len(), "NULL"));
    }
    fetch(connection, text).await
}

fn variable(index: usize) -> String {
    format!("@machine_{index}")
}

fn assign(variables: Range<usize>, value: &str) -> String {
    let assignments: Vec<_> = variables.map(|index| format!("{} = {value}", variable(index))).collect();
    format!("SET {}", assignments.join(", "))
}

pub(crate) async fn fetch(connection: &mut MySqlConnection, sql: String) -> Result<Answer, Failure> {
    let (mut reply, mut answer) = (connection.fetch_many(AssertSqlSafe(sql)), Answer::default());
    while let Some(item) = reply.try_next().await.map_err(failure::<Mysql>)? {
        match item {
            Either::Left(done) => answer.changed += done.rows_affected(),
            Either::Right(row) => answer.rows.push(cells(&row).map_err(failure::<Mysql>)?),
        }
    }
    Ok(answer)
}

fn cells(row: &MySqlRow) -> Result<Row, sqlx::Error> {
    let cell = |column| match row.try_get_raw(column)? {
        raw if raw.is_null() => Ok(Value::Null),
        raw if <i64 as Type<MySql>>::compatible(&raw.type_info()) => row.try_get_unchecked(column).map(Value::Int),
        _ => row.try_get_unchecked(column).map(Value::Bytes),
    };
    (0..row.len()).map(cell).collect::<Result<_, _>>().map(Row::new)
}
