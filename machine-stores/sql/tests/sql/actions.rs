//! Transactional actions. The kill tests try them under faults.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::{BoxFuture, try_join_all};
use machine_mysql::MysqlStore;
use machine_postgres::PostgresStore;
use machine_runtime::store::Store;
use machine_runtime::{ActionError, ActionResult, Engine, Step, state_machine};
use machine_sqlite::SqliteStore;
use sqlx::{AssertSqlSafe, Executor, Row};
use tokio::sync::Barrier;

use crate::database::{Database, Kind, with_pool};
use crate::flow::LONG;

on!(all:
    only_the_attempt_that_succeeds_leaves_rows,
    a_transaction_on_another_store_is_refused,
    a_value_that_is_taken_rolls_the_rows_back,
    rows_do_not_outlast_a_transaction_that_ended_early;
servers:
    a_deadlock_spends_no_retry,
    open_transactions_leave_the_engine_its_connections,
);

state_machine! {
    durable machine Sale { context: Option<u32>, initial: Open, terminal: [Posted] }

    events { Post(Vec<String>) }

    indexes { unique number: *ctx }

    actions { post(script: Vec<String>) { transactional: true, retries: 1, backoff: fixed(1ms) } }

    transitions { Open + Post(script) => Posted { action: post(script) } }
}

/// The transaction of any of the stores.
trait Run: Send {
    fn run<'a>(&'a mut self, sql: &'a str) -> BoxFuture<'a, ActionResult>;
}

trait Lender: Store + Clone {
    fn lend(&self, step: &mut Step<Sale>) -> impl Future<Output = Result<impl Run + use<Self>, ActionError>> + Send;
}

macro_rules! lender {
    ($store:ty, $guard:ty, |$transaction:ident, $sql:ident| $run:expr) => {
        impl Run for $guard {
            fn run<'a>(&'a mut self, $sql: &'a str) -> BoxFuture<'a, ActionResult> {
                let $transaction = &mut **self;
                Box::pin(async move { Ok($run.map(drop)?) })
            }
        }

        impl Lender for $store {
            async fn lend(&self, step: &mut Step<Sale>) -> Result<impl Run + use<>, ActionError> {
                self.transaction(step).await
            }
        }
    };
}

lender!(SqliteStore, machine_sqlite::ActionTransaction, |transaction, sql| transaction.execute_batch(sql));
lender!(PostgresStore, machine_postgres::ActionTransaction, |transaction, sql| transaction
    .execute(AssertSqlSafe(sql))
    .await);
lender!(MysqlStore, machine_mysql::ActionTransaction, |transaction, sql| transaction.execute(AssertSqlSafe(sql)).await);

/// Follows a script of SQL and a few words of its own.
struct Clerk<S> {
    store: S,
    meeting: Barrier,
    attempts: AtomicUsize,
}

impl<S: Lender> SaleActions for Clerk<S> {
    async fn post(&self, step: &mut Step<Sale>, script: Vec<String>) -> ActionResult {
        let is_early = self.attempts.fetch_add(1, SeqCst) < 2;
        let mut transaction = self.store.lend(step).await?;
        for line in &script {
            match (&**line, line.strip_prefix("try ")) {
                ("fail once", _) if step.attempt() == 1 => return Err("it fails after its insert".into()),
                ("first attempt", _) if step.attempt() > 1 => return Err(ActionError::permanent("a retry was spent")),
                ("meet", _) if is_early => _ = self.meeting.wait().await,
                ("fail once" | "first attempt" | "meet", _) => {}
                ("pause", _) => tokio::time::sleep(Duration::from_millis(20)).await,
                ("take 7", _) => step.ctx = Some(7),
                (_, Some(sql)) => drop(transaction.run(sql).await),
                (sql, None) => transaction.run(sql).await?,
            }
        }
        Ok(())
    }
}

async fn engine(store: impl Store, lender: impl Lender) -> Engine<Sale> {
    let clerk = Arc::new(Clerk { store: lender, meeting: Barrier::new(2), attempts: AtomicUsize::new(0) });
    Sale::engine(store, clerk).lease(LONG).store_timeout(LONG).start().await.unwrap()
}

/// An engine on one database, whose action asks for the transaction of another.
async fn sales_across(database: &Database, other: &Database) -> Engine<Sale> {
    other.execute("CREATE TABLE ledger (line varchar(40))").await;
    let (store, url) = (database.store().await, &other.url);
    match other.kind {
        Kind::Sqlite => engine(store, SqliteStore::open(url).await.unwrap()).await,
        Kind::Mysql => engine(store, MysqlStore::connect(url).await.unwrap()).await,
        _ => engine(store, PostgresStore::connect(url).await.unwrap()).await,
    }
}

async fn post(sales: &Engine<Sale>, id: &str, script: &[&str]) -> Result<SaleState, String> {
    let event = SaleEvent::Post(script.iter().map(ToString::to_string).collect());
    let outcome = sales.create(id, None).fire(event).wait(LONG).await;
    outcome.map(|outcome| outcome.state).map_err(|error| error.to_string())
}

const INSERT: &str = "INSERT INTO ledger VALUES ('line')";
const LINES: &str = "SELECT line FROM ledger";

async fn only_the_attempt_that_succeeds_leaves_rows(database: Database) {
    let sales = sales_across(&database, &database).await;
    assert_eq!(post(&sales, "a", &[INSERT, "fail once"]).await, Ok(SaleState::Posted));
    let error = post(&sales, "b", &[INSERT, "SELECT * FROM nowhere"]).await.unwrap_err();
    assert!(error.contains("nowhere"), "{error}");
    assert_eq!(database.texts(LINES).await, ["line"]);
}

async fn a_transaction_on_another_store_is_refused(database: Database) {
    let other = Database::new(database.kind).await;
    let error = post(&sales_across(&database, &other).await, "a", &[INSERT]).await.unwrap_err();
    assert!(error.contains("the engine's own store"), "{error}");
    assert!(other.texts(LINES).await.is_empty());
}

async fn a_value_that_is_taken_rolls_the_rows_back(database: Database) {
    let sales = sales_across(&database, &database).await;
    assert_eq!(post(&sales, "a", &[INSERT, "take 7"]).await, Ok(SaleState::Posted));
    let error = post(&sales, "b", &[INSERT, "take 7"]).await.unwrap_err();
    assert!(error.contains("belongs to the instance \"a\""), "{error}");
    assert_eq!(database.texts(LINES).await, ["line"]);
}

/// The action overlooks an error that has ended its transaction, as a deadlock does on MySQL, and goes on.
async fn rows_do_not_outlast_a_transaction_that_ended_early(database: Database) {
    let sales = sales_across(&database, &database).await;
    let end = if matches!(database.kind, Kind::Sqlite | Kind::Mysql) { "ROLLBACK" } else { "try SELECT 1 / 0" };
    assert!(post(&sales, "a", &[INSERT, end, &format!("try {INSERT}")]).await.is_err());
    assert!(database.texts(LINES).await.is_empty());
    assert_eq!(post(&sales, "b", &[INSERT]).await, Ok(SaleState::Posted));
}

async fn a_deadlock_spends_no_retry(database: Database) {
    database
        .execute("CREATE TABLE stock (item int PRIMARY KEY, sold int); INSERT INTO stock VALUES (1, 0), (2, 0)")
        .await;
    let sales = sales_across(&database, &database).await;
    let [one, two] = [1, 2].map(|item| format!("UPDATE stock SET sold = sold + 1 WHERE item = {item}"));
    let scripts = [["first attempt", &one, "meet", &two], ["first attempt", &two, "meet", &one]];
    let posted = tokio::join!(post(&sales, "a", &scripts[0]), post(&sales, "b", &scripts[1]));
    assert_eq!(posted, (Ok(SaleState::Posted), Ok(SaleState::Posted)));
    assert_eq!(database.texts("SELECT concat(sold) FROM stock").await, ["2", "2"]);
}

async fn open_transactions_leave_the_engine_its_connections(database: Database) {
    database.execute("CREATE TABLE ledger (line varchar(40))").await;
    let settings = if database.kind == Kind::Mysql {
        "SELECT concat(@@wait_timeout, @@autocommit)"
    } else {
        "SELECT current_setting('statement_timeout') || current_setting('idle_in_transaction_session_timeout')"
    };
    with_pool!(database, 3, |store, pool| {
        let sales = engine(store.clone(), store).await;
        let ids: Vec<_> = (0..8).map(|number| number.to_string()).collect();
        try_join_all(ids.iter().map(|id| post(&sales, id, &[INSERT, "pause"]))).await.unwrap();
        sales.shutdown().await;
        let connections = try_join_all((0..3).map(|_| pool.acquire())).await.unwrap();
        for mut connection in connections {
            let found: String = connection.fetch_one(settings).await.unwrap().get(0);
            assert_eq!([found], *database.texts(settings).await, "a connection kept an action's settings");
        }
    });
    assert_eq!(database.texts(LINES).await.len(), 8);
}
