//! Notices and joins that are cut, that wait beside busy regions, or whose guards fail.

use std::cell::Cell;
use std::sync::Arc;

use machine_runtime::testing::TestKit;
use machine_runtime::{ActionResult, Engine, EntryKind, MemoryStore, Status, Step, state_machine};

use super::{Desk, Mood};
use crate::support::DAY;

state_machine! {
    durable machine Parcel { initial: Packed, terminal: [Gone] }
    transitions { Packed + Leave => Gone }
}

async fn leave(kit: &TestKit, parcels: &Engine<Parcel>, id: &str) {
    parcels.fire(id, ParcelEvent::Leave).await.unwrap();
    kit.run_until_idle().await;
}

state_machine! {
    durable machine Order { context: u32, initial: New, terminal: [Closed] }
    children { Parcel { cancel: Leave } }
    actions {
        split { spawns: Parcel }
        thank { retries: 5, backoff: fixed(1h) }
        close { retries: 5, backoff: fixed(1h) }
    }
    transitions {
        New => Out { action: split }
        Out + ended(Parcel, _parcel) => _ { action: thank }
        Out + all_ended(Parcel) => Closed { action: close }
        Out + More => _ { interrupts: true, action: split }
        Out + Pause => Paused { interrupts: true }
        Paused + Resume => Out,
    }
}

impl OrderActions for Desk {
    async fn split(&self, step: &mut Step<Order>) -> ActionResult {
        step.ctx += 2;
        (step.ctx - 2..step.ctx).try_for_each(|number| step.spawn::<Parcel>(number.to_string(), ()))
    }

    async fn thank(&self, step: &mut Step<Order>) -> ActionResult {
        self.act("thank", step).await
    }

    async fn close(&self, step: &mut Step<Order>) -> ActionResult {
        self.act("close", step).await
    }
}

async fn order(desk: &Arc<Desk>) -> (TestKit, Engine<Order>, Engine<Parcel>) {
    let kit = TestKit::new();
    let orders = kit.start(|store| Order::engine(store, desk.clone())).await.unwrap();
    let parcels = kit.start(|store| Parcel::engine(store, ())).await.unwrap();
    orders.create("o", 0).await.unwrap();
    (kit, orders, parcels)
}

#[tokio::test]
async fn a_notice_whose_row_is_cut_waits_for_a_state_that_hears_it() {
    let desk = Desk::with(&[("thank", Mood::Errs)]);
    let (kit, orders, parcels) = order(&desk).await;
    leave(&kit, &parcels, "0").await;
    orders.fire("o", OrderEvent::Pause).await.unwrap();
    desk.mend("thank");
    leave(&kit, &parcels, "1").await;
    assert_eq!(desk.take(), "thank");
    orders.fire("o", OrderEvent::Resume).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(desk.take(), "thank +thank thank +thank close +close");
}

#[tokio::test]
async fn a_join_that_is_cut_waits_for_the_children_that_the_interrupt_spawns() {
    let desk = Desk::with(&[("close", Mood::Errs)]);
    let (kit, orders, parcels) = order(&desk).await;
    leave(&kit, &parcels, "0").await;
    leave(&kit, &parcels, "1").await;
    desk.mend("close");
    orders.fire("o", OrderEvent::More).await.unwrap();
    leave(&kit, &parcels, "2").await;
    assert_eq!(orders.get("o").await.unwrap().state, OrderState::Out);
    leave(&kit, &parcels, "3").await;
    assert_eq!(orders.get("o").await.unwrap().state, OrderState::Closed);
}

thread_local!(static GUARDS_PANIC: Cell<bool> = const { Cell::new(false) });

fn holds() -> bool {
    assert!(!GUARDS_PANIC.get(), "a guard's bug");
    true
}

state_machine! {
    durable machine Sale { initial: New, terminal: [Closed, Void] }
    children { Parcel { cancel: Leave } }
    states {
        Open {
            regions {
                Goods { initial: Out, terminal: [Arrived], states { Out, Arrived } }
                Money { initial: Due, terminal: [Paid], states { Due, Paid } }
            }
        }
    }
    actions { split { spawns: Parcel }, charge { retries: 1, backoff: fixed(2d) } }
    transitions {
        New => Open { action: split }
        Out + Hurry | after(1h) => _ { guard: holds() }
        Out + Nudge => _ { guard: holds() }
        Out + all_ended(Parcel) => Arrived,
        Due + Pay => Paid { action: charge, error_state: Due }
        Open + Cancel => Void { guard: holds() }
        Open + done => Closed,
    }
}

impl SaleActions for Desk {
    async fn split(&self, step: &mut Step<Sale>) -> ActionResult {
        step.spawn::<Parcel>("0", ())
    }

    async fn charge(&self, step: &mut Step<Sale>) -> ActionResult {
        self.act("charge", step).await
    }
}

async fn sale() -> (TestKit, Engine<Sale>) {
    let kit = TestKit::new();
    let sales = kit.start(|store| Sale::engine(store, Desk::with(&[("charge", Mood::Errs)]))).await.unwrap();
    sales.create("s", ()).await.unwrap();
    (kit, sales)
}

#[tokio::test]
async fn a_join_does_not_wait_for_another_regions_backoff() {
    let (kit, sales) = sale().await;
    let parcels = kit.start(|store| Parcel::engine(store, ())).await.unwrap();
    assert!(sales.fire("s", SaleEvent::Pay).await.unwrap().backing_off);
    leave(&kit, &parcels, "0").await;
    assert_eq!(sales.get("s").await.unwrap().active, [SaleState::Arrived, SaleState::Due]);
}

#[tokio::test]
async fn a_letter_whose_guard_panics_in_a_fork_is_kept_for_a_retry() {
    let (kit, sales) = sale().await;
    GUARDS_PANIC.set(true);
    sales.send("s", SaleEvent::Cancel).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(sales.get("s").await.unwrap().status, Status::Failed);
    GUARDS_PANIC.set(false);
    sales.retry("s").await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(sales.get("s").await.unwrap().state, SaleState::Void);
}

#[tokio::test]
async fn letters_and_timers_whose_guards_panic_wait_until_no_region_is_busy() {
    let (kit, sales) = sale().await;
    sales.fire("s", SaleEvent::Pay).await.unwrap();
    GUARDS_PANIC.set(true);
    for event in [SaleEvent::Hurry, SaleEvent::Nudge] {
        sales.send("s", event).await.unwrap();
    }
    kit.advance(DAY).await;
    let waiting = sales.get("s").await.unwrap();
    assert!(waiting.status == Status::Running && waiting.step < 12, "{waiting:?}");
    kit.advance(DAY).await;
    assert_eq!(sales.get("s").await.unwrap().status, Status::Failed);
    GUARDS_PANIC.set(false);
    sales.retry("s").await.unwrap();
    kit.run_until_idle().await;
    let history = sales.history("s").await.unwrap();
    let completed = history.iter().filter(|entry| entry.kind == EntryKind::Completed && entry.source == "Out");
    assert_eq!(completed.count(), 3, "{history:#?}");
}

mod narrower {
    use super::*;

    machine_runtime::state_machine! {
        pub durable machine Order { context: u32, initial: New, terminal: [Closed] }
        children { Parcel { cancel: Leave } }
        actions { split { spawns: Parcel } }
        transitions { New => Out { action: split } Out + ended(Parcel, _parcel) => Closed }
    }

    impl OrderActions for Desk {
        async fn split(&self, _: &mut Step<Order>) -> ActionResult {
            Ok(())
        }
    }
}

#[tokio::test]
async fn the_check_before_a_deployment_reads_the_letters_behind_a_notice() {
    let (store, desk) = (MemoryStore::new(), Desk::with(&[]));
    let orders = Order::engine(store.clone(), desk.clone()).client_only().start().await.unwrap();
    let parcels = Parcel::engine(store.clone(), ()).start().await.unwrap();
    orders.create("o", 0).await.unwrap();
    parcels.fire("0", ParcelEvent::Leave).await.unwrap();
    orders.send("o", OrderEvent::Pause).await.unwrap();
    let error = narrower::Order::engine(store, desk).replace_definitions(true).check().await.unwrap_err();
    assert!(error.to_string().contains("letter") && error.to_string().contains("Pause"), "{error}");
}
