//! Sends reads to the readers and writes to the writer.

use std::path::{self, Path};
use std::sync::Arc;
use std::time::Duration;

use machine_runtime::store::{
    Enqueued, InstanceKey, Letter, Loaded, Read, StoreError, StoreErrorKind, Timestamp, Verdict, Write,
};
use machine_sql::extras::{Done, Job};
use machine_sql::records::{JOIN_MAIL, load_columns, loaded};
use machine_sql::upgrade::Step;
use machine_sql::{Access, Answer, Dialect, Driver, Failure, FollowUp, Statement, Tables};
use rusqlite::Connection;
use tokio::sync::Mutex;

use crate::error::store_error;
use crate::file::OpenFile;
use crate::readers::Readers;
use crate::session::{Session, now, rows};
use crate::writer::Writer;
use crate::{changes, setup};

pub(crate) struct Sqlite {
    pub readers: Arc<Readers>,
    pub writer: Writer,
    /// The connection of actions, once one has needed it.
    pub for_actions: Arc<Mutex<Option<Connection>>>,
    pub load: Arc<str>,
}

impl Sqlite {
    pub fn open(path: &Path, tables: Tables) -> Result<Self, StoreError> {
        // Any other failure is one that SQLite explains.
        if tables.must_exist() && matches!(path.try_exists(), Ok(false)) {
            let message = format!("there is no SQLite file at {}", path.display());
            return Err(StoreError::new(StoreErrorKind::Configuration, message));
        }
        Self::open_file(path, tables).map_err(|error| {
            StoreError::new(error.kind(), format!("cannot use {} as a SQLite store: {error}", path.display()))
        })
    }

    fn open_file(path: &Path, tables: Tables) -> Result<Self, StoreError> {
        if path == Path::new(":memory:") {
            return Err(StoreError::new(StoreErrorKind::Configuration, "it needs a file; use `MemoryStore` instead"));
        }
        // Readers connect later, when the working directory may be another.
        let path = path::absolute(path).map_err(|error| StoreError::new(StoreErrorKind::Configuration, error))?;
        let connection = setup::open(&path, &tables)?;
        let file = OpenFile::at(path);
        let writer = Writer::start(connection, file.clone(), tables.clone())?;
        let columns = load_columns::<Self>("$3");
        let load = format!("SELECT {columns} FROM @instances i {JOIN_MAIL} WHERE i.machine = $1 AND i.id = $2");
        Ok(Self { readers: Readers::new(file, tables), writer, for_actions: Arc::default(), load: load.into() })
    }
}

/// Answers reads with the statement in [`Sqlite::load`].
pub(crate) fn load(session: Session<'_>, sql: &str, reads: &[Read]) -> Result<Vec<Loaded>, StoreError> {
    let mut select = session.prepare(sql)?;
    let load = |read: &Read| {
        let row = rows(&mut select, (&*read.instance.machine, &*read.instance.id, &read.key))?.pop();
        loaded(row, now())
    };
    reads.iter().map(load).collect()
}

impl Dialect for Sqlite {
    const UPGRADE: &[Step] = &[Self::EXTRAS, Self::SHELF];

    const EXTRAS: Step = Step {
        name: "extras",
        check: "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = '#shared_cells'",
        script: include_str!("extras.sql"),
    };

    // There are no round trips to save, and a statement of one row stays prepared.
    const ROWS_AT_ONCE: usize = 1;

    const JOIN_TAGGED: &str = "CROSS JOIN @instances i ON i.machine = t.machine AND i.id = t.id";

    const SHELF: Step = Step {
        name: "shelf",
        check: "SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND name = '#unshelve'",
        script: include_str!("shelf.sql"),
    };

    const FOR_UPDATE: &str = "";
    const SKIP_LOCKED: &str = "";

    // Comparing the three columns as a row would walk the whole of one group to find the next.
    fn groups(only: &str) -> String {
        format!(
            "WITH RECURSIVE
             sorted AS NOT MATERIALIZED (
                 SELECT number, state, status, version FROM @instances INDEXED BY #instances_group WHERE machine = $1 {only}),
             firsts AS (
                 SELECT * FROM (SELECT state, status, version FROM sorted ORDER BY 1, 2, 3 LIMIT 1)
                 UNION ALL
                 SELECT i.state, i.status, i.version FROM firsts f JOIN @instances i ON i.number = coalesce(
                     (SELECT number FROM sorted WHERE state = f.state AND status = f.status AND version > f.version
                      ORDER BY version),
                     (SELECT number FROM sorted WHERE state = f.state AND status > f.status ORDER BY status, version),
                     (SELECT number FROM sorted WHERE state > f.state ORDER BY state, status, version)))
             SELECT * FROM firsts"
        )
    }

    fn now(statement: &mut Statement) -> String {
        statement.parameter(now())
    }

    fn using_index(name: &str) -> String {
        format!("INDEXED BY {name}")
    }

    fn lock_addressees(numbers: &str, condition: &str) -> String {
        format!("SELECT number FROM @instances i WHERE number IN ({numbers}) AND {condition}")
    }
}

impl Driver for Sqlite {
    type Dialect = Self;

    async fn now(&self) -> Result<Timestamp, StoreError> {
        Ok(now())
    }

    async fn query(&self, statement: Statement) -> Result<Answer, StoreError> {
        self.readers.read(move |session| session.run(&statement)).await
    }

    async fn execute(&self, statement: Statement) -> Result<u64, StoreError> {
        Ok(self.writer.write(move |session| Ok(session.run(&statement)?)).await?.changed)
    }

    async fn transaction(&self, access: Access, first: Statement, rest: FollowUp) -> Result<Answer, StoreError> {
        let work = move |session: Session<'_>| session.run_all(&first, &rest);
        match access {
            Access::Snapshot => self.readers.read(work).await,
            Access::Write => Ok(self.writer.write(move |session| Ok(work(session)?)).await?),
        }
    }

    async fn perform(&self, job: Job) -> Result<Done, StoreError> {
        Ok(self.writer.write(move |session| changes::at_once(job.run(session))).await?)
    }

    async fn apply(&self, writes: &[Write]) -> Result<Vec<Verdict>, Failure> {
        let writes = writes.to_vec();
        self.writer.write(move |session| changes::commit(session, &writes)).await
    }

    async fn load(&self, reads: &[Read]) -> Result<Vec<Loaded>, StoreError> {
        let (reads, sql) = (reads.to_vec(), Arc::clone(&self.load));
        self.readers.read(move |session| load(session, &sql, &reads)).await
    }

    async fn renew(&self, leases: &[(InstanceKey, u64)], lifetime: Duration) -> Result<Vec<bool>, StoreError> {
        let leases = leases.to_vec();
        let work = move |session: Session<'_>| {
            let sql = "UPDATE @instances SET wake_at = $4 WHERE machine = $1 AND id = $2 AND lease = $3";
            let (mut update, until) = (session.prepare(sql)?, now().after(lifetime).millis());
            let renew = |(instance, lease): &(InstanceKey, u64)| {
                let changed = update.execute((&*instance.machine, &*instance.id, lease.cast_signed(), until));
                Ok(changed.map_err(store_error)? > 0)
            };
            leases.iter().map(renew).collect()
        };
        Ok(self.writer.write(work).await?)
    }

    async fn enqueue(&self, letters: &[(Letter, u32)]) -> Result<Vec<Enqueued>, Failure> {
        let letters = letters.to_vec();
        let work = move |session: Session<'_>| {
            letters.iter().map(|(letter, capacity)| Ok(changes::enqueue(session, letter, *capacity, now())?)).collect()
        };
        self.writer.write(work).await
    }
}
