//! An unreliable line to the store, and transactions that go over it.

use std::error::Error;
use std::ops::Range;
use std::time::Duration;

use machine_runtime::store::transaction::{Lent, OpenTransaction};
use machine_runtime::store::*;
use machine_runtime::{ActionError, Machine, Step};
use tokio::time::sleep;

use super::world::World;

pub struct Line(pub World);

fn no_answer() -> StoreError {
    StoreError::new(StoreErrorKind::Unavailable, "no answer")
}

impl World {
    async fn travel(&self) {
        let time = self.up_to(if self.happens(|weather| weather.stall) { 1500 } else { 4 });
        if !time.is_zero() {
            sleep(time).await;
        }
    }

    async fn exchange<T>(&self, request: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
        self.travel().await;
        if self.happens(|weather| weather.lost_request) {
            return Err(no_answer());
        }
        let answer = request.await;
        self.travel().await;
        if self.happens(|weather| weather.lost_answer) { Err(no_answer()) } else { answer }
    }

    /// Commits the writes, and adds `rows` to the ledger if they are applied. They may land after their sender has
    /// given up.
    async fn commit(&self, writes: Vec<Write>, rows: Vec<(String, &'static str)>) -> Vec<Verdict> {
        let (world, unknown) = (self.clone(), vec![Verdict::Unknown(no_answer()); writes.len()]);
        let apply = async move {
            let verdicts = world.store.commit(&writes).await?;
            if matches!(verdicts[..], [Verdict::Applied(_)]) {
                world.state().seen.ledger.extend(rows);
            }
            Ok(verdicts)
        };
        if self.happens(|weather| weather.late_write) {
            let delay = self.up_to(self.pick(&[5, 1500]));
            tokio::spawn(async move {
                sleep(delay).await;
                apply.await
            });
            return unknown;
        }
        self.exchange(apply).await.unwrap_or(unknown)
    }

    pub async fn transaction<M: Machine>(&self, step: &mut Step<M>) -> Result<Lent<Transaction>, ActionError> {
        let ticket = step.ticket().await?;
        let reads: Vec<_> = ticket.record.iter().map(|(instance, _)| Read::new(instance.clone(), None)).collect();
        let loaded = self.exchange(self.store.load(&reads)).await;
        let stamp = loaded.map(|mut loaded| loaded.pop()?.record.map(|record| record.stamp));
        Ok(ticket.lend(stamp.map(|stamp| (Transaction { world: self.clone(), rows: Vec::new() }, stamp)))?)
    }
}

pub struct Transaction {
    world: World,
    pub rows: Vec<(String, &'static str)>,
}

#[async_trait]
impl OpenTransaction for Transaction {
    fn is_conflict(&self, _: &(dyn Error + 'static)) -> bool {
        false
    }

    async fn commit(self: Box<Self>, write: Option<&Write>) -> Result<Verdict, StoreError> {
        let Self { world, rows } = *self;
        if world.happens(|weather| weather.conflict) {
            world.reach("a transaction that conflicted");
            return Err(StoreError::new(StoreErrorKind::Unavailable, "deadlock"));
        }
        let verdict = world.commit(write.into_iter().cloned().collect(), rows).await.remove(0);
        if matches!(verdict, Verdict::Unknown(_)) {
            world.reach("a COMMIT with no answer");
        }
        Ok(verdict)
    }

    async fn rollback(self: Box<Self>) {}
}

macro_rules! line {
    ($($method:ident($($name:ident: $type:ty),*) -> $output:ty;)*) => {
        #[async_trait]
        impl Store for Line {
            fn abilities(&self) -> Abilities {
                self.0.store.abilities()
            }

            async fn commit(&self, writes: &[Write]) -> Result<Vec<Verdict>, StoreError> {
                Ok(self.0.commit(writes.to_vec(), Vec::new()).await)
            }

            $(async fn $method(&self, $($name: $type),*) -> Result<$output, StoreError> {
                self.0.exchange(self.0.store.$method($($name),*)).await
            })*
        }
    };
}

line! {
    cell(machine: &str, name: &str) -> Cell;
    swap_cell(machine: &str, name: &str, read: u64, body: &[u8]) -> bool;
    take_changes(machine: &str, feed: &str, token: u64, lease: Duration, ids: usize, each: usize) -> Vec<Outbox>;
    settle_changes(machine: &str, feed: &str, token: u64, done: &[Settle]) -> Vec<bool>;
    enqueue_by(value: &Tag, letter: &Letter, room: u32, lifetime: Duration) -> Routed;
    early_mail(machine: &str, most: usize) -> Vec<(Tag, Mail)>;
    expire_mail(machine: &str, most: usize) -> Expired;
    load(all: &[Read]) -> Vec<Loaded>;
    renew(all: &[(InstanceKey, u64)], time: Duration) -> Vec<bool>;
    due(machine: &str, versions: &[u32], most: usize) -> Due;
    enqueue(letter: &Letter, room: u32) -> Enqueued;
    inbox(of: &InstanceKey, most: usize) -> Vec<Mail>;
    list(machine: &str, filter: &Filter, after: Option<&str>, most: usize) -> Vec<Listed>;
    journal(of: &InstanceKey, steps: Range<u64>, order: Order, most: usize) -> Vec<Page>;
    counts(machine: &str) -> Vec<Count>;
    add_traffic(machine: &str, all: &[Traffic]) -> ();
    traffic(machine: &str) -> Vec<Traffic>;
    definitions(machine: Option<&str>) -> Vec<StoredDefinition>;
    define(new: &StoredDefinition) -> bool;
    trim(of: &InstanceKey, first: Stamp, page: &[u8]) -> bool;
    purge(of: &InstanceKey, last: Stamp) -> bool;
}
