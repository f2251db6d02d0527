//! Sharing a pool, and a database, with the user's own work.

use std::future::pending;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use machine_postgres::PostgresStore;
use machine_runtime::store::{Enqueued, Store, Verdict};
use sqlx::postgres::PgPoolOptions;
use sqlx::{Executor, Row};

use crate::database::{Database, Kind, with_connection, with_pool};
use crate::flow::{LONG, until};
use crate::writes::{apply, key, letter, record, write};

on!(servers:
    a_connection_goes_back_with_its_own_settings,
    a_row_that_a_user_holds_does_not_hold_up_its_batch,
    a_held_row_costs_no_other_instance_its_lease_or_its_mail,
    the_store_goes_on_while_the_user_holds_the_whole_pool,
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

const DAY: Duration = Duration::from_secs(86_400);

async fn a_held_row_costs_no_other_instance_its_lease_or_its_mail(database: Database) {
    let (store, ids) = (database.store().await, ["a", "b", "c", "lapsed"]);
    for id in ids {
        let mut leased = write(id, 1);
        (leased.lease, leased.wake.after) = (Some(1), Some(if id == "lapsed" { Duration::ZERO } else { DAY }));
        apply(&store, leased).await;
    }
    with_connection!(database, |user| {
        let hold = |id| format!("SELECT 1 FROM machine_instances WHERE machine = 'Order' AND id = '{id}' FOR UPDATE;");
        user.execute(sqlx::AssertSqlSafe(format!("BEGIN; {} {}", hold("b"), hold("lapsed")))).await.unwrap();
        let held = store.renew(&ids.map(|id| (key(id), 1)), DAY * 3).await.unwrap();
        assert_eq!(held, [true, true, true, false], "a lapsed lease on a held row may be in another's hands");
        for (id, days) in [("a", 3), ("b", 1), ("c", 3)] {
            let record = record(&store, id).await.unwrap().unwrap();
            assert_eq!(record.updated_at.until(record.wake_at.unwrap()).as_secs() / 86_400, days, "{id}");
        }
        let letters = [("a", "x"), ("b", "x"), ("b", "y"), ("c", "x")].map(|(id, name)| (letter(id, name), 9));
        let answers = store.enqueue_all(&letters).await;
        assert!(matches!(answers[..], [Ok(Enqueued::Added), Err(_), Err(_), Ok(Enqueued::Added)]), "{answers:?}");
    });
}

async fn the_store_goes_on_while_the_user_holds_the_whole_pool(database: Database) {
    with_pool!(database, 2, |store, pool| {
        let _held = (pool.acquire().await.unwrap(), pool.acquire().await.unwrap());
        let mut leased = write("a", 1);
        leased.lease = Some(1);
        apply(&store, leased).await;
        assert_eq!(store.renew(&[(key("a"), 1)], DAY).await.unwrap(), [true]);
        assert!(record(&store, "a").await.unwrap().unwrap().wake_at.is_some());
    });
}

/// The hook stands for the ping that sqlx sends, on a connection that is half open.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: use scripts/with-servers"]
async fn a_connection_that_hangs_as_it_goes_back_is_replaced() {
    static HANGS: AtomicBool = AtomicBool::new(false);
    let database = Database::new(Kind::Postgres).await;
    let options = PgPoolOptions::new()
        .max_connections(1)
        .acquire_timeout(LONG)
        .after_release(|_, _| Box::pin(async { if HANGS.swap(false, SeqCst) { pending().await } else { Ok(true) } }));
    let pool = options.connect(&database.url).await.unwrap();
    let store = PostgresStore::from_pool(pool.clone()).await.unwrap();
    until(async || pool.num_idle() == 1).await;
    HANGS.store(true, SeqCst);
    apply(&store, write("a", 1)).await;
    until(async || !HANGS.load(SeqCst)).await;
    pool.execute("SELECT 1").await.unwrap();
}
