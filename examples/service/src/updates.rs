//! The feed of changes, as server-sent events.
//!
//! Engines share a feed's work, so each change comes to one process. With several, publish it to a broker here.

use std::convert::Infallible;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use machine_runtime::{Change, Engine, Status};
use serde_json::json;
use tokio::sync::broadcast;

use crate::order::{Basket, Order, OrderState};
use crate::problem::Problem;

/// A client that falls this far behind is disconnected, and starts again from the order as it is then.
const BACKLOG: usize = 1024;

#[derive(Clone)]
pub struct Updates(broadcast::Sender<Update>);

#[derive(Clone)]
struct Update {
    id: String,
    step: u64,
    state: OrderState,
    status: Status,
}

impl Updates {
    pub fn new() -> Self {
        Self(broadcast::Sender::new(BACKLOG))
    }

    pub fn publish(&self, Change { id, step, state, status, .. }: Change<OrderState, Basket>) {
        // It is no fault if nobody listens.
        let _ = self.0.send(Update { id, step, state, status });
    }

    /// The order as it is, and then each change until it has finished.
    pub async fn follow(&self, orders: &Engine<Order>, id: String) -> Result<Response, Problem> {
        // To subscribe after reading would miss what happens in between.
        let changes = self.0.subscribe();
        let order = orders.get(&id).await?;
        let now = Update { id, step: order.step, state: order.state, status: order.status };
        let later = stream::unfold((changes, now.clone()), async |(mut changes, last)| {
            if last.status == Status::Finished {
                return None;
            }
            loop {
                let next = changes.recv().await.ok()?;
                // A feed may repeat a change.
                if next.id == last.id && next.step > last.step {
                    return Some((next.clone(), (changes, next)));
                }
            }
        });
        let events = stream::iter([now]).chain(later).map(|Update { step, state, status, .. }| {
            let data = json!({ "state": state, "status": status });
            Ok::<_, Infallible>(Event::default().id(step.to_string()).data(data.to_string()))
        });
        Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
    }
}
