//! A marketplace: payment and fraud are checked at once, each seller's parcel has a life of its own, and an order that
//! is cancelled is refunded for just the parcels that had not left.

use std::time::Duration;

use machine_runtime::{ActionResult, Engine, Step, state_machine};
use machine_sqlite::SqliteStore;
use serde::{Deserialize, Serialize};

type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;

#[derive(Clone, Serialize, Deserialize)]
struct Line {
    seller: String,
    cents: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Basket {
    lines: Vec<Line>,
    /// The key of the charge, which is how the bank knows it.
    charge: Option<String>,
    risk: u64,
    /// What the parcels that were stopped are worth.
    owed: u64,
}

state_machine! {
    /// One seller's part of an order.
    durable machine Parcel { context: Line, initial: Packing, terminal: [Delivered, Stopped] }

    transitions {
        Packing + Ship => InTransit,
        Packing + Stop => Stopped,
        // It is too late.
        InTransit + Stop => _,
        InTransit + Deliver => Delivered,
    }
}

state_machine! {
    /// An order from several sellers.
    durable machine Order { context: Basket, initial: Checking, terminal: [Closed, Cancelled], strict: true }

    children { Parcel { cancel: Stop } }

    states {
        Checking {
            regions {
                Payment { initial: Charging, terminal: [Charged], writes: [charge], states { Charging, Charged } }
                Fraud { initial: Scoring, terminal: [Cleared], writes: [risk], states { Scoring, Scored, InReview, Cleared } }
            }
        }
    }

    actions {
        charge { undo: refund, timeout: 30s, retries: 5 }
        split { spawns: Parcel }
        owe(cents: u64) => ctx.owed += cents,
        pay_back { retries: 10 }
    }

    transitions {
        Charging => Charged { action: charge, error_state: Cancelling }

        Scoring => Scored { action: score }
        Scored => Cleared { guard: ctx.risk <= 80 }
        Scored => InReview { guard: ctx.risk > 80 }
        InReview + Approve => Cleared,
        InReview + Reject => Cancelling,

        // A customer need not wait for a bank that is down.
        Checking + Cancel => Cancelling { interrupts: true }
        Cancelling => Cancelled { action: rollback }

        Checking + done => Fulfilling { action: [split, settle] }
        Fulfilling + Cancel => _ { action: cancel(Parcel) }
        Fulfilling + ended(Parcel, parcel) => _ { guard: parcel.state == ParcelState::Stopped, action: owe(parcel.ctx.cents) }
        Fulfilling + all_ended(Parcel) => Closed { guard: ctx.owed == 0 }
        Fulfilling + all_ended(Parcel) => Closed { guard: ctx.owed > 0, action: pay_back }
    }

    // These hold in every interleaving, or this would not compile.
    rules { never_twice(charge), never_twice(pay_back), needs(split, charge), clean(Cancelled) }
}

/// Prints what a real one would ask of its bank, to which it would hand `step.key()`.
struct Market;

impl Basket {
    fn of(lines: &[(&str, u64)]) -> Self {
        Self {
            lines: lines.iter().map(|&(seller, cents)| Line { seller: seller.into(), cents }).collect(),
            ..Self::default()
        }
    }

    fn total(&self) -> u64 {
        self.lines.iter().map(|line| line.cents).sum()
    }
}

impl OrderActions for Market {
    async fn charge(&self, step: &mut Step<Order>) -> ActionResult {
        println!("  bank: charge {}", step.ctx.total());
        step.ctx.charge = Some(step.key().to_string());
        Ok(())
    }

    async fn refund(&self, step: &mut Step<Order>) -> ActionResult {
        println!("  bank: refund all {}", step.ctx.total());
        Ok(())
    }

    async fn pay_back(&self, step: &mut Step<Order>) -> ActionResult {
        println!("  bank: refund {} of {}", step.ctx.owed, step.ctx.total());
        Ok(())
    }

    async fn score(&self, step: &mut Step<Order>) -> ActionResult {
        step.ctx.risk = step.ctx.total() / 1000;
        Ok(())
    }

    async fn split(&self, step: &mut Step<Order>) -> ActionResult {
        for line in step.ctx.lines.clone() {
            step.spawn::<Parcel>(format!("{}/{}", step.id(), line.seller), line)?;
        }
        Ok(())
    }
}

const PATIENCE: Duration = Duration::from_secs(60);

async fn show(orders: &Engine<Order>, id: &str) -> Fallible {
    println!("  {id} is in {:?}", orders.get(id).await?.active);
    Ok(())
}

#[tokio::main]
async fn main() -> Fallible {
    let folder = tempfile::tempdir()?;
    let store = SqliteStore::open(folder.path().join("market.db")).await?;
    let orders = Order::engine(store.clone(), Market).start().await?;
    let parcels = Parcel::engine(store, ()).start().await?;

    println!("A large order is charged while it waits for a review, which rejects it.");
    orders.create("o-1", Basket::of(&[("watches", 90_000)])).await?;
    show(&orders, "o-1").await?;
    orders.fire("o-1", OrderEvent::Reject).await?;
    show(&orders, "o-1").await?;

    println!("An order of three parcels is cancelled when one has left.");
    orders.create("o-2", Basket::of(&[("books", 1000), ("lamps", 2000), ("rugs", 4000)])).await?;
    parcels.fire("o-2/lamps", ParcelEvent::Ship).wait(PATIENCE).await?;
    orders.fire("o-2", OrderEvent::Cancel).wait(PATIENCE).await?;
    show(&orders, "o-2").await?;
    parcels.fire("o-2/lamps", ParcelEvent::Deliver).wait(PATIENCE).await?;
    orders.wait_for("o-2", OrderState::Closed, PATIENCE).await?;
    show(&orders, "o-2").await?;

    tokio::join!(orders.shutdown(), parcels.shutdown());
    Ok(())
}
