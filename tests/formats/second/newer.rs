//! The documents that only format 2 has are refused too, if a later release wrote them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use machine_runtime::Change;
use machine_sqlite::rusqlite::Connection;

use super::FORMAT;
use super::flow::{Basket, Sale, SaleState, Shop};
use crate::databases::Database;
use crate::dump;
use crate::flow::until;
use crate::newer::RAISED_BODY;

/// The fixture, with these rows as a later format would mark them.
async fn raised(table: &str, condition: &str) -> Database {
    let database = Database::sqlite();
    dump::restore(&database, FORMAT).await;
    dump::run(&database, &format!("UPDATE machine_{table} SET {RAISED_BODY} WHERE {condition}")).await;
    database
}

fn count_raised(database: &Database, table: &str) -> u32 {
    let sql = format!(r#"SELECT count(*) FROM machine_{table} WHERE CAST(body AS TEXT) LIKE '%"format":99%'"#);
    Connection::open(&database.url).unwrap().query_row(&sql, [], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn a_change_stays_in_its_feed_and_holds_up_no_other_instance() {
    let database = raised("feed_changes", "id = 'awaited'").await;
    let (before, heard) = (count_raised(&database, "feed_changes"), Arc::<Mutex<BTreeSet<_>>>::default());
    let seen = heard.clone();
    let feed = move |change: Change<SaleState, Basket>| {
        seen.lock().unwrap().insert(change.id);
        async { Ok(()) }
    };
    let sales = Sale::engine(database.store().await, Shop::default()).feed("audit", feed).start().await.unwrap();
    until("a later instance is told of", async || heard.lock().unwrap().contains("witness")).await;
    sales.shutdown().await;
    assert!(!heard.lock().unwrap().contains("awaited"));
    assert!(before > 0 && count_raised(&database, "feed_changes") == before);
}

#[tokio::test]
async fn a_cell_is_not_replaced() {
    let database = raised("shared_cells", "name = 'indexes'").await;
    let error = Sale::engine(database.store().await, Shop::default()).start().await.unwrap_err();
    assert!(error.to_string().contains("newer release"), "{error}");
    assert_eq!(count_raised(&database, "shared_cells"), 1);
}
