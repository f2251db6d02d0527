//! Nested states, timers, and every kind of edge.

use machine_runtime::state_machine;
use serde::{Deserialize, Serialize};

/// What a subscription knows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Account {
    reminders: u32,
    has_card: bool,
}

state_machine! {
    /// A subscription, from its trial to its end.
    pub durable machine Subscription { context: Account, initial: Trial, terminal: [Ended, Expired] }

    states {
        Live {
            initial: Billing,
            states {
                Billing,
                Active,
                Dunning { initial: PastDue, states { PastDue { label: "Past due" }, Reminding } }
            }
        }
    }

    actions {
        charge { timeout: 10s, retries: 2 }
    }

    transitions {
        /// A trial with a card on file rolls over into the first month.
        Trial + after(14d) => Live { guard: ctx.has_card, fail_state: Expired }
        Billing => Active { action: charge, error_state: Dunning, timeout_state: Review }
        Active + after(30d) => Billing,
        Active + ChangePlan => _ { action: prorate }
        Active + Pause => Paused,
        Paused + Resume => Active,
        PastDue + after(3d) => Reminding,
        Reminding => PastDue { guard: ctx.reminders < 3, action: remind }
        Reminding => Ended { guard: else }
        Dunning + CardUpdated => Billing,
        Review + Settled => Active,
        /// Access lasts until the period ends: see `revoke_access`.
        Live + Cancel => Ended { action: revoke_access }
    }
}
