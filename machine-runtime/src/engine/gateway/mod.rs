//! The way to the store: batched, bounded in time, and sure of what became of each commit.

mod batch;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep, timeout};

use batch::{Batcher, Operation};

use crate::format;
use crate::format::journal::PageBody;
use crate::store::{
    Enqueued, InstanceKey, Letter, Loaded, Order, Read, Store, StoreError, StoreErrorKind, Timestamp, Verdict, Write,
};
use crate::sync::panic_message;

pub(crate) const DEFAULT_STORE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Gateway {
    pub store: Arc<dyn Store>,
    time_limit: TimeLimit,
    loads: Arc<Batcher<Loads>>,
    commits: Arc<Batcher<Commits>>,
    renewals: Arc<Batcher<Renewals>>,
}

pub(crate) struct Committed {
    pub at: Timestamp,
    /// Whether it took more than one try, so that the write's lease may be long gone.
    pub resent: bool,
}

pub(crate) enum CommitError {
    Stale,
    /// Nothing was written, and sending it again would not help.
    Rejected(StoreError),
    /// Nothing was written.
    Failed(StoreError),
    Unknown(StoreError),
}

/// Whether a write that certainly failed is worth sending again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Urgency {
    /// The caller can be told, and nothing is lost.
    Optional,
    /// It records an action that has run.
    Owed,
}

impl Gateway {
    pub fn new(store: Arc<dyn Store>, store_timeout: Duration) -> Self {
        let time_limit = TimeLimit(store_timeout);
        let (loads, commits) = (Loads(store.clone(), time_limit), Commits(store.clone(), time_limit));
        let renewals = Batcher::new(Renewals(store.clone(), time_limit));
        Self { store, time_limit, loads: Batcher::new(loads), commits: Batcher::new(commits), renewals }
    }

    /// Awaits any other call on the store or the lock.
    pub async fn bounded<T>(&self, call: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
        self.time_limit.bound(call).await?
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
            tries += 1;
            self.bounded(self.store.enqueue(letter, capacity))
        };
        let enqueued = self.persist(send).await?;
        Ok((enqueued, tries > 1))
    }

    /// `token` is the one in the write's journal page.
    pub async fn commit(&self, mut write: Write, token: u64, urgency: Urgency) -> Result<Committed, CommitError> {
        let mut retries = self.time_limit.retries();
        let (mut in_doubt, mut resent) = (false, false);
        loop {
            let Some((returned, verdict)) = self.commits.submit(write).await else {
                return Err(CommitError::Unknown(runtime_gone()));
            };
            write = returned;
            let error = match verdict {
                Ok(Verdict::Applied(at)) => return Ok(Committed { at, resent }),
                Ok(Verdict::Stale) if !in_doubt => return Err(CommitError::Stale),
                Ok(Verdict::Stale) => return self.find_in_journal(&write, token).await,
                Ok(Verdict::Rejected(error)) if !in_doubt => return Err(CommitError::Rejected(error)),
                Err(error) if !in_doubt && urgency == Urgency::Optional => return Err(CommitError::Failed(error)),
                Ok(Verdict::Rejected(error)) | Err(error) => error,
                Ok(Verdict::Unknown(error)) => {
                    in_doubt = true;
                    error
                }
            };
            if !retries.pause().await {
                return Err(if in_doubt { CommitError::Unknown(error) } else { CommitError::Failed(error) });
            }
            resent = true;
        }
    }

    /// A write sent again is stale both if it lost a race and if its first sending won.
    async fn find_in_journal(&self, write: &Write, token: u64) -> Result<Committed, CommitError> {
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

/// How long one call on the store may take.
#[derive(Clone, Copy)]
struct TimeLimit(Duration);

impl TimeLimit {
    /// `Err` if the call gave no answer.
    async fn bound<T>(self, call: impl Future<Output = T>) -> Result<T, StoreError> {
        match timeout(self.0, AssertUnwindSafe(call).catch_unwind()).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(panic)) => Err(unavailable(format!("the store {}", panic_message(&*panic)))),
            Err(_) => Err(unavailable(format!("no answer within {:?}", self.0))),
        }
    }

    fn retries(self) -> Retries {
        Retries { time_limit: self.0, since: None, pause: Duration::from_millis(10) }
    }
}

struct Retries {
    time_limit: Duration,
    /// The first failure, so that a call that timed out is tried again too.
    since: Option<Instant>,
    pause: Duration,
}

impl Retries {
    /// Waits before the next try, or says that there is none.
    async fn pause(&mut self) -> bool {
        let has_time = self.since.get_or_insert_with(Instant::now).elapsed() < self.time_limit;
        if has_time {
            sleep(self.pause).await;
            self.pause = (self.pause * 2).min(Duration::from_secs(1));
        }
        has_time
    }
}

struct Loads(Arc<dyn Store>, TimeLimit);

impl Loads {
    async fn load(&self, reads: &[Read]) -> Result<Vec<Loaded>, StoreError> {
        complete(self.1.bound(self.0.load(reads)).await??, reads.len())
    }
}

impl Operation for Loads {
    type Request = Read;
    type Answer = Result<Loaded, StoreError>;
    const EXCLUSIVE: bool = false;

    fn instance(read: &Read) -> &InstanceKey {
        &read.instance
    }

    fn bytes(_: &Read) -> usize {
        0
    }

    async fn run(&self, reads: Vec<Read>) -> Vec<Self::Answer> {
        match self.load(&reads).await {
            Ok(loaded) => loaded.into_iter().map(Ok).collect(),
            // One damaged record must not fail the reads that happen to be beside it.
            Err(error) if reads.len() > 1 && error.kind() == StoreErrorKind::Incompatible => {
                let mut answers = Vec::new();
                for read in reads.chunks(1) {
                    answers.push(self.load(read).await.map(|mut loaded| loaded.remove(0)));
                }
                answers
            }
            Err(error) => vec![Err(error); reads.len()],
        }
    }
}

struct Commits(Arc<dyn Store>, TimeLimit);

impl Operation for Commits {
    type Request = Write;
    /// The write comes back, so that it can be sent again without having been cloned.
    type Answer = (Write, Result<Verdict, StoreError>);
    const EXCLUSIVE: bool = true;

    fn instance(write: &Write) -> &InstanceKey {
        &write.instance
    }

    fn bytes(write: &Write) -> usize {
        let letters: usize = write.letters.iter().map(|letter| letter.body.len()).sum();
        write.context.as_ref().map_or(0, Vec::len) + write.body.len() + write.page.len() + letters
    }

    async fn run(&self, writes: Vec<Write>) -> Vec<Self::Answer> {
        let count = writes.len();
        let unknown = |error| vec![Verdict::Unknown(error); count];
        let verdicts = match self.1.bound(self.0.commit(&writes)).await {
            Ok(Ok(verdicts)) => complete(verdicts, count).unwrap_or_else(unknown),
            Ok(Err(error)) => return writes.into_iter().map(|write| (write, Err(error.clone()))).collect(),
            Err(error) => unknown(error),
        };
        writes.into_iter().zip(verdicts.into_iter().map(Ok)).collect()
    }
}

struct Renewals(Arc<dyn Store>, TimeLimit);

impl Operation for Renewals {
    type Request = ((InstanceKey, u64), Duration);
    type Answer = Result<bool, StoreError>;
    const EXCLUSIVE: bool = true;

    fn instance(((instance, _), _): &Self::Request) -> &InstanceKey {
        instance
    }

    fn bytes(_: &Self::Request) -> usize {
        0
    }

    async fn run(&self, requests: Vec<Self::Request>) -> Vec<Self::Answer> {
        let (leases, lifetimes): (Vec<_>, Vec<_>) = requests.into_iter().unzip();
        let renew = self.0.renew(&leases, lifetimes.into_iter().max().unwrap_or_default());
        match self.1.bound(renew).await.flatten().and_then(|renewed| complete(renewed, leases.len())) {
            Ok(renewed) => renewed.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error); leases.len()],
        }
    }
}

fn complete<T>(answers: Vec<T>, asked: usize) -> Result<Vec<T>, StoreError> {
    match answers.len() {
        count if count == asked => Ok(answers),
        count => Err(unavailable(format!("the store gave {count} answers to {asked} requests"))),
    }
}

fn unavailable(message: impl Into<String>) -> StoreError {
    StoreError::new(StoreErrorKind::Unavailable, message.into())
}

fn runtime_gone() -> StoreError {
    unavailable("the async runtime is shutting down")
}
