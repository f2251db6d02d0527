//! Outboxes and their leases.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::{join, join_all};

use super::probe::{DAY, StoreProbe, pause};
use crate::store::{Outbox, Purge, Settle, Stamp, Store, StoredChange, Write};
use crate::sync::locked;

checks!(dyn Store:
    changes_come_in_order_through_a_purge,
    an_outbox_has_one_consumer_at_a_time,
    a_late_answer_deletes_no_new_change,
    racing_consumers_see_each_change_once_and_in_order,
);

fn changes(bodies: &[&str]) -> Vec<StoredChange> {
    bodies.iter().map(|body| StoredChange::new("search", body.as_bytes().into())).collect()
}

fn bodies(outbox: &Outbox) -> Vec<&str> {
    outbox.changes.iter().map(|change| str::from_utf8(&change.body).expect("a change is damaged")).collect()
}

fn handled(outbox: &Outbox) -> Settle {
    Settle::new(&outbox.id, outbox.changes.last().map(|change| change.revision), Duration::ZERO)
}

impl StoreProbe<'_> {
    async fn take(&self, token: u64, lease: Duration, instances: usize, each: usize) -> Vec<Outbox> {
        let taken = self.subject.take_changes(&self.machine, "search", token, lease, instances, each).await;
        taken.expect("take_changes failed")
    }

    async fn settle(&self, token: u64, settled: &[Settle]) -> Vec<bool> {
        self.subject.settle_changes(&self.machine, "search", token, settled).await.expect("settle_changes failed")
    }
}

async fn changes_come_in_order_through_a_purge(p: StoreProbe<'_>) {
    let lag = async |feed| p.subject.feed_lag(&p.machine, feed).await.expect("feed_lag failed");
    let mut write = Write { changes: changes(&["z", "y"]), ..p.first("a") };
    write.changes.push(StoredChange::new("audit", b"other".into()));
    let first = p.apply(&write).await;
    assert_eq!(p.attempt(&write).await, None);
    p.sibling("x").apply(&Write { changes: changes(&["other"]), ..p.sibling("x").first("a") }).await;
    p.step(&mut write, |write| write.changes = changes(&["x"])).await;
    let purge = Purge { instance: p.key("a"), expected: write.stamp, changes: changes(&["gone"]), ..Purge::default() };
    for is_first in [true, false] {
        assert_eq!(p.subject.purge_with(&purge).await.expect("purge_with failed"), is_first);
    }
    p.apply(&Write { stamp: Stamp::new(3, 1), changes: changes(&["again"]), ..p.first("a") }).await;
    let behind = lag("search").await;
    assert_eq!((behind.changes, behind.oldest, behind.now >= first), (5, Some(first), true));

    for expected in [["z", "y", "x"].as_slice(), &["gone", "again"]] {
        let [outbox] = &p.take(1, DAY, 9, 3).await[..] else { panic!("one outbox should be due") };
        assert_eq!((&*outbox.id, &*bodies(outbox)), ("a", expected));
        assert!(outbox.changes.iter().all(|change| change.at >= first));
        assert_eq!(p.settle(1, &[handled(outbox)]).await, [true]);
    }
    assert_eq!((p.take(1, DAY, 9, 9).await, lag("search").await.oldest, lag("audit").await.changes), (vec![], None, 1));
}

async fn an_outbox_has_one_consumer_at_a_time(p: StoreProbe<'_>) {
    let mut writes = ["b", "a"].map(|id| Write { changes: changes(&["1"]), ..p.first(id) });
    for write in &writes {
        p.apply(write).await;
        p.tick().await;
    }
    let (b, a) = (p.take(1, DAY, 1, 9).await.remove(0), p.take(2, Duration::ZERO, 9, 9).await.remove(0));
    assert_eq!((&*b.id, &*a.id), ("b", "a"));
    p.step(&mut writes[0], |write| write.changes = changes(&["2"])).await;
    assert_eq!(p.take(3, DAY, 9, 9).await, std::slice::from_ref(&a), "one lease has run out, and one has not");
    assert_eq!(p.settle(2, &[handled(&a)]).await, [false]);
    let paused = Settle { pause: DAY, ..handled(&b) };
    assert_eq!(p.settle(1, &[paused, Settle::new("absent", None, DAY), handled(&a)]).await, [true, false, false]);
    assert_eq!(p.take(4, DAY, 9, 9).await, []);
    assert_eq!(p.settle(1, &[Settle::new("b", None, Duration::ZERO)]).await, [true]);
    assert_eq!(p.take(4, DAY, 9, 9).await.iter().map(bodies).collect::<Vec<_>>(), [["2"]]);
}

async fn a_late_answer_deletes_no_new_change(p: StoreProbe<'_>) {
    let mut write = Write { changes: changes(&["1"]), ..p.first("a") };
    p.apply(&write).await;
    let settled = [handled(&p.take(1, DAY, 9, 9).await[0])];
    p.settle(1, &settled).await;
    p.tick().await;
    p.step(&mut write, |write| write.changes = changes(&["2"])).await;
    p.take(1, DAY, 9, 9).await;
    p.settle(1, &settled).await;
    assert_eq!(p.take(1, DAY, 9, 9).await.iter().map(bodies).collect::<Vec<_>>(), [["2"]]);
}

async fn racing_consumers_see_each_change_once_and_in_order(p: StoreProbe<'_>) {
    let (is_written, seen) = (AtomicBool::new(false), Mutex::new(BTreeMap::<_, Vec<_>>::new()));
    let numbers: Vec<_> = (0..12).map(|number| number.to_string()).collect();
    let produce = async |id| {
        let mut write = p.create(id).await;
        for number in &numbers {
            p.step(&mut write, |write| write.changes = changes(&[number])).await;
            tokio::task::yield_now().await;
        }
    };
    let consume = async |token| loop {
        let is_last = is_written.load(Ordering::SeqCst);
        let outboxes = p.take(token, DAY, 2, 2).await;
        for outbox in &outboxes {
            locked(&seen).entry(outbox.id.clone()).or_default().extend(bodies(outbox).into_iter().map(str::to_owned));
        }
        let settled: Vec<_> = outboxes.iter().map(handled).collect();
        assert!(!p.settle(token, &settled).await.contains(&false), "a lease was lost");
        match outboxes.is_empty() {
            true if is_last => break,
            true => pause().await,
            false => {}
        }
    };
    let producers = async {
        join_all([produce("a"), produce("b"), produce("c")]).await;
        is_written.store(true, Ordering::SeqCst);
    };
    join(producers, join(consume(1), consume(2))).await;
    // One consumer may have passed over an outbox that the other's last look held.
    consume(3).await;
    assert_eq!(*locked(&seen), ["a", "b", "c"].map(|id| (id.to_owned(), numbers.clone())).into());
}
