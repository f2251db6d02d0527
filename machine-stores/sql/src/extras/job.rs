//! The transactions that take several turns of reading and writing, in a form that can go to another thread.

use std::any::Any;
use std::time::Duration;

use machine_runtime::store::{Cursor, Letter, Purge, Settle, StoreError, StoreErrorKind, Tag, extras};

use super::feeds::Consumer;
use super::{Bulk, Executor};
use crate::{Driver, Failure};

/// A call on the store, with its arguments.
#[allow(missing_docs, reason = "each is as the method of `Store`")]
pub enum Job {
    PurgeWith(Purge),
    EnqueueBy { tag: Tag, letter: Letter, capacity: u32, lifetime: Duration },
    ExpireMail { machine: String, limit: usize },
    Sweep { machine: String, after: Option<Cursor>, limit: usize },
    TakeChanges { consumer: Consumer, lease: Duration, instances: usize, each: usize },
    SettleChanges { consumer: Consumer, settled: Vec<Settle>, waits: bool },
}

/// What the method of a [`Job`] returns.
pub type Done = Box<dyn Any + Send>;

impl Job {
    /// Does it in the caller's transaction.
    pub async fn run<E: Executor>(&self, executor: E) -> Result<Done, Failure> {
        let rows = &mut Bulk(executor);
        Ok(match self {
            Self::PurgeWith(purge) => Box::new(extras::purge(rows, purge).await?),
            Self::EnqueueBy { tag, letter, capacity, lifetime } => {
                Box::new(extras::enqueue_by(rows, tag, letter, *capacity, *lifetime).await?)
            }
            Self::ExpireMail { machine, limit } => Box::new(extras::expire_mail(rows, machine, *limit).await?),
            Self::Sweep { machine, after, limit } => {
                Box::new(extras::sweep(rows, machine, after.as_ref(), *limit).await?)
            }
            Self::TakeChanges { consumer, lease, instances, each } => {
                Box::new(consumer.take(rows, *lease, *instances, *each).await?)
            }
            Self::SettleChanges { consumer, settled, waits } => Box::new(consumer.settle(rows, settled, *waits).await?),
        })
    }

    /// Does it in a transaction of its own.
    pub(super) async fn submit<T: 'static>(self, driver: &impl Driver) -> Result<T, StoreError> {
        let answer = driver.perform(self).await?.downcast().map(|answer| *answer);
        answer.map_err(|_| StoreError::new(StoreErrorKind::Incompatible, "a job gave the answer of another"))
    }
}
