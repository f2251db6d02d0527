//! The operations whose SQL is PostgreSQL's own.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use machine_runtime::store::{Enqueued, InstanceKey, Letter, Read, StoreError, Timestamp, Verdict, Write};
use machine_sql::extras::{Cells, Lookup};
use machine_sql::server::{Fate, Host, Renewal, Server};
use machine_sql::upgrade::Step;
use machine_sql::{Access, Answer, Dialect, Failure, Row, Statement, Tables, Value, records};
use sqlx::error::DatabaseError;
use sqlx::{AssertSqlSafe, PgConnection};

use crate::bell::Bell;
use crate::commit::Commits;
use crate::wire::{Parameters, Session, fetch};
use crate::{commit, enqueue, error, sequences, setup, upgrade};

/// Every statement of the store has an index made for it. A plan is kept for as long as its connection, so one that
/// suited a table while it was small must never be chosen.
const PLANNER_SETTINGS: [(&str, &str); 5] = [
    ("enable_seqscan", "off"),
    ("enable_bitmapscan", "off"),
    ("enable_sort", "off"),
    ("jit", "off"),
    ("plan_cache_mode", "force_generic_plan"),
];

/// A short wait for locks lets a batch go on without a row that is held. A worker that is frozen or cut off inside a
/// transaction must lose its locks, or nobody could take its instances over.
const LOCK_SETTINGS: [(&str, &str); 3] = [
    ("lock_timeout", "250ms"),
    ("idle_in_transaction_session_timeout", "10s"),
    ("default_transaction_isolation", "read committed"),
];

/// Any level but `off` survives a loss of power, and is the user's to choose.
const DURABLE: &str = "replace(current_setting('synchronous_commit'), 'off', 'on')";

/// Selects a script that finds this session from another. A session that only waits for its client is ended, since
/// that client has gone. One that waits for a standby is left alone: ending it would show a commit that is not safe.
const FIND_SESSION: &str = "format($$SET LOCAL ROLE NONE;
    SELECT CASE WHEN wait_event_type = 'Client' THEN pg_terminate_backend(pid) END FROM pg_stat_activity
    WHERE pid = %s AND backend_start <= %L AND pg_postmaster_start_time() = %L$$,
    pg_backend_pid(), statement_timestamp(), pg_postmaster_start_time())";

/// Numbers the instances whose machines and ids are in the arrays `$1` and `$2`.
pub(crate) const KEYS: &str = "generate_series(0, cardinality($1) - 1) n, unnest($1) machine, unnest($2) id";

pub(crate) struct Postgres {
    pub tables: Tables,
    is_direct: bool,
    pub bell: OnceLock<Bell>,
    commits: Commits,
    load: Arc<str>,
}

impl Postgres {
    /// Through a pooler, the next transaction may get another session, which lacks a statement that was kept. Another
    /// host's transaction lacks the store's settings, so a plan made there is not fit to keep.
    fn session<'a>(&'a self, connection: &'a mut PgConnection, host: Host) -> Session<'a> {
        Session { connection, tables: &self.tables, keeps_plans: self.is_direct && host == Host::Store }
    }
}

/// Applies the settings until the end of the transaction if `local`, or else of the session.
fn apply_settings(local: bool) -> String {
    let scope = if local { "LOCAL" } else { "SESSION" };
    let fixed = set(scope, &PLANNER_SETTINGS) + &set(scope, &LOCK_SETTINGS);
    format!("{fixed} SELECT WHERE set_config('synchronous_commit', {DURABLE}, {local}) IS NULL")
}

fn set(scope: &str, settings: &[(&str, &str)]) -> String {
    settings.iter().map(|(name, value)| format!("SET {scope} {name} = '{value}';")).collect()
}

/// Gives each column of the rows as one parameter, so that any number of rows share a prepared statement.
fn arrays(statement: &mut Statement, rows: &[Cells]) -> Vec<String> {
    let column = |index: usize| Value::List(rows.iter().map(|row| row[index].clone()).collect());
    (0..rows.first().map_or(0, Vec::len)).map(|index| statement.parameter(column(index))).collect()
}

/// Joins the keys `q`, with their indexes `n`, to the rows `found` by a lookup of each in turn.
fn each(statement: &mut Statement, columns: &str, lookup: Lookup, tail: &str, keys: &[Cells]) -> String {
    let arrays = arrays(statement, keys);
    let keys: String = arrays.iter().enumerate().map(|(index, array)| format!(", unnest({array}) k{index}")).collect();
    let condition = lookup.condition((0..).map(|index| format!("q.k{index}")));
    // Any tail keeps the subquery from being merged into a join.
    let tail = if tail.is_empty() { "OFFSET 0" } else { tail };
    format!(
        "(SELECT generate_series(0, cardinality({}) - 1) n{keys}) q,
         LATERAL (SELECT {columns} FROM {} WHERE {condition} {tail}) found",
        arrays[0], lookup.table
    )
}

impl Dialect for Postgres {
    const UPGRADE: &[Step] = &[upgrade::OVERVIEW, upgrade::EXTRAS, upgrade::LISTING, upgrade::SHELF];
    const LISTING: Option<Step> = Some(upgrade::LISTING);
    const EXTRAS: Step = upgrade::EXTRAS;
    const SHELF: Step = upgrade::SHELF;

    const ROWS_AT_ONCE: usize = 4096;

    const JOIN_TAGGED: &str =
        "CROSS JOIN LATERAL (SELECT * FROM @instances WHERE machine = t.machine AND id = t.id LIMIT 1) i";

    const GROUP_COLLATION: &str = r#"COLLATE "POSIX""#;

    fn groups(only: &str) -> String {
        let indexed =
            format!(r#"SELECT state, status, version FROM @instances WHERE machine COLLATE "POSIX" = $1 {only}"#);
        format!(
            "WITH RECURSIVE firsts AS (
                ({indexed} ORDER BY 1, 2, 3 LIMIT 1)
                UNION ALL
                SELECT next.* FROM firsts f, LATERAL (
                    {indexed} AND (state, status, version) > (f.state, f.status, f.version) ORDER BY 1, 2, 3 LIMIT 1) next)
             SELECT * FROM firsts"
        )
    }

    fn now(_: &mut Statement) -> String {
        Self::NOW.to_owned()
    }

    fn values(insert: &mut Statement, rows: &[Cells]) -> String {
        let columns: Vec<_> = arrays(insert, rows).iter().map(|array| format!("unnest({array})")).collect();
        format!("SELECT {}", columns.join(", "))
    }

    /// A join would leave the planner the choice of a scan, which it makes while a table is small, and then keeps.
    fn matching(statement: &mut Statement, lookup: Lookup, keys: &[Cells]) -> String {
        format!("ctid = ANY (ARRAY(SELECT found.ctid FROM {}))", each(statement, "ctid", lookup, "", keys))
    }

    fn select_each(columns: &str, lookup: Lookup, tail: &str, keys: &[Cells]) -> Statement {
        let mut select = Statement::default();
        select.sql = format!("SELECT q.n, found.* FROM {}", each(&mut select, columns, lookup, tail, keys));
        select
    }

    /// No index has the numbers, so each record is found by way of one of its letters.
    fn lock_addressees(numbers: &str, condition: &str) -> String {
        format!(
            "SELECT i.number FROM unnest(ARRAY[{numbers}]::bigint[]) wanted,
             LATERAL (SELECT machine, id FROM @inbox WHERE instance = wanted AND machine <> '~' || instance LIMIT 1) m,
             LATERAL (SELECT number FROM @instances i WHERE i.machine = m.machine AND i.id = m.id AND i.number = wanted
                AND {condition} FOR SHARE SKIP LOCKED) i"
        )
    }
}

impl Server for Postgres {
    type Database = sqlx::Postgres;

    const NAME: &str = "PostgreSQL";
    const SCHEMES: [&str; 2] = ["postgres", "postgresql"];
    const QUOTE: char = '"';
    // `now()` is the start of the transaction, which may be a user's long one.
    const NOW: &str = "floor(date_part('epoch', statement_timestamp()) * 1000)::bigint";
    const ONE_STATEMENT: bool = true;
    const BEFORE_STEP: &str = "SET LOCAL lock_timeout = '100ms';";
    const FIND_POOLED_SESSION: Option<&str> = Some(
        "SET LOCAL ROLE NONE; SELECT 1 FROM pg_stat_activity WHERE usename = session_user AND wait_event = 'SyncRep'
            AND query_start < statement_timestamp() - interval '1 second'",
    );
    // A lock on a row is written to the log, so its commit waits for the standby.
    const AWAIT_DURABLE: Option<&str> = Some(
        "SELECT 1 FROM @instances WHERE current_setting('synchronous_standby_names') <> ''
         ORDER BY machine, id LIMIT 1 FOR KEY SHARE SKIP LOCKED",
    );

    fn remedy(&self, error: &StoreError) -> Option<String> {
        sequences::is_collision(&self.tables, error).then(|| sequences::catch_up(&self.tables))
    }

    fn announce(&self, machine: &Arc<str>) {
        if let Some(bell) = self.bell.get() {
            bell.ring(machine);
        }
    }

    fn on_mail(&self, machine: &str, wake: Weak<dyn Fn() + Send + Sync>) {
        // Behind a pooler, a session does not last.
        if let Some(bell) = self.bell.get().filter(|_| self.is_direct) {
            bell.listen(machine, wake);
        }
    }

    fn schema(tables: &Tables) -> String {
        setup::schema(tables)
    }

    async fn set_up(connection: &mut PgConnection, tables: Tables) -> Result<Self, Failure> {
        let is_direct = setup::is_direct(connection).await?;
        setup::create_tables(connection, &tables).await?;
        let (now, columns) = (Self::NOW, records::load_columns::<Self>("q.key"));
        let load = tables.expand(&format!(
            "SELECT q.n, {now}, i.number, {columns}
             FROM (SELECT {KEYS}, unnest($3) AS key) q
             LEFT JOIN LATERAL (SELECT * FROM @instances WHERE machine = q.machine AND id = q.id LIMIT 1) i ON true
             LEFT JOIN LATERAL (SELECT * FROM @inbox WHERE instance = i.number AND deferred = 0 ORDER BY place LIMIT 1) m
                ON true"
        ));
        Ok(Self { tables, is_direct, bell: OnceLock::new(), commits: Commits::default(), load: load.into() })
    }

    fn fate(error: &dyn DatabaseError) -> Fate {
        error::fate(error)
    }

    async fn script(connection: &mut PgConnection, sql: String) -> Result<Answer, Failure> {
        fetch(connection, AssertSqlSafe(sql)).await
    }

    fn settings(&self) -> Option<String> {
        self.is_direct.then(|| {
            let names =
                PLANNER_SETTINGS.iter().chain(&LOCK_SETTINGS).map(|(name, _)| *name).chain(["synchronous_commit"]);
            let restore = names.map(|name| format!("format('SET {name} = %L;', current_setting('{name}'))"));
            format!("SELECT {}, {FIND_SESSION}; {}", restore.collect::<Vec<_>>().join(" || "), apply_settings(false))
        })
    }

    fn begin(&self, access: Access) -> String {
        let level = match access {
            Access::Snapshot => "REPEATABLE READ",
            Access::Write => "READ COMMITTED",
        };
        let settings = if self.is_direct { String::new() } else { apply_settings(true) };
        format!("BEGIN ISOLATION LEVEL {level}; {settings}")
    }

    fn begin_action(time_limit: i64) -> String {
        let limits = ["idle_in_transaction_session_timeout", "statement_timeout"];
        let limits = limits.map(|name| format!("SET LOCAL {name} = {time_limit};")).concat();
        format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; {limits}
             SELECT WHERE set_config('synchronous_commit', {DURABLE}, true) IS NULL"
        )
    }

    fn lock_record(instance: &InstanceKey, _: Option<i64>) -> Statement {
        let sql = "SELECT incarnation, revision FROM @instances WHERE machine = $1 AND id = $2 FOR NO KEY UPDATE";
        Statement::new(sql).bind_instance(instance)
    }

    async fn run(&self, connection: &mut PgConnection, host: Host, statement: &Statement) -> Result<Answer, Failure> {
        self.session(connection, host).run(statement).await
    }

    async fn apply(
        &self,
        connection: &mut PgConnection,
        host: Host,
        writes: &[Write],
    ) -> Result<Vec<Verdict>, Failure> {
        // An action's own queries are over by now. Its write costs more to plan than to run, so it takes the kept plan.
        if self.is_direct && host == Host::Action {
            Self::script(connection, set("LOCAL", &PLANNER_SETTINGS)).await?;
            return commit::apply(self.session(connection, Host::Store), &self.commits, writes).await;
        }
        commit::apply(self.session(connection, host), &self.commits, writes).await
    }

    async fn load(&self, connection: &mut PgConnection, host: Host, reads: &[Read]) -> Result<Vec<Row>, Failure> {
        let mut given = Parameters::default();
        given.column(reads, |read| &*read.instance.machine)?;
        given.column(reads, |read| &*read.instance.id)?;
        given.column(reads, |read| read.key.as_deref())?;
        Ok(self.session(connection, host).call(Arc::clone(&self.load), given).await?.rows)
    }

    async fn renew(
        &self,
        connection: &mut PgConnection,
        leases: &[(InstanceKey, u64)],
        lifetime: Duration,
    ) -> Result<Vec<(usize, Renewal)>, Failure> {
        let mut given = Parameters::default();
        given.column(leases, |(instance, _)| &*instance.machine)?;
        given.column(leases, |(instance, _)| &*instance.id)?;
        given.column(leases, |(_, lease)| lease.cast_signed())?;
        given.add(Timestamp::delay_millis(lifetime))?;
        let now = Self::NOW;
        let record = "FROM @instances i WHERE i.machine = w.machine AND i.id = w.id AND i.lease = w.lease";
        let sql = format!(
            "WITH leases AS MATERIALIZED (
                SELECT w.*, (SELECT i.wake_at > {now} {record}) AS is_live,
                    (SELECT true {record} FOR NO KEY UPDATE SKIP LOCKED) AS is_locked
                FROM (SELECT {KEYS}, unnest($3) lease) w),
             renewed AS (
                UPDATE @instances i SET wake_at = {now} + $4 FROM leases w
                WHERE w.is_locked AND i.machine = ANY (ARRAY[w.machine]) AND i.id BETWEEN w.id AND w.id)
             SELECT n, coalesce(is_locked, false)::int, coalesce(is_live, false)::int FROM leases
             WHERE is_locked OR is_live IS NOT NULL"
        );
        let answer = self.session(connection, Host::Store).call(self.tables.expand(&sql).into(), given).await?;
        Ok(answer.decode(|row| {
            let (index, is_locked, is_live) = (row.take()?, row.take()?, row.take()?);
            Ok((index, if is_locked { Renewal::Done } else { Renewal::Skipped { is_live } }))
        })?)
    }

    async fn enqueue(
        &self,
        connection: &mut PgConnection,
        host: Host,
        letter: &Letter,
        capacity: u32,
    ) -> Result<Enqueued, Failure> {
        enqueue::one(self.session(connection, host), letter, capacity).await
    }

    async fn enqueue_all(
        &self,
        connection: &mut PgConnection,
        letters: &[(Letter, u32)],
    ) -> Result<Vec<Enqueued>, Failure> {
        enqueue::all(self.session(connection, Host::Store), letters).await
    }
}
