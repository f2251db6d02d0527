//! `commit` and `load`.

use super::probe::{BATCH, DAY, LARGEST, StoreProbe, next, sorted, wake_after, wake_at};
use crate::store::{
    Listing, Loaded, Page, Read, Receipt, Record, Stamp, Status, Store, Timestamp, Verdict, Wake, Write,
};

checks!(dyn Store:
    an_absent_instance_loads_as_nothing,
    a_commit_stores_every_field,
    a_commit_replaces_every_field,
    a_commit_without_a_context_keeps_the_stored_one,
    a_write_needs_the_stamp_before_its_own,
    a_stale_write_changes_nothing,
    a_mixed_batch_is_answered_write_by_write,
    a_bad_write_fails_alone,
    reads_are_answered_in_order,
    empty_batches_are_answered,
    receipts_are_inserted_replaced_and_kept,
    a_write_has_one_time,
    the_largest_numbers_fit,
);

async fn an_absent_instance_loads_as_nothing(p: StoreProbe<'_>) {
    let created = p.apply(&p.first("other")).await;
    let loaded = p.load("a", Some("key")).await;
    assert_eq!(loaded, Loaded { now: loaded.now, ..Loaded::default() });
    assert!(loaded.now >= created, "the time must come with an absent record too");
    assert_eq!(p.journal("a").await, []);
    assert_eq!(p.inbox("a").await, [""; 0]);
}

async fn a_commit_stores_every_field(p: StoreProbe<'_>) {
    let listing = Listing { version: 3, state: "Open".into(), entering: Some("Paid".into()), status: Status::Running };
    let write = Write { listing, lease: Some(0), wake: wake_at(0), ..p.first("a") };
    let time = p.apply(&write).await;
    assert_eq!(p.record("a").await, record_of(&write, time, time));
}

async fn a_commit_replaces_every_field(p: StoreProbe<'_>) {
    let mut write = Write { lease: Some(5), wake: wake_after(DAY), ..p.first("a") };
    write.listing.entering = Some("Paid".into());
    let created = p.apply(&write).await;
    for (version, status) in [(2, Status::Failed), (3, Status::TimedOut), (1, Status::Finished)] {
        p.tick().await;
        write = next(&write);
        write.listing = Listing { version, state: format!("State{version}"), entering: None, status };
        write.context = Some(format!("[{version}]").into());
        let updated = p.apply(&write).await;
        assert_eq!(p.record("a").await, record_of(&write, created, updated));
    }
}

async fn a_commit_without_a_context_keeps_the_stored_one(p: StoreProbe<'_>) {
    let (a, b) = (p.create("a").await, p.create("b").await);
    p.apply_all(&[next(&a), Write { context: Some(b"[2]".into()), ..next(&b) }]).await;
    assert_eq!(p.record("a").await.context, b"{}");
    assert_eq!(p.record("b").await.context, b"[2]");
}

async fn a_write_needs_the_stamp_before_its_own(p: StoreProbe<'_>) {
    let mut write = p.create("a").await;
    p.step(&mut write, |_| {}).await;
    for (incarnation, revision) in [(7, 1), (8, 1), (7, 2), (7, 4), (8, 3)] {
        let stamp = Stamp::new(incarnation, revision);
        assert_eq!(p.attempt(&Write { stamp, ..p.first("a") }).await, None, "{stamp:?} followed {:?}", write.stamp);
    }
    assert_eq!(p.attempt(&write).await, None, "a write that is sent again is stale");
    assert_eq!(p.attempt(&next(&p.first("absent"))).await, None, "only revision 1 creates");
    assert_eq!(p.load("absent", None).await.record, None);
    p.step(&mut write, |_| {}).await;
}

async fn a_stale_write_changes_nothing(p: StoreProbe<'_>) {
    let mut write = p.create("a").await;
    p.create("b").await;
    for key in ["deferred", "waiting", "last"] {
        p.send("a", key).await;
    }
    p.step(&mut write, |write| write.defer = Some("deferred".into())).await;
    let everything = async || {
        let loaded = Loaded { now: Timestamp::default(), ..p.load("a", Some("new")).await };
        let inbox = p.mail("a", 10).await;
        (loaded, inbox, p.journal("a").await, p.inbox("b").await, p.receipt("b", "letter").await)
    };
    let before = everything().await;
    for (revision, defer) in [(1, true), (2, true), (2, false), (4, false)] {
        let stale = Write {
            stamp: Stamp::new(7, revision),
            receipts: vec![Receipt::new("new", b"new".into()), Receipt::new("waiting", b"replaced".into())],
            consume: Some("last".into()),
            defer: defer.then(|| "waiting".into()),
            recall: !defer,
            letters: vec![p.letter("b", "letter")],
            ..p.first("a")
        };
        assert_eq!(p.attempt(&stale).await, None);
        assert_eq!(everything().await, before, "after a stale revision {revision}");
    }
}

async fn a_mixed_batch_is_answered_write_by_write(p: StoreProbe<'_>) {
    // Of each four: an update, a creation, a creation of what exists and an update of what does not.
    let (exists, creates) = (|n: usize| n.is_multiple_of(2), |n: usize| matches!(n % 4, 1 | 2));
    let (lands, name) = (|n: usize| n % 4 < 2, |n: usize| format!("{n:03}"));
    p.create("inbox").await;
    p.apply_all(&(0..BATCH).filter(|&n| exists(n)).map(|n| p.first(&name(n))).collect::<Vec<_>>()).await;
    let write = |n| Write {
        body: name(n).into(),
        receipts: vec![Receipt::new("key", name(n).into())],
        letters: vec![p.letter("inbox", &name(n))],
        ..if creates(n) { p.first(&name(n)) } else { next(&p.first(&name(n))) }
    };
    let times = p.commit(&(0..BATCH).map(write).collect::<Vec<_>>()).await;
    let reads: Vec<_> = (0..BATCH).map(|n| Read::new(p.key(&name(n)), Some("key".into()))).collect();
    for (n, loaded) in p.load_all(&reads).await.into_iter().enumerate() {
        let own = lands(n).then(|| name(n).into_bytes());
        assert_eq!(times[n].is_some(), lands(n), "the verdict of write {n}");
        assert_eq!(loaded.receipt, own, "the receipt of write {n}");
        assert_eq!(loaded.record.map(|record| record.body), own.or(exists(n).then(|| b"body 1".into())), "record {n}");
    }
    for (n, pages) in [2, 1, 1, 0].into_iter().enumerate() {
        assert_eq!(p.journal(&name(n)).await.len(), pages, "the journal of write {n}");
    }
    let senders: Vec<_> = (0..BATCH).filter(|&n| lands(n)).map(name).collect();
    assert_eq!(sorted(p.inbox("inbox").await), senders);
}

/// No write is bad for every database. This one breaks the limits on names, so a store may take it or refuse it.
async fn a_bad_write_fails_alone(p: StoreProbe<'_>) {
    let a = p.create("a").await;
    let mut noise = fastrand::Rng::with_seed(1);
    let key: String = (0..70_000).map(|_| noise.alphanumeric()).chain(['\0']).collect();
    let bad = Write { receipts: vec![Receipt::new(key, vec![])], letters: vec![p.letter("a", "key")], ..p.first("b") };
    let verdicts = p.subject.commit(&[next(&a), bad, p.first("c")]).await.expect("one write failed the batch");
    let landed = match verdicts[..] {
        [Verdict::Applied(_), Verdict::Applied(_), Verdict::Applied(_)] => 1,
        [Verdict::Applied(_), Verdict::Rejected(_), Verdict::Applied(_)] => 0,
        _ => panic!("a bad write between two good ones was answered {verdicts:?}"),
    };
    let record = p.load("b", None).await.record.iter().count();
    assert_eq!([record, p.journal("b").await.len(), p.inbox("a").await.len()], [landed; 3], "record, page and letter");
    assert_eq!([p.journal("a").await.len(), p.journal("c").await.len()], [2, 1]);
}

async fn reads_are_answered_in_order(p: StoreProbe<'_>) {
    let q = p.sibling("2");
    let write = |p: &StoreProbe<'_>, id, mark: &str| {
        let receipts = ["x", "y"].map(|key| Receipt::new(key, format!("{mark}{key}").into())).into();
        Write { body: mark.into(), receipts, ..p.first(id) }
    };
    p.apply_all(&[write(&p, "a", "pa"), write(&p, "b", "pb"), write(&q, "a", "qa")]).await;
    let cases = [
        (p.key("b"), Some("x"), Some("pb"), Some("pbx")),
        (q.key("b"), Some("x"), None, None),
        (p.key("a"), None, Some("pa"), None),
        (q.key("a"), Some("y"), Some("qa"), Some("qay")),
        (p.key("b"), Some("y"), Some("pb"), Some("pby")),
        (p.key("b"), Some("z"), Some("pb"), None),
        (p.key("b"), Some("x"), Some("pb"), Some("pbx")),
    ];
    let reads: Vec<_> =
        cases.iter().map(|(instance, key, ..)| Read::new(instance.clone(), key.map(Into::into))).collect();
    for (loaded, (instance, key, body, receipt)) in p.load_all(&reads).await.into_iter().zip(cases) {
        let found = (loaded.record.map(|record| record.body), loaded.receipt);
        assert_eq!(found, (body.map(Vec::from), receipt.map(Vec::from)), "{instance:?} with the key {key:?}");
    }
}

async fn empty_batches_are_answered(p: StoreProbe<'_>) {
    assert_eq!(p.load_all(&[]).await, []);
    assert_eq!(p.commit(&[]).await, []);
    assert_eq!(p.subject.renew(&[], DAY).await.expect("renew failed"), [true; 0]);
    p.add_traffic(&[]).await;
}

async fn receipts_are_inserted_replaced_and_kept(p: StoreProbe<'_>) {
    let receipt = |key, body: &str| Receipt::new(key, body.into());
    let mut write = Write { receipts: vec![receipt("x", "x1"), receipt("y", "y1")], ..p.first("a") };
    p.apply(&write).await;
    p.step(&mut write, |write| write.receipts = vec![receipt("z", "z2"), receipt("y", "y2")]).await;
    p.step(&mut write, |_| {}).await;
    for (key, body) in [("x", "x1"), ("y", "y2"), ("z", "z2")] {
        assert_eq!(p.receipt("a", key).await, Some(body.into()), "the receipt for {key}");
    }
    p.create("b").await;
    assert_eq!(p.receipt("b", "x").await, None, "a key belongs to one instance");
}

async fn a_write_has_one_time(p: StoreProbe<'_>) {
    p.create("b").await;
    let before = p.now().await;
    let time = p.apply(&Write { wake: wake_after(DAY), letters: vec![p.letter("b", "key")], ..p.first("a") }).await;
    assert!((before..=p.now().await).contains(&time), "a commit's time must come from the clock that `load` reads");
    let record = p.record("a").await;
    assert_eq!((record.updated_at, record.wake_at), (time, Some(time.after(DAY))));
    assert_eq!(p.journal("a").await, [Page::new(1, time, b"page 1".into())]);
    assert_eq!(p.load("b", None).await.mail.map(|mail| mail.sent_at), Some(time));
}

async fn the_largest_numbers_fit(p: StoreProbe<'_>) {
    let wake = Wake { at: Some(Timestamp::MAX), after: None };
    let mut write = Write { stamp: Stamp::new(LARGEST, 1), lease: Some(LARGEST), wake, ..p.first("a") };
    write.listing.version = u32::MAX;
    let time = p.apply(&write).await;
    assert_eq!(p.record("a").await, record_of(&write, time, time));
    assert_eq!(p.due(&[u32::MAX], usize::MAX).await.next, Some(Timestamp::MAX));
    // A store that keeps numbers as floats takes these for the same.
    assert!(!p.renew("a", LARGEST - 1, DAY).await, "a lease that differs in its last bit was renewed");
    assert_eq!(p.attempt(&Write { stamp: Stamp::new(LARGEST - 1, 2), ..next(&write) }).await, None);
    p.apply(&next(&write)).await;
}

fn record_of(write: &Write, created_at: Timestamp, updated_at: Timestamp) -> Record {
    Record {
        stamp: write.stamp,
        listing: write.listing.clone(),
        context: write.context.clone().unwrap_or_default(),
        body: write.body.clone(),
        lease: write.lease,
        wake_at: write.wake.resolve(updated_at),
        created_at,
        updated_at,
    }
}
