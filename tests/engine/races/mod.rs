//! Rare orders of events, each cut down to the few steps that matter.

mod laggy;

use std::time::Duration;

use laggy::{LOST, Lag, Laggy};
use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{EntryKind, Error, MemoryStore, Status, state_machine};
use tokio::time::sleep;

use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test(start_paused = true)]
async fn a_letter_that_may_yet_land_is_not_reported_as_refused() {
    let (store, agency) = (Laggy::default(), Agency::default());
    let trips = Trip::engine(store.clone(), agency.clone()).inbox_capacity(1).start().await.unwrap();
    trips.create("t", Booking::default()).await.unwrap();
    agency.hang("hotel");
    spawn_fire(&trips, TripEvent::Book(1));
    agency.reached("hotel", 1).await;
    trips.send("t", TripEvent::Pay).await.unwrap();
    assert!(matches!(trips.send("t", TripEvent::Cancel).await, Err(Error::InboxFull { .. })));
    for id in ["t", "not created yet"] {
        store.plan("enqueue", [LOST]);
        assert!(matches!(trips.send(id, TripEvent::Cancel).await, Err(Error::OutcomeUnknown { .. })));
    }
}

#[tokio::test(start_paused = true)]
async fn a_renewal_that_hangs_does_not_cost_the_lease() {
    let store = Laggy::default();
    let (trips, agency) = running(store.clone()).await;
    let _rival = Trip::engine(store.inner.clone(), Agency::default()).start().await.unwrap();
    store.plan("renew", [LOST]);
    agency.hang("hotel");
    let booking = spawn_fire(&trips, TripEvent::Book(1));
    sleep(MINUTE).await;
    agency.resume();
    assert_eq!(booking.await.unwrap().unwrap().state, TripState::Booked);
    assert_eq!(count(&trips, "t", EntryKind::TakenOver).await, 0);
}

#[tokio::test(start_paused = true)]
async fn no_action_starts_on_a_renewal_whose_answer_outlasted_the_lease() {
    let (store, agency) = (Laggy::default(), Agency::default());
    let trips = Trip::engine(store.clone(), agency.clone()).lease(2 * SECOND).start().await.unwrap();
    let rival = Trip::engine(store.inner.clone(), Agency::default()).start().await.unwrap();
    store.plan("due", [LOST; 100]);
    // A slow commit has the lease confirmed before the action.
    store.plan("commit", [Lag::Answer(SECOND)]);
    store.plan("renew", [Lag::Answer(8 * SECOND); 100]);
    let booked = trips.create("t", Booking::default()).fire(TripEvent::Book(1)).await;
    assert!(matches!(booked, Err(Error::Interrupted { .. })));
    assert_eq!(state(&rival, "t").await, TripState::Booked);
    assert_eq!(agency.names(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_repeated_creation_gets_its_result_after_a_trim_and_a_lost_request() {
    let store = Laggy::default();
    let (trips, _) = running(store.clone()).await;
    let create = || trips.create("u", Booking::default()).fire(TripEvent::Book(1)).key("k");
    create().await.unwrap();
    trips.trim("u", u64::MAX).await.unwrap();
    store.plan("commit", [LOST]);
    assert!(create().await.unwrap().duplicate);
}

#[tokio::test]
async fn a_repeated_creation_gets_its_result_after_its_version_is_deprecated() {
    let (_kit, trips, _) = drafted().await;
    let create = |id| trips.create(id, Booking::default()).key("k");
    create("u").await.unwrap();
    trips.deprecate(1).await.unwrap();
    assert!(create("u").await.unwrap().duplicate);
    assert!(matches!(create("v").await, Err(Error::Refused { .. })));
}

#[tokio::test(start_paused = true)]
async fn a_step_that_is_trimmed_while_it_is_read_is_not_given_a_later_context() {
    let store = Laggy::default();
    let (trips, _) = running(store.clone()).await;
    trips.fire("t", TripEvent::Book(1)).await.unwrap();
    // Step 2 leaves the context alone, so it takes a second read.
    store.plan("journal", [Lag::None, Lag::Request(2 * SECOND)]);
    let (past, trimmed) = tokio::join!(trips.at_step("t", 2), async {
        sleep(SECOND).await;
        trips.trim("t", u64::MAX).await
    });
    trimmed.unwrap();
    assert!(matches!(past, Err(Error::Refused { .. })), "{past:?}");
}

#[tokio::test(start_paused = true)]
async fn an_operator_waits_for_the_engine_that_gets_to_the_instance_first() {
    let (store, agency) = (Laggy::default(), Agency::default());
    let (trips, _) = running(store.clone()).await;
    let _rival = Trip::engine(store.inner.clone(), agency.clone()).start().await.unwrap();
    // Moves the instance while a letter waits, and leaves the rival time to start on that letter.
    store.plan("due", [LOST; 100]);
    sleep(SECOND).await;
    store.plan("commit", [Lag::Answer(2 * SECOND)]);
    agency.hang("charge");
    let (moved, ()) = tokio::join!(trips.move_to("t", TripState::Booked), async {
        sleep(SECOND).await;
        trips.send("t", TripEvent::Pay).await.unwrap();
        sleep(3 * SECOND).await;
        agency.resume();
    });
    assert_eq!(agency.names(), ["charge"]);
    assert_eq!(moved.unwrap().state, TripState::Paid);
}

#[tokio::test(start_paused = true)]
async fn an_engine_that_is_shut_down_takes_no_mail_and_no_command() {
    let (trips, _) = running(MemoryStore::new()).await;
    trips.shutdown().await;
    assert!(matches!(trips.send("t", TripEvent::Book(1)).await, Err(Error::ShutDown { .. })));
    assert!(matches!(trips.move_to("t", TripState::Booked).await, Err(Error::ShutDown { .. })));
    let trip = trips.get("t").await.unwrap();
    assert_eq!((trip.state, trip.inbox_len), (TripState::Draft, 0));
}

#[tokio::test(start_paused = true)]
async fn a_letter_whose_commit_the_store_will_never_take_parks_its_instance_and_is_kept() {
    let store = Flaky::default();
    let (trips, _) = running(store.clone()).await;
    store.plan([Mishap::Rejects]);
    trips.send("t", TripEvent::Book(1)).await.unwrap();
    let parked = trips.wait_for("t", TripState::Booked, MINUTE).await.unwrap_err();
    assert!(matches!(parked, Error::Parked { .. }) && parked.to_string().contains("the store will not take"));
    assert_eq!(trips.retry("t").await.unwrap().state, TripState::Booked);
}

state_machine! {
    durable machine Parcel { initial: Packed, terminal: [Lost] }
    states { Packed { entry: weigh } }
    actions { weigh { retries: 1, backoff: fixed(1h) } }
    transitions { Packed + Ship => Lost }
}
idle_actions!(ParcelActions for Parcel: weigh);

#[tokio::test]
async fn a_move_drops_a_waiting_event_in_the_state_that_it_was_waiting_in() {
    let kit = TestKit::new();
    let parcels = kit.start(|store| Parcel::engine(store, ())).await.unwrap();
    kit.fail("weigh", Fault::Error);
    assert!(parcels.create("p", ()).fire(ParcelEvent::Ship).await.unwrap().backing_off);
    assert_eq!(parcels.move_to("p", ParcelState::Lost).await.unwrap().status, Status::Finished);
    let history = parcels.history("p").await.unwrap();
    let dropped = history.iter().find(|entry| entry.kind == EntryKind::Dropped).unwrap();
    assert_eq!(dropped.source, "Packed");
}

#[tokio::test(start_paused = true)]
async fn the_leases_of_a_slow_batch_are_confirmed_together() {
    let store = Laggy::default();
    let trips = Trip::engine(store.clone(), Agency::default()).lease(2 * SECOND).start().await.unwrap();
    store.plan("commit", [Lag::Answer(SECOND); 4]);
    store.plan("renew", [Lag::Answer(SECOND / 100); 200]);
    let book = async |n: u32| trips.create(n.to_string(), Booking::default()).fire(TripEvent::Book(1)).await;
    for booked in futures_util::future::join_all((0..200).map(book)).await {
        assert_eq!(booked.unwrap().state, TripState::Booked);
    }
    assert!((170..200).contains(&store.lags_left("renew")), "{}", store.lags_left("renew"));
}

state_machine! {
    durable machine Dial { initial: New, terminal: [Done] }
    actions { call { rate: 10/1s } }
    transitions { New => Done { action: call } }
}

idle_actions!(DialActions for Dial: call);

#[tokio::test(start_paused = true)]
async fn a_rate_lets_attempts_through_on_a_store_that_is_very_slow() {
    let store = Laggy::default();
    for method in ["cell", "swap_cell", "load", "commit"] {
        store.plan(method, [Lag::Request(Duration::from_millis(300)); 10_000]);
    }
    let dials = Dial::engine(store, ()).start().await.unwrap();
    futures_util::future::try_join_all((0..60).map(|id| dials.create(id.to_string(), ()).into_future())).await.unwrap();
    for id in 0..60 {
        dials.wait_for(id.to_string(), DialState::Done, MINUTE).await.unwrap();
    }
}
