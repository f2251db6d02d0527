//! The table that is simulated. It has one of everything that the engine treats in a way of its own.

use std::time::{Duration, SystemTime};

use machine_runtime::graph::{Graph, State};
use machine_runtime::{Machine, state_machine};
use serde::{Deserialize, Serialize};

pub const IDS: [&str; 3] = ["a", "b", "c"];

/// Every event from outside carries a number of its own, by which it is followed through the journal.
pub type Ticket = usize;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Data {
    /// The last run of an action to change the context, or the call that made it.
    pub author: usize,
    pub window_ms: u64,
    pub alarm: Option<SystemTime>,
    /// Only an action that spoils the context puts anything here.
    pub junk: Option<String>,
}

/// The table of one release, over the `Data` and `Ticket` that are in scope.
macro_rules! release {
    (versions: 1..=$newest:tt, events { $($events:tt)* } transitions { $($rows:tt)* }) => {
        state_machine! {
            pub durable machine Trip {
                context: Data,
                initial: Idle,
                terminal: [Done],
                versions: 1..=$newest,
            }

            events { Book(Ticket), Approve(Ticket), Pay(Ticket), Cancel(Ticket), Tell(Ticket), Snooze(Ticket), Unwind, $($events)* }

            states {
                Idle { entry: greet, defer: [Approve] }
                Open {
                    initial: Held,
                    exit: close,
                    states {
                        Held { defer: [Pay] }
                        Approved { timeout: 1200ms }
                    }
                }
            }

            actions {
                reserve(ticket: Ticket) { undo: release, retries: 2, backoff: exponential(50ms) }
                charge(ticket: Ticket) { undo: refund, timeout: 300ms, retries: 1, backoff: fixed(2100ms) }
                refund { retries: 1 }
                notify { timeout: 200ms }
            }

            transitions {
                Idle + Book(ticket) => Held { action: [reserve(ticket), charge(ticket), notify] }
                Idle + at(ctx.alarm) => _ { action: notify }
                Idle + Cancel(_) => Done,
                Held + Approve(ticket) => Approved { guard: is_approved(ticket) }
                Open + Book(ticket) => Held { guard: ticket.is_multiple_of(2), fail_state: Unwinding, fail_auto_event: Unwind }
                Open + after(Duration::from_millis(ctx.window_ms)) => Unwinding { auto_event: Unwind }
                Open + Cancel(_) => Idle { action: refund, error_state: Unwinding, fail_auto_event: Unwind }
                Approved + Pay(ticket) => Checking {
                    action: [charge(ticket), notify],
                    error_state: Unwinding,
                    timeout_state: Lapsed,
                    fail_auto_event: Unwind,
                }
                Checking => Done { guard: ctx.author.is_multiple_of(3), action: notify }
                Checking => Idle { guard: else, action: [notify, settle] }
                Unwinding | Lapsed + Unwind => Idle { action: rollback }
                Idle | Open + Tell(_) => _ { action: forward }
                Idle | Open + Snooze(_) => _ { action: snooze }
                $($rows)*
            }
        }
    };
}

pub mod old;

release! {
    versions: 1..=2,
    events { Rate(Ticket) }
    transitions {
        Held + after(600ms) => _ { action: [reserve(0), notify], versions: 2.. }
        Idle | Open + Rate(_) => _ { versions: 2.. }
    }
}

/// What a guard says as it panics, which it does for some tickets.
pub const GUARD_PANIC: &str = "the guard is broken";

fn is_approved(ticket: &Ticket) -> bool {
    if ticket.is_multiple_of(7) {
        // This leaves the panic hook to the panics that nobody meant.
        std::panic::resume_unwind(Box::new(GUARD_PANIC));
    }
    !ticket.is_multiple_of(5)
}

pub const EVENTS: [fn(Ticket) -> TripEvent; 7] = {
    use TripEvent::{Approve, Book, Cancel, Pay, Rate, Snooze, Tell};
    [Book, Approve, Pay, Cancel, Tell, Snooze, Rate]
};

pub fn graph(version: u32) -> &'static Graph {
    <Trip as Machine>::GRAPH.versions().find(|graph| graph.version == version).expect("a version of the table")
}

/// A state and its parents, inside out.
pub fn lineage(graph: &'static Graph, state: &str) -> impl Iterator<Item = &'static State> + use<> {
    let named = move |name: &str| graph.states.iter().find(|state| state.name == name);
    std::iter::successors(named(state), move |state| named(state.parent?))
}
