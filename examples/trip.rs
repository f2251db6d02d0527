//! A saga: book a flight, a hotel and a car, and if one of them fails, cancel the others, newest first.
//!
//! It runs on the test kit, which fails actions on demand. In a service, use `Trip::engine(store, ..).start()`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{ActionError, ActionResult, Engine, Step, StepKey, state_machine};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
struct Plan {
    city: String,
}

state_machine! {
    /// A trip, which is booked whole or not at all.
    durable machine Trip {
        context: Plan,
        initial: Booking,
        terminal: [Taken, Cancelled],
    }

    actions {
        book_flight { undo: cancel_flight, timeout: 30s }
        book_hotel { undo: cancel_hotel, timeout: 30s }
        book_car { undo: cancel_car, timeout: 30s }
    }

    transitions {
        Booking => Booked { action: [book_flight, book_hotel, book_car], error_state: Cancelling }
        Booked + Depart => Taken { action: settle }
        Booked + Cancel => Cancelling,
        Cancelling => Cancelled { action: rollback }
    }

    rules { needs(book_hotel, book_flight), never_twice(book_flight), clean(Cancelled) }
}

enum Booking {
    Held,
    Cancelled,
}

/// Stands in for the suppliers, who know each booking by the key that it was made with.
#[derive(Default)]
struct Suppliers(Mutex<BTreeMap<StepKey, Booking>>);

impl Suppliers {
    fn book(&self, step: &Step<Trip>, what: &str) -> ActionResult {
        // A repeat changes nothing, and neither does a request that arrives after its own cancellation.
        self.0.lock().unwrap().entry(step.key()).or_insert(Booking::Held);
        println!("     book the {what}");
        Ok(())
    }

    fn cancel(&self, step: &Step<Trip>, what: &str) -> ActionResult {
        self.0.lock().unwrap().insert(step.undoes().ok_or("there is no booking")?, Booking::Cancelled);
        println!("     cancel the {what}");
        Ok(())
    }

    fn held(&self) -> usize {
        self.0.lock().unwrap().values().filter(|booking| matches!(booking, Booking::Held)).count()
    }
}

impl TripActions for Suppliers {
    async fn book_flight(&self, step: &mut Step<Trip>) -> ActionResult {
        self.book(step, "flight")
    }

    async fn book_hotel(&self, step: &mut Step<Trip>) -> ActionResult {
        self.book(step, "hotel")
    }

    async fn book_car(&self, step: &mut Step<Trip>) -> ActionResult {
        match step.ctx.city.as_str() {
            // `permanent` promises that nothing was booked, so there is no car to cancel.
            "Venice" => Err(ActionError::permanent("there are no cars")),
            // Any other error leaves the booking in doubt, so its undo runs too.
            "Oslo" => self.book(step, "car").and(Err("the answer was lost".into())),
            _ => self.book(step, "car"),
        }
    }

    async fn cancel_flight(&self, step: &mut Step<Trip>) -> ActionResult {
        self.cancel(step, "flight")
    }

    async fn cancel_hotel(&self, step: &mut Step<Trip>) -> ActionResult {
        self.cancel(step, "hotel")
    }

    async fn cancel_car(&self, step: &mut Step<Trip>) -> ActionResult {
        self.cancel(step, "car")
    }
}

async fn book(trips: &Engine<Trip>, city: &str) {
    match trips.create(city, Plan { city: city.into() }).await {
        Ok(outcome) => println!("   {city}: {}", outcome.state),
        Err(error) => println!("   {error}"),
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (kit, suppliers) = (TestKit::new(), Arc::new(Suppliers::default()));
    let trips = kit.start(|store| Trip::engine(store, suppliers.clone())).await?;

    println!("1. All three bookings succeed.");
    book(&trips, "Lisbon").await;

    println!("\n2. The car is refused.");
    book(&trips, "Venice").await;

    println!("\n3. The car is booked, but the answer is lost.");
    book(&trips, "Oslo").await;

    println!("\n4. The first trip is called off while the hotel is down. The undo gives up, and the trip is parked.");
    kit.fail("cancel_hotel", Fault::Error);
    trips.send("Lisbon", TripEvent::Cancel).await?;
    kit.advance(Duration::from_hours(1)).await;
    let trip = trips.get("Lisbon").await?;
    println!("   Lisbon: parked in {}, because {}", trip.state, trip.cause.ok_or("it is not parked")?);

    println!("\n5. The hotel is back, and an operator retries.");
    kit.mend("cancel_hotel");
    println!("   Lisbon: {}", trips.retry("Lisbon").actor("operator").await?.state);

    println!("\nBookings left at the suppliers: {}", suppliers.held());
    Ok(())
}
