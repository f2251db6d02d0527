//! Sharing a pool, and a database, with the user's own work.

use machine_runtime::store::{Store, Verdict};
use sqlx::{Executor, Row};

use crate::database::{Database, Kind, with_pool};
use crate::writes::{apply, key, write};

on!(servers:
    a_connection_goes_back_with_its_own_settings,
    a_row_that_a_user_holds_does_not_hold_up_its_batch,
);

async fn a_connection_goes_back_with_its_own_settings(database: Database) {
    let (set, show) = match database.kind {
        Kind::Mysql => (
            "SET innodb_lock_wait_timeout = 77, sql_mode = 'ANSI_QUOTES', autocommit = 0",
            "SELECT CONCAT_WS(' ', @@innodb_lock_wait_timeout, @@wait_timeout, @@sql_mode, @@autocommit, CONNECTION_ID())",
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
