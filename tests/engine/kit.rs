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
