//! Calls inside the user's own transaction. The kill tests try those of actions.

use std::time::Duration;

use machine_runtime::store::StoreErrorKind;
use machine_runtime::{Error, Filter, state_machine};

use crate::support::Scratch;

state_machine! {
    durable machine Tab { context: (u32, u32), initial: Open, terminal: [Paid] }

    events { Add(u32), Pay }

    indexes { unique table: ctx.0 }

    actions { add(cents: u32) => ctx.1 += cents }

    transitions {
        Open + Add(cents) => _ { action: add(cents) }
        Open + Pay => Paid,
    }
}

#[tokio::test]
#[ignore = "needs MongoDB: use scripts/with-servers"]
async fn calls_stand_and_fall_with_the_users_transaction() {
    let scratch = Scratch::new().await;
    let store = scratch.store().await;
    let tabs = Tab::engine(store.clone(), ()).poll_interval(Duration::from_millis(20)).start().await.unwrap();
    tabs.create("old", (1, 0)).await.unwrap();
    let mut session = store.database().client().start_session().await.unwrap();
    let outside = store.fire_in(&mut session, tabs.fire("old", TabEvent::Add(1))).await;
    assert!(outside.as_ref().is_err_and(|error| error.to_string().contains("has not begun")), "{outside:?}");

    for commits in [false, true] {
        session.start_transaction().await.unwrap();
        for duplicate in [false, true] {
            let outcome = store.fire_in(&mut session, tabs.fire("old", TabEvent::Add(5)).key("k")).await.unwrap();
            assert_eq!(outcome.duplicate, duplicate);
        }
        assert!(store.create_in(&mut session, tabs.create("rival", (1, 0))).await.is_err());
        let again = store.create_in(&mut session, tabs.create("old", (9, 0))).await;
        assert!(matches!(again, Err(Error::AlreadyExists { .. })), "{again:?}");
        store.send_in(&mut session, tabs.send_by("table", 2, TabEvent::Pay)).await.unwrap();
        store.create_in(&mut session, tabs.create("new", (2, 0))).await.unwrap();
        store.send_in(&mut session, tabs.send("made", TabEvent::Pay).or_create((3, 0))).await.unwrap();
        if commits { session.commit_transaction().await } else { session.abort_transaction().await }.unwrap();
        assert_eq!(tabs.list(&Filter::default(), None, 9).await.unwrap().len(), if commits { 3 } else { 1 });
    }
    assert_eq!(tabs.get("old").await.unwrap().ctx, (1, 5));
    for id in ["new", "made"] {
        tabs.wait_for(id, TabState::Paid, Duration::from_secs(120)).await.unwrap();
    }

    session.start_transaction().await.unwrap();
    store.send_in(&mut session, tabs.send_by("table", 4, TabEvent::Pay)).await.unwrap();
    tabs.fire("old", TabEvent::Add(1)).await.unwrap();
    let late = store.fire_in(&mut session, tabs.fire("old", TabEvent::Add(100))).await;
    assert!(
        matches!(&late, Err(Error::Store { error, .. }) if error.kind() == StoreErrorKind::Unavailable),
        "{late:?}"
    );
    assert!(session.commit_transaction().await.is_err(), "half of a transaction was committed");
    assert_eq!(tabs.get("old").await.unwrap().ctx, (1, 6));
}
