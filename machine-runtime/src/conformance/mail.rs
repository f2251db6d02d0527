//! `enqueue`, `inbox`, and the mail that commits send and consume.

use futures_util::future::join_all;

use super::probe::{BATCH, StoreProbe, next, sorted};
use crate::store::{Enqueued, Letter, Mail, Receipt, Store, Write};

checks!(dyn Store:
    enqueue_stores_the_letter_and_its_receipt,
    enqueue_checks_instance_then_key_then_capacity,
    a_batch_of_letters_is_answered_as_if_one_by_one,
    racing_batches_add_each_letter_once,
    a_receipt_outlives_its_letter,
    mail_keeps_its_order,
    mail_is_consumed_by_key,
    deferred_mail_waits_until_it_is_recalled,
    load_gives_the_letters_latest_receipt,
    a_commit_leaves_out_letters_that_cannot_be_delivered,
    a_commit_mails_its_own_instance,
    a_batch_delivers_one_key_once,
);

async fn enqueue_stores_the_letter_and_its_receipt(p: StoreProbe<'_>) {
    let write = p.create("a").await;
    let record = p.record("a").await;
    p.tick().await;
    let before = p.now().await;
    p.send("a", "key").await;
    let loaded = p.load("a", Some("key")).await;
    let Letter { key, body, receipt, .. } = p.letter("a", "key");
    let sent_at = loaded.mail.as_ref().expect("the letter is missing").sent_at;
    assert!((before..=loaded.now).contains(&sent_at), "a letter's time must come from the store's clock");
    let mail = Mail { key, body, sent_at, deferred: false };
    assert_eq!((loaded.mail.as_ref(), loaded.inbox_len), (Some(&mail), 1));
    assert_eq!(p.mail("a", 10).await, [mail]);
    assert_eq!((loaded.receipt, loaded.mail_receipt), (Some(receipt.clone()), Some(receipt)));
    assert_eq!(loaded.record, Some(record), "mail must leave the record alone");
    p.apply(&next(&write)).await;
    assert_eq!(p.inbox("a").await, ["key"], "a commit must leave other mail alone");
}

async fn enqueue_checks_instance_then_key_then_capacity(p: StoreProbe<'_>) {
    let (x, y) = (p.letter("a", "x"), p.letter("a", "y"));
    assert_eq!(p.enqueue(&x, 0).await, Enqueued::NoInstance);
    assert_eq!(p.enqueue(&x, 1).await, Enqueued::NoInstance);
    let mut write = Write { receipts: vec![Receipt::new("fired", b"done".into())], ..p.first("a") };
    p.apply(&write).await;
    assert_eq!(p.enqueue(&p.letter("a", "fired"), 0).await, Enqueued::Duplicate(b"done".into()));
    assert_eq!(p.enqueue(&x, 0).await, Enqueued::Full);
    assert_eq!(p.enqueue(&x, 1).await, Enqueued::Added, "a refusal must not use up the key");
    let changed = Letter { body: b"other".into(), receipt: b"other".into(), ..x.clone() };
    for capacity in [1, 2] {
        assert_eq!(p.enqueue(&changed, capacity).await, Enqueued::Duplicate(x.receipt.clone()));
    }
    assert_eq!(p.load("a", None).await.mail.map(|mail| mail.body), Some(x.body));

    p.step(&mut write, |write| write.defer = Some("x".into())).await;
    assert_eq!(p.enqueue(&y, 1).await, Enqueued::Full, "a deferred letter waits too");
    assert_eq!((p.inbox("a").await.len(), p.receipt("a", "y").await), (1, None));
    p.step(&mut write, |write| write.consume = Some("x".into())).await;
    assert_eq!(p.enqueue(&y, 1).await, Enqueued::Added, "a consumed letter makes room");
}

async fn a_batch_of_letters_is_answered_as_if_one_by_one(p: StoreProbe<'_>) {
    p.create("a").await;
    p.create("c").await;
    p.send("a", "old").await;
    let cases = [
        (p.letter("a", "z"), 3, Enqueued::Added),
        (p.letter("a", "old"), 3, Enqueued::Duplicate(b"sent old".into())),
        (Letter { receipt: b"other".into(), ..p.letter("a", "z") }, 3, Enqueued::Duplicate(b"sent z".into())),
        (p.letter("a", "y"), 3, Enqueued::Added),
        (p.letter("a", "x"), 3, Enqueued::Full),
        (p.letter("a", "x"), 4, Enqueued::Added),
        (p.letter("b", "z"), 3, Enqueued::NoInstance),
        (p.letter("c", "z"), 1, Enqueued::Added),
    ];
    let (letters, expected): (Vec<_>, Vec<_>) =
        cases.into_iter().map(|(letter, capacity, answer)| ((letter, capacity), answer)).unzip();
    assert_eq!(p.enqueue_all(&letters).await, expected);
    assert_eq!(p.inbox("a").await, ["old", "z", "y", "x"]);
    let loaded = p.load("c", Some("z")).await;
    assert_eq!(loaded.mail.map(|mail| mail.body), Some(b"event z".into()));
    assert_eq!(loaded.receipt, Some(b"sent z".into()));
    assert_eq!(p.due_ids().await, ["a", "c"]);
    assert_eq!(p.enqueue_all(&[]).await, []);
}

async fn racing_batches_add_each_letter_once(p: StoreProbe<'_>) {
    p.create("a").await;
    let keys: Vec<_> = (0..BATCH).map(|n| format!("{n:03}")).collect();
    let letters: Vec<_> = keys.iter().map(|key| (p.letter("a", key), u32::MAX)).collect();
    let answers =
        join_all([&letters[..], &letters[..20], &letters[BATCH - 20..]].map(|batch| p.enqueue_all(batch))).await;
    assert_eq!(answers.concat().iter().filter(|answer| **answer == Enqueued::Added).count(), BATCH);
    assert_eq!(sorted(p.inbox("a").await), keys);
}

async fn a_receipt_outlives_its_letter(p: StoreProbe<'_>) {
    let mut write = p.create("a").await;
    let letter = p.letter("a", "key");
    p.send("a", "key").await;
    p.step(&mut write, |write| write.consume = Some("key".into())).await;
    assert_eq!(p.enqueue(&letter, 10).await, Enqueued::Duplicate(letter.receipt));
    assert_eq!(p.inbox("a").await, [""; 0]);
}

async fn mail_keeps_its_order(p: StoreProbe<'_>) {
    // Neither the keys nor the times, which repeat within a millisecond, give the order.
    let keys: Vec<String> = (0..30).map(|n| (n * 17 % 30).to_string()).collect();
    p.create("a").await;
    let mut sender = p.create("sender").await;
    for round in keys.chunks(10) {
        let (enqueued, committed) = round.split_at(3);
        for key in enqueued {
            p.send("a", key).await;
        }
        p.step(&mut sender, |write| write.letters = committed.iter().map(|key| p.letter("a", key)).collect()).await;
    }
    assert_eq!(p.inbox("a").await, keys);
    assert_eq!(head(&p).await, (Some(keys[0].clone()), 30));
    for (limit, length) in [(0, 0), (4, 4), (usize::MAX, 30)] {
        let found: Vec<_> = p.mail("a", limit).await.into_iter().map(|mail| mail.key).collect();
        assert_eq!(found, keys[..length], "with the limit {limit}");
    }
}

async fn mail_is_consumed_by_key(p: StoreProbe<'_>) {
    let mut write = p.create("a").await;
    p.create("b").await;
    for (id, key) in [("a", "x"), ("a", "y"), ("a", "z"), ("b", "y")] {
        p.send(id, key).await;
    }
    for key in ["y", "y", "never sent"] {
        p.step(&mut write, |write| write.consume = Some(key.into())).await;
        assert_eq!(p.inbox("a").await, ["x", "z"]);
        assert_eq!(head(&p).await, (Some("x".into()), 2));
    }
    assert_eq!(p.inbox("b").await, ["y"]);
    p.send("a", "last").await;
    assert_eq!(p.inbox("a").await, ["x", "z", "last"]);
}

async fn deferred_mail_waits_until_it_is_recalled(p: StoreProbe<'_>) {
    let (mut write, mut other) = (p.create("a").await, p.create("b").await);
    for (id, key) in [("a", "z"), ("a", "y"), ("a", "x"), ("b", "z"), ("b", "y")] {
        p.send(id, key).await;
    }
    let marks = async |id| p.mail(id, 10).await.iter().map(|mail| mail.deferred).collect::<Vec<_>>();
    p.step(&mut other, |write| write.defer = Some("y".into())).await;
    for (key, first) in [("z", Some("y")), ("z", Some("y")), ("absent", Some("y")), ("y", Some("x")), ("x", None)] {
        p.step(&mut write, |write| write.defer = Some(key.into())).await;
        assert_eq!(head(&p).await, (first.map(Into::into), 3), "after deferring {key}");
    }
    p.send("a", "w").await;
    p.send("a", "v").await;
    assert_eq!(marks("a").await, [true, true, true, false, false]);
    p.step(&mut write, |write| (write.consume, write.recall) = (Some("w".into()), true)).await;
    assert_eq!(p.inbox("a").await, ["z", "y", "x", "v"], "recalled letters keep their place");
    assert_eq!(head(&p).await, (Some("z".into()), 4));
    assert_eq!((marks("a").await, marks("b").await), (vec![false; 4], vec![false, true]));
}

async fn load_gives_the_letters_latest_receipt(p: StoreProbe<'_>) {
    let mut write = p.create("a").await;
    p.send("a", "x").await;
    p.send("a", "y").await;
    p.step(&mut write, |write| write.receipts = vec![Receipt::new("x", b"replaced".into())]).await;
    let loaded = p.load("a", Some("y")).await;
    assert_eq!((loaded.mail_receipt, loaded.receipt), (Some(b"replaced".into()), Some(b"sent y".into())));
    assert_eq!(loaded.mail.map(|mail| mail.body), Some(b"event x".into()));
    p.step(&mut write, |write| write.defer = Some("x".into())).await;
    assert_eq!(p.load("a", None).await.mail_receipt, Some(b"sent y".into()));
}

async fn a_commit_leaves_out_letters_that_cannot_be_delivered(p: StoreProbe<'_>) {
    let q = p.sibling("2");
    q.apply(&Write { receipts: vec![Receipt::new("used", b"kept".into())], ..q.first("a") }).await;
    let record = q.record("a").await;
    p.tick().await;
    let letters = vec![q.letter("a", "y"), q.letter("absent", "x"), q.letter("a", "used"), q.letter("a", "x")];
    p.apply(&Write { letters, ..p.first("a") }).await;
    assert_eq!((q.inbox("a").await, p.inbox("a").await), (vec!["y".into(), "x".into()], vec![]));
    assert_eq!(q.receipt("a", "used").await, Some(b"kept".into()));
    assert_eq!(q.receipt("a", "x").await, Some(b"sent x".into()));
    assert_eq!(q.record("a").await, record, "mail must leave the record alone");
    q.create("absent").await;
    assert_eq!((q.inbox("absent").await, q.receipt("absent", "x").await), (vec![], None));
}

async fn a_commit_mails_its_own_instance(p: StoreProbe<'_>) {
    let mut write = Write { letters: vec![p.letter("a", "x")], ..p.first("a") };
    p.apply(&write).await;
    assert_eq!(head(&p).await, (Some("x".into()), 1));
    p.step(&mut write, |write| (write.consume, write.letters) = (Some("x".into()), vec![p.letter("a", "y")])).await;
    assert_eq!(head(&p).await, (Some("y".into()), 1));
    assert_eq!(p.due_ids().await, ["a"]);
}

async fn a_batch_delivers_one_key_once(p: StoreProbe<'_>) {
    let addressee = p.create("b").await;
    let sender = |id| Write { letters: vec![p.letter("b", "key"), p.letter("b", "key")], ..p.first(id) };
    p.apply_all(&[sender("a"), next(&addressee), sender("c")]).await;
    assert_eq!(p.inbox("b").await, ["key"]);
    assert_eq!(p.load("b", None).await.inbox_len, 1);
    assert_eq!(p.due_ids().await, ["b"]);
}

/// The key of the next letter of `a`, and the length of its inbox.
async fn head(p: &StoreProbe<'_>) -> (Option<String>, u32) {
    let loaded = p.load("a", None).await;
    (loaded.mail.map(|mail| mail.key), loaded.inbox_len)
}
