//! `send`, `defer`, `step.send` and `wait_for`.

use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{ActionResult, Engine, EntryKind, Error, MemoryStore, Step, state_machine};

use crate::support::*;

state_machine! {
    durable machine Parcel { context: String, initial: Packing, terminal: [Delivered, Lost] }
    states { Packing { defer: [Scan] } }
    transitions {
        Packing + Ship => Shipped,
        Shipped + Scan => Scanned,
        Shipped + after(1d) => Lost,
        Scanned + Deliver => Delivered { action: tell_trip }
    }
}

struct Depot;

impl ParcelActions for Depot {
    async fn tell_trip(&self, step: &mut Step<Parcel>) -> ActionResult {
        step.send::<Trip>(step.ctx.clone(), TripEvent::Note(format!("{} came", step.id())))
    }
}

async fn packing(kit: &TestKit) -> Engine<Parcel> {
    let parcels = kit.start(|store| Parcel::engine(store, Depot).inbox_capacity(3)).await.unwrap();
    parcels.create("p", "t".into()).await.unwrap();
    parcels
}

#[tokio::test]
async fn an_early_event_waits_if_it_is_deferred_and_is_dropped_if_not() {
    let kit = TestKit::new();
    let parcels = packing(&kit).await;
    parcels.send("p", ParcelEvent::Scan).await.unwrap();
    parcels.send("p", ParcelEvent::Deliver).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(kinds(&parcels, "p").await, [EntryKind::Created, EntryKind::Deferred, EntryKind::Dropped]);
    parcels.fire("p", ParcelEvent::Ship).await.unwrap();
    kit.run_until_idle().await;
    let parcel = parcels.get("p").await.unwrap();
    assert_eq!((parcel.state, parcel.inbox_len), (ParcelState::Scanned, 0));
}

#[tokio::test]
async fn a_key_is_one_event_whether_it_is_sent_or_fired() {
    let kit = TestKit::new();
    let parcels = packing(&kit).await;
    let send = || parcels.send("p", ParcelEvent::Ship).key("k");
    assert_eq!([send().await.unwrap().duplicate, send().await.unwrap().duplicate], [false, true]);
    let fired = parcels.fire("p", ParcelEvent::Ship).key("k").await.unwrap();
    assert_eq!((fired.state, fired.duplicate, send().await.unwrap().duplicate), (ParcelState::Shipped, true, true));
    assert_eq!(kinds(&parcels, "p").await, [EntryKind::Created, EntryKind::Completed]);
}

#[tokio::test]
async fn a_full_inbox_refuses_and_does_not_use_up_the_key() {
    let kit = TestKit::new();
    let parcels = packing(&kit).await;
    for _ in 0..3 {
        parcels.send("p", ParcelEvent::Deliver).await.unwrap();
    }
    let send = || parcels.send("p", ParcelEvent::Ship).key("k");
    assert!(matches!(send().await, Err(Error::InboxFull { capacity: 3, .. })));
    kit.run_until_idle().await;
    assert!(!send().await.unwrap().duplicate);
}

#[tokio::test]
async fn an_actions_mail_goes_with_its_completion_and_not_without() {
    let (kit, trips, _) = drafted().await;
    let parcels = packing(&kit).await;
    parcels.move_to("p", ParcelState::Scanned).await.unwrap();
    kit.fail_next("tell_trip", Fault::LostAnswer, 1);
    parcels.fire("p", ParcelEvent::Deliver).await.unwrap_err();
    assert_eq!(trips.get("t").await.unwrap().inbox_len, 0);
    parcels.fire("p", ParcelEvent::Deliver).await.unwrap();
    assert_eq!(trips.get("t").await.unwrap().inbox_len, 1);
    kit.run_until_idle().await;
    assert_eq!(trips.get("t").await.unwrap().ctx.note, "p came");
}

#[tokio::test]
async fn mail_for_nobody_fails_the_action_that_sends_it() {
    let kit = TestKit::new();
    let parcels = packing(&kit).await;
    parcels.move_to("p", ParcelState::Scanned).await.unwrap();
    let error = parcels.fire("p", ParcelEvent::Deliver).await.unwrap_err();
    assert!(error.to_string().contains("`Trip` \"t\": there is no such instance"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn mail_that_came_in_time_beats_the_deadline_however_late_it_is_read() {
    let store = MemoryStore::new();
    let parcels = Parcel::engine(Flaky::cut_off(store.clone()), Depot).start().await.unwrap();
    for id in ["early", "late"] {
        parcels.create(id, String::new()).fire(ParcelEvent::Ship).await.unwrap();
    }
    for id in ["early", "late"] {
        parcels.send(id, ParcelEvent::Scan).await.unwrap();
        store.clock().advance(2 * DAY);
    }
    let reader = Parcel::engine(store, Depot).start().await.unwrap();
    reader.wait_for("early", ParcelState::Scanned, MINUTE).await.unwrap();
    reader.wait_for("late", ParcelState::Lost, MINUTE).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn mail_is_taken_during_work_and_applied_in_order_after_it() {
    let (trips, agency) = running(MemoryStore::new()).await;
    agency.hang("hotel");
    spawn_fire(&trips, TripEvent::Book(1));
    agency.reached("hotel", 1).await;
    for event in [TripEvent::Note("a".into()), TripEvent::Note("b".into()), TripEvent::Pay, TripEvent::Finish] {
        trips.send("t", event).await.unwrap();
    }
    let (passed, ()) = tokio::join!(trips.wait_for("t", TripState::Paid, HOUR), async {
        tokio::time::sleep(MINUTE).await;
        agency.resume();
    });
    assert_eq!(passed.unwrap().ctx.note, "b");
    trips.wait_for("t", TripState::Done, HOUR).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_wait_ends_with_its_time_or_with_the_instance() {
    let (trips, _) = running(MemoryStore::new()).await;
    let wait = || trips.wait_for("t", TripState::Done, MINUTE);
    assert!(matches!(wait().await, Err(Error::WaitTimedOut { state: TripState::Draft, .. })));
    trips.move_to("t", TripState::Cancelled).await.unwrap();
    assert!(matches!(wait().await, Err(Error::Finished { state: TripState::Cancelled, .. })));
}
