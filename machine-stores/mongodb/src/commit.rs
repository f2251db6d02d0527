//! Writes and letters.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join;
use machine_runtime::store::{Enqueued, InstanceKey, Letter, Stamp, StoreError, Timestamp, Verdict, Write, extras};
use mongodb::bson::{Document, doc};

use crate::document::{Fields, binary, date, key_id, letters, long, page_id, record_id};
use crate::error::Failure;
use crate::inbox::Inbox;
use crate::server::{Address, Session};
use crate::setup::INBOX;
use crate::transaction::{Change, Edits};

impl Change for Write {
    type Answer = Verdict;

    async fn run(writes: &[Self], session: &mut Session<'_>) -> Result<Vec<Verdict>, Failure> {
        extras::commit(session, writes).await
    }
}

/// Applies the writes that are not stale, without their extras.
pub(crate) async fn apply(session: &mut Session<'_>, writes: &[Write]) -> Result<Vec<Verdict>, Failure> {
    let mut addresses = BTreeSet::new();
    for write in writes {
        addresses.insert((write.instance.clone(), None));
        let keys = [&write.consume, &write.defer, &write.recall_one, &write.new_key].into_iter().flatten();
        addresses.extend(keys.map(|key| (write.instance.clone(), Some(key.clone()))));
        addresses.extend(write.letters.iter().flat_map(addresses_of));
    }
    let mut draft = Draft::read(session, &addresses).await?;
    let verdicts: Vec<_> = writes.iter().map(|write| draft.write(write)).collect();
    for (write, _) in writes.iter().zip(&verdicts).filter(|(_, verdict)| matches!(verdict, Verdict::Applied(_))) {
        for letter in &write.letters {
            draft.deliver(letter, u32::MAX);
        }
    }
    draft.send(session).await?;
    Ok(verdicts)
}

pub(crate) async fn enqueue(session: &mut Session<'_>, letter: &Letter, capacity: u32) -> Result<Enqueued, Failure> {
    Ok(Enqueue::run(&[Enqueue { letter: letter.clone(), capacity }], session).await?.remove(0))
}

pub(crate) struct Enqueue {
    pub(crate) letter: Letter,
    pub(crate) capacity: u32,
}

impl Change for Enqueue {
    type Answer = Enqueued;

    fn follows(&self, earlier: &Self) -> bool {
        self.letter.instance == earlier.letter.instance
    }

    async fn run(all: &[Self], session: &mut Session<'_>) -> Result<Vec<Enqueued>, Failure> {
        let mut draft = Draft::read(session, &all.iter().flat_map(|each| addresses_of(&each.letter)).collect()).await?;
        let answers = all.iter().map(|each| draft.deliver(&each.letter, each.capacity)).collect();
        draft.send(session).await?;
        Ok(answers)
    }
}

fn addresses_of(letter: &Letter) -> [Address; 2] {
    [(letter.instance.clone(), None), (letter.instance.clone(), Some(letter.key.clone()))]
}

/// What a transaction has read, as its changes so far would leave it.
struct Draft {
    now: Timestamp,
    records: BTreeMap<InstanceKey, Head>,
    keys: BTreeMap<(InstanceKey, String), Key>,
    edits: Edits,
}

/// The part of a record that decides what a change does.
#[derive(Default)]
struct Head {
    /// `None` if this transaction creates the record.
    stored: Option<Stamp>,
    state: String,
    takes_mail: bool,
    wake_at: Option<Timestamp>,
    inbox: Inbox,
    /// How many letters ever came, which is the next one's place.
    received: u64,
    /// Since when mail has made the instance due.
    mail_at: Option<Timestamp>,
    /// `None` if the record is only read.
    changes: Option<Document>,
}

struct Key {
    receipt: Vec<u8>,
    /// `None` if no letter waits under the key.
    deferred: Option<bool>,
}

impl Head {
    fn read(mut fields: Fields) -> Result<Self, StoreError> {
        Ok(Self {
            stored: Some(fields.stamp()?),
            state: fields.take("state")?,
            takes_mail: fields.take("takes_mail")?,
            wake_at: fields.take("wake_at")?,
            inbox: Inbox::read(&mut fields)?,
            received: fields.take("received")?,
            mail_at: fields.take("mail_at")?,
            changes: None,
        })
    }
}

impl Draft {
    async fn read(session: &mut Session<'_>, addresses: &BTreeSet<Address>) -> Result<Self, Failure> {
        let (now, found) = join(session.server.now(), session.fetch(addresses, &["context", "body", "letter"])).await;
        let (found, now) = (found?, now?);
        let mut draft = Self { now, records: BTreeMap::new(), keys: BTreeMap::new(), edits: Edits::default() };
        for ((instance, key), mut fields) in found {
            if let Some(key) = key {
                let found = Key { receipt: fields.take("receipt")?, deferred: fields.take("deferred")? };
                draft.keys.insert((instance, key), found);
            } else {
                draft.records.insert(instance, Head::read(fields)?);
            }
        }
        Ok(draft)
    }

    /// Applies all of a write but its letters.
    fn write(&mut self, write: &Write) -> Verdict {
        let Write { instance, stamp, listing, .. } = write;
        let head = self.records.get(instance);
        let is_due = |head: &Head| head.inbox.has_ready() || head.wake_at.is_some_and(|wake| wake <= self.now);
        if head.and_then(|head| head.stored) != write.expected()
            || write.no_mail && head.is_some_and(is_due)
            || write.new_key.as_ref().is_some_and(|key| self.keys.contains_key(&(instance.clone(), key.clone())))
        {
            return Verdict::Stale;
        }
        let mut changes = doc! {
            "incarnation": long(stamp.incarnation),
            "revision": long(stamp.revision),
            "version": long(listing.version),
            "state": &listing.state,
            "entering": listing.entering.as_deref(),
            "status": listing.status.as_str(),
            "body": binary(write.body.clone()),
            "lease": write.lease.map(long),
            "wake_at": write.wake.resolve(self.now).map(date),
            "takes_mail": write.takes_mail,
            "updated_at": date(self.now),
        };
        if let Some(context) = &write.context {
            changes.insert("context", binary(context.clone()));
        }
        if write.expected().is_none() {
            changes.insert("created_at", date(self.now));
        }
        let head = self.records.entry(instance.clone()).or_default();
        // Forgetting `mail_at` sends the instance to the back of the queue, so that a busy one starves no other.
        (head.changes, head.takes_mail, head.mail_at) = (Some(changes), write.takes_mail, None);

        let page = doc! { "at": date(self.now), "page": binary(write.page.clone()) };
        self.edits.insert(page_id(instance, stamp.revision), page);
        self.sort_mail(write);
        for receipt in &write.receipts {
            let set = doc! { "$set": { "receipt": binary(receipt.body.clone()) } };
            self.edits.upsert(key_id(instance, &receipt.key), set);
            let key = Key { receipt: receipt.body.clone(), deferred: None };
            self.keys.insert((instance.clone(), receipt.key.clone()), key);
        }
        Verdict::Applied(self.now)
    }

    /// Consumes, defers and recalls.
    fn sort_mail(&mut self, write: &Write) {
        let instance = &write.instance;
        let Some(head) = self.records.get_mut(instance) else { return };
        let waiting = |key: &Option<String>| {
            let address = (instance.clone(), key.clone()?);
            let deferred = self.keys.get(&address)?.deferred?;
            Some((address.1, deferred))
        };
        if let Some((key, deferred)) = waiting(&write.consume) {
            let unset = doc! { "$unset": { "letter": 1, "place": 1, "sent_at": 1, "deferred": 1 } };
            self.edits.update(key_id(instance, &key), unset);
            head.inbox.remove(&key, deferred);
        }
        let defer = waiting(&write.defer).filter(|(_, deferred)| !deferred && write.defer != write.consume);
        let recall = waiting(&write.recall_one).filter(|(_, deferred)| *deferred);
        for (key, was_deferred) in defer.into_iter().chain(recall) {
            self.edits.update(key_id(instance, &key), doc! { "$set": { "deferred": !was_deferred } });
            head.inbox.remove(&key, was_deferred);
            head.inbox.add(&key, !was_deferred);
        }
        if write.recall && head.inbox.recall() {
            self.edits.update_all(letters(instance, &[true]), INBOX, doc! { "$set": { "deferred": false } });
        }
    }

    fn deliver(&mut self, letter: &Letter, capacity: u32) -> Enqueued {
        let Some(head) = self.records.get_mut(&letter.instance) else { return Enqueued::NoInstance };
        let address = (letter.instance.clone(), letter.key.clone());
        if let Some(key) = self.keys.get(&address) {
            return Enqueued::Duplicate(key.receipt.clone());
        }
        let (waiting, deferred) = head.inbox.lengths();
        if !letter.fits(capacity, &head.state, waiting, deferred) {
            return Enqueued::Full;
        }
        let fields = doc! {
            "receipt": binary(letter.receipt.clone()),
            "letter": binary(letter.body.clone()),
            "place": long(head.received),
            "sent_at": date(self.now),
            "deferred": false,
        };
        self.edits.insert(key_id(&letter.instance, &letter.key), fields);
        self.keys.insert(address, Key { receipt: letter.receipt.clone(), deferred: Some(false) });
        head.inbox.add(&letter.key, false);
        head.received += 1;
        head.changes.get_or_insert_default();
        Enqueued::Added
    }

    /// Records go first and in order, so that of two transactions that want the same ones, one gets through.
    async fn send(self, session: &mut Session<'_>) -> Result<(), Failure> {
        let mut edits = Edits::default();
        for (instance, head) in self.records {
            let Some(mut changes) = head.changes else { continue };
            let mail_at = (head.takes_mail && head.inbox.has_ready()).then(|| head.mail_at.unwrap_or(self.now));
            changes.extend(head.inbox.fields());
            changes.extend(doc! {
                "received": long(head.received),
                "mail_at": mail_at.map(date),
            });
            match head.stored {
                Some(_) => edits.update(record_id(&instance), doc! { "$set": changes }),
                None => edits.insert(record_id(&instance), changes),
            }
        }
        edits.append(self.edits);
        edits.send(&session.server.instances, session).await
    }
}
