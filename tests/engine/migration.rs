//! `migrate` takes only an instance that the new version's proofs cover.

use machine_runtime::testing::TestKit;
use machine_runtime::{Error, state_machine};

use crate::support::*;

#[track_caller]
fn assert_refused<T: std::fmt::Debug, S: std::fmt::Debug>(result: Result<T, Error<S>>, words: &str) {
    assert!(matches!(&result, Err(Error::Refused { reason, .. }) if reason.contains(words)), "{result:?}");
}

state_machine! {
    durable machine Renamed { initial: Cart, terminal: [Cancelled], versions: 1..=4 }
    actions { charge { undo: refund } debit { undo: credit } }
    transitions {
        Cart + Pay => Paid { action: charge, versions: 1 }
        Cart + Pay => Paid { action: debit, versions: 2..=3 }
        Cart + Pay => Paid { versions: 4 }
        Paid + Cancel => Cancelled { action: refund, versions: 1 }
        Paid + Cancel => Cancelled { action: credit, versions: 2 }
        Paid + Cancel => Cancelled { action: rollback, versions: 3 }
        Paid + Cancel => Cancelled { action: refund, versions: 4 }
    }
    rules { clean(Cancelled) }
}
ledger_actions!(RenamedActions for Renamed: charge, refund, debit, credit);

#[tokio::test]
async fn an_effect_goes_only_to_a_version_that_can_undo_it() {
    let (kit, ledger) = (TestKit::new(), Ledger::default());
    let orders = kit.start(|store| Renamed::engine(store, ledger.clone())).await.unwrap();
    for version in [3, 4] {
        let id = version.to_string();
        orders.create(&id, ()).version(1).fire(RenamedEvent::Pay).await.unwrap();
        assert_refused(orders.migrate(&id, 2).await, "never runs its undo `refund`");
        orders.migrate(&id, version).await.unwrap();
        orders.fire(&id, RenamedEvent::Cancel).await.unwrap();
    }
    assert_eq!(ledger.lines(), ["charge", "refund", "charge", "refund"]);

    orders.create("nothing to undo", ()).version(4).fire(RenamedEvent::Pay).await.unwrap();
    orders.fire("nothing to undo", RenamedEvent::Cancel).await.unwrap();
    assert_eq!(ledger.lines().len(), 4);
}

state_machine! {
    durable machine Reordered { initial: Cart, terminal: [Sent], versions: 1..=2 }
    transitions {
        Cart + Pay => Paid { action: charge, versions: 1 }
        Paid + Pack => Packed { versions: 1 }
        Cart + Pay => Paid { versions: 2 }
        Paid + Pack => Packed { action: charge, versions: 2 }
        Packed + Ship => Sent { action: ship }
    }
    rules { never_twice(charge), needs(ship, charge) }
}
ledger_actions!(ReorderedActions for Reordered: charge, ship);

#[tokio::test]
async fn an_action_with_no_undo_is_known_by_where_the_instance_rests() {
    let (kit, ledger) = (TestKit::new(), Ledger::default());
    let orders = kit.start(|store| Reordered::engine(store, ledger.clone())).await.unwrap();
    for (from, to, rule) in [(1, 2, "never_twice(charge)"), (2, 1, "needs(ship, charge)")] {
        let id = from.to_string();
        orders.create(&id, ()).version(to).await.unwrap();
        orders.migrate(&id, from).await.unwrap();
        orders.fire(&id, ReorderedEvent::Pay).await.unwrap();
        assert_refused(orders.migrate(&id, to).await, rule);
        orders.fire(&id, ReorderedEvent::Pack).await.unwrap();
        orders.migrate(&id, to).await.unwrap();
        orders.fire(&id, ReorderedEvent::Ship).await.unwrap();
    }
    assert_eq!(ledger.lines(), ["charge", "ship", "charge", "ship"]);
}

state_machine! {
    durable machine Earlier { initial: Cart, terminal: [Cancelled], versions: 1..=2 }
    actions { hold { undo: free } }
    transitions {
        Cart + Pay => Paid { action: hold }
        Paid + Wait => Waiting { versions: 1 }
        Paid + Wait => Waiting { action: free, versions: 2 }
        Waiting + Cancel => Cancelled { action: free, versions: 1 }
        Waiting + Cancel => Cancelled { versions: 2 }
    }
    rules { clean(Cancelled) }
}
ledger_actions!(EarlierActions for Earlier: hold, free);

#[tokio::test]
async fn an_effect_that_the_new_version_has_ended_by_then_is_refused_unless_a_person_decides() {
    let kit = TestKit::new();
    let orders = kit.start(|store| Earlier::engine(store, Ledger::default())).await.unwrap();
    orders.create("o", ()).version(1).fire(EarlierEvent::Pay).await.unwrap();
    orders.fire("o", EarlierEvent::Wait).await.unwrap();
    assert_refused(orders.migrate("o", 2).await, "clean(Cancelled)");
    assert_eq!(orders.get("o").await.unwrap().version, 1);
    orders.migrate_to("o", 2, EarlierState::Waiting).await.unwrap();
}

state_machine! {
    durable machine Dunning { initial: Open, terminal: [Paid], versions: 1..=2 }
    transitions {
        Open + Bill => Due { versions: 1 }
        Due => Paid { action: charge, error_state: Late, versions: 1 }
        Open + Bill => Late { versions: 2 }
        Late + Bill => Paid { action: charge }
    }
    rules { never_twice(charge) }
}
ledger_actions!(DunningActions for Dunning: charge);

#[tokio::test]
async fn a_doubt_from_a_state_that_the_new_version_lacks_still_hands_on_its_key() {
    let (kit, ledger) = (TestKit::new(), Ledger::default());
    let bills = kit.start(|store| Dunning::engine(store, ledger.clone())).await.unwrap();
    kit.fail_next("charge", machine_runtime::testing::Fault::LostAnswer, 1);
    bills.create("b", ()).version(1).fire(DunningEvent::Bill).await.unwrap_err();
    bills.migrate("b", 2).await.unwrap();
    assert_eq!(bills.fire("b", DunningEvent::Bill).await.unwrap().state, DunningState::Paid);
    assert_eq!(ledger.lines(), ["charge"]);
}

state_machine! {
    durable machine Newer { name: "Note", initial: Open, terminal: [Closed], versions: 1..=2 }
    transitions { Open + Close => Closed, Open + Edit => _ { versions: 2 } }
}

state_machine! {
    durable machine Older { name: "Note", initial: Open, terminal: [Closed] }
    transitions { Open + Close => Closed }
}

#[tokio::test]
async fn after_a_rollback_an_instance_comes_back_from_a_version_that_the_program_lacks() {
    let kit = TestKit::new();
    kit.start(|store| Newer::engine(store, ())).await.unwrap().create("n", ()).await.unwrap();
    let older = kit.start(|store| Older::engine(store, ())).await.unwrap();
    older.migrate("n", 1).await.unwrap();
    assert_eq!(older.fire("n", OlderEvent::Close).await.unwrap().state, OlderState::Closed);
}
