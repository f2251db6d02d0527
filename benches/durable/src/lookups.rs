//! Finding an instance by an index, among a thousand and among a million.

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use machine_runtime::{Engine, Filter, state_machine};

use crate::database::{Database, Kind};
use crate::load::{Latencies, sized};
use crate::report;

const ORDERS_A_CUSTOMER: usize = 5;

state_machine! {
    durable machine Purchase { context: usize, initial: Open, terminal: [] }

    indexes { customer: *ctx / ORDERS_A_CUSTOMER, unique intent: *ctx }

    transitions { Open + Poke => _ }
}

struct Shelf {
    database: Database,
    engine: Engine<Purchase>,
    size: usize,
    lists: Latencies,
    letters: Latencies,
}

impl Shelf {
    async fn filled(kind: Kind, size: usize) -> Result<Self> {
        let database = Database::create(kind).await?;
        let engine = Purchase::engine(machine_any::connect(&database.url).await?, ()).start().await?;
        let create = |number: usize| engine.create(format!("purchase-{number:07}"), number).into_future();
        stream::iter(0..size).map(create).buffer_unordered(1000).try_for_each(async |_| Ok(())).await?;
        database.settle().await?;
        Ok(Self { database, engine, size, lists: Latencies::default(), letters: Latencies::default() })
    }

    async fn list(&mut self, number: usize) -> Result<()> {
        let filter = Filter::default().index("customer", number % self.size / ORDERS_A_CUSTOMER);
        let found = self.lists.time(self.engine.list(&filter, None, 100)).await?;
        ensure!(found.len() == ORDERS_A_CUSTOMER, "a customer has {} orders", found.len());
        Ok(())
    }

    async fn send(&mut self, number: usize) -> Result<()> {
        self.letters.time(self.engine.send_by("intent", number % self.size, PurchaseEvent::Poke)).await?;
        Ok(())
    }
}

pub async fn lookups(kind: Kind) -> Result<()> {
    let (mut few, mut many) = (Shelf::filled(kind, 1000).await?, Shelf::filled(kind, sized(1_000_000)).await?);
    // The prime scatters the turns over all of the values.
    let turns = || (0..sized(3000)).map(|turn| turn * 611_953);
    for number in turns() {
        few.list(number).await?;
        many.list(number).await?;
    }
    for number in turns() {
        few.send(number).await?;
        many.send(number).await?;
    }
    report::latency_heading(&format!("{kind}, by an index"));
    for (work, few, many) in [("list", &few.lists, &many.lists), ("send_by", &few.letters, &many.letters)] {
        report::latencies(&format!("{work}, among a thousand"), few);
        report::latencies(&format!("{work}, among a million"), many);
        report::at_most(
            &format!("{work}'s p50, times that among a thousand"),
            many.percentile(50) / few.percentile(50),
            1.5,
        );
    }
    for shelf in [few, many] {
        shelf.engine.shutdown().await;
        shelf.database.remove().await?;
    }
    Ok(())
}
