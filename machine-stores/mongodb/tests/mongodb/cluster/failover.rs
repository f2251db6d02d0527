use std::cell::Cell;
use std::time::Duration;

use futures_util::future::{join, join_all};
use machine_mongodb::MongodbStore;
use machine_runtime::{ActionResult, Step, state_machine};
use mongodb::bson::doc;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::{primary, replica_set};

const CALLERS: usize = 32;
/// How many events are acknowledged before the failover, and how many more after it.
const EVENTS: u32 = 2000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Book {
    entries: Vec<u32>,
}

state_machine! {
    pub durable machine Ledger {
        context: Book,
        initial: Open,
        terminal: [Closed],
    }

    events { Enter { entry: u32 }, Close }

    actions { enter(entry: u32) }

    transitions {
        Open + Enter { entry } => _ { action: enter(entry) }
        Open + Close => Closed
    }
}

struct Clerk;

impl LedgerActions for Clerk {
    async fn enter(&self, step: &mut Step<Ledger>, entry: u32) -> ActionResult {
        step.ctx.entries.push(entry);
        Ok(())
    }
}

#[tokio::test]
#[ignore = "needs a MongoDB cluster: scripts/mongodb-cluster-tests"]
async fn nothing_acknowledged_is_lost_with_the_primary() {
    let mut members = replica_set("trio", 3, &["--setParameter", "enableTestCommands=1"]).await;
    let hosts: Vec<_> = members.iter().map(|member| member.address.as_str()).collect();
    let url = format!("mongodb://{}/shop?replicaSet=trio", hosts.join(","));
    let start = async || {
        let store = MongodbStore::connect(&url).await.unwrap();
        Ledger::engine(store, Clerk).lease(Duration::from_secs(5)).start().await.unwrap()
    };
    let engine = start().await;
    let ids: Vec<_> = (0..CALLERS).map(|n| n.to_string()).collect();
    for id in &ids {
        engine.create(id, Book::default()).await.unwrap();
    }

    // A caller never repeats what was acknowledged, so an entry that the failover lost stays lost.
    let (acknowledged, errors, stop) = (Cell::new(0), Cell::new(0), Cell::new(false));
    let caller = async |id: &String| {
        let mut entry = 0;
        while !stop.get() {
            while engine.fire(id, LedgerEvent::Enter { entry }).key(entry.to_string()).await.is_err() {
                errors.set(errors.get() + 1);
                sleep(Duration::from_millis(200)).await;
            }
            acknowledged.set(acknowledged.get() + 1);
            entry += 1;
        }
        entry
    };
    let more_events = async || {
        let goal = acknowledged.get() + EVENTS;
        while acknowledged.get() < goal {
            sleep(Duration::from_millis(10)).await;
        }
    };
    let failover = async {
        more_events().await;
        let doomed = members.remove(primary(&members).await);
        let stop_replication = async |mode| {
            for secondary in &members {
                let command = doc! { "configureFailPoint": "stopReplProducer", "mode": mode };
                secondary.database("admin").await.run_command(command).await.unwrap();
            }
        };
        // So the primary dies with writes that no other member has.
        stop_replication("alwaysOn").await;
        sleep(Duration::from_secs(2)).await;
        drop(doomed);
        stop_replication("off").await;
        more_events().await;
        stop.set(true);
    };
    let run = join(join_all(ids.iter().map(caller)), failover);
    let (entries, ()) = timeout(Duration::from_secs(600), run).await.expect("the callers never got through");
    engine.shutdown().await;

    let reader = start().await;
    for (id, count) in ids.iter().zip(entries) {
        assert_eq!(reader.get(id).await.unwrap().ctx.entries, Vec::from_iter(0..count), "the entries of {id}");
    }
    reader.shutdown().await;
    println!(
        "{} events were acknowledged and kept, once each; {} calls were repeated",
        acknowledged.get(),
        errors.get()
    );
}
