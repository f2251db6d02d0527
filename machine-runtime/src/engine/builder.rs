//! An engine's settings.

use std::sync::Arc;
use std::time::Duration;

use super::core::Core;
use super::program::{Actions, Typed};
use super::{Engine, Rig, StartError};
use crate::admin::{Admin, DEFAULT_INBOX_CAPACITY};
use crate::gateway::{DEFAULT_STORE_TIMEOUT, Gateway};
use crate::input::DEFAULT_MAX_BYTES;
use crate::lock::{Lock, MemoryLock};
use crate::store::Store;
use crate::sync::Dice;
use crate::{Listener, Machine};

/// Sets up an [`Engine`]. A durable machine's `engine` function returns one.
#[must_use = "an engine does nothing until `start`"]
pub struct Builder<M: Machine> {
    store: Arc<dyn Store>,
    pub(crate) actions: Box<dyn Actions<M>>,
    pub(crate) settings: Settings,
    listeners: Vec<Box<dyn Listener<M>>>,
    lock: Arc<dyn Lock>,
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub lease: Duration,
    pub poll_interval: Duration,
    pub store_timeout: Duration,
    /// A backoff up to this long is slept through, with the lease held and the caller waiting.
    pub short_backoff: Duration,
    pub max_bytes: usize,
    pub inbox_capacity: u32,
    pub step_limit: u32,
    pub max_calls: usize,
    pub max_background: usize,
    pub drafts: Vec<u32>,
    pub replace_definitions: bool,
    pub seed: Option<u64>,
    pub rig: Option<Arc<Rig>>,
}

impl Settings {
    fn check(&self) -> Result<(), StartError> {
        const DAY: Duration = Duration::from_secs(86_400);
        let times =
            [("lease", self.lease), ("poll_interval", self.poll_interval), ("store_timeout", self.store_timeout)];
        let counts = [
            ("inbox_capacity", self.inbox_capacity as usize),
            ("step_limit", self.step_limit as usize),
            ("max_calls", self.max_calls),
            ("max_background", self.max_background),
        ];
        if let Some((name, time)) = times.iter().find(|(_, time)| !(Duration::from_millis(1)..=DAY).contains(time)) {
            return Err(StartError::Setting { problem: format!("`{name}` must be from 1 ms to a day, not {time:?}") });
        }
        if let Some((name, count)) = counts.iter().find(|(_, count)| !(1..=1_000_000).contains(count)) {
            return Err(StartError::Setting { problem: format!("`{name}` must be from 1 to a million, not {count}") });
        }
        Ok(())
    }
}

impl<M: Machine> Builder<M> {
    pub(super) fn new(store: Arc<dyn Store>, actions: Box<dyn Actions<M>>) -> Self {
        let settings = Settings {
            lease: Duration::from_secs(10),
            poll_interval: Duration::from_millis(250),
            store_timeout: DEFAULT_STORE_TIMEOUT,
            short_backoff: Duration::from_secs(2),
            max_bytes: DEFAULT_MAX_BYTES,
            inbox_capacity: DEFAULT_INBOX_CAPACITY,
            step_limit: 1000,
            max_calls: 1024,
            max_background: 64,
            drafts: Vec::new(),
            replace_definitions: false,
            seed: None,
            rig: None,
        };
        Self { store, actions, settings, listeners: Vec::new(), lock: Arc::new(MemoryLock::default()) }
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

    /// Takes this lock on instances, in place of one that holds within the process.
    pub fn lock(self, lock: impl Lock) -> Self {
        Self { lock: Arc::new(lock), ..self }
    }

    /// How long after this engine dies another takes over its actions; 10 s by default. A live engine renews its
    /// leases, so an action may run for longer.
    pub fn lease(self, lease: Duration) -> Self {
        self.set(|settings| settings.lease = lease)
    }

    /// How often to look for mail and work that other processes left; 250 ms by default. Timers do not wait for it.
    pub fn poll_interval(self, interval: Duration) -> Self {
        self.set(|settings| settings.poll_interval = interval)
    }

    /// How long a call on the store may take, and how long one whose answer was lost is repeated; 10 s by default.
    pub fn store_timeout(self, timeout: Duration) -> Self {
        self.set(|settings| settings.store_timeout = timeout)
    }

    /// The most bytes of JSON in a context or an event; 1 MiB by default.
    pub fn max_bytes(self, bytes: usize) -> Self {
        self.set(|settings| settings.max_bytes = bytes)
    }

    /// The most letters that may wait for one instance; 1,000 by default.
    pub fn inbox_capacity(self, letters: u32) -> Self {
        self.set(|settings| settings.inbox_capacity = letters)
    }

    /// The most transitions in one chain before the instance is parked; 1,000 by default.
    pub fn step_limit(self, steps: u32) -> Self {
        self.set(|settings| settings.step_limit = steps)
    }

    /// The most calls served at once; 1,024 by default. Further callers wait their turn, holding no lock or lease.
    pub fn max_calls(self, calls: usize) -> Self {
        self.set(|settings| settings.max_calls = calls)
    }

    /// The most instances served at once for timers, mail and recovery; 64 by default.
    pub fn max_background(self, instances: usize) -> Self {
        self.set(|settings| settings.max_background = instances)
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
    /// If a setting is out of range, the store fails, or the table does not agree with what the store has.
    pub async fn start(self) -> Result<Engine<M>, StartError> {
        let Self { store, actions, settings, listeners, lock } = self;
        settings.check()?;
        let admin = Admin {
            gateway: Gateway::new(store, settings.store_timeout),
            machine: M::GRAPH.name.into(),
            dice: Arc::new(Dice::new(settings.seed)),
            max_bytes: settings.max_bytes,
            inbox_capacity: settings.inbox_capacity,
            actor: None,
        };
        Core::start(M::GRAPH, Box::new(Typed { actions, listeners }), admin, lock, settings).await.map(Engine::new)
    }
}

impl<M: Machine> std::fmt::Debug for Builder<M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Builder")
            .field("machine", &M::GRAPH.name)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
