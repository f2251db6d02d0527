//! Writes and letters, inside a transaction that holds the write lock.

use std::pin::pin;
use std::slice;
use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};

use machine_runtime::store::{Enqueued, Letter, StoreError, Timestamp, Verdict, Write, extras};
use machine_sql::extras::{Bulk, Executor};
use machine_sql::records::fails_checks;
use machine_sql::{Answer, Failure, Statement, mail};
use rusqlite::{CachedStatement, OptionalExtension, params};

use crate::driver::Sqlite;
use crate::error::store_error;
use crate::session::{Session, now};

static FIND: LazyLock<String> = LazyLock::new(|| {
    let fails_checks = fails_checks("$5", "$6", "$7");
    format!(
        "SELECT number, CASE WHEN incarnation <> $3 OR revision <> $4 - 1 THEN 0 WHEN $5 IS NULL AND NOT $6 THEN 1
            ELSE NOT {fails_checks} END
         FROM @instances i WHERE machine = $1 AND id = $2"
    )
});

const INSERT: &str = "INSERT INTO @instances (revision, version, state, entering, status, lease, wake_at, takes_mail,
    updated_at, body, context, created_at, machine, id, incarnation)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $9, $12, $13, $14)";

const UPDATE: &str = "UPDATE @instances SET revision = $1, version = $2, state = $3, entering = $4, status = $5,
    lease = $6, wake_at = $7, takes_mail = $8, updated_at = $9, body = $10, context = coalesce($11, context)
    WHERE number = $12";

const APPEND: &str = "INSERT INTO @journal (instance, revision, written_at, body) VALUES ($1, $2, $3, $4)";

const RECEIPT: &str = "INSERT OR REPLACE INTO @receipts (instance, idempotency_key, body) VALUES ($1, $2, $3)";

/// Applies the writes that are not stale, with their extras. After an error, the caller must roll back.
pub(crate) fn commit(session: Session<'_>, writes: &[Write]) -> Result<Vec<Verdict>, Failure> {
    at_once(extras::commit(&mut Bulk(session), writes))
}

pub(crate) fn commit_one(session: Session<'_>, write: &Write) -> Result<Verdict, Failure> {
    Ok(commit(session, slice::from_ref(write))?.pop().unwrap_or(Verdict::Stale))
}

/// The answer of work on a [`Session`].
pub(crate) fn at_once<T>(work: impl Future<Output = T>) -> T {
    match pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(answer) => answer,
        Poll::Pending => unreachable!("a session blocks, and so is never pending"),
    }
}

impl Executor for Session<'_> {
    type Dialect = Sqlite;

    async fn run(&mut self, statement: Statement) -> Result<Answer, Failure> {
        Ok(Session::run(*self, &statement)?)
    }

    async fn apply(&mut self, writes: &[Write]) -> Result<Vec<Verdict>, Failure> {
        Ok(apply(*self, writes)?)
    }

    async fn enqueue(&mut self, letter: &Letter, capacity: u32) -> Result<Enqueued, Failure> {
        Ok(enqueue(*self, letter, capacity, now())?)
    }
}

fn apply(session: Session<'_>, writes: &[Write]) -> Result<Vec<Verdict>, StoreError> {
    let now = now();
    let mut records = Records::prepare(session)?;
    let mut verdicts = Vec::with_capacity(writes.len());
    for write in writes {
        let Some(number) = records.swap(write, now).map_err(store_error)? else {
            verdicts.push(Verdict::Stale);
            continue;
        };
        for statement in sort_inbox(number, write) {
            session.run(&statement)?;
        }
        for letter in &write.letters {
            enqueue(session, letter, u32::MAX, now)?;
        }
        verdicts.push(Verdict::Applied(now));
    }
    Ok(verdicts)
}

pub(crate) fn enqueue(
    session: Session<'_>,
    letter: &Letter,
    capacity: u32,
    now: Timestamp,
) -> Result<Enqueued, StoreError> {
    let addressee = session.run(&mail::addressee::<Sqlite>(letter))?.rows.pop();
    let number = match mail::Admission::default().admit(addressee, letter, capacity)? {
        Ok(number) => number,
        Err(refusal) => return Ok(refusal),
    };
    session.run(&mail::insert_receipt::<Sqlite>(number, letter))?;
    session.run(&mail::insert_letter(number, letter, "$6").bind(now))?;
    Ok(Enqueued::Added)
}

/// What a write does to the inbox of its own instance, whose number is `number`.
fn sort_inbox(number: i64, write: &Write) -> impl Iterator<Item = Statement> {
    let letter = |action: &str, key: &str| {
        Statement::new(format!("{action} WHERE instance = $1 AND idempotency_key = $2")).bind(number).bind(key)
    };
    let recall = || Statement::new("UPDATE @inbox SET deferred = 0 WHERE instance = $1 AND deferred = 1").bind(number);
    let consume = write.consume.as_ref().map(|key| letter("DELETE FROM @inbox", key));
    let defer = write.defer.as_ref().map(|key| letter("UPDATE @inbox SET deferred = 1", key));
    let recall_one = write.recall_one.as_ref().map(|key| letter("UPDATE @inbox SET deferred = 0", key));
    [consume, defer, recall_one, write.recall.then(recall)].into_iter().flatten()
}

/// The statements that every write needs, looked up once for a batch.
struct Records<'a> {
    find: CachedStatement<'a>,
    insert: CachedStatement<'a>,
    update: CachedStatement<'a>,
    append: CachedStatement<'a>,
    receipt: CachedStatement<'a>,
}

impl<'a> Records<'a> {
    fn prepare(session: Session<'a>) -> Result<Self, StoreError> {
        Ok(Self {
            find: session.prepare(&FIND)?,
            insert: session.prepare(INSERT)?,
            update: session.prepare(UPDATE)?,
            append: session.prepare(APPEND)?,
            receipt: session.prepare(RECEIPT)?,
        })
    }

    /// Writes the record, its page and its receipts, and gives its number. `None` if the write is stale.
    fn swap(&mut self, write: &Write, now: Timestamp) -> rusqlite::Result<Option<i64>> {
        let (machine, id, listing) = (&*write.instance.machine, &*write.instance.id, &write.listing);
        let (incarnation, revision) = (write.stamp.incarnation.cast_signed(), write.stamp.revision.cast_signed());
        let expected = (machine, id, incarnation, revision, &write.new_key, write.no_mail, now.millis());
        let found: Option<(i64, bool)> = self.find.query_row(expected, |row| row.try_into()).optional()?;
        let columns = params![
            revision,
            listing.version,
            listing.state,
            listing.entering,
            listing.status.as_str(),
            write.lease.map(u64::cast_signed),
            write.wake.resolve(now).map(Timestamp::millis),
            write.takes_mail,
            now.millis(),
            write.body,
            write.context,
        ];
        let number = match (found, write.expected()) {
            (None, None) => self.insert.insert(&*[columns, params![machine, id, incarnation]].concat())?,
            (Some((number, true)), Some(_)) => {
                self.update.execute(&*[columns, params![number]].concat())?;
                number
            }
            _ => return Ok(None),
        };
        self.append.execute((number, revision, now.millis(), &write.page))?;
        for receipt in &write.receipts {
            self.receipt.execute((number, &receipt.key, &receipt.body))?;
        }
        Ok(Some(number))
    }
}
