//! A batch of writes as one statement.
//!
//! Each column of the batch is an array. The server pays for every part of a statement, used or not, so a batch gets
//! a statement with only the parts that it needs.
//!
//! `x = ANY (ARRAY[y])` means `x = y`, but leaves the planner no join except a lookup of each `y` in turn. That also
//! locks the rows in the batch's order. An id takes `x BETWEEN y AND y` to the same end: if the table seemed tiny,
//! the planner would leave a second `ANY` out of the lookup, and scan all of a machine's instances.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use machine_runtime::store::{Timestamp, Verdict, Write};
use machine_sql::server::Server;
use machine_sql::{Failure, Tables, records};

use crate::sequences;
use crate::server::Postgres;
use crate::wire::{Element, Parameters, Session};

/// Applies the writes that are not stale.
pub(crate) async fn apply(
    mut session: Session<'_>,
    commits: &Commits,
    writes: &[Write],
) -> Result<Vec<Verdict>, Failure> {
    let (sql, given) = commits.statement(session.tables, writes)?;
    let mut verdicts = vec![Verdict::Stale; writes.len()];
    let answer = session.call(sql, given).await.map_err(|failure| sequences::explain(session.tables, failure))?;
    for mut row in answer.rows {
        if let Some(verdict) = verdicts.get_mut(row.take::<usize>()?) {
            *verdict = Verdict::Applied(row.take()?);
        }
    }
    Ok(verdicts)
}

/// The statements made so far.
#[derive(Default)]
pub(crate) struct Commits(Mutex<HashMap<Shape, Arc<str>>>);

impl Commits {
    /// A statement that returns the index and time of each write that it applied.
    fn statement(&self, tables: &Tables, writes: &[Write]) -> Result<(Arc<str>, Parameters), Failure> {
        let shape = Shape::of(writes);
        let mut made = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let sql = Arc::clone(made.entry(shape).or_insert_with(|| tables.expand(&shape.sql()).into()));
        drop(made);
        Ok((sql, shape.parameters(writes)?))
    }
}

/// What a batch holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Shape {
    /// One write with no mail, whose columns are plain values.
    single: bool,
    creates: bool,
    updates: bool,
    receipts: bool,
    /// Letters, or changes to an inbox.
    mail: bool,
    /// Updates that need a new key, or that nothing is due.
    checks: bool,
}

/// The parameters from `$1` on.
const COLUMNS: [&str; 14] = [
    "machine",
    "id",
    "incarnation",
    "revision",
    "version",
    "state",
    "entering",
    "status",
    "lease",
    "wake_at",
    "wake_after",
    "takes_mail",
    "body",
    "context",
];

impl Shape {
    fn of(writes: &[Write]) -> Self {
        let mail = writes.iter().any(|write| {
            let names_a_letter = write.consume.is_some() || write.defer.is_some() || write.recall_one.is_some();
            names_a_letter || write.recall || !write.letters.is_empty()
        });
        Self {
            single: writes.len() == 1 && !mail,
            creates: writes.iter().any(|write| write.expected().is_none()),
            updates: writes.iter().any(|write| write.expected().is_some()),
            receipts: mail || writes.iter().any(|write| !write.receipts.is_empty()),
            mail,
            checks: writes.iter().any(|write| write.expected().is_some() && (write.new_key.is_some() || write.no_mail)),
        }
    }

    fn each<'a, T: Element<'a>>(
        self,
        given: &mut Parameters,
        writes: &'a [Write],
        cell: impl Fn(&'a Write) -> T,
    ) -> Result<(), Failure> {
        match writes {
            [write] if self.single => given.add(cell(write)),
            _ => given.column(writes, cell),
        }
    }

    fn parameters(self, writes: &[Write]) -> Result<Parameters, Failure> {
        let mut given = Parameters::default();
        self.each(&mut given, writes, |write| &*write.instance.machine)?;
        self.each(&mut given, writes, |write| &*write.instance.id)?;
        self.each(&mut given, writes, |write| write.stamp.incarnation.cast_signed())?;
        self.each(&mut given, writes, |write| write.stamp.revision.cast_signed())?;
        self.each(&mut given, writes, |write| i64::from(write.listing.version))?;
        self.each(&mut given, writes, |write| &*write.listing.state)?;
        self.each(&mut given, writes, |write| write.listing.entering.as_deref())?;
        self.each(&mut given, writes, |write| write.listing.status.as_str())?;
        self.each(&mut given, writes, |write| write.lease.map(u64::cast_signed))?;
        self.each(&mut given, writes, |write| write.wake.at.map(Timestamp::millis))?;
        self.each(&mut given, writes, |write| write.wake.after.map(Timestamp::delay_millis))?;
        self.each(&mut given, writes, |write| i64::from(write.takes_mail))?;
        self.each(&mut given, writes, |write| &*write.body)?;
        self.each(&mut given, writes, |write| write.context.as_deref())?;
        self.each(&mut given, writes, |write| &*write.page)?; // $15
        if self.receipts {
            let receipts = || writes.iter().flat_map(|write| &write.receipts);
            given.column(receipts(), |receipt| &*receipt.key)?; // $16
            given.column(receipts(), |receipt| &*receipt.body)?;
            if !self.single {
                given.add(bounds(writes, |write| write.receipts.len()))?;
            }
        }
        if self.mail {
            let letters = || writes.iter().flat_map(|write| &write.letters);
            given.column(writes, |write| write.consume.as_deref())?; // $19
            given.column(writes, |write| write.defer.as_deref())?;
            given.column(writes, |write| write.recall)?;
            let senders = writes.iter().zip(1_i32..).flat_map(|(write, n)| write.letters.iter().map(move |_| n));
            given.column(senders, |sender| sender)?; // $22
            given.column(letters(), |letter| &*letter.instance.machine)?;
            given.column(letters(), |letter| &*letter.instance.id)?;
            given.column(letters(), |letter| &*letter.key)?;
            given.column(letters(), |letter| &*letter.body)?;
            given.column(letters(), |letter| &*letter.receipt)?;
            // Which write is for the letter's instance, or 0.
            let places: HashMap<_, _> = writes.iter().map(|write| &write.instance).zip(1..).collect();
            given.column(letters(), |letter| places.get(&letter.instance).copied().unwrap_or(0_i32))?; // $28
            given.column(writes, |write| write.recall_one.as_deref())?;
        }
        if self.checks {
            self.each(&mut given, writes, |write| write.new_key.as_deref())?;
            self.each(&mut given, writes, |write| write.no_mail)?;
        }
        Ok(given)
    }

    /// The update of the records. The parameters of its checks come last.
    fn update(self) -> String {
        if !self.checks {
            return UPDATE.to_owned();
        }
        let before = match self {
            Self { mail: true, .. } => 29,
            Self { receipts: true, single, .. } => 18 - usize::from(single),
            Self { .. } => 15,
        };
        let [new_key, no_mail] = [1, 2].map(|n| format!("${}{}", before + n, if self.single { "" } else { "[w.n]" }));
        format!("{UPDATE} AND NOT {}", records::fails_checks(&new_key, &no_mail, ":now"))
    }

    fn sql(self) -> String {
        let sql = if self.single { self.sql_for_one() } else { self.sql_for_many() };
        sql.replace(":now", Postgres::NOW)
    }

    /// A new instance whose number is in use takes the revision of a page that exists, and so fails, where it would
    /// share a trimmed journal and its keys with another.
    fn page_revision(self, revision: &str) -> String {
        if !self.creates {
            return revision.to_owned();
        }
        let taken = "SELECT j.revision FROM @journal j WHERE j.instance = number ORDER BY j.revision LIMIT 1";
        format!("coalesce(CASE WHEN {revision} = 1 THEN ({taken}) END, {revision})")
    }

    fn sql_for_one(self) -> String {
        let columns = (1..).zip(COLUMNS).map(|(number, name)| format!("${number} AS {name}")).collect::<Vec<_>>();
        let change = if self.creates { CREATE.to_owned() } else { self.update() + " AND i.machine = $1 AND i.id = $2" };
        let mut parts = vec![
            format!("batch AS (SELECT {})", columns.join(", ")),
            format!("applied AS ({change} RETURNING number, updated_at)"),
        ];
        parts.extend(self.receipts.then(|| receipts("SELECT number, unnest($16), unnest($17) FROM applied")));
        let revision = self.page_revision("$4");
        format!(
            "WITH {} {APPEND} SELECT number, {revision}, updated_at, $15 FROM applied RETURNING 0, written_at",
            parts.join(", ")
        )
    }

    fn sql_for_many(self) -> String {
        let columns = (1..).zip(COLUMNS).map(|(number, name)| format!("unnest(${number}) AS {name}"));
        let columns = columns.collect::<Vec<_>>().join(", ");
        let mut parts =
            vec![format!("batch AS NOT MATERIALIZED (SELECT generate_series(1, cardinality($1)) n, {columns})")];
        let mut applied = Vec::new();
        if self.updates {
            let each = "i.machine = ANY (ARRAY[w.machine]) AND i.id BETWEEN w.id AND w.id";
            parts.push(format!("updated AS ({} AND {each} RETURNING w.n, i.number)", self.update()));
            applied.push("TABLE updated");
        }
        if self.creates {
            parts.push(format!("created AS ({CREATE} RETURNING machine, id, number)"));
            applied.push(CREATED);
        }
        parts.push(format!("applied (n, number) AS ({})", applied.join(" UNION ALL ")));
        let revision = self.page_revision("$4[n]");
        parts.push(format!("pages AS ({APPEND} SELECT number, {revision}, :now, $15[n] FROM applied)"));
        let rows = "SELECT number, $16[k], $17[k] FROM (SELECT number, generate_series($18[n], $18[n + 1] - 1) k FROM applied) r";
        parts.extend(self.receipts.then(|| receipts(rows)));
        parts.extend(self.mail.then(|| MAIL.to_owned()));
        format!("WITH {} SELECT n - 1, :now FROM applied", parts.join(", "))
    }
}

/// Where each write's items start in the array of all writes' items, and where the last one's end.
fn bounds(writes: &[Write], count: impl Fn(&Write) -> usize) -> Vec<i32> {
    let ends = writes.iter().scan(1, |end, write| {
        *end += count(write);
        Some(i32::try_from(*end).unwrap_or(i32::MAX))
    });
    [1].into_iter().chain(ends).collect()
}

const UPDATE: &str = "
    UPDATE @instances i SET revision = w.revision, version = w.version, state = w.state, entering = w.entering,
        status = w.status, lease = w.lease, wake_at = least(w.wake_at, :now + w.wake_after), takes_mail = w.takes_mail,
        updated_at = :now, body = w.body, context = coalesce(w.context, i.context)
    FROM batch w
    WHERE i.incarnation = w.incarnation AND i.revision = w.revision - 1";

/// Looking first spares a wait for whoever is updating the instance, which would be out of order and could deadlock.
/// The index of groups lacks the revision, so the planner cannot take a scan of that for the lookup.
const CREATE: &str = "
    INSERT INTO @instances (machine, id, incarnation, revision, version, state, entering, status, lease, wake_at,
        takes_mail, created_at, updated_at, body, context)
    SELECT machine, id, incarnation, revision, version, state, entering, status, lease,
        least(wake_at, :now + wake_after), takes_mail, :now, :now, body, context
    FROM batch w
    WHERE revision <= 1 AND (SELECT i.revision FROM @instances i WHERE i.machine = w.machine AND i.id = w.id) IS NULL
    ON CONFLICT DO NOTHING";

/// A full join cannot be a nested loop, whose time would grow with the square of the batch.
const CREATED: &str = "SELECT n, number FROM created FULL JOIN batch USING (machine, id) WHERE coalesce(number, 0) > 0";

const APPEND: &str = "INSERT INTO @journal (instance, revision, written_at, body)";

fn receipts(rows: &str) -> String {
    format!(
        "receipted AS (INSERT INTO @receipts (instance, idempotency_key, body) {rows}
         ON CONFLICT (instance, idempotency_key) DO UPDATE SET body = excluded.body RETURNING 1)"
    )
}

/// A statement sees none of its own changes, so an addressee is first sought among the writes. The lock on any other
/// holds off a purge, but no commit. Counting `receipted` puts the writes' own receipts before those of letters.
///
/// A parent may mail thousands of children. A subscript walks an array of texts from its start, so these are unnested.
const MAIL: &str = "consumed AS (
    DELETE FROM @inbox m USING applied a
    WHERE m.instance = ANY (ARRAY[a.number]) AND m.idempotency_key = ANY (ARRAY[$19[n]])),
marked AS (
    UPDATE @inbox m SET deferred = 1 FROM applied a
    WHERE m.instance = ANY (ARRAY[a.number]) AND m.idempotency_key = ANY (ARRAY[nullif($20[n], $19[n])])),
recalled AS (
    UPDATE @inbox m SET deferred = 0 FROM applied a
    WHERE $21[n] AND m.instance = ANY (ARRAY[a.number]) AND m.deferred + 0 = 1
        AND m.idempotency_key IS DISTINCT FROM $19[n]),
recalled_one AS (
    UPDATE @inbox m SET deferred = 0 FROM applied a
    WHERE m.instance = ANY (ARRAY[a.number]) AND m.idempotency_key = ANY (ARRAY[$29[n]])),
letters AS MATERIALIZED (
    SELECT l.*, coalesce(
        (SELECT number FROM applied WHERE l.addressee > 0 AND n = l.addressee),
        (SELECT number FROM @instances i WHERE i.machine = l.machine AND i.id = l.id FOR KEY SHARE)) AS instance
    FROM (SELECT generate_series(1, cardinality($22)) k, unnest($22) AS sender, unnest($23) AS machine, unnest($24) AS id,
        unnest($25) AS key, unnest($26) AS body, unnest($27) AS receipt, unnest($28) AS addressee) l
    WHERE (sender IN (SELECT n FROM applied)) IS TRUE),
firsts AS (
    SELECT * FROM letters
    WHERE (k IN (SELECT min(k) FROM letters WHERE instance IS NOT NULL GROUP BY instance, key)) IS TRUE),
admitted AS (
    INSERT INTO @receipts (instance, idempotency_key, body)
    SELECT instance, key, receipt FROM firsts WHERE (SELECT count(*) FROM receipted) >= 0 ORDER BY 1, 2
    ON CONFLICT DO NOTHING RETURNING instance, idempotency_key),
delivered AS (
    INSERT INTO @inbox (instance, machine, id, idempotency_key, body, deferred, sent_at)
    SELECT instance, machine, id, key, body, 0, :now FROM firsts
    WHERE ((instance, key) IN (TABLE admitted)) IS TRUE ORDER BY k)";
