//! Handing the changes in a feed's outboxes to its handler.
//!
//! An outbox is leased whole and handled from its start, which keeps each instance's changes in order. A change is
//! deleted only once it has been handled, so a crash repeats some and loses none.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry as Slot;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use futures_util::{FutureExt, StreamExt, stream};
use tokio::time::{Instant, sleep, timeout};

use super::chain::Driver;
use super::metrics;
use super::tasks::Tasks;
use super::throttle::LogThrottle;
use crate::api::view::active_states;
use crate::format::cell::FeedNames;
use crate::format::change::ChangeBody;
use crate::store::{Outbox, Page, Settle, StoreError};
use crate::sync::{locked, panic_message};
use crate::{ActionResult, Change, Entry, Json, format};

/// So many instances are handled at once.
const OUTBOXES: usize = 64;
const CHANGES_AN_OUTBOX: usize = 32;
const SETTLING_PATIENCE: Duration = Duration::from_millis(100);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const MAX_REMEMBERED_FAILURES: usize = 10_000;

pub(super) type Handler = Box<dyn Fn(Change<String, Json>) -> BoxFuture<'static, ActionResult> + Send + Sync>;

/// Notes the names of the engine's feeds in the store, for tools that show their lag.
pub(super) async fn register(Driver { gateway, machine, settings, .. }: &Driver) -> Result<(), StoreError> {
    if settings.feeds.is_empty() && settings.dropped_feeds.is_empty() {
        return Ok(());
    }
    let change = |cell: &mut FeedNames, _| {
        cell.names.extend(settings.feeds.iter().cloned());
        cell.names.retain(|name| !settings.dropped_feeds.contains(name));
    };
    gateway.update_cell(machine, FeedNames::CELL, change).await
}

pub(crate) struct Feed {
    name: String,
    handler: Handler,
    driver: Arc<Driver>,
    progress: Mutex<Progress>,
    failure_log: LogThrottle,
}

#[derive(Default)]
struct Progress {
    /// The outboxes that this engine has taken, by id.
    taken: BTreeMap<String, Taken>,
    /// How often in a row the handler has failed for an instance.
    failures: BTreeMap<String, u32>,
}

struct Taken {
    /// Each taking has its own, so that a late answer about an outbox cannot touch a later one of the same id.
    token: u64,
    /// Whether another engine has taken it since.
    is_lost: bool,
    /// What to tell the store, once the handler is done with it.
    result: Option<Settle>,
}

impl Feed {
    pub(super) fn new(name: String, handler: Handler, driver: Arc<Driver>) -> Self {
        metrics::feed_failures(&driver.machine, &name, 0);
        Self { name, handler, driver, progress: Mutex::default(), failure_log: LogThrottle::default() }
    }

    /// The handlers run in tasks of their own, so that they go on while this waits for the store.
    pub(super) async fn run(self: Arc<Self>, tasks: Tasks) {
        let settings = &self.driver.settings;
        let mut committed = self.driver.wakeup.changes();
        let mut running = stream::FuturesUnordered::new();
        let mut last_renewal = Instant::now();
        loop {
            let renews = last_renewal.elapsed() >= settings.lease / 4;
            if renews {
                last_renewal = Instant::now();
            }
            let (feed, settled) = (self.clone(), self.take_results(renews));
            if !settled.is_empty() {
                // An outbox that a user's transaction holds must not keep the others waiting.
                let settling = tasks.spawn(async move { feed.settle(settled).await });
                drop(timeout(SETTLING_PATIENCE, settling).await);
            }
            if tasks.is_stopping() && running.is_empty() {
                return;
            }
            let room = if tasks.is_stopping() { 0 } else { OUTBOXES - running.len() };
            committed.mark_unchanged();
            for outbox in self.take(room).await {
                let feed = self.clone();
                running.push(tasks.spawn(async move { feed.handle(outbox).await }));
            }
            tokio::select! {
                biased;
                Some(_) = running.next() => {}
                () = tasks.stopping(), if running.is_empty() => {}
                _ = committed.changed(), if running.len() < OUTBOXES => {}
                () = sleep(settings.poll_interval.min(settings.lease / 4)) => {}
            }
            while let Some(Some(_)) = running.next().now_or_never() {}
        }
    }

    /// Handles what waits now, and says whether there was anything.
    #[cfg(feature = "testing")]
    pub async fn drain(&self) -> bool {
        let outboxes = self.take(OUTBOXES).await;
        let had_any = !outboxes.is_empty();
        join_all(outboxes.into_iter().map(|outbox| self.handle(outbox))).await;
        self.settle(self.take_results(false)).await;
        had_any
    }

    async fn take(&self, room: usize) -> Vec<Outbox> {
        let Driver { gateway, machine, settings, random, .. } = &*self.driver;
        if room == 0 {
            return Vec::new();
        }
        let token = random.token();
        let taking = gateway.store.take_changes(machine, &self.name, token, settings.lease, room, CHANGES_AN_OUTBOX);
        let mut outboxes = gateway.bounded(taking).await.unwrap_or_else(|error| {
            tracing::debug!(machine = &**machine, feed = self.name, %error, "could not take changes");
            Vec::new()
        });
        let taken = &mut locked(&self.progress).taken;
        outboxes.retain(|outbox| match taken.entry(outbox.id.clone()) {
            Slot::Vacant(slot) => {
                slot.insert(Taken { token, is_lost: false, result: None });
                true
            }
            // Its lease has lapsed while it is still being handled. What was read then may be out of date.
            Slot::Occupied(mut slot) => {
                slot.get_mut().is_lost = true;
                false
            }
        });
        outboxes
    }

    /// What to tell the store, by token: of the outboxes that are done with, and if it `renews`, of the others too.
    fn take_results(&self, renews: bool) -> BTreeMap<u64, Vec<Settle>> {
        let mut by_token = BTreeMap::<u64, Vec<Settle>>::new();
        locked(&self.progress).taken.retain(|id, taken| {
            let is_running = taken.result.is_none();
            let renewal = || (renews && !taken.is_lost).then(|| Settle::new(id, None, self.driver.settings.lease));
            if let Some(settle) = taken.result.take().or_else(renewal) {
                by_token.entry(taken.token).or_default().push(settle);
            }
            is_running
        });
        by_token
    }

    /// If this fails, the leases lapse and the changes come again.
    async fn settle(&self, by_token: BTreeMap<u64, Vec<Settle>>) {
        join_all(by_token.into_iter().map(|(token, settled)| self.settle_under(token, settled))).await;
    }

    async fn settle_under(&self, token: u64, settled: Vec<Settle>) {
        let Driver { gateway, machine, .. } = &*self.driver;
        match gateway.bounded(gateway.store.settle_changes(machine, &self.name, token, &settled)).await {
            Ok(held) => {
                let taken = &mut locked(&self.progress).taken;
                for (lost, _) in settled.into_iter().zip(held).filter(|(_, is_held)| !is_held) {
                    taken.entry(lost.id).and_modify(|taken| taken.is_lost |= taken.token == token);
                }
            }
            Err(error) => tracing::debug!(machine = &**machine, feed = self.name, %error, "could not settle changes"),
        }
    }

    async fn handle(&self, Outbox { id, changes }: Outbox) {
        let (mut through, mut pause) = (None, Duration::ZERO);
        for page in changes {
            if self.has_lost(&id) {
                break;
            }
            match self.tell(&id, &page).await {
                Ok(()) => through = Some(page.revision),
                Err(reason) => {
                    pause = self.note_failure(&id, &reason, through.is_some());
                    break;
                }
            }
        }
        let mut progress = locked(&self.progress);
        if pause.is_zero() {
            progress.failures.remove(&id);
        }
        progress.taken.entry(id.clone()).and_modify(|taken| taken.result = Some(Settle::new(id, through, pause)));
    }

    fn has_lost(&self, id: &str) -> bool {
        locked(&self.progress).taken.get(id).is_none_or(|taken| taken.is_lost)
    }

    async fn tell(&self, id: &str, page: &Page) -> Result<(), String> {
        let ChangeBody { step, version, state, leaves, status, context, entries, purged, .. } =
            format::decode("a change", &page.body)?;
        let (at, active) = (page.at.into(), active_states(&state, leaves));
        let entries = entries.into_iter().map(|entry| Entry { step, at, ..entry }).collect();
        let change = Change { id: id.into(), step, at, state, active, status, version, ctx: context, entries, purged };
        match AssertUnwindSafe(async { (self.handler)(change).await }).catch_unwind().await {
            Ok(result) => result.map_err(|error| error.message()),
            Err(panic) => Err(format!("it {}", panic_message(&*panic))),
        }
    }

    /// Returns how long to wait before the next try.
    fn note_failure(&self, id: &str, reason: &str, has_advanced: bool) -> Duration {
        let (machine, feed) = (&*self.driver.machine, self.name.as_str());
        metrics::feed_failures(machine, feed, 1);
        if self.failure_log.allows_line() {
            tracing::warn!(machine, feed, id, reason, "a feed's handler failed; others like it are logged at DEBUG");
        } else {
            tracing::debug!(machine, feed, id, reason, "a feed's handler failed");
        }
        let failures = &mut locked(&self.progress).failures;
        if failures.len() >= MAX_REMEMBERED_FAILURES && !failures.contains_key(id) {
            return LONGEST_PAUSE;
        }
        let before = failures.get(id).copied().filter(|_| !has_advanced).unwrap_or(0);
        failures.insert(id.to_owned(), before.saturating_add(1));
        FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(before)).min(LONGEST_PAUSE)
    }
}
