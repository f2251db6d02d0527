//! Calls that are given up while the server still works on them.

use std::time::Duration;

use futures_util::future::join_all;
use machine_runtime::store::{Enqueued, Store, Verdict};
use sqlx::Executor;
use tokio::time::timeout;

use crate::database::{Database, Kind, with_connection};
use crate::flow::until;
use crate::writes::{apply, letter, revision, write};

/// Makes more calls than the store has connections, three times, and gives up on each. Says how many sessions `count`
/// then finds, which must be some.
async fn abandon_calls(database: &Database, store: &dyn Store, count: &str) -> usize {
    for round in 0..3 {
        let letters: Vec<_> = (0..12).map(|n| letter("a", &format!("{round} {n}"))).collect();
        let calls = join_all(letters.iter().map(|letter| store.enqueue(letter, 1000)));
        let stuck = async {
            until(async || !database.texts(count).await.is_empty()).await;
            tokio::time::sleep(Duration::from_millis(1500)).await;
        };
        tokio::select! { _ = calls => {}, () = stuck => {} }
    }
    database.texts(count).await.len()
}

async fn set_standby(database: &Database, name: &str) {
    database.execute(&format!("ALTER SYSTEM SET synchronous_standby_names = '{name}'")).await;
    let reload = "SELECT current_setting('synchronous_standby_names'), pg_reload_conf()";
    until(async || database.texts(reload).await == [name]).await;
    // The server's checkpointer is the last to hear of it, and does not listen while it syncs.
    database.execute("CHECKPOINT").await;
    tokio::time::sleep(Duration::from_secs(1)).await;
}

const AWAIT_STANDBY: &str =
    "SELECT pid::text FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'SyncRep'";

async fn an_absent_standby_gets_no_more_sessions_than_the_limit(database: Database) {
    let store = database.store().await;
    apply(&store, write("a", 1)).await;
    set_standby(&database, "absent").await;
    let stuck = abandon_calls(&database, &store, AWAIT_STANDBY).await;
    set_standby(&database, "").await;
    assert!((1..=8).contains(&stuck), "{stuck} sessions wait");
    until(async || store.enqueue(&letter("a", "last"), 1000).await.is_ok()).await;
}

on!(postgres Postgres [ignore = "needs PostgreSQL: use scripts/with-servers"]
    an_absent_standby_gets_no_more_sessions_than_the_limit
    a_commit_that_no_standby_has_is_not_taken_for_done);
on!(pgbouncer Pgbouncer [ignore = "needs PgBouncer: use scripts/with-servers"]
    an_absent_standby_gets_no_more_sessions_than_the_limit);

/// Ending a session that waits for the standby makes its commit visible.
async fn a_commit_that_no_standby_has_is_not_taken_for_done(database: Database) {
    let (store, writes, letter) = (database.store().await, [write("b", 1)], letter("a", "key"));
    apply(&store, write("a", 1)).await;
    set_standby(&database, "absent").await;
    let end_sessions = async {
        until(async || database.texts(AWAIT_STANDBY).await.len() == 2).await;
        database.execute(&AWAIT_STANDBY.replace("pid::text", "pg_terminate_backend(pid)")).await;
    };
    let _ = tokio::join!(store.commit(&writes), store.enqueue(&letter, 9), end_sessions);
    until(async || revision(&store, "b").await.is_some()).await;
    let soon = Duration::from_secs(2);
    let (commit, enqueue) =
        tokio::join!(timeout(soon, store.commit(&writes)), timeout(soon, store.enqueue(&letter, 9)));
    set_standby(&database, "").await;
    assert!(commit.is_err() && enqueue.is_err(), "{commit:?}, {enqueue:?}");
    assert!(matches!(store.commit(&writes).await.unwrap()[..], [Verdict::Stale]));
    assert!(matches!(store.enqueue(&letter, 9).await.unwrap(), Enqueued::Duplicate(_)));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MySQL: use scripts/with-servers"]
async fn a_locked_table_gets_no_more_sessions_than_the_limit() {
    let database = Database::new(Kind::Mysql).await;
    let store = database.store().await;
    apply(&store, write("a", 1)).await;
    let waiting =
        "SELECT state FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE 'Waiting for table%'";
    with_connection!(database, |user| {
        user.execute("LOCK TABLES machine_receipts WRITE").await.unwrap();
        let stuck = abandon_calls(&database, &store, waiting).await;
        assert!((1..=8).contains(&stuck), "{stuck} sessions wait");
    });
    until(async || store.enqueue(&letter("a", "last"), 1000).await.is_ok()).await;
}
