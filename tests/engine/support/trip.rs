//! A saga whose service records each call, and can be made to hang.

use std::sync::{Arc, Mutex};

use machine_runtime::testing::TestKit;
use machine_runtime::{ActionResult, Engine, Step, StepKey, state_machine};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Booking {
    /// Each action and undo whose changes were kept.
    pub marks: Vec<String>,
    pub note: String,
    pub rate: Option<f64>,
}

state_machine! {
    pub durable machine Trip { context: Booking, initial: Draft, terminal: [Done, Cancelled] }

    events { Book(u32), Pay, Note(String), Cancel, Finish, Panic }

    actions {
        flight(seats: u32) { undo: cancel_flight }
        hotel { undo: cancel_hotel }
        charge { undo: refund, retries: 1 }
        note(text: String),
    }

    transitions {
        Draft + Book(seats) => Booked { guard: *seats > 0, action: [flight(seats), hotel, confirm] }
        Booked + Pay => Paid { action: charge, error_state: Unpaid, fail_auto_event: Cancel }
        Paid + Finish => Done { action: settle }
        Booked | Paid | Unpaid + Cancel => Cancelled { action: rollback }
        Draft | Booked + Note(text) => _ { action: note(text) }
        Draft + Panic => _ { action: explode }
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub action: String,
    pub key: StepKey,
    pub undoes: Option<StepKey>,
}

#[derive(Clone)]
pub struct Agency {
    calls: Arc<Mutex<Vec<Call>>>,
    hanging: watch::Sender<Option<&'static str>>,
}

impl Default for Agency {
    fn default() -> Self {
        Self { calls: Arc::default(), hanging: watch::Sender::new(None) }
    }
}

impl Agency {
    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    pub fn names(&self) -> Vec<String> {
        self.calls().into_iter().map(|call| call.action).collect()
    }

    pub fn keys(&self, action: &str) -> Vec<StepKey> {
        self.calls().into_iter().filter(|call| call.action == action).map(|call| call.key).collect()
    }

    pub fn hang(&self, action: &'static str) {
        self.hanging.send_replace(Some(action));
    }

    pub fn resume(&self) {
        self.hanging.send_replace(None);
    }

    /// Waits until the action has been called this many times.
    pub async fn reached(&self, action: &str, times: usize) {
        let wait = async {
            while self.keys(action).len() < times {
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            }
        };
        tokio::time::timeout(super::HOUR, wait).await.expect("the action was not called");
    }

    async fn call(&self, action: &str, step: &mut Step<Trip>) -> ActionResult {
        self.calls.lock().unwrap().push(Call { action: action.into(), key: step.key(), undoes: step.undoes() });
        step.ctx.marks.push(action.into());
        self.hanging.subscribe().wait_for(|hanging| *hanging != Some(action)).await?;
        Ok(())
    }
}

macro_rules! recorded {
    ($($name:ident),*) => {
        $(async fn $name(&self, step: &mut Step<Trip>) -> ActionResult {
            self.call(stringify!($name), step).await
        })*
    };
}

impl TripActions for Agency {
    recorded!(hotel, cancel_hotel, confirm, charge, refund);

    async fn flight(&self, step: &mut Step<Trip>, seats: u32) -> ActionResult {
        self.call(&format!("flight {seats}"), step).await
    }

    async fn cancel_flight(&self, step: &mut Step<Trip>, seats: u32) -> ActionResult {
        self.call(&format!("cancel_flight {seats}"), step).await
    }

    async fn note(&self, step: &mut Step<Trip>, text: String) -> ActionResult {
        match text.as_str() {
            "nan" => step.ctx.rate = Some(f64::NAN),
            "huge" => step.ctx.note = "x".repeat(1 << 20),
            "fail\0" => return Err(text.into()),
            _ => step.ctx.note = text,
        }
        Ok(())
    }

    async fn explode(&self, _: &mut Step<Trip>) -> ActionResult {
        panic!("out of fuel")
    }
}

/// A kit whose engine has the instance `t` in `Draft`.
pub async fn drafted() -> (TestKit, Engine<Trip>, Agency) {
    let (kit, agency) = (TestKit::new(), Agency::default());
    let trips = kit.start(|store| Trip::engine(store, agency.clone())).await.unwrap();
    trips.create("t", Booking::default()).await.unwrap();
    (kit, trips, agency)
}

/// An engine with its own scheduler, and the instance `t` in `Draft`.
pub async fn running(store: impl machine_runtime::store::Store) -> (Engine<Trip>, Agency) {
    let agency = Agency::default();
    let trips = Trip::engine(store, agency.clone()).start().await.unwrap();
    trips.create("t", Booking::default()).await.unwrap();
    (trips, agency)
}

/// Fires from another task, under the key `k`.
pub fn spawn_fire(
    trips: &Engine<Trip>,
    event: TripEvent,
) -> tokio::task::JoinHandle<Result<machine_runtime::Outcome<TripState>, machine_runtime::Error<TripState>>> {
    let trips = trips.clone();
    tokio::spawn(async move { trips.fire("t", event).key("k").await })
}
