//! A batch of writes as a few statements of many rows: look, lock, write, and then deliver any letters.

use std::collections::{HashMap, HashSet};

use machine_runtime::store::{Letter, Stamp, Timestamp, Verdict, Write};
use machine_sql::mail::Admitted;
use machine_sql::records::{self, stamp};
use machine_sql::server::Server;
use machine_sql::{Failure, Value};
use sqlx::MySqlConnection;

use crate::server::{Mysql, WILL_WRITE};
use crate::wire::{insert, list, lookup};

const INSTANCES: &str = "@instances (number, machine, id, incarnation, created_at, context,
    revision, version, state, entering, status, lease, wake_at, takes_mail, updated_at, body)";

/// The rows are locked and known to exist, so an insert with this tail is an update of many rows.
const REPLACE: &str = "ON DUPLICATE KEY UPDATE revision = VALUES(revision), version = VALUES(version),
    state = VALUES(state), entering = VALUES(entering), status = VALUES(status), lease = VALUES(lease),
    wake_at = VALUES(wake_at), takes_mail = VALUES(takes_mail), updated_at = VALUES(updated_at), body = VALUES(body)";

const RECEIPTS: &str = "@receipts (instance, idempotency_key, body)";

/// A parent may mail thousands of children.
const LETTERS_AT_ONCE: usize = 256;

/// A write, with its index in the batch and the number of its instance.
type Placed<'a> = (usize, &'a Write, i64);

/// Applies the writes that are not stale, in the caller's transaction.
pub(crate) async fn apply(
    server: &Mysql,
    connection: &mut MySqlConnection,
    writes: &[Write],
) -> Result<Vec<Verdict>, Failure> {
    let instances = lookup(writes.iter().map(|write| (&write.instance, write.new_key.as_deref().into())));
    let look = format!(
        "SELECT q.n, {}, i.number, i.incarnation, i.revision, {} FROM {instances}",
        Mysql::NOW,
        fails_checks(writes)
    );
    let (mut now, mut fresh, mut applied) = (Timestamp::default(), Vec::new(), Vec::new());
    for mut row in server.send(connection, &look).await?.rows {
        let index: usize = row.take()?;
        let Some(write) = writes.get(index) else { continue };
        now = row.take()?;
        match row.take()? {
            None if write.expected().is_none() => fresh.push((index, write)),
            Some(number) if write.expected() == Some(stamp(&mut row)?) && !row.take::<bool>()? => {
                applied.push((index, write, number))
            }
            _ => {}
        }
    }

    let locked = lock(server, connection, applied.iter().map(|(_, _, number)| *number), "").await?;
    applied.retain(|(_, write, number)| locked.get(number).map(|row| row.stamp) == write.expected());
    let mut sql = update(&applied, now);
    applied.extend(create(server, connection, &fresh, now).await?);
    applied.sort_unstable_by_key(|(index, ..)| *index);
    sql += &append(&applied, now);
    server.send(connection, &sql).await?;

    let letters: Vec<_> = applied.iter().flat_map(|(_, write, _)| &write.letters).collect();
    for letters in letters.chunks(LETTERS_AT_ONCE) {
        deliver(server, connection, letters, now).await?;
    }

    let mut verdicts = vec![Verdict::Stale; writes.len()];
    for (index, ..) in applied {
        verdicts[index] = Verdict::Applied(now);
    }
    Ok(verdicts)
}

/// Whether the write `q.n`, whose new key is `q.extra`, is stale by its checks.
fn fails_checks(writes: &[Write]) -> String {
    if !writes.iter().any(|write| write.no_mail || write.new_key.is_some()) {
        return "0".to_owned();
    }
    let need_quiet = writes.iter().enumerate().filter(|(_, write)| write.no_mail).map(|(index, _)| index.into());
    let no_mail = format!("q.n IN ({})", list(need_quiet.chain([Value::Int(-1)])));
    records::fails_checks("q.extra", &no_mail, Mysql::NOW)
}

/// Applies a first write in a user's transaction, which cannot be run again if a rival comes first.
pub(crate) async fn create_in(
    server: &Mysql,
    transaction: &mut MySqlConnection,
    write: &Write,
) -> Result<Verdict, Failure> {
    // Inserting a key that exists would lock the gap before it, and hold up the creation of others.
    let look = format!("SELECT {}, i.number FROM {}", Mysql::NOW, lookup([(&write.instance, Value::Null)]));
    let mut found = server.send(transaction, &format!("{WILL_WRITE}; {look}")).await?.into_row();
    let (now, None::<i64>) = (found.take()?, found.take()?) else { return Ok(Verdict::Stale) };
    let values = list(record(None, write, now));
    let inserted =
        server.send(transaction, &format!("INSERT IGNORE INTO {INSTANCES} VALUES ({values}); {look}")).await?;
    if inserted.changed == 0 {
        return Ok(Verdict::Stale);
    }
    let mut found = inserted.into_row();
    let (_, number): (Timestamp, _) = (found.take()?, found.take()?);
    server.send(transaction, &append(&[(0, write, number)], now)).await?;
    let letters: Vec<_> = write.letters.iter().collect();
    deliver(server, transaction, &letters, now).await?;
    Ok(Verdict::Applied(now))
}

/// A record that this transaction holds.
pub(crate) struct Locked {
    pub stamp: Stamp,
    pub lease: Option<u64>,
}

/// Locks records in the order of their numbers, as every transaction does. `if_held` is the clause that says what to
/// do about a record that another holds, or empty to wait for it.
pub(crate) async fn lock(
    server: &Mysql,
    connection: &mut MySqlConnection,
    numbers: impl Iterator<Item = i64>,
    if_held: &str,
) -> Result<HashMap<i64, Locked>, Failure> {
    let numbers = list(numbers.map(Value::Int));
    if numbers.is_empty() {
        return Ok(HashMap::new());
    }
    let sql = format!(
        "SELECT number, incarnation, revision, lease FROM @instances FORCE INDEX (PRIMARY)
         WHERE number IN ({numbers}) ORDER BY number FOR UPDATE {if_held}"
    );
    let rows = server.send(connection, &sql).await?;
    Ok(rows.decode(|row| Ok((row.take()?, Locked { stamp: stamp(row)?, lease: row.take()? })))?.into_iter().collect())
}

/// Inserts records that were seen to be absent. If a rival came first, the error has the transaction run again.
async fn create<'a>(
    server: &Mysql,
    connection: &mut MySqlConnection,
    fresh: &[(usize, &'a Write)],
    now: Timestamp,
) -> Result<Vec<Placed<'a>>, Failure> {
    if fresh.is_empty() {
        return Ok(Vec::new());
    }
    let mut sql = insert(INSTANCES, fresh.iter().map(|(_, write)| record(None, write, now)), "");
    let instances = lookup(fresh.iter().map(|(_, write)| (&write.instance, Value::Null)));
    sql += &format!("SELECT i.number FROM {instances} ORDER BY q.n");
    let numbers = server.send(connection, &sql).await?.decode(|row| row.take())?;
    Ok(fresh.iter().zip(numbers).map(|(&(index, write), number)| (index, write, number)).collect())
}

fn update(applied: &[Placed<'_>], now: Timestamp) -> String {
    let records = |with_context| {
        let chosen = applied.iter().filter(move |(_, write, _)| write.context.is_some() == with_context);
        chosen.map(|(_, write, number)| record(Some(*number), write, now))
    };
    insert(INSTANCES, records(false), REPLACE)
        + &insert(INSTANCES, records(true), &format!("{REPLACE}, context = VALUES(context)"))
}

fn record(number: Option<i64>, write: &Write, now: Timestamp) -> [Value; 16] {
    let listing = &write.listing;
    [
        number.into(),
        (*write.instance.machine).into(),
        (*write.instance.id).into(),
        write.stamp.incarnation.into(),
        now.into(),
        write.context.as_deref().unwrap_or_default().into(),
        write.stamp.revision.into(),
        listing.version.into(),
        (*listing.state).into(),
        listing.entering.as_deref().into(),
        listing.status.as_str().into(),
        write.lease.into(),
        write.wake.resolve(now).into(),
        write.takes_mail.into(),
        now.into(),
        (*write.body).into(),
    ]
}

/// The writes' pages and receipts, and their changes to their own inboxes.
fn append(applied: &[Placed<'_>], now: Timestamp) -> String {
    let pages = applied
        .iter()
        .map(|&(_, write, number)| [number.into(), write.stamp.revision.into(), now.into(), (*write.page).into()]);
    let receipts = applied.iter().flat_map(|&(_, write, number)| {
        write.receipts.iter().map(move |receipt| [number.into(), (*receipt.key).into(), (*receipt.body).into()])
    });
    let mut sql = insert("@journal (instance, revision, written_at, body)", pages, "");
    sql += &insert(RECEIPTS, receipts, "ON DUPLICATE KEY UPDATE body = VALUES(body)");
    sql + &sort_inboxes(applied)
}

/// Each statement names its index, since a scan would wait for the letters in users' open transactions.
fn sort_inboxes(applied: &[Placed<'_>]) -> String {
    let change = |action: &str, chosen: &dyn Fn(&Write) -> Option<String>| {
        let rows =
            applied.iter().filter_map(|(_, write, number)| Some(format!("instance = {number} AND {}", chosen(write)?)));
        let rows = rows.collect::<Vec<_>>().join(" OR ");
        if rows.is_empty() { rows } else { format!("{action} WHERE {rows};") }
    };
    let letter = |key: &Option<String>| key.as_deref().map(|key| format!("idempotency_key = {}", list([key.into()])));
    let recalled = |write: &Write| write.recall.then(|| "deferred = 1".to_owned());
    change("DELETE @inbox FROM @inbox FORCE INDEX (#inbox_key)", &|write| letter(&write.consume))
        + &change("UPDATE @inbox FORCE INDEX (#inbox_key) SET deferred = 1", &|write| letter(&write.defer))
        + &change("UPDATE @inbox FORCE INDEX (#inbox_key) SET deferred = 0", &|write| letter(&write.recall_one))
        + &change("UPDATE @inbox FORCE INDEX (#inbox_head) SET deferred = 0", &recalled)
}

/// Enqueues each letter whose instance exists and whose key is new.
async fn deliver(
    server: &Mysql,
    connection: &mut MySqlConnection,
    letters: &[&Letter],
    now: Timestamp,
) -> Result<(), Failure> {
    if letters.is_empty() {
        return Ok(());
    }
    let addressees = lookup(letters.iter().map(|letter| (&letter.instance, (*letter.key).into())));
    let sql = format!(
        "SELECT i.number, (SELECT count(*) FROM @receipts r WHERE r.instance = i.number AND r.idempotency_key = q.extra)
         FROM {addressees} ORDER BY q.n LOCK IN SHARE MODE"
    );
    let found: Vec<(Option<i64>, bool)> =
        server.send(connection, &sql).await?.decode(|row| Ok((row.take()?, row.take()?)))?;
    let mut keys = HashSet::new();
    let admitted: Vec<_> = (letters.iter().zip(found))
        .filter_map(|(letter, (number, used))| number.filter(|_| !used).map(|number| (number, *letter)))
        .filter(|(number, letter)| keys.insert((*number, &letter.key)))
        .collect();
    insert_letters(server, connection, &admitted, now).await
}

/// Inserts letters and their receipts. A rival's receipt has the transaction run again.
pub(crate) async fn insert_letters(
    server: &Mysql,
    connection: &mut MySqlConnection,
    admitted: &[Admitted<'_>],
    now: Timestamp,
) -> Result<(), Failure> {
    let receipts =
        admitted.iter().map(|&(number, letter)| [number.into(), (*letter.key).into(), (*letter.receipt).into()]);
    let mail = admitted.iter().map(|&(number, Letter { instance, key, body, .. })| {
        let (machine, id) = (&*instance.machine, &*instance.id);
        [number.into(), machine.into(), id.into(), (**key).into(), (**body).into(), false.into(), now.into()]
    });
    let inbox = "@inbox (instance, machine, id, idempotency_key, body, deferred, sent_at)";
    server.send(connection, &(insert(RECEIPTS, receipts, "") + &insert(inbox, mail, ""))).await.map(drop)
}
