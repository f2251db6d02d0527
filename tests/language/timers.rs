//! Timers with no clock, and saving a machine while they run.

use std::time::Duration;

use machine_runtime::{FireError, state_machine};

use crate::{Log, noted};

const fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

state_machine! {
    machine Call { context: Log, initial: Idle, terminal: [Over], error: String }

    states { Active { initial: Talking, states { Talking, Held } } }

    transitions {
        Idle + Dial => Active,
        Active + after(10s) => Over { action: hang_up }
        Talking + after(3s) => Talking { action: beep }
        Talking + Hold => Held,
        Talking + Cough => _,
        Held + after(1s) => _ { action: music }
        Held + after(2s) => Talking { guard: ctx.failing.contains(&"patience") }
        Held + Redial => Active { reenter: true }
    }
}

impl CallActions for Log {
    noted!(hang_up beep music);
}

fn dialled(failing: &[&'static str]) -> Call {
    let mut call = Call::new(Log::failing(failing));
    assert_eq!(call.next_timeout(), None);
    call.fire(CallEvent::Dial).unwrap();
    call
}

#[test]
fn what_falls_due_fires_in_order_however_the_time_is_cut() {
    for slice in [1, 2, 5, 20] {
        let mut call = dialled(&[]);
        (0..20 / slice).for_each(|_| assert!(call.elapse(seconds(slice)).is_ok()));
        assert_eq!((call.state(), call.next_timeout()), (CallState::Over, None));
        assert_eq!(call.into_ctx().take(), "beep beep beep hang_up");
    }
}

#[test]
fn a_timer_runs_until_its_state_is_left_and_fires_once() {
    let mut call = dialled(&[]);
    call.elapse(seconds(2)).unwrap();
    call.fire(CallEvent::Cough).unwrap();
    assert_eq!(call.next_timeout(), Some(seconds(1)));
    call.fire(CallEvent::Hold).unwrap();
    assert_eq!(call.elapse(seconds(4)), Ok(CallState::Held));
    assert_eq!((call.next_timeout(), &*call.ctx_mut().take()), (Some(seconds(4)), "music"));
    call.fire(CallEvent::Redial).unwrap();
    assert_eq!(call.elapse(seconds(9)), Ok(CallState::Talking));
}

#[test]
fn a_timer_whose_row_fails_is_spent_and_later_ones_still_fire() {
    let mut call = dialled(&["beep"]);
    let error = call.elapse(seconds(10)).unwrap_err();
    assert!(matches!(error, FireError::ActionFailed { state: CallState::Over, action: "beep", .. }));
    assert_eq!(call.into_ctx().take(), "beep hang_up");
}

state_machine! {
    machine Beacon {
        context: Duration,
        initial: Lit(0),
        terminal: [],
        step_limit: 10,
        saved: [Clone, serde::Serialize, serde::Deserialize],
    }

    states { Lit(flashes: u32) }

    transitions { Lit + after(*ctx) => Lit(flashes + 1) }
}

#[test]
fn only_timers_that_let_no_time_pass_reach_the_step_limit() {
    let mut beacon = Beacon::new(seconds(1));
    assert!(beacon.elapse(seconds(100)).is_ok());
    assert!(matches!(beacon.data(), BeaconData::Lit { flashes: 100 }));
    *beacon.ctx_mut() = Duration::ZERO;
    assert!(matches!(beacon.elapse(Duration::MAX), Err(FireError::StepLimit { limit: 10, .. })));
}

#[test]
fn a_saved_machine_goes_on_where_it_was() {
    let mut beacon = Beacon::new(seconds(5));
    beacon.elapse(seconds(12)).unwrap();
    let json = serde_json::to_string(&beacon.save()).unwrap();
    assert_eq!(json, r#"{"state":{"Lit":{"flashes":2}},"timers":[{"secs":3,"nanos":0}]}"#);
    let mut beacon = Beacon::from_saved(serde_json::from_str(&json).unwrap(), beacon.into_saved().1);
    beacon.elapse(seconds(3)).unwrap();
    assert!(matches!(beacon.data(), BeaconData::Lit { flashes: 3 }));
}

#[test]
fn the_order_of_rows_does_not_decide_between_timers_that_are_due_at_once() {
    macro_rules! winner {
        ($($rows:tt)*) => {{
            state_machine! { machine Race { context: Duration, initial: A, terminal: [Fixed, Read] } transitions { $($rows)* } }
            Race::new(Duration::from_secs(1)).elapse(Duration::from_secs(1)).unwrap().name()
        }};
    }
    assert_eq!(winner!(A + after(1s) => Fixed, A + after(*ctx) => Read), "Read");
    assert_eq!(winner!(A + after(*ctx) => Read, A + after(1s) => Fixed), "Read");
}
