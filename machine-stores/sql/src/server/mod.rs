//! What the stores on sqlx share: connecting, borrowing from a pool, and telling a failure from an unknown outcome.

mod action;
mod connect;
mod guest;
mod joined;
mod lanes;
mod lender;
mod remote;
mod store;
mod watch;

use std::io::ErrorKind;
use std::sync::{Arc, Weak};
use std::time::Duration;

use machine_runtime::store::{Enqueued, InstanceKey, Letter, Loaded, Read, StoreError, StoreErrorKind, Verdict, Write};
use sqlx::Database;
use sqlx::error::DatabaseError;
use sqlx::pool::PoolConnection;

use crate::{Access, Answer, Dialect, Failure, Row, Statement, Tables, records};
pub use action::Open;
pub use guest::Visit;
pub use joined::Host;
pub use remote::Remote;

/// A connection to the server `S`.
pub type Connection<S> = <<S as Server>::Database as Database>::Connection;

/// A future that can move between threads.
pub trait Reply<T>: Future<Output = Result<T, Failure>> + Send {}

impl<T, F: Future<Output = Result<T, Failure>> + Send> Reply<T> for F {}

/// What a server's error says of the transaction that got it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It changed nothing.
    Failed(StoreErrorKind),
    /// As [`Failure::Raced`].
    Raced,
    /// As [`Failure::Blocked`].
    Blocked,
    /// As [`Failure::Unknown`].
    Unknown,
}

/// What became of a lease that is still on its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Renewal {
    /// It was renewed.
    Done,
    /// Another transaction holds the record, so it was not.
    Skipped {
        /// Whether it has time left even so.
        is_live: bool,
    },
}

/// One kind of database server, with the store's tables.
pub trait Server: Dialect + Sized + Send + Sync + 'static {
    /// Its sqlx driver.
    type Database: Database;

    /// Its name, for messages.
    const NAME: &str;

    /// The schemes of its URLs.
    const SCHEMES: [&str; 2];

    /// The character that quotes a name.
    const QUOTE: char;

    /// The SQL for its clock, in milliseconds.
    const NOW: &str;

    /// Whether `apply`, `renew` and `enqueue` each write in one statement, and so are atomic without `BEGIN`.
    const ONE_STATEMENT: bool;

    /// Whether a locking read that finds no row keeps others from inserting rows near it.
    const LOCKS_GAPS: bool = false;

    /// Ends a `SELECT` in a user's transaction so that it sees past the snapshot, where meeting a newer row is no error.
    const PAST_SNAPSHOT: &str = "";

    /// A script that fails if an action's transaction has ended, where later statements would run without one.
    const IS_STILL_OPEN: Option<&str> = None;

    /// A script that restores the settings of [`begin_action`](Self::begin_action), if they outlast the transaction.
    const AFTER_ACTION: Option<&str> = None;

    /// Goes before the script of an upgrade's step, so that it waits only briefly for a table.
    const BEFORE_STEP: &str;

    /// Selects a row if one of the store's sessions may be stuck, where a pooler hides which that would be.
    const FIND_POOLED_SESSION: Option<&str> = None;

    /// A statement that ends only when all that is visible is also durable, where that is not so already.
    const AWAIT_DURABLE: Option<&str> = None;

    /// A script that removes the cause of a commit's error, if that is one that the store can mend.
    fn remedy(&self, _error: &StoreError) -> Option<String> {
        None
    }

    /// Tells other processes, if it can, that the machine has new mail or a new instance.
    fn announce(&self, _machine: &Arc<str>) {}

    /// As `Store::on_mail`.
    fn on_mail(&self, _machine: &str, _wake: Weak<dyn Fn() + Send + Sync>) {}

    /// The SQL that creates the tables.
    fn schema(tables: &Tables) -> String;

    /// Checks the server, and creates the tables if they are missing.
    fn set_up(connection: &mut Connection<Self>, tables: Tables) -> impl Reply<Self>;

    /// What its error means.
    fn fate(error: &dyn DatabaseError) -> Fate;

    /// Runs SQL as it stands, with no preparing.
    fn script(connection: &mut Connection<Self>, sql: String) -> impl Reply<Answer>;

    /// A script that gives a connection the store's settings, and selects two more: one that restores the pool's, and
    /// one that selects a row, on another connection, for as long as this session is on the server.
    /// `None` if nothing lasts beyond a transaction, so that every statement needs one.
    fn settings(&self) -> Option<String>;

    /// The script that starts a transaction.
    fn begin(&self, access: Access) -> String;

    /// The script that starts an action's transaction, which the server ends if it is silent for this many milliseconds.
    fn begin_action(time_limit: i64) -> String;

    /// Selects a record's stamp, and locks it against commits but not against mail. Its `number` may be known.
    fn lock_record(instance: &InstanceKey, number: Option<i64>) -> Statement;

    /// Runs a statement.
    fn run(&self, connection: &mut Connection<Self>, host: Host, statement: &Statement) -> impl Reply<Answer>;

    /// As `Executor::apply`. In a user's transaction, a stale write must raise no error and hold up no commit.
    fn apply(&self, connection: &mut Connection<Self>, host: Host, writes: &[Write]) -> impl Reply<Vec<Verdict>>;

    /// A row for each read, in any order: its index, the time, the instance's number or null, and then the columns of
    /// [`records::load_columns`].
    fn load(&self, connection: &mut Connection<Self>, host: Host, reads: &[Read]) -> impl Reply<Vec<Row>>;

    /// Renews leases without waiting for any row. It leaves out of its answer those that are no longer on their record.
    fn renew(
        &self,
        connection: &mut Connection<Self>,
        leases: &[(InstanceKey, u64)],
        lifetime: Duration,
    ) -> impl Reply<Vec<(usize, Renewal)>>;

    /// As `Store::enqueue`. In a user's transaction, a refusal must raise no error and no lock may hold up a commit.
    fn enqueue(
        &self,
        connection: &mut Connection<Self>,
        host: Host,
        letter: &Letter,
        capacity: u32,
    ) -> impl Reply<Enqueued>;

    /// As `Driver::enqueue`, for several letters. It fails as a whole if a rival takes one of their keys.
    fn enqueue_all(&self, connection: &mut Connection<Self>, letters: &[(Letter, u32)]) -> impl Reply<Vec<Enqueued>>;
}

/// What an error of sqlx means. Whatever is not known to have changed nothing has an unknown outcome.
pub fn failure<S: Server>(error: sqlx::Error) -> Failure {
    let fate = match &error {
        sqlx::Error::Database(error) => S::fate(&**error),
        sqlx::Error::Configuration(_) | sqlx::Error::Tls(_) => Fate::Failed(StoreErrorKind::Configuration),
        // This is how rustls reports a certificate that it does not trust.
        sqlx::Error::Io(error) if error.kind() == ErrorKind::InvalidData => {
            return Failure::Unknown(StoreError::new(StoreErrorKind::Configuration, format!("TLS failed: {error}")));
        }
        sqlx::Error::Encode(_) => Fate::Failed(StoreErrorKind::Rejected),
        _ => Fate::Unknown,
    };
    let (wrap, kind): (fn(StoreError) -> Failure, _) = match fate {
        Fate::Failed(kind) => (Failure::Failed, kind),
        Fate::Raced => (Failure::Raced, StoreErrorKind::Unavailable),
        Fate::Blocked => (Failure::Blocked, StoreErrorKind::Unavailable),
        Fate::Unknown => (Failure::Unknown, StoreErrorKind::Unavailable),
    };
    wrap(match error {
        sqlx::Error::Database(error) => StoreError::new(kind, error.message()),
        error => StoreError::new(kind, error),
    })
}

/// Fails a call that the server does not answer in time.
async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::time::timeout(limit, call).await.unwrap_or_else(|_| {
        let message = format!("the database did not answer within {} s", limit.as_secs());
        Err(Failure::Unknown(StoreError::new(StoreErrorKind::Unavailable, message)))
    })
}

/// Dropping the connection would do the same, but with no limit on the ping that sqlx sends as it returns. On a
/// half-open connection that never ends, and the pool would be one short from then on.
async fn release<D: Database>(mut connection: PoolConnection<D>) {
    const PING_TIMEOUT: Duration = Duration::from_secs(5);
    drop(tokio::time::timeout(PING_TIMEOUT, connection.return_to_pool()).await);
}

/// Reads the rows of [`Server::load`].
fn loaded(rows: Vec<Row>) -> Result<Vec<Loaded>, StoreError> {
    let read = |mut row: Row| {
        let (index, now, number): (usize, _, Option<i64>) = (row.take()?, row.take()?, row.take()?);
        Ok((index, records::loaded(number.map(|_| row), now)?))
    };
    let mut answers = rows.into_iter().map(read).collect::<Result<Vec<_>, StoreError>>()?;
    answers.sort_by_key(|(index, _)| *index);
    Ok(answers.into_iter().map(|(_, loaded)| loaded).collect())
}
