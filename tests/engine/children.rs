//! Instances that another spawns, hears of, joins and cancels.

use std::sync::{Arc, Mutex};

use machine_runtime::store::{InstanceKey, Read, Store};
use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{ActionResult, Engine, EntryKind, Error, Filter, MemoryStore, Status, Step, state_machine};
use serde::{Deserialize, Serialize};

use crate::support::*;

state_machine! {
    durable machine Parcel { context: u64, initial: Packing, terminal: [Delivered, Stopped] }
    transitions {
        Packing + Ship => InTransit,
        Packing + Stop => Stopped,
        InTransit + Stop => _,
        Packing | InTransit + Deliver => Delivered { action: sign }
    }
}

state_machine! {
    durable machine Survey { initial: Sent, terminal: [Answered] }
    transitions { Sent + Answer => Answered }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Basket {
    credit: u64,
    alerts: Vec<String>,
}

state_machine! {
    durable machine Order { context: Basket, initial: Open, terminal: [Complete, Abandoned] }

    events { Split(Vec<u64>), Hold(Vec<u64>), Resume, Cancel, Abandon, Poll, Sneak }

    children { Parcel { cancel: Stop }, Survey { detach: true } }

    actions {
        split(parcels: Vec<u64>) { spawns: Parcel }
        poll { spawns: Survey }
        credit(cents: u64),
        alert(id: String) => ctx.alerts.push(id),
    }

    transitions {
        Open + Split(parcels) => Fulfilling { action: split(parcels) }
        Open + Hold(parcels) => Held { action: split(parcels) }
        Open + Poll => _ { action: poll }
        Open + Sneak => _ { action: sneak }
        Held + Resume => Fulfilling,
        Fulfilling + Cancel => _ { action: cancel(Parcel) }
        Fulfilling + ended(Parcel, parcel) => _ { guard: parcel.state == ParcelState::Stopped, action: credit(parcel.ctx) }
        Fulfilling + parked(Parcel, parcel) => _ { action: alert(parcel.id.clone()) }
        Fulfilling + all_ended(Parcel) => Complete,
        Open | Held | Fulfilling + Abandon => Abandoned,
    }
}

idle_actions!(ParcelActions for Parcel: sign);

impl OrderActions for () {
    async fn split(&self, step: &mut Step<Order>, parcels: Vec<u64>) -> ActionResult {
        parcels.into_iter().try_for_each(|cents| step.spawn::<Parcel>(format!("p{cents}"), cents))
    }

    async fn poll(&self, step: &mut Step<Order>) -> ActionResult {
        step.spawn::<Survey>("s", ())?;
        step.send::<Survey>("s", SurveyEvent::Answer)
    }

    async fn sneak(&self, step: &mut Step<Order>) -> ActionResult {
        step.spawn::<Parcel>("p", 0)
    }

    async fn credit(&self, step: &mut Step<Order>, cents: u64) -> ActionResult {
        step.ctx.credit += cents;
        Ok(())
    }
}

/// The order `o`, after this event.
async fn placed(kit: &TestKit, event: OrderEvent) -> (Engine<Order>, Engine<Parcel>) {
    let orders = kit.start(|store| Order::engine(store, ()).inbox_capacity(1)).await.unwrap();
    let depot = kit.start(|store| Parcel::engine(store, ())).await.unwrap();
    orders.create("o", Basket::default()).fire(event).await.unwrap();
    kit.run_until_idle().await;
    (orders, depot)
}

async fn states(depot: &Engine<Parcel>) -> Vec<String> {
    depot.list(&Filter::default(), None, 10).await.unwrap().into_iter().map(|parcel| parcel.state).collect()
}

async fn order(orders: &Engine<Order>) -> (OrderState, u64) {
    let order = orders.get("o").await.unwrap();
    (order.state, order.ctx.credit)
}

#[tokio::test]
async fn each_is_spawned_cancelled_and_heard_once_whichever_commit_a_crash_follows() {
    TestKit::crash_at_each_commit(async |kit| {
        let (orders, depot) = placed(kit, OrderEvent::Split(vec![10, 20, 40])).await;
        depot.fire("p20", ParcelEvent::Ship).await.unwrap();
        orders.fire("o", OrderEvent::Cancel).await.unwrap();
        kit.run_until_idle().await;
        assert_eq!(order(&orders).await, (OrderState::Fulfilling, 50));
        depot.fire("p20", ParcelEvent::Deliver).await.unwrap();
        kit.run_until_idle().await;
        assert_eq!(order(&orders).await, (OrderState::Complete, 50));
        assert_eq!(states(&depot).await, ["Stopped", "Delivered", "Stopped"]);
        assert_eq!(
            [count(&orders, "o", EntryKind::Noticed).await, count(&orders, "o", EntryKind::Dropped).await],
            [1, 0]
        );
    })
    .await;
}

#[tokio::test]
async fn none_exists_unless_its_action_completes() {
    let kit = TestKit::new();
    let (orders, depot) = placed(&kit, OrderEvent::Poll).await;
    depot.create("p2", 0).await.unwrap();
    let error = orders.fire("o", OrderEvent::Split(vec![1, 2])).await.unwrap_err();
    assert!(error.to_string().contains(r#"there is already a Parcel with the id "p2""#), "{error}");
    assert!(orders.fire("o", OrderEvent::Split(vec![3, 3])).await.is_err());
    let error = orders.fire("o", OrderEvent::Sneak).await.unwrap_err();
    assert!(error.to_string().contains("unless it is declared with `spawns: Parcel`"), "{error}");
    kit.fail("split", Fault::LostAnswer);
    assert!(orders.fire("o", OrderEvent::Split(vec![4])).await.is_err());
    assert_eq!(states(&depot).await.len(), 1);

    // Its own engine may start at any time, and it can be mailed by the action that spawns it.
    let surveys = kit.start(|store| Survey::engine(store, ())).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(state(&surveys, "s").await, SurveyState::Answered);
}

state_machine! {
    durable machine Van { initial: Idle, terminal: [Back, Gone], versions: 1..=3 }
    children { Parcel }
    actions { load { spawns: Parcel, undo: unload, retries: 3 } }
    transitions {
        Idle + Load => Out { action: load, versions: ..=1 }
        Idle + Load => Out { versions: 2..=2 }
        Idle + Load => Out { action: load, versions: 3.. }
        Idle + Scrap => Gone,
        Out + all_ended(Parcel) => Back { versions: ..=1 }
        Out + Close => Back { versions: 2..=2 }
        Out + all_ended(Parcel) => Back { versions: 3.. }
    }
}

impl VanActions for () {
    async fn load(&self, step: &mut Step<Van>) -> ActionResult {
        step.spawn::<Parcel>("p", 0)
    }

    async fn unload(&self, _: &mut Step<Van>) -> ActionResult {
        Ok(())
    }
}

#[tokio::test]
async fn an_action_whose_childs_id_is_taken_is_undone_and_not_repeated() {
    let kit = TestKit::new();
    let vans = kit.start(|store| Van::engine(store, ())).await.unwrap();
    kit.start(|store| Parcel::engine(store, ())).await.unwrap().create("p", 0).await.unwrap();
    vans.create("v", ()).await.unwrap();
    vans.fire("v", VanEvent::Load).await.unwrap_err();
    assert_eq!(kit.take_attempts(), ["load", "unload"]);
}

#[tokio::test]
async fn a_migration_that_could_orphan_a_child_is_refused() {
    let kit = TestKit::new();
    let vans = kit.start(|store| Van::engine(store, ())).await.unwrap();
    let _depot = kit.start(|store| Parcel::engine(store, ())).await.unwrap();
    vans.create("v", ()).version(1).fire(VanEvent::Load).await.unwrap();
    let error = vans.migrate("v", 2).await.unwrap_err();
    assert!(error.to_string().contains("could finish on version 2 while a `Parcel` is live"), "{error}");
    vans.migrate("v", 3).await.unwrap();
}

#[tokio::test]
async fn with_no_children_all_have_ended_on_arrival() {
    let (orders, _) = placed(&TestKit::new(), OrderEvent::Split(Vec::new())).await;
    assert_eq!(order(&orders).await, (OrderState::Complete, 0));
}

#[tokio::test]
async fn notices_wait_for_a_state_that_hears_them_and_take_no_room_in_the_inbox() {
    let kit = TestKit::new();
    let (orders, depot) = placed(&kit, OrderEvent::Hold(vec![1, 2, 4])).await;
    for id in ["p1", "p2", "p4"] {
        depot.fire(id, ParcelEvent::Stop).await.unwrap();
    }
    kit.run_until_idle().await;
    assert_eq!((order(&orders).await, orders.admin().inbox("o", 10).await.unwrap().len()), ((OrderState::Held, 0), 3));
    orders.send("o", OrderEvent::Resume).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(order(&orders).await, (OrderState::Complete, 7));
}

#[tokio::test]
async fn a_notice_whose_row_fails_in_any_way_parks_the_parent_and_is_kept() {
    let kit = TestKit::new();
    let (orders, depot) = placed(&kit, OrderEvent::Split(vec![5])).await;
    kit.fail_next("credit", Fault::Permanent, 1);
    depot.fire("p5", ParcelEvent::Stop).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(orders.get("o").await.unwrap().status, Status::Failed);
    orders.retry("o").await.unwrap();
    assert_eq!(order(&orders).await, (OrderState::Complete, 5));
}

#[tokio::test]
async fn the_parent_hears_of_a_parked_child_and_of_an_operator_who_ends_it() {
    let kit = TestKit::new();
    let (orders, depot) = placed(&kit, OrderEvent::Split(vec![5])).await;
    kit.fail("sign", Fault::Error);
    depot.send("p5", ParcelEvent::Deliver).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(orders.get("o").await.unwrap().ctx.alerts, ["p5"]);

    let error = depot.purge("p5").await.unwrap_err();
    assert!(
        matches!(error, Error::Refused { .. }) && error.to_string().contains("live child of `Order` \"o\""),
        "{error}"
    );
    depot.admin().move_to("p5", "Stopped").await.unwrap();
    depot.purge("p5").await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(order(&orders).await, (OrderState::Complete, 5));
}

#[tokio::test]
async fn a_parent_that_finishes_is_moved_or_is_purged_cancels_its_children() {
    for way in 0..3 {
        let kit = TestKit::new();
        let (orders, depot) = placed(&kit, OrderEvent::Hold(vec![1, 2])).await;
        match way {
            0 => drop(orders.fire("o", OrderEvent::Abandon).await.unwrap()),
            1 => orders.admin().move_to("o", "Abandoned").await.unwrap(),
            _ => orders.purge("o").await.unwrap(),
        }
        kit.run_until_idle().await;
        assert_eq!(states(&depot).await, ["Stopped"; 2]);
    }
}

#[tokio::test]
async fn notices_and_cancels_are_for_one_incarnation() {
    let kit = TestKit::new();
    let (orders, depot) = placed(&kit, OrderEvent::Split(vec![1, 2])).await;
    depot.fire("p1", ParcelEvent::Ship).await.unwrap();
    depot.fire("p2", ParcelEvent::Deliver).await.unwrap();
    depot.purge("p2").await.unwrap();
    depot.create("p2", 2).await.unwrap();
    orders.purge("o").await.unwrap();
    orders.create("o", Basket::default()).fire(OrderEvent::Split(vec![4])).await.unwrap();
    depot.move_to("p1", ParcelState::Stopped).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(order(&orders).await, (OrderState::Fulfilling, 0));
    assert_eq!(states(&depot).await, ["Stopped", "Packing", "Packing"]);
}

#[tokio::test]
async fn a_parents_record_and_the_commits_for_each_child_do_not_grow() {
    let mut costs = Vec::new();
    for children in [20, 90] {
        let (kit, mut store) = (TestKit::new(), None::<MemoryStore>);
        let orders = kit.start(|kits| Order::engine(store.insert(kits).clone(), ())).await.unwrap();
        let depot = kit.start(|store| Parcel::engine(store, ())).await.unwrap();
        orders.create("o", Basket::default()).fire(OrderEvent::Hold((10..10 + children).collect())).await.unwrap();
        for child in 10..10 + children {
            depot.fire(format!("p{child}"), ParcelEvent::Deliver).await.unwrap();
        }
        kit.run_until_idle().await;
        let loaded = store.unwrap().load(&[Read::new(InstanceKey::new("Order", "o"), None)]).await.unwrap();
        orders.fire("o", OrderEvent::Resume).await.unwrap();
        kit.run_until_idle().await;
        let order = orders.get("o").await.unwrap();
        costs.push((order.state, order.step - 2 * children, loaded[0].record.as_ref().unwrap().body.len()));
    }
    assert_eq!([(costs[0].0, costs[0].1), (costs[1].0, costs[1].1)], [(OrderState::Complete, 3); 2]);
    assert!(costs[1].2 < costs[0].2 + 10, "{costs:?}");
}

#[tokio::test]
async fn a_tool_sees_the_family_and_a_childs_feed_hears_of_its_creation() {
    let (kit, heard) = (TestKit::new(), Arc::new(Mutex::new(Vec::new())));
    let orders = kit.start(|store| Order::engine(store, ())).await.unwrap();
    let told = heard.clone();
    let note = move |change: machine_runtime::Change<ParcelState, u64>| {
        told.lock().unwrap().extend(change.entries.iter().map(|entry| (change.ctx, entry.kind)));
        async { Ok(()) }
    };
    let depot = kit.start(|store| Parcel::engine(store, ()).feed("log", note)).await.unwrap();
    orders.create("o", Basket::default()).fire(OrderEvent::Split(vec![1, 2])).await.unwrap();
    depot.fire("p2", ParcelEvent::Stop).await.unwrap();
    kit.run_until_idle().await;
    heard.lock().unwrap().sort_by_key(|&(parcel, _)| parcel);
    assert_eq!(*heard.lock().unwrap(), [(1, EntryKind::Created), (2, EntryKind::Created), (2, EntryKind::Completed)]);

    assert_eq!(depot.admin().family("p1").await.unwrap().parent, Some(InstanceKey::new("Order", "o")));
    let children = orders.admin().family("o").await.unwrap().children.remove(0);
    let counts: Vec<_> = children.counts.iter().map(|count| (count.state.as_str(), count.instances)).collect();
    assert_eq!(
        (children.machine.as_str(), children.awaited, counts),
        ("Parcel", 1, vec![("Packing", 1), ("Stopped", 1)])
    );
    let live = Filter::default().status(Status::Running);
    assert_eq!(orders.admin().children("o", "Parcel", &live, None, 10).await.unwrap()[0].id, "p1");
}

#[tokio::test]
async fn a_lone_step_shows_what_it_spawned_and_an_old_store_is_refused() {
    let mut step = Step::for_test("o", Basket::default());
    ().split(&mut step, vec![7]).await.unwrap();
    assert_eq!(step.spawned::<Parcel>(), [("p7".to_owned(), 7)]);
    let error = Order::engine(Flaky::default(), ()).start().await.unwrap_err();
    assert!(error.to_string().contains("CHILDREN"), "{error}");
}
