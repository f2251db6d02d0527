//! A parcel in each condition that the console can show.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};

use machine_gallery::parcel::{Parcel, ParcelActions, ParcelData, ParcelEvent};
use machine_runtime::{ActionResult, Engine, Step};

const HOSTILE: &str = "<script>alert(1)</script>\"'&#/../?";

#[derive(Default)]
pub struct Depot {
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

pub async fn add(parcels: &Engine<Parcel>, depot: &Depot) -> Result<(), Box<dyn Error>> {
    let data = |note: &str| ParcelData { note: note.into(), serial: u64::MAX, ..ParcelData::default() };
    for id in (0..60).map(|number| format!("packed-{number:02}")) {
        parcels.create(id.replace("58", "É  B"), data("")).await?;
    }
    parcels.admin().move_to("packed-01", "Packing").await?;
    parcels.admin().trim("packed-01", 2).await?;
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
