//! What each database supplies.

use std::sync::Weak;
use std::time::Duration;

use machine_runtime::store::{
    Enqueued, InstanceKey, Letter, Loaded, NOTICE_PREFIX, Read, StoreError, Timestamp, Verdict, Write,
};

use crate::extras::{Cells, Done, Job, Lookup};
use crate::upgrade::Step;
use crate::{Failure, Row, Statement};

/// Whether a transaction writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It only reads, and all from one snapshot.
    Snapshot,
    /// It writes, and each statement sees what was committed before it.
    Write,
}

/// What statements gave.
#[derive(Debug, Default)]
pub struct Answer {
    /// The rows that they returned.
    pub rows: Vec<Row>,
    /// How many rows they wrote.
    pub changed: u64,
}

impl Answer {
    /// Adds the answer of a later statement.
    pub fn append(&mut self, later: Self) {
        self.rows.extend(later.rows);
        self.changed += later.changed;
    }

    /// The row of a statement that always returns one.
    pub fn into_row(mut self) -> Row {
        self.rows.pop().unwrap_or_else(|| Row::new(Vec::new()))
    }

    /// Reads each row.
    pub fn decode<T>(self, read: impl Fn(&mut Row) -> Result<T, StoreError>) -> Result<Vec<T>, StoreError> {
        self.rows.into_iter().map(|mut row| read(&mut row)).collect()
    }
}

/// Makes the rest of a transaction from the rows of its first statement.
pub type FollowUp = Box<dyn Fn(Vec<Row>) -> Result<Vec<Statement>, StoreError> + Send + Sync>;

/// Where a database's SQL differs from the others'.
pub trait Dialect: 'static {
    /// The steps of its upgrade, in order.
    const UPGRADE: &[Step];

    /// The one of them that lets letters be shelved.
    const SHELF: Step;

    /// The one that adds the tables for tags, feeds and cells.
    const EXTRAS: Step;

    /// The one, if any, that moves instances under a lease from the index of groups to a narrow one.
    const LISTING: Option<Step> = None;

    /// How many rows or keys one statement on those tables takes.
    const ROWS_AT_ONCE: usize;

    /// Follows a table whose rows are to be changed by their primary key, where the planner needs telling.
    const BY_PRIMARY_KEY: &str = "";

    /// Joins a tag `t` to the record `i` of its id, so that the tags are read first.
    const JOIN_TAGGED: &str;

    /// Ends a `SELECT` that locks its rows, and leaves out those that are held.
    const SKIP_LOCKED: &str = "FOR UPDATE SKIP LOCKED";

    /// Ends a `SELECT` that locks its rows.
    const FOR_UPDATE: &str = "FOR UPDATE";

    /// The state of instance `i`, in a read that locks `i` against a purge and must not hold up its commits.
    const ADDRESSEES_STATE: &str = "i.state";

    /// Starts an insert that leaves out a row whose key exists, and ends it.
    const INSERT_NEW: [&str; 2] = ["INSERT", "ON CONFLICT DO NOTHING"];

    /// Ends an insert into `@traffic`, so that it adds to the counters that exist.
    const ADD_TAKEN: &str =
        "ON CONFLICT (machine, version, edge) DO UPDATE SET taken = #traffic.taken + excluded.taken";

    /// Follows `machine` and `id` in a query that must use the index of groups, where the planner takes no hints.
    const GROUP_COLLATION: &str = "";

    /// Selects each distinct state, status and version of machine `$1`, without reading every instance. `only` goes on
    /// with the condition, as the index of groups does.
    fn groups(only: &str) -> String;

    /// The database's time in milliseconds, for use in this statement.
    fn now(statement: &mut Statement) -> String;

    /// [`NOTICE_PREFIX`] as a literal.
    fn notice_prefix() -> String {
        format!("'{NOTICE_PREFIX}'")
    }

    /// The rows of an insert.
    fn values(insert: &mut Statement, rows: &[Cells]) -> String {
        let rows: Vec<_> = rows.iter().map(|row| insert.parameters(row).join(", ")).collect();
        format!("VALUES ({})", rows.join("), ("))
    }

    /// Ends an insert, so that a row whose `key` exists gets the new values of these `columns`, or with none is locked.
    fn upsert(key: &str, columns: &[&str]) -> String {
        let set: Vec<_> = columns.iter().map(|column| format!("{column} = excluded.{column}")).collect();
        let set = if set.is_empty() { "machine = excluded.machine WHERE false".into() } else { set.join(", ") };
        format!("ON CONFLICT ({key}) DO UPDATE SET {set}")
    }

    /// Starts a `DELETE` of rows by their primary key.
    fn delete_from(table: &str) -> String {
        format!("DELETE FROM {table}")
    }

    /// A condition for the rows that any of the keys finds, which no other transaction is changing.
    fn matching(statement: &mut Statement, lookup: Lookup, keys: &[Cells]) -> String {
        keys.iter().map(|key| lookup.condition(statement.parameters(key))).collect::<Vec<_>>().join(" OR ")
    }

    /// Selects a key's index and the `columns`, of the rows that each key finds in turn. `tail` follows each condition.
    fn select_each(columns: &str, lookup: Lookup, tail: &str, keys: &[Cells]) -> Statement {
        let mut select = Statement::default();
        let each = keys.iter().enumerate().map(|(index, key)| {
            let condition = lookup.condition(select.parameters(key));
            format!("SELECT {index}, {columns} FROM {} WHERE {condition} {tail}", lookup.table)
        });
        let sql = each.collect::<Vec<_>>().join(") UNION ALL (");
        select.sql = if keys.len() > 1 { format!("({sql})") } else { sql };
        select
    }

    /// Follows a table in a query that must use the index `name`, where the planner needs telling.
    fn using_index(_name: &str) -> String {
        String::new()
    }

    /// Selects and locks those of the listed `numbers` of instances with mail whose record `i` meets `condition`. It
    /// leaves out a record that is held, and is not held up by a sender.
    fn lock_addressees(numbers: &str, condition: &str) -> String;

    /// Shelves the letters at the listed `places`, and perhaps other letters of the listed `instances`.
    fn shelve(instances: &str, _places: &str) -> String {
        format!(
            "UPDATE @inbox SET machine = '~' || instance
             WHERE instance IN ({instances}) AND deferred + 0 = 0 AND machine <> '~' || instance"
        )
    }
}

/// A database with the store's tables.
pub trait Driver: Sync {
    /// Its SQL.
    type Dialect: Dialect;

    /// The database's time.
    fn now(&self) -> impl Future<Output = Result<Timestamp, StoreError>> + Send;

    /// Runs one statement that only reads.
    fn query(&self, statement: Statement) -> impl Future<Output = Result<Answer, StoreError>> + Send;

    /// Runs one statement that writes, and says how many rows it wrote.
    fn execute(&self, statement: Statement) -> impl Future<Output = Result<u64, StoreError>> + Send;

    /// Runs `first` and then what `rest` makes of its rows, in one transaction. The answer is that of the rest.
    fn transaction(
        &self,
        access: Access,
        first: Statement,
        rest: FollowUp,
    ) -> impl Future<Output = Result<Answer, StoreError>> + Send;

    /// Does a job in one transaction.
    fn perform(&self, job: Job) -> impl Future<Output = Result<Done, StoreError>> + Send;

    /// Applies in one transaction the writes that are not stale, with their extras.
    fn apply(&self, writes: &[Write]) -> impl Future<Output = Result<Vec<Verdict>, Failure>> + Send;

    /// As `Store::on_mail`.
    fn on_mail(&self, _machine: &str, _wake: Weak<dyn Fn() + Send + Sync>) {}

    /// As `Store::load`.
    fn load(&self, reads: &[Read]) -> impl Future<Output = Result<Vec<Loaded>, StoreError>> + Send;

    /// As `Store::renew`.
    fn renew(
        &self,
        leases: &[(InstanceKey, u64)],
        lifetime: Duration,
    ) -> impl Future<Output = Result<Vec<bool>, StoreError>> + Send;

    /// Enqueues at least one letter, each with its inbox's capacity, in one transaction.
    fn enqueue(&self, letters: &[(Letter, u32)]) -> impl Future<Output = Result<Vec<Enqueued>, Failure>> + Send;
}
