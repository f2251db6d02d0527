//! The operations whose SQL is MySQL's own.
//!
//! A record is locked by its number, and a sender locks only its entry in the index of ids. So mail in a user's open
//! transaction holds off a purge, but no commit.

use std::time::Duration;

use machine_runtime::store::{
    Enqueued, InstanceKey, Letter, NOTICE_PREFIX, Read, StoreError, StoreErrorKind, Timestamp, Verdict, Write,
};
use machine_sql::records::{JOIN_MAIL, NUMBER, load_columns};
use machine_sql::server::{Fate, Host, Renewal, Server};
use machine_sql::upgrade::Step;
use machine_sql::{Access, Answer, Dialect, Failure, Row, Statement, Tables, mail};
use sqlx::MySqlConnection;
use sqlx::error::DatabaseError;

use crate::wire::{fetch, fetch_discreetly, inline, list, lookup};
use crate::{commit, error};

/// A short wait for locks lets a batch go on without a row that is held. Strict mode refuses what would be cut short.
/// A worker that is frozen or cut off inside a transaction must lose its locks, or nobody could take its instances over.
const SETTINGS: &str = "SELECT CONCAT('SET innodb_lock_wait_timeout = ', @@innodb_lock_wait_timeout,
        ', wait_timeout = ', @@wait_timeout, ', autocommit = ', @@autocommit + 0, ', sql_mode = ', QUOTE(@@sql_mode),
        ', lock_wait_timeout = ', @@lock_wait_timeout),
    CONCAT('SELECT 1 FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND id = ', CONNECTION_ID(),
        ' AND @@server_id = ', @@server_id, ' AND (command <> ''Sleep'' OR time <= 10)');
    SET innodb_lock_wait_timeout = 1, wait_timeout = 10, autocommit = 1,
        sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'";

/// Takes the table's metadata lock for writing, and locks no row. A transaction that only read the table at first would
/// deadlock with each statement that has come to wait to change it, such as an upgrade's, and would always be the victim.
pub(crate) const WILL_WRITE: &str = "SELECT 1 FROM @instances WHERE false FOR UPDATE";

pub(crate) struct Mysql {
    pub tables: Tables,
    max_packet: usize,
}

impl Mysql {
    /// Runs any number of statements, in one round trip if they fit.
    pub async fn send(&self, connection: &mut MySqlConnection, sql: &str) -> Result<Answer, Failure> {
        let (sql, mut answer) = (self.tables.expand(sql), Answer::default());
        // A packet also holds a few bytes of its own.
        let fits = |sql: &str| sql.len() + 16 < self.max_packet;
        let packets = if fits(&sql) { vec![&*sql] } else { sql.split_inclusive(';').collect() };
        for packet in packets.into_iter().filter(|packet| !packet.is_empty()) {
            // The server would hang up, which looks like an outage.
            if !fits(packet) {
                let (size, limit) = (packet.len(), self.max_packet);
                let message = format!("a statement of {size} bytes is over the server's max_allowed_packet of {limit}");
                return Err(StoreError::new(StoreErrorKind::Rejected, message).into());
            }
            answer.append(fetch_discreetly(connection, packet).await?);
        }
        Ok(answer)
    }

    async fn is_ready(&self, connection: &mut MySqlConnection) -> Result<bool, Failure> {
        Ok(self.tables.is_claimed(self.existing(connection, &self.tables.name_list()).await?)?
            && self.tables.is_complete(self.send(connection, "SELECT * FROM @format").await?.rows)?)
    }

    /// A row for each table or view that has one of the `names`.
    async fn existing(&self, connection: &mut MySqlConnection, names: &str) -> Result<Vec<Row>, Failure> {
        let database = self.tables.schema().map_or("DATABASE()".to_owned(), |schema| format!("'{schema}'"));
        let sql = format!(
            "SELECT table_name FROM information_schema.tables WHERE table_schema = {database} AND table_name IN ({names})"
        );
        Ok(self.send(connection, &sql).await?.rows)
    }

    /// Replacing a view takes the right to drop, so it is only created, and only if it is missing.
    async fn create_tables(&self, connection: &mut MySqlConnection) -> Result<(), Failure> {
        let has_view = !self.existing(connection, "'#overview'").await?.is_empty();
        let schema = Self::schema(&self.tables).replace("CREATE OR REPLACE", "CREATE");
        let statements = schema.split_inclusive(';').filter(|statement| !(has_view && statement.contains(" VIEW ")));
        fetch(connection, statements.collect()).await.map(drop)
    }
}

impl Dialect for Mysql {
    const UPGRADE: &[Step] = &[Self::EXTRAS, Self::SHELF];

    const EXTRAS: Step = Step {
        name: "extras",
        check: "SELECT 1 FROM @upgrades WHERE step = 'extras' AND (SELECT count(*) FROM @instance_tags WHERE false) = 0",
        script: include_str!("extras.sql"),
    };

    const ROWS_AT_ONCE: usize = 128;

    // A scan, which suits a small table, would wait for the rows of others.
    const BY_PRIMARY_KEY: &str = "FORCE INDEX (PRIMARY)";

    const JOIN_TAGGED: &str =
        "STRAIGHT_JOIN @instances i FORCE INDEX (#instances_id) ON i.machine = t.machine AND i.id = t.id";

    const SHELF: Step = Step {
        name: "shelf",
        check: "SELECT 1 FROM @upgrades WHERE step = 'shelf'",
        script: include_str!("shelf.sql"),
    };

    // The index of ids lacks the state, so `i.state` would lock the record itself. A subquery locks nothing.
    const ADDRESSEES_STATE: &str = "(SELECT s.state FROM @instances s WHERE s.number = i.number)";

    const INSERT_NEW: [&str; 2] = ["INSERT IGNORE", ""];

    const ADD_TAKEN: &str = "ON DUPLICATE KEY UPDATE taken = taken + VALUES(taken)";

    fn groups(only: &str) -> String {
        format!(
            "SELECT state, status, version FROM @instances FORCE INDEX (#instances_group)
             WHERE machine = $1 {only} GROUP BY machine, state, status, version"
        )
    }

    fn now(_: &mut Statement) -> String {
        Self::NOW.to_owned()
    }

    /// A statement whose text has a character of four bytes makes every query of the list of processes fail.
    fn notice_prefix() -> String {
        list([NOTICE_PREFIX.into()])
    }

    fn upsert(_: &str, columns: &[&str]) -> String {
        let columns = if columns.is_empty() { &["machine"] } else { columns };
        let set: Vec<_> = columns.iter().map(|column| format!("{column} = VALUES({column})")).collect();
        format!("ON DUPLICATE KEY UPDATE {}", set.join(", "))
    }

    fn delete_from(table: &str) -> String {
        format!("DELETE {table} FROM {table} {}", Self::BY_PRIMARY_KEY)
    }

    fn using_index(name: &str) -> String {
        format!("FORCE INDEX ({name})")
    }

    fn lock_addressees(numbers: &str, condition: &str) -> String {
        format!(
            "SELECT number FROM @instances i FORCE INDEX (PRIMARY) WHERE number IN ({numbers}) AND {condition}
             FOR UPDATE SKIP LOCKED"
        )
    }

    /// A search by instance would wait for the letters in users' open transactions.
    fn shelve(_instances: &str, places: &str) -> String {
        format!("UPDATE @inbox FORCE INDEX (PRIMARY) SET machine = CONCAT('~', instance) WHERE place IN ({places})")
    }
}

impl Server for Mysql {
    type Database = sqlx::MySql;

    const NAME: &str = "MySQL";
    const SCHEMES: [&str; 2] = ["mysql", "mariadb"];
    const QUOTE: char = '`';
    // `UNIX_TIMESTAMP` goes by way of local time, which has an hour twice each autumn.
    const NOW: &str = "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)";
    const ONE_STATEMENT: bool = false;
    const LOCKS_GAPS: bool = true;
    const PAST_SNAPSHOT: &str = "LOCK IN SHARE MODE";
    const IS_STILL_OPEN: Option<&str> = Some("RELEASE SAVEPOINT machine_action");
    const AFTER_ACTION: Option<&str> =
        Some("SET wait_timeout = @machine_wait_timeout, autocommit = @machine_autocommit");
    const BEFORE_STEP: &str = "SET lock_wait_timeout = 1;";

    fn schema(tables: &Tables) -> String {
        tables.expand(include_str!("schema.sql"))
    }

    /// MySQL commits each table as it is made. So every step can be repeated, and the format's row comes last.
    async fn set_up(connection: &mut MySqlConnection, tables: Tables) -> Result<Self, Failure> {
        let max_packet =
            fetch(connection, "SELECT CAST(@@max_allowed_packet AS SIGNED)".to_owned()).await?.into_row().take()?;
        let server = Self { tables, max_packet };
        if !server.is_ready(connection).await? {
            server.create_tables(connection).await?;
        }
        Ok(server)
    }

    fn fate(error: &dyn DatabaseError) -> Fate {
        error::fate(error)
    }

    async fn script(connection: &mut MySqlConnection, sql: String) -> Result<Answer, Failure> {
        fetch(connection, sql).await
    }

    fn settings(&self) -> Option<String> {
        Some(SETTINGS.to_owned())
    }

    fn begin(&self, access: Access) -> String {
        let (level, first) = match access {
            Access::Write => ("READ COMMITTED", self.tables.expand(&format!("; {WILL_WRITE}"))),
            Access::Snapshot => ("REPEATABLE READ", String::new()),
        };
        format!("SET TRANSACTION ISOLATION LEVEL {level}; START TRANSACTION{first}")
    }

    /// With `autocommit`, each statement after a deadlock that the action has overlooked would commit by itself.
    fn begin_action(time_limit: i64) -> String {
        let seconds = time_limit.unsigned_abs().div_ceil(1000);
        format!(
            "SET @machine_wait_timeout = @@wait_timeout, @machine_autocommit = @@autocommit;
             SET wait_timeout = {seconds}, autocommit = 0;
             SET TRANSACTION ISOLATION LEVEL READ COMMITTED; START TRANSACTION; SAVEPOINT machine_action"
        )
    }

    /// A subquery locks nothing.
    fn lock_record(instance: &InstanceKey, number: Option<i64>) -> Statement {
        let number = number.map_or_else(|| format!("({NUMBER})"), |number| number.to_string());
        Statement::new(format!("SELECT incarnation, revision FROM @instances WHERE number = {number} FOR UPDATE"))
            .bind_instance(instance)
    }

    async fn run(&self, connection: &mut MySqlConnection, _: Host, statement: &Statement) -> Result<Answer, Failure> {
        self.send(connection, &inline(statement)).await
    }

    async fn apply(
        &self,
        connection: &mut MySqlConnection,
        host: Host,
        writes: &[Write],
    ) -> Result<Vec<Verdict>, Failure> {
        match writes {
            [write] if host == Host::User && write.expected().is_none() => {
                Ok(vec![commit::create_in(self, connection, write).await?])
            }
            _ => commit::apply(self, connection, writes).await,
        }
    }

    async fn load(&self, connection: &mut MySqlConnection, _: Host, reads: &[Read]) -> Result<Vec<Row>, Failure> {
        let instances = lookup(reads.iter().map(|read| (&read.instance, read.key.as_deref().into())));
        let sql = format!(
            "SELECT q.n, {}, i.number, {} FROM {instances} {JOIN_MAIL}",
            Self::NOW,
            load_columns::<Self>("q.extra")
        );
        Ok(self.send(connection, &sql).await?.rows)
    }

    async fn renew(
        &self,
        connection: &mut MySqlConnection,
        leases: &[(InstanceKey, u64)],
        lifetime: Duration,
    ) -> Result<Vec<(usize, Renewal)>, Failure> {
        let instances = lookup(leases.iter().map(|(instance, lease)| (instance, (*lease).into())));
        let now = Self::NOW;
        let look =
            format!("SELECT q.n, i.number, coalesce(i.wake_at > {now}, 0) FROM {instances} WHERE i.lease = q.extra");
        let seen: Vec<(usize, i64, bool)> =
            self.send(connection, &look).await?.decode(|row| Ok((row.take()?, row.take()?, row.take()?)))?;
        let locked = commit::lock(self, connection, seen.iter().map(|(_, number, _)| *number), "SKIP LOCKED").await?;
        let (mut renewals, mut numbers) = (Vec::new(), Vec::new());
        for (index, number, is_live) in seen {
            match locked.get(&number) {
                None => renewals.push((index, Renewal::Skipped { is_live })),
                Some(row) if row.lease == leases.get(index).map(|(_, lease)| *lease) => {
                    renewals.push((index, Renewal::Done));
                    numbers.push(number.into());
                }
                Some(_) => {}
            }
        }
        if !numbers.is_empty() {
            let (delay, numbers) = (Timestamp::delay_millis(lifetime), list(numbers));
            let sql = format!(
                "UPDATE @instances FORCE INDEX (PRIMARY) SET wake_at = {now} + {delay} WHERE number IN ({numbers})"
            );
            self.send(connection, &sql).await?;
        }
        Ok(renewals)
    }

    async fn enqueue(
        &self,
        connection: &mut MySqlConnection,
        host: Host,
        letter: &Letter,
        capacity: u32,
    ) -> Result<Enqueued, Failure> {
        // The lock also finds an instance that is newer than the snapshot of a user's transaction.
        let mut addressee = mail::addressee::<Self>(letter);
        addressee.sql += " LOCK IN SHARE MODE";
        let addressee = self.run(connection, host, &addressee).await?.rows.pop();
        let number = match mail::Admission::default().admit(addressee, letter, capacity)? {
            Ok(number) => number,
            Err(refusal) => return Ok(refusal),
        };
        if self.run(connection, host, &mail::insert_receipt::<Self>(number, letter)).await?.changed == 0 {
            // Only a locking read sees past the transaction's snapshot.
            let rival = "SELECT body FROM @receipts WHERE instance = $1 AND idempotency_key = $2 LOCK IN SHARE MODE";
            let rival = self.run(connection, host, &Statement::new(rival).bind(number).bind(&*letter.key)).await?;
            return Ok(Enqueued::Duplicate(rival.into_row().take()?));
        }
        self.run(connection, host, &mail::insert_letter(number, letter, Self::NOW)).await?;
        Ok(Enqueued::Added)
    }

    async fn enqueue_all(
        &self,
        connection: &mut MySqlConnection,
        letters: &[(Letter, u32)],
    ) -> Result<Vec<Enqueued>, Failure> {
        let addressees = lookup(letters.iter().map(|(letter, _)| (&letter.instance, (*letter.key).into())));
        let columns = mail::addressee_columns::<Self>("q.extra");
        let look = format!("SELECT {columns} FROM {addressees} ORDER BY q.n LOCK IN SHARE MODE; SELECT {}", Self::NOW);
        let mut rows = self.send(connection, &look).await?.rows;
        let now = rows.pop().unwrap_or_else(|| Row::new(Vec::new())).take()?;
        let (answers, admitted) = mail::admit_all(rows, letters)?;
        commit::insert_letters(self, connection, &admitted, now).await?;
        Ok(answers)
    }
}
