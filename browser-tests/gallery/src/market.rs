//! Regions, children, indexes and a feed, all in one machine.

use machine_runtime::state_machine;
use serde::{Deserialize, Serialize};

/// What a sale knows.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Terms {
    /// Who buys.
    pub customer: String,
    /// How many crates it is sent in.
    pub crates: u32,
    /// The bank's id for the charge.
    pub payment: Option<String>,
}

state_machine! {
    /// One crate of a sale.
    pub durable machine Crate { initial: Packing, terminal: [Delivered, Stopped] }

    transitions { Packing + Deliver => Delivered, Packing + Stop => Stopped }
}

state_machine! {
    /// A sale that is paid and approved at once, and then sent in crates.
    pub durable machine Sale { context: Terms, initial: Checking, terminal: [Complete, Cancelled] }

    children { Crate { cancel: Stop } }
    indexes { customer: ctx.customer, unique payment: ctx.payment }

    states {
        Checking {
            regions {
                Money { initial: Charging, terminal: [Charged], writes: [payment], states { Charging, Charged } }
                Risk { initial: Scoring, terminal: [Cleared], states { Scoring, InReview, Cleared } }
            }
        }
    }

    actions { charge { undo: refund } split { spawns: Crate } }

    transitions {
        Charging => Charged { action: charge }
        Scoring => InReview { action: score }
        InReview + Approve => Cleared,
        Checking + Cancel => Cancelled { interrupts: true, action: rollback }
        Checking + done => Sending { action: [split, settle] }
        Sending + all_ended(Crate) => Complete,
    }
}
