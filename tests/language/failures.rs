//! Actions that fail in a plain machine: undos and failure states.

use machine_runtime::{FireError, state_machine};

use crate::{Log, noted};

state_machine! {
    machine Trip { context: Log, initial: Planned, terminal: [Booked, Cancelled, Refused], error: String }

    events { Book(String), Buy(u32), CleanUp }

    actions {
        hotel(city: String) { undo: free_hotel }
        flight { undo: free_flight }
    }

    transitions {
        Planned + Book(city) => Booked { action: [hotel(city), notify, flight, pay] }
        Planned + Buy(price) => Booked {
            guard: *price < 100,
            action: [flight, pay],
            fail_state: Refused,
            error_state: Cancelled,
        }
        Planned + CleanUp => Booked { action: [flight, pay], fail_state: Cleaning, fail_auto_event: CleanUp }
        Cleaning + CleanUp => Cancelled { action: free_flight }
    }
}

use TripEvent::{Book, Buy, CleanUp};
use TripState::{Booked, Cancelled, Cleaning, Planned, Refused};

impl TripActions for Log {
    noted!(notify flight free_flight pay);

    fn hotel(&mut self, city: String) -> Result<(), String> {
        self.note(&format!("hotel:{city}"))
    }

    fn free_hotel(&mut self, city: String) -> Result<(), String> {
        self.note(&format!("free_hotel:{city}"))
    }
}

fn attempt(event: TripEvent, failing: &[&'static str]) -> (FireError<TripState, String>, String) {
    let mut trip = Trip::new(Log::failing(failing));
    let error = trip.fire(event).unwrap_err();
    assert_eq!(error.state(), trip.state());
    (error, trip.into_ctx().take())
}

#[test]
fn completed_actions_are_undone_newest_first_with_their_arguments() {
    let (error, ran) = attempt(Book("Oslo".into()), &["pay"]);
    assert_eq!(error.to_string(), "action `pay` failed: no pay (the machine is in `Planned`)");
    assert_eq!(ran, "hotel:Oslo notify flight pay free_flight free_hotel:Oslo");
}

#[test]
fn the_action_that_failed_is_not_undone() {
    assert_eq!(attempt(Book("Oslo".into()), &["flight"]).1, "hotel:Oslo notify flight free_hotel:Oslo");
}

#[test]
fn after_a_failed_action_a_valid_event_works() {
    let mut trip = Trip::new(Log::failing(&["notify"]));
    assert!(trip.fire(Book("Oslo".into())).is_err());
    assert_eq!(trip.fire(Buy(1)), Ok(Booked));
}

#[test]
fn an_undo_that_fails_reports_both_errors() {
    let (error, ran) = attempt(Book("Oslo".into()), &["pay", "free_flight"]);
    assert!(matches!(error, FireError::UndoFailed { state: Planned, action: "pay", undo: "free_flight", .. }));
    assert_eq!(ran, "hotel:Oslo notify flight pay free_flight");
}

#[test]
fn the_most_specific_failure_state_wins_and_undoes_nothing() {
    let (error, ran) = attempt(Buy(100), &[]);
    assert_eq!((error.state(), error.rejection().unwrap().state(), &*ran), (Refused, "Planned", ""));
    let (error, ran) = attempt(Buy(1), &["pay"]);
    assert_eq!((error.state(), &*ran), (Cancelled, "flight pay"));
}

#[test]
fn the_first_failure_is_reported_where_the_chain_ends_and_a_named_undo_always_runs() {
    let (error, ran) = attempt(CleanUp, &["flight"]);
    assert!(matches!(error, FireError::ActionFailed { state: Cancelled, action: "flight", .. }));
    assert_eq!(ran, "flight free_flight");
}

#[test]
fn a_later_failure_with_nowhere_to_go_is_the_one_reported() {
    let (error, _) = attempt(CleanUp, &["pay", "free_flight"]);
    assert!(matches!(error, FireError::ActionFailed { state: Cleaning, action: "free_flight", .. }));
}

state_machine! {
    machine Bus { context: Log, initial: Idle, terminal: [Done], error: String }
    actions { lock(id: u8) { undo: unlock } }
    transitions { Idle + Go => Done { action: [lock(1), lock(2), send, unlock(2), notify, lock(3), close] } }
}

impl BusActions for Log {
    noted!(send notify close);

    fn lock(&mut self, id: u8) -> Result<(), String> {
        self.note(&format!("+{id}"))
    }

    fn unlock(&mut self, id: u8) -> Result<(), String> {
        self.note(&format!("-{id}"))
    }
}

#[test]
fn what_the_row_has_itself_undone_is_not_undone_again() {
    for (failing, ran) in [
        ("send", "+1 +2 send -2 -1"),
        ("-2", "+1 +2 send -2 -2"),
        ("notify", "+1 +2 send -2 notify -1"),
        ("close", "+1 +2 send -2 notify +3 close -3 -1"),
    ] {
        let mut bus = Bus::new(Log::failing(&[failing]));
        assert!(bus.fire(BusEvent::Go).is_err());
        assert_eq!(bus.into_ctx().take(), ran);
    }
}
