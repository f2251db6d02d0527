//! A feed whose consumers are killed while another process makes the changes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use machine_runtime::{Change, Engine, state_machine};
use tokio::time::sleep;

use super::{Crew, Orders, Trade, persist, start, until};
use crate::databases::Database;

on_each_store!(a_consumer_that_is_killed_misses_nothing_and_keeps_the_order);

const KILLS: usize = 6;
/// An instance is purged after so many changes, and its id is used again.
const LIFE: u64 = 5;

state_machine! {
    pub durable machine Meter { context: u64, initial: Counting, terminal: [Stopped] }

    actions { count => *ctx += 1 }

    transitions {
        Counting + Tick => Counting { action: count }
        Counting + Stop => Stopped { action: count }
    }
}

/// It reports each change's number in the history of its id.
pub async fn work(orders: &Orders) -> Engine<Meter> {
    let store = persist(|| machine_any::connect(&orders.store)).await;
    start(|| {
        let orders = orders.clone();
        Meter::engine(store.clone(), ()).feed("witness", move |change: Change<MeterState, u64>| {
            orders.tell(&change.id, change.ctx + u64::from(change.purged));
            async {
                sleep(Duration::from_millis(fastrand::u64(..4))).await;
                if fastrand::u8(..50) == 0 { Err("the handler fails now and then".into()) } else { Ok(()) }
            }
        })
    })
    .await
}

async fn a_consumer_that_is_killed_misses_nothing_and_keeps_the_order(database: Database) {
    let crew = Crew::new(database, Trade::Feed);
    let store = crew.database.store().await;
    let meters = Meter::engine(store.clone(), ()).feed_elsewhere("witness").store_timeout(crate::site::PATIENCE);
    let (meters, is_over) = (meters.start().await.unwrap(), AtomicBool::new(false));
    let produce = async |id: String| {
        let mut changes = 0;
        while !is_over.load(Ordering::SeqCst) {
            meters.create(&id, changes).await.unwrap();
            for event in [MeterEvent::Tick, MeterEvent::Tick, MeterEvent::Stop] {
                meters.fire(&id, event).await.unwrap();
                sleep(Duration::from_millis(60)).await;
            }
            meters.purge(&id).await.unwrap();
            changes += LIFE;
        }
        (id, changes)
    };
    let faults = async {
        crew.kill_in_turn(KILLS).await;
        is_over.store(true, Ordering::SeqCst);
    };
    let (made, ()) = tokio::join!(join_all((0..8).map(|number| produce(number.to_string()))), faults);
    let survivor = crew.hire();
    until("the feed catches up", async || store.feed_lag("Meter", "witness").await.unwrap().changes == 0).await;
    survivor.kill().await;

    let total: u64 = made.iter().map(|(_, changes)| changes).sum();
    let seen = || {
        let mut seen = BTreeMap::new();
        for report in crew.reports() {
            let (number, next) = (report.what.parse::<u64>().unwrap(), seen.entry(report.id.clone()).or_insert(0));
            assert!(number <= *next, "{report:?} came before change {next}");
            *next = (*next).max(number + 1);
        }
        seen
    };
    until("each change is seen", async || seen() == BTreeMap::from_iter(made.clone())).await;
    let repeats = crew.reports().len() as u64 - total;
    println!("{}: {total} changes, and {repeats} came again", crew.database.kind);
    assert!(repeats > 0, "no kill hit a handler");
}
