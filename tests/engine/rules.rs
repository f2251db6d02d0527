//! A rule that compiled holds through retries, skips and lost answers.

use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{Engine, Status, state_machine};

use crate::support::*;

state_machine! {
    durable machine Payout { initial: Paying, terminal: [Paid], strict: true }
    actions { hold { undo: free } mail(to: u8) }
    transitions { Paying => Paid { action: [mail(1), hold, transfer, notify, mail(2), settle] } }
    rules { never_twice(transfer), needs(notify, hold) }
}
ledger_actions!(PayoutActions for Payout: hold, free, mail(u8), transfer, notify);

async fn payout_parked_at_notify(kit: &TestKit, ledger: &Ledger) -> Engine<Payout> {
    let payouts = kit.start(|store| Payout::engine(store, ledger.clone())).await.unwrap();
    kit.fail_next("notify", Fault::Permanent, 1);
    payouts.create("p", ()).await.unwrap_err();
    assert_eq!(ledger.lines(), ["mail", "hold", "transfer", "free"]);
    payouts
}

#[tokio::test]
async fn retry_repeats_only_what_was_undone_however_often_it_fails() {
    let (kit, ledger) = (TestKit::new(), Ledger::default());
    let payouts = payout_parked_at_notify(&kit, &ledger).await;
    kit.fail_next("hold", Fault::Permanent, 1);
    assert_eq!(payouts.retry("p").await.unwrap().status, Status::Failed);
    assert_eq!(payouts.retry("p").await.unwrap().state, PayoutState::Paid);
    assert_eq!(ledger.lines()[4..], ["hold", "notify", "mail"]);
}

#[tokio::test]
async fn skip_repeats_only_what_was_undone() {
    let (kit, ledger) = (TestKit::new(), Ledger::default());
    let payouts = payout_parked_at_notify(&kit, &ledger).await;
    payouts.admin().skip("p").await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(state(&payouts, "p").await, PayoutState::Paid);
    assert_eq!(ledger.lines()[4..], ["hold", "mail"]);
}

state_machine! {
    durable machine Fork { context: bool, initial: Choosing, terminal: [Done] }
    actions { pay(cents: u32) }
    transitions {
        Choosing => Done { guard: !*ctx, action: [flip, check, pay(1)] }
        Choosing => Done { guard: *ctx, action: [flip, check, pay(2)] }
    }
}

impl ForkActions for std::sync::Mutex<Vec<u32>> {
    async fn flip(&self, step: &mut machine_runtime::Step<Fork>) -> machine_runtime::ActionResult {
        step.ctx = !step.ctx;
        Ok(())
    }

    async fn check(&self, _: &mut machine_runtime::Step<Fork>) -> machine_runtime::ActionResult {
        Ok(())
    }

    async fn pay(&self, _: &mut machine_runtime::Step<Fork>, cents: u32) -> machine_runtime::ActionResult {
        self.lock().unwrap().push(cents);
        Ok(())
    }
}

#[tokio::test]
async fn a_row_of_which_part_stands_is_taken_up_again_whatever_the_guards_now_say() {
    TestKit::crash_at_each_commit(async |kit| {
        let paid = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
        let forks = kit.start(|store| Fork::engine(store, paid.clone())).await.unwrap();
        for (id, ctx, cents) in [("first", false, 1), ("second", true, 2)] {
            kit.fail("check", Fault::Error);
            forks.create(id, ctx).await.unwrap_err();
            kit.mend("check");
            while state(&forks, id).await != ForkState::Done {
                let _ = forks.retry(id).await;
                kit.run_until_idle().await;
            }
            assert_eq!(paid.lock().unwrap().last(), Some(&cents));
        }
    })
    .await;
}

state_machine! {
    durable machine Invoice { initial: Due, terminal: [Paid], strict: true }
    events { Pay(u32), Waive }
    actions { charge(cents: u32) }
    transitions {
        Due + Pay(cents) => Paid { action: charge(cents), error_state: PastDue }
        PastDue + Pay(cents) => Paid { action: charge(cents) }
        PastDue + Waive => Due { action: settle }
    }
    rules { never_twice(charge) }
}
ledger_actions!(InvoiceActions for Invoice: charge(u32));

async fn invoice_in_doubt(kit: &TestKit, ledger: &Ledger) -> Engine<Invoice> {
    let invoices = kit.start(|store| Invoice::engine(store, ledger.clone())).await.unwrap();
    kit.fail_next("charge", Fault::LostAnswer, 1);
    invoices.create("i", ()).fire(InvoiceEvent::Pay(5)).await.unwrap_err();
    assert_eq!(state(&invoices, "i").await, InvoiceState::PastDue);
    invoices
}

#[tokio::test]
async fn a_call_in_doubt_hands_its_key_to_the_next_from_any_state() {
    let (kit, ledger) = (TestKit::new(), Ledger::default());
    let invoices = invoice_in_doubt(&kit, &ledger).await;
    kit.fail_next("charge", Fault::Permanent, 1);
    invoices.fire("i", InvoiceEvent::Pay(5)).await.unwrap_err();
    assert_eq!(invoices.fire("i", InvoiceEvent::Pay(5)).await.unwrap().state, InvoiceState::Paid);
    assert_eq!(ledger.lines(), ["charge"]);
}

#[tokio::test]
async fn a_call_with_other_arguments_than_one_in_doubt_parks_until_it_is_skipped() {
    let (kit, ledger) = (TestKit::new(), Ledger::default());
    let invoices = invoice_in_doubt(&kit, &ledger).await;
    let error = invoices.fire("i", InvoiceEvent::Pay(6)).await.unwrap_err().to_string();
    assert!(error.contains("other arguments") && error.contains("never_twice(charge)"), "{error}");
    assert_eq!(invoices.retry("i").await.unwrap().status, Status::Failed);
    assert_eq!(invoices.skip("i").await.unwrap().state, InvoiceState::Paid);
    assert_eq!(ledger.lines(), ["charge"]);
}

#[tokio::test]
async fn settle_ends_a_doubt() {
    let (kit, ledger) = (TestKit::new(), Ledger::default());
    let invoices = invoice_in_doubt(&kit, &ledger).await;
    invoices.fire("i", InvoiceEvent::Waive).await.unwrap();
    invoices.fire("i", InvoiceEvent::Pay(5)).await.unwrap();
    assert_eq!(ledger.lines(), ["charge", "charge"]);
}

state_machine! {
    durable machine Sale { initial: Sold, terminal: [Returned] }
    states { Sold { entry: charge, timeout: 1d } }
    actions { charge { undo: refund } refund { retries: 0 } }
    transitions {
        Sold => _ { guard: else, action: thank }
        Sold => Returned { guard: std::hint::black_box(false) }
        Sold + Return => Returned { action: refund, error_state: Disputed }
        Disputed + Return => Returned { action: rollback }
    }
    rules { never_twice(thank) }
}
ledger_actions!(SaleActions for Sale: charge, refund, thank);

#[tokio::test]
async fn an_undo_in_doubt_hands_its_key_to_the_next_undo_of_that_effect() {
    let (kit, ledger) = (TestKit::new(), Ledger::default());
    let sales = kit.start(|store| Sale::engine(store, ledger.clone())).await.unwrap();
    sales.create("s", ()).await.unwrap();
    kit.fail_next("refund", Fault::LostAnswer, 1);
    sales.fire("s", SaleEvent::Return).await.unwrap_err();
    assert_eq!(sales.fire("s", SaleEvent::Return).await.unwrap().state, SaleState::Returned);
    assert_eq!(ledger.lines(), ["charge", "thank", "refund"]);
}

#[tokio::test]
async fn retry_after_a_states_timeout_starts_it_again_and_runs_nothing() {
    let (kit, ledger) = (TestKit::new(), Ledger::default());
    let sales = kit.start(|store| Sale::engine(store, ledger.clone())).await.unwrap();
    sales.create("s", ()).await.unwrap();
    for _ in 0..2 {
        kit.advance(DAY).await;
        assert_eq!(sales.get("s").await.unwrap().status, Status::TimedOut);
        assert_eq!(sales.retry("s").await.unwrap().status, Status::Running);
    }
    assert_eq!(ledger.lines(), ["charge", "thank"]);
}

state_machine! {
    durable machine Renewal { initial: Active, terminal: [] }
    transitions { Active + Renew => _ { action: [settle, charge] } }
    rules { never_twice(charge) }
}
ledger_actions!(RenewalActions for Renewal: charge);

#[tokio::test]
async fn a_row_that_settles_and_then_repeats_a_call_in_doubt_gives_it_the_same_key() {
    let (kit, ledger) = (TestKit::new(), Ledger::default());
    let plans = kit.start(|store| Renewal::engine(store, ledger.clone())).await.unwrap();
    plans.create("p", ()).await.unwrap();
    kit.fail_next("charge", Fault::LostAnswer, 1);
    plans.fire("p", RenewalEvent::Renew).await.unwrap_err();
    for charges in [1, 2] {
        plans.fire("p", RenewalEvent::Renew).await.unwrap();
        assert_eq!(ledger.lines().len(), charges);
    }
}

/// A program whose first row has this guard and this amount, and which notes each amount and each `note` as 0.
macro_rules! respelt {
    ($name:ident: $ctx:ident, ($($guard:tt)*), $cents:expr) => {
        mod $name {
            use machine_runtime::{ActionResult, Step};

            machine_runtime::state_machine! {
                pub durable machine Fee { context: u32, initial: Due, terminal: [Paid] }
                actions { charge(cents: u32) }
                transitions {
                    Due => Paid { guard: $($guard)*, priority: 1, action: [note, charge($cents)] }
                    Due => Paid { guard: *$ctx > 5, priority: 2, action: [note, charge(999)] }
                    Due => Paid { guard: else, action: [note, charge(7)] }
                }
            }

            impl FeeActions for std::sync::Mutex<Vec<u32>> {
                async fn note(&self, step: &mut Step<Fee>) -> ActionResult {
                    self.charge(step, 0).await
                }

                async fn charge(&self, _: &mut Step<Fee>, cents: u32) -> ActionResult {
                    self.lock().unwrap().push(cents);
                    Ok(())
                }
            }
        }
    };
}
respelt!(before: ctx, (*ctx < 5), 10);
respelt!(after: ctx, (5 > *ctx), 11);

#[tokio::test]
async fn a_row_that_was_rewritten_since_it_failed_is_found_by_its_guard_and_repeats_nothing() {
    let (kit, paid) = (TestKit::new(), std::sync::Arc::new(std::sync::Mutex::new(Vec::new())));
    let fees = kit.start(|store| before::Fee::engine(store, paid.clone())).await.unwrap();
    kit.fail_next("charge", Fault::Permanent, 1);
    fees.create("f", 1).await.unwrap_err();
    fees.shutdown().await;
    let fees = kit.start(|store| after::Fee::engine(store, paid.clone())).await.unwrap();
    fees.retry("f").await.unwrap();
    assert_eq!(*paid.lock().unwrap(), [0, 11]);
}
