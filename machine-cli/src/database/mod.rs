//! The commands that work on a database, from its stored definitions.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use machine_runtime::store::Store;

use crate::secret;

/// The environment variable that stands in for `--db`.
pub const VARIABLE: &str = "MACHINE_DB";

/// Which database.
#[derive(Args)]
pub struct Database {
    /// A SQLite file, or a postgres://, mysql:// or mongodb:// URL
    #[arg(long, env = VARIABLE, hide_env_values = true, value_name = "URL", global = true)]
    pub db: Option<String>,
}

impl Database {
    pub async fn open(&self) -> Result<Arc<dyn Store>> {
        open(self.db.as_deref().with_context(|| format!("name the database with --db URL, or in {VARIABLE}"))?).await
    }
}

pub async fn open(url: &str) -> Result<Arc<dyn Store>> {
    let store = machine_any::connect_existing(url).await;
    store.map_err(|error| anyhow!("cannot open the database: {}", secret::hide_of(url, &error.to_string())))
}
