//! One seed's story: calls and faults, then calm until every order has come as far as it can.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use machine_runtime::store::Store;
use machine_runtime::{Builder, Change, Clock, Engine, Error, Filter, Machine, MemoryStore};
use tokio::time::{Instant, sleep};

use super::check::Remains;
use super::store::Line;
use super::tables::*;

/// Chances in a thousand. Each seed leaves some kinds of fault out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weather {
    pub lost_request: u32,
    pub lost_answer: u32,
    pub late_write: u32,
    pub stall: u32,
    pub conflict: u32,
    pub failed_action: u32,
    pub failed_handler: u32,
    pub crash: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Call {
    Add(&'static str),
    MailOrCreate(&'static str),
    Checkout(&'static str),
    Webhook(&'static str),
    Cancel(&'static str),
    Abandon(&'static str),
}

/// The step that the call ended at and its reply, where it has them.
pub type Answer = Result<Option<(u64, Option<String>)>, Error<OrderState>>;

/// What was seen from outside the engines.
#[derive(Debug, Default)]
pub struct Seen {
    pub weather: Weather,
    /// By ticket.
    pub calls: Vec<(Call, Vec<Answer>)>,
    /// The user's own table.
    pub ledger: Vec<(String, &'static str)>,
    pub changes: Vec<Change<OrderState, Basket>>,
    pub openings: Vec<Instant>,
    pub most_splitting: u32,
    pub rare_paths: BTreeSet<&'static str>,
}

pub struct State {
    pub rng: Rng,
    pub weather: Weather,
    pub seen: Seen,
    pub splitting: u32,
}

#[derive(Clone)]
pub struct World {
    pub store: MemoryStore,
    state: Arc<Mutex<State>>,
}

type Node = (Engine<Order>, Engine<Parcel>);

pub fn simulate(seed: u64) -> (Seen, Remains) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime").block_on(async {
        let world = World::new(seed);
        let mut nodes = [world.start_node().await, world.start_node().await];
        world.storm(&mut nodes).await;
        world.calm(&nodes[0]).await;
        let remains = Remains::read(&nodes[0].0, &nodes[0].1).await;
        (std::mem::take(&mut world.state().seen), remains)
    })
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut up_to = |most: u32| if rng.bool() { rng.u32(..=most) } else { 0 };
        let weather = Weather {
            lost_request: up_to(80),
            lost_answer: up_to(250),
            late_write: up_to(200),
            stall: up_to(30),
            conflict: up_to(400),
            failed_action: up_to(400).max(up_to(400)),
            failed_handler: up_to(300),
            crash: up_to(200),
        };
        let state = State { rng, weather: Weather::default(), seen: Seen { weather, ..Seen::default() }, splitting: 0 };
        let store = MemoryStore::with_clock(Clock::starting_at(UNIX_EPOCH + Duration::from_secs(1000)));
        Self { store, state: Arc::new(Mutex::new(state)) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("the simulator does not panic")
    }

    pub fn happens(&self, chance: fn(&Weather) -> u32) -> bool {
        let mut state = self.state();
        state.rng.u32(..1000) < chance(&state.weather)
    }

    pub fn up_to(&self, millis: u64) -> Duration {
        Duration::from_millis(self.state().rng.u64(..=millis))
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.state().rng.usize(..choices.len())]
    }

    pub fn reach(&self, rare_path: &'static str) {
        self.state().seen.rare_paths.insert(rare_path);
    }

    pub async fn start<M: Machine>(&self, builder: impl Fn(Line) -> Builder<M>) -> Engine<M> {
        loop {
            let seed = self.state().rng.u64(..);
            let builder = builder(Line(self.clone())).seed(seed).lease(Duration::from_secs(1));
            let builder = builder.store_timeout(Duration::from_millis(700)).poll_interval(Duration::from_millis(400));
            if let Ok(engine) = builder.start().await {
                return engine;
            }
        }
    }

    async fn start_node(&self) -> Node {
        let orders = self.start(|line| {
            let world = self.clone();
            Order::engine(line, self.clone()).feed("search", move |change| world.clone().index(change))
        });
        (orders.await, self.start(|line| Parcel::engine(line, self.clone())).await)
    }

    async fn storm(&self, nodes: &mut [Node; 2]) {
        let weather = self.state().seen.weather;
        self.state().weather = weather;
        for _ in 0..self.pick(&[12, 20, 28]) {
            let (orders, ticket) = (nodes[self.pick(&[0, 0, 1])].0.clone(), self.next_ticket());
            tokio::spawn(self.clone().make(orders, ticket));
            sleep(self.up_to(self.pick(&[5, 100, 400]))).await;
            if self.happens(|weather| weather.crash) {
                let node = &mut nodes[self.pick(&[0, 1])];
                node.0.crash();
                node.1.crash();
                *node = self.start_node().await;
            }
        }
        // Much of the work follows the calls at a distance.
        sleep(self.up_to(6000)).await;
    }

    /// A new call, or an earlier one again.
    fn next_ticket(&self) -> usize {
        use Call::{Abandon, Add, Cancel, Checkout, MailOrCreate, Webhook};
        let (id, intent, made) = (self.pick(&ORDERS), self.pick(&INTENTS), self.state().seen.calls.len());
        let call = match made {
            0..3 => MailOrCreate(ORDERS[made]),
            _ if self.pick(&[true, false, false, false]) => return self.state().rng.usize(..made),
            _ => {
                let rare = self.pick(&[MailOrCreate(id), Cancel(id), Abandon(id)]);
                self.pick(&[Add(id), Checkout(id), Checkout(id), Webhook(intent), Webhook(intent), rare])
            }
        };
        self.state().seen.calls.push((call, Vec::new()));
        made
    }

    async fn make(self, orders: Engine<Order>, number: usize) {
        let (call, ticket, key) = (self.state().seen.calls[number].0, number as Ticket, number.to_string());
        let ask = async |id, event| {
            let answer = orders.ask(id, event).key(&key).wait(self.up_to(500)).await?;
            Ok((!answer.outcome.backing_off).then_some((answer.outcome.step, answer.reply)))
        };
        let answer = match call {
            Call::Add(id) => ask(id, OrderEvent::Add(ticket)).await,
            Call::Checkout(id) => ask(id, OrderEvent::Checkout(ticket)).await,
            Call::Cancel(id) => ask(id, OrderEvent::Cancel).await,
            Call::Abandon(id) => ask(id, OrderEvent::Abandon).await,
            Call::MailOrCreate(id) => {
                orders.send(id, OrderEvent::Add(ticket)).or_create(Basket::default()).key(&key).await.map(|_| None)
            }
            Call::Webhook(intent) => {
                orders.send_by("intent", intent, OrderEvent::Capture(ticket)).key(&key).await.map(|_| None)
            }
        };
        self.state().seen.calls[number].1.push(answer);
    }

    /// The faults stop. An operator retries what is parked, and cancels the parcels that would wait for ever.
    async fn calm(&self, (orders, parcels): &Node) {
        self.state().weather = Weather::default();
        for _ in 0..4 {
            self.settle().await;
            let mut has_acted = false;
            for parcel in parcels.list(&Filter::default(), None, 100).await.unwrap() {
                has_acted |= parcel.status.is_parked() && parcels.retry(&parcel.id).await.is_ok();
            }
            for order in orders.list(&Filter::default(), None, 100).await.unwrap() {
                has_acted |= order.status.is_parked() && orders.retry(&order.id).await.is_ok();
                has_acted |= order.state == "Shipping" && orders.send(&order.id, OrderEvent::Cancel).await.is_ok();
            }
            if !has_acted {
                break;
            }
        }
        self.settle().await;
    }

    /// Waits until the store has had nothing to do for longer than a late write takes. The checkers find what is left.
    async fn settle(&self) {
        let mut idle = 0;
        for _ in 0..100 {
            sleep(Duration::from_millis(800)).await;
            let mut is_idle = self.store.feed_lag("Order", "search").await.unwrap().changes == 0;
            for machine in ["Order", "Parcel"] {
                let due = self.store.due(machine, &[1], 1).await.unwrap();
                is_idle &= due.ids.is_empty() && due.next.is_none();
            }
            idle = if is_idle { idle + 1 } else { 0 };
            if idle == 3 {
                return;
            }
        }
    }
}
