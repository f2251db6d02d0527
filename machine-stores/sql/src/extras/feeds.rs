//! Outboxes. Each has a row in `feed_outboxes` for as long as it has changes, which holds its lease.
//!
//! Whoever adds or deletes changes locks that row first, so that a consumer never deletes it over a new change.

use std::collections::BTreeMap;
use std::time::Duration;

use machine_runtime::store::extras::next_place;
use machine_runtime::store::{InstanceKey, Lag, Outbox, Page, Settle, StoreError, StoredChange, Timestamp};

use super::{Bulk, Cells, Executor, Job, Lookup};
use crate::statement::build;
use crate::{Dialect, Driver, Failure, Statement};

const OUTBOX: Lookup = Lookup { table: "@feed_outboxes", by: &["machine =", "feed =", "id ="] };
const CHANGES: Lookup = Lookup { table: "@feed_changes", ..OUTBOX };
const HANDLED: Lookup = Lookup { by: &["machine =", "feed =", "id =", "place <="], ..CHANGES };

fn key(machine: &str, feed: &str, id: &str) -> Cells {
    vec![machine.into(), feed.into(), id.into()]
}

pub(super) async fn append<E: Executor>(
    rows: &mut Bulk<E>,
    changes: &[(&InstanceKey, &StoredChange, Timestamp)],
) -> Result<(), Failure> {
    let mut outboxes = BTreeMap::<_, Vec<_>>::new();
    for (instance, change, at) in changes {
        outboxes.entry((&*instance.machine, &*change.feed, &*instance.id)).or_default().push((&*change.body, *at));
    }
    let (mut keys, mut heads) = (Vec::new(), Vec::new());
    for (&(machine, feed, id), changes) in &outboxes {
        keys.push(key(machine, feed, id));
        heads.push([key(machine, feed, id), vec![changes[0].1.into()]].concat());
    }
    rows.insert("@feed_outboxes (machine, feed, id, due_at)", &E::Dialect::upsert("machine, feed, id", &[]), heads)
        .await?;

    let mut places = vec![0_u64; keys.len()];
    for (index, mut row) in
        rows.select_old_and_new("place", CHANGES, "ORDER BY place DESC LIMIT 1", keys.clone()).await?
    {
        places[index] = places[index].max(row.take()?);
    }
    let mut new = Vec::new();
    for ((key, mut place), changes) in keys.into_iter().zip(places).zip(outboxes.into_values()) {
        for (body, at) in changes {
            place = next_place(place, at);
            new.push([key.clone(), vec![place.into(), at.into(), body.into()]].concat());
        }
    }
    rows.insert("@feed_changes (machine, feed, id, place, written_at, body)", "", new).await
}

/// One consumer of one feed.
pub struct Consumer {
    machine: String,
    feed: String,
    token: u64,
}

impl Consumer {
    fn key(&self, id: &str) -> Cells {
        key(&self.machine, &self.feed, id)
    }

    /// The assignments that keep an outbox from everybody else for a while.
    fn keep<D: Dialect>(&self, delay: Duration) -> Statement {
        let mut set = Statement::default().bind(self.token).bind(Timestamp::delay_millis(delay));
        set.sql = format!("token = $1, due_at = {} + $2", D::now(&mut set));
        set
    }

    pub(super) async fn take<E: Executor>(
        &self,
        rows: &mut Bulk<E>,
        lease: Duration,
        instances: usize,
        each: usize,
    ) -> Result<Vec<Outbox>, Failure> {
        let mut due = Statement::default().bind(&*self.machine).bind(&*self.feed).bind(instances);
        let (index, collation) = (E::Dialect::using_index("#feed_outboxes_due"), E::Dialect::GROUP_COLLATION);
        due.sql = format!(
            "SELECT id FROM @feed_outboxes {index} WHERE machine {collation} = $1 AND feed {collation} = $2
             AND due_at <= {} ORDER BY due_at LIMIT $3 {}",
            E::Dialect::now(&mut due),
            E::Dialect::SKIP_LOCKED
        );
        let mut outboxes = rows.0.run(due).await?.decode(|row| Ok(Outbox::new(row.take::<String>()?, Vec::new())))?;
        let keys: Vec<_> = outboxes.iter().map(|outbox| self.key(&outbox.id)).collect();
        rows.update(OUTBOX, self.keep::<E::Dialect>(lease), keys.clone()).await?;
        let oldest = format!("ORDER BY place LIMIT {}", each.min(i32::MAX as usize));
        for (index, mut row) in rows.select("place, written_at, body", CHANGES, &oldest, keys).await? {
            outboxes[index].changes.push(Page::new(row.take()?, row.take()?, row.take()?));
        }
        for outbox in &mut outboxes {
            outbox.changes.sort_by_key(|change| change.revision);
        }
        Ok(outboxes)
    }

    pub(super) async fn settle<E: Executor>(
        &self,
        rows: &mut Bulk<E>,
        settled: &[Settle],
        waits: bool,
    ) -> Result<Vec<bool>, Failure> {
        // Commits lock outboxes in this order too.
        let mut order = Vec::from_iter(0..settled.len());
        order.sort_by_key(|&index| &settled[index].id);
        let keys = order.iter().map(|&index| self.key(&settled[index].id)).collect();
        let (mut held, mut handled) = (vec![false; settled.len()], Vec::new());
        let mut by_pause = BTreeMap::<_, Vec<_>>::new();
        let lock = if waits { E::Dialect::FOR_UPDATE } else { E::Dialect::SKIP_LOCKED };
        for (index, mut row) in rows.select("token", OUTBOX, lock, keys).await? {
            let Settle { id, through, pause, .. } = &settled[order[index]];
            if row.take::<Option<u64>>()? == Some(self.token) {
                held[order[index]] = true;
                handled.extend(through.map(|place| [self.key(id), vec![place.into()]].concat()));
                by_pause.entry(*pause).or_default().push(self.key(id));
            }
        }
        rows.delete(HANDLED, "", handled).await?;
        let is_empty = "AND (SELECT 1 FROM @feed_changes c WHERE c.machine = #feed_outboxes.machine
            AND c.feed = #feed_outboxes.feed AND c.id = #feed_outboxes.id LIMIT 1) IS NULL";
        let keys = by_pause.values().flatten().cloned().collect();
        rows.delete(OUTBOX, is_empty, keys).await?;
        for (pause, keys) in by_pause {
            rows.update(OUTBOX, self.keep::<E::Dialect>(pause), keys).await?;
        }
        Ok(held)
    }
}

/// As `Store::take_changes`.
pub async fn take(
    driver: &impl Driver,
    machine: &str,
    feed: &str,
    token: u64,
    lease: Duration,
    instances: usize,
    each: usize,
) -> Result<Vec<Outbox>, StoreError> {
    let consumer = Consumer { machine: machine.into(), feed: feed.into(), token };
    Job::TakeChanges { consumer, lease, instances, each }.submit(driver).await
}

/// As `Store::settle_changes`.
pub async fn settle(
    driver: &impl Driver,
    machine: &str,
    feed: &str,
    token: u64,
    settled: &[Settle],
) -> Result<Vec<bool>, StoreError> {
    let job = |settled, waits| {
        let consumer = Consumer { machine: machine.into(), feed: feed.into(), token };
        Job::SettleChanges { consumer, settled, waits }
    };
    // The outboxes that are free go first, since a user's transaction may hold one for long.
    let mut held: Vec<bool> = job(settled.to_vec(), false).submit(driver).await?;
    let rest: Vec<_> = settled.iter().zip(&held).filter(|(_, held)| !**held).map(|(it, _)| it.clone()).collect();
    if !rest.is_empty() {
        let later: Vec<bool> = job(rest, true).submit(driver).await?;
        held.iter_mut().filter(|held| !**held).zip(later).for_each(|(held, later)| *held = later);
    }
    Ok(held)
}

/// As `Store::feed_lag`.
pub async fn lag<D: Driver>(driver: &D, machine: &str, feed: &str) -> Result<Lag, StoreError> {
    let mut select = Statement::default().bind(machine).bind(feed);
    let now = D::Dialect::now(&mut select);
    select.sql = format!("SELECT count(*), min(written_at), {now} FROM @feed_changes WHERE machine = $1 AND feed = $2");
    let mut row = driver.query(select).await?.into_row();
    Ok(build!(Lag { changes: row.take()?, oldest: row.take()?, now: row.take()? }))
}
