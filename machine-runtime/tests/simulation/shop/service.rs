//! The actions and the feed's handler, which take their time and fail.

use machine_runtime::{ActionError, ActionResult, Change, Step};
use tokio::time::{Instant, sleep};

use super::tables::*;
use super::world::World;

impl World {
    pub async fn work(&self) -> ActionResult {
        sleep(self.up_to(self.pick(&[0, 30, 300]))).await;
        if !self.happens(|weather| weather.failed_action) {
            return Ok(());
        }
        Err(match self.pick(&[0, 1, 2]) {
            0 => "it is down".into(),
            1 => ActionError::permanent("it says no"),
            _ => ActionError::retry_after(self.up_to(3000)),
        })
    }

    async fn book(&self, step: &mut Step<Order>, action: &'static str) -> ActionResult {
        let mut transaction = self.transaction(step).await?;
        transaction.rows.push((step.id().into(), action));
        self.work().await
    }

    pub async fn index(self, change: Change<OrderState, Basket>) -> ActionResult {
        sleep(self.up_to(40)).await;
        if self.happens(|weather| weather.failed_handler) {
            return Err("it is down".into());
        }
        self.state().seen.changes.push(change);
        Ok(())
    }
}

/// Counts an attempt at `split` for as long as it runs.
struct Splitting<'a>(&'a World);

impl<'a> Splitting<'a> {
    fn begin(world: &'a World) -> Self {
        let mut state = world.state();
        state.splitting += 1;
        state.seen.most_splitting = state.seen.most_splitting.max(state.splitting);
        Self(world)
    }
}

impl Drop for Splitting<'_> {
    fn drop(&mut self) {
        self.0.state().splitting -= 1;
    }
}

impl OrderActions for World {
    async fn open(&self, step: &mut Step<Order>, ticket: Ticket) -> ActionResult {
        self.state().seen.openings.push(Instant::now());
        let intent = self.pick(&INTENTS);
        step.ctx.intent = Some(intent.into());
        step.reply(intent.into());
        self.work()
            .await
            .map_err(|error| if error.is_permanent() { ActionError::typed(Declined(ticket)) } else { error })
    }

    async fn post(&self, step: &mut Step<Order>, _: Ticket) -> ActionResult {
        self.book(step, "post").await
    }

    async fn unpost(&self, step: &mut Step<Order>, _: Ticket) -> ActionResult {
        self.book(step, "unpost").await
    }

    /// Each run spawns children with ids of its own, so that those of a run that did not complete would show.
    async fn split(&self, step: &mut Step<Order>) -> ActionResult {
        let _splitting = Splitting::begin(self);
        for _ in 0..self.pick(&[0, 1, 2, 3]) {
            let id = format!("{}/{}", step.id(), self.state().rng.u32(..));
            step.spawn::<Parcel>(&id, self.pick(&[true, true, false]))?;
            step.ctx.parcels.push(id);
        }
        self.work().await
    }

    async fn thank(&self, _: &mut Step<Order>) -> ActionResult {
        self.work().await
    }
}

impl ParcelActions for World {
    async fn pack(&self, _: &mut Step<Parcel>) -> ActionResult {
        self.work().await
    }
}
