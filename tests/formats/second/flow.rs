//! The program that wrote the fixtures of format 2. Its tables are published in them, so they must keep their structure.

use std::fmt;
use std::sync::{Arc, Mutex};

use machine_runtime::{ActionError, ActionResult, Step, state_machine};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Basket {
    pub customer: u64,
    pub intent: Option<String>,
    pub is_charged: bool,
    pub heard: Vec<String>,
    /// The writer's calls, which the instance `witness` keeps for the reader.
    pub calls: Vec<Call>,
}

/// An attempt's instance, action and key.
pub type Call = (String, String, String);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Declined(pub u8);

impl fmt::Display for Declined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "declined with code {}", self.0)
    }
}

state_machine! {
    pub durable machine Parcel { initial: Packing, terminal: [Sent, Stopped] }

    transitions { Packing + Ship => Sent, Packing + Stop => Stopped }
}

state_machine! {
    pub durable machine Sale { context: Basket, reply: String, initial: New, terminal: [Done] }

    events { Quote(bool), Intend(String), Check, Answer, Hold, Resume, Split, Cancel, Notify, Close }

    indexes { customer: ctx.customer, unique intent: ctx.intent }

    children { Parcel { cancel: Stop } }

    states {
        Checking {
            regions {
                Payment { initial: Charging, terminal: [Charged], writes: [is_charged], states { Charging, Charged } }
                Review { initial: Asked, terminal: [Approved], states { Asked, Answered, Approved } }
            }
        }
    }

    actions {
        quote(is_good: bool),
        intend(intent: String) => ctx.intent = Some(intent),
        hear(id: String) => ctx.heard.push(id),
        split { spawns: Parcel }
        notify { concurrency: 1, rate: 1000/1min }
    }

    transitions {
        New + Quote(is_good) => _ { action: quote(is_good) }
        New + Intend(intent) => _ { action: intend(intent) }
        New + Close => Done,
        New + Notify => Done { action: notify }

        New + Check => Checking,
        Charging => Charged { action: charge }
        Asked + Answer => Answered,
        Answered + Answer => Approved,
        Checking + Hold => Held,
        Held + Resume => Checking.deep_history,
        Checking + done => Done,

        New + Split => Fulfilling { action: split }
        Fulfilling + Cancel => _ { action: cancel(Parcel) }
        Fulfilling + ended(Parcel, parcel) => _ { action: hear(parcel.id.clone()) }
        Fulfilling + all_ended(Parcel) => Done,
    }
}

#[derive(Clone, Default)]
pub struct Shop {
    /// Whether the actions of instances whose ids start with `mid-` never return.
    pub hangs: bool,
    pub calls: Arc<Mutex<Vec<Call>>>,
}

impl Shop {
    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    async fn serve(&self, step: &mut Step<Sale>, action: &str) -> ActionResult {
        self.calls.lock().unwrap().push((step.id().into(), action.into(), step.key().to_string()));
        if self.hangs && step.id().starts_with("mid-") { std::future::pending().await } else { Ok(()) }
    }
}

impl SaleActions for Shop {
    async fn quote(&self, step: &mut Step<Sale>, is_good: bool) -> ActionResult {
        step.reply("7 €".into());
        if is_good { self.serve(step, "quote").await } else { Err(ActionError::typed(Declined(43))) }
    }

    async fn charge(&self, step: &mut Step<Sale>) -> ActionResult {
        step.ctx.is_charged = true;
        self.serve(step, "charge").await
    }

    async fn split(&self, step: &mut Step<Sale>) -> ActionResult {
        ["ended", "live"].into_iter().try_for_each(|id| step.spawn::<Parcel>(id, ()))
    }

    async fn notify(&self, step: &mut Step<Sale>) -> ActionResult {
        self.serve(step, "notify").await
    }
}
