//! The HTTP interface: each request is one call on the engine.

use std::time::Duration;

use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, State};
use axum::http::{StatusCode, request::Parts};
use axum::routing::{get, post};
use axum::{Json, Router};
use machine_runtime::{Engine, Outcome};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::order::{Basket, Order, OrderEvent, OrderState};
use crate::problem::Problem;

const MAX_BODY_BYTES: usize = 16 * 1024;
/// How long a request waits for another one on the same order.
const PATIENCE: Duration = Duration::from_millis(500);

type Orders = State<Engine<Order>>;
type Body<T> = Result<Json<T>, JsonRejection>;
type Reply = Result<(StatusCode, Json<Value>), Problem>;

pub fn router(orders: Engine<Order>) -> Router {
    Router::new()
        .route("/orders/{id}", get(show).put(place))
        .route("/orders/{id}/pay", post(pay))
        .route("/orders/{id}/ship", post(ship))
        .route("/orders/{id}/cancel", post(cancel))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(orders)
}

/// The `Idempotency-Key` header, if the request has one.
struct Key(Option<String>);

impl<S: Sync> FromRequestParts<S> for Key {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        let key = request.headers.get("idempotency-key").map(|key| key.to_str().map(String::from)).transpose();
        key.map(Self).map_err(|_| Problem::new(StatusCode::BAD_REQUEST, "the Idempotency-Key must be ASCII"))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Payment {
    token: String,
    amount: u64,
}

async fn show(orders: Orders, Path(id): Path<String>) -> Reply {
    let order = orders.get(id).await?;
    let body = json!({ "state": order.state, "entering": order.entering, "status": order.status, "basket": order.ctx });
    Ok((StatusCode::OK, Json(body)))
}

async fn place(orders: Orders, Path(id): Path<String>, Key(key): Key, basket: Body<Basket>) -> Reply {
    let call = orders.create(id, basket?.0).wait(PATIENCE);
    let outcome = if let Some(key) = key { call.key(key) } else { call }.await?;
    Ok(answer(StatusCode::CREATED, outcome))
}

async fn pay(orders: Orders, Path(id): Path<String>, key: Key, payment: Body<Payment>) -> Reply {
    let Payment { token, amount } = payment?.0;
    fire(&orders, &id, key, OrderEvent::Pay { token, amount }).await
}

async fn ship(orders: Orders, Path(id): Path<String>, key: Key) -> Reply {
    fire(&orders, &id, key, OrderEvent::Ship).await
}

async fn cancel(orders: Orders, Path(id): Path<String>, key: Key) -> Reply {
    fire(&orders, &id, key, OrderEvent::Cancel).await
}

async fn fire(orders: &Engine<Order>, id: &str, Key(key): Key, event: OrderEvent) -> Reply {
    let call = orders.fire(id, event).wait(PATIENCE);
    let outcome = if let Some(key) = key { call.key(key) } else { call }.await?;
    Ok(answer(StatusCode::OK, outcome))
}

fn answer(done: StatusCode, outcome: Outcome<OrderState>) -> (StatusCode, Json<Value>) {
    let status = if outcome.backing_off { StatusCode::ACCEPTED } else { done };
    (status, Json(json!({ "state": outcome.state, "duplicate": outcome.duplicate })))
}
