//! Sales in their regions, one with children, a letter that has come early, and a feed that nobody reads.

use std::error::Error;
use std::sync::Arc;

use machine_gallery::market::{Crate, CrateEvent, Sale, SaleActions, SaleEvent, Terms};
use machine_runtime::store::Store;
use machine_runtime::{ActionResult, Step};

struct Market;

impl SaleActions for Market {
    async fn charge(&self, step: &mut Step<Sale>) -> ActionResult {
        step.ctx.payment = Some(format!("pay <{}>", step.id()));
        Ok(())
    }

    async fn refund(&self, _: &mut Step<Sale>) -> ActionResult {
        Ok(())
    }

    async fn score(&self, _: &mut Step<Sale>) -> ActionResult {
        Ok(())
    }

    async fn split(&self, step: &mut Step<Sale>) -> ActionResult {
        (1..=step.ctx.crates).try_for_each(|number| step.spawn::<Crate>(format!("{}/{number:02}", step.id()), ()))
    }
}

pub async fn add(store: Arc<dyn Store>) -> Result<(), Box<dyn Error>> {
    let sales = Sale::engine(store.clone(), Market).feed_elsewhere("search").start().await?;
    let crates = Crate::engine(store, ()).start().await?;
    for (id, customer) in [("first", "kim"), ("second", "kim"), ("sent", "lee")] {
        sales.create(id, Terms { customer: customer.into(), crates: 12, payment: None }).await?;
    }
    sales.fire("sent", SaleEvent::Approve).await?;
    crates.fire("sent/02", CrateEvent::Deliver).wait(std::time::Duration::from_secs(60)).await?;
    sales.send_by("payment", "pay <later>", SaleEvent::Cancel).await?;
    tokio::join!(sales.shutdown(), crates.shutdown());
    Ok(())
}
