//! Undos, failure states and doubt.

use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{Cause, EntryKind, Error, Status, state_machine};

use crate::support::*;

#[tokio::test]
async fn a_row_with_no_failure_state_undoes_its_actions_newest_first_and_stays() {
    let (kit, trips, agency) = drafted().await;
    kit.fail("confirm", Fault::Permanent);
    let error = trips.fire("t", TripEvent::Book(3)).await.unwrap_err();
    assert!(error.committed());
    assert_eq!(error.to_string(), "action `confirm` failed: the test kit failed it; instance \"t\" is in `Draft`");
    assert_eq!(agency.names(), ["flight 3", "hotel", "cancel_hotel", "cancel_flight 3"]);
    let calls = agency.calls();
    assert_eq!([&calls[2].undoes, &calls[3].undoes], [&Some(calls[1].key.clone()), &Some(calls[0].key.clone())]);
    let trip = trips.get("t").await.unwrap();
    assert_eq!((trip.status, trip.entering, trip.effects.len()), (Status::Running, None, 0));
}

#[tokio::test]
async fn an_action_in_doubt_is_undone_and_neither_it_nor_its_undo_changes_the_context() {
    let (kit, trips, agency) = drafted().await;
    kit.fail("hotel", Fault::LostAnswer);
    trips.fire("t", TripEvent::Book(1)).await.unwrap_err();
    assert_eq!(agency.names(), ["flight 1", "hotel", "cancel_hotel", "cancel_flight 1"]);
    assert_eq!(trips.get("t").await.unwrap().ctx.marks, ["flight 1", "cancel_flight 1"]);
}

#[tokio::test]
async fn a_permanent_failure_is_not_retried_or_undone_and_the_failure_state_rolls_back_the_rest() {
    let (kit, trips, _) = drafted().await;
    trips.fire("t", TripEvent::Book(1)).await.unwrap();
    kit.take_attempts();
    kit.fail("charge", Fault::Permanent);
    let error = trips.fire("t", TripEvent::Pay).await.unwrap_err();
    assert!(matches!(error, Error::ActionFailed { state: TripState::Cancelled, status: Status::Finished, .. }));
    assert_eq!(kit.take_attempts(), ["charge", "cancel_hotel", "cancel_flight"]);
}

state_machine! {
    durable machine Wire { initial: Open, terminal: [Sent, Void] }
    actions {
        hold { undo: release }
        transfer { undo: recall, retries: 2, backoff: fixed(1h) }
    }
    transitions {
        Open + Hold => _ { action: hold }
        Open + Release => _ { action: release }
        Open + Settle => _ { action: settle }
        Open + Send => Sent { action: transfer, fail_state: Void }
        Open + Drop => Void { action: rollback }
    }
}
idle_actions!(WireActions for Wire: hold, release, transfer, recall);

async fn wire() -> (TestKit, machine_runtime::Engine<Wire>) {
    let kit = TestKit::new();
    let wires = kit.start(|store| Wire::engine(store, ())).await.unwrap();
    wires.create("w", ()).await.unwrap();
    (kit, wires)
}

#[tokio::test]
async fn a_later_permanent_failure_does_not_clear_the_doubt() {
    let (kit, wires) = wire().await;
    kit.fail("transfer", Fault::Error);
    assert!(wires.fire("w", WireEvent::Send).await.unwrap().backing_off);
    kit.fail("transfer", Fault::Permanent);
    kit.advance(DAY).await;
    assert_eq!(kit.take_attempts(), ["transfer", "transfer", "recall"]);
    assert_eq!(state(&wires, "w").await, WireState::Void);
}

#[tokio::test]
async fn a_named_undo_takes_one_effect_or_none_and_settle_takes_all() {
    use WireEvent::{Drop, Hold, Release, Settle};
    let (kit, wires) = wire().await;
    let mut effects = Vec::new();
    for event in [Release, Hold, Hold, Release, Settle, Hold, Drop] {
        wires.fire("w", event).await.unwrap();
        effects.push(wires.get("w").await.unwrap().effects.len());
    }
    assert_eq!(effects, [0, 1, 2, 1, 0, 1, 0]);
    assert_eq!(kit.take_attempts(), ["hold", "hold", "release", "hold", "release"]);
}

#[tokio::test]
async fn too_many_effects_park_the_instance() {
    let (_kit, wires) = wire().await;
    for _ in 0..1000 {
        wires.fire("w", WireEvent::Hold).await.unwrap();
    }
    let error = wires.fire("w", WireEvent::Hold).await.unwrap_err();
    assert!(matches!(error, Error::Parked { cause: Cause::Limit { .. }, .. }), "{error}");
}

#[tokio::test]
async fn a_doubt_with_no_undo_is_journalled_and_the_same_call_gets_its_key_again() {
    let (kit, trips, agency) = drafted().await;
    kit.fail_next("confirm", Fault::LostAnswer, 1);
    trips.fire("t", TripEvent::Book(1)).await.unwrap_err();
    assert_eq!(count(&trips, "t", EntryKind::InDoubt).await, 1);
    trips.fire("t", TripEvent::Book(1)).await.unwrap();
    let (confirms, hotels) = (agency.keys("confirm"), agency.keys("hotel"));
    assert_eq!(confirms[0], confirms[1]);
    assert_ne!(hotels[0], hotels[1]);
}

#[tokio::test]
async fn an_undo_that_always_fails_keeps_its_count_across_restarts_and_parks() {
    state_machine! {
        durable machine Hire { initial: Free, terminal: [Hired] }
        actions { reserve { undo: free } free { retries: 2, backoff: fixed(1h) } }
        transitions { Free + Hire => Hired { action: [reserve, sign] } }
    }
    idle_actions!(HireActions for Hire: reserve, free, sign);
    let kit = TestKit::new();
    let start = || kit.start(|store| Hire::engine(store, ()));
    let mut hires = start().await.unwrap();
    kit.fail("sign", Fault::Permanent);
    kit.fail("free", Fault::Error);
    hires.create("h", ()).fire(HireEvent::Hire).await.unwrap_err();
    for _ in 0..5 {
        hires.shutdown().await;
        hires = start().await.unwrap();
        kit.advance(HOUR).await;
    }
    assert_eq!(kit.take_attempts(), ["reserve", "sign", "free", "free", "free"]);
    let hire = hires.get("h").await.unwrap();
    assert_eq!((hire.status, hire.activity.unwrap().failures), (Status::Failed, 3));
}

#[tokio::test]
async fn an_automatic_step_with_nowhere_to_go_and_a_guarded_loop_park() {
    state_machine! {
        durable machine Spin { context: bool, initial: A, terminal: [Z] }
        transitions {
            A => B { guard: *ctx }
            A => C { guard: else }
            B => A,
            C => Z { action: work }
        }
    }
    idle_actions!(SpinActions for Spin: work);
    let kit = TestKit::new();
    let spins = kit.start(|store| Spin::engine(store, ()).step_limit(50)).await.unwrap();
    kit.fail("work", Fault::Error);
    let failed = spins.create("fails", false).await.unwrap_err();
    assert!(matches!(failed, Error::ActionFailed { state: SpinState::C, status: Status::Failed, .. }), "{failed}");
    let looped = spins.create("loops", true).await.unwrap_err();
    assert!(looped.to_string().contains("50 automatic steps"), "{looped}");
}
