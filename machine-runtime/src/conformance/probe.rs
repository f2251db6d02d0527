//! What the checks share: short ways to build requests, and calls that must not fail.

use std::sync::Arc;
use std::time::Duration;

use crate::store::{
    Count, Due, Enqueued, Filter, InstanceKey, Letter, Listing, Loaded, MAX_NAME_BYTES, Mail, Order, Page, Read,
    Record, Stamp, Store, StoredDefinition, Timestamp, Traffic, Verdict, Wake, Write,
};

/// Longer than any check.
pub(super) const DAY: Duration = Duration::from_secs(86_400);
/// The largest number that a store must hold.
pub(super) const LARGEST: u64 = i64::MAX as u64;
/// The most reads or writes that the engine puts in one call.
pub(super) const BATCH: usize = 256;

/// A store or lock, and the machine name that one check owns.
pub(super) struct Probe<'a, T: ?Sized> {
    pub(super) subject: &'a T,
    pub(super) machine: Arc<str>,
}

pub(super) type StoreProbe<'a> = Probe<'a, dyn Store>;

impl<'a, T: ?Sized> Probe<'a, T> {
    pub(super) fn new(subject: &'a T, machine: &str) -> Self {
        Self { subject, machine: machine.into() }
    }

    /// Another machine, whose name starts with this one's.
    pub(super) fn sibling(&self, suffix: &str) -> Self {
        Self::new(self.subject, &format!("{}{suffix}", self.machine))
    }

    pub(super) fn key(&self, id: &str) -> InstanceKey {
        InstanceKey::new(self.machine.clone(), id)
    }
}

impl StoreProbe<'_> {
    /// Revision 1 of `id`, on version 1.
    pub(super) fn first(&self, id: &str) -> Write {
        Write {
            instance: self.key(id),
            stamp: Stamp::new(7, 1),
            listing: Listing { version: 1, state: "Open".into(), ..Listing::default() },
            context: Some(b"{}".into()),
            body: b"body 1".into(),
            takes_mail: true,
            page: b"page 1".into(),
            ..Write::default()
        }
    }

    pub(super) fn letter(&self, id: &str, key: &str) -> Letter {
        let (body, receipt) = (format!("event {key}").into(), format!("sent {key}").into());
        Letter { instance: self.key(id), key: key.into(), body, receipt, ..Letter::default() }
    }

    pub(super) fn definition(&self, version: u32, revision: u64) -> StoredDefinition {
        let (machine, body) = (self.machine.to_string(), format!("[{version}, {revision}]").into());
        StoredDefinition { machine, version, revision, body, ..StoredDefinition::default() }
    }

    pub(super) async fn define(&self, definition: &StoredDefinition) -> bool {
        self.subject.define(definition).await.expect("define failed")
    }

    pub(super) async fn definitions(&self) -> Vec<StoredDefinition> {
        self.subject.definitions(Some(&self.machine)).await.expect("definitions failed")
    }

    pub(super) async fn add_traffic(&self, traffic: &[Traffic]) {
        self.subject.add_traffic(&self.machine, traffic).await.expect("add_traffic failed");
    }

    pub(super) async fn traffic(&self) -> Vec<Traffic> {
        sorted(self.subject.traffic(&self.machine).await.expect("traffic failed"))
    }

    pub(super) async fn counts(&self) -> Vec<Count> {
        sorted(self.subject.counts(&self.machine).await.expect("counts failed"))
    }

    pub(super) async fn trim(&self, id: &str, first: Stamp, body: &[u8]) -> bool {
        self.subject.trim(&self.key(id), first, body).await.expect("trim failed")
    }

    pub(super) async fn mail(&self, id: &str, limit: usize) -> Vec<Mail> {
        self.subject.inbox(&self.key(id), limit).await.expect("inbox failed")
    }

    /// Commits in the engine's order, and answers in the caller's: the time of each write, or `None` if it was stale.
    pub(super) async fn commit(&self, writes: &[Write]) -> Vec<Option<Timestamp>> {
        let mut places: Vec<usize> = (0..writes.len()).collect();
        places.sort_by_key(|&place| &writes[place].instance);
        let sorted: Vec<Write> = places.iter().map(|&place| writes[place].clone()).collect();
        let verdicts = self.subject.commit(&sorted).await.expect("commit failed");
        assert_eq!(verdicts.len(), writes.len(), "each write needs a verdict");
        let mut times = vec![None; writes.len()];
        for (place, verdict) in places.into_iter().zip(verdicts) {
            match verdict {
                Verdict::Applied(time) => times[place] = Some(time),
                Verdict::Stale => {}
                other => panic!("a sound write to {:?} was answered {other:?}", writes[place].instance),
            }
        }
        times
    }

    pub(super) async fn verdict(&self, write: &Write) -> Verdict {
        self.subject.commit(std::slice::from_ref(write)).await.expect("commit failed").remove(0)
    }

    pub(super) async fn attempt(&self, write: &Write) -> Option<Timestamp> {
        self.commit(std::slice::from_ref(write)).await[0]
    }

    pub(super) async fn apply(&self, write: &Write) -> Timestamp {
        self.attempt(write).await.unwrap_or_else(|| panic!("{:?} of {:?} was stale", write.stamp, write.instance))
    }

    pub(super) async fn apply_all(&self, writes: &[Write]) {
        for (write, time) in writes.iter().zip(self.commit(writes).await) {
            assert!(time.is_some(), "{:?} of {:?} was stale", write.stamp, write.instance);
        }
    }

    pub(super) async fn create(&self, id: &str) -> Write {
        let write = self.first(id);
        self.apply(&write).await;
        write
    }

    /// Applies the write after `last`, as `change` leaves it.
    pub(super) async fn step(&self, last: &mut Write, change: impl FnOnce(&mut Write)) -> Timestamp {
        *last = next(last);
        change(last);
        self.apply(last).await
    }

    pub(super) async fn load_all(&self, reads: &[Read]) -> Vec<Loaded> {
        let answers = self.subject.load(reads).await.expect("load failed");
        assert_eq!(answers.len(), reads.len(), "each read needs an answer");
        answers
    }

    pub(super) async fn load(&self, id: &str, key: Option<&str>) -> Loaded {
        self.load_all(&[Read::new(self.key(id), key.map(Into::into))]).await.remove(0)
    }

    pub(super) async fn record(&self, id: &str) -> Record {
        self.load(id, None).await.record.unwrap_or_else(|| panic!("{id:?} has no record"))
    }

    pub(super) async fn receipt(&self, id: &str, key: &str) -> Option<Vec<u8>> {
        self.load(id, Some(key)).await.receipt
    }

    pub(super) async fn journal(&self, id: &str) -> Vec<Page> {
        self.subject.journal(&self.key(id), 0..LARGEST, Order::OldestFirst, 1000).await.expect("journal failed")
    }

    pub(super) async fn enqueue(&self, letter: &Letter, capacity: u32) -> Enqueued {
        self.subject.enqueue(letter, capacity).await.expect("enqueue failed")
    }

    pub(super) async fn enqueue_all(&self, letters: &[(Letter, u32)]) -> Vec<Enqueued> {
        let answers = self.subject.enqueue_all(letters).await;
        assert_eq!(answers.len(), letters.len(), "each letter needs an answer");
        answers.into_iter().map(|answer| answer.expect("enqueue_all failed")).collect()
    }

    pub(super) async fn send(&self, id: &str, key: &str) {
        assert_eq!(self.enqueue(&self.letter(id, key), u32::MAX).await, Enqueued::Added, "letter {key:?} to {id:?}");
    }

    /// The keys of the letters that wait.
    pub(super) async fn inbox(&self, id: &str) -> Vec<String> {
        self.mail(id, 1000).await.into_iter().map(|mail| mail.key).collect()
    }

    pub(super) async fn due(&self, versions: &[u32], limit: usize) -> Due {
        self.subject.due(&self.machine, versions, limit).await.expect("due failed")
    }

    /// The ids that are due on version 1, sorted, once each.
    pub(super) async fn due_ids(&self) -> Vec<String> {
        let mut ids = sorted(self.due(&[1], 1000).await.ids);
        ids.dedup();
        ids
    }

    pub(super) async fn ids(&self, filter: &Filter, after: Option<&str>, limit: usize) -> Vec<String> {
        let lines = self.subject.list(&self.machine, filter, after, limit).await.expect("list failed");
        lines.into_iter().map(|line| line.id).collect()
    }

    pub(super) async fn renew(&self, id: &str, lease: u64, lifetime: Duration) -> bool {
        self.subject.renew(&[(self.key(id), lease)], lifetime).await.expect("renew failed") == [true]
    }

    pub(super) async fn purge(&self, id: &str, expected: Stamp) -> bool {
        self.subject.purge(&self.key(id), expected).await.expect("purge failed")
    }

    pub(super) async fn now(&self) -> Timestamp {
        self.load("nobody", None).await.now
    }

    /// Waits until the store's clock has moved on, so that the next commit has a time of its own.
    pub(super) async fn tick(&self) {
        let start = self.now().await;
        while self.now().await <= start {
            pause().await;
        }
    }
}

/// The revision after `last`, which keeps its listing and context and carries nothing else over.
pub(super) fn next(last: &Write) -> Write {
    let revision = last.stamp.revision + 1;
    Write {
        instance: last.instance.clone(),
        stamp: Stamp::new(last.stamp.incarnation, revision),
        listing: last.listing.clone(),
        body: format!("body {revision}").into(),
        takes_mail: last.takes_mail,
        page: format!("page {revision}").into(),
        ..Write::default()
    }
}

pub(super) fn wake_at(millis: i64) -> Wake {
    Wake { at: Some(Timestamp::from_millis(millis)), after: None }
}

pub(super) fn wake_after(delay: Duration) -> Wake {
    Wake { at: None, after: Some(delay) }
}

pub(super) fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

pub(super) async fn pause() {
    tokio::time::sleep(Duration::from_millis(2)).await;
}

/// Names that some collation, query language or key format confuses or misreads, in no order.
pub(super) fn awkward_names() -> Vec<String> {
    let short = [
        ["abc", "ABC", "ábc", "a\u{301}bc", "abc ", " abc"],
        ["ss", "ß", "", "1", "01", "1.0"],
        ["'; DROP TABLE instances; --", "\"", "\\", "%", "_", "?"],
        ["$1", "$set", "$$NOW", "$_id", "a.b", "{\"$ne\":null}"],
        ["NULL", "{a,b}", "a:b", "a/b", "a\r\nb", "\u{1}"],
        ["已支付", "\u{ff5e}", "😀", "😁", "\u{10ffff}", "*"],
    ];
    let longest = |fill: &str, end: &str| fill.repeat((MAX_NAME_BYTES - end.len()) / fill.len()) + end;
    let long = [longest("x", "a"), longest("x", "b"), longest("付", "")];
    short.into_iter().flatten().map(String::from).chain(long).collect()
}
