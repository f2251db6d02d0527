//! The optional parts of the contract, each for a store that says it keeps it.

use super::probe::{StoreProbe, next};
use crate::store::{Abilities, Enqueued, Letter, Receipt, Store, Write};

checks!(dyn Store:
    one_letter_is_recalled_alone,
    deferred_letters_leave_room_for_one_that_may_release_them,
    spent_receipts_are_listed_by_key,
    only_spent_receipts_are_forgotten,
);

async fn one_letter_is_recalled_alone(p: StoreProbe<'_>) {
    if !p.subject.abilities().has(Abilities::DEFERRED_MAIL) {
        return;
    }
    let (mut write, mut other) = (p.create("a").await, p.create("b").await);
    for key in ["z", "y", "x"] {
        for (id, write) in [("a", &mut write), ("b", &mut other)] {
            p.send(id, key).await;
            p.step(write, |write| write.defer = Some(key.into())).await;
        }
    }
    let head = async |id| {
        let loaded = p.load(id, None).await;
        (loaded.mail.map(|mail| mail.key), loaded.inbox_len, loaded.deferred_len)
    };
    assert_eq!((head("a").await, p.due_ids().await), ((None, 3, 3), vec![]));
    for key in ["y", "y", "never sent"] {
        p.step(&mut write, |write| write.recall_one = Some(key.into())).await;
        assert_eq!(head("a").await, (Some("y".into()), 3, 2), "after recalling {key}");
    }
    assert_eq!((head("b").await, p.due_ids().await), ((None, 3, 3), vec!["a".into()]));

    p.step(&mut write, |write| (write.defer, write.recall_one) = (Some("y".into()), Some("x".into()))).await;
    assert_eq!(head("a").await, (Some("x".into()), 3, 2));
    let both = Write { consume: Some("x".into()), recall_one: Some("z".into()), ..next(&write) };
    p.apply_all(&[both, Write { consume: Some("z".into()), ..next(&other) }]).await;
    assert_eq!((head("a").await, head("b").await), ((Some("z".into()), 2, 1), (None, 2, 2)));
    assert_eq!(p.attempt(&Write { recall_one: Some("y".into()), ..next(&write) }).await, None);
    assert_eq!(head("a").await, (Some("z".into()), 2, 1), "a stale write recalled a letter");
}

async fn deferred_letters_leave_room_for_one_that_may_release_them(p: StoreProbe<'_>) {
    if !p.subject.abilities().has(Abilities::DEFERRED_MAIL) {
        return;
    }
    for id in ["alone", "batched"] {
        let mut write = p.create(id).await;
        let offer = async |key, deferred_in: Option<&[&str]>| {
            let deferred_in = deferred_in.map(|states| states.iter().map(ToString::to_string).collect());
            let letter = Letter { deferred_in, ..p.letter(id, key) };
            match id {
                "alone" => p.enqueue(&letter, 2).await,
                _ => p.enqueue_all(&[(letter, 2), (p.letter("nobody", key), 2)]).await.remove(0),
            }
        };
        for key in ["1", "2"] {
            p.send(id, key).await;
            p.step(&mut write, |write| write.defer = Some(key.into())).await;
        }
        assert_eq!(offer("3", None).await, Enqueued::Full, "{id}: the sender does not know");
        assert_eq!(offer("3", Some(&["Closed", "Open"])).await, Enqueued::Full, "{id}: the state defers it");
        assert_eq!(offer("3", Some(&["Closed"])).await, Enqueued::Added, "{id}");
        assert_eq!(offer("4", Some(&[])).await, Enqueued::Added, "{id}");
        assert_eq!(offer("5", Some(&[])).await, Enqueued::Full, "{id}: two letters that are not deferred wait");
        p.step(&mut write, |write| write.defer = Some("3".into())).await;
        assert_eq!(offer("5", Some(&[])).await, Enqueued::Full, "{id}: it holds twice its capacity");
    }
}

async fn spent_receipts_are_listed_by_key(p: StoreProbe<'_>) {
    if !p.subject.abilities().has(Abilities::FORGET_RECEIPTS) {
        return;
    }
    let receipts = |keys: &[&str]| keys.iter().map(|key| Receipt::new(*key, key.as_bytes().into())).collect::<Vec<_>>();
    let mut write = Write { receipts: receipts(&["~b", "é", "~", "~a", "a", "~B"]), ..p.first("a") };
    p.apply_all(&[write.clone(), Write { receipts: receipts(&["~other"]), ..p.first("ab") }]).await;
    p.send("a", "~C").await;
    p.send("a", "~D").await;
    p.step(&mut write, |write| write.defer = Some("~D".into())).await;
    let cases: [(_, _, _, _, &[&str]); 6] = [
        ("a", "~", "\u{7f}", 10, &["~B", "~a", "~b"]),
        ("a", "~B", "~b", 10, &["~a"]),
        ("a", "~", "\u{7f}", 2, &["~B", "~a"]),
        ("a", "~", "\u{7f}", 0, &[]),
        ("a", "z", "a", 10, &[]),
        ("absent", "~", "\u{7f}", 10, &[]),
    ];
    for (id, after, before, limit, keys) in cases {
        let found = p.subject.spent_receipts(&p.key(id), after, before, limit).await.expect("spent_receipts failed");
        assert_eq!(found, receipts(keys), "{limit} of {id} between {after:?} and {before:?}");
    }
}

async fn only_spent_receipts_are_forgotten(p: StoreProbe<'_>) {
    if !p.subject.abilities().has(Abilities::FORGET_RECEIPTS) {
        return;
    }
    for id in ["a", "b"] {
        let mut write = p.create(id).await;
        for key in ["spent", "kept"] {
            p.send(id, key).await;
            p.step(&mut write, |write| write.consume = Some(key.into())).await;
        }
        p.send(id, "waiting").await;
    }
    let forget = async |id, incarnation, keys: &[&str]| {
        let keys: Vec<_> = keys.iter().map(ToString::to_string).collect();
        p.subject.forget_receipts(&p.key(id), incarnation, &keys).await.expect("forget_receipts failed");
    };
    forget("a", 7, &["spent", "waiting", "never sent"]).await;
    forget("a", 7, &[]).await;
    forget("b", 8, &["spent"]).await;
    forget("absent", 7, &["spent"]).await;
    for (id, key, stays) in [("a", "spent", false), ("a", "kept", true), ("a", "waiting", true), ("b", "spent", true)] {
        assert_eq!(p.receipt(id, key).await.is_some(), stays, "the receipt {key:?} of {id}");
    }
    p.send("a", "spent").await;
    assert_eq!(p.inbox("a").await, ["waiting", "spent"]);
}
