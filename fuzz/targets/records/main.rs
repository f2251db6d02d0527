//! Damaged records: an operator's tool and an engine must refuse or park them, and neither panic nor spin.

#![no_main]

mod damage;
mod order;
mod stored;

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use libfuzzer_sys::arbitrary::Unstructured;
use libfuzzer_sys::fuzz_target;
use machine_runtime::admin::Admin;
use machine_runtime::{Filter, MemoryStore};

use crate::order::{ID, KEY, Order, OrderEvent, OrderState, Shop};
use crate::stored::Stored;

static SAMPLES: LazyLock<Vec<Stored>> = LazyLock::new(|| run(order::samples()));

fn run<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(work)
}

fuzz_target!(init: { LazyLock::force(&SAMPLES); }, |bytes: &[u8]| {
    let mut input = Unstructured::new(bytes);
    let calls: [u8; 3] = input.arbitrary().unwrap_or_default();
    let Ok(stored) = damage::sample(&SAMPLES, &mut input) else { return };
    run(async { exercise(stored.restore().await, calls).await });
});

async fn read_all(admin: &Admin) {
    _ = (admin.get(ID).await, admin.inbox(ID, 10).await, admin.history(ID).await, admin.history(ID).last(2).await);
    _ = (admin.at_step(ID, 2).await, admin.at_time(ID, SystemTime::now()).await, admin.versions().await);
    _ = (admin.list(&Filter::default(), None, 10).await, admin.counts().await, admin.traffic().await);
}

async fn exercise(store: MemoryStore, calls: [u8; 3]) {
    let admin = Admin::new(store.clone(), Order::GRAPH.name);
    read_all(&admin).await;
    let Ok(orders) = order::start(&store, Shop::Working).await else { return };
    for call in calls {
        match call % 12 {
            0 => _ = orders.fire(ID, OrderEvent::Pay(5)).key(KEY).await,
            1 => _ = orders.fire(ID, OrderEvent::Ship).await,
            2 => _ = orders.send(ID, OrderEvent::Cancel).key(KEY).await,
            3 => _ = admin.retry(ID).await,
            4 => _ = admin.skip(ID).await,
            5 => _ = admin.move_to(ID, "Paid").await,
            6 => _ = orders.migrate(ID, 1).await,
            7 => _ = orders.migrate_to(ID, 1, OrderState::Cart).await,
            8 => _ = admin.trim(ID, 2).await,
            9 => _ = orders.get(ID).await,
            10 => _ = admin.purge(ID).await,
            _ => store.clock().advance(Duration::from_secs(3 * 86_400)),
        }
        tokio::time::sleep(Duration::from_secs(15)).await;
    }
    orders.shutdown().await;
    read_all(&admin).await;
}
