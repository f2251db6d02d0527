//! Hand-written SQL on MySQL: each step's whole transaction in one round trip.

use anyhow::{Result, ensure};
use sqlx::{AssertSqlSafe, Executor, MySqlConnection};

use super::connections;
use crate::load::{Contender, new_id};
use crate::order::{Basket, STEPS};

const TABLES: &str = "
    CREATE TABLE orders (id VARBINARY(255) PRIMARY KEY, revision BIGINT NOT NULL, state VARBINARY(255) NOT NULL,
        context BLOB NOT NULL, updated_at DATETIME(3) NOT NULL);
    CREATE TABLE journal (id VARBINARY(255), revision BIGINT, event VARBINARY(255) NOT NULL,
        state VARBINARY(255) NOT NULL, at DATETIME(3) NOT NULL, PRIMARY KEY (id, revision))";

pub async fn by_hand(url: &str, callers: usize) -> Result<Contender> {
    let connections = connections::<MySqlConnection>(url, callers).await?;
    connections[0].lock().await.execute(TABLES).await?;
    Ok(Contender::new("by hand, a transaction a step", callers, move |caller| {
        let connections = connections.clone();
        async move {
            let (connection, id, context) = (&mut *connections[caller].lock().await, new_id(), Basket::json()?);
            let create = format!("INSERT INTO orders VALUES ('{id}', 0, 'New', '{context}', NOW(3))");
            connection.execute(AssertSqlSafe(create)).await?;
            for (revision, (event, state)) in STEPS.into_iter().enumerate() {
                let step = format!(
                    "BEGIN; UPDATE orders SET revision = revision + 1, state = '{state}', updated_at = NOW(3) \
                     WHERE id = '{id}' AND revision = {revision}; \
                     INSERT INTO journal SELECT '{id}', {revision} + 1, '{event}', '{state}', NOW(3) \
                     FROM DUAL WHERE ROW_COUNT() = 1; COMMIT"
                );
                ensure!(connection.execute(AssertSqlSafe(step)).await?.rows_affected() == 2, "a step was stale");
            }
            Ok(())
        }
    }))
}
