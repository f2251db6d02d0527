//! Engines that die or stall, and stores that lose answers.

use std::time::Duration;

use machine_runtime::{Cause, EntryKind, Error, MemoryStore, Status};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn another_engine_runs_the_cut_off_action_again_under_the_same_key_once_the_lease_is_out() {
    let store = MemoryStore::new();
    let (trips, first) = running(store.clone()).await;
    first.hang("hotel");
    let booking = spawn_fire(&trips, TripEvent::Book(1));
    first.reached("hotel", 1).await;
    trips.crash();
    assert!(matches!(booking.await.unwrap(), Err(Error::OutcomeUnknown { .. })));

    let second = Agency::default();
    let trips = Trip::engine(store, second.clone()).start().await.unwrap();
    tokio::time::sleep(Duration::from_secs(9)).await;
    assert!(second.calls().is_empty());
    trips.wait_for("t", TripState::Booked, Duration::from_secs(2)).await.unwrap();
    assert_eq!((second.names(), second.keys("hotel")), (vec!["hotel".into(), "confirm".into()], first.keys("hotel")));
    assert_eq!(count(&trips, "t", EntryKind::Completed).await, 1);
}

#[tokio::test(start_paused = true)]
async fn an_engine_that_was_taken_over_starts_nothing_more() {
    let store = MemoryStore::new();
    let (paused, first) = running(Flaky::cut_off(store.clone())).await;
    first.hang("hotel");
    let booking = spawn_fire(&paused, TripEvent::Book(1));
    let trips = Trip::engine(store, Agency::default()).start().await.unwrap();
    let taken_over = trips.wait_for("t", TripState::Booked, MINUTE).await.unwrap();
    first.resume();
    assert!(matches!(booking.await.unwrap(), Err(Error::Interrupted { .. })));
    assert_eq!(first.names(), ["flight 1", "hotel"]);
    assert_eq!(trips.get("t").await.unwrap(), taken_over);
}

#[tokio::test(start_paused = true)]
async fn recovery_is_bounded_and_leaves_alone_an_instance_started_during_it() {
    let store = MemoryStore::new();
    let (dead, first) = running(store.clone()).await;
    first.hang("hotel");
    let book = |trips: machine_runtime::Engine<Trip>, id: String| {
        tokio::spawn(async move { trips.create(id, Booking::default()).fire(TripEvent::Book(1)).await })
    };
    (0..20).for_each(|id| drop(book(dead.clone(), id.to_string())));
    first.reached("hotel", 20).await;
    dead.crash();

    let trips = Trip::engine(store, first.clone()).max_background(4).start().await.unwrap();
    tokio::time::sleep(MINUTE).await;
    assert_eq!(first.keys("hotel").len(), 24);
    let newcomer = book(trips.clone(), "new".into());
    tokio::time::sleep(MINUTE).await;
    first.resume();
    newcomer.await.unwrap().unwrap();
    first.reached("confirm", 21).await;
    assert_eq!((first.keys("hotel").len(), count(&trips, "new", EntryKind::TakenOver).await), (41, 0));
}

#[tokio::test(start_paused = true)]
async fn an_action_that_kills_every_engine_parks_and_an_operator_can_retry_it() {
    let store = MemoryStore::new();
    let (mut trips, agency) = running(store.clone()).await;
    agency.hang("hotel");
    spawn_fire(&trips, TripEvent::Book(1));
    for runs in 1..=20 {
        agency.reached("hotel", runs).await;
        trips.crash();
        trips = Trip::engine(store.clone(), agency.clone()).start().await.unwrap();
    }
    let parked = trips.wait_for("t", TripState::Booked, HOUR).await;
    assert!(matches!(parked, Err(Error::Parked { cause: Cause::Limit { .. }, .. })));
    agency.resume();
    assert_eq!(trips.retry("t").await.unwrap().state, TripState::Booked);
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_is_out_before_it_is_granted_gives_progress_or_parks_and_never_spins() {
    let (store, agency) = (Flaky::default(), Agency::default());
    let start = || Trip::engine(store.clone(), agency.clone()).lease(Duration::from_millis(20)).start();
    let (trips, _rival) = (start().await.unwrap(), start().await.unwrap());
    store.plan([Mishap::Dawdles(Duration::from_secs(1)); 1000]);
    _ = trips.create("t", Booking::default()).fire(TripEvent::Book(1)).await;
    tokio::time::sleep(2 * MINUTE).await;
    let trip = trips.get("t").await.unwrap();
    assert!(trip.state == TripState::Booked || trip.status == Status::Failed, "{trip:?}");
    assert!(store.batches() < 200);
}

#[tokio::test(start_paused = true)]
async fn a_lost_answer_at_any_commit_changes_nothing_for_the_caller() {
    for commit in 0..4 {
        let store = Flaky::default();
        let (trips, agency) = running(store.clone()).await;
        store.plan([Mishap::None; 4].into_iter().take(commit).chain([Mishap::LosesAnswer, Mishap::Fails]));
        assert_eq!(trips.fire("t", TripEvent::Book(1)).await.unwrap().state, TripState::Booked);
        assert_eq!(agency.names(), ["flight 1", "hotel", "confirm"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_stays_silent_gives_an_unknown_outcome_that_the_key_resolves() {
    let store = Flaky::default();
    let (trips, agency) = running(store.clone()).await;
    store.plan([Mishap::LosesAnswer; 1000]);
    let book = || trips.fire("t", TripEvent::Book(1)).key("k");
    assert!(matches!(book().await, Err(error @ Error::OutcomeUnknown { .. }) if error.is_transient()));
    store.plan([]);
    assert!(book().wait(MINUTE).await.unwrap().duplicate);
    assert_eq!(agency.names(), ["flight 1", "hotel", "confirm"]);
}

#[tokio::test(start_paused = true)]
async fn a_result_that_the_store_will_not_take_fails_the_action_in_doubt() {
    let store = Flaky::default();
    let (trips, agency) = running(store.clone()).await;
    store.plan([Mishap::None, Mishap::Rejects]);
    assert!(matches!(trips.fire("t", TripEvent::Book(1)).await, Err(Error::ActionFailed { .. })));
    assert_eq!(agency.names(), ["flight 1", "cancel_flight 1"]);
}

#[tokio::test(start_paused = true)]
async fn shutdown_waits_for_a_chain_and_leaves_one_that_hangs_to_the_next_engine() {
    for (patience, takeovers) in [(Duration::from_secs(5), 0), (MINUTE, 1)] {
        let store = MemoryStore::new();
        let (trips, agency) = running(store.clone()).await;
        agency.hang("hotel");
        spawn_fire(&trips, TripEvent::Book(1));
        agency.reached("hotel", 1).await;
        tokio::join!(trips.shutdown(), async {
            tokio::time::sleep(patience).await;
            agency.resume();
        });
        assert!(matches!(trips.fire("t", TripEvent::Pay).await, Err(Error::ShutDown { .. })));
        let next = Trip::engine(store, agency).start().await.unwrap();
        next.wait_for("t", TripState::Booked, MINUTE).await.unwrap();
        assert_eq!(count(&next, "t", EntryKind::TakenOver).await, takeovers);
    }
}
