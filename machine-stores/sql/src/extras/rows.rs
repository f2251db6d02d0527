//! The plain operations that the runtime's rules for extras are written in.

use std::collections::BTreeSet;
use std::slice::from_ref;
use std::sync::Arc;
use std::time::Duration;

use machine_runtime::store::extras::{Held, Owner, Rows, UniqueValue};
use machine_runtime::store::{
    Cursor, Enqueued, InstanceKey, Letter, Mail, Stamp, StoreError, StoreErrorKind, StoredChange, Tag, Timestamp,
    Verdict, Write,
};

use super::{Bulk, Cells, Executor, Lookup, View, feeds};
use crate::records::stamp;
use crate::statement::build;
use crate::{Dialect, Failure, Row, Statement, Value, history};

const INSTANCE: Lookup = Lookup { table: "@instances", by: &["machine =", "id ="] };
const TAGGED: Lookup = Lookup { table: "@instance_tags", by: &["machine =", "name =", "value ="] };
const OWN_TAG: Lookup = Lookup { by: &["machine =", "name =", "value =", "id =", "incarnation ="], ..TAGGED };
const VALUE: Lookup = Lookup { table: "@unique_values", ..TAGGED };
const LETTERS: Lookup = Lookup { table: "@early_mail", by: &["machine =", "name =", "value =", "delivered ="] };
const LETTER: Lookup =
    Lookup { by: &["machine =", "name =", "value =", "delivered =", "idempotency_key ="], ..LETTERS };

const VALUES: &str = "@unique_values (machine, name, value, id, incarnation)";
const VALUE_KEY: &str = "machine, name, value";
/// The incarnation of a value that has no owner.
const NOBODY: i64 = -1;

/// The columns that [`held`] reads.
const HELD: &str = "name, value, delivered, idempotency_key, sent_at, receipt, body";

fn held(machine: &Arc<str>, row: &mut Row) -> Result<Held, StoreError> {
    let value = UniqueValue { machine: machine.clone(), name: row.take()?, value: row.take()? };
    let (is_delivered, key, sent_at, receipt) = (row.take()?, row.take()?, row.take()?, row.take()?);
    Ok(Held { value, mail: build!(Mail { key: key, sent_at: sent_at, body: row.take()? }), receipt, is_delivered })
}

/// The machine's letters and keys that meet a `condition`, by their expiry.
pub(super) fn by_expiry<D: Dialect>(mut condition: Statement, machine: &str, limit: usize) -> Statement {
    let (machine, limit) = (condition.parameter(machine), condition.parameter(limit));
    let (index, collation) = (D::using_index("#early_mail_expiry"), D::GROUP_COLLATION);
    let sql = format!(
        "SELECT {HELD} FROM @early_mail {index} WHERE machine {collation} = {machine} AND {}
         ORDER BY expires_at LIMIT {limit}",
        condition.sql
    );
    Statement { sql, ..condition }
}

/// Reads the rows of [`by_expiry`].
pub(super) fn all_held(machine: &Arc<str>, rows: Vec<Row>) -> Result<Vec<Held>, StoreError> {
    rows.into_iter().map(|mut row| held(machine, &mut row)).collect()
}

fn key(value: &UniqueValue, more: impl IntoIterator<Item = Value>) -> Cells {
    [&*value.machine, &value.name, &value.value].map(Value::from).into_iter().chain(more).collect()
}

fn unowned(value: &UniqueValue) -> Cells {
    key(value, ["".into(), NOBODY.into()])
}

fn letter_key(held: &Held) -> Cells {
    key(&held.value, [held.is_delivered.into(), (*held.mail.key).into()])
}

fn tag_key((Owner { instance, incarnation }, tag): &(Owner, Tag)) -> Cells {
    key(&UniqueValue::new(&instance.machine, tag), [(*instance.id).into(), (*incarnation).into()])
}

fn owner(machine: &Arc<str>, row: &mut Row) -> Result<Option<Owner>, StoreError> {
    let instance = InstanceKey::new(machine.clone(), row.take::<String>()?);
    Ok(row.take::<i64>()?.try_into().ok().map(|incarnation| Owner { instance, incarnation }))
}

/// The tags that follow a place are three ranges of the key. No one condition lets every database seek to them.
fn ranges(after: Option<&Cursor>) -> Vec<Vec<(&'static str, &str)>> {
    let Some(Cursor { name, value, id, .. }) = after else { return vec![Vec::new()] };
    vec![
        vec![("name =", name), ("value =", value), ("id >", id)],
        vec![("name =", name), ("value >", value)],
        vec![("name >", name)],
    ]
}

impl<E: Executor> Bulk<E> {
    async fn stamps_in(&mut self, view: View, tail: &str, of: &[InstanceKey]) -> Result<Vec<Option<Stamp>>, Failure> {
        let keys: Vec<_> = of.iter().map(|instance| vec![(*instance.machine).into(), (*instance.id).into()]).collect();
        let mut stamps = vec![None; of.len()];
        for (index, mut row) in self.select_in(view, "incarnation, revision", INSTANCE, tail, &keys).await? {
            stamps[index] = Some(stamp(&mut row)?);
        }
        Ok(stamps)
    }

    /// The `columns` of each letter that waits on these locked values, with the index of its value.
    async fn waiting_rows(&mut self, columns: &str, values: &[UniqueValue]) -> Result<Vec<(usize, Row)>, Failure> {
        let ranges = values.iter().map(|value| key(value, [false.into()])).collect();
        if !self.has_snapshot() {
            return self.select(columns, LETTERS, "", ranges).await;
        }
        let mut seen = BTreeSet::<(usize, String)>::new();
        for (index, mut row) in self.select_old_and_new("idempotency_key", LETTERS, "", ranges).await? {
            seen.insert((index, row.take()?));
        }
        let seen = Vec::from_iter(seen);
        let keys = seen.iter().map(|(index, letter)| key(&values[*index], [false.into(), (**letter).into()])).collect();
        let found = self.select(columns, LETTER, self.0.latest(), keys).await?;
        Ok(found.into_iter().map(|(place, row)| (seen[place].0, row)).collect())
    }
}

impl<E: Executor> Rows for Bulk<E> {
    type Error = Failure;

    fn raced(reason: &str) -> Failure {
        Failure::Raced(StoreError::new(StoreErrorKind::Unavailable, reason))
    }

    async fn apply(&mut self, writes: &[Write]) -> Result<Vec<Verdict>, Failure> {
        self.0.apply(writes).await
    }

    async fn enqueue(&mut self, letter: &Letter, capacity: u32) -> Result<Enqueued, Failure> {
        self.0.enqueue(letter, capacity).await
    }

    async fn purge(&mut self, instance: &InstanceKey, expected: Stamp) -> Result<Option<Timestamp>, Failure> {
        let lock = history::lock_for_purge::<E::Dialect>(instance, expected);
        let Some(mut row) = self.0.run(lock).await?.rows.pop() else { return Ok(None) };
        for delete in history::deletions(instance, row.take()?) {
            self.0.run(delete).await?;
        }
        let mut clock = Statement::default();
        clock.sql = format!("SELECT {}", E::Dialect::now(&mut clock));
        Ok(Some(self.0.run(clock).await?.into_row().take()?))
    }

    async fn stamps(&mut self, instances: &[InstanceKey]) -> Result<Vec<Option<Stamp>>, Failure> {
        let mut stamps = self.stamps_in(View::Own, "", instances).await?;
        if !self.has_snapshot() {
            return Ok(stamps);
        }
        // A lock on a record would keep it from every commit and renewal, for as long as the user's transaction lasts.
        let committed = self.stamps_in(View::Committed, "", instances).await?;
        for ((own, committed), instance) in stamps.iter_mut().zip(committed).zip(instances) {
            *own = match (*own, committed) {
                // This transaction has created it, or another has purged it.
                (Some(_), None) => self.stamps_in(View::Own, self.0.latest(), from_ref(instance)).await?.remove(0),
                (Some(own), Some(other)) if own.incarnation == other.incarnation && own.revision > other.revision => {
                    Some(own)
                }
                _ => committed,
            };
        }
        Ok(stamps)
    }

    async fn lock_values(&mut self, values: &[UniqueValue]) -> Result<Vec<Option<Owner>>, Failure> {
        // A real update, so that a transaction with an older snapshot fails and does not miss this one's work.
        let touch = E::Dialect::upsert(VALUE_KEY, &["machine"]);
        let rows = values.iter().map(unowned).collect();
        self.insert(VALUES, &touch, rows).await?;
        let keys = values.iter().map(|value| key(value, [])).collect();
        let mut owners = vec![None; values.len()];
        for (index, mut row) in self.select("id, incarnation", VALUE, self.0.latest(), keys).await? {
            owners[index] = owner(&values[index].machine, &mut row)?;
        }
        Ok(owners)
    }

    async fn set_owners(&mut self, owners: &[(UniqueValue, Option<Owner>)]) -> Result<(), Failure> {
        let (mut rows, mut free) = (Vec::new(), Vec::new());
        for (value, owner) in owners {
            if let Some(Owner { instance, incarnation }) = owner {
                rows.push(key(value, [(*instance.id).into(), (*incarnation).into()]));
            } else {
                rows.push(unowned(value));
                free.push(value.clone());
            }
        }
        self.insert(VALUES, &E::Dialect::upsert(VALUE_KEY, &["id", "incarnation"]), rows).await?;
        let mut has_no_mail = "AND (SELECT 1 FROM @early_mail m WHERE m.machine = #unique_values.machine
            AND m.name = #unique_values.name AND m.value = #unique_values.value AND m.delivered = 0 LIMIT 1) IS NULL";
        let mut with_mail = BTreeSet::new();
        if self.has_snapshot() {
            // In a `DELETE`, that subquery would lock as `latest` does.
            has_no_mail = "";
            with_mail.extend(self.waiting_rows("place", &free).await?.into_iter().map(|(index, _)| index));
        }
        let free = free.iter().enumerate().filter(|(index, _)| !with_mail.contains(index));
        self.delete(VALUE, has_no_mail, free.map(|(_, value)| key(value, [])).collect()).await
    }

    async fn untag(&mut self, tags: &[(Owner, Tag)]) -> Result<(), Failure> {
        let keys = tags.iter().map(tag_key).collect();
        self.delete(OWN_TAG, "", keys).await
    }

    async fn tag(&mut self, tags: &[(Owner, Tag)]) -> Result<(), Failure> {
        let rows = tags.iter().map(|each| [tag_key(each), vec![each.1.unique.into()]].concat()).collect();
        let replace = E::Dialect::upsert("machine, name, value, id", &["incarnation", "is_unique"]);
        self.insert("@instance_tags (machine, name, value, id, incarnation, is_unique)", &replace, rows).await
    }

    async fn tagged(&mut self, machine: &Arc<str>, tag: &Tag) -> Result<Vec<Owner>, Failure> {
        let (keys, mut owners) = (vec![key(&UniqueValue::new(machine, tag), [])], Vec::new());
        for (_, mut row) in self.select("id, incarnation", TAGGED, "", keys).await? {
            owners.extend(owner(machine, &mut row)?);
        }
        Ok(owners)
    }

    async fn tags(
        &mut self,
        machine: &Arc<str>,
        after: Option<&Cursor>,
        limit: usize,
    ) -> Result<Vec<(Owner, Tag)>, Failure> {
        let mut tags = Vec::new();
        for range in ranges(after) {
            let sql = "SELECT name, value, is_unique, id, incarnation FROM @instance_tags WHERE machine = $1";
            let mut select = Statement::new(sql).bind(&**machine).bind(limit - tags.len());
            select.and_each(range.into_iter().map(|(comparison, bound)| (comparison, Some(bound.into()))));
            select.sql += " ORDER BY name, value, id LIMIT $2";
            for mut row in self.0.run(select).await?.rows {
                let tag = build!(Tag { name: row.take()?, value: row.take()?, unique: row.take()? });
                tags.extend(owner(machine, &mut row)?.map(|owner| (owner, tag)));
            }
        }
        Ok(tags)
    }

    async fn hold(
        &mut self,
        value: &UniqueValue,
        letter: &Letter,
        is_delivered: bool,
        lifetime: Duration,
    ) -> Result<(), Failure> {
        let (mut place, mut body) = (0_i64, &[][..]);
        if !is_delivered {
            let last = self.select_old_and_new("max(place)", LETTERS, "", vec![key(value, [false.into()])]).await?;
            for (_, mut row) in last {
                place = place.max(row.take::<Option<i64>>()?.map_or(0, |last| last.saturating_add(1)));
            }
            body = &letter.body;
        }
        let more = [is_delivered.into(), (*letter.key).into(), place.into(), (*letter.receipt).into(), body.into()];
        let mut insert = Statement { values: key(value, more), ..Statement::default() };
        let (now, lifetime) = (E::Dialect::now(&mut insert), insert.parameter(Timestamp::delay_millis(lifetime)));
        insert.sql = format!(
            "INSERT INTO @early_mail
                (machine, name, value, delivered, idempotency_key, place, receipt, body, sent_at, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, {now}, {now} + {lifetime})"
        );
        self.0.run(insert).await.map(drop)
    }

    async fn held(&mut self, value: &UniqueValue, letter: &str) -> Result<(Option<Vec<u8>>, u32), Failure> {
        let keys = [false, true].map(|delivered| key(value, [delivered.into(), letter.into()])).into();
        if let Some((_, mut row)) = self.select_old_and_new("receipt", LETTER, "", keys).await?.pop() {
            return Ok((Some(row.take()?), 0));
        }
        let count = self.select("count(*)", LETTERS, "", vec![key(value, [false.into()])]).await?.pop();
        Ok((None, count.map_or(Ok(0), |(_, mut row)| row.take())?))
    }

    async fn waiting(&mut self, values: &[UniqueValue]) -> Result<Vec<Held>, Failure> {
        let mut letters = Vec::new();
        for (index, mut row) in self.waiting_rows(&format!("place, {HELD}"), values).await? {
            letters.push((row.take::<i64>()?, held(&values[index].machine, &mut row)?));
        }
        letters.sort_by_key(|(place, _)| *place);
        Ok(letters.into_iter().map(|(_, held)| held).collect())
    }

    async fn mark_delivered(&mut self, letters: &[Held]) -> Result<(), Failure> {
        let keys = letters.iter().map(letter_key).collect();
        self.update(LETTER, Statement::new("delivered = 1, body = $1").bind(&[][..]), keys).await
    }

    async fn overdue(&mut self, machine: &Arc<str>, limit: usize) -> Result<Vec<Held>, Failure> {
        let mut has_ended = Statement::default();
        has_ended.sql = format!("expires_at <= {}", E::Dialect::now(&mut has_ended));
        Ok(all_held(machine, self.0.run(by_expiry::<E::Dialect>(has_ended, machine, limit)).await?.rows)?)
    }

    async fn forget(&mut self, letters: &[Held]) -> Result<(), Failure> {
        let keys = letters.iter().map(letter_key).collect();
        self.delete(LETTER, "", keys).await
    }

    async fn append(&mut self, changes: &[(&InstanceKey, &StoredChange, Timestamp)]) -> Result<(), Failure> {
        feeds::append(self, changes).await
    }
}
