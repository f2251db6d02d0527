//! Reading a journal, trimming it, forgetting receipts, and purging an instance.

use std::ops::Range;

use machine_runtime::store::{InstanceKey, Order, Page, Receipt, Stamp, StoreError};

use crate::records::NUMBER;
use crate::{Access, Dialect, Driver, Row, Statement};

/// As `Store::journal`.
pub async fn journal(
    driver: &impl Driver,
    instance: &InstanceKey,
    revisions: Range<u64>,
    order: Order,
    limit: usize,
) -> Result<Vec<Page>, StoreError> {
    let direction = match order {
        Order::OldestFirst => "ASC",
        Order::NewestFirst => "DESC",
    };
    let sql = format!(
        "SELECT revision, written_at, body FROM @journal
         WHERE instance = ({NUMBER}) AND revision >= $3 AND revision < $4 ORDER BY revision {direction} LIMIT $5"
    );
    let statement = Statement::new(sql).bind_instance(instance).bind(revisions.start).bind(revisions.end).bind(limit);
    driver.query(statement).await?.decode(|row| Ok(Page::new(row.take()?, row.take()?, row.take()?)))
}

/// As `Store::trim`.
pub async fn trim<D: Driver>(
    driver: &D,
    instance: &InstanceKey,
    first: Stamp,
    body: &[u8],
) -> Result<bool, StoreError> {
    let has_page = "EXISTS (SELECT 1 FROM @journal j WHERE j.instance = number AND j.revision = $4)";
    let body = body.to_vec();
    change_if(driver, lock::<D::Dialect>(instance, first, has_page), move |number| {
        let pages = |sql| Statement::new(sql).bind(number).bind(first.revision);
        vec![
            pages("UPDATE @journal SET body = $3 WHERE instance = $1 AND revision = $2").bind(&*body),
            pages("DELETE FROM @journal WHERE instance = $1 AND revision < $2"),
        ]
    })
    .await
}

/// Holds for a row of `@receipts` whose key has no letter in the inbox.
const IS_SPENT: &str = "(SELECT 1 FROM @inbox m WHERE m.instance = #receipts.instance AND m.idempotency_key = #receipts.idempotency_key) IS NULL";

/// As `Store::spent_receipts`.
pub async fn spent_receipts(
    driver: &impl Driver,
    instance: &InstanceKey,
    after: &str,
    before: &str,
    limit: usize,
) -> Result<Vec<Receipt>, StoreError> {
    let sql = format!(
        "SELECT idempotency_key, body FROM @receipts
         WHERE instance = ({NUMBER}) AND idempotency_key > $3 AND idempotency_key < $4 AND {IS_SPENT}
         ORDER BY idempotency_key LIMIT $5"
    );
    let statement = Statement::new(sql).bind_instance(instance).bind(after).bind(before).bind(limit);
    driver.query(statement).await?.decode(|row| Ok(Receipt::new(row.take::<String>()?, row.take()?)))
}

/// As `Store::forget_receipts`. A letter is inserted together with its receipt, so no lock is needed to see both.
pub async fn forget_receipts(
    driver: &impl Driver,
    instance: &InstanceKey,
    incarnation: u64,
    keys: &[String],
) -> Result<(), StoreError> {
    if keys.is_empty() {
        return Ok(());
    }
    let find = Statement::new(format!("{NUMBER} AND incarnation = $3")).bind_instance(instance).bind(incarnation);
    let keys = keys.to_vec();
    let delete = move |number: i64| {
        let mut delete = Statement::default().bind(number);
        let keys = keys.iter().map(|key| delete.parameter(&**key)).collect::<Vec<_>>().join(", ");
        delete.sql =
            format!("DELETE FROM @receipts WHERE instance = $1 AND idempotency_key IN ({keys}) AND {IS_SPENT}");
        delete
    };
    let rest = move |rows: Vec<Row>| rows.into_iter().map(|mut row| row.take().map(&delete)).collect();
    driver.transaction(Access::Write, find, Box::new(rest)).await.map(drop)
}

/// As `Store::purge`.
pub async fn purge<D: Driver>(driver: &D, instance: &InstanceKey, expected: Stamp) -> Result<bool, StoreError> {
    let key = instance.clone();
    change_if(driver, lock_for_purge::<D::Dialect>(instance, expected), move |number| deletions(&key, number)).await
}

pub(crate) fn lock_for_purge<D: Dialect>(instance: &InstanceKey, expected: Stamp) -> Statement {
    lock::<D>(instance, expected, "revision = $4")
}

pub(crate) fn deletions(instance: &InstanceKey, number: i64) -> Vec<Statement> {
    let record = Statement::new("DELETE FROM @instances WHERE machine = $1 AND id = $2").bind_instance(instance);
    let owned = |table| Statement::new(format!("DELETE FROM @{table} WHERE instance = $1")).bind(number);
    vec![record, owned("journal"), owned("receipts"), owned("inbox")]
}

/// Locks the record and selects its number, if it has `stamp`'s incarnation and meets `condition`, where `$4` is the
/// revision.
fn lock<D: Dialect>(instance: &InstanceKey, stamp: Stamp, condition: &str) -> Statement {
    let sql = format!("{NUMBER} AND incarnation = $3 AND {condition} {}", D::FOR_UPDATE);
    Statement::new(sql).bind_instance(instance).bind(stamp.incarnation).bind(stamp.revision)
}

/// Runs the `changes` for the number that `lock` selects, and says whether they wrote anything.
async fn change_if(
    driver: &impl Driver,
    lock: Statement,
    changes: impl Fn(i64) -> Vec<Statement> + Send + Sync + 'static,
) -> Result<bool, StoreError> {
    let rest = move |mut rows: Vec<Row>| rows.pop().map_or(Ok(Vec::new()), |mut row| row.take().map(&changes));
    Ok(driver.transaction(Access::Write, lock, Box::new(rest)).await?.changed > 0)
}
