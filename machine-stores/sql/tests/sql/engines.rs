//! An engine on each database, with awkward text and with too few connections.

use std::time::Duration;

use futures_util::future::join_all;
use machine_runtime::{Cause, Error};
use sqlx::Executor;

use crate::database::{Database, with_pool};
use crate::flow::{OrderEvent, OrderState, Shop, until};

on!(
    all: nul_survives_in_a_context_a_payload_and_an_error;
    servers: two_connections_keep_the_leases_of_a_thousand_callers
);

async fn nul_survives_in_a_context_a_payload_and_an_error(database: Database) {
    let orders = Shop::new(1).engine(database.store().await).start().await.unwrap();
    orders.create("a", "x\0".into()).fire(OrderEvent::Note("\0y".into())).await.unwrap();
    for _ in 0..2 {
        let refusal = orders.fire("a", OrderEvent::Refuse).key("k").await;
        assert!(matches!(&refusal, Err(Error::ActionFailed { message, .. }) if message == "x\0\0y"), "{refusal:?}");
    }
    assert_eq!(orders.get("a").await.unwrap().ctx, "x\0\0y");
    let is_told = |cause| matches!(cause, Some(Cause::ActionFailed { message, .. }) if message == "x\0\0y");
    assert!(orders.history("a").await.unwrap().into_iter().any(|entry| is_told(entry.cause)));
    assert_eq!(database.texts("SELECT context FROM machine_overview").await, [r#""x\u0000\u0000y""#]);
}

async fn two_connections_keep_the_leases_of_a_thousand_callers(database: Database) {
    with_pool!(database, 2, |store, pool| {
        let shop = Shop::new(0);
        let orders = shop.engine(store).lease(Duration::from_secs(8)).start().await.unwrap();
        let pay = async |n: u32| orders.create(n.to_string(), String::new()).fire(OrderEvent::Pay).await;
        let meanwhile = async {
            until(async || shop.log().len() >= 2000).await;
            let lease = async || orders.get("0").await.unwrap().activity.unwrap().leased_until.unwrap();
            let first = lease().await;
            until(async || lease().await > first).await;
            orders.create("late", String::new()).await.unwrap();
            pool.execute("SELECT 1").await.unwrap();
            shop.tills.add_permits(1);
        };
        let (outcomes, ()) = tokio::join!(join_all((0..1000).map(pay)), meanwhile);
        assert!(outcomes.into_iter().all(|outcome| outcome.unwrap().state == OrderState::Paid));
        assert_eq!(shop.log().len(), 2001, "an action ran twice");
        orders.shutdown().await;
        // This waits for every connection to come back.
        pool.close().await;
    });
}
