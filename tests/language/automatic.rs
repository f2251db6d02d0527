//! Triggerless rows and automatic events.

use machine_runtime::{FireError, state_machine};

state_machine! {
    machine Countdown { context: u32, initial: Counting, terminal: [Done] }

    transitions {
        Counting => Counting { guard: *ctx > 0, action: tick }
        Counting => Ready { guard: else }
        Ready + Launch => Checking { auto_event: Confirm }
        Checking + Confirm => Done { guard: *ctx == 0 }
    }
}

impl CountdownActions for u32 {
    fn tick(&mut self) {
        *self -= 1;
    }
}

use CountdownState::{Checking, Counting, Done, Ready};

#[test]
fn starting_is_an_arrival() {
    let mut countdown = Countdown::start(3);
    assert_eq!((countdown.state(), *countdown.ctx()), (Ready, 0));
    assert_eq!(countdown.fire(CountdownEvent::Launch), Ok(Done));
}

#[test]
fn a_refused_automatic_event_leaves_the_machine_where_it_had_come() {
    let mut countdown = Countdown::restore(Ready, 1);
    let error = countdown.fire(CountdownEvent::Launch).unwrap_err();
    assert_eq!((countdown.state(), error.rejection().unwrap().event()), (Checking, Some("Confirm")));
}

#[test]
fn a_chain_stops_after_a_thousand_steps_and_can_be_resumed() {
    let mut countdown = Countdown::restore(Counting, 1500);
    assert!(matches!(countdown.resume(), Err(FireError::StepLimit { state: Counting, .. })));
    assert_eq!(*countdown.ctx(), 500);
    assert_eq!([countdown.resume(), countdown.resume()], [Ok(Ready); 2]);
}

#[test]
fn a_machine_may_have_no_events() {
    state_machine! {
        machine Triage { context: u8, initial: Deciding, terminal: [Low, High] }
        transitions { Deciding => Low { guard: *ctx < 50, fail_state: High } }
    }
    assert_eq!([49, 50].map(|risk| Triage::start(risk).state()), [TriageState::Low, TriageState::High]);
}
