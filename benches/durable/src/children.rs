//! A parent that spawns its children, cancels them, and hears of each one's end.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use machine_runtime::store::{InstanceKey, Read};
use machine_runtime::{ActionResult, Step, state_machine};

use crate::database::{Database, Kind};
use crate::load::sized;
use crate::report;

state_machine! {
    durable machine Item { initial: Waiting, terminal: [Stopped] }

    transitions { Waiting + Stop => Stopped }
}

state_machine! {
    durable machine Batch { context: usize, initial: New, terminal: [Done] }

    children { Item { cancel: Stop } }

    events { Split(usize), Cancel }

    actions { split(count: usize) { spawns: Item }, count => *ctx += 1 }

    transitions {
        New + Split(count) => Running { action: split(count) }
        Running + Cancel => _ { action: cancel(Item) }
        Running + ended(Item, _item) => _ { action: count }
        Running + all_ended(Item) => Done,
    }
}

struct Splitter;

impl BatchActions for Splitter {
    async fn split(&self, step: &mut Step<Batch>, count: usize) -> ActionResult {
        (0..count).try_for_each(|number| step.spawn::<Item>(format!("{}/{number}", step.id()), ()))
    }
}

/// The seconds from the parent's creation to its end, and the bytes of its record while all of its children live.
async fn raise(kind: Kind, count: usize) -> Result<(f64, f64)> {
    let (database, patience) = (Database::create(kind).await?, Duration::from_secs(1800));
    let store = machine_any::connect(&database.url).await?;
    let items = Item::engine(store.clone(), ()).start().await?;
    let batches = Batch::engine(store.clone(), Splitter).start().await?;
    let start = Instant::now();
    batches.create("batch", 0).fire(BatchEvent::Split(count)).await?;
    let loaded = store.load(&[Read::new(InstanceKey::new("Batch", "batch"), None)]).await?.remove(0);
    batches.fire("batch", BatchEvent::Cancel).wait(patience).await?;
    batches.wait_for("batch", BatchState::Done, patience).await?;
    let (time, heard) = (start.elapsed(), batches.get("batch").await?.ctx);
    ensure!(heard == count, "the parent heard of {heard} of {count} children");
    tokio::join!(items.shutdown(), batches.shutdown());
    database.remove().await?;
    Ok((time.as_secs_f64(), loaded.record.context("the parent is gone")?.body.len() as f64))
}

pub async fn children(kind: Kind) -> Result<()> {
    println!("\n{kind}, a parent's children");
    let (few, many) = (raise(kind, sized(1000)).await?, raise(kind, sized(10_000)).await?);
    report::figure("1,000 children: seconds", few.0);
    report::figure("10,000 children: seconds", many.0);
    report::at_most("10,000, times 1,000", many.0 / few.0, 12.0);
    report::figure("the parent's record with 1,000: bytes", few.1);
    report::figure("the parent's record with 10,000: bytes", many.1);
    Ok(())
}
