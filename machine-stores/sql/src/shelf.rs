//! Takes letters that nobody can read yet out of the way of the scan for mail.
//!
//! An instance that takes no mail and has no lease is parked, or waits out a backoff. Its letters are *shelved*: their
//! column `machine`, which only the scan reads, becomes `~` and the instance's number. A trigger puts the name back
//! when the instance goes on. So a process that knows nothing of shelves can resume it, and loses no mail.

use std::collections::BTreeSet;

use machine_runtime::store::StoreError;

use crate::{Access, Dialect, Driver, Row, Statement};

/// A scan passes over fewer letters than this so quickly that they are left where they are.
pub(crate) const WORTH_SHELVING: usize = 64;
/// How many of the oldest letters one round looks at.
const WINDOW: usize = 2048;
/// Keeps one scan short. The next goes on where it stopped.
const ROUNDS: usize = 4;

const IS_ON_HOLD: &str = "i.takes_mail = 0 AND i.lease IS NULL";

/// Shelves letters of the machine. Failing to is no reason to fail the scan.
pub(crate) async fn tidy(driver: &impl Driver, machine: &str) {
    for _ in 0..ROUNDS {
        match shelve_oldest(driver, machine).await {
            Ok(true) => {}
            Ok(false) => return,
            Err(error) => return tracing::debug!(machine, %error, "could not shelve the mail of parked instances"),
        }
    }
}

/// Says whether it shelved any.
async fn shelve_oldest<D: Driver>(driver: &D, machine: &str) -> Result<bool, StoreError> {
    let index = D::Dialect::using_index("#inbox_due");
    let oldest = format!(
        "SELECT m.instance, m.place FROM (
            SELECT instance, place, machine, id FROM @inbox {index} WHERE machine = $1 AND deferred = 0
            ORDER BY place LIMIT {WINDOW}) m
         WHERE 1 = (SELECT 1 FROM @instances i WHERE i.machine = m.machine AND i.id = m.id AND {IS_ON_HOLD})"
    );
    let rows = driver.query(Statement::new(oldest).bind(machine)).await?;
    let letters: Vec<(i64, i64)> = rows.decode(|row| Ok((row.take()?, row.take()?)))?;
    if letters.len() < WORTH_SHELVING || !D::Dialect::SHELF.is_done(driver).await? {
        return Ok(false);
    }
    // With the record locked, the trigger can only run after the letters are on the shelf.
    let instances: BTreeSet<_> = letters.iter().map(|(instance, _)| *instance).collect();
    let lock = D::Dialect::lock_addressees(&numbers(instances), IS_ON_HOLD);
    let shelve = move |rows: Vec<Row>| {
        let locked = rows.into_iter().map(|mut row| row.take()).collect::<Result<BTreeSet<i64>, _>>()?;
        if locked.is_empty() {
            return Ok(Vec::new());
        }
        let places = letters.iter().filter(|(instance, _)| locked.contains(instance)).map(|(_, place)| *place);
        Ok(vec![Statement::new(D::Dialect::shelve(&numbers(locked.iter().copied()), &numbers(places)))])
    };
    Ok(driver.transaction(Access::Write, Statement::new(lock), Box::new(shelve)).await?.changed > 0)
}

fn numbers(numbers: impl IntoIterator<Item = i64>) -> String {
    numbers.into_iter().map(|number| number.to_string()).collect::<Vec<_>>().join(", ")
}
