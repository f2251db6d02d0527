//! A small machine, for the tests that need an engine.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use machine_runtime::store::Store;
use machine_runtime::{ActionError, ActionResult, Builder, Engine, Step, state_machine};
use tokio::sync::Semaphore;

state_machine! {
    pub durable machine Order { context: String, initial: Open, terminal: [Shipped, Refused] }

    events { Pay, Ship, Refuse, Note(String) }

    states { Open { entry: greet } }

    actions { note(text: String) }

    transitions {
        Open + Pay => Paid { action: charge }
        Open + Note(text) => _ { action: note(text) }
        Open + Refuse => Paid { action: refuse, fail_state: Refused }
        Paid + Ship => Shipped
    }
}

#[derive(Clone)]
pub struct Shop {
    log: Arc<Mutex<Vec<String>>>,
    /// `charge` takes a permit before it ends.
    pub tills: Arc<Semaphore>,
}

impl Shop {
    pub fn new(tills: usize) -> Self {
        Self { log: Arc::default(), tills: Arc::new(Semaphore::new(tills)) }
    }

    pub fn engine(&self, store: impl Store) -> Builder<Order> {
        // A loaded computer must cost no test a lease or an answer.
        Order::engine(store, self.clone()).poll_interval(Duration::from_millis(20)).lease(LONG).store_timeout(LONG)
    }

    /// The actions that have started, each with its instance.
    pub fn log(&self) -> Vec<String> {
        self.log.lock().unwrap().clone()
    }

    fn did(&self, action: &str, step: &Step<Order>) {
        self.log.lock().unwrap().push(format!("{action} {}", step.id()));
    }
}

impl OrderActions for Shop {
    async fn greet(&self, step: &mut Step<Order>) -> ActionResult {
        self.did("greet", step);
        Ok(())
    }

    async fn charge(&self, step: &mut Step<Order>) -> ActionResult {
        self.did("charge", step);
        drop(self.tills.acquire().await?);
        Ok(())
    }

    async fn note(&self, step: &mut Step<Order>, text: String) -> ActionResult {
        step.ctx += &text;
        Ok(())
    }

    async fn refuse(&self, step: &mut Step<Order>) -> ActionResult {
        Err(ActionError::permanent(step.ctx.clone()))
    }
}

pub const LONG: Duration = Duration::from_secs(120);

pub async fn reach(orders: &Engine<Order>, id: &str, state: OrderState) {
    orders.wait_for(id, state, LONG).await.unwrap();
}

pub async fn until(condition: impl AsyncFn() -> bool) {
    let poll = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(LONG, poll).await.unwrap();
}
