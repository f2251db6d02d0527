//! The collections, and the sessions that every call runs in.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::TryStreamExt;
use machine_runtime::store::{InstanceKey, Timestamp};
use mongodb::bson::{self, Document, doc};
use mongodb::options::{
    Acknowledgment, DatabaseOptions, FindOptions, Hint, ReadConcern, ReadPreference, SelectionCriteria, WriteConcern,
};
use mongodb::{ClientSession, ClusterTime, Collection, Database};
use tokio::sync::Semaphore;

use crate::document::{Fields, key_id, long, record_id};
use crate::error::Failure;
use crate::extras::Collections;

/// More documents than a reply usually holds, so that it needs no second round trip.
const BATCH_SIZE: u32 = 10_000;

/// Transactions that meet abort one another, so beyond a few at once, more of them get less done.
const TRANSACTIONS_AT_ONCE: usize = 4;

pub(crate) const PRIMARY: SelectionCriteria = SelectionCriteria::ReadPreference(ReadPreference::Primary);

pub(crate) fn durable() -> WriteConcern {
    WriteConcern::builder().w(Acknowledgment::Majority).journal(true).build()
}

pub(crate) struct Server {
    pub(crate) database: Database,
    /// Records, journal pages, receipts and letters: one collection, because only so do they share a shard.
    pub(crate) instances: Collection<Document>,
    pub(crate) definitions: Collection<Document>,
    pub(crate) traffic: Collection<Document>,
    pub(crate) format: Collection<Document>,
    pub(crate) extras: Collections,
    /// Held for one attempt at a transaction, and not between attempts, so that a locked document holds up no other.
    pub(crate) turns: Semaphore,
    /// The newest point of the server's history that a call has seen.
    seen: Mutex<Option<(bson::Timestamp, ClusterTime)>>,
}

/// An instance's record if there is no key, and else that key's receipt.
pub(crate) type Address = (InstanceKey, Option<String>);

impl Server {
    /// Takes only the client and the name from `database`: its read and write settings may be unsafe.
    pub(crate) fn new(database: &Database, prefix: &str) -> Self {
        let safe = DatabaseOptions::builder()
            .selection_criteria(PRIMARY)
            .read_concern(ReadConcern::majority())
            .write_concern(durable());
        let database = database.client().database_with_options(database.name(), safe.build());
        let [instances, definitions, traffic, format] = ["instances", "definitions", "traffic", "format"]
            .map(|name| database.collection(&format!("{prefix}{name}")));
        let extras = Collections::new(&database, prefix);
        let turns = Semaphore::new(TRANSACTIONS_AT_ONCE);
        Self { database, instances, definitions, traffic, format, extras, turns, seen: Mutex::default() }
    }

    pub(crate) async fn hello(&self) -> Result<Fields, Failure> {
        Ok(Fields(self.database.run_command(doc! { "hello": 1 }).selection_criteria(PRIMARY).await?))
    }

    /// The server's clock. Unlike `$$NOW`, this has an answer when no document matches.
    pub(crate) async fn now(&self) -> Result<Timestamp, Failure> {
        Ok(self.hello().await?.take("localTime")?)
    }

    /// A session that sees all that earlier ones saw or wrote, even from a new primary or another shard.
    pub(crate) async fn driver_session(&self) -> Result<ClientSession, Failure> {
        let mut driver = self.database.client().start_session().causal_consistency(true).await?;
        if let Some((operation, cluster)) = &*self.seen() {
            driver.advance_operation_time(*operation);
            driver.advance_cluster_time(cluster);
        }
        Ok(driver)
    }

    pub(crate) async fn session(&self) -> Result<Session<'_>, Failure> {
        Ok(Session { server: self, driver: DriverSession::Own(Box::new(self.driver_session().await?)) })
    }

    /// An aggregation that starts from the named index, in a session of its own.
    pub(crate) async fn aggregate(
        &self,
        collection: &Collection<Document>,
        stages: Vec<Document>,
        index: &str,
    ) -> Result<Vec<Fields>, Failure> {
        let mut session = self.driver_session().await?;
        let mut cursor = collection.aggregate(stages).hint(Hint::Name(index.into())).session(&mut session).await?;
        Ok(cursor.stream(&mut session).map_ok(Fields).try_collect().await?)
    }

    /// A query in a session of its own.
    pub(crate) async fn find(&self, collection: &Collection<Document>, query: Query) -> Result<Vec<Fields>, Failure> {
        let mut session = self.session().await?;
        let found = session.find(collection, query).await?;
        session.publish();
        Ok(found)
    }

    fn seen(&self) -> MutexGuard<'_, Option<(bson::Timestamp, ClusterTime)>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Session<'a> {
    pub(crate) server: &'a Server,
    pub(crate) driver: DriverSession<'a>,
}

/// The store's own, or that of an action or a user.
pub(crate) enum DriverSession<'a> {
    Own(Box<ClientSession>),
    Borrowed(&'a mut ClientSession),
}

impl Deref for DriverSession<'_> {
    type Target = ClientSession;

    fn deref(&self) -> &ClientSession {
        match self {
            Self::Own(session) => session,
            Self::Borrowed(session) => session,
        }
    }
}

impl DerefMut for DriverSession<'_> {
    fn deref_mut(&mut self) -> &mut ClientSession {
        match self {
            Self::Own(session) => session,
            Self::Borrowed(session) => session,
        }
    }
}

impl<'a> Session<'a> {
    pub(crate) fn borrowed(server: &'a Server, driver: &'a mut ClientSession) -> Self {
        Self { server, driver: DriverSession::Borrowed(driver) }
    }

    /// Makes later sessions wait for what this one has seen, which must be on a majority of the servers.
    pub(crate) fn publish(&self) {
        let mut seen = self.server.seen();
        if self.driver.operation_time() > seen.as_ref().map(|(operation, _)| *operation) {
            *seen = self.driver.operation_time().zip(self.driver.cluster_time().cloned());
        }
    }

    pub(crate) async fn find(
        &mut self,
        collection: &Collection<Document>,
        query: Query,
    ) -> Result<Vec<Fields>, Failure> {
        // To the server, a limit of zero is none.
        if query.options.limit == Some(0) {
            return Ok(Vec::new());
        }
        let mut cursor = collection.find(query.filter).with_options(query.options).session(&mut *self.driver).await?;
        Ok(cursor.stream(&mut self.driver).map_ok(Fields).try_collect().await?)
    }

    /// Reads records and receipts in one round trip, each record before its receipts, without the fields `omit`.
    pub(crate) async fn fetch(
        &mut self,
        addresses: &BTreeSet<Address>,
        omit: &[&str],
    ) -> Result<BTreeMap<Address, Fields>, Failure> {
        let id =
            |(instance, key): &Address| key.as_ref().map_or_else(|| record_id(instance), |key| key_id(instance, key));
        let ids: Vec<_> = addresses.iter().map(id).collect();
        let shard_keys: Vec<_> = addresses.iter().map(|(instance, _)| &*instance.id).collect();
        let query = Query::by_id(doc! { "_id": { "$in": ids }, "_id.id": { "$in": shard_keys } }).omit(omit);
        let found = self.find(&self.server.instances, query).await?;
        found.into_iter().map(|fields| Ok(((fields.instance()?, fields.id("key")?), fields))).collect()
    }
}

/// A filter, the index that answers it, and the order. The index is named because the planner may guess wrong.
pub(crate) struct Query {
    filter: Document,
    options: FindOptions,
}

impl Query {
    pub(crate) fn new(filter: Document, index: &str, order: Document) -> Self {
        let options = FindOptions::builder().hint(Hint::Name(index.into())).sort(order).batch_size(BATCH_SIZE).build();
        Self { filter, options }
    }

    pub(crate) fn by_id(filter: Document) -> Self {
        Self::new(filter, "_id_", doc! { "_id": 1 })
    }

    pub(crate) fn limit(mut self, limit: usize) -> Self {
        // A router adds to the limit, and fails if that overflows.
        self.options.limit = Some(long(limit).min(i32::MAX.into()));
        self
    }

    pub(crate) fn omit(mut self, fields: &[&str]) -> Self {
        self.options.projection = Some(fields.iter().map(|field| ((*field).to_owned(), 0.into())).collect());
        self
    }
}
