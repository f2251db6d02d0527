//! Hand-written SQL on PostgreSQL: one prepared statement a step.

use anyhow::{Result, ensure};
use sqlx::{Connection, Executor, PgConnection, query};

use super::connections;
use crate::load::{Contender, new_id};
use crate::order::{Basket, STEPS};

const TABLES: &str = r#"
    CREATE TABLE orders (id text COLLATE "C" PRIMARY KEY, revision bigint NOT NULL, state text NOT NULL,
        context text NOT NULL, updated_at timestamptz NOT NULL);
    CREATE TABLE journal (id text COLLATE "C", revision bigint, event text NOT NULL, state text NOT NULL,
        at timestamptz NOT NULL, PRIMARY KEY (id, revision))"#;

const CREATE: &str = "INSERT INTO orders VALUES ($1, 0, 'New', $2, now())";
const CREATE_MANY: &str = "INSERT INTO orders SELECT unnest($1), 0, 'New', $2, now()";

macro_rules! step {
    ($id:literal) => {
        concat!(
            "WITH moved AS (UPDATE orders SET revision = revision + 1, state = $4, updated_at = now() WHERE id = ",
            $id,
            " AND revision = $2 RETURNING id, revision) INSERT INTO journal SELECT id, revision, $3, $4, now() FROM moved"
        )
    };
}

/// Keeps a plan that was made while the table was small from scanning it once it is large.
const SETTINGS: &str =
    "SET enable_seqscan = off; SET enable_bitmapscan = off; SET plan_cache_mode = force_generic_plan";

pub async fn create_tables(url: &str) -> Result<()> {
    PgConnection::connect(url).await?.execute(TABLES).await?;
    Ok(())
}

pub async fn by_hand(url: &str, callers: usize) -> Result<Contender> {
    contender("by hand, a statement a step", url, callers, [CREATE, step!("$1")], || (new_id(), 1)).await
}

/// Two connections with half of the orders each keep both the disk and the server at work.
pub async fn batched(url: &str, in_flight: usize) -> Result<Contender> {
    let orders = in_flight / 2;
    let ids = move || ((0..orders).map(|_| new_id()).collect::<Vec<_>>(), orders as u64);
    let name = "by hand, 16 orders a statement (the limit)";
    Ok(contender(name, url, 2, [CREATE_MANY, step!("ANY ($1)")], ids).await?.in_batches_of(orders))
}

/// `ids` gives the first parameter, and how many orders it names.
async fn contender<T>(
    name: &'static str,
    url: &str,
    callers: usize,
    [create, step]: [&'static str; 2],
    ids: impl Fn() -> (T, u64) + Send + Sync + 'static,
) -> Result<Contender>
where
    T: for<'a> sqlx::Encode<'a, sqlx::Postgres> + sqlx::Type<sqlx::Postgres> + Send + Sync + 'static,
{
    let connections = connections::<PgConnection>(url, callers).await?;
    for connection in connections.iter() {
        connection.lock().await.execute(SETTINGS).await?;
    }
    Ok(Contender::new(name, callers, move |caller| {
        let (connections, (ids, orders)) = (connections.clone(), ids());
        async move {
            let connection = &mut *connections[caller].lock().await;
            connection.execute(query(create).bind(&ids).bind(Basket::json()?)).await?;
            for (revision, (event, state)) in (0_i64..).zip(STEPS) {
                let done = connection.execute(query(step).bind(&ids).bind(revision).bind(event).bind(state)).await?;
                ensure!(done.rows_affected() == orders, "a step was stale");
            }
            Ok(())
        }
    }))
}
