//! Callers that meet, give up, or come in crowds.

use std::sync::{Arc, OnceLock};

use machine_runtime::{ActionResult, Engine, EntryKind, Error, MemoryStore, Step, state_machine};
use tokio::task::JoinSet;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn during_a_transition_readers_see_its_source_and_other_callers_conflict() {
    let store = MemoryStore::new();
    let (trips, agency) = running(store.clone()).await;
    let other = Trip::engine(store, agency.clone()).start().await.unwrap();
    agency.hang("hotel");
    spawn_fire(&trips, TripEvent::Book(1));
    tokio::time::sleep(10 * MINUTE).await;
    let trip = other.get("t").await.unwrap();
    assert_eq!((trip.state, trip.entering, trip.step), (TripState::Draft, Some(TripState::Booked), 3));
    for engine in [&trips, &other] {
        assert!(matches!(engine.fire("t", TripEvent::Pay).await, Err(Error::Conflict { .. })));
        assert!(matches!(engine.fire("t", TripEvent::Pay).wait(MINUTE).await, Err(Error::Conflict { .. })));
    }
    agency.resume();
    assert_eq!(other.fire("t", TripEvent::Pay).wait(MINUTE).await.unwrap().state, TripState::Paid);
    assert_eq!(agency.names(), ["flight 1", "hotel", "confirm", "charge"]);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_and_a_panic_strand_nothing() {
    let (trips, agency) = running(MemoryStore::new()).await;
    let error = trips.fire("t", TripEvent::Panic).await.unwrap_err();
    assert!(matches!(&error, Error::ActionFailed { message, .. } if message.contains("out of fuel")), "{error}");
    agency.hang("hotel");
    tokio::time::timeout(MINUTE, trips.fire("t", TripEvent::Book(1))).await.unwrap_err();
    agency.resume();
    trips.wait_for("t", TripState::Booked, MINUTE).await.unwrap();
    assert_eq!(count(&trips, "t", EntryKind::TakenOver).await, 0);
}

#[tokio::test(start_paused = true)]
async fn an_action_that_fires_at_its_own_instance_gets_an_error_and_may_fire_at_another() {
    state_machine! {
        durable machine Relay { context: String, initial: Off, terminal: [On] }
        transitions { Off + Flip => On { action: pass_on } }
    }
    impl RelayActions for OnceLock<Engine<Relay>> {
        async fn pass_on(&self, step: &mut Step<Relay>) -> ActionResult {
            if !step.ctx.is_empty() {
                self.get().unwrap().fire(&step.ctx, RelayEvent::Flip).wait(DAY).await?;
            }
            Ok(())
        }
    }
    let slot = Arc::new(OnceLock::new());
    let relays = Relay::engine(MemoryStore::new(), slot.clone()).max_calls(1).start().await.unwrap();
    slot.set(relays.clone()).unwrap();
    for (id, next) in [("a", "b"), ("b", "a"), ("c", "d"), ("d", "")] {
        relays.create(id, next.into()).await.unwrap();
    }
    let error = relays.fire("a", RelayEvent::Flip).await.unwrap_err();
    assert!(error.to_string().contains("called the engine on that same instance"), "{error}");
    relays.fire("c", RelayEvent::Flip).await.unwrap();
    assert_eq!(state(&relays, "d").await, RelayState::On);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn of_many_engines_that_race_for_one_transition_one_wins() {
    let (store, agency) = (MemoryStore::new(), Agency::default());
    let mut racers = JoinSet::new();
    for _ in 0..8 {
        let trips = Trip::engine(store.clone(), agency.clone()).lease(HOUR).start().await.unwrap();
        racers.spawn(async move {
            let mut wins = 0;
            for id in (0..50).map(|id| id.to_string()) {
                _ = trips.create(&id, Booking::default()).await;
                wins += usize::from(trips.fire(&id, TripEvent::Book(1)).wait(HOUR).await.is_ok());
            }
            wins
        });
    }
    assert_eq!(racers.join_all().await.iter().sum::<usize>(), 50);
    assert_eq!(agency.keys("hotel").len(), 50);
}

#[tokio::test(start_paused = true)]
async fn a_chain_of_three_actions_costs_four_commits_and_a_crowd_shares_them() {
    let store = Flaky::default();
    let trips = Trip::engine(store.clone(), Agency::default()).start().await.unwrap();
    let book = |id: u32| {
        let trips = trips.clone();
        async move { trips.create(id.to_string(), Booking::default()).fire(TripEvent::Book(1)).await.unwrap() }
    };
    book(0).await;
    assert_eq!(store.batches(), 4);
    store.plan([Mishap::Dawdles(std::time::Duration::from_millis(5)); 400]);
    (1..=100).map(book).collect::<JoinSet<_>>().join_all().await;
    assert!(store.batches() <= 4 + 12, "400 writes took {} batches", store.batches() - 4);
}
