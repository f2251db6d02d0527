//! `fire_in`, and the calls that meet a unique value, inside the user's own transaction.

use std::time::Duration;

use futures_util::future::join_all;
use machine_runtime::store::StoreErrorKind::Unavailable;
use machine_runtime::store::{Outbox, Settle, Store};
use machine_runtime::{Engine, Error, Filter, state_machine};
use machine_sqlite::SqliteStore;
use machine_sqlite::rusqlite::{Connection, TransactionBehavior};
use sqlx::Executor;

use crate::database::{Database, Kind, with_pool};
use crate::flow::LONG;

on!(all: calls_stand_and_fall_with_the_transaction; servers:
    transactions_that_fire_at_one_instance_take_turns,
    an_old_snapshot_decides_nothing_and_misses_no_letter,
    an_open_transaction_holds_up_only_the_instances_and_values_that_it_names,
    an_outbox_that_a_transaction_holds_keeps_no_other_waiting,
);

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

async fn tabs(store: impl Store) -> Engine<Tab> {
    let builder = Tab::engine(store, ()).poll_interval(Duration::from_millis(20)).store_timeout(LONG);
    let tabs = builder.feed_elsewhere("audit").start().await.unwrap();
    tabs.create("old", (1, 0)).await.unwrap();
    tabs
}

#[allow(unused_mut, reason = "only a server's transaction is borrowed mutably")]
async fn calls_stand_and_fall_with_the_transaction(database: Database) {
    with_transactions!(database, |store| {
        let tabs = tabs(store.clone()).await;
        for commits in [false, true] {
            let mut open = begin!();
            for duplicate in [false, true] {
                assert_eq!(fire!(open, tabs.fire("old", TabEvent::Add(5)).key("k")).unwrap().duplicate, duplicate);
            }
            assert!(matches!(fire!(open, tabs.fire("absent", TabEvent::Pay)), Err(Error::NotFound { .. })));
            let taken = create!(open, tabs.create("rival", (1, 0))).unwrap_err();
            assert!(taken.to_string().contains("instance \"old\" has it"), "{taken}");
            send!(open, tabs.send_by("table", 2, TabEvent::Pay)).unwrap();
            create!(open, tabs.create("new", (2, 0))).unwrap();
            send!(open, tabs.send("made", TabEvent::Pay).or_create((3, 0))).unwrap();
            if commits { end!(open, commit) } else { end!(open, rollback) }.unwrap();
            assert_eq!(tabs.list(&Filter::default(), None, 9).await.unwrap().len(), if commits { 3 } else { 1 });
            assert_eq!(store.feed_lag("Tab", "audit").await.unwrap().changes > 1, commits);
        }
        assert_eq!(tabs.get("old").await.unwrap().ctx, (1, 5));
        for id in ["new", "made"] {
            tabs.wait_for(id, TabState::Paid, LONG).await.unwrap();
        }
    });
}

async fn transactions_that_fire_at_one_instance_take_turns(database: Database) {
    with_pool!(database, 4, |store, pool| {
        let tabs = tabs(store.clone()).await;
        let add = async |cents| {
            let mut open = pool.begin().await.unwrap();
            store.fire_in(&mut open, tabs.fire("old", TabEvent::Add(cents))).await.unwrap();
            open.commit().await.unwrap();
        };
        join_all((1..=10).map(add)).await;
        assert_eq!(tabs.get("old").await.unwrap().ctx, (1, 55));
    });
}

async fn an_old_snapshot_decides_nothing_and_misses_no_letter(database: Database) {
    let is_transient =
        |error: &Error<TabState>| matches!(error, Error::Store { error, .. } if error.kind() == Unavailable);
    with_pool!(database, 4, |store, pool| {
        let tabs = tabs(store.clone()).await;
        let old_snapshot = async || {
            let mut open = pool.begin().await.unwrap();
            if database.kind != Kind::Mysql {
                open.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").await.unwrap();
            }
            open.execute("SELECT count(*) FROM machine_instances").await.unwrap();
            open
        };
        let mut open = old_snapshot().await;
        tabs.fire("old", TabEvent::Add(5)).key("k").await.unwrap();
        let again = store.fire_in(&mut open, tabs.fire("old", TabEvent::Add(5)).key("k")).await;
        assert!(again.as_ref().is_err_and(is_transient), "{again:?}");
        open.rollback().await.unwrap();

        let mut open = old_snapshot().await;
        tabs.create("first", (2, 0)).await.unwrap();
        assert!(store.create_in(&mut open, tabs.create("second", (2, 0))).await.is_err(), "a value has two owners");
        open.rollback().await.unwrap();

        let mut open = old_snapshot().await;
        tabs.send_by("table", 3, TabEvent::Pay).await.unwrap();
        if let Err(error) = store.create_in(&mut open, tabs.create("late", (3, 0))).await {
            assert!(is_transient(&error), "{error}");
            open.rollback().await.unwrap();
            tabs.create("late", (3, 0)).await.unwrap();
        } else {
            open.commit().await.unwrap();
        }
        tabs.wait_for("late", TabState::Paid, LONG).await.unwrap();
    });
}

async fn an_open_transaction_holds_up_only_the_instances_and_values_that_it_names(database: Database) {
    with_pool!(database, 4, |store, pool| {
        let tabs = tabs(store.clone()).await;
        for (id, table) in [("addressee", 2), ("other", 3)] {
            tabs.create(id, (table, 0)).await.unwrap();
        }
        let mut open = pool.begin().await.unwrap();
        store.fire_in(&mut open, tabs.fire("old", TabEvent::Add(1))).await.unwrap();
        store.create_in(&mut open, tabs.create("new", (4, 0))).await.unwrap();
        store.create_in(&mut open, tabs.create("addressee", (5, 0)).key("k")).await.unwrap_err();
        for table in [2, 6] {
            store.send_in(&mut open, tabs.send_by("table", table, TabEvent::Add(1))).await.unwrap();
        }

        for id in ["addressee", "other"] {
            tabs.fire(id, TabEvent::Add(1)).key("l").await.unwrap();
        }
        tabs.create("zoe", (7, 0)).await.unwrap();
        for table in [3, 8] {
            tabs.send_by("table", table, TabEvent::Add(1)).await.unwrap();
        }
        open.commit().await.unwrap();
        assert_eq!(tabs.fire("addressee", TabEvent::Pay).wait(LONG).await.unwrap().state, TabState::Paid);
        assert_eq!(tabs.get("addressee").await.unwrap().ctx, (2, 2));
    });
}

async fn an_outbox_that_a_transaction_holds_keeps_no_other_waiting(database: Database) {
    with_pool!(database, 4, |store, pool| {
        let tabs = tabs(store.clone()).await;
        tabs.create("other", (2, 0)).await.unwrap();
        let taken = store.take_changes("Tab", "audit", 1, LONG, 9, 9).await.unwrap();
        let handled = |it: &Outbox| Settle::new(&it.id, it.changes.last().map(|page| page.revision), Duration::ZERO);
        let settled: Vec<_> = taken.iter().map(handled).collect();
        let mut open = pool.begin().await.unwrap();
        store.fire_in(&mut open, tabs.fire("old", TabEvent::Add(1))).await.unwrap();
        let commit_once_the_other_is_settled = async {
            while store.feed_lag("Tab", "audit").await.unwrap().changes > 1 {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            open.commit().await.unwrap();
        };
        let commit = tokio::time::timeout(LONG, commit_once_the_other_is_settled);
        let (held, committed) = tokio::join!(store.settle_changes("Tab", "audit", 1, &settled), commit);
        assert_eq!((held.unwrap(), committed), (vec![true, true], Ok(())));
    });
}
