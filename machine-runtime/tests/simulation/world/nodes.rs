//! Starting, pausing, stopping and killing engines.

use std::sync::Arc;

use machine_runtime::{Builder, Engine, Machine};
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, sleep_until};

use super::World;
use super::lock::FaultyLock;
use super::service::{MAX_BYTES, Service};
use super::store::FaultyStore;
use crate::trace::{Fault, Node, Release, What};
use crate::trip::{Trip, old};

/// How many calls on the store one engine can have under way. The rest wait their turn.
const CONNECTIONS: usize = 8;

/// Callers use the new release. An engine of the old one serves timers, mail and abandoned work beside it.
#[derive(Clone)]
pub enum Program {
    Old(Engine<old::Trip>),
    New(Engine<Trip>),
}

pub struct Process {
    /// Absent while it starts, and once it stops taking calls.
    pub engine: Option<Program>,
    /// The calls that die with it.
    pub calls: Vec<AbortHandle>,
    /// How many instances it is working on, which it may be for a caller that has gone.
    pub holds: u32,
    dead: bool,
    pub paused_until: Instant,
}

impl Process {
    pub fn new_engine(&self) -> Option<Engine<Trip>> {
        if let Some(Program::New(engine)) = &self.engine { Some(engine.clone()) } else { None }
    }
}

impl World {
    pub async fn start_node(&self, release: Release) {
        let (node, inner) = {
            let mut state = self.state();
            let node = state.nodes.len();
            state.nodes.push(Process {
                engine: None,
                calls: Vec::new(),
                holds: 0,
                dead: false,
                paused_until: Instant::now(),
            });
            state.record(What::Started(node, release));
            (node, state.store.clone())
        };
        let store = FaultyStore { world: self.clone(), node, inner, pool: Arc::new(Semaphore::new(CONNECTIONS)) };
        let service = Service { world: self.clone(), node };
        let engine = match release {
            Release::Old => Program::Old(self.start(old::Trip::engine(store, service.clone()), service).await),
            Release::New => Program::New(self.start(Trip::engine(store, service.clone()), service).await),
        };
        self.state().nodes[node].engine = Some(engine);
    }

    async fn start<M: Machine>(&self, builder: Builder<M>, service: Service) -> Engine<M> {
        let builder = {
            let mut state = self.state();
            let (settings, inner) = (state.trace.settings, state.shared_lock.clone().unwrap_or_default());
            builder
                .lock(FaultyLock { world: self.clone(), node: service.node, inner })
                .listener(service)
                .seed(state.rng.u64(..))
                .lease(settings.lease)
                .store_timeout(settings.store_timeout)
                .max_background(settings.max_background)
                .max_slow(settings.max_slow)
                .poll_interval(settings.longest_poll.mul_f64(0.3 + 0.7 * state.rng.f64()))
                .max_calls(state.pick(&[1, 8, 8, 1000]))
                .inbox_capacity(state.pick(&[1, 3, 100]))
                .max_bytes(MAX_BYTES)
        };
        builder.start().await.expect("the definitions suffer no faults")
    }

    /// Any process that is up and `fits`.
    pub fn pick_node(&self, fits: fn(&Program) -> bool) -> Option<Node> {
        let mut state = self.state();
        let up: Vec<_> =
            (0..state.nodes.len()).filter(|&node| state.nodes[node].engine.as_ref().is_some_and(fits)).collect();
        (!up.is_empty()).then(|| state.pick(&up))
    }

    /// Kills the engine where it stands. Another starts a while later.
    pub fn crash(&self, node: Node, fault: Fault) {
        match self.retire(node, fault) {
            Some(Program::Old(engine)) => engine.crash(),
            Some(Program::New(engine)) => engine.crash(),
            None => return,
        }
        let mut state = self.state();
        state.nodes[node].dead = true;
        state.nodes[node].calls.iter().for_each(AbortHandle::abort);
    }

    pub fn shut_down(&self, node: Node) {
        match self.retire(node, Fault::Shutdown) {
            Some(Program::Old(engine)) => self.run_errand(async move { engine.shutdown().await }),
            Some(Program::New(engine)) => self.run_errand(async move { engine.shutdown().await }),
            None => {}
        }
    }

    fn retire(&self, node: Node, fault: Fault) -> Option<Program> {
        let engine = self.state().nodes[node].engine.take()?;
        self.record(What::Injected(fault));
        self.record(What::Stopped(node));
        let release = self.state().trace.release_of(node);
        let (world, downtime) = (self.clone(), self.long_while());
        self.run_errand(async move {
            sleep(downtime).await;
            world.start_node(release).await;
        });
        Some(engine)
    }

    /// Nothing reaches or leaves the engine for a while, and none of its actions ends.
    pub fn pause(&self, node: Node) {
        let until = Instant::now() + self.long_while();
        self.state().nodes[node].paused_until = until;
    }

    /// A point at which the engine may be killed or held up. A dead one never gets past it.
    pub async fn pass(&self, node: Node, crash: Fault) {
        if self.state().happens(|weather| weather.crash) {
            self.crash(node, crash);
        }
        let paused_until = self.state().nodes[node].paused_until;
        if paused_until > Instant::now() {
            sleep_until(paused_until).await;
        }
        if self.state().nodes[node].dead {
            std::future::pending::<()>().await;
        }
    }
}
