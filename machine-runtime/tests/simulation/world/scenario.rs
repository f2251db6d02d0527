//! One seed's story: a storm of calls and faults, then calm until everything has settled.

use std::cell::RefCell;
use std::sync::Once;
use std::time::Duration;

use machine_runtime::store::Store;
use tokio::time::{Instant, sleep, sleep_until};

use super::World;
use super::weather::Weather;
use crate::trace::{Ask, Fault, Release, Trace, What};

/// Far more than the longest chain of timers, backoffs and takeovers needs.
const TIME_TO_SETTLE: Duration = Duration::from_secs(300);

thread_local! {
    /// Tokio keeps a task's panic to itself, and the engine's must not pass unseen.
    static PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub fn simulate(seed: u64) -> Trace {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            PANIC.set(Some(panic.to_string()));
            usual(panic);
        }));
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime").block_on(async {
        let world = World::new(seed);
        world.storm().await;
        world.calm().await;
        let mut state = world.state();
        if let Some(panic) = PANIC.take() {
            state.record(What::Broke(panic));
        }
        // The engines hold the world, so it must let go of them.
        state.nodes.clear();
        std::mem::take(&mut state.trace)
    })
}

impl World {
    async fn storm(&self) {
        let (engines, calls) = {
            let mut state = self.state();
            (state.pick(&[1, 2, 2, 3]), state.rng.u32(4..=14))
        };
        for _ in 0..engines {
            self.start_node(Release::New).await;
        }
        if self.state().rng.u32(..5) == 0 {
            self.start_node(Release::Old).await;
        }
        for _ in 0..calls {
            let call = self.state().invent_call();
            self.make(call);
            self.linger().await;
            self.disturb();
        }
        self.linger().await;
    }

    async fn linger(&self) {
        let millis = {
            let mut state = self.state();
            let most = state.pick(&[0, 5, 50, 300, 1000]);
            state.rng.u64(..=most)
        };
        sleep(Duration::from_millis(millis)).await;
    }

    fn disturb(&self) {
        if self.suffers(Fault::Flood, |weather| weather.flood) {
            self.flood();
        }
        let node = self.pick_node(|_| true);
        if let Some(node) = node.filter(|_| self.suffers(Fault::Pause, |weather| weather.pause)) {
            self.pause(node);
        }
        if let Some(node) = node.filter(|_| self.state().happens(|weather| weather.stop)) {
            let is_orderly = self.state().rng.bool();
            if is_orderly { self.shut_down(node) } else { self.crash(node, Fault::CrashAtRest) }
        }
        let mut state = self.state();
        if state.suffers(Fault::Outage, |weather| weather.outage) {
            state.outage_ends = Instant::now() + state.long_while();
        }
        // Each is recorded before it is made, so that the trace has the clock's highest readings.
        if state.suffers(Fault::ClockForward, |weather| weather.clock_step) {
            let step = state.long_while();
            state.store.clock().advance(step);
        } else if state.suffers(Fault::ClockBack, |weather| weather.clock_step) {
            let step = state.long_while();
            state.store.clock().rewind(step);
        }
    }

    /// The faults stop. An operator retries what is parked, and the journals are read back.
    async fn calm(&self) {
        self.state().weather = Weather::default();
        let faults_end = {
            let state = self.state();
            state.nodes.iter().map(|node| node.paused_until).fold(state.outage_ends, Instant::max)
        };
        sleep_until(faults_end).await;
        self.settle().await;
        let records = self.state().records.clone();
        let instances = || records.iter().enumerate().filter_map(|(id, record)| Some((id, record.as_ref()?)));
        for (id, _) in instances().filter(|(_, (_, listing))| listing.status.is_parked()) {
            self.make_unkeyed(id, Ask::Retry);
        }
        self.settle().await;
        for (id, (stamp, _)) in instances() {
            let step = self.state().rng.u64(1..=stamp.revision);
            let ask = self.state().pick(&[Ask::AtStep(step), Ask::AtStep(step), Ask::AtStep(step), Ask::History]);
            self.make_unkeyed(id, ask);
        }
        self.settle().await;
    }

    /// Waits until nothing is under way, and the store will wake nobody ever again.
    async fn settle(&self) {
        let (began, store) = (Instant::now(), self.state().store.clone());
        while began.elapsed() < TIME_TO_SETTLE {
            let due = store.due("Trip", &[1, 2], 1).await.expect("a memory store does not fail");
            if due.ids.is_empty() && due.next.is_none() && self.state().is_quiet() {
                return;
            }
            sleep(due.next.map_or(Duration::ZERO, |next| due.now.until(next)) + Duration::from_millis(150)).await;
        }
        self.record(What::Broke(format!("it had not settled {TIME_TO_SETTLE:?} after the faults stopped")));
    }
}
