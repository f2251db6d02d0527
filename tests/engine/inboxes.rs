//! What an inbox has room for, and which of its receipts a trim deletes.

use std::time::Duration;

use machine_runtime::store::{InstanceKey, Store};
use machine_runtime::testing::TestKit;
use machine_runtime::{ActionResult, Engine, Error, Json, Step, state_machine};

state_machine! {
    durable machine Invoice { initial: Draft, terminal: [] }
    states { Unissued { initial: Draft, defer: [Pay], states { Draft } } }
    transitions { Draft + Issue => Open, Open + Pay => _ }
}

state_machine! {
    durable machine Clerk { initial: Idle, terminal: [] }
    transitions { Idle + Issue => _ { action: issue }, Idle + Pay => _ { action: pay } }
}

struct Desk;

impl ClerkActions for Desk {
    async fn issue(&self, step: &mut Step<Clerk>) -> ActionResult {
        step.send::<Invoice>("by an action", InvoiceEvent::Issue)
    }

    async fn pay(&self, step: &mut Step<Clerk>) -> ActionResult {
        step.send::<Invoice>("by an action", InvoiceEvent::Pay)
    }
}

async fn clerk(kit: &TestKit) -> Engine<Clerk> {
    let clerks = kit.start(|store| Clerk::engine(store, Desk).inbox_capacity(2)).await.unwrap();
    clerks.create("c", ()).await.unwrap();
    clerks
}

#[tokio::test]
async fn deferred_letters_do_not_keep_out_the_one_that_releases_them() {
    let kit = TestKit::new();
    let invoices = kit.start(|store| Invoice::engine(store, ()).inbox_capacity(2)).await.unwrap();
    let (clerks, ids) = (clerk(&kit).await, ["by an engine", "by an operator", "by an action"]);
    for id in ids {
        invoices.create(id, ()).await.unwrap();
        for _ in 0..2 {
            invoices.send(id, InvoiceEvent::Pay).await.unwrap();
        }
    }
    kit.run_until_idle().await;

    let (admin, event) = (invoices.admin(), |name: &str| format!("{name:?}").parse::<Json>().unwrap());
    assert!(matches!(invoices.send(ids[0], InvoiceEvent::Pay).await, Err(Error::InboxFull { .. })));
    assert!(matches!(admin.send(ids[1], event("Pay"), None).await, Err(Error::InboxFull { .. })));
    assert!(matches!(clerks.fire("c", ClerkEvent::Pay).await, Err(Error::ActionFailed { .. })));
    invoices.send(ids[0], InvoiceEvent::Issue).await.unwrap();
    admin.send(ids[1], event("Issue"), None).await.unwrap();
    clerks.fire("c", ClerkEvent::Issue).await.unwrap();
    kit.run_until_idle().await;
    for id in ids {
        let invoice = invoices.get(id).await.unwrap();
        assert_eq!((invoice.state, invoice.inbox_len), (InvoiceState::Open, 0), "{id}");
    }
}

#[tokio::test]
async fn a_trim_forgets_only_made_up_keys_that_nobody_still_repeats() {
    let (kit, id, mut store) = (TestKit::new(), "by an action", None);
    let invoices = kit.start(|given| Invoice::engine(store.insert(given).clone(), ())).await.unwrap();
    let (store, instance) = (store.unwrap(), InstanceKey::new("Invoice", id));
    let receipts_after_a_trim = async || {
        invoices.trim(id, u64::MAX).await.unwrap();
        store.spent_receipts(&instance, "", "\u{7f}", 1000).await.unwrap().len()
    };
    invoices.create(id, ()).await.unwrap();
    clerk(&kit).await.fire("c", ClerkEvent::Issue).await.unwrap();
    for _ in 0..300 {
        invoices.send(id, InvoiceEvent::Pay).await.unwrap();
    }
    invoices.send(id, InvoiceEvent::Pay).key("~mine").await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(receipts_after_a_trim().await, 302);

    kit.advance(Duration::from_secs(600)).await;
    invoices.send(id, InvoiceEvent::Pay).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(receipts_after_a_trim().await, 2, "the user's key and the recent letter's must stay");
    assert!(invoices.send(id, InvoiceEvent::Pay).key("~mine").await.unwrap().duplicate);
}
