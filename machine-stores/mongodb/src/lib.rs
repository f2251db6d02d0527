//! The MongoDB store of machine.
//!
//! ```no_run
//! # async fn open() -> Result<(), machine_runtime::store::StoreError> {
//! let store = machine_mongodb::MongodbStore::connect("mongodb://localhost/shop?replicaSet=rs0").await?;
//! # Ok(()) }
//! ```

mod commit;
mod document;
mod error;
mod read;
mod server;
mod setup;
mod transaction;
mod upkeep;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use machine_runtime::store::{
    Abilities, Count, Due, Enqueued, Filter, InstanceKey, Letter, Listed, Loaded, Mail, Order, Page, Read, Receipt,
    Stamp, Store, StoreError, StoreErrorKind, StoredDefinition, Traffic, Verdict, Write, async_trait,
};
/// The driver, for the types of [`MongodbStore::from_database`].
pub use mongodb;
use mongodb::Database;

use commit::Enqueue;
use error::{Failure, error};
use server::Server;
use setup::Missing;
use transaction::{Change, blames_one_change, transact};
use upkeep::{Chore, Renew};

const ABILITIES: Abilities = Abilities::DEFERRED_MAIL.and(Abilities::FORGET_RECEIPTS);
const DEFAULT_PREFIX: &str = "machine_";
/// The driver would wait for ever on a server that has stopped answering.
const TIMEOUT: Duration = Duration::from_secs(60);

/// A store in a MongoDB replica set or sharded cluster. Clones share their connections.
#[derive(Clone)]
pub struct MongodbStore(Arc<Server>);

impl MongodbStore {
    /// Connects to the database that the URL names, and creates the collections `machine_*` if they are missing.
    ///
    /// # Errors
    ///
    /// A standalone server, collections of these names that another program wrote, and data in a newer format are
    /// refused and left untouched. No error holds the password.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        Self::connect_prefixed(url, DEFAULT_PREFIX).await
    }

    /// As [`connect`](Self::connect), with collection names that start with `prefix`: up to 40 of `a-z`, `0-9` and `_`.
    pub async fn connect_prefixed(url: &str, prefix: &str) -> Result<Self, StoreError> {
        Self::open(database(url).await?, prefix, Missing::Create).await
    }

    /// As [`connect_prefixed`](Self::connect_prefixed), but missing collections are an error and nothing is created.
    /// The default prefix is `machine_`.
    pub async fn connect_existing(url: &str, prefix: &str) -> Result<Self, StoreError> {
        Self::open(database(url).await?, prefix, Missing::Refuse).await
    }

    /// As [`connect`](Self::connect), on your own client. Its read preference and concerns are not used.
    pub async fn from_database(database: Database) -> Result<Self, StoreError> {
        Self::from_database_prefixed(database, DEFAULT_PREFIX).await
    }

    /// As [`connect_prefixed`](Self::connect_prefixed), on your own client.
    pub async fn from_database_prefixed(database: Database, prefix: &str) -> Result<Self, StoreError> {
        Self::open(database, prefix, Missing::Create).await
    }

    async fn open(database: Database, prefix: &str, missing: Missing) -> Result<Self, StoreError> {
        let prefix = prefix.to_owned();
        Ok(Self(Arc::new(detached(async move { setup::prepare(&database, &prefix, missing).await }).await?)))
    }

    async fn ask<T: Send + 'static, F: Future<Output = Result<T, Failure>> + Send + 'static>(
        &self,
        question: impl FnOnce(Arc<Server>) -> F,
    ) -> Result<T, StoreError> {
        Ok(detached(question(self.0.clone())).await?)
    }

    async fn change_each<C: Change>(&self, changes: Vec<C>) -> Vec<Result<C::Answer, Failure>> {
        let (server, count) = (self.0.clone(), changes.len());
        let answers = detached(async move { Ok(transact(&server, &changes).await) }).await;
        answers.unwrap_or_else(|failure| (0..count).map(|_| Err(failure.clone())).collect())
    }

    async fn change<C: Change>(&self, change: C) -> Result<C::Answer, StoreError> {
        Ok(self.change_each(vec![change]).await.remove(0)?)
    }
}

async fn database(url: &str) -> Result<Database, Failure> {
    let url = url.trim().to_owned();
    detached(async move { setup::database(&url).await }).await
}

/// The driver's futures must run to their end, so they run in a task that outlives a caller who gives up.
async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    let cause = match tokio::time::timeout(TIMEOUT, tokio::spawn(work)).await {
        Ok(Ok(answer)) => return answer,
        Ok(Err(stopped)) => stopped.to_string(),
        Err(_) => format!("the server gave no answer in {TIMEOUT:?}"),
    };
    Err(Failure::Uncertain(error(StoreErrorKind::Unavailable, cause)))
}

impl fmt::Debug for MongodbStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MongodbStore").field(&self.0.instances.namespace().to_string()).finish()
    }
}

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
        let renewals = leases.iter().cloned().map(|(instance, lease)| Renew { instance, lease, lifetime }).collect();
        self.change_each(renewals).await.into_iter().map(|answer| Ok(answer?)).collect()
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
}
