//! The order that every contender places: it is created, and takes five steps that do nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, ensure};
use machine_runtime::store::Store;
use machine_runtime::{ActionResult, Engine, Step, state_machine};
use serde::{Deserialize, Serialize};

use crate::load::{Contender, new_id};
use crate::watched::Watched;

/// Each step's event, and the state that it leads to.
pub const STEPS: [(&str, &str); 5] =
    [("Reserve", "Reserved"), ("Charge", "Paid"), ("Pack", "Packed"), ("Ship", "Shipped"), ("Close", "Closed")];

#[derive(Serialize, Deserialize)]
pub struct Basket {
    customer: String,
    quantity: u32,
    pub total: u64,
}

impl Basket {
    pub fn new() -> Self {
        Self { customer: "c-1042".into(), quantity: 2, total: 5990 }
    }

    pub fn json() -> Result<String> {
        Ok(serde_json::to_string(&Self::new())?)
    }
}

state_machine! {
    durable machine Order { context: Basket, initial: New, terminal: [Closed] }

    transitions {
        New + Reserve => Reserved { action: work, auto_event: Charge }
        Reserved + Charge => Paid { action: work, auto_event: Pack }
        Paid + Pack => Packed { action: work, auto_event: Ship }
        Packed + Ship => Shipped { action: work, auto_event: Close }
        Shipped + Close => Closed { action: work }
    }
}

#[derive(Default)]
struct Tally {
    orders: AtomicUsize,
    actions: AtomicUsize,
}

impl OrderActions for Tally {
    async fn work(&self, _: &mut Step<Order>) -> ActionResult {
        self.actions.fetch_add(1, Relaxed);
        Ok(())
    }
}

/// An engine with its default settings.
pub struct Shop {
    engine: Engine<Order>,
    store: Arc<Watched>,
    tally: Arc<Tally>,
}

impl Shop {
    pub async fn connect(url: &str) -> Result<Self> {
        Self::open(machine_any::connect(url).await?).await
    }

    pub async fn open(store: Arc<dyn Store>) -> Result<Self> {
        let (store, tally) = (Watched::new(store), Arc::new(Tally::default()));
        Ok(Self { engine: Order::engine(store.clone(), tally.clone()).start().await?, store, tally })
    }

    pub fn contender(&self, callers: usize) -> Contender {
        let shared = (self.engine.clone(), self.tally.clone());
        Contender::new("machine", callers, move |_| {
            let (engine, tally) = shared.clone();
            async move {
                let outcome = engine.create(new_id(), Basket::new()).fire(OrderEvent::Reserve).await?;
                ensure!(outcome.state == OrderState::Closed, "an order stopped in {}", outcome.state);
                tally.orders.fetch_add(1, Relaxed);
                Ok(())
            }
        })
    }

    pub async fn close(self) -> Costs {
        self.engine.shutdown().await;
        let (orders, actions) = (self.tally.orders.load(Relaxed), self.tally.actions.load(Relaxed));
        Costs {
            commits_an_order: self.store.commits() / orders as f64,
            commits_a_batch: self.store.commits() / self.store.batches(),
            repeated_actions: actions.abs_diff(orders * STEPS.len()),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Costs {
    pub commits_an_order: f64,
    pub commits_a_batch: f64,
    /// A lost lease would show here.
    pub repeated_actions: usize,
}
