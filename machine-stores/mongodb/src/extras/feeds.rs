//! Outboxes. Each has a document for as long as it has changes, which holds its lease and its last place.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use machine_runtime::store::extras::next_place;
use machine_runtime::store::{InstanceKey, Lag, Outbox, Page, Settle, StoredChange, Timestamp};
use mongodb::bson::{Document, doc};

use super::{DUE_AT, below, with};
use crate::document::{binary, date, long};
use crate::error::Failure;
use crate::read::each;
use crate::server::{Query, Server, Session};
use crate::transaction::{Change, Edits, transact};

fn outbox_id(machine: &str, feed: &str, id: &str) -> Document {
    doc! { "machine": machine, "feed": feed, "id": id }
}

pub(super) async fn append(
    session: &mut Session<'_>,
    changes: &[(&InstanceKey, &StoredChange, Timestamp)],
) -> Result<(), Failure> {
    let extras = &session.server.extras;
    let ids = changes.iter().map(|(instance, change, _)| outbox_id(&instance.machine, &change.feed, &instance.id));
    let (ids, mut places) = (ids.collect(), BTreeMap::new());
    for mut found in session.find_each(&extras.outboxes, ids).await? {
        places.insert((found.instance()?, found.id::<String>("feed")?), found.take::<u64>("last")?);
    }
    let (mut outboxes, mut new) = (Edits::default(), Edits::default());
    for &(instance, change, at) in changes {
        let id = outbox_id(&instance.machine, &change.feed, &instance.id);
        let place = places.entry((instance.clone(), change.feed.clone())).or_default();
        *place = next_place(*place, at);
        outboxes.upsert(id.clone(), doc! { "$max": { "last": long(*place) }, "$setOnInsert": { DUE_AT: date(at) } });
        new.insert(with(id, "place", long(*place)), doc! { "at": date(at), "body": binary(change.body.clone()) });
    }
    outboxes.send(&extras.outboxes, session).await?;
    new.send(&extras.changes, session).await
}

/// One consumer of one feed.
#[derive(Clone)]
pub(crate) struct Consumer {
    pub(crate) machine: String,
    pub(crate) feed: String,
    pub(crate) token: u64,
}

impl Consumer {
    fn outbox(&self, id: &str) -> Document {
        outbox_id(&self.machine, &self.feed, id)
    }

    fn keep(&self, until: Timestamp) -> Document {
        doc! { "$set": { "token": long(self.token), DUE_AT: date(until) } }
    }

    /// The changes are read after the leases are committed, so that the transaction is short.
    pub(crate) async fn take(
        &self,
        server: &Server,
        lease: Duration,
        instances: usize,
        most: usize,
    ) -> Result<Vec<Outbox>, Failure> {
        let now = date(server.now().await?);
        let due = doc! { "_id.machine": &self.machine, "_id.feed": &self.feed, DUE_AT: { "$lte": now } };
        let due = server.find(&server.extras.outboxes, Query::new(due, DUE_AT, doc! { DUE_AT: 1 }).limit(instances));
        let leases = each(due.await?, |outbox| Ok(Lease { consumer: self.clone(), id: outbox.id("id")?, lease }))?;
        let mut ids = Vec::new();
        for (lease, answer) in leases.iter().zip(transact(server, &leases).await) {
            match answer {
                Ok(true) => ids.push(&*lease.id),
                // Another consumer has it, or a transaction holds it.
                Ok(false) | Err(Failure::Transient(_)) => {}
                Err(failure) => return Err(failure),
            }
        }
        let mut queries = Vec::new();
        for id in &ids {
            queries.push(server.find(&server.extras.changes, Query::by_id(below(self.outbox(id))).limit(most)));
        }
        let mut outboxes = Vec::new();
        for (id, found) in ids.into_iter().zip(join_all(queries).await) {
            let changes =
                each(found?, |change| Ok(Page::new(change.id("place")?, change.take("at")?, change.take("body")?)));
            outboxes.push(Outbox::new(id, changes?));
        }
        Ok(outboxes)
    }
}

/// The taking of one outbox that was seen to be due. Its answer is whether it still was.
struct Lease {
    consumer: Consumer,
    id: String,
    lease: Duration,
}

impl Change for Lease {
    type Answer = bool;

    const IS_PATIENT: bool = false;

    async fn run(all: &[Self], session: &mut Session<'_>) -> Result<Vec<bool>, Failure> {
        let (outboxes, now) = (&session.server.extras.outboxes, session.server.now().await?);
        let (ids, mut due) = (all.iter().map(|each| each.consumer.outbox(&each.id)).collect(), BTreeSet::new());
        for mut outbox in session.find_each(outboxes, ids).await? {
            if outbox.take::<Timestamp>(DUE_AT)? <= now {
                due.insert(outbox.id::<String>("id")?);
            }
        }
        let mut edits = Edits::default();
        for Self { consumer, id, lease } in all.iter().filter(|each| due.contains(&each.id)) {
            edits.update(consumer.outbox(id), consumer.keep(now.after(*lease)));
        }
        edits.send(outboxes, session).await?;
        Ok(all.iter().map(|each| due.contains(&each.id)).collect())
    }
}

/// The end of one outbox's lease. A batch of them is halved if commits keep getting in its way.
pub(crate) struct SettleChanges {
    pub(crate) consumer: Consumer,
    pub(crate) settle: Settle,
}

impl Change for SettleChanges {
    type Answer = bool;

    async fn run(all: &[Self], session: &mut Session<'_>) -> Result<Vec<bool>, Failure> {
        let (extras, now) = (&session.server.extras, session.server.now().await?);
        let (ids, mut found) =
            (all.iter().map(|each| each.consumer.outbox(&each.settle.id)).collect(), BTreeMap::new());
        for mut outbox in session.find_each(&extras.outboxes, ids).await? {
            found.insert(
                outbox.id::<String>("id")?,
                (outbox.take::<Option<u64>>("token")?, outbox.take::<u64>("last")?),
            );
        }
        let (mut answers, mut outboxes, mut handled) = (Vec::new(), Edits::default(), Edits::default());
        for Self { consumer, settle } in all {
            let held = found.get(&settle.id).filter(|(token, _)| *token == Some(consumer.token));
            answers.push(held.is_some());
            let Some(&(_, last)) = held else { continue };
            let id = consumer.outbox(&settle.id);
            if let Some(place) = settle.through {
                handled.delete(doc! { "_id": { "$gt": &id, "$lte": with(id.clone(), "place", long(place)) } });
            }
            if settle.through >= Some(last) {
                outboxes.delete(doc! { "_id": id });
            } else {
                outboxes.update(id, consumer.keep(now.after(settle.pause)));
            }
        }
        outboxes.send(&extras.outboxes, session).await?;
        handled.send(&extras.changes, session).await?;
        Ok(answers)
    }
}

impl Server {
    pub(crate) async fn feed_lag(&self, machine: &str, feed: &str) -> Result<Lag, Failure> {
        let stages = vec![
            doc! { "$match": below(doc! { "machine": machine, "feed": feed }) },
            doc! { "$group": { "_id": null, "n": { "$sum": 1 }, "oldest": { "$min": "$at" } } },
        ];
        let mut lag = Lag::default();
        if let Some(mut all) = self.aggregate(&self.extras.changes, stages, "_id_").await?.pop() {
            (lag.changes, lag.oldest) = (all.take("n")?, all.take("oldest")?);
        }
        lag.now = self.now().await?;
        Ok(lag)
    }
}
