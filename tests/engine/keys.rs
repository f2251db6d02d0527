//! Idempotency keys.

use machine_runtime::testing::Fault;
use machine_runtime::{Error, MemoryStore};

use crate::support::*;

#[tokio::test]
async fn a_duplicate_gets_the_recorded_result_however_far_the_instance_has_come() {
    let (_kit, trips, agency) = drafted().await;
    let first = trips.fire("t", TripEvent::Book(2)).key("k").await.unwrap();
    trips.fire("t", TripEvent::Cancel).await.unwrap();
    let calls = agency.names();
    let again = trips.fire("t", TripEvent::Book(2)).key("k").await.unwrap();
    assert_eq!((first.duplicate, again.duplicate, again.state), (false, true, TripState::Booked));
    assert_eq!(agency.names(), calls);
}

#[tokio::test]
async fn a_failure_is_recorded_under_its_key_too() {
    let (kit, trips, _) = drafted().await;
    kit.fail_next("flight", Fault::Permanent, 1);
    for expected in [false, true] {
        let error = trips.fire("t", TripEvent::Book(2)).key("k").await.unwrap_err();
        assert!(
            matches!(error, Error::ActionFailed { duplicate, state: TripState::Draft, .. } if duplicate == expected)
        );
    }
    assert_eq!(kit.take_attempts(), ["flight"]);
}

#[tokio::test]
async fn an_event_that_came_too_early_can_come_again() {
    let (_kit, trips, _) = drafted().await;
    assert!(matches!(trips.fire("t", TripEvent::Pay).key("k").await, Err(Error::InvalidTransition { .. })));
    trips.fire("t", TripEvent::Book(1)).await.unwrap();
    assert_eq!(trips.fire("t", TripEvent::Pay).key("k").await.unwrap().state, TripState::Paid);
}

#[tokio::test]
async fn a_repeated_create_and_fire_runs_once() {
    let (_kit, trips, agency) = drafted().await;
    let create = |key| trips.create("u", Booking::default()).fire(TripEvent::Book(1)).key(key);
    assert!(!create("k").await.unwrap().duplicate);
    assert!(create("k").await.unwrap().duplicate);
    assert!(matches!(create("other").await, Err(Error::AlreadyExists { .. })));
    assert_eq!(agency.names(), ["flight 1", "hotel", "confirm"]);
}

#[tokio::test]
async fn keys_and_step_keys_end_with_a_purge() {
    let (_kit, trips, agency) = drafted().await;
    trips.fire("t", TripEvent::Book(1)).key("k").await.unwrap();
    trips.purge("t").await.unwrap();
    trips.create("t", Booking::default()).await.unwrap();
    assert!(!trips.fire("t", TripEvent::Book(1)).key("k").await.unwrap().duplicate);
    let keys = agency.keys("hotel");
    assert_ne!(keys[0], keys[1]);
}

#[tokio::test(start_paused = true)]
async fn one_key_sent_32_times_while_the_action_blocks_runs_once() {
    let (trips, agency) = running(MemoryStore::new()).await;
    agency.hang("hotel");
    let first = spawn_fire(&trips, TripEvent::Book(1));
    agency.reached("hotel", 1).await;
    for hasty in (0..32).map(|_| spawn_fire(&trips, TripEvent::Book(1))).collect::<Vec<_>>() {
        assert!(matches!(hasty.await.unwrap(), Err(Error::InProgress { .. })));
    }
    let patient = |trips: machine_runtime::Engine<Trip>| {
        tokio::spawn(async move { trips.fire("t", TripEvent::Book(1)).key("k").wait(HOUR).await })
    };
    let waiting: Vec<_> = (0..32).map(|_| patient(trips.clone())).collect();
    tokio::time::sleep(MINUTE).await;
    agency.resume();
    assert!(!first.await.unwrap().unwrap().duplicate);
    for call in waiting {
        assert!(call.await.unwrap().unwrap().duplicate);
    }
    assert_eq!(agency.names(), ["flight 1", "hotel", "confirm"]);
}

#[tokio::test(start_paused = true)]
async fn a_key_reused_with_another_payload_around_a_crash_leaves_the_first_call_intact() {
    let store = MemoryStore::new();
    let (trips, agency) = running(store.clone()).await;
    agency.hang("hotel");
    spawn_fire(&trips, TripEvent::Book(1));
    agency.reached("hotel", 1).await;
    assert!(matches!(trips.fire("t", TripEvent::Book(2)).key("k").await, Err(Error::KeyReused { .. })));
    trips.crash();

    let next = Trip::engine(store, Agency::default()).start().await.unwrap();
    assert!(matches!(next.fire("t", TripEvent::Book(2)).key("k").await, Err(Error::KeyReused { .. })));
    assert!(next.fire("t", TripEvent::Book(1)).key("k").wait(HOUR).await.unwrap().duplicate);
    assert_eq!(next.get("t").await.unwrap().ctx.marks, ["flight 1", "hotel", "confirm"]);
}
