//! The one thread that writes. Jobs that arrive during a commit share the next one, and so its sync.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use machine_runtime::store::StoreError;
use machine_sql::{Failure, Tables};
use rusqlite::Connection;
use tokio::sync::{OwnedRwLockWriteGuard, RwLock, oneshot};

use crate::error::{commit_failure, is_busy, store_error, unavailable};
use crate::file::OpenFile;
use crate::session::Session;

/// How long to wait for another connection's transaction.
pub(crate) const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

/// SQLite has no queue for its write lock. So whoever wants it asks this often, and whoever has it pauses.
const POLL: Duration = Duration::from_micros(500);
const PAUSE: Duration = Duration::from_micros(1500);

/// How long to write without a pause, when alone and when another writer was met within `RIVAL_MEMORY`.
const SHIFT_ALONE: Duration = Duration::from_millis(50);
const SHIFT_SHARED: Duration = Duration::from_millis(10);
const RIVAL_MEMORY: Duration = Duration::from_secs(1);

const MAX_JOBS_PER_COMMIT: usize = 256;

pub(crate) struct Writer {
    // Fields drop in this order: the closed channel ends the thread, which is then joined.
    jobs: Sender<Box<dyn Job>>,
    _thread: Joined,
    /// Shared by the jobs, and held alone by an action's transaction. Unlike SQLite's own lock, it is fair.
    turn: Arc<RwLock<()>>,
}

/// Waits for the file to be closed, so that it is whole and may be copied or removed once the store is dropped.
struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}

impl Writer {
    pub fn start(connection: Connection, file: OpenFile, tables: Tables) -> Result<Self, StoreError> {
        let (jobs, queue) = mpsc::channel();
        let serve = move || serve(Session { connection: &connection, tables: &tables }, &file, &queue);
        let thread = thread::Builder::new().name("machine-sqlite".into()).spawn(serve).map_err(unavailable)?;
        Ok(Self { jobs, _thread: Joined(Some(thread)), turn: Arc::default() })
    }

    /// Waits for the jobs under way, and holds up later ones.
    pub async fn exclude(&self) -> OwnedRwLockWriteGuard<()> {
        self.turn.clone().write_owned().await
    }

    /// Runs `work` in a transaction, again if another job spoils that, and answers once it is durable.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl Fn(Session<'_>) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let stopped = || unavailable("the SQLite writer thread has stopped");
        let _turn = self.turn.read().await;
        let (reply, answer) = oneshot::channel();
        self.jobs.send(Box::new(Call { work, result: None, reply })).map_err(|_| stopped())?;
        answer.await.unwrap_or_else(|_| Err(Failure::Unknown(stopped())))
    }
}

trait Job: Send {
    fn run(&mut self, session: Session<'_>) -> Result<(), Failure>;
    fn is_awaited(&self) -> bool;
    fn finish(self: Box<Self>, outcome: Result<(), Failure>);
}

struct Call<F, T> {
    work: F,
    result: Option<T>,
    reply: oneshot::Sender<Result<T, Failure>>,
}

impl<F: Fn(Session<'_>) -> Result<T, Failure> + Send, T: Send> Job for Call<F, T> {
    fn run(&mut self, session: Session<'_>) -> Result<(), Failure> {
        self.result = Some((self.work)(session)?);
        Ok(())
    }

    fn is_awaited(&self) -> bool {
        !self.reply.is_closed()
    }

    fn finish(self: Box<Self>, outcome: Result<(), Failure>) {
        let Self { result, reply, .. } = *self;
        if let Some(answer) = outcome.map(|()| result).transpose() {
            // The caller may have gone.
            drop(reply.send(answer));
        }
    }
}

fn serve(session: Session<'_>, file: &OpenFile, queue: &Receiver<Box<dyn Job>>) {
    let mut shift = Shift::new();
    while let Ok(first) = queue.recv() {
        shift.give_way();
        let mut jobs = vec![first];
        jobs.extend(queue.try_iter().take(MAX_JOBS_PER_COMMIT - 1));
        while !jobs.is_empty() {
            let in_place = file.check().map_err(|error| (None, error.into()));
            match in_place.and_then(|()| transact(session, &mut jobs, &mut shift)) {
                Err((Some(culprit), failure)) => jobs.remove(culprit).finish(Err(failure)),
                outcome => {
                    let outcome = outcome.map_err(|(_, failure)| failure);
                    jobs.drain(..).for_each(|job| job.finish(outcome.clone()));
                }
            }
        }
        shift.released = Instant::now();
    }
}

/// Commits all of the jobs or none. A failure comes with the index of the job that caused it, if one did.
fn transact(
    session: Session<'_>,
    jobs: &mut [Box<dyn Job>],
    shift: &mut Shift,
) -> Result<(), (Option<usize>, Failure)> {
    let connection = session.connection;
    let run = |sql| connection.prepare_cached(sql)?.execute([]).map(drop);
    let keep_waiting = || {
        shift.met_rival();
        jobs.iter().any(|job| job.is_awaited())
    };
    when_free(|| run("BEGIN IMMEDIATE"), keep_waiting).map_err(|error| (None, store_error(error).into()))?;
    let outcome = (jobs.iter_mut().enumerate())
        .try_for_each(|(index, job)| job.run(session).map_err(|failure| (Some(index), failure)))
        .and_then(|()| run("COMMIT").map_err(|error| (None, commit_failure(error))));
    // Some errors roll back by themselves.
    if !connection.is_autocommit() {
        run("ROLLBACK").map_err(|error| (None, Failure::Unknown(store_error(error))))?;
    }
    outcome
}

/// Repeats `attempt` while another connection holds the lock that it needs.
pub(crate) fn when_free<T>(
    mut attempt: impl FnMut() -> rusqlite::Result<T>,
    mut keep_waiting: impl FnMut() -> bool,
) -> rusqlite::Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(error) if is_busy(&error) && start.elapsed() < LOCK_TIMEOUT && keep_waiting() => thread::sleep(POLL),
            result => return result,
        }
    }
}

/// A run of transactions with no gap that another process could use.
struct Shift {
    started: Instant,
    released: Instant,
    rival: Option<Instant>,
}

impl Shift {
    fn new() -> Self {
        Self { started: Instant::now(), released: Instant::now(), rival: None }
    }

    fn met_rival(&mut self) {
        self.started = Instant::now();
        self.rival = Some(self.started);
    }

    fn give_way(&mut self) {
        let shared = self.rival.is_some_and(|met| met.elapsed() < RIVAL_MEMORY);
        let owed = PAUSE.saturating_sub(self.released.elapsed());
        if owed.is_zero() || self.started.elapsed() > if shared { SHIFT_SHARED } else { SHIFT_ALONE } {
            thread::sleep(owed);
            self.started = Instant::now();
        }
    }
}
