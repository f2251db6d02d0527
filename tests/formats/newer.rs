//! What a later release wrote is refused, and left as it is for that release.

use machine_runtime::store::StoreErrorKind;
use machine_runtime::{Engine, Error};
use machine_sqlite::rusqlite::Connection;

use crate::databases::Database;
use crate::dump;
use crate::flow::BookingEvent::{Arrive, Cancel};
use crate::flow::{Booking, BookingState, Hotel};
use crate::writer::{BOOK, WAIT};

pub const RAISED_BODY: &str = r#"body = CAST(replace(CAST(body AS TEXT), '"format":1', '"format":99') AS BLOB)"#;

pub async fn a_newer_store_is_refused_untouched(database: Database) {
    dump::restore(&database, 1).await;
    let raise = match database.kind {
        "mongodb" => r#"{"update": "machine_format", "updates": [{"q": {}, "u": {"$set": {"format": 2}}}]}"#,
        _ => "UPDATE machine_format SET format = 2",
    };
    dump::run(&database, raise).await;
    let before = dump::take(&database).await;
    let error = machine_any::connect(&database.url).await.err().expect("it was opened");
    assert_eq!(error.kind(), StoreErrorKind::Incompatible);
    assert!(error.to_string().contains("format 2") && error.to_string().contains("upgrade"), "{error}");
    assert!(dump::take(&database).await == before, "it was changed");
}

/// The fixture, with the bodies of one instance in one table as a later format would mark them.
struct Raised {
    database: Database,
    id: &'static str,
    rows: Vec<String>,
}

impl Raised {
    async fn new(table: &str, id: &'static str) -> Self {
        let database = Database::sqlite();
        dump::restore(&database, 1).await;
        let column = if table == "instances" { "number" } else { "instance" };
        let instance = format!("(SELECT number FROM machine_instances WHERE id = '{id}')");
        dump::run(&database, &format!("UPDATE machine_{table} SET {RAISED_BODY} WHERE {column} = {instance}")).await;
        Self { rows: rows_of(&database, id), database, id }
    }

    async fn engine(&self) -> Engine<Booking> {
        Booking::engine(self.database.store().await, Hotel::default()).start().await.unwrap()
    }

    async fn assert_refused<T>(&self, engine: Engine<Booking>, result: Result<T, Error<BookingState>>) {
        let error = result.err().expect("it was not refused");
        assert!(matches!(error, Error::Undecodable { .. }) && error.to_string().contains("newer release"), "{error}");
        engine.shutdown().await;
        assert_eq!(rows_of(&self.database, self.id), self.rows);
    }
}

fn rows_of(database: &Database, id: &str) -> Vec<String> {
    let sql = "WITH it AS (SELECT * FROM machine_instances WHERE id = ?1)
        SELECT revision || status || CAST(body AS TEXT) FROM it
        UNION ALL SELECT CAST(body AS TEXT) FROM machine_journal WHERE instance = (SELECT number FROM it)
        UNION ALL SELECT CAST(body AS TEXT) FROM machine_receipts WHERE instance = (SELECT number FROM it)
        UNION ALL SELECT CAST(body AS TEXT) FROM machine_inbox WHERE instance = (SELECT number FROM it)";
    let file = Connection::open(&database.url).unwrap();
    file.prepare(sql).unwrap().query_map([id], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[tokio::test]
async fn a_record_is_neither_run_nor_parked_nor_moved() {
    let raised = Raised::new("instances", "timer-after").await;
    let engine = raised.engine().await;
    raised.assert_refused(engine.clone(), engine.fire(raised.id, Cancel).wait(WAIT).await).await;
    let engine = raised.engine().await;
    raised.assert_refused(engine.clone(), engine.move_to(raised.id, BookingState::Cancelled).await).await;
}

#[tokio::test]
async fn a_journal_page_is_neither_read_nor_trimmed() {
    let raised = Raised::new("journal", "finished").await;
    let engine = raised.engine().await;
    raised.assert_refused(engine.clone(), engine.history(raised.id).await).await;
    let engine = raised.engine().await;
    raised.assert_refused(engine.clone(), engine.trim(raised.id, 3).await).await;
}

#[tokio::test]
async fn a_receipts_key_is_not_used_again() {
    let raised = Raised::new("receipts", "waiting-v2").await;
    let engine = raised.engine().await;
    raised.assert_refused(engine.clone(), engine.fire(raised.id, BOOK).key("book").wait(WAIT).await).await;
}

#[tokio::test]
async fn a_letter_is_not_dropped_or_overtaken() {
    for table in ["inbox", "receipts"] {
        let raised = Raised::new(table, "mail-waiting").await;
        let engine = raised.engine().await;
        raised.assert_refused(engine.clone(), engine.fire(raised.id, Arrive).wait(WAIT).await).await;
    }
}

#[tokio::test]
async fn a_definition_is_not_replaced() {
    let database = Database::sqlite();
    dump::restore(&database, 1).await;
    dump::run(&database, &format!("UPDATE machine_definitions SET {RAISED_BODY}")).await;
    // Opening the store upgrades its tables, which changes the file.
    drop(database.store().await);
    let before = dump::take(&database).await;
    for replace in [false, true] {
        let builder = Booking::engine(database.store().await, Hotel::default()).replace_definitions(replace);
        let error = builder.start().await.unwrap_err();
        assert!(error.to_string().contains("newer release"), "{error}");
    }
    assert!(dump::take(&database).await == before, "it was changed");
}
