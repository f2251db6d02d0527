//! Prints random walks of the engine through `Booking`, as JSON: what happened at each step, and what came of it.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::atomic::Ordering;

use machine_gallery::booking::{Booking, BookingActions, GUARDS};
use machine_runtime::graph::Trigger;
use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{ActionResult, Status, Step};
use serde_json::{Value, json};

const WALKS: u64 = 400;
const MOST_STEPS: usize = 15;

/// The kit makes the failures.
struct Agency;

macro_rules! succeed {
    ($($action:ident),*) => {
        impl BookingActions for Agency {
            $(async fn $action(&self, _: &mut Step<Booking>) -> ActionResult {
                Ok(())
            })*
        }
    };
}
succeed!(notify, open_file, close_file, hold_seat, release_seat, hold_room, release_room, charge, refund);

/// Settles how each guard and action will turn out in the next step.
fn cast_lots(kit: &TestKit, random: &mut fastrand::Rng) -> BTreeMap<String, &'static str> {
    let guards = random.u8(..) | random.u8(..);
    GUARDS.store(guards, Ordering::Relaxed);
    let guard = |bit: u8| (format!("holds({bit})"), if guards >> bit & 1 == 1 { "Holds" } else { "Does not hold" });
    let mut lots: BTreeMap<_, _> = (0..5).map(guard).collect();
    for action in Booking::GRAPH.actions {
        kit.mend(action.name);
        let (fault, lot) = match random.u8(..8) {
            0 => (Some(Fault::Permanent), "Fails"),
            1 if action.timeout.is_some() => (Some(Fault::Timeout), "Times out"),
            _ => (None, "Succeeds"),
        };
        fault.into_iter().for_each(|fault| kit.fail(action.name, fault));
        lots.insert(action.name.into(), lot);
    }
    lots
}

async fn walk(seed: u64) -> Result<Vec<Value>, Box<dyn Error>> {
    let (kit, mut random, mut steps) = (TestKit::new(), fastrand::Rng::with_seed(seed), Vec::new());
    let bookings = kit.start(|store| Booking::engine(store, Agency)).await?;
    let (mut lots, mut trigger) = (cast_lots(&kit, &mut random), String::new());
    // Whether a call failed shows in the instance.
    bookings.create("trip", ()).await.ok();
    loop {
        let trip = bookings.admin().get("trip").await?;
        let rows = Booking::GRAPH.rows.iter().filter(|row| row.source == trip.state);
        let events = rows.filter_map(|row| if let Trigger::Event(name) = row.trigger { Some(name) } else { None });
        let (events, timers): (Vec<_>, Vec<_>) = (events.collect(), trip.timers.iter().map(|t| &t.trigger).collect());
        let status = if trip.status.is_parked() { json!("parked") } else { json!(trip.status) };
        let ran = kit.take_attempts();
        let outcome = json!({ "state": trip.state, "status": status, "effects": trip.effects, "ran": ran });
        steps.push(json!({ "trigger": trigger, "lots": lots, "outcome": outcome, "events": events, "timers": timers }));
        if trip.status != Status::Running || steps.len() == MOST_STEPS {
            return Ok(steps);
        }

        lots = cast_lots(&kit, &mut random);
        let is_alone = |due| trip.timers.iter().filter(|timer| timer.due == due).count() == 1;
        if let Some(timer) = trip.timers.first().filter(|timer| is_alone(timer.due) && random.u8(..3) == 0) {
            trigger.clone_from(&timer.trigger);
            kit.advance(timer.due.duration_since(kit.now())?).await;
        } else {
            trigger = random.choice(events).ok_or("a state has no event")?.into();
            bookings.fire("trip", serde_json::from_value(json!(trigger))?).await.ok();
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut walks = Vec::new();
    for seed in 0..WALKS {
        walks.push(walk(seed).await?);
    }
    println!("{}", json!(walks));
    Ok(())
}
