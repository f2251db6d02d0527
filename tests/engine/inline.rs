//! Actions whose bodies are in the table.

use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{ActionResult, Cause, Engine, EntryKind, Error, Status, Step, state_machine};
use serde::{Deserialize, Serialize};

use crate::support::*;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Tab {
    total: i64,
    held: bool,
    charges: u32,
    rate: f64,
    code: Option<String>,
}

state_machine! {
    durable machine Bar { context: Tab, initial: Open, terminal: [Closed] }

    events { Add(i64), Split(i64), Hold, Settle(i64), Spoil, Name(String), ChargeAndName(String), Close }

    indexes { unique code: ctx.code }

    actions {
        add(cents: i64) => ctx.total += cents,
        split(ways: i64) => ctx.total /= ways,
        hold { undo: free } => ctx.held = true,
        free => ctx.held = false,
        spoil => ctx.rate = f64::NAN,
        name(code: String) => ctx.code = Some(code),
        charge { undo: refund }
    }

    transitions {
        Open + Add(cents) => _ { action: add(cents) }
        Open + Split(ways) => _ { action: [add(1), split(ways)] }
        Open + Hold => _ { action: [add(5), hold, charge] }
        Open + Settle(ways) => Settled { action: [charge, add(1), split(ways)], error_state: Closed }
        Open + Spoil => Settled { action: [charge, spoil], error_state: Closed }
        Open + Name(code) => _ { action: name(code) }
        Open + ChargeAndName(code) => Settled { action: [charge, add(1), name(code)], error_state: Closed }
        Settled + Close => Closed,
    }
}

struct Till;

impl BarActions for Till {
    async fn charge(&self, step: &mut Step<Bar>) -> ActionResult {
        step.ctx.charges += 1;
        Ok(())
    }

    async fn refund(&self, step: &mut Step<Bar>) -> ActionResult {
        step.ctx.charges = 0;
        Ok(())
    }
}

async fn opened(kit: &TestKit) -> Engine<Bar> {
    let bar = kit.start(|store| Bar::engine(store, Till)).await.unwrap();
    bar.create("t", Tab { total: 99, ..Tab::default() }).await.unwrap();
    bar.create("other", Tab { code: Some("taken".into()), ..Tab::default() }).await.unwrap();
    bar
}

async fn tab(bar: &Engine<Bar>) -> Tab {
    bar.get("t").await.unwrap().ctx
}

#[tokio::test]
async fn they_cost_no_commit_and_are_journalled_like_any_other() {
    let bar = opened(&TestKit::new()).await;
    let outcome = bar.fire("t", BarEvent::Split(4)).await.unwrap();
    assert_eq!((outcome.step, bar.at_step("t", outcome.step).await.unwrap().ctx.total), (2, 25));
    let entries = bar.history("t").steps(2..).await.unwrap();
    let completed = entries.iter().filter(|entry| entry.kind == EntryKind::ActionCompleted);
    assert_eq!(completed.map(|entry| entry.action.as_deref().unwrap()).collect::<Vec<_>>(), ["add", "split"]);
    assert_eq!(bar.fire("t", BarEvent::Settle(2)).await.unwrap().step, 4);
}

#[tokio::test]
async fn a_change_before_a_failed_action_stays_unless_it_has_an_undo() {
    let kit = TestKit::new();
    let bar = opened(&kit).await;
    kit.fail("charge", Fault::Permanent);
    assert!(matches!(bar.fire("t", BarEvent::Hold).await, Err(Error::ActionFailed { .. })));
    assert_eq!(tab(&bar).await, Tab { total: 104, ..Tab::default() });
}

#[tokio::test]
async fn a_panic_before_the_first_commit_refuses_the_call_and_keeps_its_key_free() {
    let bar = opened(&TestKit::new()).await;
    let error = bar.fire("t", BarEvent::Split(0)).key("k").await.unwrap_err();
    assert!(matches!(error, Error::Fault { state: BarState::Open, committed: false, .. }), "{error}");
    assert!(error.to_string().contains("inline action `split`: it panicked"), "{error}");
    bar.fire("t", BarEvent::Add(2)).key("k").await.unwrap();
    assert_eq!(tab(&bar).await.total, 101);
}

#[tokio::test]
async fn a_fault_is_never_the_failure_of_the_action_before_it() {
    let cases = [
        (BarEvent::Settle(0), "`split`: it panicked", 100),
        (BarEvent::Spoil, "`spoil`: the context cannot be stored", 99),
        (BarEvent::ChargeAndName("x".repeat(256)), "`name`: the value for index `code` cannot be used", 100),
        (
            BarEvent::ChargeAndName("taken".into()),
            "`name`: the store will not take its result: the value \"taken\"",
            100,
        ),
    ];
    for (event, reason, total) in cases {
        let kit = TestKit::new();
        let bar = opened(&kit).await;
        let error = bar.fire("t", event).await.unwrap_err();
        assert!(matches!(&error, Error::Parked { cause: Cause::Fault { .. }, committed: true, .. }), "{error}");
        assert!(error.to_string().contains(reason), "{error}");
        assert_eq!(tab(&bar).await, Tab { total, charges: 1, ..Tab::default() });
        assert_eq!(bar.skip("t").await.unwrap().state, BarState::Settled);
        assert_eq!(kit.take_attempts(), ["charge"]);
    }
}

#[tokio::test]
async fn a_letter_whose_inline_action_takes_a_used_value_is_kept_until_that_is_free() {
    let kit = TestKit::new();
    let bar = opened(&kit).await;
    let error = bar.fire("t", BarEvent::Name("taken".into())).await.unwrap_err();
    assert!(matches!(&error, Error::ValueTaken { owner, .. } if owner == "other"), "{error}");

    bar.send("t", BarEvent::Name("taken".into())).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(bar.get("t").await.unwrap().status, Status::Failed);
    bar.purge("other").await.unwrap();
    bar.retry("t").await.unwrap();
    assert_eq!(tab(&bar).await.code.as_deref(), Some("taken"));
}

#[tokio::test]
async fn each_change_is_made_once_whichever_commit_a_crash_follows() {
    TestKit::crash_at_each_commit(async |kit| {
        let bar = opened(kit).await;
        bar.fire("t", BarEvent::Add(10)).await.unwrap();
        bar.send("t", BarEvent::Add(10)).await.unwrap();
        bar.fire("t", BarEvent::Settle(2)).await.unwrap();
        assert_eq!((tab(&bar).await.total, count(&bar, "t", EntryKind::InDoubt).await), (60, 0));
    })
    .await;
}

#[tokio::test]
#[should_panic(expected = "`add` is inline")]
async fn the_kit_says_that_one_cannot_be_made_to_fail() {
    let kit = TestKit::new();
    opened(&kit).await;
    kit.fail("add", Fault::Error);
}
