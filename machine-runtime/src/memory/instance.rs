use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::{Bound, Range};

use super::agenda::Slot;
use crate::store::{
    Enqueued, Filter, Letter, Loaded, Mail, NOTICE_PREFIX, Order, Page, Receipt, Record, Stamp, Timestamp, Write,
};

/// All that the store keeps of one instance.
#[derive(Default)]
pub(super) struct Instance {
    pub(super) record: Record,
    pub(super) inbox: VecDeque<Mail>,
    /// These two leave out notices.
    inbox_len: u32,
    deferred_len: u32,
    takes_mail: bool,
    journal: Vec<Page>,
    receipts: BTreeMap<String, Vec<u8>>,
}

impl Instance {
    pub(super) fn load(&self, key: Option<&str>, now: Timestamp) -> Loaded {
        let mail = self.next_mail();
        Loaded {
            record: Some(self.record.clone()),
            receipt: key.and_then(|key| self.receipts.get(key)).cloned(),
            mail: mail.cloned(),
            mail_receipt: mail.and_then(|mail| self.receipts.get(&mail.key)).cloned(),
            inbox_len: self.inbox_len,
            deferred_len: self.deferred_len,
            now,
        }
    }

    /// Whether the key is new and nothing is due, if the write asks for that.
    pub(super) fn passes(&self, write: &Write, now: Timestamp) -> bool {
        let is_due = || self.next_mail().is_some() || self.record.wake_at.is_some_and(|wake| wake <= now);
        write.new_key.as_ref().is_none_or(|key| !self.receipts.contains_key(key)) && !(write.no_mail && is_due())
    }

    /// Applies all of the write but its letters.
    pub(super) fn apply(&mut self, write: &Write, now: Timestamp) {
        let record = &mut self.record;
        record.stamp = write.stamp;
        record.listing.clone_from(&write.listing);
        if let Some(context) = &write.context {
            record.context.clone_from(context);
        }
        record.body.clone_from(&write.body);
        record.lease = write.lease;
        record.wake_at = write.wake.resolve(now);
        record.updated_at = now;
        if write.expected().is_none() {
            record.created_at = now;
        }
        self.takes_mail = write.takes_mail;
        self.journal.push(Page::new(write.stamp.revision, now, write.page.clone()));
        self.receipts.extend(write.receipts.iter().map(|receipt| (receipt.key.clone(), receipt.body.clone())));

        if let Some(mail) = self.place_of(write.consume.as_deref()).and_then(|place| self.inbox.remove(place)) {
            self.inbox_len -= weight(&mail.key);
            self.deferred_len -= u32::from(mail.deferred) * weight(&mail.key);
        }
        self.mark(write.defer.as_deref(), true);
        self.mark(write.recall_one.as_deref(), false);
        if write.recall {
            self.inbox.iter_mut().for_each(|mail| mail.deferred = false);
            self.deferred_len = 0;
        }
    }

    fn mark(&mut self, key: Option<&str>, deferred: bool) {
        if let Some(place) = self.place_of(key) {
            let mail = &mut self.inbox[place];
            self.deferred_len -= u32::from(mail.deferred) * weight(&mail.key);
            self.deferred_len += u32::from(deferred) * weight(&mail.key);
            mail.deferred = deferred;
        }
    }

    pub(super) fn enqueue(&mut self, letter: &Letter, capacity: u32, now: Timestamp) -> Enqueued {
        if let Some(receipt) = self.receipts.get(&letter.key) {
            return Enqueued::Duplicate(receipt.clone());
        }
        if !letter.fits(capacity, &self.record.listing.state, self.inbox_len, self.deferred_len) {
            return Enqueued::Full;
        }
        self.receipts.insert(letter.key.clone(), letter.receipt.clone());
        self.inbox_len += weight(&letter.key);
        self.inbox.push_back(Mail {
            key: letter.key.clone(),
            body: letter.body.clone(),
            sent_at: now,
            deferred: false,
        });
        Enqueued::Added
    }

    pub(super) fn journal(&self, revisions: Range<u64>, order: Order, limit: usize) -> Vec<Page> {
        let place = |revision| self.journal.partition_point(|page| page.revision < revision);
        let pages = self.journal.get(place(revisions.start)..place(revisions.end)).unwrap_or_default().iter();
        match order {
            Order::OldestFirst => pages.take(limit).cloned().collect(),
            Order::NewestFirst => pages.rev().take(limit).cloned().collect(),
        }
    }

    pub(super) fn trim(&mut self, first: Stamp, body: &[u8]) -> bool {
        match self.journal.binary_search_by_key(&first.revision, |page| page.revision) {
            Ok(place) if self.record.stamp.incarnation == first.incarnation => {
                self.journal[place].body = body.to_vec();
                self.journal.drain(..place);
                true
            }
            _ => false,
        }
    }

    pub(super) fn spent_receipts(&self, after: &str, before: &str, limit: usize) -> Vec<Receipt> {
        let waiting: BTreeSet<_> = self.inbox.iter().map(|mail| &mail.key).collect();
        let later = self.receipts.range::<str, _>((Bound::Excluded(after), Bound::Unbounded));
        let spent = later.take_while(|(key, _)| key.as_str() < before).filter(|(key, _)| !waiting.contains(key));
        spent.take(limit).map(|(key, body)| Receipt::new(key, body.clone())).collect()
    }

    pub(super) fn forget_receipts(&mut self, incarnation: u64, keys: &[String]) {
        for key in keys {
            if self.record.stamp.incarnation == incarnation && self.place_of(Some(key)).is_none() {
                self.receipts.remove(key);
            }
        }
    }

    /// Leaves out the state and the tags.
    pub(super) fn matches_columns(&self, filter: &Filter) -> bool {
        let Record { listing, created_at, updated_at, .. } = &self.record;
        filter.status.is_none_or(|status| status == listing.status)
            && filter.version.is_none_or(|version| version == listing.version)
            && filter.created_before.is_none_or(|time| *created_at < time)
            && filter.updated_before.is_none_or(|time| *updated_at < time)
    }

    pub(super) fn wake_slot(&self) -> Option<Slot> {
        Some((self.record.listing.version, self.record.wake_at?))
    }

    /// Instances with mail go by the age of their next letter, so that a busy one starves no other.
    pub(super) fn mail_slot(&self) -> Option<Slot> {
        self.next_mail().filter(|_| self.takes_mail).map(|mail| (self.record.listing.version, mail.sent_at))
    }

    fn next_mail(&self) -> Option<&Mail> {
        self.inbox.iter().find(|mail| !mail.deferred)
    }

    fn place_of(&self, key: Option<&str>) -> Option<usize> {
        let key = key?;
        self.inbox.iter().position(|mail| mail.key == key)
    }
}

/// What a letter adds to the counts of its inbox.
fn weight(key: &str) -> u32 {
    (!key.starts_with(NOTICE_PREFIX)).into()
}
