//! What a durable table tells the engine.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use machine_runtime::__private::Deadline;
use machine_runtime::graph::{Backoff, Graph, Row, Trigger};
use machine_runtime::{ActionResult, Machine, MemoryStore, Step, state_machine};
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Default, Serialize, Deserialize)]
struct Account {
    limit: u64,
    grace: Duration,
    renews_at: Option<SystemTime>,
}

state_machine! {
    durable machine Plan { context: Account, initial: Trial, terminal: [Ended], name: "plans", versions: 1..=2 }

    events { Pay { amount: u64, note: String }, Pause, Resume, r#return }

    states {
        Trial { label: "On \"trial\"", timeout: 14d, defer: [Pause] }
        Member { initial: Active, entry: greet("hello".into()), states { Active, Paused { external: true } } }
    }

    actions {
        charge(amount: u64, note: String) { undo: refund, timeout: 5s, retries: 3, backoff: exponential(100ms) }
        refund { retries: 9, backoff: fixed(1s) }
        greet(text: String),
    }

    transitions {
        Trial + Pay { amount, note } => Member {
            guard: [ctx.limit > 0, *amount <= ctx.limit],
            action: charge(*amount * 2, note),
            fail_state: Ended,
            timeout_state: Paused,
            id: "pay",
        }
        Active + Pause => Paused,
        Paused + Resume => Active,
        Paused + after(ctx.grace) => Active,
        Member + at(ctx.renews_at) => _ { action: settle }
        Member + after(90min) => Ended { action: refund, versions: ..=1 }
        Member + r#return => Ended { action: rollback, versions: 2.., id: "return" }
    }
}

struct Bank;

impl PlanActions for Bank {
    async fn charge(&self, step: &mut Step<Plan>, amount: u64, _: String) -> ActionResult {
        step.ctx.limit -= amount;
        Ok(())
    }

    async fn refund(&self, step: &mut Step<Plan>, amount: u64, _: String) -> ActionResult {
        step.ctx.limit += amount;
        Ok(())
    }

    async fn greet(&self, _: &mut Step<Plan>, _: String) -> ActionResult {
        Ok(())
    }
}

state_machine! {
    durable machine Ticket { initial: Open, terminal: [Closed] }
    transitions { Open + Close => Closed }
}

fn rows(graph: &Graph, id: &str) -> Vec<Row> {
    graph.rows.iter().filter(|row| row.id == Some(id)).copied().collect()
}

fn pay(amount: u64) -> PlanEvent {
    PlanEvent::Pay { amount, note: "first".into() }
}

#[test]
fn the_graph_holds_each_version() {
    let [old, new] = Plan::GRAPH.versions().collect::<Vec<_>>()[..] else { panic!("two versions") };
    assert_eq!((old.version, new.version, new.name, new.initial), (1, 2, "plans", "Trial"));
    assert!(rows(old, "return").is_empty());
    let sources: BTreeSet<_> = rows(new, "return").iter().map(|row| row.source).collect();
    assert_eq!(sources, ["Active", "Paused"].into());
    assert_eq!((old.timers.len(), new.timers.len()), (3, 2));
}

#[test]
fn the_graph_holds_what_was_declared() {
    let trial = Plan::GRAPH.states[0];
    assert_eq!((trial.label, trial.timeout), (Some("On \"trial\""), Some(Duration::from_hours(14 * 24))));
    assert_eq!(trial.defer, ["Pause"]);
    let paused = Plan::GRAPH.states.iter().find(|state| state.name == "Paused").unwrap();
    assert_eq!((paused.parent, paused.external), (Some("Member"), true));
    assert_eq!(Plan::GRAPH.events[0].payload, "{ amount: u64, note: String }");

    let [charge, refund, _] = Plan::GRAPH.actions else { panic!("three actions") };
    assert_eq!((charge.undo, charge.timeout, refund.retries), (Some("refund"), Some(Duration::from_secs(5)), Some(9)));
    assert_eq!(charge.backoff, Some(Backoff::Exponential(Duration::from_millis(100))));
    assert_eq!(refund.backoff, Some(Backoff::Fixed(Duration::from_secs(1))));

    let row = rows(Plan::GRAPH, "pay")[0];
    assert_eq!((row.trigger, row.target), (Trigger::Event("Pay"), Some("Active")));
    let failures = [row.on_reject, row.on_error, row.on_timeout].map(|failure| failure.unwrap().target);
    assert_eq!(failures, ["Ended", "Ended", "Paused"]);
}

#[test]
fn guards_arguments_and_deadlines_are_found_by_their_codes() {
    let row = rows(Plan::GRAPH, "pay")[0];
    let account = Account { limit: 10, grace: Duration::from_secs(7), renews_at: None };
    assert_eq!(Plan::guard(row.code, Some(&pay(10)), &account), None);
    assert_eq!(Plan::guard(row.code, Some(&pay(11)), &account), Some("*amount <= ctx.limit"));
    assert_eq!(Plan::arguments(row.calls[0].code, Some(&pay(4))).unwrap(), r#"[8,"first"]"#);
    assert_eq!(Plan::arguments(row.calls[1].code, None).unwrap(), r#"["hello"]"#);
    assert!(Plan::arguments(row.calls[0].code, Some(&PlanEvent::Pause)).is_err());

    let deadlines: Vec<_> =
        Plan::GRAPH.older[0].timers.iter().map(|timer| Plan::deadline(timer.code, &account)).collect();
    assert_eq!(deadlines, [Deadline::After(account.grace), Deadline::Never, Deadline::After(Duration::from_mins(90))]);
}

#[test]
fn states_and_events_are_stored_under_their_names() {
    let stored = json!([PlanState::Paused, PlanEvent::r#return, pay(1)]);
    assert_eq!(stored, json!(["Paused", "return", { "Pay": { "amount": 1, "note": "first" } }]));
    assert_eq!(serde_json::from_value::<PlanState>(json!("Paused")).unwrap(), PlanState::Paused);
    let error = serde_json::from_value::<PlanState>(json!("Member")).unwrap_err().to_string();
    assert!(error.starts_with("\"Member\" is not a state of `Plan`"), "{error}");
}

#[test]
fn a_durable_machine_answers_without_an_engine() {
    assert_eq!(
        Plan::next(PlanState::Trial, &pay(1), &Account { limit: 1, ..Account::default() }),
        Ok(PlanState::Active)
    );
    assert_eq!(Ticket::next(TicketState::Open, &TicketEvent::Close, &()), Ok(TicketState::Closed));
}

#[tokio::test]
async fn the_engine_runs_actions_and_undos_with_their_arguments() {
    let plans = Plan::engine(MemoryStore::new(), Arc::new(Bank)).start().await.unwrap();
    plans.create("p", Account { limit: 10, ..Account::default() }).await.unwrap();
    plans.fire("p", pay(4)).await.unwrap();
    assert_eq!(plans.get("p").await.unwrap().ctx.limit, 2);
    plans.fire("p", PlanEvent::r#return).await.unwrap();
    assert_eq!(plans.get("p").await.unwrap().ctx.limit, 10);
}

#[tokio::test]
async fn a_machine_without_actions_takes_any_service() {
    let tickets = Ticket::engine(MemoryStore::new(), ()).start().await.unwrap();
    tickets.create("t", ()).await.unwrap();
    assert_eq!(tickets.fire("t", TicketEvent::Close).await.unwrap().state, TicketState::Closed);
}
