//! A ledger that is a table in the store's own database. Its rows have no key, so only a transaction keeps them single.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use machine_runtime::store::Store;
use machine_runtime::{ActionError, ActionResult, Engine, Step, state_machine};
use machine_sqlite::SqliteStore;
use machine_sqlite::rusqlite::Connection;
use tokio::time::sleep;
#[cfg(feature = "servers")]
use {
    crate::proxy::Proxy,
    futures_util::TryStreamExt,
    machine_mongodb::MongodbStore,
    machine_mongodb::mongodb::bson::{Document, doc},
    machine_mysql::MysqlStore,
    machine_postgres::{PostgresStore, sqlx},
};

use super::{Crew, LEASE, Orders, Trade, persist, settle, start, under_load};
use crate::databases::Database;

on_each_store!(each_row_is_there_once_through_kills_and_freezes; servers: each_row_is_there_once_through_lost_commits);
on_each_store!(pgbouncer: each_row_is_there_once_through_kills_and_freezes);

const KILLS: usize = 12;
const TABLE: &str = "CREATE TABLE ledger (line varchar(40))";

state_machine! {
    pub durable machine Booking { context: usize, initial: New, terminal: [Paid, Refunded] }

    indexes { unique number: *ctx }

    actions {
        debit { transactional: true, retries: 1000, backoff: fixed(10ms), undo: refund },
        credit { transactional: true, retries: 1000, backoff: fixed(10ms) },
        refund { retries: 1000, backoff: fixed(10ms) }
    }

    transitions {
        New + Begin => Debited { action: debit }
        Debited => Paid { action: credit, fail_state: Bounced }
        Bounced => Refunded { action: refund }
    }
}

fn bounces(number: usize) -> bool {
    number.is_multiple_of(4)
}

#[derive(Clone)]
enum Book {
    Sqlite(SqliteStore),
    #[cfg(feature = "servers")]
    Postgres(PostgresStore),
    #[cfg(feature = "servers")]
    Mysql(MysqlStore),
    #[cfg(feature = "servers")]
    Mongodb(MongodbStore),
}

#[derive(Clone)]
struct Clerk {
    book: Book,
    store: Arc<dyn Store>,
    orders: Orders,
}

impl Clerk {
    async fn new(orders: &Orders) -> Self {
        let url = &orders.store;
        macro_rules! open {
            ($variant:ident, $connect:path) => {{
                let store = persist(|| $connect(url)).await;
                Self { book: Book::$variant(store.clone()), store: Arc::new(store), orders: orders.clone() }
            }};
        }
        match url.split_once("://") {
            #[cfg(feature = "servers")]
            Some(("postgres", _)) => open!(Postgres, PostgresStore::connect),
            #[cfg(feature = "servers")]
            Some(("mysql", _)) => open!(Mysql, MysqlStore::connect),
            #[cfg(feature = "servers")]
            Some(("mongodb", _)) => open!(Mongodb, MongodbStore::connect),
            _ => open!(Sqlite, SqliteStore::open),
        }
    }

    /// The transaction stays open for a moment after the report, so that the faults which follow a report hit it.
    async fn write(&self, step: &mut Step<Booking>, effect: &str) -> ActionResult {
        let line = format!("{} {effect}", step.id());
        match &self.book {
            Book::Sqlite(store) => {
                store.transaction(step).await?.execute("INSERT INTO ledger VALUES (?1)", [line])?;
            }
            #[cfg(feature = "servers")]
            Book::Postgres(store) => {
                let mut tx = store.transaction(step).await?;
                sqlx::query("INSERT INTO ledger VALUES ($1)").bind(line).execute(&mut *tx).await?;
            }
            #[cfg(feature = "servers")]
            Book::Mysql(store) => {
                let mut tx = store.transaction(step).await?;
                sqlx::query("INSERT INTO ledger VALUES (?)").bind(line).execute(&mut *tx).await?;
            }
            #[cfg(feature = "servers")]
            Book::Mongodb(store) => {
                let (ledger, mut tx) = (store.database().collection("ledger"), store.transaction(step).await?);
                ledger.insert_one(doc! { "line": line }).session(&mut *tx).await?;
            }
        }
        self.orders.tell(step.id(), effect);
        sleep(Duration::from_millis(fastrand::u64(..8))).await;
        Ok(())
    }
}

impl BookingActions for Clerk {
    async fn debit(&self, step: &mut Step<Booking>) -> ActionResult {
        self.write(step, "debit").await
    }

    async fn credit(&self, step: &mut Step<Booking>) -> ActionResult {
        self.write(step, "credit").await?;
        if bounces(step.ctx) { Err(ActionError::permanent("the account is closed")) } else { Ok(()) }
    }

    async fn refund(&self, step: &mut Step<Booking>) -> ActionResult {
        self.write(step, "refund").await
    }
}

pub async fn work(orders: &Orders) -> Engine<Booking> {
    let clerk = Clerk::new(orders).await;
    start(|| Booking::engine(clerk.store.clone(), clerk.clone())).await
}

struct Office {
    crew: Crew,
    clerk: Clerk,
    bookings: Engine<Booking>,
}

impl Office {
    async fn open(database: Database) -> Self {
        let crew = Crew::new(database, Trade::Ledger);
        let clerk = Clerk::new(&crew.orders).await;
        match &clerk.book {
            Book::Sqlite(_) => Connection::open(&crew.database.url).unwrap().execute_batch(TABLE).unwrap(),
            #[cfg(feature = "servers")]
            Book::Mongodb(store) => store.database().create_collection("ledger").await.unwrap(),
            #[cfg(feature = "servers")]
            _ => drop(crew.database.sql(TABLE, 0).await),
        }
        let bookings = start(|| Booking::engine(clerk.store.clone(), clerk.clone()).client_only()).await;
        Self { crew, clerk, bookings }
    }

    async fn lines(&self) -> Vec<String> {
        match &self.clerk.book {
            Book::Sqlite(_) => {
                let connection = Connection::open(&self.crew.database.url).unwrap();
                let mut select = connection.prepare("SELECT line FROM ledger").unwrap();
                select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
            }
            #[cfg(feature = "servers")]
            Book::Mongodb(store) => {
                let all = store.database().collection::<Document>("ledger").find(doc! {}).await.unwrap();
                all.map_ok(|row| row.get_str("line").unwrap().to_owned()).try_collect().await.unwrap()
            }
            #[cfg(feature = "servers")]
            _ => self.crew.database.sql("SELECT line FROM ledger", 0).await,
        }
    }

    async fn under_load(&self, faults: impl Future<Output = ()>) {
        let add = async |number: usize| {
            self.bookings.send(number.to_string(), BookingEvent::Begin).key("begin").or_create(number).await.is_ok()
        };
        under_load(self.bookings.admin(), 24, add, faults).await;
    }

    /// Checks that each row is there once, and says how many attempts wrote one in vain.
    async fn audit(&self) -> usize {
        let (ids, mut found) = (settle(&[self.bookings.admin()]).await, BTreeMap::<_, Vec<_>>::new());
        let lines = self.lines().await;
        for (id, effect) in lines.iter().filter_map(|line| line.split_once(' ')) {
            found.entry(id).or_default().push(effect);
        }
        let mut refused_credits = 0;
        for id in &ids {
            let (mut effects, bounced) = (found.remove(&**id).unwrap_or_default(), bounces(id.parse().unwrap()));
            effects.sort_unstable();
            let expected = if bounced { ["debit", "refund"] } else { ["credit", "debit"] };
            assert_eq!(effects, expected, "the rows of {id}: {:#?}", self.bookings.history(id).await);
            refused_credits += usize::from(bounced);
        }
        assert!(found.is_empty(), "rows without an instance: {found:?}");
        let in_vain = self.crew.reports().len() - lines.len() - refused_credits;
        println!("{}: {} rows, and {in_vain} more were rolled back", self.crew.database.kind, lines.len());
        in_vain
    }
}

async fn each_row_is_there_once_through_kills_and_freezes(database: Database) {
    let office = Office::open(database).await;
    let crew = &office.crew;
    office.under_load(crew.kill_in_turn(KILLS)).await;

    let (sleeper, heir) = (crew.hire(), crew.hire());
    let freeze = async {
        crew.random_moment(&sleeper).await;
        sleeper.freeze().await;
        sleep(LEASE * 3 / 2).await;
        sleeper.thaw().await;
        crew.random_moment(&sleeper).await;
    };
    office.under_load(freeze).await;
    assert!(office.audit().await > 0, "no fault hit a transaction");
    tokio::join!(sleeper.kill(), heir.kill());
}

#[cfg(feature = "servers")]
async fn each_row_is_there_once_through_lost_commits(database: Database) {
    let office = Office::open(database).await;
    let proxy = Proxy::to(&office.crew.database.url).await;
    // The proxy must be able to read what it passes on.
    let in_the_clear = match office.crew.database.kind {
        "mongodb" => "",
        "mysql" => "?ssl-mode=disabled",
        _ => "?sslmode=disable",
    };
    let worker = office.crew.hire_at(&format!("{}{in_the_clear}", proxy.url));
    let spoil = async {
        for _ in 0..6 {
            // A report comes from an open transaction. MongoDB's driver sends a commit twice before it gives up.
            office.crew.random_moment(&worker).await;
            proxy.spoil_commits(2);
            super::until("the commits are lost", async || !proxy.is_spoiling()).await;
        }
    };
    office.under_load(spoil).await;
    office.audit().await;
    worker.kill().await;
}
