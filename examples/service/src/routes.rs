//! The HTTP interface: each request is one call on the engine.

use std::time::Duration;

use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, Query, State};
use axum::http::{StatusCode, request::Parts};
use axum::routing::{get, post};
use axum::{Json, Router};
use machine_runtime::{Engine, Filter, Outcome};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::order::{Basket, Order, OrderEvent, OrderState};
use crate::problem::Problem;
use crate::updates::Updates;

const MAX_BODY_BYTES: usize = 16 * 1024;
const PAGE: usize = 100;
/// How long a request waits for another one on the same order.
const PATIENCE: Duration = Duration::from_millis(500);

type Orders = State<Engine<Order>>;
type Body<T> = Result<Json<T>, JsonRejection>;
type Reply = Result<(StatusCode, Json<Value>), Problem>;

pub fn router(orders: Engine<Order>, updates: Updates) -> Router {
    let follow = async move |orders: Orders, Path(id)| updates.follow(&orders, id).await;
    Router::new()
        .route("/orders/{id}", get(show).put(place))
        .route("/orders/{id}/pay", post(pay))
        .route("/orders/{id}/checkout", post(checkout))
        .route("/orders/{id}/ship", post(ship))
        .route("/orders/{id}/cancel", post(cancel))
        .route("/orders/{id}/events", get(follow))
        .route("/customers/{customer}/orders", get(orders_of_customer))
        .route("/webhooks/payments", post(payment_captured))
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
struct NewOrder {
    customer: Option<u64>,
    items: u32,
    total: u32,
    hold_seconds: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Payment {
    token: String,
    amount: u32,
}

/// What the payment provider sends. A real service would check its signature first.
#[derive(Deserialize)]
struct Webhook {
    id: String,
    payment: String,
}

#[derive(Deserialize)]
struct Page {
    after: Option<String>,
}

async fn show(orders: Orders, Path(id): Path<String>) -> Reply {
    let order = orders.get(id).await?;
    let body = json!({ "state": order.state, "entering": order.entering, "status": order.status, "basket": order.ctx });
    Ok((StatusCode::OK, Json(body)))
}

async fn place(orders: Orders, Path(id): Path<String>, Key(key): Key, order: Body<NewOrder>) -> Reply {
    let NewOrder { customer, items, total, hold_seconds } = order?.0;
    let basket = Basket { customer, items, total, hold_seconds: hold_seconds.unwrap_or(900), payment: None };
    let call = orders.create(id, basket).wait(PATIENCE);
    let outcome = if let Some(key) = key { call.key(key) } else { call }.await?;
    Ok(answer(StatusCode::CREATED, outcome))
}

async fn pay(orders: Orders, Path(id): Path<String>, key: Key, payment: Body<Payment>) -> Reply {
    let Payment { token, amount } = payment?.0;
    fire(&orders, &id, key, OrderEvent::Pay { token, amount }).await
}

async fn checkout(orders: Orders, Path(id): Path<String>, Key(key): Key) -> Reply {
    let call = orders.ask(id, OrderEvent::Checkout).wait(PATIENCE);
    let asked = if let Some(key) = key { call.key(key) } else { call }.await?;
    let (status, mut body) = answer(StatusCode::OK, asked.outcome);
    body["payment_url"] = json!(asked.reply);
    Ok((status, body))
}

/// The provider knows only its own id, and may call before the order has stored that. The letter then waits for it.
async fn payment_captured(orders: Orders, webhook: Body<Webhook>) -> Reply {
    let Webhook { id, payment } = webhook?.0;
    let sent = orders.send_by("payment", payment, OrderEvent::Captured).key(id).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({ "duplicate": sent.duplicate }))))
}

async fn orders_of_customer(orders: Orders, Path(customer): Path<u64>, Query(page): Query<Page>) -> Reply {
    let found = orders.list(&Filter::default().index("customer", customer), page.after.as_deref(), PAGE).await?;
    Ok((StatusCode::OK, Json(found.iter().map(|order| json!({ "id": order.id, "state": order.state })).collect())))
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
