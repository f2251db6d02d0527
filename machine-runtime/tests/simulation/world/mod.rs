//! Everything around the engines: their store, locks, service and clients, all run by one seed in virtual time.

mod clients;
mod lock;
mod nodes;
mod scenario;
mod service;
mod store;
mod weather;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use machine_runtime::lock::MemoryLock;
use machine_runtime::store::{InstanceKey, Listing, Stamp, Timestamp};
use machine_runtime::{Clock, MemoryStore};
use tokio::time::Instant;

pub use scenario::simulate;

use crate::trace::{Fact, Fault, Id, Place, Settings, Trace, What};
use crate::trip::IDS;
use weather::Weather;

#[derive(Clone)]
struct World(Arc<Mutex<State>>);

struct State {
    rng: Rng,
    weather: Weather,
    trace: Trace,
    began: Instant,
    store: MemoryStore,
    /// How many of `IDS` are in use.
    ids: usize,
    /// The longest that a message takes when nothing is wrong, in milliseconds.
    latency: u64,
    outage_ends: Instant,
    shared_lock: Option<MemoryLock>,
    nodes: Vec<nodes::Process>,
    /// The token that each task last asked for a lock with.
    holders: HashMap<tokio::task::Id, u64>,
    /// What the store holds, so that clients can mostly ask for what makes sense.
    records: [Option<(Stamp, Listing)>; IDS.len()],
    /// The incarnations whose first write may yet arrive again.
    unacknowledged_births: BTreeSet<u64>,
    /// How many more runs of `reserve` will kill their engine.
    poison: u32,
    /// Calls, late writes and restarts that have yet to end.
    errands: Vec<tokio::task::JoinHandle<()>>,
    /// Each commit on its way holds a clone.
    commits: Arc<()>,
    messages: u32,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let is_crowded = rng.u32(..8) == 0;
        let settings = Settings {
            lease: Duration::from_millis(rng.u64(400..1200)),
            store_timeout: Duration::from_millis(rng.u64(300..2500)),
            max_background: rng.usize(1..=2),
            max_slow: if is_crowded || rng.bool() { IDS.len() } else { 0 },
            longest_poll: Duration::from_millis(rng.u64(500..1000)),
        };
        Self(Arc::new(Mutex::new(State {
            weather: if is_crowded { Weather::crowded(&mut rng) } else { Weather::new(&mut rng) },
            trace: Trace { settings, facts: Vec::with_capacity(128) },
            began: Instant::now(),
            store: MemoryStore::with_clock(Clock::starting_at(UNIX_EPOCH + Duration::from_secs(1000))),
            ids: if is_crowded { IDS.len() } else { [1, 1, 2, 3][rng.usize(..4)] },
            latency: if is_crowded { 20 } else { [0, 2, 20][rng.usize(..3)] },
            outage_ends: Instant::now(),
            shared_lock: (rng.u32(..3) == 0).then(MemoryLock::default),
            nodes: Vec::new(),
            holders: HashMap::new(),
            records: Default::default(),
            unacknowledged_births: BTreeSet::new(),
            poison: if rng.u32(..150) == 0 { 21 } else { 0 },
            errands: Vec::new(),
            commits: Arc::default(),
            messages: 0,
            rng,
        })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("the simulator does not panic")
    }

    fn record(&self, what: What) -> Place {
        self.state().record(what)
    }

    /// Whether the fault happens now. If it does, it is recorded.
    fn suffers(&self, fault: Fault, chance: fn(&Weather) -> u32) -> bool {
        self.state().suffers(fault, chance)
    }

    /// A time that is as likely to be short as it is to outlast a lease or the store's timeout.
    fn long_while(&self) -> Duration {
        self.state().long_while()
    }

    fn run_errand(&self, errand: impl Future<Output = ()> + Send + 'static) {
        let errand = tokio::spawn(errand);
        self.state().errands.push(errand);
    }
}

impl State {
    fn record(&mut self, what: What) -> Place {
        let clock = Timestamp::from(self.store.clock().now()).millis();
        self.trace.facts.push(Fact { elapsed: self.began.elapsed(), clock, what });
        self.trace.facts.len() - 1
    }

    fn happens(&mut self, chance: fn(&Weather) -> u32) -> bool {
        self.rng.u32(..1000) < chance(&self.weather)
    }

    fn suffers(&mut self, fault: Fault, chance: fn(&Weather) -> u32) -> bool {
        let happens = self.happens(chance);
        if happens {
            self.record(What::Injected(fault));
        }
        happens
    }

    fn long_while(&mut self) -> Duration {
        let most = [100, 1000, 3000][self.rng.usize(..3)];
        Duration::from_millis(self.rng.u64(1..most))
    }

    fn is_quiet(&mut self) -> bool {
        self.errands.retain(|errand| !errand.is_finished());
        let is_working = |node: &nodes::Process| node.engine.is_some() && node.holds > 0;
        self.errands.is_empty() && Arc::strong_count(&self.commits) == 1 && !self.nodes.iter().any(is_working)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }
}

fn id_named(name: &str) -> Id {
    IDS.iter().position(|id| *id == name).expect("one of the ids")
}

fn id_of(instance: &InstanceKey) -> Id {
    id_named(&instance.id)
}

/// Unwinds without the panic hook, which is left to catch the panics that nobody meant.
fn panic_on_purpose() -> ! {
    std::panic::resume_unwind(Box::new("on purpose"))
}
