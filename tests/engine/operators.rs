//! Retry, skip, move and adopt.

use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{Engine, EntryKind, Error, MemoryStore, Status, state_machine};

use crate::support::*;

/// `t` is parked on `cancel_hotel`, with the flight still to undo.
async fn parked() -> (TestKit, Engine<Trip>) {
    let (kit, trips, _) = drafted().await;
    kit.fail("confirm", Fault::Permanent);
    kit.fail("cancel_hotel", Fault::Error);
    let error = trips.fire("t", TripEvent::Book(1)).await.unwrap_err();
    assert!(matches!(error, Error::ActionFailed { status: Status::Failed, .. }), "{error}");
    kit.take_attempts();
    (kit, trips)
}

async fn by_operator(trips: &Engine<Trip>) -> Vec<EntryKind> {
    let history = trips.history("t").await.unwrap();
    history.iter().filter(|entry| entry.actor.as_deref() == Some("ops")).map(|entry| entry.kind).collect()
}

#[tokio::test]
async fn a_parked_instance_refuses_events_and_keeps_its_mail_until_a_retry() {
    let (kit, trips) = parked().await;
    assert!(matches!(trips.fire("t", TripEvent::Book(1)).await, Err(Error::Parked { committed: false, .. })));
    trips.send("t", TripEvent::Note("kept".into())).await.unwrap();
    kit.advance(DAY).await;
    kit.mend("cancel_hotel");
    assert_eq!(trips.retry("t").actor("ops").await.unwrap().status, Status::Running);
    assert_eq!(kit.take_attempts(), ["cancel_hotel", "cancel_flight", "note"]);
    assert_eq!(by_operator(&trips).await, [EntryKind::Retried]);
}

#[tokio::test]
async fn a_retry_that_fails_again_says_that_the_instance_is_still_parked() {
    let (kit, trips) = parked().await;
    assert_eq!(trips.retry("t").await.unwrap().status, Status::Failed);
    assert_eq!(kit.take_attempts(), ["cancel_hotel"; 4]);
}

#[tokio::test]
async fn a_skip_leaves_out_the_undo_and_goes_on_with_the_rest() {
    let (kit, trips) = parked().await;
    assert_eq!(trips.skip("t").actor("ops").await.unwrap().status, Status::Running);
    assert_eq!(kit.take_attempts(), ["cancel_flight"]);
    assert_eq!(by_operator(&trips).await, [EntryKind::Skipped]);
}

#[tokio::test]
async fn a_move_keeps_the_effects_for_a_later_rollback() {
    let (kit, trips) = parked().await;
    assert_eq!(trips.move_to("t", TripState::Booked).actor("ops").await.unwrap().state, TripState::Booked);
    assert_eq!(by_operator(&trips).await, [EntryKind::Moved]);
    kit.mend("cancel_hotel");
    trips.fire("t", TripEvent::Cancel).await.unwrap();
    assert_eq!(kit.take_attempts(), ["cancel_hotel", "cancel_flight"]);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_done_to_an_instance_that_is_healthy_busy_or_finished() {
    let (trips, agency) = running(MemoryStore::new()).await;
    assert!(matches!(trips.retry("t").await, Err(Error::Refused { .. })));
    assert!(matches!(trips.skip("t").await, Err(Error::Refused { .. })));
    agency.hang("hotel");
    let booking = spawn_fire(&trips, TripEvent::Book(1));
    agency.reached("hotel", 1).await;
    assert!(matches!(trips.move_to("t", TripState::Paid).await, Err(Error::Conflict { .. })));
    assert!(matches!(trips.purge("t").await, Err(Error::Conflict { .. })));
    agency.resume();
    booking.await.unwrap().unwrap();
    trips.fire("t", TripEvent::Cancel).await.unwrap();
    assert!(matches!(trips.move_to("t", TripState::Draft).await, Err(Error::Finished { .. })));
}

state_machine! {
    durable machine Account { initial: Opening, terminal: [Closed] }
    states { Active { entry: welcome } Dormant { external: true, entry: warn } }
    transitions {
        Opening => Active { action: [verify, issue_card] }
        Active + Close => Closed,
        Dormant + after(1d) => Closed,
    }
}
idle_actions!(AccountActions for Account: verify, issue_card, welcome, warn);

#[tokio::test]
async fn a_skip_takes_an_automatic_row_without_the_action_that_failed() {
    let kit = TestKit::new();
    let accounts = kit.start(|store| Account::engine(store, ())).await.unwrap();
    kit.fail("verify", Fault::Permanent);
    accounts.create("a", ()).await.unwrap_err();
    assert_eq!(accounts.skip("a").await.unwrap().state, AccountState::Active);
    assert_eq!(kit.take_attempts(), ["verify", "issue_card", "welcome"]);
}

#[tokio::test]
async fn adopting_runs_timers_and_neither_it_nor_loading_runs_an_entry() {
    let kit = TestKit::new();
    let accounts = kit.start(|store| Account::engine(store, ())).await.unwrap();
    accounts.adopt("a", AccountState::Dormant, ()).await.unwrap();
    assert_eq!(state(&accounts, "a").await, AccountState::Dormant);
    kit.advance(DAY).await;
    assert_eq!(kinds(&accounts, "a").await, [EntryKind::Adopted, EntryKind::Completed]);
    assert!(kit.take_attempts().is_empty());
}
