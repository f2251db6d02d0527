//! The way to the store: batched, bounded in time, and sure of what became of each commit.

mod batch;
mod cells;
mod operations;
mod time_limit;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use batch::Batcher;
pub(crate) use cells::Reading;
use operations::{Commits, Enqueues, Loads, Renewals};
use time_limit::{TimeLimit, unavailable};

use crate::format;
use crate::format::journal::PageBody;
use crate::step::Draft;
use crate::store::transaction::OpenTransaction;
use crate::store::{
    Abilities, Enqueued, InstanceKey, Letter, Loaded, Order, Read, Store, StoreError, StoreErrorKind, Taken, Timestamp,
    Verdict, Write,
};
use crate::sync::locked;

pub(crate) const DEFAULT_STORE_TIMEOUT: Duration = Duration::from_secs(10);
/// For how many times the store's timeout an action's result is sent again, while its lease can still be renewed.
const MAX_ROUNDS_OWED: u32 = 30;

#[derive(Clone)]
pub(crate) struct Gateway {
    pub store: Arc<dyn Store>,
    time_limit: TimeLimit,
    loads: Arc<Batcher<Loads>>,
    commits: Arc<Batcher<Commits>>,
    renewals: Arc<Batcher<Renewals>>,
    enqueues: Arc<Batcher<Enqueues>>,
    /// The abilities whose tables are known to be there.
    prepared: Arc<Mutex<Abilities>>,
}

pub(crate) struct Committed {
    pub at: Timestamp,
    /// Whether it took more than one try, so that the write's lease may be long gone.
    pub resent: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum CommitError {
    #[error("the instance has changed meanwhile")]
    Stale,
    /// Nothing was written, since another instance has what the write wants.
    #[error(transparent)]
    Taken(Taken),
    /// Nothing was written, and sending it again would not help.
    #[error(transparent)]
    Rejected(StoreError),
    /// Nothing was written.
    #[error(transparent)]
    Failed(StoreError),
    #[error(transparent)]
    Unknown(StoreError),
}

/// Whether a write that certainly failed is worth sending again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Urgency {
    /// The caller can be told, and nothing is lost.
    Optional,
    /// It records an action that has run under this lease, and that would otherwise run again.
    Owed { lease: u64, lifetime: Duration },
}

impl Gateway {
    pub fn new(store: Arc<dyn Store>, store_timeout: Duration) -> Self {
        let time_limit = TimeLimit(store_timeout);
        Self {
            loads: Batcher::new(Loads(store.clone(), time_limit)),
            commits: Batcher::new(Commits(store.clone(), time_limit)),
            renewals: Batcher::new(Renewals(store.clone(), time_limit)),
            enqueues: Batcher::new(Enqueues(store.clone(), time_limit)),
            prepared: Arc::default(),
            store,
            time_limit,
        }
    }

    /// Awaits any other call on the store or the lock.
    pub async fn bounded<T>(&self, call: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
        self.time_limit.bound(call).await?
    }

    /// Makes sure that the store has these abilities, and the tables for them.
    pub async fn prepare(&self, needed: Abilities) -> Result<(), StoreError> {
        if locked(&self.prepared).has(needed) {
            return Ok(());
        }
        self.store.abilities().require(needed)?;
        self.bounded(self.store.prepare(needed)).await?;
        let mut prepared = locked(&self.prepared);
        *prepared = prepared.and(needed);
        Ok(())
    }

    /// An instance keeps its tags and feeds under a program that has none of its own, such as the command.
    async fn prepare_for(&self, write: &Write) -> Result<(), CommitError> {
        if !write.has_extras() {
            return Ok(());
        }
        let has_tags = !write.tag.is_empty() || !write.untag.is_empty();
        let has_family = !write.spawns.is_empty()
            || !write.broadcasts.is_empty()
            || write.letters.iter().any(|letter| letter.incarnation.is_some());
        let needed = (Abilities::TAGS.only_if(has_tags))
            .and(Abilities::FEEDS.only_if(!write.changes.is_empty()))
            .and(Abilities::CHILDREN.only_if(has_family));
        Box::pin(self.prepare(needed)).await.map_err(CommitError::Failed)
    }

    pub async fn load(&self, instance: &InstanceKey, key: Option<&str>) -> Result<Loaded, StoreError> {
        let read = Read::new(instance.clone(), key.map(Into::into));
        self.loads.submit(read).await.unwrap_or_else(|| Err(runtime_gone()))
    }

    /// Says whether the lease is still the token's. After a slow commit, each instance of its batch asks at once.
    pub async fn renew(&self, instance: &InstanceKey, token: u64, lifetime: Duration) -> Result<bool, StoreError> {
        self.renewals.submit(((instance.clone(), token), lifetime)).await.unwrap_or_else(|| Err(runtime_gone()))
    }

    /// Repeats a call that is safe to repeat while it fails, for as long as one call may take.
    pub async fn persist<T, F>(&self, mut call: impl FnMut() -> F) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        let mut retries = self.time_limit.retries();
        loop {
            match call().await {
                Err(error) if error.kind() == StoreErrorKind::Unavailable && retries.pause().await => {}
                result => return result,
            }
        }
    }

    /// Says too whether the letter was sent more than once, so that a duplicate may be of itself.
    pub async fn enqueue(&self, letter: &Letter, capacity: u32) -> Result<(Enqueued, bool), StoreError> {
        let mut tries = 0;
        let send = || {
            let alone = tries > 0;
            tries += 1;
            let sending = self.enqueues.submit_or_run_alone((letter.clone(), capacity), alone);
            async { sending.await.unwrap_or_else(|| Err(runtime_gone())) }
        };
        let enqueued = self.persist(send).await?;
        Ok((enqueued, tries > 1))
    }

    /// `token` is the one in the write's journal page.
    pub async fn commit(&self, mut write: Write, token: u64, urgency: Urgency) -> Result<Committed, CommitError> {
        self.prepare_for(&write).await?;
        let mut retries = self.time_limit.retries();
        let (mut in_doubt, mut resent) = (false, false);
        let mut rounds = 1;
        loop {
            let Some((returned, verdict)) = self.commits.submit_or_run_alone(write, resent).await else {
                return Err(CommitError::Unknown(runtime_gone()));
            };
            write = returned;
            let error = match verdict {
                Ok(Verdict::Applied(at)) => return Ok(Committed { at, resent }),
                Ok(Verdict::Stale) if !in_doubt => return Err(CommitError::Stale),
                Ok(Verdict::Stale) if write.no_mail => {
                    Box::pin(self.fence(&write, token)).await?;
                    return self.find_in_journal(&write, token).await;
                }
                Ok(Verdict::Stale) => return self.find_in_journal(&write, token).await,
                Ok(Verdict::Rejected(error)) if !in_doubt => return Err(CommitError::Rejected(error)),
                Err(error) if !in_doubt && urgency == Urgency::Optional => return Err(CommitError::Failed(error)),
                Ok(Verdict::Rejected(error)) | Err(error) => error,
                // An earlier sending may yet find the value free. A caller must not be told that it changed nothing.
                Ok(Verdict::Taken(taken)) if in_doubt && urgency == Urgency::Optional => {
                    return Err(CommitError::Unknown(unavailable(format!("an answer was lost, and then {taken}"))));
                }
                Ok(Verdict::Taken(taken)) => return Err(CommitError::Taken(taken)),
                Ok(Verdict::Unknown(error)) => {
                    in_doubt = true;
                    error
                }
            };
            if !retries.pause().await {
                if rounds == MAX_ROUNDS_OWED || !self.still_owes(&write.instance, urgency).await {
                    return Err(if in_doubt { CommitError::Unknown(error) } else { CommitError::Failed(error) });
                }
                rounds += 1;
                retries = self.time_limit.retries();
            }
            resent = true;
        }
    }

    /// Commits an action's transaction with this write in it. It is sent only once.
    pub async fn commit_in(
        &self,
        transaction: Box<dyn OpenTransaction>,
        write: &Write,
    ) -> Result<Committed, CommitError> {
        self.prepare_for(write).await?;
        match self.time_limit.bound(transaction.commit(Some(write))).await {
            Ok(Ok(Verdict::Applied(at))) => Ok(Committed { at, resent: false }),
            Ok(Ok(Verdict::Stale)) => Err(CommitError::Stale),
            Ok(Ok(Verdict::Taken(taken))) => Err(CommitError::Taken(taken)),
            Ok(Ok(Verdict::Rejected(error))) => Err(CommitError::Rejected(error)),
            Ok(Err(error)) => Err(CommitError::Failed(error)),
            Ok(Ok(Verdict::Unknown(error))) | Err(error) => Err(CommitError::Unknown(error)),
        }
    }

    /// A store that renews leases and takes no commits is busy, not gone: its pool is exhausted, say.
    async fn still_owes(&self, instance: &InstanceKey, urgency: Urgency) -> bool {
        match urgency {
            Urgency::Optional => false,
            Urgency::Owed { lease, lifetime } => self.renew(instance, lease, lifetime).await.unwrap_or(false),
        }
    }

    /// A write with checks can be stale with nothing at its revision, while its first sending is still on its way. An
    /// empty commit there makes sure that it never lands.
    async fn fence(&self, write: &Write, token: u64) -> Result<(), CommitError> {
        let loaded = self.persist(|| self.load(&write.instance, None)).await.map_err(CommitError::Unknown)?;
        let Some(record) = loaded.record.filter(|record| Some(record.stamp) == write.expected()) else { return Ok(()) };
        let draft = Draft::open(write.instance.clone(), &record, loaded.now);
        let (mut draft, token) = (draft.map_err(|reason| CommitError::Unknown(unavailable(reason)))?, token ^ 1);
        let fence = draft.write_aside(token);
        let mut retries = self.time_limit.retries();
        loop {
            match self.commit(fence.clone(), token, Urgency::Optional).await {
                Ok(_) | Err(CommitError::Stale) => return Ok(()),
                Err(CommitError::Failed(_)) if retries.pause().await => {}
                Err(error) => return Err(CommitError::Unknown(unavailable(error.to_string()))),
            }
        }
    }

    /// A write sent again is stale both if it lost a race and if its first sending won.
    pub async fn find_in_journal(&self, write: &Write, token: u64) -> Result<Committed, CommitError> {
        let revision = write.stamp.revision;
        let read = || self.bounded(self.store.journal(&write.instance, revision..revision + 1, Order::OldestFirst, 1));
        let pages = self.persist(read).await.map_err(CommitError::Unknown)?;
        let found = pages.first().and_then(|page| Some((page.at, format::decode::<PageBody>("", &page.body).ok()?)));
        match found {
            Some((at, page)) if page.token == token => Ok(Committed { at, resent: true }),
            Some(_) => Err(CommitError::Stale),
            None => match self.persist(|| self.load(&write.instance, None)).await.map_err(CommitError::Unknown)?.record
            {
                // A creation that met an old instance with a trimmed journal.
                Some(record) if record.stamp.incarnation != write.stamp.incarnation => Err(CommitError::Stale),
                _ => Err(CommitError::Unknown(unavailable("its answer was lost, and its journal page is gone"))),
            },
        }
    }
}

impl Abilities {
    pub(crate) fn only_if(self, is_needed: bool) -> Self {
        if is_needed { self } else { Self::NONE }
    }
}

fn runtime_gone() -> StoreError {
    unavailable("the async runtime is shutting down")
}
