//! The program that wrote the fixtures. Its table is published in them, so it must keep its structure.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use machine_runtime::{ActionError, ActionResult, Step, state_machine};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stay {
    pub guest: String,
    pub nights: u32,
    /// Whether the guest's card is refused.
    pub declined: bool,
    pub opens_at: Option<SystemTime>,
    /// The calls that the writer made, which the instance `witness` keeps for the reader.
    pub calls: Vec<Call>,
}

state_machine! {
    pub durable machine Booking {
        context: Stay,
        initial: New,
        terminal: [Done, Cancelled],
        versions: 1..=2,
    }

    events { Book { nights: u32 }, Hold, Queue, Ask, Remind(String), Arrive, Leave, Cancel }

    states {
        Asked { timeout: 1ms }
        Active { initial: Booked, states { Booked { defer: [Leave] }, Staying } }
    }

    actions {
        reserve(nights: u32) { undo: release }
        charge { undo: refund, retries: 1, backoff: fixed(3s) }
        notify(text: String),
    }

    transitions {
        New + Book { nights } => Active {
            id: "book",
            guard: *nights > 0,
            action: [reserve(nights), charge],
            error_state: Unwinding,
        }
        New + Hold => Held,
        New + Queue => Queued,
        New + Ask => Asked,
        Held + after(1s) => Cancelled,
        Queued + at(ctx.opens_at) => Cancelled,
        Asked + Cancel => Cancelled,
        Active + after(1ms) => _,
        Active + after(36500d) => Cancelled,
        Booked + Remind(text) => _ { action: notify(text) }
        Booked + Cancel => Unwinding,
        Booked + Arrive => Staying,
        Staying + Leave => Done { versions: ..=1, action: settle }
        Staying + Leave => Done { versions: 2.., action: [settle, thank] }
        Unwinding => Cancelled { action: rollback }
    }
}

/// One attempt at an action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub action: String,
    pub key: String,
    pub undoes: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Trouble {
    Hangs,
    Fails,
    Refuses,
}

#[derive(Clone, Default)]
pub struct Hotel {
    /// By id and action.
    troubles: &'static [(&'static str, &'static str, Trouble)],
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Hotel {
    pub fn with(troubles: &'static [(&'static str, &'static str, Trouble)]) -> Self {
        Self { troubles, ..Self::default() }
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    async fn serve(&self, step: &Step<Booking>, action: &str) -> ActionResult {
        let (key, undoes) = (step.key().to_string(), step.undoes().map(|key| key.to_string()));
        self.calls.lock().unwrap().push(Call { id: step.id().into(), action: action.into(), key, undoes });
        match self.troubles.iter().find(|(id, troubled, _)| (*id, *troubled) == (step.id(), action)) {
            Some((.., Trouble::Hangs)) => std::future::pending().await,
            Some((.., Trouble::Fails)) => Err("no answer".into()),
            Some((.., Trouble::Refuses)) => Err(ActionError::permanent("refused")),
            None => Ok(()),
        }
    }
}

impl BookingActions for Hotel {
    async fn reserve(&self, step: &mut Step<Booking>, nights: u32) -> ActionResult {
        step.ctx.nights += nights;
        self.serve(step, "reserve").await
    }

    async fn release(&self, step: &mut Step<Booking>, nights: u32) -> ActionResult {
        step.ctx.nights -= nights;
        self.serve(step, "release").await
    }

    async fn charge(&self, step: &mut Step<Booking>) -> ActionResult {
        self.serve(step, "charge").await?;
        if step.ctx.declined { Err(ActionError::permanent("declined")) } else { Ok(()) }
    }

    async fn refund(&self, step: &mut Step<Booking>) -> ActionResult {
        self.serve(step, "refund").await
    }

    async fn notify(&self, step: &mut Step<Booking>, _: String) -> ActionResult {
        self.serve(step, "notify").await
    }

    async fn thank(&self, step: &mut Step<Booking>) -> ActionResult {
        self.serve(step, "thank").await
    }
}

/// Asks until the answer is yes.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = std::time::Instant::now();
    while !holds().await {
        assert!(began.elapsed().as_secs() < 180, "never: {what}");
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
}
