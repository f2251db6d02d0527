//! A program that cannot read something leaves it to one that can.

use machine_runtime::admin::Admin;
use machine_runtime::testing::TestKit;
use machine_runtime::{Engine, EntryKind, Error, Json, Status};

use crate::support::*;

macro_rules! release {
    ($name:ident: $($method:ident),*) => {
        mod $name {
            #[derive(Clone, serde::Serialize, serde::Deserialize)]
            pub enum Method { $($method),* }

            machine_runtime::state_machine! {
                pub durable machine Invoice { initial: Open, terminal: [Closed, Stuck] }
                events { Pay(Method), Cancel }
                actions { charge(method: Method) { undo: refund } }
                transitions {
                    Open + Pay(method) => Paid { action: charge(method) }
                    Paid + Cancel => Closed { action: [notify, rollback], error_state: Stuck }
                }
            }
            crate::support::ledger_actions!(InvoiceActions for Invoice: charge(Method), refund(Method), notify);
        }
    };
}
release!(old: Card);
release!(new: Card, Sepa);

async fn old_engine(kit: &TestKit, ledger: &Ledger) -> Engine<old::Invoice> {
    kit.start(|store| old::Invoice::engine(store, ledger.clone())).await.unwrap()
}

async fn new_engine(kit: &TestKit, ledger: &Ledger) -> Engine<new::Invoice> {
    kit.start(|store| new::Invoice::engine(store, ledger.clone())).await.unwrap()
}

async fn mail_sepa(admin: &Admin) {
    admin.send("i", r#"{"Pay":"Sepa"}"#.parse::<Json>().unwrap(), None).await.unwrap();
}

#[tokio::test]
async fn a_payload_waits_for_a_program_that_can_read_it() {
    let (kit, ledger) = (TestKit::new(), Ledger::default());
    let old = old_engine(&kit, &ledger).await;
    old.create("i", ()).await.unwrap();
    mail_sepa(old.admin()).await;
    kit.advance(MINUTE / 2).await;
    let error = old.fire("i", old::InvoiceEvent::Cancel).await.unwrap_err();
    assert!(matches!(error, Error::Undecodable { .. }) && error.is_transient(), "{error}");
    let waiting = old.get("i").await.unwrap();
    assert_eq!((waiting.status, waiting.inbox_len, waiting.step), (Status::Running, 1, 2));

    let new = new_engine(&kit, &ledger).await;
    kit.run_until_idle().await;
    assert_eq!(state(&new, "i").await, new::InvoiceState::Paid);
}

#[tokio::test]
async fn a_payload_that_no_program_takes_up_parks_its_instance_for_retry_or_skip() {
    for skips in [false, true] {
        let (kit, ledger) = (TestKit::new(), Ledger::default());
        let old = old_engine(&kit, &ledger).await;
        old.create("i", ()).await.unwrap();
        mail_sepa(old.admin()).await;
        kit.advance(MINUTE).await;
        assert!(old.get("i").await.unwrap().cause.unwrap().to_string().contains("Sepa"));

        let new = new_engine(&kit, &ledger).await;
        let outcome = if skips { new.skip("i") } else { new.retry("i") }.await.unwrap();
        assert_eq!(outcome.state, if skips { new::InvoiceState::Open } else { new::InvoiceState::Paid });
        assert_eq!(count(&new, "i", EntryKind::Dropped).await, usize::from(skips));
    }
}

#[tokio::test]
async fn arguments_that_cannot_be_read_spend_no_retry_and_take_no_failure_edge() {
    let (kit, ledger) = (TestKit::new(), Ledger::default());
    let (old, new) = (old_engine(&kit, &ledger).await, new_engine(&kit, &ledger).await);
    new.create("i", ()).fire(new::InvoiceEvent::Pay(new::Method::Sepa)).await.unwrap();
    let error = old.fire("i", old::InvoiceEvent::Cancel).await.unwrap_err();
    assert!(matches!(&error, Error::Interrupted { reason, .. } if reason.contains("`refund`")), "{error}");
    kit.run_until_idle().await;
    assert_eq!(state(&new, "i").await, new::InvoiceState::Closed);
    assert_eq!(ledger.lines(), ["charge", "notify", "refund"]);
    let mishaps = [EntryKind::AttemptFailed, EntryKind::UndoFailed, EntryKind::TakenOver];
    assert!(kinds(&new, "i").await.iter().all(|kind| !mishaps.contains(kind)));
}

macro_rules! printer {
    ($name:ident: $context:ty) => {
        machine_runtime::state_machine! {
            durable machine $name { name: "Printer", context: $context, initial: Down, terminal: [Scrapped] }
            states { Down { defer: [Job] } }
            transitions { Down + Fix => Ready, Ready + Job => Scrapped }
        }
    };
}
printer!(Worded: String);
printer!(Numbered: u32);

#[tokio::test]
async fn a_context_that_cannot_be_read_costs_no_deferred_letter_and_parks_no_finished_instance() {
    let kit = TestKit::new();
    let worded = kit.start(|store| Worded::engine(store, ())).await.unwrap();
    worded.create("down", "x".into()).await.unwrap();
    worded.adopt("scrapped", WordedState::Scrapped, "x".into()).await.unwrap();
    worded.shutdown().await;
    let numbered = kit.start(|store| Numbered::engine(store, ())).await.unwrap();
    for id in ["down", "scrapped"] {
        numbered.send(id, NumberedEvent::Job).await.unwrap();
    }
    kit.advance(MINUTE).await;
    numbered.shutdown().await;

    let worded = kit.start(|store| Worded::engine(store, ())).await.unwrap();
    assert_eq!(worded.get("scrapped").await.unwrap().status, Status::Finished);
    assert_eq!(count(&worded, "scrapped", EntryKind::Dropped).await, 1);
    worded.retry("down").await.unwrap();
    worded.fire("down", WordedEvent::Fix).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(state(&worded, "down").await, WordedState::Scrapped);
}
