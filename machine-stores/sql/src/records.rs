//! Reading records: to load them, and to find those that are due.

use machine_runtime::store::{Due, Listing, Loaded, Mail, Record, Stamp, StoreError, Timestamp};

use crate::statement::build;
use crate::{ABILITIES, Dialect, Driver, Row, Statement, shelf};

/// The columns of instance `i` that both a record and a line of a list have.
pub(crate) const SUMMARY: &str =
    "i.incarnation, i.revision, i.version, i.state, i.entering, i.status, i.created_at, i.updated_at";

/// The number of the instance whose machine and id are `$1` and `$2`.
pub const NUMBER: &str = "SELECT number FROM @instances WHERE machine = $1 AND id = $2";

/// Counts the letters of instance `i` but for notices, and then those of them that are deferred. A condition on
/// `deferred` might draw the planner to the wrong index.
pub(crate) fn inbox_counts<D: Dialect>() -> String {
    let letters = format!("FROM @inbox n WHERE n.instance = i.number AND n.idempotency_key < {}", D::notice_prefix());
    format!("(SELECT count(*) {letters}) AS waiting, (SELECT count(nullif(n.deferred, 0)) {letters}) AS deferred")
}

/// Whether a write to instance `i` is stale by its checks, given the SQL of its `new_key`, its `no_mail` and the time.
pub fn fails_checks(new_key: &str, no_mail: &str, now: &str) -> String {
    format!(
        "((SELECT 1 FROM @receipts r WHERE r.instance = i.number AND r.idempotency_key = {new_key}) IS NOT NULL
          OR {no_mail} AND (coalesce(i.wake_at <= {now}, false)
            OR (SELECT min(n.place) FROM @inbox n WHERE n.instance = i.number AND n.deferred = 0) IS NOT NULL))"
    )
}

/// The columns that [`loaded`] reads, given instance `i`, its oldest letter `m` that is not deferred, and the read's
/// `key`.
pub fn load_columns<D: Dialect>(key: &str) -> String {
    let counts = inbox_counts::<D>();
    let receipt = "SELECT r.body FROM @receipts r WHERE r.instance = i.number AND r.idempotency_key =";
    format!(
        "{SUMMARY}, i.context, i.body, i.lease, i.wake_at, ({receipt} {key}),
         {counts},
         m.idempotency_key, m.body, m.sent_at, ({receipt} m.idempotency_key)"
    )
}

/// Joins instance `i` to the letter `m` of [`load_columns`], where a letter's place is its table's key.
pub const JOIN_MAIL: &str = "LEFT JOIN @inbox m ON m.place =
    (SELECT min(n.place) FROM @inbox n WHERE n.instance = i.number AND n.deferred = 0)";

/// Reads the columns of [`load_columns`], or answers for an instance that has no row.
pub fn loaded(row: Option<Row>, now: Timestamp) -> Result<Loaded, StoreError> {
    let mut loaded = build!(Loaded { now: now });
    let Some(mut row) = row else { return Ok(loaded) };
    loaded.record = Some(build!(Record {
        stamp: stamp(&mut row)?,
        listing: listing(&mut row)?,
        created_at: row.take()?,
        updated_at: row.take()?,
        context: row.take()?,
        body: row.take()?,
        lease: row.take()?,
        wake_at: row.take()?,
    }));
    loaded.receipt = row.take()?;
    loaded.inbox_len = row.take()?;
    loaded.deferred_len = row.take()?;
    if let Some(key) = row.take()? {
        loaded.mail = Some(build!(Mail { key: key, body: row.take()?, sent_at: row.take()? }));
        loaded.mail_receipt = row.take()?;
    }
    Ok(loaded)
}

/// Reads an incarnation and a revision.
pub fn stamp(row: &mut Row) -> Result<Stamp, StoreError> {
    Ok(Stamp::new(row.take()?, row.take()?))
}

pub(crate) fn listing(row: &mut Row) -> Result<Listing, StoreError> {
    Ok(build!(Listing { version: row.take()?, state: row.take()?, entering: row.take()?, status: row.take()? }))
}

/// As `Store::due`.
pub async fn due<D: Driver>(driver: &D, machine: &str, versions: &[u32], limit: usize) -> Result<Due, StoreError> {
    let mut due = build!(Due { now: driver.now().await?, abilities: ABILITIES });
    if versions.is_empty() {
        return Ok(due);
    }
    let statement = Statement::new(due_sql::<D::Dialect>(versions)).bind(machine).bind(due.now).bind(limit);
    let rows = driver.query(statement).await?;
    let mut found: Vec<(i64, i64, String)> = rows.decode(|row| Ok((row.take()?, row.take()?, row.take()?)))?;
    found.sort_unstable();
    for (kind, order, id) in found {
        match kind {
            WOKEN if order > due.now.millis() => drop(due.next.get_or_insert(Timestamp::from_millis(order))),
            WOKEN if due.ids.len() >= limit => {}
            WOKEN | MAILED => due.ids.push(id),
            // The oldest mail is being read. Any that is on hold will come to the front in time.
            _ if due.ids.contains(&id) => {}
            _ => shelf::tidy(driver, machine).await,
        }
    }
    Ok(due)
}

/// The kinds of row that a scan gives. The last only says that many letters wait.
const WOKEN: i64 = 0;
const MAILED: i64 = 1;
const BACKLOG: i64 = 2;

const OLDEST_LETTERS: usize = 64;

/// Each version has its own range of the index. Mail goes by each inbox's oldest letter, so that none starves.
///
/// An instance that has one of the `oldest` letters has no first letter after those. Saying so spares a lookup for each
/// letter of a long inbox, such as that of a parent whose children end together.
fn due_sql<D: Dialect>(versions: &[u32]) -> String {
    let index = D::using_index("#instances_wake");
    let head_index = D::using_index("#inbox_head");
    let mail_index = D::using_index("#inbox_due");
    let versions: Vec<_> = versions.iter().map(u32::to_string).collect();
    let waiting = format!("FROM @inbox {mail_index} WHERE machine = $1 AND deferred = 0 ORDER BY place");
    let oldest = format!("(SELECT instance, place {waiting} LIMIT {OLDEST_LETTERS}) oldest");
    let mut sql = format!(
        "SELECT * FROM (SELECT {MAILED} AS kind, m.place, m.id FROM @inbox m WHERE m.machine = $1 AND m.deferred = 0
           AND 1 = CASE
             WHEN m.place > (SELECT max(place) FROM {oldest}) AND m.instance IN (SELECT instance FROM {oldest}) THEN 0
             WHEN m.place = (SELECT n.place FROM @inbox n {head_index} WHERE n.instance = m.instance AND n.deferred = 0
                             ORDER BY n.place LIMIT 1)
             THEN (SELECT i.takes_mail FROM @instances i
                   WHERE i.machine = m.machine AND i.id = m.id AND i.version + 0 IN ({})) END
         ORDER BY m.place LIMIT $3) mail
         UNION ALL SELECT * FROM (SELECT {BACKLOG} AS kind, place, id {waiting} LIMIT 1 OFFSET {}) backlog",
        versions.join(", "),
        shelf::WORTH_SHELVING - 1
    );
    for version in versions {
        for (comparison, limit) in [("<=", "$3"), (">", "1")] {
            sql += &format!(
                " UNION ALL SELECT * FROM (SELECT {WOKEN} AS kind, wake_at, id FROM @instances {index}
                  WHERE machine = $1 AND version = {version} AND wake_at {comparison} $2
                  ORDER BY wake_at LIMIT {limit}) woken"
            );
        }
    }
    sql
}
