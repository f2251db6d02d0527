//! Sharing a pool, and a database, with the user's own work.

use std::time::Duration;

use futures_util::future::join_all;
use machine_runtime::store::{Store, Verdict};
use sqlx::{Executor, Row};

use crate::database::{Database, Kind, with_pool};
use crate::writes::{MACHINE, apply, key, revision, write};

on!(servers:
    two_connections_serve_a_thousand_callers,
    a_connection_goes_back_with_its_own_settings,
    a_row_that_a_user_holds_does_not_hold_up_its_batch,
);

async fn two_connections_serve_a_thousand_callers(database: Database) {
    with_pool!(database, 2, |store, pool| {
        let call = async |n: u32| {
            let mut leased = write(&(n / 4).to_string(), 1);
            leased.lease = Some(5);
            if n.is_multiple_of(4) {
                apply(&store, leased.clone()).await;
                assert_eq!(store.renew(&[(leased.instance, 5)], Duration::from_secs(9)).await.unwrap(), [true]);
            } else if n % 4 == 1 {
                pool.execute("SELECT 1").await.unwrap();
            } else {
                assert_eq!(revision(&store, "absent").await, None);
            }
        };
        join_all((0..1000).map(call)).await;
        assert_eq!(store.counts(MACHINE).await.unwrap()[0].instances, 250);
        // This waits for every connection to come back.
        pool.close().await;
    });
}

async fn a_connection_goes_back_with_its_own_settings(database: Database) {
    let (set, show) = match database.kind {
        Kind::Mysql => (
            "SET innodb_lock_wait_timeout = 77, sql_mode = 'ANSI_QUOTES', autocommit = 0",
            "SELECT CONCAT_WS(' ', @@innodb_lock_wait_timeout, @@sql_mode, @@autocommit, CONNECTION_ID())",
        ),
        Kind::Postgres => (
            "SET lock_timeout = '77s'; SET default_transaction_isolation = serializable; SET synchronous_commit = off",
            "SELECT pg_backend_pid() || string_agg(setting, ' ' ORDER BY name) FROM pg_settings",
        ),
        _ => ("SELECT 1", "SELECT string_agg(setting, ' ' ORDER BY name) FROM pg_settings"),
    };
    with_pool!(database, 1, |store, pool| {
        pool.execute(set).await.unwrap();
        let before: String = pool.fetch_one(show).await.unwrap().get_unchecked(0);
        apply(&store, write("a", 1)).await;
        assert!(store.purge(&key("a"), write("a", 1).stamp).await.unwrap());
        assert_eq!(pool.fetch_one(show).await.unwrap().get_unchecked::<String, _>(0), before);
    });
}

async fn a_row_that_a_user_holds_does_not_hold_up_its_batch(database: Database) {
    with_pool!(database, 2, |store, pool| {
        let batch = |revision| ["a", "b", "c"].map(|id| write(id, revision));
        store.commit(&batch(1)).await.unwrap();
        let mut transaction = pool.begin().await.unwrap();
        let hold = "SELECT 1 FROM machine_instances WHERE machine = 'Order' AND id = 'b' FOR UPDATE";
        transaction.execute(hold).await.unwrap();
        let verdicts = store.commit(&batch(2)).await.unwrap();
        assert!(
            matches!(verdicts[..], [Verdict::Applied(_), Verdict::Unknown(_), Verdict::Applied(_)]),
            "{verdicts:?}"
        );
        transaction.rollback().await.unwrap();
        apply(&store, write("b", 2)).await;
    });
}
