//! The changes other than writes and letters.

use std::time::Duration;

use futures_util::future::join;
use machine_runtime::store::{InstanceKey, Stamp, StoredDefinition, Traffic};
use mongodb::bson::{Document, doc};
use mongodb::options::Hint;

use crate::document::{Fields, between, binary, date, end_id, key_id, long, page_id, record_id};
use crate::error::Failure;
use crate::server::{Query, Server, Session};
use crate::transaction::{Change, Edits, transact};

/// The fields of a record that can be large.
pub(crate) const BULK: &[&str] = &["context", "body"];

pub(crate) struct Renew {
    pub(crate) instance: InstanceKey,
    pub(crate) lease: u64,
    pub(crate) lifetime: Duration,
}

impl Change for Renew {
    type Answer = bool;

    const IS_URGENT: bool = true;
    const IS_PATIENT: bool = false;

    async fn run(renewals: &[Self], session: &mut Session<'_>) -> Result<Vec<bool>, Failure> {
        let addresses = renewals.iter().map(|renewal| (renewal.instance.clone(), None)).collect();
        let (now, records) = join(session.server.now(), session.fetch(&addresses, BULK)).await;
        let (records, now) = (records?, now?);
        let (mut answers, mut edits) = (Vec::new(), Edits::default());
        for Self { instance, lease, lifetime } in renewals {
            let record = records.get(&(instance.clone(), None));
            let held = record.map(|record| record.peek("lease")).transpose()?.flatten() == Some(*lease);
            if held {
                edits.update(record_id(instance), doc! { "$set": { "wake_at": date(now.after(*lifetime)) } });
            }
            answers.push(held);
        }
        edits.send(&session.server.instances, session).await?;
        Ok(answers)
    }
}

impl Server {
    /// A lease on a record that another transaction holds is not renewed, but is still its holder's until it runs out.
    pub(crate) async fn renew(&self, renewals: &[Renew]) -> Result<Vec<bool>, Failure> {
        let mut answers = Vec::new();
        for (renewal, answer) in renewals.iter().zip(transact(self, renewals).await) {
            answers.push(match answer {
                Err(Failure::Transient(_)) if self.is_live(renewal).await? => true,
                answer => answer?,
            });
        }
        Ok(answers)
    }

    async fn is_live(&self, Renew { instance, lease, .. }: &Renew) -> Result<bool, Failure> {
        let now = date(self.now().await?);
        let live = doc! { "_id": record_id(instance), "lease": long(*lease), "wake_at": { "$gt": now } };
        Ok(!self.find(&self.instances, Query::by_id(live).omit(BULK)).await?.is_empty())
    }
}

/// The changes that come one at a time. Each says whether it was made.
pub(crate) enum Chore {
    Trim { instance: InstanceKey, first: Stamp, body: Vec<u8> },
    Forget { instance: InstanceKey, incarnation: u64, keys: Vec<String> },
    Purge { instance: InstanceKey, expected: Stamp },
    Define(StoredDefinition),
    AddTraffic { machine: String, traffic: Vec<Traffic> },
}

impl Change for Chore {
    type Answer = bool;

    async fn run(chores: &[Self], session: &mut Session<'_>) -> Result<Vec<bool>, Failure> {
        let mut answers = Vec::new();
        for chore in chores {
            answers.push(match chore {
                Self::Trim { instance, first, body } => trim(session, instance, *first, body).await?,
                Self::Forget { instance, incarnation, keys } => forget(session, instance, *incarnation, keys).await?,
                Self::Purge { instance, expected } => purge(session, instance, *expected).await?,
                Self::Define(definition) => define(session, definition).await?,
                Self::AddTraffic { machine, traffic } => add_traffic(session, machine, traffic).await?,
            });
        }
        Ok(answers)
    }
}

async fn trim(session: &mut Session<'_>, instance: &InstanceKey, first: Stamp, body: &[u8]) -> Result<bool, Failure> {
    let instances = &session.server.instances;
    let page = page_id(instance, first.revision);
    if stamp(session, instance).await?.is_none_or(|stamp| stamp.incarnation != first.incarnation)
        || session.find(instances, Query::by_id(doc! { "_id": &page }).omit(&["page"])).await?.is_empty()
    {
        return Ok(false);
    }
    let mut edits = Edits::default();
    edits.update(page.clone(), doc! { "$set": { "page": binary(body.to_vec()) } });
    edits.send(instances, session).await?;
    delete(session, between(instance, page_id(instance, 0), page)).await?;
    Ok(true)
}

async fn forget(
    session: &mut Session<'_>,
    instance: &InstanceKey,
    incarnation: u64,
    keys: &[String],
) -> Result<bool, Failure> {
    let matches = stamp(session, instance).await?.is_some_and(|stamp| stamp.incarnation == incarnation);
    if matches {
        let ids: Vec<_> = keys.iter().map(|key| key_id(instance, key)).collect();
        delete(session, doc! { "_id": { "$in": ids }, "_id.id": &*instance.id, "place": { "$exists": false } }).await?;
    }
    Ok(matches)
}

pub(crate) async fn purge(session: &mut Session<'_>, instance: &InstanceKey, expected: Stamp) -> Result<bool, Failure> {
    let matches = stamp(session, instance).await? == Some(expected);
    if matches {
        delete(session, between(instance, record_id(instance), end_id(instance))).await?;
    }
    Ok(matches)
}

async fn define(session: &mut Session<'_>, definition: &StoredDefinition) -> Result<bool, Failure> {
    let definitions = &session.server.definitions;
    let id = doc! { "machine": &definition.machine, "version": long(definition.version) };
    let stored = session.find(definitions, Query::by_id(doc! { "_id": &id }).omit(BULK)).await?;
    let revision: Option<u64> = stored.first().map(|stored| stored.peek("revision")).transpose()?;
    let follows = revision.unwrap_or(0) + 1 == definition.revision;
    if follows {
        let fields = doc! {
            "revision": long(definition.revision),
            "status": definition.status.as_str(),
            "body": binary(definition.body.clone()),
        };
        let mut edits = Edits::default();
        edits.upsert(id, doc! { "$set": fields });
        edits.send(definitions, session).await?;
    }
    Ok(follows)
}

async fn add_traffic(session: &mut Session<'_>, machine: &str, traffic: &[Traffic]) -> Result<bool, Failure> {
    let mut edits = Edits::default();
    for Traffic { version, edge, taken, .. } in traffic {
        let id = doc! { "machine": machine, "version": long(*version), "edge": edge };
        edits.upsert(id, doc! { "$inc": { "taken": long(*taken) } });
    }
    edits.send(&session.server.traffic, session).await?;
    Ok(true)
}

pub(crate) async fn stamp(session: &mut Session<'_>, instance: &InstanceKey) -> Result<Option<Stamp>, Failure> {
    let mut found = session.fetch(&[(instance.clone(), None)].into(), BULK).await?;
    Ok(found.values_mut().next().map(Fields::stamp).transpose()?)
}

async fn delete(session: &mut Session<'_>, range: Document) -> Result<(), Failure> {
    session.server.instances.delete_many(range).hint(Hint::Name("_id_".into())).session(&mut *session.driver).await?;
    Ok(())
}
