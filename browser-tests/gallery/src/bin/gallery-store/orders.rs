//! A day in a shop, in which a few refunds got stuck.

use std::error::Error;

use machine_gallery::shop::{Basket, Order, OrderActions, OrderEvent};
use machine_runtime::{ActionError, ActionResult, Engine, Step};

const STUCK: [u32; 3] = [4711, 4758, 4903];

pub struct Shop;

impl OrderActions for Shop {
    async fn reserve_stock(&self, _: &mut Step<Order>) -> ActionResult {
        Ok(())
    }

    async fn release_stock(&self, _: &mut Step<Order>) -> ActionResult {
        Ok(())
    }

    async fn charge_card(&self, step: &mut Step<Order>) -> ActionResult {
        if step.ctx.total > 500 { Err(ActionError::permanent("the card was declined")) } else { Ok(()) }
    }

    async fn refund(&self, step: &mut Step<Order>) -> ActionResult {
        if step.ctx.total < 100 { Err("the bank answered 503".into()) } else { Ok(()) }
    }

    async fn hand_over(&self, _: &mut Step<Order>) -> ActionResult {
        Ok(())
    }
}

pub async fn add(orders: &Engine<Order>) -> Result<(), Box<dyn Error>> {
    use OrderEvent::{Cancel, Checkout, Deliver, Ship};
    let mut random = fastrand::Rng::with_seed(1);
    for number in 3700..5000 {
        let (id, is_stuck) = (format!("order-{number}"), STUCK.contains(&number));
        let total = if is_stuck { 60 } else { random.u64(100..530) };
        orders.create(&id, Basket { items: random.u32(1..6), total }).await?;
        let events = match if is_stuck { 0 } else { random.u8(..100) } {
            0..4 => vec![Checkout, Cancel],
            4..14 => vec![],
            14..20 => vec![Checkout],
            20..36 => vec![Checkout, Ship],
            _ => vec![Checkout, Ship, Deliver],
        };
        for event in events {
            if orders.fire(&id, event).await.is_err() {
                break;
            }
        }
    }
    Ok(())
}
