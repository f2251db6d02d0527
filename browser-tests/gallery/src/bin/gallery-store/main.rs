//! `gallery-store STORE MACHINE..` fills an empty store with instances of those machines, and prints `ready`. It then
//! serves the parcels until its input ends.

mod claims;
mod orders;
mod parcels;
mod sales;

use std::error::Error;
use std::sync::Arc;

use machine_gallery::claim::Claim;
use machine_gallery::parcel::Parcel;
use machine_gallery::shop::Order;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let store = machine_any::connect(&arguments.next().ok_or("give a new file, or a URL")?).await?;
    let mut serving = Vec::new();
    // An engine reports its traffic when it shuts down.
    for machine in arguments {
        match &*machine {
            "Claim" => {
                let engine = Claim::engine(store.clone(), claims::Insurer).start().await?;
                claims::add(&engine).await?;
                engine.shutdown().await;
            }
            "Order" => {
                let engine = Order::engine(store.clone(), orders::Shop).start().await?;
                orders::add(&engine).await?;
                engine.shutdown().await;
            }
            "Parcel" => {
                let depot = Arc::new(parcels::Depot::default());
                let engine = Parcel::engine(store.clone(), depot.clone()).start().await?;
                parcels::add(&engine, &depot).await?;
                engine.shutdown().await;
                serving.push(Parcel::engine(store.clone(), depot).start().await?);
            }
            "Sale" => sales::add(store.clone()).await?,
            _ => return Err(format!("there is no machine named {machine}").into()),
        }
    }
    println!("ready");
    tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await?;
    Ok(())
}
