//! An action's `rate` and `concurrency`, which hold over all the engines on a store.
//!
//! Under a rate, each attempt reserves a start in the action's cell, evenly spaced from the one before. One that comes
//! too late for its start reserves another, so that a stalled engine cannot make a burst. Under a concurrency, the
//! cell says how many attempts each engine is running, for as long as that engine renews it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::oneshot;

use super::gateway::{Gateway, Reading};
use super::time::Time;
use crate::format::cell::{Holder, Slots, Starts};
use crate::format::record::Wait;
use crate::graph::{Action, Graph, Rate};
use crate::store::{StoreError, StoreErrorKind, Timestamp};
use crate::sync::{RandomSource, locked};

/// How often an attempt reserves again at once, before it goes back to waiting.
const MAX_MISSES: u32 = 4;
const ROUND_TRIPS_TO_TAKE_UP: u32 = 8;
const MAX_LEAD_STRETCH: u32 = 32;
const SHORTEST_POLL: Duration = Duration::from_millis(20);
const LONGEST_POLL: Duration = Duration::from_secs(10);

pub(super) struct Limits {
    machine: Arc<str>,
    gateway: Gateway,
    time: Arc<dyn Time>,
    random: Arc<RandomSource>,
    lease: Duration,
    actions: BTreeMap<&'static str, Limited>,
    /// How long it usually takes to read a cell.
    round_trip: Mutex<Option<Duration>>,
}

/// What one engine keeps for one action.
struct Limited {
    /// Names the engine among the holders of slots.
    engine: u64,
    starts: Askers<(Timestamp, Reading)>,
    slots: Askers<Option<Slot>>,
    held: Arc<AtomicU32>,
    /// Whether the cell may name this engine.
    is_listed: AtomicBool,
}

pub(super) enum Admission {
    Now(Option<Slot>),
    Later { pause: Duration, start: Option<Timestamp> },
}

/// The right to run one attempt. If it is only dropped, the next renewal frees it.
pub(super) struct Slot {
    action: &'static str,
    held: Arc<AtomicU32>,
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.held.fetch_sub(1, Ordering::Relaxed);
    }
}

pub(super) fn is_limited(action: &Action) -> bool {
    action.rate.is_some() || action.concurrency.is_some()
}

impl Limits {
    pub fn new(
        graph: &Graph,
        gateway: Gateway,
        time: Arc<dyn Time>,
        random: Arc<RandomSource>,
        lease: Duration,
    ) -> Self {
        let limited = graph.versions().flat_map(|version| version.actions).filter(|action| is_limited(action));
        let state = |action: &Action| {
            let (starts, slots, held, is_listed) = Default::default();
            (action.name, Limited { engine: random.token(), starts, slots, held, is_listed })
        };
        let actions = limited.map(state).collect();
        Self { machine: graph.name.into(), gateway, time, random, lease, actions, round_trip: Mutex::default() }
    }

    /// Says whether an attempt may begin this very moment. `wait` is what it has been waiting for, as of `now`.
    pub async fn admit(&self, action: &'static Action, wait: Option<Wait>, now: Timestamp) -> Admission {
        let Some(limited) = self.actions.get(action.name) else { return Admission::Now(None) };
        // Asking less often the longer it has waited keeps a long queue's polls to a few for each attempt that runs.
        let poll = || {
            let waited = wait.map_or(Duration::ZERO, |wait| wait.since.until(now));
            let pause = (waited / 4).clamp(SHORTEST_POLL, LONGEST_POLL).mul_f64(0.5 + self.random.fraction());
            Admission::Later { pause, start: None }
        };
        let mut slot = None;
        let admission = match self.try_admit(action, limited, wait.and_then(|wait| wait.start), &mut slot).await {
            Ok(Some(Admission::Now(_))) => return Admission::Now(slot),
            Ok(later) => later.unwrap_or_else(poll),
            Err(error) => {
                tracing::debug!(machine = &*self.machine, action = action.name, %error, "could not ask for a turn");
                poll()
            }
        };
        self.release(slot).await;
        admission
    }

    /// `None` if there is no telling when its turn will come.
    async fn try_admit(
        &self,
        action: &'static Action,
        limited: &Limited,
        mut reserved: Option<Timestamp>,
        slot: &mut Option<Slot>,
    ) -> Result<Option<Admission>, StoreError> {
        let mut ahead = Duration::ZERO;
        for _ in 0..MAX_MISSES {
            let mut turn = None;
            if let Some(rate) = action.rate {
                let (start, reading) = match reserved.take() {
                    Some(start) => (start, self.read_clock(action).await?),
                    None => limited.starts.ask(|count| self.reserve(action, rate, count, ahead)).await?,
                };
                if !self.is_prompt(reading, rate) {
                    reserved = Some(start);
                    continue;
                }
                let (left, lead) = (self.now(reading).until(start), self.lead());
                if left > lead {
                    return Ok(Some(Admission::Later { pause: left - lead, start: Some(start) }));
                }
                turn = Some((rate, start, reading));
            }
            if let Some(limit) = action.concurrency.filter(|_| slot.is_none()) {
                *slot = limited.slots.ask(|count| self.take_slots(action.name, limited, limit, count)).await?;
                if slot.is_none() {
                    return Ok(None);
                }
            }
            let Some((rate, start, reading)) = turn else { return Ok(Some(Admission::Now(None))) };
            let left = self.now(reading).until(start);
            if !left.is_zero() {
                self.time.sleep(left).await;
            }
            if start.until(self.now(reading)) <= margin(rate) {
                return Ok(Some(Admission::Now(None)));
            }
            // If reserving takes longer than the margin, only a start that lies ahead can be kept.
            ahead = (ahead.max(reading.now.until(self.now(reading))) * 2).min(self.lead());
        }
        Ok(None)
    }

    /// How long before its start an attempt is taken up. On a slow store, that takes longer.
    fn lead(&self) -> Duration {
        let (least, round_trip) = (self.time.lead(), locked(&self.round_trip).unwrap_or_default());
        (round_trip * ROUND_TRIPS_TO_TAKE_UP).clamp(least, least * MAX_LEAD_STRETCH)
    }

    /// Whether a reading of the clock is about as exact as the way to the store allows.
    fn is_prompt(&self, reading: Reading, rate: Rate) -> bool {
        let mut usual = locked(&self.round_trip);
        let is_prompt = usual.is_none_or(|usual| reading.took <= usual * 2 + margin(rate));
        // It follows a store that has become slower, but not one answer that has stalled.
        *usual = Some(usual.map_or(reading.took, |usual| reading.took.min(usual * 5 / 4 + Duration::from_millis(1))));
        is_prompt
    }

    fn now(&self, reading: Reading) -> Timestamp {
        self.time.now(reading.now, reading.at).into()
    }

    async fn read_clock(&self, action: &Action) -> Result<Reading, StoreError> {
        self.gateway.update_cell(&self.machine, &rate_cell(action), |_: &mut Starts, reading| reading).await
    }

    async fn reserve(
        &self,
        action: &Action,
        rate: Rate,
        count: usize,
        ahead: Duration,
    ) -> Result<Vec<(Timestamp, Reading)>, StoreError> {
        let window = rate.per.saturating_add(margin(rate) * 2);
        let spacing = i64::try_from(window.as_micros().div_ceil(u128::from(rate.count.max(1)))).unwrap_or(i64::MAX);
        let reserve = |starts: &mut Starts, reading: Reading| {
            starts.next = starts.next.max(reading.now.after(ahead).millis() * 1000);
            let take = |_| {
                let start = Timestamp::from_millis(starts.next.saturating_add(999) / 1000);
                starts.next = starts.next.saturating_add(spacing);
                (start, reading)
            };
            (0..count).map(take).collect()
        };
        self.gateway.update_cell(&self.machine, &rate_cell(action), reserve).await
    }

    async fn take_slots(
        &self,
        action: &'static str,
        limited: &Limited,
        limit: u32,
        count: usize,
    ) -> Result<Vec<Option<Slot>>, StoreError> {
        let wanted = u32::try_from(count).unwrap_or(u32::MAX);
        let granted =
            self.publish(action, limited, |taken| Some(limit.saturating_sub(taken).min(wanted)).filter(|&n| n > 0));
        let granted = granted.await?;
        limited.held.fetch_add(granted, Ordering::Relaxed);
        Ok((0..wanted).map(|place| (place < granted).then(|| Slot { action, held: limited.held.clone() })).collect())
    }

    /// Writes how many slots this engine holds, with as many `more` as that gives when it is told how many are taken in
    /// all. If it gives `None`, nothing is written. Since this writes a total, a lost answer does no lasting harm.
    async fn publish(
        &self,
        action: &str,
        limited: &Limited,
        more: impl Fn(u32) -> Option<u32>,
    ) -> Result<u32, StoreError> {
        let change = |cell: &mut Slots, Reading { now, .. }| {
            let is_other = |holder: &Holder| holder.engine != limited.engine && holder.until > now;
            let held = limited.held.load(Ordering::Relaxed);
            let others = cell.holders.iter().filter(|holder| is_other(holder));
            let more = more(others.fold(held, |taken, holder| taken.saturating_add(holder.slots)))?;
            cell.holders.retain(is_other);
            let own = Holder { engine: limited.engine, slots: held + more, until: now.after(self.lease) };
            cell.holders.extend((own.slots > 0).then_some(own));
            limited.is_listed.store(true, Ordering::Relaxed);
            Some((own.slots, more))
        };
        let written = self.gateway.update_cell(&self.machine, &format!("concurrency:{action}"), change).await?;
        if let Some((0, _)) = written {
            limited.is_listed.store(false, Ordering::Relaxed);
        }
        Ok(written.map_or(0, |(_, more)| more))
    }

    pub async fn release(&self, slot: Option<Slot>) {
        let Some(action) = slot.map(|slot| slot.action) else { return };
        self.renew(action).await;
    }

    async fn renew(&self, action: &str) {
        let Some(limited) = self.actions.get(action) else { return };
        let _turn = limited.slots.turn.lock().await;
        if limited.is_listed.load(Ordering::Relaxed)
            && let Err(error) = self.publish(action, limited, |_| Some(0)).await
        {
            tracing::warn!(machine = &*self.machine, action, %error, "could not renew or free slots");
        }
    }

    pub async fn keep_renewing(self: Arc<Self>) {
        while !self.actions.is_empty() {
            tokio::time::sleep(self.lease / 4).await;
            futures_util::future::join_all(self.actions.keys().map(|action| self.renew(action))).await;
        }
    }
}

fn rate_cell(action: &Action) -> String {
    format!("rate:{}", action.name)
}

/// How late an attempt may be for its start. Its request gets as long again to reach the service.
fn margin(rate: Rate) -> Duration {
    (rate.per / 32).clamp(Duration::from_millis(4), Duration::from_secs(5))
}

/// Those who want something of one cell. Whoever has the turn asks for all who wait, in one write.
struct Askers<T> {
    turn: tokio::sync::Mutex<()>,
    waiting: Mutex<Vec<oneshot::Sender<T>>>,
}

impl<T> Default for Askers<T> {
    fn default() -> Self {
        Self { turn: tokio::sync::Mutex::default(), waiting: Mutex::default() }
    }
}

impl<T> Askers<T> {
    /// `serve` gives an answer for each of so many askers.
    async fn ask<F>(&self, serve: impl FnOnce(usize) -> F) -> Result<T, StoreError>
    where
        F: Future<Output = Result<Vec<T>, StoreError>>,
    {
        let (sender, mut answer) = oneshot::channel();
        locked(&self.waiting).push(sender);
        let failed = |_| StoreError::new(StoreErrorKind::Unavailable, "the request that was made for it failed");
        let _turn = tokio::select! {
            biased;
            answer = &mut answer => return answer.map_err(failed),
            turn = self.turn.lock() => turn,
        };
        let waiting = std::mem::take(&mut *locked(&self.waiting));
        if !waiting.is_empty() {
            let answers = serve(waiting.len()).await?;
            // An asker that has gone no longer wants its answer.
            waiting.into_iter().zip(answers).for_each(|(asker, answer)| drop(asker.send(answer)));
        }
        answer.await.map_err(failed)
    }
}
