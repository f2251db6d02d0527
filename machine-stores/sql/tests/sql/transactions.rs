//! Creating an instance, and sending it mail, inside the user's own transaction.

use machine_postgres::PostgresStore;
use machine_runtime::store::StoreErrorKind::Unavailable;
use machine_runtime::{EntryKind, Error};
use machine_sqlite::SqliteStore;
use machine_sqlite::rusqlite::{Connection, TransactionBehavior};
use sqlx::{Executor, PgPool};
use tokio::sync::Barrier;

use crate::database::{Database, Kind, with_pool};
use crate::flow::{OrderEvent, OrderState, Shop, reach, until};

on!(all:
    a_rollback_leaves_no_instance_no_mail_and_no_action,
    a_commit_starts_the_instance_and_delivers_the_mail,
    a_refusal_leaves_the_transaction_usable,
    a_failure_half_way_leaves_nothing_to_commit;
servers:
    open_mail_holds_up_no_commit,
    a_rival_that_commits_first_is_recognised,
    a_deadlocks_victim_rolls_back_and_runs_again,
);

/// Runs a block in which `begin!()`, `create!(..)`, `fire!(..)`, `send!(..)`, `sql!(..)` and `end!(..)` suit the database.
macro_rules! with_transactions {
    ($database:ident, |$store:ident| $body:block) => {
        if $database.kind == Kind::Sqlite {
            let $store = SqliteStore::open(&$database.url).await.unwrap();
            let mut connection = Connection::open(&$database.url).unwrap();
            connection.busy_timeout(crate::flow::LONG).unwrap();
            with_transactions!(@verbs $store, connection.transaction_with_behavior(TransactionBehavior::Immediate),
                execute_batch, [&], []);
            $body
        } else {
            with_pool!($database, 4, |$store, pool| {
                with_transactions!(@verbs $store, pool.begin().await, execute, [&mut], [.await]);
                $body
            })
        }
    };
    (@verbs $store:ident, $begin:expr, $execute:ident, [$($by:tt)*], [$($wait:tt)*]) => {
        macro_rules! begin { () => { $begin.unwrap() } }
        macro_rules! create { ($open:ident, $call:expr) => { $store.create_in($($by)* $open, $call)$($wait)* } }
        #[allow(unused_macros)]
        macro_rules! fire { ($open:ident, $call:expr) => { $store.fire_in($($by)* $open, $call)$($wait)* } }
        macro_rules! send { ($open:ident, $call:expr) => { $store.send_in($($by)* $open, $call)$($wait)* } }
        #[allow(unused_macros)]
        macro_rules! sql { ($open:ident, $sql:expr) => { $open.$execute($sql)$($wait)*.unwrap() } }
        macro_rules! end { ($open:ident, $how:ident) => { $open.$how()$($wait)* } }
    };
}

const SALES: &str = "CREATE TABLE sales (id varchar(40))";
const SELL: &str = "INSERT INTO sales VALUES ('new')";

#[allow(unused_mut, reason = "only a server's transaction is borrowed mutably")]
async fn a_rollback_leaves_no_instance_no_mail_and_no_action(database: Database) {
    database.execute(SALES).await;
    with_transactions!(database, |store| {
        let shop = Shop::new(1);
        let orders = shop.engine(store.clone()).start().await.unwrap();
        orders.create("old", String::new()).await.unwrap();

        let mut open = begin!();
        sql!(open, SELL);
        create!(open, orders.create("new", String::new()).fire(OrderEvent::Pay).key("k")).unwrap();
        send!(open, orders.send("old", OrderEvent::Pay).key("k")).unwrap();
        assert!(matches!(orders.get("new").await, Err(Error::NotFound { .. })));
        end!(open, rollback).unwrap();

        // Mail is applied in order, so this shows that none came before it, and that its key is free.
        assert!(!orders.send("old", OrderEvent::Refuse).key("k").await.unwrap().duplicate);
        reach(&orders, "old", OrderState::Refused).await;
        assert!(matches!(orders.get("new").await, Err(Error::NotFound { .. })));
        assert_eq!(shop.log(), ["greet old"]);
    });
    assert!(database.texts("SELECT id FROM sales").await.is_empty());
}

#[allow(unused_mut, reason = "only a server's transaction is borrowed mutably")]
async fn a_commit_starts_the_instance_and_delivers_the_mail(database: Database) {
    database.execute(SALES).await;
    with_transactions!(database, |store| {
        let shop = Shop::new(1);
        let orders = shop.engine(store.clone()).start().await.unwrap();
        let pay = || orders.create("new", "Zoë".into()).fire(OrderEvent::Pay).key("k").actor("till");

        let mut open = begin!();
        sql!(open, SELL);
        assert!(!create!(open, pay()).unwrap().duplicate);
        assert!(!send!(open, orders.send("new", OrderEvent::Ship).actor("depot")).unwrap().duplicate);
        create!(open, orders.adopt("adopted", OrderState::Paid, String::new()).fire(OrderEvent::Pay)).unwrap();
        end!(open, commit).unwrap();

        reach(&orders, "new", OrderState::Shipped).await;
        let history = orders.history("new").await.unwrap();
        let actor = |event: &str| history.iter().find(|entry| entry.event.as_deref() == Some(event))?.actor.as_deref();
        assert_eq!([actor("Pay"), actor("Ship")], [Some("till"), Some("depot")]);
        let again = pay().await.unwrap();
        assert_eq!((again.state, again.duplicate), (OrderState::Paid, true));

        let last_entry = async || orders.history("adopted").await.unwrap().pop().unwrap().kind;
        until(async || last_entry().await == EntryKind::Dropped).await;
        assert_eq!(shop.log(), ["greet new", "charge new"]);
    });
    let join = "FROM sales s JOIN machine_overview v ON v.machine = 'Order' AND v.id = s.id";
    let rows = database.texts(&format!("SELECT v.state || ' ' || v.status || ' ' || v.context {join}")).await;
    assert_eq!(rows, [r#"Shipped finished "Zoë""#]);
}

#[allow(unused_mut, reason = "only a server's transaction is borrowed mutably")]
async fn a_refusal_leaves_the_transaction_usable(database: Database) {
    database.execute(SALES).await;
    with_transactions!(database, |store| {
        let orders = Shop::new(1).engine(store.clone()).inbox_capacity(1).start().await.unwrap();
        let old = || orders.create("old", String::new());
        old().key("k").await.unwrap();

        let mut open = begin!();
        assert!(create!(open, old().key("k")).unwrap().duplicate);
        assert!(matches!(create!(open, old()), Err(Error::AlreadyExists { .. })));
        assert!(matches!(create!(open, old().key("other")), Err(Error::AlreadyExists { .. })));
        assert!(matches!(create!(open, old().key("k").fire(OrderEvent::Pay)), Err(Error::KeyReused { .. })));
        assert!(matches!(create!(open, orders.create("a\0", String::new())), Err(Error::InvalidName { .. })));
        assert!(matches!(send!(open, orders.send("absent", OrderEvent::Pay)), Err(Error::NotFound { .. })));
        assert!(!send!(open, orders.send("old", OrderEvent::Pay).key("m")).unwrap().duplicate);
        assert!(send!(open, orders.send("old", OrderEvent::Pay).key("m")).unwrap().duplicate);
        assert!(matches!(send!(open, orders.send("old", OrderEvent::Ship).key("m")), Err(Error::KeyReused { .. })));
        assert!(matches!(send!(open, orders.send("old", OrderEvent::Ship)), Err(Error::InboxFull { .. })));
        sql!(open, SELL);
        end!(open, commit).unwrap();
        reach(&orders, "old", OrderState::Paid).await;
    });
    assert_eq!(database.texts("SELECT id FROM sales").await, ["new"]);
}

/// The record and the receipt are written before the page and the letter, which the database here refuses.
#[allow(unused_mut, unused_macros, reason = "the verbs serve every test and database")]
async fn a_failure_half_way_leaves_nothing_to_commit(database: Database) {
    with_transactions!(database, |store| {
        let orders = Shop::new(1).engine(store.clone()).start().await.unwrap();
        orders.create("old", String::new()).await.unwrap();
        for (table, rule) in [("journal", "instance = 1"), ("inbox", "instance = 0")] {
            let sql = match database.kind {
                Kind::Sqlite => format!(
                    "CREATE TRIGGER no_{table} BEFORE INSERT ON machine_{table} WHEN NOT new.{rule}
                     BEGIN SELECT raise(ABORT, 'no'); END"
                ),
                _ => format!("ALTER TABLE machine_{table} ADD CHECK ({rule})"),
            };
            database.execute(&sql).await;
        }
        let mut open = begin!();
        assert!(matches!(create!(open, orders.create("new", String::new())), Err(Error::Store { .. })));
        assert!(matches!(send!(open, orders.send("old", OrderEvent::Pay)), Err(Error::Store { .. })));
        end!(open, commit).unwrap();
    });
    assert_eq!(database.texts("SELECT state FROM machine_overview").await, ["Open"]);
    assert!(database.texts("SELECT idempotency_key FROM machine_receipts").await.is_empty());
}

async fn open_mail_holds_up_no_commit(database: Database) {
    with_pool!(database, 4, |store, pool| {
        let orders = Shop::new(1).engine(store.clone()).start().await.unwrap();
        orders.create("old", String::new()).await.unwrap();
        let mut open = pool.begin().await.unwrap();
        store.send_in(&mut open, orders.send("old", OrderEvent::Ship)).await.unwrap();
        store.create_in(&mut open, orders.create("new", String::new()).key("k")).await.unwrap();

        orders.send("old", OrderEvent::Pay).await.unwrap();
        reach(&orders, "old", OrderState::Paid).await;
        orders.create("next", String::new()).fire(OrderEvent::Pay).key("k").await.unwrap();
        open.commit().await.unwrap();
        reach(&orders, "old", OrderState::Shipped).await;
    });
}

/// MySQL's default isolation hides from a transaction what was committed after its first read.
async fn a_rival_that_commits_first_is_recognised(database: Database) {
    with_pool!(database, 4, |store, pool| {
        let orders = Shop::new(1).engine(store.clone()).start().await.unwrap();
        orders.create("old", String::new()).await.unwrap();
        let mut open = pool.begin().await.unwrap();
        open.execute("SELECT count(*) FROM machine_overview").await.unwrap();

        orders.create("new", String::new()).key("k").await.unwrap();
        orders.fire("old", OrderEvent::Pay).key("k").await.unwrap();
        assert!(store.create_in(&mut open, orders.create("new", String::new()).key("k")).await.unwrap().duplicate);
        assert!(store.send_in(&mut open, orders.send("old", OrderEvent::Pay).key("k")).await.unwrap().duplicate);
        store.send_in(&mut open, orders.send("new", OrderEvent::Pay)).await.unwrap();
        open.commit().await.unwrap();
        reach(&orders, "new", OrderState::Paid).await;
    });
}

async fn a_deadlocks_victim_rolls_back_and_runs_again(database: Database) {
    with_pool!(database, 4, |store, pool| {
        let orders = Shop::new(1).engine(store.clone()).start().await.unwrap();
        orders.create("old", String::new()).await.unwrap();
        let (note, both_hold_a_key) = (|key: &str| orders.send("old", OrderEvent::Note(key.into())), Barrier::new(2));
        let is_victim = async |first, second| {
            let mut open = pool.begin().await.unwrap();
            store.send_in(&mut open, note(first).key(first)).await.unwrap();
            both_hold_a_key.wait().await;
            let Err(error) = store.send_in(&mut open, note(second).key(second)).await else {
                open.commit().await.unwrap();
                return false;
            };
            assert!(matches!(&error, Error::Store { error, .. } if error.kind() == Unavailable), "{error}");
            open.rollback().await.unwrap();
            true
        };
        let (left, right) = tokio::join!(is_victim("a", "b"), is_victim("b", "a"));
        assert_ne!(left, right);

        let mut again = pool.begin().await.unwrap();
        assert!(store.send_in(&mut again, note("a").key("a")).await.unwrap().duplicate);
        again.commit().await.unwrap();
        until(async || orders.get("old").await.unwrap().ctx == if left { "ba" } else { "ab" }).await;
    });
}

#[tokio::test]
#[ignore = "needs PostgreSQL: use scripts/with-servers"]
async fn a_snapshot_fails_only_for_a_rival_with_its_key() {
    let database = Database::new(Kind::Postgres).await;
    let pool = PgPool::connect(&database.url).await.unwrap();
    let store = PostgresStore::from_pool(pool.clone()).await.unwrap();
    let orders = Shop::new(1).engine(store.clone()).start().await.unwrap();
    for id in ["BEGIN ISOLATION LEVEL REPEATABLE READ", "BEGIN ISOLATION LEVEL SERIALIZABLE"] {
        orders.create(id, String::new()).await.unwrap();
        let mut open = pool.begin_with(id).await.unwrap();
        open.execute("SELECT 1").await.unwrap();
        orders.fire(id, OrderEvent::Pay).key("k").await.unwrap();

        store.send_in(&mut open, orders.send(id, OrderEvent::Ship)).await.unwrap();
        let error = store.send_in(&mut open, orders.send(id, OrderEvent::Pay).key("k")).await.unwrap_err();
        assert!(matches!(&error, Error::Store { error, .. } if error.kind() == Unavailable), "{error}");
        open.rollback().await.unwrap();
    }
}
