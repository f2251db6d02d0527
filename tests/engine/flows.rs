//! Three flows as businesses have them. Each must pass the proofs as it stands, and then behave.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{ActionResult, Error, Step, state_machine};
use serde::{Deserialize, Serialize};

const DAY: Duration = Duration::from_secs(86_400);

#[derive(Debug, Default, Serialize, Deserialize)]
struct Ledger {
    needs_3ds: bool,
    authorized: u64,
    captured: u64,
    refunded: u64,
}

state_machine! {
    durable machine Card { context: Ledger, initial: New, terminal: [Declined, Voided, Refunded, Closed] }
    events { Authorize, Passed, Failed, Capture { amount: u64 }, Refund { amount: u64 }, Void }
    actions { hold { undo: release, timeout: 10s, retries: 2 } capture(amount: u64), refund(amount: u64) }
    transitions {
        New + Authorize => Challenging { guard: ctx.needs_3ds }
        New + Authorize => Holding { guard: !ctx.needs_3ds }
        Challenging + Passed => Holding,
        Challenging + Failed => Declined,
        Challenging + after(10min) => Declined,
        Holding => Held { action: hold, fail_state: Declined }
        Held | Partial + Capture { amount } => Partial { guard: ctx.captured + amount < ctx.authorized, action: capture(amount) }
        Held | Partial + Capture { amount } => Captured { guard: ctx.captured + amount == ctx.authorized, action: capture(amount) }
        Held + Void => Voided { action: rollback }
        Held + after(7d) => Voided { action: rollback }
        Partial + after(7d) => Captured,
        Captured + Refund { amount } => _ { guard: *amount < ctx.captured - ctx.refunded, action: refund(amount) }
        Captured + Refund { amount } => Refunded { guard: *amount == ctx.captured - ctx.refunded, action: refund(amount) }
        Captured + after(180d) => Closed,
    }
    rules { needs(capture, hold), needs(refund, capture), never_twice(hold), clean(Voided), clean(Declined) }
}

struct Services;

impl CardActions for Services {
    async fn hold(&self, step: &mut Step<Card>) -> ActionResult {
        step.ctx.authorized = 100;
        Ok(())
    }

    async fn release(&self, step: &mut Step<Card>) -> ActionResult {
        step.ctx.authorized = 0;
        Ok(())
    }

    async fn capture(&self, step: &mut Step<Card>, amount: u64) -> ActionResult {
        step.ctx.captured += amount;
        Ok(())
    }

    async fn refund(&self, step: &mut Step<Card>, amount: u64) -> ActionResult {
        step.ctx.refunded += amount;
        Ok(())
    }
}

#[tokio::test]
async fn a_card_is_captured_and_refunded_in_parts() {
    let kit = TestKit::new();
    let cards = kit.start(|store| Card::engine(store, Services)).await.unwrap();
    let fire = async |event| cards.fire("c", event).await.map(|outcome| outcome.state);
    cards.create("c", Ledger { needs_3ds: true, ..Ledger::default() }).await.unwrap();

    assert_eq!(fire(CardEvent::Authorize).await.unwrap(), CardState::Challenging);
    assert_eq!(fire(CardEvent::Passed).await.unwrap(), CardState::Held);
    assert_eq!(fire(CardEvent::Capture { amount: 60 }).await.unwrap(), CardState::Partial);
    assert!(matches!(fire(CardEvent::Capture { amount: 41 }).await, Err(Error::GuardRejected { .. })));
    kit.advance(7 * DAY).await;
    assert_eq!(fire(CardEvent::Refund { amount: 10 }).await.unwrap(), CardState::Captured);
    assert!(matches!(fire(CardEvent::Refund { amount: 51 }).await, Err(Error::GuardRejected { .. })));
    assert_eq!(fire(CardEvent::Refund { amount: 50 }).await.unwrap(), CardState::Refunded);
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Account {
    renews_at: Option<SystemTime>,
    reminders: u32,
}

state_machine! {
    durable machine Subscription { context: Account, initial: Trial, terminal: [Cancelled] }
    transitions {
        Trial + after(14d) => Charging,
        Charging => Active { action: [charge, settle], error_state: PastDue }
        Active + at(ctx.renews_at) => Charging,
        PastDue + after(3d) => Charging { guard: ctx.reminders < 2, action: remind }
        PastDue + after(3d) => Suspended { guard: ctx.reminders >= 2 }
        PastDue | Suspended + CardUpdated => Charging,
        Suspended + after(30d) => Cancelled,
        _ + Cancel => Cancelled,
    }
    rules { never_twice(charge) }
}

impl SubscriptionActions for Services {
    async fn charge(&self, step: &mut Step<Subscription>) -> ActionResult {
        step.ctx = Account { renews_at: Some(step.now() + 30 * DAY), reminders: 0 };
        Ok(())
    }

    async fn remind(&self, step: &mut Step<Subscription>) -> ActionResult {
        step.ctx.reminders += 1;
        Ok(())
    }
}

#[tokio::test]
async fn a_subscription_renews_and_is_dunned() {
    let kit = TestKit::new();
    let subscriptions = kit.start(|store| Subscription::engine(store, Services)).await.unwrap();
    subscriptions.create("s", Account::default()).await.unwrap();

    kit.advance(45 * DAY).await;
    assert_eq!(kit.take_attempts(), ["charge", "charge"]);

    kit.fail("charge", Fault::Permanent);
    kit.advance(39 * DAY).await;
    assert_eq!(kit.take_attempts(), ["charge", "remind", "charge", "remind", "charge"]);
    assert_eq!(subscriptions.get("s").await.unwrap().state, SubscriptionState::Suspended);

    kit.mend("charge");
    assert_eq!(subscriptions.fire("s", SubscriptionEvent::CardUpdated).await.unwrap().state, SubscriptionState::Active);
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Votes {
    voters: BTreeSet<String>,
    yes: usize,
    no: usize,
}

const QUORUM: usize = 2;

state_machine! {
    durable machine Board { context: Votes, initial: Voting, terminal: [Approved, Rejected] }
    events { Vote { who: String, yes: bool } }
    actions { count(who: String, yes: bool) }
    transitions {
        Voting + Vote { who, yes } => Counting { guard: !ctx.voters.contains(who), action: count(who, yes) }
        Counting => Approved { guard: ctx.yes >= QUORUM }
        Counting => Rejected { guard: ctx.yes < QUORUM && ctx.no >= QUORUM }
        Counting => Voting { guard: ctx.yes < QUORUM && ctx.no < QUORUM }
    }
}

impl BoardActions for Services {
    async fn count(&self, step: &mut Step<Board>, who: String, yes: bool) -> ActionResult {
        step.ctx.voters.insert(who);
        *(if yes { &mut step.ctx.yes } else { &mut step.ctx.no }) += 1;
        Ok(())
    }
}

#[tokio::test]
async fn two_of_three_approve_and_nobody_votes_twice() {
    let boards = TestKit::new().start(|store| Board::engine(store, Services)).await.unwrap();
    let vote = async |who: &str, yes| boards.fire("b", BoardEvent::Vote { who: who.into(), yes }).await;
    boards.create("b", Votes::default()).await.unwrap();

    assert_eq!(vote("finance", true).await.unwrap().state, BoardState::Voting);
    assert!(matches!(vote("finance", true).await, Err(Error::GuardRejected { .. })));
    assert_eq!(vote("legal", false).await.unwrap().state, BoardState::Voting);
    assert_eq!(vote("sales", true).await.unwrap().state, BoardState::Approved);
}
