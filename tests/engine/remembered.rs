//! An event for an instance that this engine wrote last needs no load, and still gets the answer that a load would give.

use std::time::Duration;

use machine_runtime::{Engine, Error, state_machine};

use crate::support::*;

state_machine! {
    durable machine Meter { context: Vec<u8>, initial: On, terminal: [Off] }
    events { Note(u8), NeedTwo }
    actions { note(number: u8) => ctx.push(number) }
    transitions {
        On + Note(number) => _ { action: note(number) }
        On + NeedTwo => _ { guard: ctx.contains(&2) }
        On + after(1d) => Off,
    }
}

/// The first engine has just written the instance `m`. Neither looks for what is due within a test's time.
async fn pair() -> (Crowded, Engine<Meter>, Engine<Meter>) {
    let store = Crowded::new();
    let start = async || Meter::engine(store.clone(), ()).poll_interval(HOUR).start().await.unwrap();
    let ours = start().await;
    let other = Meter::engine(store.clone(), ()).client_only().start().await.unwrap();
    tokio::time::sleep(Duration::from_secs(1)).await;
    ours.create("m", Vec::new()).fire(MeterEvent::Note(1)).key("first").await.unwrap();
    (store, ours, other)
}

async fn notes(meters: &Engine<Meter>) -> Vec<u8> {
    meters.get("m").await.unwrap().ctx
}

#[tokio::test(start_paused = true)]
async fn an_event_costs_one_round_trip_there_and_two_elsewhere() {
    let (store, ours, other) = pair().await;
    let trips = || store.calls("load") + store.calls("commit");
    let before = trips();
    ours.fire("m", MeterEvent::Note(2)).key("k").await.unwrap();
    assert_eq!(trips() - before, 1);
    other.fire("m", MeterEvent::Note(3)).key("l").await.unwrap();
    assert_eq!(trips() - before, 3);
}

#[tokio::test(start_paused = true)]
async fn a_used_key_is_answered_as_a_duplicate() {
    let (_, ours, _) = pair().await;
    assert!(ours.fire("m", MeterEvent::Note(1)).key("first").await.unwrap().duplicate);
    assert_eq!(notes(&ours).await, [1]);
}

#[tokio::test(start_paused = true)]
async fn mail_from_another_process_goes_first() {
    let (_, ours, other) = pair().await;
    other.send("m", MeterEvent::Note(2)).await.unwrap();
    ours.fire("m", MeterEvent::Note(3)).await.unwrap();
    assert_eq!(notes(&ours).await, [1, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_timer_that_is_due_by_the_stores_clock_goes_first() {
    let (store, ours, _) = pair().await;
    store.inner.clock().advance(DAY);
    assert!(matches!(ours.fire("m", MeterEvent::Note(2)).await, Err(Error::Finished { .. })));
}

#[tokio::test(start_paused = true)]
async fn neither_a_refusal_nor_a_success_rests_on_a_record_that_is_out_of_date() {
    let (_, ours, other) = pair().await;
    other.fire("m", MeterEvent::Note(2)).await.unwrap();
    ours.fire("m", MeterEvent::NeedTwo).await.unwrap();
    other.purge("m").await.unwrap();
    assert!(matches!(ours.fire("m", MeterEvent::NeedTwo).await, Err(Error::NotFound { .. })));
}

#[tokio::test(start_paused = true)]
async fn engines_that_take_turns_stop_guessing() {
    let (store, ours, other) = pair().await;
    let before = store.calls("commit");
    for engine in [&other, &ours].repeat(100) {
        engine.fire("m", MeterEvent::Note(0)).await.unwrap();
    }
    assert!(store.calls("commit") - before < 240, "{}", store.calls("commit") - before);
}
