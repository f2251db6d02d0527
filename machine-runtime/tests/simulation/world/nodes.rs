//! Starting, pausing, stopping and killing engines.

use std::time::Duration;

use machine_runtime::Engine;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, sleep_until};

use super::World;
use super::lock::FaultyLock;
use super::service::{MAX_BYTES, Service};
use super::store::FaultyStore;
use crate::trace::{Fault, Node, What};
use crate::trip::Trip;

pub struct Process {
    /// Absent while it starts, and once it stops taking calls.
    pub engine: Option<Engine<Trip>>,
    /// The calls that die with it.
    pub calls: Vec<AbortHandle>,
    /// How many instances it is working on, which it may be for a caller that has gone.
    pub holds: u32,
    dead: bool,
    pub paused_until: Instant,
}

impl World {
    pub async fn start_node(&self) {
        let (node, builder) = {
            let mut state = self.state();
            let (node, settings) = (state.nodes.len(), state.trace.settings);
            state.nodes.push(Process {
                engine: None,
                calls: Vec::new(),
                holds: 0,
                dead: false,
                paused_until: Instant::now(),
            });
            let (world, service) = (self.clone(), Service { world: self.clone(), node });
            let store = FaultyStore { world: world.clone(), node, inner: state.store.clone() };
            let builder = Trip::engine(store, service.clone())
                .listener(service)
                .lock(FaultyLock { world, node, inner: state.shared_lock.clone().unwrap_or_default() })
                .seed(state.rng.u64(..))
                .lease(settings.lease)
                .store_timeout(settings.store_timeout)
                .max_background(settings.max_background)
                .poll_interval(Duration::from_millis(state.rng.u64(300..1000)))
                .max_calls(state.pick(&[1, 8, 8]))
                .inbox_capacity(state.pick(&[1, 3, 100]))
                .max_bytes(MAX_BYTES);
            (node, builder)
        };
        let engine = builder.start().await.expect("the definitions suffer no faults");
        self.state().nodes[node].engine = Some(engine);
    }

    /// Any engine that takes calls.
    pub fn pick_node(&self) -> Option<Node> {
        let mut state = self.state();
        let up: Vec<_> = (0..state.nodes.len()).filter(|&node| state.nodes[node].engine.is_some()).collect();
        (!up.is_empty()).then(|| state.pick(&up))
    }

    /// Kills the engine where it stands. Another starts a while later.
    pub fn crash(&self, node: Node, fault: Fault) {
        let Some(engine) = self.retire(node, fault) else { return };
        engine.crash();
        let mut state = self.state();
        state.nodes[node].dead = true;
        state.nodes[node].calls.iter().for_each(AbortHandle::abort);
    }

    pub fn shut_down(&self, node: Node) {
        if let Some(engine) = self.retire(node, Fault::Shutdown) {
            self.run_errand(async move { engine.shutdown().await });
        }
    }

    fn retire(&self, node: Node, fault: Fault) -> Option<Engine<Trip>> {
        let engine = self.state().nodes[node].engine.take()?;
        self.record(What::Injected(fault));
        self.record(What::Stopped(node));
        let (world, downtime) = (self.clone(), self.long_while());
        self.run_errand(async move {
            sleep(downtime).await;
            world.start_node().await;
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
