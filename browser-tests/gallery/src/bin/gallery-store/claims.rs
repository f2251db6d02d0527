//! Claims that are spread over thirty states.

use std::error::Error;

use machine_gallery::claim::{Claim, ClaimActions, ClaimData};
use machine_runtime::graph::Trigger;
use machine_runtime::{ActionError, ActionResult, Engine, Step};

pub struct Insurer;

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

/// Each claim takes a few steps at random.
pub async fn add(claims: &Engine<Claim>) -> Result<(), Box<dyn Error>> {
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
