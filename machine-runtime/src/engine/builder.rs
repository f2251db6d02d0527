//! Setting an engine up.

use std::sync::Arc;
use std::time::Duration;

use super::admin::Admin;
use super::chain::Bridge;
use super::check::Checker;
use super::feed::Handler;
use super::gateway::Gateway;
use super::handle::Engine;
use super::lock::{Lock, MemoryLock};
use super::needs;
use super::parts::{Dependencies, Parts};
use super::program::{ActionFn, ActionTable, Actions, Typed};
use super::settings::Settings;
use super::time::{RealTime, Time};
use super::traces::{Propagator, Tracer};
use super::versions::{StartError, Versions};
use crate::graph::Graph;
use crate::store::Store;
use crate::{ActionResult, Change, Listener, Machine};

/// Sets up an [`Engine`]. A durable machine's `engine` function returns one.
#[must_use = "an engine does nothing until `start`"]
pub struct Builder<M: Machine> {
    pub(crate) graph: &'static Graph,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) actions: Box<dyn Actions<M>>,
    pub(crate) time: Arc<dyn Time>,
    pub(crate) bridge: Option<Bridge>,
    settings: Settings,
    tracer: Tracer,
    handlers: Vec<(String, Handler)>,
    listeners: Vec<Box<dyn Listener<M>>>,
    lock: Arc<dyn Lock>,
}

/// What a generated `engine` function calls.
pub fn builder<M: Machine, A: Send + Sync + 'static>(
    store: impl Store,
    actions: A,
    table: &[(&'static str, ActionFn<M, A>)],
) -> Builder<M> {
    Builder::new(M::GRAPH, Arc::new(store), Box::new(ActionTable::new(actions, table)))
}

impl<M: Machine> Builder<M> {
    pub(crate) fn new(graph: &'static Graph, store: Arc<dyn Store>, actions: Box<dyn Actions<M>>) -> Self {
        Self {
            graph,
            store,
            actions,
            time: Arc::new(RealTime),
            bridge: None,
            settings: Settings::default(),
            tracer: Tracer::default(),
            handlers: Vec::new(),
            listeners: Vec::new(),
            lock: Arc::new(MemoryLock::default()),
        }
    }

    fn set(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// Adds a listener. Listeners are told in the order that they were added.
    pub fn listener(mut self, listener: impl Listener<M>) -> Self {
        self.listeners.push(Box::new(listener));
        self
    }

    /// Adds a feed: a listener that loses nothing, whichever process makes a change and through any crash.
    ///
    /// Each creation, arrival, parking, dropped letter, operator's change and purge reaches `handler` at least once,
    /// and in order for each instance. One that fails is tried again, and holds up only its own instance's changes.
    /// The engines that have a feed share its work.
    ///
    /// An instance is marked with the feed by the first commit that such an engine makes to it. So give the feed to
    /// every engine that creates instances, or name it there with [`feed_elsewhere`](Self::feed_elsewhere).
    pub fn feed<F>(
        mut self,
        name: &str,
        handler: impl Fn(Change<M::State, M::Context>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = ActionResult> + Send + 'static,
    {
        let erased: Handler = Box::new(move |change| match change.typed() {
            Ok(change) => Box::pin(handler(change)),
            Err(error) => Box::pin(std::future::ready(Err(error.to_string().into()))),
        });
        self.handlers.push((name.to_owned(), erased));
        self.feed_elsewhere(name)
    }

    /// Marks instances with a [feed](Self::feed) whose handler runs in another process.
    pub fn feed_elsewhere(self, name: &str) -> Self {
        self.set(|settings| settings.feeds.push(name.to_owned()))
    }

    /// Ends a feed: takes its mark off each instance that this engine commits to, and throws its changes away.
    pub fn drop_feed(mut self, name: &str) -> Self {
        self.handlers.push((name.to_owned(), Box::new(|_| Box::pin(std::future::ready(Ok(()))))));
        self.set(|settings| settings.dropped_feeds.push(name.to_owned()))
    }

    /// Takes every instance out of an index that the table no longer has. Without this, such instances are left to
    /// programs that have it.
    pub fn drop_index(self, name: &str) -> Self {
        self.set(|settings| settings.dropped_indexes.push(name.to_owned()))
    }

    /// Continues each call's trace through the mail, timers, children and recovery that follow from it.
    pub fn traces(self, propagator: impl Propagator) -> Self {
        Self { tracer: Tracer(Some(Arc::new(propagator))), ..self }
    }

    /// Serves callers, and leaves timers, mail and recovery to other engines, as a web process may want to.
    ///
    /// A call still runs the actions of its own chain. Where other work is due first, it gets
    /// [`Error::Conflict`](crate::Error::Conflict), or with `.wait(..)` waits for another engine to do that.
    pub fn client_only(self) -> Self {
        self.set(|settings| settings.client_only = true)
    }

    /// How long a letter of [`Engine::send_by`] waits for an instance to take its value; seven days by default.
    pub fn early_mail_lifetime(self, lifetime: Duration) -> Self {
        self.set(|settings| settings.early_mail_lifetime = lifetime)
    }

    /// Takes this lock on instances, in place of one that holds within the process.
    pub fn lock(self, lock: impl Lock) -> Self {
        Self { lock: Arc::new(lock), ..self }
    }

    /// How long after this engine dies another takes over its actions; 10 s by default. A live engine renews its
    /// leases, so an action may run for longer.
    pub fn lease(self, lease: Duration) -> Self {
        self.set(|settings| settings.lease = lease)
    }

    /// How long an attempt that has been [interrupted](crate::Step::cancelled) may run on before it is dropped, and is in
    /// doubt; 2 s by default.
    pub fn interrupt_grace(self, grace: Duration) -> Self {
        self.set(|settings| settings.interrupt_grace = grace)
    }

    /// How often to look for mail and work that other processes left; 250 ms by default. Timers do not wait for it.
    pub fn poll_interval(self, interval: Duration) -> Self {
        self.set(|settings| settings.poll_interval = interval)
    }

    /// How long a call on the store may take, and how long one whose answer was lost is repeated; 10 s by default.
    pub fn store_timeout(self, timeout: Duration) -> Self {
        self.set(|settings| settings.store_timeout = timeout)
    }

    /// The most bytes of JSON in a context, an event or a reply; 1 MiB by default.
    pub fn max_bytes(self, bytes: usize) -> Self {
        self.set(|settings| settings.max_bytes = bytes)
    }

    /// The most letters that may wait for one instance; 1,000 by default. As many again may be deferred, so that they
    /// do not keep out the event that would release them.
    pub fn inbox_capacity(self, letters: u32) -> Self {
        self.set(|settings| settings.inbox_capacity = letters)
    }

    /// The most transitions in one chain before the instance is parked; 1,000 by default.
    pub fn step_limit(self, steps: u32) -> Self {
        self.set(|settings| settings.step_limit = steps)
    }

    /// The most calls served at once, and apart from them the most `send`s; 1,024 by default. Further callers wait
    /// their turn, holding no lock or lease.
    pub fn max_calls(self, calls: usize) -> Self {
        self.set(|settings| settings.max_calls = calls)
    }

    /// The most instances served at once for timers, mail and recovery, beside the [slow](Self::max_slow) ones; 64 by
    /// default.
    pub fn max_background(self, instances: usize) -> Self {
        self.set(|settings| settings.max_background = Some(instances))
    }

    /// How many instances may go on in the background without counting against
    /// [`max_background`](Self::max_background), once their work has taken 250 ms. This keeps long actions from holding
    /// up the timers and mail of other instances.
    ///
    /// The default is 4,096, or none if `max_background` is set, which is then the limit on everything.
    pub fn max_slow(self, instances: usize) -> Self {
        self.set(|settings| settings.max_slow = Some(instances))
    }

    /// Uses up a letter whose row fails in any way, as release 0.1.0 did. By default only a permanent failure does
    /// that, and after any other the instance parks and keeps the letter for a `retry`.
    pub fn drop_failed_mail(self, drop: bool) -> Self {
        self.set(|settings| settings.drop_failed_mail = drop)
    }

    /// Stores this version as a draft, which new instances take only when asked to, until it is published.
    pub fn draft(self, version: u32) -> Self {
        self.set(|settings| settings.drafts.push(version))
    }

    /// For development: overwrites a published version that differs from the table, in place of refusing to start.
    /// Instances that no longer fit are parked or refuse their events.
    pub fn replace_definitions(self, replace: bool) -> Self {
        self.set(|settings| settings.replace_definitions = replace)
    }

    /// Makes the engine's tokens and jitter repeatable. Two engines on a store must never share a seed.
    #[cfg(feature = "testing")]
    #[doc(hidden)]
    pub fn seed(self, seed: u64) -> Self {
        self.set(|settings| settings.seed = Some(seed))
    }

    /// Publishes the table's versions, and starts serving timers, mail and work that dead engines left.
    ///
    /// It must be called within a tokio runtime that has its time driver.
    ///
    /// # Errors
    /// If a setting is out of range, the store fails or lacks what the table needs, or the table does not agree with what the store has.
    pub async fn start(self) -> Result<Engine<M>, StartError> {
        let parts = self.assemble().await?;
        parts.run_in_background();
        Ok(Engine::new(parts))
    }

    /// Finds out, before a deployment, whether this program can take over the store. It runs no action, writes
    /// nothing, and may be used beside running engines. Returns the number of unfinished instances.
    ///
    /// It compares the table with the published versions as [`start`](Self::start) does. Then it reads each unfinished
    /// instance with this program's types: its context, its waiting mail, and the stored arguments of its actions.
    ///
    /// # Errors
    /// Those of `start`, and [`StartError::Unreadable`].
    pub async fn check(self) -> Result<u64, StartError> {
        let Self { graph, store, actions, settings, listeners, .. } = self;
        store.abilities().require(needs::of(graph, &settings)?)?;
        let admin = Admin::through(Gateway::new(store, settings.store_timeout), graph.name);
        Versions::check(graph, &admin, &settings).await?;
        let versions: Vec<_> = graph.versions().map(|graph| graph.version).collect();
        Checker { admin: &admin, program: &Typed { actions, listeners }, versions: &versions }.check_all().await
    }

    /// An engine that serves callers, and does not yet look for what is due.
    pub(crate) async fn assemble(self) -> Result<Parts, StartError> {
        let Self { graph, store, actions, time, bridge, settings, tracer, handlers, listeners, lock } = self;
        let program = Box::new(Typed { actions, listeners });
        Parts::assemble(graph, Dependencies { store, lock, time, program, bridge, tracer, handlers }, settings).await
    }
}

impl<M: Machine> std::fmt::Debug for Builder<M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Builder")
            .field("machine", &self.graph.name)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
