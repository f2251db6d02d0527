//! The contract. Each call runs in a task of its own, and so takes a copy of its arguments.

use std::ops::Range;
use std::time::Duration;

use machine_runtime::store::{
    Abilities, Cell, Count, Cursor, Due, Enqueued, Expired, Filter, InstanceKey, Lag, Letter, Listed, Loaded, Mail,
    Order, Outbox, Page, Purge, Read, Receipt, Routed, Settle, Stamp, Store, StoreError, StoredDefinition, Swept, Tag,
    Traffic, Verdict, Write, async_trait,
};

use crate::commit::Enqueue;
use crate::error::Failure;
use crate::extras::{Consumer, EnqueueBy, ExpireMail, PurgeWith, SettleChanges, Swap, Sweep};
use crate::transaction::blames_one_change;
use crate::upkeep::{Chore, Renew};
use crate::{ABILITIES, MongodbStore, setup};

#[async_trait]
impl Store for MongodbStore {
    fn abilities(&self) -> Abilities {
        ABILITIES
    }

    async fn load(&self, reads: &[Read]) -> Result<Vec<Loaded>, StoreError> {
        let reads = reads.to_vec();
        self.ask(async move |server| server.load(&reads).await).await
    }

    async fn commit(&self, writes: &[Write]) -> Result<Vec<Verdict>, StoreError> {
        let answers = self.change_each(writes.to_vec()).await;
        let may_work_later = |answer: &Result<_, _>| match answer {
            Err(Failure::Transient(error) | Failure::Certain(error)) => !blames_one_change(error),
            _ => false,
        };
        if let [Err(failure), ..] = &answers[..]
            && answers.iter().all(may_work_later)
        {
            return Err(failure.clone().into());
        }
        let verdict = |answer| match answer {
            Ok(verdict) => verdict,
            Err(Failure::Certain(error)) if blames_one_change(&error) => Verdict::Rejected(error),
            Err(failure) => Verdict::Unknown(failure.into()),
        };
        Ok(answers.into_iter().map(verdict).collect())
    }

    async fn renew(&self, leases: &[(InstanceKey, u64)], lifetime: Duration) -> Result<Vec<bool>, StoreError> {
        let renewal = |(instance, lease)| Renew { instance, lease, lifetime };
        let renewals: Vec<_> = leases.iter().cloned().map(renewal).collect();
        self.ask(async move |server| server.renew(&renewals).await).await
    }

    async fn due(&self, machine: &str, versions: &[u32], limit: usize) -> Result<Due, StoreError> {
        let (machine, versions) = (machine.to_owned(), versions.to_vec());
        self.ask(async move |server| server.due(&machine, &versions, limit).await).await
    }

    async fn enqueue(&self, letter: &Letter, capacity: u32) -> Result<Enqueued, StoreError> {
        self.change(Enqueue { letter: letter.clone(), capacity }).await
    }

    async fn enqueue_all(&self, letters: &[(Letter, u32)]) -> Vec<Result<Enqueued, StoreError>> {
        let changes = letters.iter().cloned().map(|(letter, capacity)| Enqueue { letter, capacity }).collect();
        self.change_each(changes).await.into_iter().map(|answer| Ok(answer?)).collect()
    }

    async fn inbox(&self, instance: &InstanceKey, limit: usize) -> Result<Vec<Mail>, StoreError> {
        let instance = instance.clone();
        self.ask(async move |server| server.inbox(&instance, limit).await).await
    }

    async fn list(
        &self,
        machine: &str,
        filter: &Filter,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Listed>, StoreError> {
        let (machine, filter, after) = (machine.to_owned(), filter.clone(), after.map(str::to_owned));
        self.ask(async move |server| server.list(&machine, &filter, after.as_deref(), limit).await).await
    }

    async fn journal(
        &self,
        instance: &InstanceKey,
        revisions: Range<u64>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<Page>, StoreError> {
        let instance = instance.clone();
        self.ask(async move |server| server.journal(&instance, revisions, order, limit).await).await
    }

    async fn counts(&self, machine: &str) -> Result<Vec<Count>, StoreError> {
        let machine = machine.to_owned();
        self.ask(async move |server| server.counts(&machine).await).await
    }

    async fn add_traffic(&self, machine: &str, traffic: &[Traffic]) -> Result<(), StoreError> {
        self.change(Chore::AddTraffic { machine: machine.to_owned(), traffic: traffic.to_vec() }).await.map(drop)
    }

    async fn traffic(&self, machine: &str) -> Result<Vec<Traffic>, StoreError> {
        let machine = machine.to_owned();
        self.ask(async move |server| server.traffic(&machine).await).await
    }

    async fn definitions(&self, machine: Option<&str>) -> Result<Vec<StoredDefinition>, StoreError> {
        let machine = machine.map(str::to_owned);
        self.ask(async move |server| server.definitions(machine.as_deref()).await).await
    }

    async fn define(&self, definition: &StoredDefinition) -> Result<bool, StoreError> {
        self.change(Chore::Define(definition.clone())).await
    }

    async fn trim(&self, instance: &InstanceKey, first: Stamp, body: &[u8]) -> Result<bool, StoreError> {
        self.change(Chore::Trim { instance: instance.clone(), first, body: body.to_vec() }).await
    }

    async fn spent_receipts(
        &self,
        instance: &InstanceKey,
        after: &str,
        before: &str,
        limit: usize,
    ) -> Result<Vec<Receipt>, StoreError> {
        let (instance, after, before) = (instance.clone(), after.to_owned(), before.to_owned());
        self.ask(async move |server| server.spent_receipts(&instance, &after, &before, limit).await).await
    }

    async fn forget_receipts(
        &self,
        instance: &InstanceKey,
        incarnation: u64,
        keys: &[String],
    ) -> Result<(), StoreError> {
        self.change(Chore::Forget { instance: instance.clone(), incarnation, keys: keys.to_vec() }).await.map(drop)
    }

    async fn purge(&self, instance: &InstanceKey, expected: Stamp) -> Result<bool, StoreError> {
        self.change(Chore::Purge { instance: instance.clone(), expected }).await
    }

    async fn prepare(&self, needed: Abilities) -> Result<(), StoreError> {
        if needed.without(Abilities::PREPARED) == needed {
            return Ok(());
        }
        let missing = self.1;
        self.ask(async move |server| setup::add_extras(&server, missing).await).await
    }

    async fn purge_with(&self, purge: &Purge) -> Result<bool, StoreError> {
        self.change(PurgeWith(purge.clone())).await
    }

    async fn tag_counts(
        &self,
        machine: &str,
        name: &str,
        value: Option<&str>,
    ) -> Result<Vec<(String, Count)>, StoreError> {
        let (machine, name, value) = (machine.to_owned(), name.to_owned(), value.map(str::to_owned));
        self.ask(async move |server| server.tag_counts(&machine, &name, value.as_deref()).await).await
    }

    async fn enqueue_by(
        &self,
        tag: &Tag,
        letter: &Letter,
        capacity: u32,
        lifetime: Duration,
    ) -> Result<Routed, StoreError> {
        self.change(EnqueueBy { tag: tag.clone(), letter: letter.clone(), capacity, lifetime }).await
    }

    async fn early_mail(&self, machine: &str, limit: usize) -> Result<Vec<(Tag, Mail)>, StoreError> {
        let machine = machine.to_owned();
        self.ask(async move |server| server.early_mail(&machine, limit).await).await
    }

    async fn expire_mail(&self, machine: &str, limit: usize) -> Result<Expired, StoreError> {
        self.change(ExpireMail { machine: machine.to_owned(), limit }).await
    }

    async fn sweep(&self, machine: &str, after: Option<&Cursor>, limit: usize) -> Result<Swept, StoreError> {
        self.change(Sweep { machine: machine.to_owned(), after: after.cloned(), limit }).await
    }

    async fn take_changes(
        &self,
        machine: &str,
        feed: &str,
        token: u64,
        lease: Duration,
        instances: usize,
        each: usize,
    ) -> Result<Vec<Outbox>, StoreError> {
        let consumer = Consumer { machine: machine.to_owned(), feed: feed.to_owned(), token };
        self.ask(async move |server| consumer.take(&server, lease, instances, each).await).await
    }

    async fn settle_changes(
        &self,
        machine: &str,
        feed: &str,
        token: u64,
        settled: &[Settle],
    ) -> Result<Vec<bool>, StoreError> {
        let consumer = Consumer { machine: machine.to_owned(), feed: feed.to_owned(), token };
        let changes =
            settled.iter().cloned().map(|settle| SettleChanges { consumer: consumer.clone(), settle }).collect();
        self.change_each(changes).await.into_iter().map(|answer| Ok(answer?)).collect()
    }

    async fn feed_lag(&self, machine: &str, feed: &str) -> Result<Lag, StoreError> {
        let (machine, feed) = (machine.to_owned(), feed.to_owned());
        self.ask(async move |server| server.feed_lag(&machine, &feed).await).await
    }

    async fn cell(&self, machine: &str, name: &str) -> Result<Cell, StoreError> {
        let (machine, name) = (machine.to_owned(), name.to_owned());
        self.ask(async move |server| server.cell(&machine, &name).await).await
    }

    async fn swap_cell(&self, machine: &str, name: &str, revision: u64, body: &[u8]) -> Result<bool, StoreError> {
        self.change(Swap { machine: machine.to_owned(), name: name.to_owned(), revision, body: body.to_vec() }).await
    }
}
