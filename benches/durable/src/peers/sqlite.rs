//! Hand-written SQL on SQLite, in WAL mode with full syncs, on the caller's own thread.

use std::sync::Arc;

use anyhow::{Result, ensure};
use machine_sqlite::rusqlite::Connection;
use tokio::sync::Mutex;

use crate::load::{Contender, new_id};
use crate::order::{Basket, STEPS};

const SET_UP: &str = "
    PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -16384;
    CREATE TABLE orders (id TEXT PRIMARY KEY, revision INTEGER NOT NULL, state TEXT NOT NULL, context TEXT NOT NULL,
        updated_at REAL NOT NULL) WITHOUT ROWID;
    CREATE TABLE journal (id TEXT, revision INTEGER, event TEXT NOT NULL, state TEXT NOT NULL, at REAL NOT NULL,
        PRIMARY KEY (id, revision)) WITHOUT ROWID";

const CREATE: &str = "INSERT INTO orders VALUES (?1, 0, 'New', ?2, julianday())";
const MOVE: &str =
    "UPDATE orders SET revision = revision + 1, state = ?3, updated_at = julianday() WHERE id = ?1 AND revision = ?2";
const RECORD: &str = "INSERT INTO journal VALUES (?1, ?2 + 1, ?3, ?4, julianday())";

/// Each transaction takes the same step for this many `orders`.
pub fn by_hand(path: &str, name: &'static str, orders: usize) -> Result<Contender> {
    let connection = Connection::open(path)?;
    connection.execute_batch(SET_UP)?;
    let connection = Arc::new(Mutex::new(connection));
    let call = move |_| {
        let connection = connection.clone();
        async move { place(&*connection.lock().await, orders) }
    };
    Ok(Contender::new(name, 1, call).in_batches_of(orders))
}

fn place(connection: &Connection, orders: usize) -> Result<()> {
    let prepare = |sql| connection.prepare_cached(sql);
    let (mut begin, mut commit) = (prepare("BEGIN IMMEDIATE")?, prepare("COMMIT")?);
    let (mut create, mut advance, mut record) = (prepare(CREATE)?, prepare(MOVE)?, prepare(RECORD)?);
    let ids: Vec<_> = (0..orders).map(|_| new_id()).collect();
    begin.execute([])?;
    for id in &ids {
        create.execute((id, Basket::json()?))?;
    }
    commit.execute([])?;
    for (revision, (event, state)) in (0..).zip(STEPS) {
        begin.execute([])?;
        for id in &ids {
            ensure!(advance.execute((id, revision, state))? == 1, "a step was stale");
            record.execute((id, revision, event, state))?;
        }
        commit.execute([])?;
    }
    Ok(())
}
