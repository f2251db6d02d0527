//! Testing durable machines with no database, no waiting and no luck.
//!
//! A [`TestKit`] runs the real engine on a [`MemoryStore`] whose clock stands still. Timers, mail and retries wait
//! until the test says [`advance`](TestKit::advance) or [`run_until_idle`](TestKit::run_until_idle). To start in any
//! state, use [`Engine::adopt`]. To test one action alone, use [`Step::for_test`](crate::Step::for_test).

mod crash;
mod faults;
mod gate;
mod graph;
mod step;

use std::any::Any;
use std::future::ready;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crash::{CrashPoints, CrashingStore, RepeatingClient};
pub use faults::{Fault, Scope};
use faults::{FaultyActions, Script};
pub use gate::Gate;

use crate::engine::feed::Feed;
use crate::engine::indexing::Indexing;
use crate::engine::scheduler::Scheduler;
use crate::engine::settings::SHORT_BACKOFF;
use crate::engine::time::Time;
use crate::store::Timestamp;
use crate::sync::locked;
use crate::{Builder, Clock, Engine, Machine, MemoryStore, StartError};

/// Instances that mail each other for ever should fail a test, not hang it.
const MAX_ROUNDS: usize = 100_000;
/// An action that has run for this long beside the test is taken to be waiting for it.
const STUCK_AFTER: Duration = Duration::from_millis(100);

/// A store, a clock and the engines of one test. It needs the feature `testing`.
///
/// [Testing your flows](crate::manual::testing) shows how to fail actions and crash the engine.
///
/// ```
/// use std::time::Duration;
/// use machine_runtime::{state_machine, testing::TestKit};
///
/// state_machine! {
///     durable machine Trial { initial: Free, terminal: [Lapsed] }
///     transitions { Free + after(30d) => Lapsed }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let kit = TestKit::new();
/// let trials = kit.start(|store| Trial::engine(store, ())).await?;
/// trials.create("t", ()).await?;
/// kit.advance(Duration::from_secs(30 * 86_400)).await;
/// assert_eq!(trials.get("t").await?.state, TrialState::Lapsed);
/// # Ok(()) }
/// ```
pub struct TestKit {
    store: MemoryStore,
    crash_points: Arc<CrashPoints>,
    script: Arc<Mutex<Script>>,
    engines: Mutex<Vec<Running>>,
    /// The visits that have been left to wait at a gate.
    held_visits: Mutex<Vec<Visit>>,
}

struct Visit {
    machine: &'static str,
    id: String,
    task: JoinHandle<()>,
}

#[derive(Clone)]
struct Running {
    machine: &'static str,
    scheduler: Arc<Scheduler>,
    feeds: Vec<Arc<Feed>>,
    indexing: Option<Arc<Indexing>>,
    /// An engine stops when its last clone is dropped, and a test may keep none.
    _engine: Arc<dyn Any + Send + Sync>,
}

impl TestKit {
    /// An empty store, whose clock shows the present and stands still.
    #[must_use]
    pub fn new() -> Self {
        Self::starting_at(SystemTime::now())
    }

    /// An empty store, whose clock shows `time` and stands still.
    #[must_use]
    pub fn starting_at(time: SystemTime) -> Self {
        Self::crashing_at(time, None)
    }

    fn crashing_at(time: SystemTime, crash_at: Option<u64>) -> Self {
        Self {
            store: MemoryStore::with_clock(Clock::stopped_at(Timestamp::from(time).into())),
            crash_points: Arc::new(CrashPoints::new(crash_at)),
            script: Arc::default(),
            engines: Mutex::default(),
            held_visits: Mutex::default(),
        }
    }

    /// Starts the engine that `engine` sets up on the kit's store, as in `|store| Order::engine(store, shop)`.
    ///
    /// Start several for machines that mail each other, or for one program that follows another.
    ///
    /// # Errors
    /// Those of [`Builder::start`].
    pub async fn start<M: Machine>(
        &self,
        engine: impl FnOnce(MemoryStore) -> Builder<M>,
    ) -> Result<Engine<M>, StartError> {
        let mut builder = engine(self.store.clone());
        locked(&self.script).learn(builder.graph);
        let machine = builder.graph.name;
        builder.actions = Box::new(FaultyActions { machine, actions: builder.actions, script: self.script.clone() });
        let store = CrashingStore { inner: builder.store, points: self.crash_points.clone() };
        (builder.store, builder.bridge) = (Arc::new(store.clone()), Some(store.bridge()));
        builder.time = Arc::new(StoppedTime(self.store.clock().clone()));
        let mut parts = builder.assemble().await?;
        if self.crash_points.has_crash() {
            parts.server = Arc::new(RepeatingClient::new(parts.server.clone(), self.store.clone()));
        }
        // Nothing runs in the background: the kit has these do what is due when the test says so.
        let (scheduler, feeds, indexing) = (parts.scheduler.clone(), parts.feeds.clone(), parts.indexing.clone());
        let engine = Engine::new(parts);
        locked(&self.engines).push(Running { machine, scheduler, feeds, indexing, _engine: Arc::new(engine.clone()) });
        Ok(engine)
    }

    /// The time by the kit's clock. A backoff that `fire` would sleep through moves it, and takes no real time.
    #[must_use]
    pub fn now(&self) -> SystemTime {
        self.store.clock().now()
    }

    /// Delivers mail and feeds, fills indexes in, and does whatever else is due, until nothing is. The clock is not
    /// moved to reach a timer. An action that is [held](Self::hold) stays in flight.
    ///
    /// # Panics
    /// If the instances keep each other busy for 100,000 rounds.
    pub async fn run_until_idle(&self) {
        self.settle().await;
    }

    /// Moves the clock, and stops at each timer and retry on the way to run until idle.
    ///
    /// # Panics
    /// As [`run_until_idle`](Self::run_until_idle) does.
    pub async fn advance(&self, by: Duration) {
        let (clock, end) = (self.store.clock(), Timestamp::from(self.now()).after(by));
        loop {
            let next = self.settle().await.map_or(end, |next| next.min(end));
            let now = Timestamp::from(clock.now());
            if now >= end {
                return;
            }
            clock.advance(now.until(next));
        }
    }

    /// Says when the next thing is due.
    async fn settle(&self) -> Option<Timestamp> {
        let engines = locked(&self.engines).clone();
        for _ in 0..MAX_ROUNDS {
            if let Some(mishap) = locked(&self.crash_points.mishap).take() {
                panic!("{mishap}");
            }
            // An instance that cannot be filled in is tried each round, so this does not count as work.
            for indexing in engines.iter().filter_map(|engine| engine.indexing.as_ref()) {
                drop(indexing.catch_up().await);
            }
            let (before, mut next, mut has_fed) = (self.points(), None, false);
            for engine in &engines {
                next = self.ring_doorbells(engine).await.into_iter().chain(next).min();
            }
            let held = std::mem::take(&mut *locked(&self.held_visits));
            for visit in held {
                self.follow(visit).await;
            }
            for engine in &engines {
                next = self.serve_due(engine).await.into_iter().chain(next).min();
                for feed in &engine.feeds {
                    has_fed |= feed.drain().await;
                }
            }
            if self.points() == before && !has_fed {
                return next;
            }
        }
        panic!("the instances are not idle after {MAX_ROUNDS} rounds of mail and timers");
    }

    /// Visits each instance that is due, by id, and says when the next will be.
    async fn serve_due(&self, Running { machine, scheduler, .. }: &Running) -> Option<Timestamp> {
        let mut ids = scheduler.due(usize::MAX).await.ok()?.ids;
        ids.sort();
        for id in ids {
            if locked(&self.held_visits).iter().any(|held| held.machine == *machine && held.id == id) {
                continue;
            }
            let (scheduler, visited) = (scheduler.clone(), id.clone());
            let visit = Box::pin(async move { _ = scheduler.visit(&visited, SHORT_BACKOFF).await });
            let has_gates = locked(&self.script).has_gates();
            if has_gates { self.follow(Visit { machine, id, task: tokio::spawn(visit) }).await } else { visit.await }
        }
        scheduler.due(1).await.ok()?.next
    }

    /// Has each task that is running the actions of regions, or ones that can be interrupted, serve its instance's
    /// timers and mail. Says when one of them next has something to do.
    async fn ring_doorbells(&self, Running { machine, scheduler, .. }: &Running) -> Option<Timestamp> {
        let mut next = None;
        for (id, ring, mut idle) in scheduler.doorbells().ring_all() {
            let mut held = locked(&self.script).held.subscribe();
            while let Ok(Some(seen)) = idle.wait_for(|idle| idle.is_some_and(|it| it.rings >= ring)).await.map(|it| *it)
            {
                let all_at_gates = held.wait_for(|held| {
                    let own =
                        held.iter().filter(|(of, held, latch)| of == machine && **held == *id && !latch.is_released());
                    own.count() >= seen.attempts
                });
                tokio::select! {
                    biased;
                    _ = idle.changed() => continue,
                    () = all_at_gates.map(drop) => {}
                    () = tokio::time::sleep(STUCK_AFTER) => {}
                }
                next = seen.until.into_iter().chain(next).min();
                break;
            }
        }
        next
    }

    /// Waits until the visit has ended or is held at a gate.
    async fn follow(&self, mut visit: Visit) {
        let mut held = locked(&self.script).held.subscribe();
        let is_held = held.wait_for(|held| {
            held.iter().any(|(machine, id, latch)| *machine == visit.machine && *id == visit.id && !latch.is_released())
        });
        tokio::select! {
            biased;
            _ = &mut visit.task => {}
            () = is_held.map(drop) => locked(&self.held_visits).push(visit),
        }
    }

    fn points(&self) -> u64 {
        self.crash_points.passed()
    }

    /// Fails every attempt at this action or undo, until [`mend`](Self::mend).
    ///
    /// # Panics
    /// If no machine that the kit has started has the action.
    #[track_caller]
    pub fn fail(&self, action: &str, fault: Fault) {
        self.fail_next(action, fault, u32::MAX);
    }

    /// Fails this many attempts at the action or undo, and lets those after them run.
    ///
    /// # Panics
    /// If no machine that the kit has started has the action.
    #[track_caller]
    pub fn fail_next(&self, action: &str, fault: Fault, attempts: u32) {
        self.all().fail_next(action, fault, attempts);
    }

    /// Lets the action run again.
    ///
    /// # Panics
    /// If no machine that the kit has started has the action.
    #[track_caller]
    pub fn mend(&self, action: &str) {
        self.fail_next(action, Fault::Error, 0);
    }

    /// The action or undo of each attempt since the last call, in order. Those that were made to fail are among them.
    pub fn take_attempts(&self) -> Vec<&'static str> {
        self.all().take_attempts()
    }

    /// Holds each attempt at this action or undo in flight, until the gate is released. Meanwhile the test can read the
    /// instance, send it mail or move the clock.
    ///
    /// # Panics
    /// If no machine that the kit has started has the action.
    #[track_caller]
    pub fn hold(&self, action: &str) -> Gate {
        self.all().hold(action)
    }

    /// Faults, gates and attempts for one id alone, as in `kit.instance("o-1").fail("charge", Fault::Error)`.
    pub fn instance<'a>(&'a self, id: &'a str) -> Scope<'a> {
        Scope { script: &self.script, id: Some(id) }
    }

    fn all(&self) -> Scope<'_> {
        Scope { script: &self.script, id: None }
    }

    /// Runs the scenario once undisturbed, then once for a crash just before, and just after, each of its commits.
    /// Returns the number of crashes.
    ///
    /// Each run has a new kit. After the crash the engine takes over its own work, so an action may run twice, and the
    /// call that was cut off is repeated under its key, so it may be answered as a duplicate. The scenario makes its
    /// own services, and asserts what must hold of them regardless.
    ///
    /// # Panics
    /// If the scenario does, after saying on stderr where the crash was. Also if it commits nothing.
    pub async fn crash_at_each_commit(scenario: impl AsyncFn(&Self)) -> u64 {
        Self::crash_at_each_commit_from(SystemTime::now(), scenario).await
    }

    /// As [`crash_at_each_commit`](Self::crash_at_each_commit), with each kit's clock starting at `time`.
    ///
    /// # Panics
    /// As that does.
    pub async fn crash_at_each_commit_from(time: SystemTime, scenario: impl AsyncFn(&Self)) -> u64 {
        let undisturbed = Self::starting_at(time);
        scenario(&undisturbed).await;
        let points = undisturbed.points();
        assert!(points > 0, "the scenario made no commit on an engine that the kit started");
        for point in 0..points {
            let kit = Self::crashing_at(time, Some(point));
            if let Err(panic) = AssertUnwindSafe(scenario(&kit)).catch_unwind().await {
                let side = if point % 2 == 0 { "before" } else { "after" };
                eprintln!("the scenario fails with a crash just {side} commit {} of {}", point / 2 + 1, points / 2);
                resume_unwind(panic);
            }
        }
        points
    }
}

/// Time that passes only when the engine would have waited for it.
struct StoppedTime(Clock);

impl Time for StoppedTime {
    fn sleep(&self, pause: Duration) -> BoxFuture<'_, ()> {
        self.0.advance(pause);
        Box::pin(ready(()))
    }

    fn now(&self, _: Timestamp, _: Instant) -> SystemTime {
        self.0.now()
    }

    fn lead(&self) -> Duration {
        Duration::ZERO
    }
}

impl Default for TestKit {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for TestKit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TestKit").field("now", &self.now()).finish_non_exhaustive()
    }
}
