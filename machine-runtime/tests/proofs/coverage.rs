//! A plan as it is printed, and what coverage says while an engine follows it.

use std::time::Duration;

use machine_runtime::paths::{self, Coverage};
use machine_runtime::{ActionError, ActionResult, MemoryStore, Step, state_machine};

state_machine! {
    durable machine Order { context: String, initial: Cart, terminal: [Done, Declined, Cancelled] }
    actions { charge { timeout: 5s, retries: 1, backoff: fixed(1h) } }
    transitions {
        Cart + Pay => Charging { guard: ctx != "blocked", fail_state: Declined }
        Charging => Done { action: charge, error_state: Declined, timeout_state: Cancelled }
        Cart + after(1d) => _ { action: remind }
        _ + Cancel => Cancelled,
    }
}

/// The context says how the bank answers.
struct Bank;

impl OrderActions for Bank {
    async fn charge(&self, step: &mut Step<Order>) -> ActionResult {
        match step.ctx.as_str() {
            "declines" => Err(ActionError::permanent("declined")),
            "hangs" => std::future::pending().await,
            _ => Ok(()),
        }
    }

    async fn remind(&self, _: &mut Step<Order>) -> ActionResult {
        Ok(())
    }
}

#[test]
fn a_plan_says_what_each_step_takes() {
    let plan: Vec<_> = paths::covering(Order::GRAPH).iter().map(ToString::to_string).collect();
    assert_eq!(
        plan.join("\n"),
        r#"Cart to Done
  1. Cart + Pay => Charging, if `ctx != "blocked"`
  2. by itself: Charging => Done: runs charge
Cart to Declined
  1. Cart + after(1d) => _: runs remind
  2. Cart + Pay => Declined, if no guard holds
Cart to Cancelled
  1. Cart + Cancel => Cancelled
Cart to Declined
  1. Cart + Pay => Charging, if `ctx != "blocked"`
  2. by itself: Charging => Declined, if charge fails
Cart to Cancelled
  1. Cart + Pay => Charging, if `ctx != "blocked"`
  2. by itself: Charging => Cancelled, if charge times out"#
    );
    let bypassed: Vec<_> = paths::bypassed(Order::GRAPH).iter().map(ToString::to_string).collect();
    assert_eq!(bypassed, ["Charging + Cancel => Cancelled"]);
}

#[tokio::test(start_paused = true)]
async fn each_edge_is_missed_until_an_instance_takes_it() {
    let coverage = Coverage::new(Order::GRAPH);
    let builder = Order::engine(MemoryStore::new(), Bank).poll_interval(Duration::from_secs(600));
    let orders = builder.listener(coverage.clone()).start().await.unwrap();
    for (id, missed) in [("pays", 5), ("blocked", 4), ("declines", 3), ("hangs", 2)] {
        _ = orders.create(id, id.into()).fire(OrderEvent::Pay).await;
        // The action that hangs ends after a backoff, for which the engine lets go of the instance.
        tokio::time::sleep(Duration::from_secs(7_200)).await;
        assert_eq!(coverage.missed().len(), missed, "{id}: {coverage}");
    }
    assert_eq!(
        coverage.to_string(),
        "Order: 5 of 7 rows and failure edges were taken
never: Cart + Cancel => Cancelled
never: Cart + after(1d) => _: runs remind"
    );
    orders.create("idle", String::new()).await.unwrap();
    tokio::time::sleep(Duration::from_secs(90_000)).await;
    orders.fire("idle", OrderEvent::Cancel).await.unwrap();
    assert_eq!(coverage.missed(), []);
}
