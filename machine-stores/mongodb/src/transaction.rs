//! Runs a batch of changes in one transaction, and in smaller ones when a few of them hold it up.

use std::time::Duration;

use futures_util::future::{BoxFuture, join};
use futures_util::{FutureExt, TryStreamExt};
use machine_runtime::store::{StoreError, StoreErrorKind};
use mongodb::Collection;
use mongodb::bson::{Bson, Document, doc};
use mongodb::error::{TRANSIENT_TRANSACTION_ERROR, UNKNOWN_TRANSACTION_COMMIT_RESULT};
use mongodb::options::ReadConcern;
use tokio::time::{Instant, sleep};

use crate::document::{Fields, long};
use crate::error::{Failure, error};
use crate::server::{PRIMARY, Server, Session, durable};

/// How long a change is tried again while other transactions are in its way.
const PATIENCE: Duration = Duration::from_secs(20);
/// The rest of a batch waits for each of its changes, so one of several is given up after this long and this often.
const PATIENCE_IN_A_BATCH: Duration = Duration::from_secs(5);
const ATTEMPTS_IN_A_BATCH: u32 = 10;
/// A batch is halved after this many attempts, so that one contended instance does not starve the rest.
const ATTEMPTS_TOGETHER: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A transaction of this crate that has sent nothing for this long belongs to a process that died or froze.
const ABANDONED_AFTER: Duration = Duration::from_secs(2);
/// The server's limit on a document and on a command, less room for field names and framing.
const MAX_BYTES: usize = 15 << 20;
/// What connections that this crate opens add to the driver's name.
pub(crate) const DRIVER_NAME: &str = "machine-mongodb";

/// A kind of change. It reads what it needs, decides, and writes, all in one snapshot.
///
/// The server aborts a transaction that writes a document which changed since its snapshot. So a change is safe if
/// it writes a document that every rival change writes too, which is nearly always the record.
pub(crate) trait Change: Sized + Send + Sync + 'static {
    type Answer: Send;

    /// Whether it goes ahead of the transactions that wait for their turn.
    const IS_URGENT: bool = false;

    /// Whether it waits for a document that another transaction holds. If not, it fails after a few attempts.
    const IS_PATIENT: bool = true;

    /// Whether it must not be made before the change that is just ahead of it in its batch.
    fn follows(&self, _earlier: &Self) -> bool {
        false
    }

    fn run(
        changes: &[Self],
        session: &mut Session<'_>,
    ) -> impl Future<Output = Result<Vec<Self::Answer>, Failure>> + Send;
}

/// Implements [`Change`] for a kind that comes one at a time.
macro_rules! single_change {
    ($type:ty => $answer:ty, |$change:ident, $session:ident| $make:expr) => {
        impl $crate::transaction::Change for $type {
            type Answer = $answer;

            async fn run(changes: &[Self], $session: &mut Session<'_>) -> Result<Vec<$answer>, Failure> {
                let mut answers = Vec::new();
                for $change in changes {
                    answers.push($make.await?);
                }
                Ok(answers)
            }
        }
    };
}
pub(crate) use single_change;

/// Makes each change atomically, and answers each in order.
pub(crate) async fn transact<C: Change>(server: &Server, changes: &[C]) -> Vec<Result<C::Answer, Failure>> {
    let batch = Batch { start: Instant::now(), has_several: changes.len() > 1 };
    if changes.is_empty() { Vec::new() } else { persist(server, changes, batch).await }
}

/// The whole of which some changes are a part.
#[derive(Clone, Copy)]
struct Batch {
    start: Instant,
    has_several: bool,
}

impl Batch {
    fn has_patience(self, attempts: u32) -> bool {
        let waited = self.start.elapsed();
        let holds_up_others = self.has_several && waited >= PATIENCE_IN_A_BATCH && attempts >= ATTEMPTS_IN_A_BATCH;
        waited < PATIENCE && !holds_up_others
    }
}

fn persist<'a, C: Change>(
    server: &'a Server,
    changes: &'a [C],
    batch: Batch,
) -> BoxFuture<'a, Vec<Result<C::Answer, Failure>>> {
    async move {
        let mut retries = Retries { next_eviction: batch.start + ABANDONED_AFTER, ..Retries::new() };
        for attempts in 1.. {
            let turn = if C::IS_URGENT { None } else { server.turns.acquire().await.ok() };
            let attempted = attempt(server, changes).await;
            drop(turn);
            let failure = match attempted {
                Ok(answers) => return answers.into_iter().map(Ok).collect(),
                Err(failure) => failure,
            };
            match &failure {
                Failure::Transient(_) if changes.len() > 1 && attempts >= ATTEMPTS_TOGETHER => break,
                Failure::Transient(_) if !C::IS_PATIENT && attempts >= ATTEMPTS_TOGETHER => {
                    // So that a dead worker is not in the way of the next call too.
                    let _ = evict_abandoned(server).await;
                    return vec![Err(failure)];
                }
                Failure::Transient(_) if batch.has_patience(attempts) => {}
                Failure::Certain(error) if changes.len() > 1 && blames_one_change(error) => break,
                _ => return changes.iter().map(|_| Err(failure.clone())).collect(),
            }
            retries.pause(server).await;
        }
        let free = (1..changes.len()).filter(|&place| !changes[place].follows(&changes[place - 1]));
        let middle = changes.len() / 2;
        let (mut answers, rest) = match free.min_by_key(|place| place.abs_diff(middle)) {
            Some(place) => {
                join(persist(server, &changes[..place], batch), persist(server, &changes[place..], batch)).await
            }
            None => {
                (persist(server, &changes[..middle], batch).await, persist(server, &changes[middle..], batch).await)
            }
        };
        answers.extend(rest);
        answers
    }
    .boxed()
}

/// The pauses between the attempts of a transaction that others are in the way of.
pub(crate) struct Retries {
    attempts: u32,
    began: Instant,
    next_eviction: Instant,
}

impl Retries {
    pub(crate) fn new() -> Self {
        Self { attempts: 0, began: Instant::now(), next_eviction: Instant::now() + ABANDONED_AFTER }
    }

    pub(crate) async fn pause(&mut self, server: &Server) {
        self.attempts += 1;
        let pause = pause(self.began.elapsed(), self.attempts);
        if Instant::now() >= self.next_eviction {
            // If this is not allowed, the server ends the transaction at its own limit.
            let _ = evict_abandoned(server).await;
            self.next_eviction = Instant::now() + ABANDONED_AFTER / 2;
        }
        sleep(pause).await;
        self.began = Instant::now();
    }
}

/// The rival needs about as long as our attempt `took`. Trying again sooner would only slow it down.
fn pause(took: Duration, attempts: u32) -> Duration {
    let longest = took.max(Duration::from_millis(1)).saturating_mul(1 << attempts.min(7));
    longest.min(LONGEST_PAUSE).mul_f64(fastrand::f64())
}

pub(crate) fn blames_one_change(error: &StoreError) -> bool {
    matches!(error.kind(), StoreErrorKind::Rejected | StoreErrorKind::Incompatible)
}

async fn attempt<C: Change>(server: &Server, changes: &[C]) -> Result<Vec<C::Answer>, Failure> {
    let mut session = server.session().await?;
    // Not "snapshot": a router may pick one from before what another router has acknowledged. With "majority" each
    // shard uses its newest, which is enough because an instance is on one shard.
    begin(&mut session, ReadConcern::majority()).await?;
    let answers = match C::run(changes, &mut session).await {
        Ok(answers) => answers,
        Err(failure @ Failure::Transient(_)) => {
            // The next attempt must not meet this one's locks. Otherwise dropping the session aborts it.
            session.driver.abort_transaction().await?;
            return Err(failure);
        }
        Err(failure) => return Err(failure),
    };
    // An answer that wrote nothing is committed too: that proves that what it read will survive a failover.
    commit(&mut session).await?;
    Ok(answers)
}

pub(crate) async fn begin(session: &mut Session<'_>, reads: ReadConcern) -> Result<(), Failure> {
    let begin = session.driver.start_transaction().read_concern(reads);
    Ok(begin.write_concern(durable()).selection_criteria(PRIMARY).await?)
}

pub(crate) async fn commit(session: &mut Session<'_>) -> Result<(), Failure> {
    session.driver.commit_transaction().await.map_err(|cause| {
        // Only the server's label says that a commit did not happen: one that was interrupted may have.
        let aborted = cause.contains_label(TRANSIENT_TRANSACTION_ERROR)
            && !cause.contains_label(UNKNOWN_TRANSACTION_COMMIT_RESULT);
        let error = Failure::from(cause).into();
        if aborted { Failure::Transient(error) } else { Failure::Uncertain(error) }
    })?;
    session.publish();
    Ok(())
}

/// The server does not abort a transaction when its connection closes, but holds its locks for a minute.
async fn evict_abandoned(server: &Server) -> Result<(), Failure> {
    let admin = server.database.client().database("admin");
    let abandoned = doc! {
        "type": "idleSession",
        "clientMetadata.driver.name": { "$regex": DRIVER_NAME },
        // A user's transaction may be on the store's client too, but unlike ours it seldom has a read concern.
        "transaction.parameters.readConcern.level": { "$in": ["majority", "snapshot"] },
        "transaction.timeInactiveMicros": { "$gt": long(ABANDONED_AFTER.as_micros()) },
    };
    let pipeline = [
        doc! { "$currentOp": { "idleSessions": true, "localOps": true } },
        doc! { "$match": abandoned },
        doc! { "$project": { "_id": 0, "id": "$lsid.id" } },
    ];
    let found = admin.aggregate(pipeline).read_concern(ReadConcern::local()).selection_criteria(PRIMARY).await?;
    let sessions: Vec<Document> = found.try_collect().await?;
    // An empty list would mean all of the user's sessions.
    if !sessions.is_empty() {
        admin.run_command(doc! { "killSessions": sessions }).selection_criteria(PRIMARY).await?;
    }
    Ok(())
}

/// The writes of a transaction to one collection. None may depend on the order, so that shards can work in parallel.
#[derive(Default)]
pub(crate) struct Edits {
    updates: Vec<Document>,
    inserts: Vec<Document>,
    deletes: Vec<Document>,
}

impl Edits {
    pub(crate) fn insert(&mut self, id: Document, fields: Document) {
        let mut document = doc! { "_id": id };
        document.extend(fields);
        self.inserts.push(document);
    }

    pub(crate) fn update(&mut self, id: Document, update: Document) {
        self.updates.push(doc! { "q": { "_id": id }, "u": update });
    }

    pub(crate) fn upsert(&mut self, id: Document, update: Document) {
        self.updates.push(doc! { "q": { "_id": id }, "u": update, "upsert": true });
    }

    pub(crate) fn update_all(&mut self, filter: Document, index: &str, update: Document) {
        self.updates.push(doc! { "q": filter, "u": update, "multi": true, "hint": index });
    }

    /// The filter must bound the `_id`.
    pub(crate) fn delete(&mut self, filter: Document) {
        self.deletes.push(doc! { "q": filter, "limit": 0 });
    }

    pub(crate) fn append(&mut self, later: Self) {
        self.updates.extend(later.updates);
        self.inserts.extend(later.inserts);
        self.deletes.extend(later.deletes);
    }

    /// One round trip for each kind of write, unless they are larger than a command.
    pub(crate) async fn send(
        self,
        collection: &Collection<Document>,
        session: &mut Session<'_>,
    ) -> Result<(), Failure> {
        let Self { updates, inserts, deletes } = self;
        let kinds = [("update", "updates", updates), ("insert", "documents", inserts), ("delete", "deletes", deletes)];
        for (verb, list, statements) in kinds {
            for statements in commands(statements)? {
                let mut command = doc! { verb: collection.name(), "ordered": false };
                command.insert(list, statements);
                let reply = session.server.database.run_command(command).session(&mut *session.driver).await?;
                if let Some(Bson::Document(first)) = reply.get_array("writeErrors").ok().and_then(|all| all.first()) {
                    let message: String = Fields(first.clone()).take("errmsg")?;
                    return Err(Failure::of_code(first.get_i32("code").unwrap_or_default(), message));
                }
            }
        }
        Ok(())
    }
}

/// Packs statements into lists that each fit a command.
fn commands(statements: Vec<Document>) -> Result<Vec<Vec<Bson>>, StoreError> {
    let mut commands: Vec<Vec<Bson>> = Vec::new();
    let mut room = 0;
    for statement in statements.into_iter().map(Bson::Document) {
        let size = weight(&statement);
        if size > MAX_BYTES {
            let message = format!("a document of {size} bytes is over the limit of {MAX_BYTES}");
            return Err(error(StoreErrorKind::Rejected, message));
        }
        match commands.last_mut() {
            Some(command) if size <= room => command.push(statement),
            _ => {
                commands.push(vec![statement]);
                room = MAX_BYTES;
            }
        }
        room -= size;
    }
    Ok(commands)
}

/// At least the size of a value and its name in BSON.
fn weight(value: &Bson) -> usize {
    32 + match value {
        Bson::Document(document) => document.values().map(weight).sum(),
        Bson::Binary(binary) => binary.bytes.len(),
        Bson::String(text) => text.len(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_grows_with_the_attempt_that_lost_and_is_capped() {
        fastrand::seed(1);
        let longest = |millis, attempts| {
            (0..1000).map(|_| pause(Duration::from_millis(millis), attempts).as_millis()).max().unwrap()
        };
        assert_eq!(longest(0, 1), 1);
        assert!((180..200).contains(&longest(50, 2)));
        assert!((900..1000).contains(&longest(5000, u32::MAX)));
    }
}
