//! The same order without the engine.
//!
//! By hand, an order is one insert, and a step is an update by id and revision together with its journal entry. Each
//! caller has a connection to itself, and the tables have no index but their keys. Every commit is synced to disk.

pub mod dbos;
pub mod mongodb;
pub mod mysql;
pub mod postgres;
pub mod python;
pub mod sqlite;

use std::sync::Arc;

use anyhow::Result;
use sqlx::Connection;
use tokio::sync::Mutex;

/// A pool would add a round trip to each use, to test the connection.
async fn connections<C: Connection>(url: &str, count: usize) -> Result<Arc<[Mutex<C>]>> {
    let mut connections = Vec::new();
    for _ in 0..count {
        connections.push(Mutex::new(C::connect(url).await?));
    }
    Ok(connections.into())
}
