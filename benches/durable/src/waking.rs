//! From `send` to its action, on an engine that is idle.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use machine_postgres::PostgresStore;
use machine_runtime::store::Store;
use machine_runtime::{ActionResult, Step, state_machine};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::database::{Database, Kind};
use crate::load::{Latencies, new_id, sized};
use crate::report;

const REST: Duration = Duration::from_millis(23);

state_machine! {
    durable machine Door { initial: Shut, terminal: [] }

    transitions { Shut + Ring => _ { action: answer } }
}

#[derive(Clone)]
struct Porter(UnboundedSender<Instant>);

impl DoorActions for Porter {
    async fn answer(&self, _: &mut Step<Door>) -> ActionResult {
        Ok(self.0.send(Instant::now())?)
    }
}

async fn connect(kind: Kind, url: &str) -> Result<Arc<dyn Store>> {
    Ok(match kind {
        Kind::Postgres => Arc::new(PostgresStore::connect(url).await?.with_notifications()),
        _ => machine_any::connect(url).await?,
    })
}

/// An engine on a store of its own shares nothing with the other, and so stands for another process.
pub async fn waking(kind: Kind) -> Result<()> {
    let (database, (porter, mut answers)) = (Database::create(kind).await?, unbounded_channel());
    let worker = Door::engine(connect(kind, &database.url).await?, Porter(porter.clone())).start().await?;
    let client = Door::engine(connect(kind, &database.url).await?, Porter(porter)).client_only().start().await?;
    worker.create("door", ()).await?;
    let (mut fires, mut near, mut far) = (Latencies::default(), Latencies::default(), Latencies::default());
    for _ in 0..sized(200) {
        tokio::time::sleep(REST).await;
        fires.time(worker.fire("door", DoorEvent::Ring).key(new_id())).await?;
        answers.recv().await;
        for (sender, latencies) in [(&worker, &mut near), (&client, &mut far)] {
            tokio::time::sleep(REST).await;
            let start = Instant::now();
            sender.send("door", DoorEvent::Ring).await?;
            latencies.push(answers.recv().await.context("the porter is gone")? - start);
        }
    }
    report::latency_heading(&format!("{kind}, from a call to its action"));
    report::latencies("a whole fire", &fires);
    report::latencies("send, from the same engine", &near);
    report::latencies("send, from another process", &far);
    let in_fires = |latencies: &Latencies| latencies.percentile(50) / fires.percentile(50);
    report::at_most("from the same engine, in fires", in_fires(&near), 3.0);
    match kind {
        Kind::Postgres => report::at_most("from another process, in fires", in_fires(&far), 10.0),
        _ => report::figure("from another process, in fires", in_fires(&far)),
    }
    tokio::join!(worker.shutdown(), client.shutdown());
    database.remove().await
}
