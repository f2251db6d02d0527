//! The table of `examples/order.rs`, for the README's picture.

use machine_runtime::state_machine;
use serde::{Deserialize, Serialize};

/// What an order knows.
#[derive(Debug, Serialize, Deserialize)]
pub struct Basket {
    /// How many things are in it.
    pub items: u32,
    /// What they cost.
    pub total: u64,
}

state_machine! {
    /// An order, from cart to doorstep.
    pub durable machine Order { context: Basket, initial: Cart, terminal: [Delivered, Cancelled] }

    actions {
        reserve_stock { undo: release_stock }
        charge_card { undo: refund, timeout: 30s, retries: 3, backoff: exponential(200ms) }
    }

    transitions {
        Cart + Checkout => Reserved { guard: ctx.items > 0, action: reserve_stock }
        Cart + after(2d) => Cancelled,
        Reserved => Paid { action: charge_card, error_state: Cancelling }
        Paid + Ship => Shipped { action: [hand_over, settle] }
        Paid + Cancel => Cancelling,
        Shipped + Deliver => Delivered,
        Cancelling => Cancelled { action: rollback }
    }
}
