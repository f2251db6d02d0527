//! The chores that indexes bring: filling a new one in for old instances, expiring early mail, and sweeping up.
//!
//! How far the filling has come is in a cell, so that any engine with the same indexes can go on with it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::admin::Admin;
use super::chain::Driver;
use super::gateway::Urgency;
use super::metrics;
use super::throttle::LogThrottle;
use crate::format::cell::{Index, Indexes, Pass};
use crate::step::Draft;
use crate::store::{Cursor, Filter, InstanceKey, StoreError};

const PERIOD: Duration = Duration::from_secs(5);
const PAGE: usize = 256;
/// Enough to share commits, and few enough to leave the store to the engine's other work.
const AT_ONCE: usize = 32;
/// The cell lists so many of the instances that could not be filled in.
const MAX_LEFT: usize = 100;
/// Only a purge by release 0.1.0 leaves anything to sweep, and that does no harm meanwhile.
const SWEEP_EVERY: Duration = Duration::from_secs(86_400);
const TAGS_A_SWEEP: usize = 1000;

pub(crate) struct Indexing {
    admin: Admin,
    driver: Arc<Driver>,
    /// What this program wants the cell to say, but for `filled`.
    declared: BTreeMap<String, Index>,
    stuck_log: LogThrottle,
}

impl Indexing {
    /// Notes the table's indexes in the store. `None` if it has none, and drops none.
    pub(super) async fn register(admin: &Admin, driver: &Arc<Driver>) -> Result<Option<Self>, StoreError> {
        let kept = driver.graph.indexes.iter().map(|index| {
            (index.name.to_owned(), Index { text: Some(index.text.into()), unique: index.unique, filled: false })
        });
        let dropped = driver.settings.dropped_indexes.iter().map(|name| (name.clone(), Index::default()));
        let declared: BTreeMap<_, _> = kept.chain(dropped).collect();
        if declared.is_empty() {
            return Ok(None);
        }
        let is_empty = admin.listed(&Filter::default(), None, 1).await?.is_empty();
        let declare = |cell: &mut Indexes, _| {
            for (name, index) in &declared {
                let is_known = cell.indexes.get(name).map_or(index.text.is_none(), |stored| is_same(stored, index));
                if !is_known {
                    cell.indexes
                        .insert(name.clone(), Index { filled: is_empty && index.text.is_some(), ..index.clone() });
                    cell.pass = Pass::default();
                }
            }
        };
        admin.gateway.update_cell(&admin.machine, Indexes::CELL, declare).await?;
        Ok(Some(Self { admin: admin.clone(), driver: driver.clone(), declared, stuck_log: LogThrottle::default() }))
    }

    pub(super) async fn run(self: Arc<Self>) {
        let (mut cursor, mut next_sweep) = (None, Instant::now());
        loop {
            self.log_failure(self.catch_up().await);
            if Instant::now() >= next_sweep {
                self.log_failure(self.sweep(&mut cursor).await);
                if cursor.is_none() {
                    next_sweep = Instant::now() + SWEEP_EVERY;
                }
            }
            sleep(PERIOD).await;
        }
    }

    fn log_failure(&self, result: Result<(), StoreError>) {
        if let Err(error) = result {
            tracing::debug!(machine = &*self.admin.machine, %error, "could not look after the indexes");
        }
    }

    /// Does all the filling in and expiring that can be done now.
    pub async fn catch_up(&self) -> Result<(), StoreError> {
        self.fill(self.driver.stragglers.take()).await;
        while self.fill_page().await? {}
        // After the filling, which may be what a letter waits for.
        self.expire_mail().await
    }

    /// Says whether there is another page to go on with.
    async fn fill_page(&self) -> Result<bool, StoreError> {
        let Admin { gateway, machine, .. } = &self.admin;
        let before: Indexes = gateway.cell(machine, Indexes::CELL).await?;
        if !self.can_fill(&before) {
            return Ok(false);
        }
        let mut after = before.clone();
        let pass = &mut after.pass;
        let ids: Vec<_> = if pass.has_ended {
            std::mem::take(&mut pass.left).into_keys().collect()
        } else {
            let page = self.admin.listed(&Filter::default(), pass.after.as_deref(), PAGE).await?;
            (pass.has_ended, pass.after) = (page.len() < PAGE, page.last().map(|listed| listed.id.clone()));
            page.into_iter().map(|listed| listed.id).collect()
        };
        for (id, reason) in self.fill(ids).await {
            if pass.left.len() < MAX_LEFT {
                pass.left.insert(id, reason);
            } else {
                pass.left_more = true;
            }
        }
        let is_stuck = pass.has_ended && !pass.left.is_empty();
        if is_stuck && before.pass.has_ended && self.stuck_log.allows_line() {
            let (example, reason) = pass.left.first_key_value().unzip();
            tracing::warn!(machine = &**machine, example, reason, "an index cannot be filled in for some instances");
        }
        if pass.has_ended && !is_stuck && !std::mem::take(pass).left_more {
            after.indexes.retain(|_, index| index.text.is_some());
            after.indexes.values_mut().for_each(|index| index.filled = true);
        }
        let advance = |cell: &mut Indexes, _| {
            if *cell == before {
                cell.clone_from(&after);
            }
        };
        gateway.update_cell(machine, Indexes::CELL, advance).await?;
        Ok(!is_stuck)
    }

    /// Whether there is any index to fill in, and this program has all such.
    fn can_fill(&self, cell: &Indexes) -> bool {
        let mut unfilled = cell.indexes.iter().filter(|(_, index)| !index.filled).peekable();
        unfilled.peek().is_some()
            && unfilled.all(|(name, index)| self.declared.get(name).is_some_and(|ours| is_same(ours, index)))
    }

    /// Returns the ids that could not be filled in, and why.
    async fn fill(&self, ids: Vec<String>) -> Vec<(String, String)> {
        let fills =
            stream::iter(ids).map(|id| async move { self.fill_one(&id).await.err().map(|reason| (id, reason)) });
        fills.buffered(AT_ONCE).filter_map(std::future::ready).collect().await
    }

    async fn fill_one(&self, id: &str) -> Result<(), String> {
        let Driver { gateway, machine, program, random, wakeup, .. } = &*self.driver;
        let instance = InstanceKey::new(machine.clone(), id);
        let loaded = gateway.load(&instance, None).await.map_err(|error| error.to_string())?;
        let Some(record) = loaded.record else { return Ok(()) };
        let mut draft = Draft::open(instance, &record, loaded.now)?;
        let mut indexes = program.indexes(&record.context)?;
        // The context stays as it is, and so do its values in the indexes of other programs.
        indexes.extend(draft.indexes().iter().filter(|index| !self.declared.contains_key(&*index.name)).cloned());
        if !draft.fill_indexes(indexes) {
            return Ok(());
        }
        if record.lease.is_some() {
            return Err("an action is running on it".into());
        }
        let token = random.token();
        let write = draft.write_aside(token);
        let may_have_mail = write.tag.iter().any(|tag| tag.unique);
        gateway.commit(write, token, Urgency::Optional).await.map_err(|error| error.to_string())?;
        if may_have_mail {
            wakeup.expect_mail();
        }
        Ok(())
    }

    async fn expire_mail(&self) -> Result<(), StoreError> {
        let Admin { gateway, machine, .. } = &self.admin;
        loop {
            let expired = gateway.bounded(gateway.store.expire_mail(machine, PAGE)).await?;
            for (tag, mail) in &expired.letters {
                let (index, value, key) = (&tag.name, &tag.value, &mail.key);
                tracing::warn!(
                    machine = &**machine,
                    index,
                    value,
                    key,
                    "a letter has expired: no instance took its value"
                );
            }
            if !expired.letters.is_empty() {
                metrics::expired_mail(machine, expired.letters.len());
            }
            if !expired.more {
                return Ok(());
            }
        }
    }

    async fn sweep(&self, cursor: &mut Option<Cursor>) -> Result<(), StoreError> {
        let Admin { gateway, machine, .. } = &self.admin;
        let swept = gateway.bounded(gateway.store.sweep(machine, cursor.as_ref(), TAGS_A_SWEEP)).await?;
        if let Some(example) = swept.orphans.first() {
            let (machine, instances) = (&**machine, swept.orphans.len());
            tracing::warn!(
                machine,
                instances,
                example,
                "swept up the index values of instances that an older program purged"
            );
        }
        *cursor = swept.next;
        Ok(())
    }
}

fn is_same(left: &Index, right: &Index) -> bool {
    (&left.text, left.unique) == (&right.text, right.unique)
}
