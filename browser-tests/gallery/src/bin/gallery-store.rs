//! Fills a new SQLite file for the console's tests, prints `ready`, and serves it until its input ends.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use machine_gallery::claim::{Claim, ClaimActions, ClaimData};
use machine_gallery::parcel::{Parcel, ParcelActions, ParcelData, ParcelEvent};
use machine_runtime::graph::Trigger;
use machine_runtime::{ActionError, ActionResult, Engine, Step};
use machine_sqlite::SqliteStore;

const HOSTILE: &str = "<script>alert(1)</script>\"'&#/../?";

#[derive(Default)]
struct Depot {
    is_printer_jammed: AtomicBool,
}

impl ParcelActions for Depot {
    async fn weigh(&self, step: &mut Step<Parcel>) -> ActionResult {
        step.ctx.grams = Some(1250);
        Ok(())
    }

    async fn forget_weight(&self, _: &mut Step<Parcel>) -> ActionResult {
        Ok(())
    }

    async fn print_label(&self, step: &mut Step<Parcel>) -> ActionResult {
        if self.is_printer_jammed.load(Ordering::Relaxed) {
            return Err(format!("the printer jammed on {}", step.ctx.note).into());
        }
        Ok(())
    }

    async fn sign(&self, step: &mut Step<Parcel>, signed_by: String) -> ActionResult {
        step.ctx.signed_by = Some(signed_by);
        Ok(())
    }
}

struct Insurer;

impl Insurer {
    fn failing_one_in(count: u64, step: &Step<Claim>) -> ActionResult {
        if step.ctx.amount.is_multiple_of(count) { Err(ActionError::permanent("the service is down")) } else { Ok(()) }
    }
}

impl ClaimActions for Insurer {
    async fn score(&self, step: &mut Step<Claim>) -> ActionResult {
        Self::failing_one_in(13, step)
    }

    async fn price(&self, step: &mut Step<Claim>) -> ActionResult {
        Self::failing_one_in(11, step)
    }

    async fn transfer(&self, step: &mut Step<Claim>) -> ActionResult {
        Self::failing_one_in(7, step)
    }
}

async fn add_parcels(parcels: &Engine<Parcel>, depot: &Depot) -> Result<(), Box<dyn Error>> {
    let data = |note: &str| ParcelData { note: note.into(), serial: u64::MAX, ..ParcelData::default() };
    for number in 0..60 {
        parcels.create(format!("packed-{number:02}"), data("")).await?;
    }
    parcels.create("old", data("")).version(1).await?;
    parcels.create("early-mail", data("")).await?;
    parcels.send("early-mail", ParcelEvent::Deliver { signed_by: "Kim".into() }).await?;
    for id in ["to-send", "much-scanned"] {
        parcels.create(id, data("")).fire(ParcelEvent::Dispatch).await?;
    }
    for _ in 0..120 {
        parcels.fire("much-scanned", ParcelEvent::Scan).await?;
    }
    depot.is_printer_jammed.store(true, Ordering::Relaxed);
    for id in ["jammed", "to-retry", "to-skip", "to-move", HOSTILE] {
        let jammed = parcels.create(id, data(id)).fire(ParcelEvent::Dispatch).actor(id).await;
        assert!(jammed.is_err_and(|error| error.committed()));
    }
    depot.is_printer_jammed.store(false, Ordering::Relaxed);
    Ok(())
}

/// Each claim takes a few steps at random.
async fn add_claims(claims: &Engine<Claim>) -> Result<(), Box<dyn Error>> {
    let mut random = fastrand::Rng::with_seed(1);
    for id in (1..=150).map(|number| format!("claim-{number:03}")) {
        let data = ClaimData { amount: random.u64(100..15_000), risk: random.u8(..100), covered: random.u8(..10) > 0 };
        claims.create(&id, data).await?;
        for _ in 0..random.u8(..10) {
            let state = claims.get(&id).await?.state.to_string();
            let rows = Claim::GRAPH.rows.iter().filter(|row| row.source == state);
            let events = rows.filter_map(|row| if let Trigger::Event(name) = row.trigger { Some(name) } else { None });
            let events: Vec<_> = events.filter(|&name| name != "Withdraw" || random.u8(..20) == 0).collect();
            let Some(event) = random.choice(events) else { break };
            // A failed step is one of the things to show.
            claims.fire(&id, serde_json::from_value(event.into())?).await.ok();
        }
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let store = SqliteStore::open(std::env::args().nth(1).ok_or("give the path of a new file")?).await?;
    let claims = Claim::engine(store.clone(), Insurer).start().await?;
    add_claims(&claims).await?;
    claims.shutdown().await;

    // An engine reports its traffic when it shuts down.
    let depot = Arc::new(Depot::default());
    let parcels = Parcel::engine(store.clone(), depot.clone()).start().await?;
    add_parcels(&parcels, &depot).await?;
    parcels.shutdown().await;

    let parcels = Parcel::engine(store, depot).start().await?;
    println!("ready");
    tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await?;
    parcels.shutdown().await;
    Ok(())
}
