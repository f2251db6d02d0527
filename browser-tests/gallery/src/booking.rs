//! Every way that a step can end, for comparing the simulator with the engine.

use std::sync::atomic::{AtomicU8, Ordering};

use machine_runtime::state_machine;

/// A bit for each guard. It changes only between two events.
pub static GUARDS: AtomicU8 = AtomicU8::new(0);

fn holds(guard: u8) -> bool {
    GUARDS.load(Ordering::Relaxed) >> guard & 1 == 1
}

state_machine! {
    /// A trip, from its quote to its end.
    pub durable machine Booking { initial: Quoted, terminal: [Travelled, Dropped] }

    states {
        Quoted { entry: notify }
        Review { timeout: 9d }
        Held {
            initial: Paying,
            entry: open_file,
            exit: close_file,
            states { Paying, Declined { exit: notify }, Paid }
        }
    }

    actions {
        hold_seat { undo: release_seat }
        hold_room { undo: release_room, timeout: 5s }
        charge { undo: refund, timeout: 5s }
        release_seat { retries: 0 }
        release_room { retries: 0 }
        refund { retries: 0 }
    }

    transitions {
        Quoted + Book => Held { guard: [holds(0), holds(1)], priority: 1, action: [hold_seat, hold_room] }
        Quoted + Book => Review { guard: holds(2), priority: 2, action: hold_seat }
        Quoted + after(1d) => _ { guard: holds(3), action: notify }
        Quoted + after(2d) => Dropped { guard: holds(4), action: notify }
        Review + Approve => Held { action: hold_room, fail_state: Cancelling, fail_auto_event: Unwind }
        Review + Free => Quoted { action: [notify, release_seat] }
        Paying => Paid { action: charge, error_state: Declined, timeout_state: Review }
        Declined + NewCard => Paying { guard: holds(0), fail_state: Review }
        Declined + GiveUp => Quoted { action: hold_seat, error_state: Paying }
        Declined + after(3d) => _ { action: notify }
        Paid + Change => Declined { action: refund, error_state: Review }
        Paid + Board => Travelled { action: [settle, notify] }
        Held + Extend => Held,
        Held + after(5d) => _ { action: notify }
        Held + Cancel => Cancelling { auto_event: Unwind }
        Cancelling + Unwind => Quoted { action: rollback }
    }
}
