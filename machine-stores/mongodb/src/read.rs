//! The calls that change nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use futures_util::future::{join, join_all, join3};
use machine_runtime::store::{
    Count, Due, Filter, InstanceKey, Listed, Loaded, Mail, Order, Page, Read, Receipt, StoreError, StoredDefinition,
    Tag, Traffic,
};
use mongodb::bson::{Bson, DateTime, Document, doc};

use crate::ABILITIES;
use crate::document::{Fields, between, date, key_id, letters, long, page_id};
use crate::error::Failure;
use crate::inbox::Inbox;
use crate::server::{Query, Server, Session};
use crate::setup::{BY_ID, BY_STATE, BY_STATUS, INBOX, MAIL_AT, WAKE_AT, is_record};
use crate::upkeep::BULK;

impl Session<'_> {
    /// Answers each read but for its next letter, and says whether it has one.
    pub(crate) async fn load_records(&mut self, reads: &[Read]) -> Result<Vec<(Loaded, bool)>, Failure> {
        let both = |read: &Read| [(read.instance.clone(), None), (read.instance.clone(), read.key.clone())];
        let addresses: BTreeSet<_> = reads.iter().flat_map(both).collect();
        let (now, found) = join(self.server.now(), self.fetch(&addresses, &["letter"])).await;
        let (mut found, now) = (found?, now?);

        let mut instances = BTreeMap::new();
        for ((instance, _), fields) in found.iter_mut().filter(|((_, key), _)| key.is_none()) {
            let (mut loaded, inbox) = (Loaded::default(), Inbox::read(fields)?);
            loaded.record = Some(fields.record()?);
            (loaded.inbox_len, loaded.deferred_len) = inbox.lengths();
            instances.insert(instance.clone(), (loaded, inbox.has_ready()));
        }
        let answer = |read: &Read| {
            let (mut loaded, has_mail) = instances.get(&read.instance).cloned().unwrap_or_default();
            let receipt = read.key.as_ref().and_then(|_| found.get(&(read.instance.clone(), read.key.clone())));
            loaded.receipt = receipt.map(|fields| fields.peek("receipt")).transpose()?;
            loaded.now = now;
            Ok((loaded, has_mail))
        };
        reads.iter().map(answer).collect()
    }
}

// Concurrent calls are joined, never try-joined: that would drop a future of the driver.
impl Server {
    pub(crate) async fn load(&self, reads: &[Read]) -> Result<Vec<Loaded>, Failure> {
        let mut session = self.session().await?;
        let records = session.load_records(reads).await?;
        session.publish();
        let mut answers = Vec::new();
        for (read, (loaded, has_mail)) in reads.iter().zip(records) {
            answers.push(self.with_mail(&read.instance, loaded, has_mail));
        }
        join_all(answers).await.into_iter().collect()
    }

    async fn with_mail(&self, instance: &InstanceKey, mut loaded: Loaded, has_mail: bool) -> Result<Loaded, Failure> {
        if has_mail && let Some(head) = self.find(&self.instances, letters_of(instance, &[false], 1)).await?.pop() {
            head.give_mail(&mut loaded)?;
        }
        Ok(loaded)
    }

    pub(crate) async fn due(&self, machine: &str, versions: &[u32], limit: usize) -> Result<Due, Failure> {
        let mut due = Due::default();
        due.abilities = ABILITIES;
        due.now = self.now().await?;
        if versions.is_empty() {
            return Ok(due);
        }
        let versions: Vec<_> = versions.iter().copied().map(long).collect();
        // Each of these indexes is named after its time field.
        let earliest = |field: &str, mut times: Document, limit| {
            times.insert("$gte", DateTime::from_millis(0));
            let filter = doc! { "_id.machine": machine, "version": { "$in": &versions }, field: times };
            self.find(&self.instances, Query::new(filter, field, doc! { field: 1 }).omit(BULK).limit(limit))
        };
        let (woken, mailed, next) = join3(
            earliest(WAKE_AT, doc! { "$lte": date(due.now) }, limit),
            earliest(MAIL_AT, doc! {}, limit),
            earliest(WAKE_AT, doc! { "$gt": date(due.now) }, 1),
        )
        .await;
        due.ids = each(woken?.into_iter().chain(mailed?), |fields| fields.id("id"))?;
        due.next = each(next?, |fields| fields.take(WAKE_AT))?.pop();
        Ok(due)
    }

    pub(crate) async fn inbox(&self, instance: &InstanceKey, limit: usize) -> Result<Vec<Mail>, Failure> {
        each(self.find(&self.instances, letters_of(instance, &[false, true], limit)).await?, Fields::mail)
    }

    pub(crate) async fn list(
        &self,
        machine: &str,
        filter: &Filter,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Listed>, Failure> {
        filter.check()?;
        if let Some(first) = filter.tags.first() {
            return self.list_tagged(machine, first, filter, after, limit).await;
        }
        let mut wanted = records_of(machine);
        wanted.extend(columns(filter));
        wanted.extend(after.map(|id| ("_id.id".to_owned(), doc! { "$gt": id }.into())));
        wanted.extend(filter.state.as_ref().map(|state| ("state".to_owned(), state.into())));
        let index = match (&filter.state, filter.status) {
            // Few instances are parked, whatever their state.
            (_, Some(status)) if status.is_parked() => BY_STATUS,
            (Some(_), _) => BY_STATE,
            (None, Some(_)) => BY_STATUS,
            (None, None) => BY_ID,
        };
        let query = Query::new(wanted, index, doc! { "_id.id": 1 }).omit(BULK).limit(limit);
        let mut lines = each(self.find(&self.instances, query).await?, Fields::listed)?;
        if let Some(state) = &filter.state {
            lines.extend(self.list_tagged(machine, &Tag::leaf(state), filter, after, limit).await?);
            lines.sort_by(|left, right| left.id.cmp(&right.id));
            lines.dedup_by(|left, right| left.id == right.id);
            lines.truncate(limit);
        }
        Ok(lines)
    }

    pub(crate) async fn journal(
        &self,
        instance: &InstanceKey,
        revisions: Range<u64>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<Page>, Failure> {
        let pages = between(instance, page_id(instance, revisions.start), page_id(instance, revisions.end));
        let query = Query::new(pages, "_id_", doc! { "_id": if order == Order::OldestFirst { 1 } else { -1 } });
        each(self.find(&self.instances, query.limit(limit)).await?, Fields::page)
    }

    pub(crate) async fn spent_receipts(
        &self,
        instance: &InstanceKey,
        after: &str,
        before: &str,
        limit: usize,
    ) -> Result<Vec<Receipt>, Failure> {
        let keys = doc! { "$gt": key_id(instance, after), "$lt": key_id(instance, before) };
        let spent = doc! { "_id": keys, "_id.id": &*instance.id, "place": { "$exists": false } };
        each(self.find(&self.instances, Query::by_id(spent).limit(limit)).await?, |fields| {
            Ok(Receipt::new(fields.id::<String>("key")?, fields.take("receipt")?))
        })
    }

    pub(crate) async fn counts(&self, machine: &str) -> Result<Vec<Count>, Failure> {
        let group =
            doc! { "_id": { "version": "$version", "state": "$state", "status": "$status" }, "n": { "$sum": 1 } };
        let stages = vec![doc! { "$match": records_of(machine) }, doc! { "$group": group }];
        each(self.aggregate(&self.instances, stages, BY_STATE).await?, count)
    }

    pub(crate) async fn traffic(&self, machine: &str) -> Result<Vec<Traffic>, Failure> {
        each(self.find(&self.traffic, Query::by_id(versions_of(machine))).await?, |counter| {
            Ok(Traffic::new(counter.id("version")?, counter.id::<String>("edge")?, counter.take("taken")?))
        })
    }

    pub(crate) async fn definitions(&self, machine: Option<&str>) -> Result<Vec<StoredDefinition>, Failure> {
        let query = Query::by_id(machine.map(versions_of).unwrap_or_default());
        each(self.find(&self.definitions, query).await?, Fields::definition)
    }
}

pub(crate) fn letters_of(instance: &InstanceKey, deferred: &[bool], limit: usize) -> Query {
    Query::new(letters(instance, deferred), INBOX, doc! { "place": 1 }).limit(limit)
}

/// The conditions of a filter, but for its state and its tags.
pub(crate) fn columns(filter: &Filter) -> Document {
    let conditions: [(_, Option<Bson>); 4] = [
        ("status", filter.status.map(|status| status.as_str().into())),
        ("version", filter.version.map(|version| long(version).into())),
        ("created_at", filter.created_before.map(|time| doc! { "$lt": date(time) }.into())),
        ("updated_at", filter.updated_before.map(|time| doc! { "$lt": date(time) }.into())),
    ];
    conditions.into_iter().filter_map(|(field, condition)| Some((field.to_owned(), condition?))).collect()
}

/// Reads a group of records.
pub(crate) fn count(group: &mut Fields) -> Result<Count, StoreError> {
    let status = group.id::<String>("status")?.parse()?;
    Ok(Count::new(group.id("version")?, group.id::<String>("state")?, status, group.take("n")?))
}

fn records_of(machine: &str) -> Document {
    let mut filter = is_record();
    filter.insert("_id.machine", machine);
    filter
}

fn versions_of(machine: &str) -> Document {
    doc! { "_id": { "$gt": { "machine": machine }, "$lt": { "machine": machine, "version": Bson::MaxKey } } }
}

pub(crate) fn each<T>(
    documents: impl IntoIterator<Item = Fields>,
    read: impl Fn(&mut Fields) -> Result<T, StoreError>,
) -> Result<Vec<T>, Failure> {
    documents.into_iter().map(|mut fields| Ok(read(&mut fields)?)).collect()
}
