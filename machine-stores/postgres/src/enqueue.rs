//! Letters that come from outside a commit. The lock on an addressee holds off a purge, but no commit.

use std::sync::Arc;

use machine_runtime::store::{Enqueued, Letter};
use machine_sql::mail::{Admission, addressee, addressee_columns, admit_all};
use machine_sql::server::Server;
use machine_sql::{Failure, Row};

use crate::server::{KEYS, Postgres};
use crate::wire::{Parameters, Session};

/// One statement that raises no error for a refusal, so that it can run in a user's transaction.
pub(crate) async fn one(mut session: Session<'_>, letter: &Letter, capacity: u32) -> Result<Enqueued, Failure> {
    let find = addressee::<Postgres>(letter).bind(capacity).bind(&*letter.receipt).bind(&*letter.body);
    // The condition is that of `Letter::fits`. With no list of states, the comparison is null.
    let sql = format!(
        "WITH found AS ({} FOR KEY SHARE OF i),
         receipt AS (
            INSERT INTO @receipts (instance, idempotency_key, body)
            SELECT number, $3, $5 FROM found
            WHERE receipt IS NULL AND waiting - CASE WHEN state <> ALL ($7) THEN least(deferred, $4) ELSE 0 END < $4
            ON CONFLICT DO NOTHING RETURNING instance),
         letter AS (
            INSERT INTO @inbox (instance, machine, id, idempotency_key, body, deferred, sent_at)
            SELECT instance, $1, $2, $3, $6, 0, {} FROM receipt)
         SELECT (SELECT count(*) FROM receipt), * FROM found",
        find.sql,
        Postgres::NOW
    );
    let sql: Arc<str> = session.tables.expand(&sql).into();
    loop {
        let mut given = Parameters::of(&find.values)?;
        given.add(letter.deferred_in.as_deref())?;
        let mut row = session.call(Arc::clone(&sql), given).await?.rows.pop();
        if row.as_mut().map(Row::take).transpose()? == Some(true) {
            return Ok(Enqueued::Added);
        }
        // If it was admitted, a rival's receipt came after the snapshot. The next snapshot has it.
        if let Err(refusal) = Admission::default().admit(row, letter, capacity)? {
            return Ok(refusal);
        }
    }
}

/// One statement to look and one to insert. A letter whose instance is purged between them goes with the instance.
pub(crate) async fn all(mut session: Session<'_>, letters: &[(Letter, u32)]) -> Result<Vec<Enqueued>, Failure> {
    let mut given = Parameters::default();
    given.column(letters, |(letter, _)| &*letter.instance.machine)?;
    given.column(letters, |(letter, _)| &*letter.instance.id)?;
    given.column(letters, |(letter, _)| &*letter.key)?;
    let look = format!(
        "SELECT q.n, {} FROM (SELECT {KEYS}, unnest($3) AS key) q
         LEFT JOIN LATERAL (SELECT * FROM @instances WHERE machine = q.machine AND id = q.id LIMIT 1) i ON true",
        addressee_columns::<Postgres>("q.key")
    );
    let rows = session.call(session.tables.expand(&look).into(), given).await?.rows;
    let mut rows =
        rows.into_iter().map(|mut row| Ok((row.take()?, row))).collect::<Result<Vec<(usize, Row)>, Failure>>()?;
    rows.sort_by_key(|(index, _)| *index);
    let (answers, admitted) = admit_all(rows.into_iter().map(|(_, row)| row).collect(), letters)?;
    if admitted.is_empty() {
        return Ok(answers);
    }

    let mut given = Parameters::default();
    given.column(&admitted, |(_, letter)| &*letter.instance.machine)?;
    given.column(&admitted, |(_, letter)| &*letter.instance.id)?;
    given.column(&admitted, |(number, _)| *number)?;
    given.column(&admitted, |(_, letter)| &*letter.key)?;
    given.column(&admitted, |(_, letter)| &*letter.receipt)?;
    given.column(&admitted, |(_, letter)| &*letter.body)?;
    let insert = format!(
        "WITH letters AS MATERIALIZED (
            SELECT * FROM (
                SELECT {KEYS}, unnest($3) AS instance, unnest($4) AS key, unnest($5) AS receipt, unnest($6) AS body) q
            WHERE instance = (SELECT number FROM @instances WHERE machine = q.machine AND id = q.id FOR KEY SHARE)),
         receipts AS (
            INSERT INTO @receipts (instance, idempotency_key, body)
            SELECT instance, key, receipt FROM letters RETURNING 1)
         INSERT INTO @inbox (instance, machine, id, idempotency_key, body, deferred, sent_at)
         SELECT instance, machine, id, key, body, 0, {} FROM letters WHERE (SELECT count(*) FROM receipts) > 0",
        Postgres::NOW
    );
    session.call(session.tables.expand(&insert).into(), given).await?;
    Ok(answers)
}
