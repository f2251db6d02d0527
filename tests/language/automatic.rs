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

#[derive(Debug, PartialEq)]
struct Job {
    left: u32,
    is_locked: bool,
}

state_machine! {
    machine Flush { context: Job, initial: Idle, terminal: [Cancelled], step_limit: 5, saved: [] }
    actions { lock { undo: unlock } }
    transitions {
        Idle + Go => Sending { action: lock }
        Sending => Sent { action: send, auto_event: Check }
        Sent + Check => Sending { guard: ctx.left > 0 }
        Sent + Check => Idle { guard: else, action: unlock }
        _ + Cancel => Cancelled,
    }
    rules { clean(Cancelled) }
}

impl FlushActions for Job {
    fn lock(&mut self) {
        self.is_locked = true;
    }

    fn unlock(&mut self) {
        self.is_locked = false;
    }

    fn send(&mut self) {
        self.left -= 1;
    }
}

#[test]
fn with_rules_no_event_is_taken_until_the_chain_has_rested() {
    let mut flush = Flush::new(Job { left: 9, is_locked: false });
    let error = flush.fire(FlushEvent::Go).unwrap_err();
    assert_eq!(error.to_string(), "5 automatic steps did not come to rest (the machine is in `Sent`)");
    let (saved, job) = flush.into_saved();
    let mut flush = Flush::from_saved(saved, job);
    assert!(matches!(flush.resume(), Err(FireError::StepLimit { state: FlushState::Sending, .. })));
    assert!(matches!(flush.fire(FlushEvent::Cancel), Err(FireError::StepLimit { state: FlushState::Sent, .. })));
    assert_eq!(flush.fire(FlushEvent::Cancel), Ok(FlushState::Cancelled));
    assert_eq!(flush.into_ctx(), Job { left: 0, is_locked: false });
}

#[test]
fn only_a_machine_whose_rules_need_it_keeps_a_step() {
    state_machine! {
        machine Short { initial: A, terminal: [C] }
        transitions { A + Go => B { action: pay } B => C }
        rules { never_twice(pay) }
    }
    assert_eq!((size_of::<Short>(), size_of::<Countdown>()), (1, size_of::<(u32, u8)>()));
}

#[test]
fn start_reports_a_limit_that_is_set() {
    state_machine! {
        machine Spin { context: bool, initial: Spinning, terminal: [Still], step_limit: 3 }
        transitions { Spinning => Spinning { guard: *ctx, fail_state: Still } }
    }
    assert!(matches!(Spin::start(true), Err(FireError::StepLimit { limit: 3, .. })));
    assert_eq!(Spin::start(false).map(|spin| spin.state()), Ok(SpinState::Still));
}
