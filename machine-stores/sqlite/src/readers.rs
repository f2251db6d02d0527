//! Connections that only read. In WAL mode they never wait for a writer.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use machine_runtime::store::StoreError;
use machine_sql::Tables;
use rusqlite::{Connection, OpenFlags};
use tokio::sync::Semaphore;

use crate::error::{store_error, unavailable};
use crate::file::OpenFile;
use crate::session::Session;
use crate::setup;

/// Enough that a slow count does not hold up loads.
const MAX_READERS: usize = 4;

pub(crate) struct Readers {
    pub file: OpenFile,
    pub tables: Tables,
    idle: Mutex<Vec<Connection>>,
    turns: Arc<Semaphore>,
}

impl Readers {
    pub fn new(file: OpenFile, tables: Tables) -> Arc<Self> {
        Arc::new(Self { file, tables, idle: Mutex::default(), turns: Arc::new(Semaphore::new(MAX_READERS)) })
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Runs `work` on one snapshot.
    pub async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(Session<'_>) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let turn = Arc::clone(&self.turns).acquire_owned().await.map_err(unavailable)?;
        let readers = Arc::clone(self);
        blocking(move || {
            let _turn = turn;
            readers.file.check()?;
            let idle = readers.idle().pop();
            let connection = idle.map_or_else(|| setup::connect(readers.file.path(), OpenFlags::empty()), Ok)?;
            let run = |sql| connection.prepare_cached(sql).and_then(|mut sql| sql.execute([])).map_err(store_error);
            run("BEGIN")?;
            let result = work(Session { connection: &connection, tables: &readers.tables })?;
            run("COMMIT")?;
            readers.idle().push(connection);
            Ok(result)
        })
        .await
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StoreError> {
    tokio::task::spawn_blocking(work).await.map_err(unavailable)?
}
