//! Inboxes.

use std::collections::HashMap;

use machine_runtime::store::{Enqueued, InstanceKey, Letter, Mail, StoreError};

use crate::records::{NUMBER, inbox_counts};
use crate::statement::build;
use crate::{Answer, Dialect, Driver, Row, Statement};

/// The columns that [`Admission::admit`] reads, given instance `i` and the letter's `key`.
pub fn addressee_columns<D: Dialect>(key: &str) -> String {
    let (counts, state) = (inbox_counts::<D>(), D::ADDRESSEES_STATE);
    format!(
        "i.number AS number,
         (SELECT r.body FROM @receipts r WHERE r.instance = i.number AND r.idempotency_key = {key}) AS receipt,
         {counts}, {state} AS state"
    )
}

/// Selects the [`addressee_columns`] for one letter.
pub fn addressee<D: Dialect>(letter: &Letter) -> Statement {
    let sql = format!("SELECT {} FROM @instances i WHERE i.machine = $1 AND i.id = $2", addressee_columns::<D>("$3"));
    Statement::new(sql).bind_instance(&letter.instance).bind(&*letter.key)
}

/// Decides on letters whose addressees were all read before any was inserted.
#[derive(Default)]
pub struct Admission<'a> {
    /// The receipts of the letters admitted so far, by their instance's number and their key.
    admitted: HashMap<i64, HashMap<&'a str, &'a [u8]>>,
}

impl<'a> Admission<'a> {
    /// The number of the instance that takes the letter, or why it does not.
    pub fn admit(
        &mut self,
        addressee: Option<Row>,
        letter: &'a Letter,
        capacity: u32,
    ) -> Result<Result<i64, Enqueued>, StoreError> {
        let Some(mut row) = addressee else { return Ok(Err(Enqueued::NoInstance)) };
        let Some(number) = row.take()? else { return Ok(Err(Enqueued::NoInstance)) };
        let admitted = self.admitted.entry(number).or_default();
        let stored: Option<Vec<u8>> = row.take()?;
        if let Some(receipt) = stored.or_else(|| admitted.get(&*letter.key).map(|receipt| receipt.to_vec())) {
            return Ok(Err(Enqueued::Duplicate(receipt)));
        }
        let waiting = u32::try_from(row.take::<usize>()? + admitted.len()).unwrap_or(u32::MAX);
        let deferred = row.take()?;
        // An instance that is newer than the snapshot of a user's transaction shows no state.
        let state: Option<String> = row.take()?;
        if !letter.fits(capacity, &state.unwrap_or_default(), waiting, deferred) {
            return Ok(Err(Enqueued::Full));
        }
        admitted.insert(&letter.key, &letter.receipt);
        Ok(Ok(number))
    }
}

/// A letter to insert, with the number of its instance.
pub type Admitted<'a> = (i64, &'a Letter);

/// The answer to each letter, given a row of [`addressee_columns`] for each, and the letters to insert.
pub fn admit_all(
    addressees: Vec<Row>,
    letters: &[(Letter, u32)],
) -> Result<(Vec<Enqueued>, Vec<Admitted<'_>>), StoreError> {
    let (mut admission, mut addressees) = (Admission::default(), addressees.into_iter());
    let (mut answers, mut admitted) = (Vec::new(), Vec::new());
    for (letter, capacity) in letters {
        match admission.admit(addressees.next(), letter, *capacity)? {
            Ok(number) => {
                admitted.push((number, letter));
                answers.push(Enqueued::Added);
            }
            Err(refusal) => answers.push(refusal),
        }
    }
    Ok((answers, admitted))
}

/// Selects what [`found_receipt`] reads: one row if the instance exists.
pub fn receipt(instance: &InstanceKey, key: &str) -> Statement {
    let sql =
        "SELECT r.body FROM @instances i LEFT JOIN @receipts r ON r.instance = i.number AND r.idempotency_key = $3
        WHERE i.machine = $1 AND i.id = $2";
    Statement::new(sql).bind_instance(instance).bind(key)
}

/// The body of the key's receipt, if it has one.
pub fn found_receipt(mut found: Answer) -> Result<Option<Vec<u8>>, StoreError> {
    found.rows.pop().map_or(Ok(None), |mut row| row.take())
}

/// Inserts a letter's receipt for the instance `number`, unless its key has one.
pub fn insert_receipt<D: Dialect>(number: i64, letter: &Letter) -> Statement {
    let [insert, unless_present] = D::INSERT_NEW;
    let sql = format!("{insert} INTO @receipts (instance, idempotency_key, body) VALUES ($1, $2, $3) {unless_present}");
    Statement::new(sql).bind(number).bind(&*letter.key).bind(&*letter.receipt)
}

/// Inserts a letter for the instance `number`, at the time that the SQL `now` gives.
pub fn insert_letter(number: i64, letter: &Letter, now: &str) -> Statement {
    let sql = format!(
        "INSERT INTO @inbox (instance, machine, id, idempotency_key, body, deferred, sent_at)
         VALUES ($1, $2, $3, $4, $5, 0, {now})"
    );
    Statement::new(sql).bind(number).bind_instance(&letter.instance).bind(&*letter.key).bind(&*letter.body)
}

/// As `Store::inbox`.
pub async fn inbox(driver: &impl Driver, instance: &InstanceKey, limit: usize) -> Result<Vec<Mail>, StoreError> {
    let sql = format!(
        "SELECT idempotency_key, body, sent_at, deferred FROM @inbox WHERE instance = ({NUMBER})
         ORDER BY place + 0 LIMIT $3"
    );
    let rows = driver.query(Statement::new(sql).bind_instance(instance).bind(limit)).await?;
    rows.decode(|row| {
        Ok(build!(Mail { key: row.take()?, body: row.take()?, sent_at: row.take()?, deferred: row.take()? }))
    })
}
