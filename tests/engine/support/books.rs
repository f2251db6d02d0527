//! A database with a table of the user's beside the store's, whose next commits go wrong as a test says.

use std::collections::VecDeque;
use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use machine_runtime::store::transaction::{Lent, OpenTransaction, causes};
use machine_runtime::store::*;
use machine_runtime::{ActionError, Machine, MemoryStore, Step};

/// What becomes of one `COMMIT`.
#[derive(Clone, Copy)]
pub enum Commit {
    Conflicts,
    LosesAnswer,
    /// It is unanswered, and reaches the database after this long.
    Straggles(Duration),
}

#[derive(Clone, Default)]
pub struct Books {
    pub store: MemoryStore,
    rows: Arc<Mutex<Vec<i64>>>,
    commits: Arc<Mutex<VecDeque<Commit>>>,
}

pub struct Transaction {
    books: Books,
    pub inserted: Vec<i64>,
}

pub const DEADLOCK: &str = "deadlock detected";

impl Books {
    pub fn rows(&self) -> Vec<i64> {
        self.rows.lock().unwrap().clone()
    }

    pub fn plan(&self, commits: impl IntoIterator<Item = Commit>) {
        *self.commits.lock().unwrap() = commits.into_iter().collect();
    }

    pub async fn transaction<M: Machine>(&self, step: &mut Step<M>) -> Result<Lent<Transaction>, ActionError> {
        let ticket = step.ticket().await?;
        let reads: Vec<_> = ticket.record.iter().map(|(instance, _)| Read::new(instance.clone(), None)).collect();
        let stamp = self.store.load(&reads).await?.pop().and_then(|loaded| loaded.record).map(|record| record.stamp);
        Ok(ticket.lend(Ok((Transaction { books: self.clone(), inserted: Vec::new() }, stamp)))?)
    }
}

impl Transaction {
    async fn apply(self, write: Option<Write>) -> Verdict {
        let verdict = self.books.store.commit(write.as_slice()).await.unwrap().pop();
        let verdict = verdict.unwrap_or(Verdict::Applied(Timestamp::default()));
        if matches!(verdict, Verdict::Applied(_)) {
            self.books.rows.lock().unwrap().extend(self.inserted);
        }
        verdict
    }
}

#[async_trait]
impl OpenTransaction for Transaction {
    fn is_conflict(&self, error: &(dyn Error + 'static)) -> bool {
        causes(error).any(|cause| cause.to_string() == DEADLOCK)
    }

    async fn commit(self: Box<Self>, write: Option<&Write>) -> Result<Verdict, StoreError> {
        let (write, planned) = (write.cloned(), self.books.commits.lock().unwrap().pop_front());
        let error = StoreError::new(StoreErrorKind::Unavailable, "the line is down");
        match planned {
            None => return Ok(self.apply(write).await),
            Some(Commit::Conflicts) => return Err(error),
            Some(Commit::LosesAnswer) => drop(self.apply(write).await),
            Some(Commit::Straggles(time)) => drop(tokio::spawn(async move {
                tokio::time::sleep(time).await;
                self.apply(write).await
            })),
        }
        Ok(Verdict::Unknown(error))
    }

    async fn rollback(self: Box<Self>) {}
}
