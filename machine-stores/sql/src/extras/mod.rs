//! The tables that the step `extras` adds: tags, unique values, early mail, outboxes and cells.

pub mod cells;
pub mod feeds;
mod job;
mod rows;
pub mod tags;

use machine_runtime::store::{Abilities, Enqueued, Letter, StoreError, StoreErrorKind, Verdict, Write};

pub use job::{Done, Job};

use crate::{Answer, Dialect, Driver, Failure, Row, Statement, Value};

/// As `Store::prepare`. Opening the store has already tried to take the step.
pub async fn prepare<D: Driver>(driver: &D, needed: Abilities) -> Result<(), StoreError> {
    if needed.without(Abilities::PREPARED) == needed || D::Dialect::EXTRAS.is_done(driver).await? {
        return Ok(());
    }
    let message = "indexes, regions, children, feeds and limits need the tables of the upgrade's step `extras`, which \
                   this store could not create or may not read: have the tables' owner run the SQL of `upgrade_sql`";
    Err(StoreError::new(StoreErrorKind::Configuration, message))
}

/// One connection, inside a transaction.
#[allow(async_fn_in_trait, reason = "a future is `Send` if the connection is, which SQLite's is not")]
pub trait Executor {
    /// Its SQL.
    type Dialect: Dialect;

    /// Ends a `SELECT` that must see what was committed after the transaction's snapshot, if it may have one. That locks
    /// what it finds, and where it finds nothing, keeps others from inserting anywhere near. So it is only for a row
    /// that is known by its whole key, and is thought to exist.
    fn latest(&self) -> &'static str {
        ""
    }

    /// Runs a `SELECT` on another connection. It is called only if the transaction may have a snapshot.
    async fn run_outside(&mut self, select: Statement) -> Result<Answer, Failure> {
        self.run(select).await
    }

    /// Runs a statement.
    async fn run(&mut self, statement: Statement) -> Result<Answer, Failure>;

    /// Applies the writes that are not stale, without their extras.
    async fn apply(&mut self, writes: &[Write]) -> Result<Vec<Verdict>, Failure>;

    /// As `Store::enqueue`.
    async fn enqueue(&mut self, letter: &Letter, capacity: u32) -> Result<Enqueued, Failure>;
}

/// A transaction that reads and writes many rows at a time.
pub struct Bulk<E>(pub E);

/// A table, and the columns by which some of its rows are found.
#[derive(Clone, Copy)]
pub struct Lookup {
    /// The table, as in `@cells`.
    pub table: &'static str,
    /// Each column with its comparison, as in `machine =`.
    pub by: &'static [&'static str],
}

impl Lookup {
    /// The condition that compares the columns with these operands.
    pub fn condition(self, operands: impl IntoIterator<Item = String>) -> String {
        let terms = self.by.iter().zip(operands).map(|(column, operand)| format!("{column} {operand}"));
        terms.collect::<Vec<_>>().join(" AND ")
    }
}

/// The cells of one row, or the operands of one [`Lookup`].
pub type Cells = Vec<Value>;

/// What a `SELECT` sees.
#[derive(Clone, Copy)]
enum View {
    /// The transaction's own changes, and its snapshot if it has one.
    Own,
    /// All that is committed, and nothing of the transaction.
    Committed,
}

impl<E: Executor> Bulk<E> {
    /// The rows that each key finds, with the key's index, in the order of the keys. `tail` follows each condition.
    async fn select(
        &mut self,
        columns: &str,
        lookup: Lookup,
        tail: &str,
        keys: Vec<Cells>,
    ) -> Result<Vec<(usize, Row)>, Failure> {
        self.select_in(View::Own, columns, lookup, tail, &keys).await
    }

    fn has_snapshot(&self) -> bool {
        !self.0.latest().is_empty()
    }

    /// As `select`, with the rows that are newer than any snapshot, and with no lock. A row may come twice, and one that
    /// has been deleted since the snapshot may come too.
    async fn select_old_and_new(
        &mut self,
        columns: &str,
        lookup: Lookup,
        tail: &str,
        keys: Vec<Cells>,
    ) -> Result<Vec<(usize, Row)>, Failure> {
        let mut found = self.select_in(View::Own, columns, lookup, tail, &keys).await?;
        if self.has_snapshot() {
            found.extend(self.select_in(View::Committed, columns, lookup, tail, &keys).await?);
        }
        Ok(found)
    }

    async fn select_in(
        &mut self,
        view: View,
        columns: &str,
        lookup: Lookup,
        tail: &str,
        keys: &[Cells],
    ) -> Result<Vec<(usize, Row)>, Failure> {
        let (mut found, mut first) = (Vec::new(), 0);
        for keys in keys.chunks(E::Dialect::ROWS_AT_ONCE) {
            let select = E::Dialect::select_each(columns, lookup, tail.trim(), keys);
            let answer = match view {
                View::Own => self.0.run(select).await?,
                View::Committed => self.0.run_outside(select).await?,
            };
            for mut row in answer.rows {
                found.push((first + row.take::<usize>()?, row));
            }
            first += keys.len();
        }
        found.sort_by_key(|(index, _)| *index);
        Ok(found)
    }

    /// Inserts rows in their order. `into` names the table and its columns.
    async fn insert(&mut self, into: &str, tail: &str, rows: Vec<Cells>) -> Result<(), Failure> {
        for rows in rows.chunks(E::Dialect::ROWS_AT_ONCE) {
            let mut insert = Statement::default();
            insert.sql = format!("INSERT INTO {into} {} {tail}", E::Dialect::values(&mut insert, rows));
            self.0.run(insert).await?;
        }
        Ok(())
    }

    /// Makes the assignments in `set`, whose parameters come first.
    async fn update(&mut self, lookup: Lookup, set: Statement, keys: Vec<Cells>) -> Result<(), Failure> {
        let sql = format!("UPDATE {} {} SET {}", lookup.table, E::Dialect::BY_PRIMARY_KEY, set.sql);
        self.change(Statement { sql, ..set }, lookup, "", keys).await
    }

    /// `also` goes on with the condition.
    async fn delete(&mut self, lookup: Lookup, also: &str, keys: Vec<Cells>) -> Result<(), Failure> {
        self.change(Statement::new(E::Dialect::delete_from(lookup.table)), lookup, also, keys).await
    }

    async fn change(&mut self, start: Statement, lookup: Lookup, also: &str, keys: Vec<Cells>) -> Result<(), Failure> {
        for keys in keys.chunks(E::Dialect::ROWS_AT_ONCE) {
            let mut change = start.clone();
            let condition = E::Dialect::matching(&mut change, lookup, keys);
            change.sql += &format!(" WHERE ({condition}) {also}");
            self.0.run(change).await?;
        }
        Ok(())
    }
}
