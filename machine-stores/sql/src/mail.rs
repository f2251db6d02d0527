//! Inboxes.

use machine_runtime::store::{Enqueued, InstanceKey, Letter, Mail, StoreError};

use crate::records::NUMBER;
use crate::statement::build;
use crate::{Answer, Dialect, Driver, Row, Statement};

/// Selects what [`admit`] reads.
pub fn addressee(letter: &Letter) -> Statement {
    let sql = "SELECT i.number,
        (SELECT r.body FROM @receipts r WHERE r.instance = i.number AND r.idempotency_key = $3),
        (SELECT count(*) FROM @inbox n WHERE n.instance = i.number)
        FROM @instances i WHERE i.machine = $1 AND i.id = $2";
    Statement::new(sql).bind_instance(&letter.instance).bind(&*letter.key)
}

/// The number of the instance that takes a letter, or why it does not.
pub fn admit(addressee: Option<Row>, capacity: u32) -> Result<Result<i64, Enqueued>, StoreError> {
    let Some(mut row) = addressee else { return Ok(Err(Enqueued::NoInstance)) };
    Ok(match (row.take()?, row.take()?, row.take::<u32>()?) {
        (_, Some(receipt), _) => Err(Enqueued::Duplicate(receipt)),
        (_, None, waiting) if waiting >= capacity => Err(Enqueued::Full),
        (number, None, _) => Ok(number),
    })
}

/// Selects what [`found_receipt`] reads: one row if the instance exists.
pub fn receipt(instance: &InstanceKey, key: &str) -> Statement {
    let sql =
        "SELECT r.body FROM @instances i LEFT JOIN @receipts r ON r.instance = i.number AND r.idempotency_key = $3
        WHERE i.machine = $1 AND i.id = $2";
    Statement::new(sql).bind_instance(instance).bind(key)
}

/// The body of the key's receipt, if it has one.
pub fn found_receipt(mut found: Answer) -> Result<Option<Vec<u8>>, StoreError> {
    found.rows.pop().map_or(Ok(None), |mut row| row.take())
}

/// Inserts a letter's receipt for the instance `number`, unless its key has one.
pub fn insert_receipt<D: Dialect>(number: i64, letter: &Letter) -> Statement {
    let [insert, unless_present] = D::INSERT_NEW;
    let sql = format!("{insert} INTO @receipts (instance, idempotency_key, body) VALUES ($1, $2, $3) {unless_present}");
    Statement::new(sql).bind(number).bind(&*letter.key).bind(&*letter.receipt)
}

/// Inserts a letter for the instance `number`, at the time that the SQL `now` gives.
pub fn insert_letter(number: i64, letter: &Letter, now: &str) -> Statement {
    let sql = format!(
        "INSERT INTO @inbox (instance, machine, id, idempotency_key, body, deferred, sent_at)
         VALUES ($1, $2, $3, $4, $5, 0, {now})"
    );
    Statement::new(sql).bind(number).bind_instance(&letter.instance).bind(&*letter.key).bind(&*letter.body)
}

/// As `Store::inbox`.
pub async fn inbox(driver: &impl Driver, instance: &InstanceKey, limit: usize) -> Result<Vec<Mail>, StoreError> {
    let sql = format!(
        "SELECT idempotency_key, body, sent_at, deferred FROM @inbox WHERE instance = ({NUMBER})
         ORDER BY place + 0 LIMIT $3"
    );
    let rows = driver.query(Statement::new(sql).bind_instance(instance).bind(limit)).await?;
    rows.decode(|row| {
        Ok(build!(Mail { key: row.take()?, body: row.take()?, sent_at: row.take()?, deferred: row.take()? }))
    })
}
