//! Each mistake gets its own error, and changes nothing.

use std::collections::HashMap;
use std::time::Duration;

use machine_runtime::store::{InstanceKey, Read, Store};
use machine_runtime::testing::TestKit;
use machine_runtime::{Error, MemoryStore, StartError, state_machine};
use machine_sqlite::SqliteStore;

use crate::support::*;

#[tokio::test]
async fn each_bad_call_names_its_cause_and_changes_nothing() {
    let store = MemoryStore::new();
    let (trips, agency) = running(store.clone()).await;
    trips.fire("t", TripEvent::Note("first".into())).key("used").await.unwrap();
    let records = || async {
        let reads = ["t", "new"].map(|id| Read::new(InstanceKey::new("Trip", id), None));
        store.load(&reads).await.unwrap().into_iter().map(|found| (found.record, found.inbox_len)).collect::<Vec<_>>()
    };
    let before = records().await;
    let (long, huge, fresh) = ("é".repeat(128), "x".repeat(1 << 20), Booking::default);

    let errors = [
        trips.fire("nobody", TripEvent::Pay).await.unwrap_err(),
        trips.send("nobody", TripEvent::Pay).await.unwrap_err(),
        trips.create("t", fresh()).await.unwrap_err(),
        trips.fire("t", TripEvent::Pay).await.unwrap_err(),
        trips.create("new", fresh()).fire(TripEvent::Pay).await.unwrap_err(),
        trips.fire("t", TripEvent::Book(0)).await.unwrap_err(),
        trips.fire("t", TripEvent::Note("second".into())).key("used").await.unwrap_err(),
        trips.send("t", TripEvent::Book(1)).key("used").await.unwrap_err(),
        trips.create("new", Booking { rate: Some(f64::NAN), ..fresh() }).await.unwrap_err(),
        trips.create(&long, fresh()).await.unwrap_err(),
        trips.create("", fresh()).await.unwrap_err(),
        trips.create("a\0b", fresh()).await.unwrap_err(),
        trips.fire("t", TripEvent::Book(1)).key(&long).await.unwrap_err(),
        trips.fire("t", TripEvent::Book(1)).actor(&long).await.unwrap_err(),
        trips.create("new", Booking { note: huge.clone(), ..fresh() }).await.unwrap_err(),
        trips.fire("t", TripEvent::Note(huge.clone())).await.unwrap_err(),
        trips.send("t", TripEvent::Note(huge)).await.unwrap_err(),
        trips.create("new", fresh()).version(7).await.unwrap_err(),
    ];
    assert!(errors.iter().all(|error| !error.committed() && !error.is_transient()));
    insta::assert_snapshot!(errors.map(|error| error.to_string()).join("\n"), @r#"
    there is no instance "nobody"
    there is no instance "nobody"
    instance "t" already exists
    instance "t" is in `Draft`, which has no row for `Pay`
    instance "new" is in `Draft`, which has no row for `Pay`
    guard `*seats > 0` does not hold; instance "t" is in `Draft`
    key "used" was already used on instance "t" for another event or payload
    key "used" was already used on instance "t" for another event or payload
    the context cannot be stored: JSON cannot hold the float NaN
    the id is 256 bytes, over the limit of 255
    the id is empty
    the id holds a NUL character
    the key is 256 bytes, over the limit of 255
    the actor is 256 bytes, over the limit of 255
    the context is 1048610 bytes, over the limit of 1048576
    the event is 1048587 bytes, over the limit of 1048576
    the event is 1048587 bytes, over the limit of 1048576
    the table of `Trip` has no version 7
    "#);
    assert_eq!(records().await, before);
    assert!(agency.calls().is_empty());
}

#[tokio::test]
async fn the_longest_id_and_key_and_a_raised_limit_are_taken() {
    let trips = Trip::engine(MemoryStore::new(), Agency::default()).max_bytes(3 << 20).start().await.unwrap();
    let (name, text) = ("x".repeat(255), "y".repeat(2 << 20));
    trips.create(&name, Booking::default()).fire(TripEvent::Note(text.clone())).key(&name).await.unwrap();
    assert!(trips.get(&name).await.unwrap().ctx.note == text);
}

#[tokio::test]
async fn an_action_that_leaves_an_unfit_context_fails_and_its_changes_are_dropped() {
    let (_kit, trips, _) = drafted().await;
    for (text, problem) in [("nan", "NaN"), ("huge", "over the limit of 1048576")] {
        let error = trips.fire("t", TripEvent::Note(text.into())).await.unwrap_err();
        assert!(matches!(&error, Error::ActionFailed { message, .. } if message.contains(problem)), "{error}");
        assert_eq!(trips.get("t").await.unwrap().ctx, Booking::default());
    }
}

#[tokio::test]
async fn a_context_that_json_cannot_hold_is_refused() {
    state_machine! {
        durable machine Grid { context: HashMap<(u8, u8), u8>, initial: Open, terminal: [Closed] }
        transitions { Open + Close => Closed }
    }
    let grids = TestKit::new().start(|store| Grid::engine(store, ())).await.unwrap();
    let error = grids.create("g", HashMap::from([((1, 2), 3)])).await.unwrap_err();
    assert_eq!(error.to_string(), "the context cannot be stored: key must be a string");
    assert!(matches!(grids.get("g").await, Err(Error::NotFound { .. })));
}

#[tokio::test]
async fn nul_survives_in_a_context_and_in_an_errors_text() {
    let folder = tempfile::tempdir().unwrap();
    let (trips, _) = running(SqliteStore::open(folder.path().join("trips.db")).await.unwrap()).await;
    trips.fire("t", TripEvent::Note("a\0b".into())).await.unwrap();
    assert_eq!(trips.get("t").await.unwrap().ctx.note, "a\0b");
    for _ in 0..2 {
        let error = trips.fire("t", TripEvent::Note("fail\0".into())).key("k").await.unwrap_err();
        assert!(matches!(error, Error::ActionFailed { message, .. } if message == "fail\0"));
    }
}

#[tokio::test]
async fn a_setting_out_of_range_is_refused_by_name() {
    let builder = || Trip::engine(MemoryStore::new(), Agency::default());
    let cases = [
        (builder().lease(Duration::ZERO), "`lease`"),
        (builder().max_calls(0), "`max_calls`"),
        (builder().draft(9), "`draft(9)`"),
    ];
    for (builder, name) in cases {
        let error = builder.start().await.unwrap_err();
        assert!(matches!(&error, StartError::Setting { problem, .. } if problem.starts_with(name)), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_longest_waits_do_not_overflow() {
    let (trips, agency) = running(MemoryStore::new()).await;
    agency.hang("hotel");
    let booking = spawn_fire(&trips, TripEvent::Book(1));
    agency.reached("hotel", 1).await;
    let (paid, seen, ()) = tokio::join!(
        async { trips.fire("t", TripEvent::Note("late".into())).wait(Duration::MAX).await },
        trips.wait_for("t", TripState::Booked, Duration::MAX),
        async {
            tokio::time::sleep(MINUTE).await;
            agency.resume();
        }
    );
    assert_eq!(
        [paid.unwrap().state, seen.unwrap().state, booking.await.unwrap().unwrap().state],
        [TripState::Booked; 3]
    );
}
