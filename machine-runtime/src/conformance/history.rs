//! `journal`, `trim` and `purge`.

use std::ops::Range;

use super::probe::{StoreProbe, next, wake_at};
use crate::store::{Enqueued, Filter, Loaded, Order, Page, Receipt, Stamp, Store, Write};

checks!(dyn Store:
    the_journal_is_paged_from_either_end,
    trim_replaces_one_page_and_deletes_the_older,
    trim_needs_the_incarnation_and_the_page,
    purge_needs_the_stamp,
    purge_deletes_all_of_one_instance,
    a_purged_id_starts_afresh,
);

async fn the_journal_is_paged_from_either_end(p: StoreProbe<'_>) {
    // Past 9, so that revisions which are compared as text show.
    let pages = history(&p, "a", 12).await;
    history(&p, "ab", 2).await;
    let ranges = [0..u64::MAX, 1..13, 3..11, 12..13, 13..99, 5..5, Range { start: 9, end: 2 }];
    for revisions in ranges {
        for limit in [0, 3, usize::MAX] {
            let inside = || pages.iter().filter(|page| revisions.contains(&page.revision)).cloned();
            let oldest: Vec<_> = inside().take(limit).collect();
            for (order, expected) in
                [(Order::OldestFirst, oldest), (Order::NewestFirst, inside().rev().take(limit).collect())]
            {
                let found = p.subject.journal(&p.key("a"), revisions.clone(), order, limit).await;
                assert_eq!(found.expect("journal failed"), expected, "{limit} of {revisions:?}, {order:?}");
            }
        }
    }
}

async fn trim_replaces_one_page_and_deletes_the_older(p: StoreProbe<'_>) {
    let (mut pages, others) = (history(&p, "a", 5).await, history(&p, "b", 2).await);
    p.send("a", "key").await;
    let record = p.record("a").await;
    p.tick().await;
    for revision in [1, 3, 3, 5] {
        let snapshot = format!("snapshot {revision}").into_bytes();
        assert!(p.trim("a", Stamp::new(7, revision), &snapshot).await, "nothing was trimmed at {revision}");
        pages.retain(|page| page.revision >= revision);
        pages[0].body = snapshot;
        assert_eq!(p.journal("a").await, pages);
    }
    assert_eq!((p.record("a").await, p.journal("b").await), (record, others));
    assert_eq!((p.inbox("a").await.len(), p.receipt("a", "key").await.is_some()), (1, true));
}

async fn trim_needs_the_incarnation_and_the_page(p: StoreProbe<'_>) {
    history(&p, "a", 4).await;
    assert!(p.trim("a", Stamp::new(7, 2), b"snapshot").await);
    let pages = p.journal("a").await;
    for (id, incarnation, revision) in [("a", 8, 3), ("a", 7, 5), ("a", 7, 1), ("absent", 7, 1)] {
        assert!(!p.trim(id, Stamp::new(incarnation, revision), b"wrong").await, "{id}, {incarnation}, {revision}");
        assert_eq!(p.journal("a").await, pages);
    }
}

async fn purge_needs_the_stamp(p: StoreProbe<'_>) {
    let pages = history(&p, "a", 2).await;
    p.send("a", "key").await;
    for (id, incarnation, revision) in [("a", 7, 1), ("a", 7, 3), ("a", 8, 2), ("absent", 7, 2)] {
        assert!(!p.purge(id, Stamp::new(incarnation, revision)).await, "{id}, {incarnation}, {revision}");
    }
    assert_eq!(p.journal("a").await, pages);
    let loaded = p.load("a", Some("key")).await;
    assert!(loaded.record.is_some() && loaded.receipt.is_some() && loaded.mail.is_some(), "{loaded:?}");
}

async fn purge_deletes_all_of_one_instance(p: StoreProbe<'_>) {
    let q = p.sibling("2");
    for (p, id) in [(&p, "a"), (&p, "ab"), (&q, "a")] {
        p.apply(&Write { wake: wake_at(1), ..p.first(id) }).await;
        p.send(id, "key").await;
    }
    assert!(p.purge("a", Stamp::new(7, 1)).await);
    assert!(!p.purge("a", Stamp::new(7, 1)).await, "it was purged twice");
    let loaded = p.load("a", Some("key")).await;
    assert_eq!(loaded, Loaded { now: loaded.now, ..Loaded::default() });
    assert_eq!((p.journal("a").await, p.inbox("a").await), (vec![], vec![]));
    assert_eq!(p.enqueue(&p.letter("a", "key"), 10).await, Enqueued::NoInstance);
    for (p, id) in [(&p, "ab"), (&q, "a")] {
        assert_eq!(p.ids(&Filter::default(), None, 10).await, [id]);
        assert_eq!(p.due_ids().await, [id]);
        assert_eq!(p.counts().await.iter().map(|count| count.instances).sum::<u64>(), 1);
        let kept = (p.journal(id).await.len(), p.inbox(id).await.len(), p.receipt(id, "key").await.is_some());
        assert_eq!(kept, (1, 1, true), "the journal, mail and receipt of a neighbour");
    }
}

async fn a_purged_id_starts_afresh(p: StoreProbe<'_>) {
    let first = Write { receipts: vec![Receipt::new("fired", b"old".into())], ..p.first("a") };
    p.apply(&first).await;
    p.apply(&next(&first)).await;
    p.send("a", "sent").await;
    assert!(p.purge("a", next(&first).stamp).await);
    p.tick().await;

    let time = p.apply(&Write { stamp: Stamp::new(8, 1), page: b"new".into(), ..p.first("a") }).await;
    assert_eq!(p.attempt(&next(&first)).await, None, "the old incarnation wrote to the new one");
    assert_eq!(p.journal("a").await, [Page::new(1, time, b"new".into())]);
    let loaded = p.load("a", Some("fired")).await;
    assert_eq!(loaded.record.map(|record| record.created_at), Some(time));
    assert_eq!((loaded.receipt, loaded.mail, loaded.inbox_len), (None, None, 0));
    p.send("a", "sent").await;
}

/// Commits `length` revisions, and returns the journal that they should leave.
async fn history(p: &StoreProbe<'_>, id: &str, length: u64) -> Vec<Page> {
    let mut pages = Vec::new();
    let mut write = p.first(id);
    for revision in 1..=length {
        pages.push(Page::new(revision, p.apply(&write).await, write.page.clone()));
        write = next(&write);
    }
    pages
}
