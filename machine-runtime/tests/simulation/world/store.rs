//! One engine's unreliable line to the store, which records whatever gets through.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use machine_runtime::store::{
    self, Abilities, Count, Due, Enqueued, Filter, InstanceKey, Listed, Loaded, Mail, Order, Page, Read, Receipt,
    Stamp, Store, StoreError, StoreErrorKind, StoredDefinition, Traffic, Verdict, Write, async_trait,
};
use machine_runtime::{Entry, Json, MemoryStore};
use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::{World, id_of};
use crate::trace::{Commit, Fault, Letter, Node, What, ticket_in};
use crate::trip::Data;

/// Time stands still while any task is busy, so only a count can stop an engine that spins.
const MAX_MESSAGES: u32 = 100_000;

#[derive(Clone)]
pub struct FaultyStore {
    pub world: World,
    pub node: Node,
    pub inner: MemoryStore,
    pub pool: Arc<Semaphore>,
}

enum Lost {
    /// The request certainly did nothing.
    Refused,
    Unanswered,
}

impl From<Lost> for StoreError {
    fn from(lost: Lost) -> Self {
        Self::new(StoreErrorKind::Unavailable, if matches!(lost, Lost::Refused) { "refused" } else { "no answer" })
    }
}

impl FaultyStore {
    /// The way of a request to the store, or of its answer back.
    async fn travel(&self, crash: Fault) {
        self.world.pass(self.node, crash).await;
        let (delay, spins) = {
            let mut state = self.world.state();
            state.messages += 1;
            if state.messages == MAX_MESSAGES {
                state.record(What::Broke("the engines call the store without end".into()));
            }
            let (stalls, latency) = (state.suffers(Fault::Stall, |weather| weather.stall), state.latency);
            let delay = if stalls { state.long_while() } else { Duration::from_millis(state.rng.u64(..=latency)) };
            (delay, state.messages >= MAX_MESSAGES)
        };
        if spins {
            std::future::pending::<()>().await;
        }
        if !delay.is_zero() {
            sleep(delay).await;
        }
    }

    async fn exchange<T: Send, F>(&self, request: impl FnOnce(Self) -> F) -> Result<T, Lost>
    where
        F: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        let (world, request) = (&self.world, request(self.clone()));
        let _connection = self.pool.acquire().await;
        self.travel(Fault::CrashBeforeStore).await;
        if world.suffers(Fault::Refusal, |weather| weather.refusal) {
            return Err(Lost::Refused);
        }
        let is_out = world.state().outage_ends > Instant::now();
        if is_out || world.suffers(Fault::LostRequest, |weather| weather.lost_request) {
            return Err(Lost::Unanswered);
        }
        if world.suffers(Fault::LateWrite, |weather| weather.late_write) {
            let delay = world.long_while();
            world.run_errand(async move {
                sleep(delay).await;
                drop(request.await);
            });
            return Err(Lost::Unanswered);
        }
        let answer = request.await.map_err(|_| Lost::Refused)?;
        self.travel(Fault::CrashAfterStore).await;
        if world.suffers(Fault::LostAnswer, |weather| weather.lost_answer) { Err(Lost::Unanswered) } else { Ok(answer) }
    }

    /// The record is read first and the rest some time later, as the trait allows.
    async fn read(self, reads: Vec<Read>) -> Result<Vec<Loaded>, StoreError> {
        let first = self.inner.load(&reads).await?;
        if !self.world.state().happens(|weather| weather.torn_load) {
            return Ok(first);
        }
        let gap = self.world.long_while() / 10;
        sleep(gap).await;
        self.world.record(What::Injected(Fault::TornLoad));
        let mut second = self.inner.load(&reads).await?;
        for (second, first) in second.iter_mut().zip(first) {
            (second.record, second.now) = (first.record, first.now);
        }
        Ok(second)
    }

    async fn apply(self, writes: Vec<Write>) -> Result<Vec<Verdict>, StoreError> {
        let mut verdicts = Vec::new();
        for write in writes {
            let ctx = write.context.as_ref().map(|json| serde_json::from_slice::<Data>(json).expect("a context"));
            if ctx.as_ref().is_some_and(|ctx| ctx.junk.is_some()) {
                verdicts.push(Verdict::Rejected(StoreError::new(StoreErrorKind::Rejected, "it holds junk")));
                continue;
            }
            verdicts.extend(self.inner.commit(std::slice::from_ref(&write)).await?);
            if matches!(verdicts.last(), Some(Verdict::Applied(_))) {
                self.record(write, ctx);
            }
        }
        Ok(verdicts)
    }

    fn record(&self, write: Write, ctx: Option<Data>) {
        #[derive(Deserialize)]
        struct PageBody {
            entries: Vec<Entry>,
        }
        #[derive(Deserialize)]
        struct RecordBody {
            unreadable: Option<u32>,
        }
        let RecordBody { unreadable } = serde_json::from_slice(&write.body).expect("a record");
        let is_marked = unreadable.is_some();
        let PageBody { entries } = serde_json::from_slice(&write.page).expect("a journal page");
        let (id, letters) = (id_of(&write.instance), write.letters.iter().map(open).collect::<Vec<_>>());
        let Write { stamp, listing, lease, wake, takes_mail, consume, defer, .. } = write;
        let mut state = self.world.state();
        state.records[id] = Some((stamp, listing.clone()));
        let delivered: Vec<_> = letters.iter().filter(|letter| state.records[letter.to].is_some()).cloned().collect();
        let commit = Commit {
            node: self.node,
            is_marked,
            id,
            stamp,
            listing,
            lease,
            wake,
            takes_mail,
            consume,
            defer,
            letters,
            ctx,
            entries,
        };
        state.record(What::Committed(commit));
        for letter in delivered {
            state.record(What::Enqueued(letter));
        }
    }
}

fn open(letter: &store::Letter) -> Letter {
    #[derive(Deserialize)]
    struct Body {
        name: String,
        event: Json,
        actor: Option<String>,
    }
    let Body { name, event, actor } = serde_json::from_slice(&letter.body).expect("a letter");
    let (ticket, call) = (ticket_in(&event).expect("a ticket"), actor.and_then(|actor| actor.parse().ok()));
    Letter { to: id_of(&letter.instance), key: letter.key.clone(), event: name, ticket, call }
}

#[async_trait]
impl Store for FaultyStore {
    fn abilities(&self) -> Abilities {
        self.inner.abilities().without(Abilities::PREPARED)
    }

    async fn load(&self, reads: &[Read]) -> Result<Vec<Loaded>, StoreError> {
        Ok(self.exchange(|this| this.read(reads.to_vec())).await?)
    }

    async fn commit(&self, writes: &[Write]) -> Result<Vec<Verdict>, StoreError> {
        let _on_its_way = self.world.state().commits.clone();
        let births = writes.iter().filter(|write| write.expected().is_none()).map(|write| write.stamp.incarnation);
        let first_tries: Vec<_> =
            births.filter(|&birth| self.world.state().unacknowledged_births.insert(birth)).collect();
        match self.exchange(|this| this.apply(writes.to_vec())).await {
            Ok(verdicts) => {
                self.world.state().unacknowledged_births.retain(|birth| !first_tries.contains(birth));
                Ok(verdicts)
            }
            Err(Lost::Unanswered) => Ok(vec![Verdict::Unknown(Lost::Unanswered.into()); writes.len()]),
            Err(Lost::Refused) => Err(Lost::Refused.into()),
        }
    }

    async fn renew(&self, leases: &[(InstanceKey, u64)], lifetime: Duration) -> Result<Vec<bool>, StoreError> {
        let leases = leases.to_vec();
        let renew = |this: Self| async move {
            let renewed = this.inner.renew(&leases, lifetime).await?;
            for (&(_, lease), _) in leases.iter().zip(&renewed).filter(|(_, renewed)| **renewed) {
                this.world.record(What::Renewed { lease });
            }
            Ok(renewed)
        };
        Ok(self.exchange(renew).await?)
    }

    async fn due(&self, machine: &str, versions: &[u32], limit: usize) -> Result<Due, StoreError> {
        let (machine, versions) = (machine.to_owned(), versions.to_vec());
        Ok(self.exchange(|this| async move { this.inner.due(&machine, &versions, limit).await }).await?)
    }

    async fn enqueue(&self, letter: &store::Letter, capacity: u32) -> Result<Enqueued, StoreError> {
        self.enqueue_all(&[(letter.clone(), capacity)]).await.remove(0)
    }

    async fn enqueue_all(&self, letters: &[(store::Letter, u32)]) -> Vec<Result<Enqueued, StoreError>> {
        let batch = letters.to_vec();
        let enqueue = |this: Self| async move {
            let mut answers = Vec::new();
            for (letter, capacity) in &batch {
                answers.push(this.inner.enqueue(letter, *capacity).await);
                if matches!(answers.last(), Some(Ok(Enqueued::Added))) {
                    this.world.record(What::Enqueued(open(letter)));
                }
            }
            Ok(answers)
        };
        self.exchange(enqueue).await.unwrap_or_else(|lost| vec![Err(lost.into()); letters.len()])
    }

    async fn spent_receipts(
        &self,
        instance: &InstanceKey,
        after: &str,
        before: &str,
        limit: usize,
    ) -> Result<Vec<Receipt>, StoreError> {
        self.inner.spent_receipts(instance, after, before, limit).await
    }

    async fn forget_receipts(
        &self,
        instance: &InstanceKey,
        incarnation: u64,
        keys: &[String],
    ) -> Result<(), StoreError> {
        self.inner.forget_receipts(instance, incarnation, keys).await
    }

    async fn journal(
        &self,
        instance: &InstanceKey,
        revisions: Range<u64>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<Page>, StoreError> {
        let instance = instance.clone();
        Ok(self.exchange(|this| async move { this.inner.journal(&instance, revisions, order, limit).await }).await?)
    }

    async fn trim(&self, instance: &InstanceKey, first: Stamp, body: &[u8]) -> Result<bool, StoreError> {
        let (instance, body) = (instance.clone(), body.to_vec());
        let trim = |this: Self| async move {
            let trimmed = this.inner.trim(&instance, first, &body).await?;
            if trimmed {
                this.world.record(What::Trimmed { id: id_of(&instance), first: first.revision });
            }
            Ok(trimmed)
        };
        Ok(self.exchange(trim).await?)
    }

    async fn purge(&self, instance: &InstanceKey, expected: Stamp) -> Result<bool, StoreError> {
        // A purge leaves no trace, so no engine can keep a creation that is still on its way from landing again.
        if self.world.state().unacknowledged_births.contains(&expected.incarnation) {
            return Err(Lost::Refused.into());
        }
        let instance = instance.clone();
        let purge = |this: Self| async move {
            let purged = this.inner.purge(&instance, expected).await?;
            if purged {
                this.world.state().records[id_of(&instance)] = None;
                this.world.record(What::Purged(id_of(&instance)));
            }
            Ok(purged)
        };
        Ok(self.exchange(purge).await?)
    }

    async fn inbox(&self, instance: &InstanceKey, limit: usize) -> Result<Vec<Mail>, StoreError> {
        self.inner.inbox(instance, limit).await
    }

    async fn list(
        &self,
        machine: &str,
        filter: &Filter,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Listed>, StoreError> {
        self.inner.list(machine, filter, after, limit).await
    }

    async fn counts(&self, machine: &str) -> Result<Vec<Count>, StoreError> {
        self.inner.counts(machine).await
    }

    async fn add_traffic(&self, machine: &str, traffic: &[Traffic]) -> Result<(), StoreError> {
        self.inner.add_traffic(machine, traffic).await
    }

    async fn traffic(&self, machine: &str) -> Result<Vec<Traffic>, StoreError> {
        self.inner.traffic(machine).await
    }

    async fn definitions(&self, machine: Option<&str>) -> Result<Vec<StoredDefinition>, StoreError> {
        self.inner.definitions(machine).await
    }

    async fn define(&self, definition: &StoredDefinition) -> Result<bool, StoreError> {
        self.inner.define(definition).await
    }
}
