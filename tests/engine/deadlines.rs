//! A deadline fires once, and one that is far behind catches up.

use std::time::SystemTime;

use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{ActionResult, Status, Step, state_machine};

use crate::support::*;

state_machine! {
    durable machine Plan { context: SystemTime, initial: Active, terminal: [Ended] }
    transitions {
        Active + at(*ctx) => Charging,
        Charging => Active { action: charge, error_state: Active }
        Active + Pause => Paused,
        Paused + Continue => Active,
        _ + Cancel => Ended,
    }
}

/// Moves the deadline a day on, if it is told to.
struct Bank(bool);

impl PlanActions for Bank {
    async fn charge(&self, step: &mut Step<Plan>) -> ActionResult {
        step.ctx += DAY * u32::from(self.0);
        Ok(())
    }
}

#[tokio::test]
async fn a_deadline_that_has_not_moved_fires_again_only_after_the_instance_has_waited_elsewhere() {
    let kit = TestKit::new();
    let plans = kit.start(|store| Plan::engine(store, Bank(false))).await.unwrap();
    plans.create("p", kit.now() + DAY).await.unwrap();
    kit.advance(3 * DAY).await;
    assert_eq!((kit.take_attempts(), plans.get("p").await.unwrap().status), (vec!["charge"], Status::Running));
    plans.fire("p", PlanEvent::Pause).await.unwrap();
    plans.fire("p", PlanEvent::Continue).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(kit.take_attempts(), ["charge"]);
}

#[tokio::test]
async fn a_deadline_that_is_more_periods_behind_than_the_step_limit_catches_up() {
    let kit = TestKit::new();
    let plans = kit.start(|store| Plan::engine(store, Bank(true)).step_limit(10)).await.unwrap();
    plans.create("p", kit.now() - 50 * DAY).await.unwrap();
    kit.run_until_idle().await;
    let plan = plans.get("p").await.unwrap();
    assert_eq!((kit.take_attempts().len(), plan.status, plan.ctx), (51, Status::Running, kit.now() + DAY));
}

state_machine! {
    durable machine Poll { context: SystemTime, initial: Waiting, terminal: [Done] }
    transitions { Waiting + at(*ctx) => Done { action: ask, error_state: Waiting } }
}
idle_actions!(PollActions for Poll: ask);

#[tokio::test]
async fn an_instance_whose_only_way_on_is_a_spent_deadline_parks_and_retry_fires_it() {
    let kit = TestKit::new();
    let polls = kit.start(|store| Poll::engine(store, ())).await.unwrap();
    polls.create("p", kit.now() + HOUR).await.unwrap();
    kit.fail_next("ask", Fault::Error, 1);
    kit.advance(DAY).await;
    assert!(polls.get("p").await.unwrap().cause.unwrap().to_string().contains("has not moved"));
    assert_eq!(polls.retry("p").await.unwrap().state, PollState::Done);
}
