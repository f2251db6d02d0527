//! The store's operations that take a batch.

use std::sync::Arc;
use std::time::Duration;

use super::batch::Operation;
use super::time_limit::{TimeLimit, unavailable};
use crate::store::{Enqueued, InstanceKey, Letter, Loaded, Read, Store, StoreError, StoreErrorKind, Verdict, Write};

pub(super) struct Loads(pub Arc<dyn Store>, pub TimeLimit);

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

pub(super) struct Commits(pub Arc<dyn Store>, pub TimeLimit);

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
        let changes: usize = write.changes.iter().map(|change| change.body.len()).sum();
        let spawns: usize = write.spawns.iter().map(Self::bytes).sum();
        write.context.as_ref().map_or(0, Vec::len) + write.body.len() + write.page.len() + letters + changes + spawns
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

pub(super) struct Renewals(pub Arc<dyn Store>, pub TimeLimit);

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

pub(super) struct Enqueues(pub Arc<dyn Store>, pub TimeLimit);

impl Operation for Enqueues {
    /// A letter, and the capacity of its inbox.
    type Request = (Letter, u32);
    type Answer = Result<Enqueued, StoreError>;
    const EXCLUSIVE: bool = false;

    fn instance((letter, _): &Self::Request) -> &InstanceKey {
        &letter.instance
    }

    fn bytes((letter, _): &Self::Request) -> usize {
        letter.body.len()
    }

    async fn run(&self, letters: Vec<Self::Request>) -> Vec<Self::Answer> {
        let answers = self.1.bound(self.0.enqueue_all(&letters)).await;
        let answers = answers.and_then(|answers| complete(answers, letters.len()));
        answers.unwrap_or_else(|error| vec![Err(error); letters.len()])
    }
}

fn complete<T>(answers: Vec<T>, asked: usize) -> Result<Vec<T>, StoreError> {
    match answers.len() {
        count if count == asked => Ok(answers),
        count => Err(unavailable(format!("the store gave {count} answers to {asked} requests"))),
    }
}
