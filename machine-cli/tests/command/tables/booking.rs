use std::time::{Duration, SystemTime};

use machine_runtime::state_machine;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Seat {
    price: u32,
    tags: Vec<String>,
    window: Duration,
    departs: Option<SystemTime>,
}

state_machine! {
    /// Has every kind of state, row and edge.
    pub durable machine Booking {
        context: Seat,
        initial: Open,
        terminal: [Flown, Released],
        name: "bookings",
        versions: 1..=2,
    }

    events { Pay { cents: u32, card: Option<Vec<u8>> }, Note(String, bool), Cancel, Retry }

    states {
        Open {
            initial: Held,
            entry: hold,
            exit: log(7),
            states { Held { label: "Seat held", timeout: 2h }, Declined { defer: [Note] } }
        }
        Imported { external: true }
    }

    actions {
        hold { undo: free }
        charge(cents: u32) { undo: refund, timeout: 10s, retries: 3, backoff: exponential(200ms) }
        log(code: u8)
    }

    transitions {
        Held + Pay { cents, .. } => Paid {
            guard: [*cents>=ctx.price, !ctx.tags.iter().any(|tag| tag == "a  b") // a comment
                && ctx.price > 0],
            action: charge(*cents + 1),
            fail_state: Declined,
            timeout_state: Unsure,
        }
        Held + Note(..) => _,
        Declined + Retry => Held,
        Unsure => Released { action: rollback }
        Open + after(ctx.window) => Released { action: rollback, versions: 2.. }
        Paid | Imported + at(ctx.departs) => Flown { action: settle, id: "fly" }
        _ + Cancel => Released { action: rollback }
    }
}
