//! Orders with regions, an interrupt and children, whose workers are killed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use machine_runtime::{ActionResult, Engine, Filter, Machine, Status, Step, state_machine};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::{Crew, Orders, Trade, persist, settle, start, under_load};
use crate::databases::Database;

on_each_store!(no_effect_is_doubled_and_each_end_is_heard_once);

const KILLS: usize = 10;
const PARCELS: usize = 3;

#[derive(Default, Serialize, Deserialize)]
pub struct Basket {
    charge: Option<String>,
    score: Option<String>,
    heard: Vec<String>,
}

state_machine! {
    /// A parcel that is not `sent` waits to be stopped.
    pub durable machine Parcel { context: bool, initial: Packing, terminal: [Delivered, Stopped] }

    transitions {
        Packing => Delivered { guard: *ctx, action: ship }
        Packing => Waiting { guard: !*ctx }
        Waiting + Stop => Stopped,
    }
}

state_machine! {
    pub durable machine Order { context: Basket, initial: New, terminal: [Complete, Cancelled] }

    children { Parcel { cancel: Stop } }

    states {
        Checking {
            regions {
                Payment { initial: Charging, terminal: [Charged], writes: [charge], states { Charging, Charged } }
                Fraud { initial: Scoring, terminal: [Cleared], writes: [score], states { Scoring, Cleared } }
            }
        }
    }

    actions {
        charge { undo: refund }
        split { spawns: Parcel }
        hear(id: String) => ctx.heard.push(id),
    }

    transitions {
        New + Place => Checking,
        Charging => Charged { action: charge }
        Scoring => Cleared { action: score }
        Checking + Cancel => Cancelled { interrupts: true, action: rollback }
        Checking + done => Fulfilling { action: [split, settle] }
        Fulfilling + Cancel => _,
        Fulfilling + ended(Parcel, parcel) => _ { action: [hear(parcel.id.clone()), cancel(Parcel)] }
        Fulfilling + all_ended(Parcel) => Complete,
    }
}

impl Orders {
    async fn act<M: Machine>(&self, step: &mut Step<M>, action: &str) -> Option<String> {
        let key = step.undoes().unwrap_or_else(|| step.key()).to_string();
        self.tell(step.id(), format!("{action} {key}"));
        sleep(Duration::from_millis(fastrand::u64(..20))).await;
        Some(key)
    }
}

impl ParcelActions for Orders {
    async fn ship(&self, step: &mut Step<Parcel>) -> ActionResult {
        self.act(step, "ship").await;
        Ok(())
    }
}

impl OrderActions for Orders {
    async fn charge(&self, step: &mut Step<Order>) -> ActionResult {
        step.ctx.charge = self.act(step, "charge").await;
        Ok(())
    }

    async fn refund(&self, step: &mut Step<Order>) -> ActionResult {
        self.act(step, "refund").await;
        Ok(())
    }

    async fn score(&self, step: &mut Step<Order>) -> ActionResult {
        step.ctx.score = self.act(step, "score").await;
        Ok(())
    }

    async fn split(&self, step: &mut Step<Order>) -> ActionResult {
        for number in 0..PARCELS {
            step.spawn::<Parcel>(format!("{}/{number}", step.id()), number == 0)?;
        }
        self.act(step, "split").await;
        Ok(())
    }
}

pub async fn work(orders: &Orders) -> (Engine<Order>, Engine<Parcel>) {
    let store = persist(|| machine_any::connect(&orders.store)).await;
    let parcels = start(|| Parcel::engine(store.clone(), orders.clone())).await;
    (start(|| Order::engine(store.clone(), orders.clone())).await, parcels)
}

async fn no_effect_is_doubled_and_each_end_is_heard_once(database: Database) {
    let crew = Crew::new(database, Trade::Family);
    let store = crew.database.store().await;
    let orders = start(|| Order::engine(store.clone(), crew.orders.clone()).client_only()).await;
    let parcels = start(|| Parcel::engine(store.clone(), crew.orders.clone()).client_only()).await;
    let add = async |number: usize| {
        let id = number.to_string();
        orders.send(&id, OrderEvent::Place).key("place").or_create(Basket::default()).await.is_ok()
            && (!number.is_multiple_of(3) || orders.send(&id, OrderEvent::Cancel).key("cancel").await.is_ok())
    };
    under_load(orders.admin(), 12, add, crew.kill_in_turn(KILLS)).await;
    let survivor = crew.hire();
    let ids = settle(&[orders.admin(), parcels.admin()]).await;
    survivor.kill().await;

    let (reports, mut keys) = (crew.reports(), BTreeMap::<_, BTreeSet<_>>::new());
    for report in &reports {
        let (action, key) = report.what.split_once(' ').unwrap();
        keys.entry((&*report.id, action)).or_default().insert(key);
    }
    assert!(keys.values().all(|keys| keys.len() == 1), "an effect had two keys: {keys:#?}");
    let key =
        |id: &str, action| keys.iter().find(|(of, _)| **of == (id, action)).and_then(|(_, keys)| keys.first().copied());
    let (mut complete, mut cut_after_split) = (0, 0);
    for id in &ids {
        let mut order = orders.get(id).await.unwrap();
        let history = orders.history(id).await.unwrap();
        if order.state == OrderState::Cancelled {
            assert!(key(id, "charge").is_none_or(|charge| key(id, "refund") == Some(charge)), "{history:#?}");
            // A `split` that completes after the interrupt has its children all the same, and the end cancels them.
            if parcels.get(format!("{id}/0")).await.is_ok() {
                assert!(key(id, "split").is_some(), "{history:#?}");
                cut_after_split += 1;
            }
            continue;
        }
        complete += 1;
        assert_eq!((order.ctx.charge.as_deref(), key(id, "refund")), (key(id, "charge"), None), "{history:#?}");
        assert!(order.ctx.charge.is_some() && order.ctx.score.is_some(), "a region's change was lost: {history:#?}");
        order.ctx.heard.sort();
        assert_eq!(
            order.ctx.heard,
            Vec::from_iter((0..PARCELS).map(|number| format!("{id}/{number}"))),
            "{history:#?}"
        );
    }
    let children = parcels.list(&Filter::default().status(Status::Finished), None, 10_000).await.unwrap();
    assert_eq!(children.len(), (complete + cut_after_split) * PARCELS, "a child has no parent, or is missing");
    println!(
        "{}: {} orders, {complete} complete; {} actions ran again",
        crew.database.kind,
        ids.len(),
        reports.len() - keys.len()
    );
    assert!(reports.len() > keys.len() && 0 < complete && complete < ids.len(), "the faults hit nothing");
    tokio::join!(orders.shutdown(), parcels.shutdown());
}
