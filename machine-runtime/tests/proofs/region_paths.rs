//! Plans for tables with regions, interrupts and history.

use machine_runtime::graph::Graph;
use machine_runtime::paths::{self, Coverage};
use machine_runtime::{ActionResult, MemoryStore, Step, state_machine};

state_machine! {
    durable machine Deal { initial: Open, terminal: [Closed, Dropped] }
    states {
        Open { regions {
            Money { initial: Unpaid, terminal: [Paid], states { Unpaid, Charging, Paid } }
            Goods { initial: Shelved, terminal: [Shipped], states { Shelved, Packed, Shipped } }
        } }
    }
    transitions {
        Unpaid + Agree => Charging,
        Charging => Paid { action: charge }
        Shelved + Agree => Packed,
        Packed => Shipped { guard: in(Paid) }
        Open + done => Closed,
        Charging + Drop => Dropped { interrupts: true }
    }
}

state_machine! {
    machine Radio { initial: Off, terminal: [] }
    states { On { initial: Near, states { Near, Far } } }
    transitions { Off + Power => On.history, Near + Tune => Far, On + Power => Off }
}

fn plan(graph: &Graph) -> String {
    assert_eq!(paths::bypassed(graph), []);
    paths::covering(graph).iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_plan_has_a_step_for_each_region_and_says_when_to_interrupt() {
    assert_eq!(
        plan(Deal::GRAPH),
        "Open to Closed
  1. Unpaid + Agree => Charging
  2. by itself: Shelved + Agree => Packed
  3. by itself: Charging => Paid: runs charge
  4. by itself: Packed => Shipped, if `in(Paid)`
  5. by itself: Open + done => Closed
Open to Dropped
  1. Unpaid + Agree => Charging
  2. by itself: Shelved + Agree => Packed
  3. while it is busy: Charging + Drop => Dropped"
    );
}

#[test]
fn a_step_into_a_history_names_the_state_that_is_entered() {
    assert_eq!(
        plan(Radio::GRAPH),
        "Off to Off
  1. Off + Power => Near
  2. Near + Power => Off
  3. Off + Power => Near
  4. Near + Tune => Far
  5. Far + Power => Off"
    );
}

struct Bank;

impl DealActions for Bank {
    async fn charge(&self, _: &mut Step<Deal>) -> ActionResult {
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn coverage_sees_the_rows_of_every_region() {
    let coverage = Coverage::new(Deal::GRAPH);
    let deals = Deal::engine(MemoryStore::new(), Bank).listener(coverage.clone()).start().await.unwrap();
    deals.create("d", ()).fire(DealEvent::Agree).await.unwrap();
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    assert_eq!(
        coverage.to_string(),
        "Deal: 5 of 6 rows and failure edges were taken\nnever: Charging + Drop => Dropped"
    );
}
