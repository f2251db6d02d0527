//! A letter is used up only by a decision of the table or of a person.

use std::sync::{Arc, Mutex};

use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{Cause, Engine, EntryKind, Error, Listener, Status, Transition, state_machine};

use crate::support::*;

state_machine! {
    durable machine Order { initial: Awaiting, terminal: [Paid, Expired] }
    events { Captured(u32), Note(String), Stray }
    actions { hold { undo: free } note(text: String) { undo: strike } }
    transitions {
        Awaiting + Captured(cents) => Paid { guard: 100 / *cents < 100, action: [mail, hold, post] }
        Awaiting + Note(text) => _ { action: note(text) }
        Awaiting + after(1h) => Expired,
        Paid + Stray => _,
    }
}
ledger_actions!(OrderActions for Order: mail, hold, free, post, note(String), strike(String));

#[derive(Default)]
struct Drops(Mutex<Vec<String>>);

impl Listener<Order> for Drops {
    fn on_dropped(&self, transition: &Transition<'_, Order>, cause: &Cause) {
        self.0.lock().unwrap().push(format!("{}: {cause}", transition.trigger.unwrap()));
    }
}

async fn awaiting(kit: &TestKit, ledger: &Ledger) -> Engine<Order> {
    let orders = kit.start(|store| Order::engine(store, ledger.clone())).await.unwrap();
    orders.create("o", ()).await.unwrap();
    orders
}

#[tokio::test]
async fn a_letter_whose_action_fails_is_kept_and_retry_takes_it_up_before_any_timer() {
    for fault in [Fault::Error, Fault::Timeout, Fault::LostAnswer] {
        TestKit::crash_at_each_commit(async |kit| {
            let ledger = Ledger::default();
            let orders = awaiting(kit, &ledger).await;
            kit.fail("post", fault);
            orders.send("o", OrderEvent::Captured(5)).key("hook").await.unwrap();
            kit.advance(DAY).await;
            assert!(orders.get("o").await.unwrap().status.is_parked());
            assert!(orders.send("o", OrderEvent::Captured(5)).key("hook").await.unwrap().duplicate);
            kit.mend("post");
            while state(&orders, "o").await == OrderState::Awaiting {
                let _ = orders.retry("o").await;
                kit.run_until_idle().await;
            }
            let once = |action| ledger.lines().into_iter().filter(|line| *line == action).count() == 1;
            assert!(state(&orders, "o").await == OrderState::Paid && once("mail") && once("post"));
        })
        .await;
    }
}

#[tokio::test]
async fn a_letter_whose_guard_panics_is_kept_until_a_person_skips_it_or_moves_the_instance() {
    let (kit, drops) = (TestKit::new(), Arc::new(Drops::default()));
    let orders = kit.start(|store| Order::engine(store, Ledger::default()).listener(drops.clone())).await.unwrap();
    orders.create("o", ()).await.unwrap();
    for _ in 0..2 {
        orders.send("o", OrderEvent::Captured(0)).await.unwrap();
    }
    kit.run_until_idle().await;
    assert_eq!(orders.retry("o").await.unwrap().status, Status::Failed);
    assert_eq!(count(&orders, "o", EntryKind::Dropped).await, 0);
    assert_eq!(orders.skip("o").await.unwrap().status, Status::Failed, "the second letter parks it again");
    orders.admin().move_to("o", "Expired").await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(orders.get("o").await.unwrap().status, Status::Finished);
    assert_eq!(
        *drops.0.lock().unwrap(),
        ["Captured: an operator skipped it", "Captured: an operator moved the instance"]
    );
}

#[tokio::test]
async fn listeners_hear_of_each_letter_that_is_dropped() {
    let (kit, drops) = (TestKit::new(), Arc::new(Drops::default()));
    let orders = kit.start(|store| Order::engine(store, Ledger::default()).listener(drops.clone())).await.unwrap();
    orders.create("o", ()).await.unwrap();
    orders.fire("o", OrderEvent::Stray).await.unwrap_err();
    kit.fail("post", Fault::Permanent);
    for event in [OrderEvent::Stray, OrderEvent::Captured(1), OrderEvent::Captured(5)] {
        orders.send("o", event).await.unwrap();
    }
    kit.run_until_idle().await;
    assert_eq!(orders.get("o").await.unwrap().status, Status::Running);
    assert_eq!(
        *drops.0.lock().unwrap(),
        [
            "Stray: the state has no row for the event",
            "Captured: guard `100 / *cents < 100` does not hold",
            "Captured: `post` failed: the test kit failed it"
        ]
    );
}

#[tokio::test]
async fn drop_failed_mail_uses_up_a_letter_whatever_goes_wrong() {
    let kit = TestKit::new();
    let orders = kit.start(|store| Order::engine(store, Ledger::default()).drop_failed_mail(true)).await.unwrap();
    orders.create("o", ()).await.unwrap();
    kit.fail("post", Fault::Error);
    for cents in [0, 5] {
        orders.send("o", OrderEvent::Captured(cents)).await.unwrap();
    }
    kit.advance(DAY).await;
    assert_eq!((state(&orders, "o").await, count(&orders, "o", EntryKind::Dropped).await), (OrderState::Expired, 2));
}

#[tokio::test]
async fn the_arguments_of_effects_count_against_the_size_of_a_record() {
    let kit = TestKit::new();
    let orders = kit.start(|store| Order::engine(store, Ledger::default()).max_bytes(1000)).await.unwrap();
    orders.create("o", ()).await.unwrap();
    let note = || OrderEvent::Note("x".repeat(900));
    for _ in 0..7 {
        orders.fire("o", note()).await.unwrap();
    }
    let error = orders.fire("o", note()).await.unwrap_err();
    assert!(matches!(&error, Error::Fault { reason, .. } if reason.contains("over the limit of 8000")), "{error}");
    assert!(!error.committed());
    orders.send("o", note()).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(orders.get("o").await.unwrap().status, Status::Failed);
}
