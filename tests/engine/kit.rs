//! The test kit's own promises.

use std::collections::BTreeSet;
use std::time::UNIX_EPOCH;

use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{ActionResult, Error, Step, state_machine};

use crate::support::*;

async fn book_and_fail_to_pay(kit: &TestKit) -> Agency {
    let agency = Agency::default();
    let trips = kit.start(|store| Trip::engine(store, agency.clone())).await.unwrap();
    let start = kit.now();
    trips.create("t", Booking::default()).await.unwrap();
    trips.send("t", TripEvent::Book(1)).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!((state(&trips, "t").await, kit.now()), (TripState::Booked, start));
    kit.fail("charge", Fault::LostAnswer);
    let error = trips.fire("t", TripEvent::Pay).await.unwrap_err();
    assert!(matches!(error, Error::ActionFailed { state: TripState::Cancelled, .. }), "{error}");
    agency
}

#[tokio::test]
async fn a_flow_that_deduplicates_on_the_key_survives_a_crash_at_each_commit() {
    let crashes = TestKit::crash_at_each_commit(async |kit| {
        let calls = book_and_fail_to_pay(kit).await.calls();
        let distinct: BTreeSet<_> = calls.iter().map(|call| (&call.action, &call.key)).collect();
        assert_eq!(distinct.len(), 7, "{calls:?}");
    });
    assert_eq!(crashes.await, 2 * (1 + 4 + 6));
}

#[tokio::test]
#[should_panic(expected = "booked twice")]
async fn a_flow_that_counts_on_running_once_does_not() {
    TestKit::crash_at_each_commit(async |kit| {
        assert_eq!(book_and_fail_to_pay(kit).await.keys("hotel").len(), 1, "booked twice");
    })
    .await;
}

#[tokio::test]
#[should_panic(expected = "has an action `chrage`")]
async fn a_misspelt_action_fails_the_test() {
    drafted().await.0.fail("chrage", Fault::Error);
}

#[tokio::test]
async fn one_action_can_be_called_alone() {
    state_machine! {
        durable machine Courier { context: u32, initial: Out, terminal: [Back] }
        transitions { Out + Return => Back { action: report } }
    }
    impl CourierActions for () {
        async fn report(&self, step: &mut Step<Courier>) -> ActionResult {
            step.ctx = step.attempt() + u32::try_from(step.now().duration_since(UNIX_EPOCH)?.as_secs())?;
            step.send::<Trip>("t", TripEvent::Note(step.undoes().ok_or("nothing to undo")?.to_string()))
        }
    }
    let earlier = Step::<Courier>::for_test("c", 0).key();
    let mut step = Step::for_test("c", 0).with_attempt(3).with_now(UNIX_EPOCH + MINUTE).with_undoes(earlier.clone());
    ().report(&mut step).await.unwrap();
    assert_eq!(step.ctx, 63);
    assert_ne!(step.key(), earlier);
    assert!(matches!(&step.sent::<Trip>()[..], [(id, TripEvent::Note(text))] if id == "t" && **text == *earlier));
    assert!(step.sent::<Courier>().is_empty());
}

#[tokio::test]
async fn the_clock_can_start_on_any_date() {
    let start = UNIX_EPOCH + 10_000 * DAY;
    TestKit::crash_at_each_commit_from(start, async |kit| {
        let trips = kit.start(|store| Trip::engine(store, Agency::default())).await.unwrap();
        trips.create("t", Booking::default()).await.unwrap();
        assert_eq!(trips.get("t").await.unwrap().created_at, start);
    })
    .await;
}

#[tokio::test]
async fn faults_and_attempts_can_be_those_of_one_instance() {
    let (kit, trips, _) = drafted().await;
    trips.create("u", Booking::default()).await.unwrap();
    kit.instance("u").fail("hotel", Fault::Permanent);
    trips.fire("u", TripEvent::Book(1)).await.unwrap_err();
    trips.fire("t", TripEvent::Book(1)).await.unwrap();
    assert_eq!(kit.instance("u").take_attempts(), ["flight", "hotel", "cancel_flight"]);
    assert_eq!(kit.take_attempts(), ["flight", "hotel", "confirm"]);
}

#[tokio::test]
async fn a_test_can_act_while_a_callers_action_is_in_flight() {
    let (kit, trips, agency) = drafted().await;
    let gate = kit.hold("hotel");
    let booking = spawn_fire(&trips, TripEvent::Book(1));
    gate.reached().await;
    assert!(matches!(trips.fire("t", TripEvent::Cancel).await, Err(Error::Conflict { .. })));
    trips.send("t", TripEvent::Cancel).await.unwrap();
    kit.advance(DAY).await;
    assert_eq!(agency.names(), ["flight 1"]);
    gate.release();
    assert_eq!(booking.await.unwrap().unwrap().state, TripState::Booked);
    kit.run_until_idle().await;
    assert_eq!(state(&trips, "t").await, TripState::Cancelled);
}

#[tokio::test]
async fn an_action_that_is_held_in_the_background_keeps_no_other_instance_waiting() {
    let (kit, trips, _) = drafted().await;
    trips.create("u", Booking::default()).await.unwrap();
    let gate = kit.instance("t").hold("hotel");
    for id in ["t", "u"] {
        trips.send(id, TripEvent::Book(1)).await.unwrap();
    }
    kit.advance(DAY).await;
    assert_eq!(trips.get("t").await.unwrap().activity.unwrap().action, "hotel");
    assert_eq!(state(&trips, "u").await, TripState::Booked);
    gate.release();
    kit.run_until_idle().await;
    assert_eq!(state(&trips, "t").await, TripState::Booked);
}
