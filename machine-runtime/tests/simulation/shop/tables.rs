//! An order, which is paid by a webhook and sent in parcels.

use std::fmt;

use machine_runtime::state_machine;
use serde::{Deserialize, Serialize};

pub const ORDERS: [&str; 3] = ["a", "b", "c"];
/// The payment provider's ids. There are so few that orders compete for them.
pub const INTENTS: [&str; 4] = ["w", "x", "y", "z"];
/// As the table has it.
pub const OPENINGS_A_SECOND: usize = 3;

/// Each call has a number of its own, which is also its key.
pub type Ticket = u64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Basket {
    pub added: Vec<Ticket>,
    pub intent: Option<String>,
    /// The children that `split` has spawned, and those whose end has been heard.
    pub parcels: Vec<String>,
    pub heard: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Declined(pub Ticket);

impl fmt::Display for Declined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("declined")
    }
}

state_machine! {
    pub durable machine Parcel { context: bool, initial: Packing, terminal: [Delivered, Stopped] }

    states { Packing { defer: [Stop] } }

    transitions {
        Packing => OnItsWay { action: pack }
        // One whose context is false ends only if it is cancelled.
        OnItsWay + after(300ms) => Delivered { guard: *ctx }
        OnItsWay + Stop => Stopped,
    }
}

state_machine! {
    pub durable machine Order { context: Basket, reply: String, initial: Cart, terminal: [Complete, Abandoned] }

    events { Add(Ticket), Checkout(Ticket), Capture(Ticket), Cancel, Abandon }

    indexes { ticket: ctx.added, unique intent: ctx.intent }

    children { Parcel { cancel: Stop } }

    actions {
        add(ticket: Ticket) => ctx.added.push(ticket),
        open(ticket: Ticket) { rate: 3/1s, retries: 1 }
        post(ticket: Ticket) { transactional: true, undo: unpost, retries: 1 }
        split { spawns: Parcel, concurrency: 1 }
        hear(id: String) => ctx.heard.push(id),
    }

    transitions {
        Cart | Awaiting | Shipping + Add(ticket) => _ { action: add(ticket) }
        Cart + Checkout(ticket) => Awaiting { action: open(ticket) }
        Awaiting + Capture(ticket) => Paid { action: [post(ticket), split] }
        // Notices wait here.
        Paid + after(500ms) => Shipping,
        Shipping + ended(Parcel, parcel) => _ { action: [thank, hear(parcel.id.clone())] }
        Shipping + all_ended(Parcel) => Complete,
        Shipping + Cancel => _ { action: cancel(Parcel) }
        Paid | Shipping + Abandon => Abandoned,
    }
}
