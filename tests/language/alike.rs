//! A table that is not small, and in which most rows differ only in their source, event and target, so that they share their code.

use machine_runtime::{FireError, Permission, state_machine};

use crate::Log;
use RingEvent::{Back, Forth, Line, Rest, Text};
use RingState::{A, B, C, D};

state_machine! {
    machine Ring { context: Log, error: String, initial: A, terminal: [] }

    events { Forth(u8), Back(u8), Text(String), Rest, Line, N1, N2, N3, N4, N5, N6, N7 }

    actions { hold(n: u8) { undo: give }, keep(text: String), mark(line: u32) }

    transitions {
        A + Forth(n) => B { guard: *n > 0, action: [hold(n), check] }
        B + Forth(n) => C { guard: *n > 0, action: [hold(n), check] }
        C + Forth(n) => D { guard: *n > 0, action: [hold(n), check] }
        D + Forth(n) => A { guard: *n > 1, action: [hold(n), check] }
        B + Back(n) => A { guard: *n > 0, action: [hold(n), check] }
        C + Back(n) => _ { guard: *n > 0, action: [hold(n), check] }
        A | B + Text(text) => _ { action: keep(move text) }
        C | D + Rest => A,
        _ + N1 | N2 | N3 | N4 | N5 | N6 | N7 => _ { action: check }
        A + Line => _ { action: mark(line!()) }
        B + Line => _ { action: mark(line!()) }
    }
}

impl RingActions for Log {
    crate::noted!(check);

    fn hold(&mut self, n: u8) -> Result<(), String> {
        self.note(&format!("hold {n}"))
    }

    fn give(&mut self, n: u8) -> Result<(), String> {
        self.note(&format!("give {n}"))
    }

    fn keep(&mut self, text: String) -> Result<(), String> {
        self.note(&text)
    }

    fn mark(&mut self, line: u32) -> Result<(), String> {
        self.note(&line.to_string())
    }
}

#[test]
fn each_row_keeps_its_own_event_and_target() {
    let mut ring = Ring::new(Log::default());
    let events = [Forth(1), Text("hello".into()), Back(2), Forth(3), Forth(4), Back(5), Forth(6), Rest];
    assert_eq!(events.map(|event| ring.fire(event).unwrap()), [B, B, A, B, C, C, D, A]);
    assert_eq!(
        ring.ctx_mut().take(),
        "hold 1 check hello hold 2 check hold 3 check hold 4 check hold 5 check hold 6 check"
    );
}

#[test]
fn a_refusal_or_a_failure_names_its_own_state() {
    let mut ring = Ring::restore(C, Log::failing(&["check"]));
    let refused = ring.fire(Back(0)).unwrap_err().rejection().unwrap();
    assert_eq!((refused.state(), refused.event(), refused.guard()), ("C", Some("Back"), Some("*n > 0")));
    assert!(matches!(ring.fire(Back(7)), Err(FireError::ActionFailed { state: C, action: "check", .. })));
    assert_eq!(ring.ctx().ran, ["hold 7", "check", "give 7"]);
}

#[test]
fn next_and_permitted_agree() {
    let log = Log::default();
    assert_eq!([C, D].map(|state| Ring::next(state, &Forth(1), &log).ok()), [Some(D), None]);
    let [forth, back, text, ..] = Ring::permitted(A, &log).map(|permit| permit.permission);
    assert_eq!((forth, text), (Permission::DependsOnPayload, Permission::Allowed));
    assert!(matches!(back, Permission::Refused(_)));
}

#[test]
fn an_argument_that_tells_its_place_is_not_shared() {
    let [first, second] = [A, B].map(|state| {
        let mut ring = Ring::restore(state, Log::default());
        ring.fire(Line).unwrap();
        ring.into_ctx().ran
    });
    assert_ne!(first, second);
}
