//! Spawns, broadcasts, letters for one incarnation, and notices.

use futures_util::future::join_all;

use super::probe::{BATCH, StoreProbe, next};
use crate::store::{Broadcast, Enqueued, Letter, NOTICE_PREFIX, Stamp, Store, Tag, Taken, Verdict, Write};

checks!(dyn Store:
    spawns_stand_and_fall_with_their_parent,
    racing_parents_of_one_id_have_one_winner,
    a_spawn_takes_a_unique_value,
    a_broadcast_reaches_each_instance_with_the_tag,
    a_letter_for_one_incarnation_reaches_no_other,
    notices_are_not_counted,
);

async fn spawns_stand_and_fall_with_their_parent(p: StoreProbe<'_>) {
    let (children, link) = (p.sibling("_child"), Tag::new("~parent", "a"));
    let child = |id| Write { tag: vec![link.clone()], ..children.first(id) };
    let mut parent = p.create("a").await;
    children.create("taken").await;
    assert_eq!(p.attempt(&Write { spawns: vec![child("1")], ..p.first("a") }).await, None);
    for (ids, culprit) in [(["1", "taken"], "taken"), (["1", "1"], "1")] {
        let verdict = p.verdict(&Write { spawns: ids.map(child).into(), ..next(&parent) }).await;
        assert!(matches!(&verdict, Verdict::Taken(Taken::Id(id)) if *id == children.key(culprit)), "{verdict:?}");
    }
    assert_eq!((children.load("1", None).await.record, p.record("a").await.stamp), (None, parent.stamp));

    let letters = vec![children.letter("1", "k"), p.letter("a", "own"), children.letter("2", "k")];
    p.step(&mut parent, |write| (write.spawns, write.letters) = (vec![child("2"), child("1")], letters)).await;
    assert_eq!(children.with_tag(&link).await, ["1", "2"]);
    assert_eq!((children.journal("1").await.len(), p.inbox("a").await), (1, vec!["own".into()]));
    assert_eq!(children.due_ids().await, ["1", "2"]);
    assert_eq!(p.attempt(&parent).await, None, "a write that is sent again is stale");
}

async fn racing_parents_of_one_id_have_one_winner(p: StoreProbe<'_>) {
    for round in 0..6 {
        let parent = |racer| {
            let spawns = [format!("{round}-shared"), format!("{round}-{racer}-own")].map(|id| p.first(&id));
            Write { spawns: spawns.into(), ..p.first(&format!("{round}-{racer}")) }
        };
        let parents: Vec<_> = (0..3).map(parent).collect();
        let verdicts = if round == 0 {
            p.subject.commit(&parents).await.expect("commit failed")
        } else {
            join_all(parents.iter().map(|parent| p.verdict(parent))).await
        };
        assert_eq!(verdicts.iter().filter(|verdict| matches!(verdict, Verdict::Taken(_))).count(), 2, "{verdicts:?}");
        assert_eq!(p.counts().await[0].instances, 3 * (round + 1));
    }
}

async fn a_spawn_takes_a_unique_value(p: StoreProbe<'_>) {
    let value = Tag::unique("label", "1");
    p.subject.enqueue_by(&value, &p.letter("", "early"), 9, super::probe::DAY).await.expect("enqueue_by failed");
    let child = |id| Write { tag: vec![value.clone()], ..p.first(id) };
    let verdict = p.verdict(&Write { spawns: vec![child("1"), child("2")], ..p.first("a") }).await;
    assert!(matches!(&verdict, Verdict::Taken(Taken::Value { owner, .. }) if owner == "1"), "{verdict:?}");
    p.apply(&Write { spawns: vec![child("1")], ..p.first("a") }).await;
    assert_eq!(p.inbox("1").await, ["early"]);
}

async fn a_broadcast_reaches_each_instance_with_the_tag(p: StoreProbe<'_>) {
    let (children, live) = (p.sibling("_child"), Tag::new("~live", "a"));
    let child = |id: &str| Write { tag: vec![live.clone()], ..children.first(id) };
    let mut parent = Write { spawns: (0..BATCH + 5).map(|n| child(&n.to_string())).collect(), ..p.first("a") };
    p.apply(&parent).await;
    children.apply(&Write { untag: vec![live.clone()], ..next(&child("0")) }).await;
    assert!(children.purge("1", child("1").stamp).await);
    children.apply(&Write { stamp: Stamp::new(8, 1), ..children.first("1") }).await;
    children.send("2", "stop").await;

    let broadcasts = vec![Broadcast::new(live.clone(), children.letter("ignored", "stop"))];
    p.step(&mut parent, |write| (write.spawns, write.broadcasts) = (vec![child("new")], broadcasts)).await;
    for (id, letters) in [("0", 0), ("1", 0), ("2", 1), ("3", 1), ("new", 1)] {
        assert_eq!(children.inbox(id).await.len(), letters, "in the inbox of {id}");
    }
    assert_eq!(children.due_ids().await.len(), BATCH + 4);
}

async fn a_letter_for_one_incarnation_reaches_no_other(p: StoreProbe<'_>) {
    p.create("a").await;
    let letter = |id, key, incarnation| Letter { incarnation: Some(incarnation), ..p.letter(id, key) };
    let letters = vec![letter("a", "old", 6), letter("a", "right", 7), letter("absent", "k", 7), letter("b", "own", 7)];
    p.apply(&Write { letters, ..p.first("b") }).await;
    assert_eq!((p.inbox("a").await, p.receipt("a", "old").await), (vec!["right".into()], None));
    assert_eq!(p.inbox("b").await, ["own"]);
}

async fn notices_are_not_counted(p: StoreProbe<'_>) {
    let mut parent = p.create("a").await;
    let keys = ["1", "2", "3"].map(|n| format!("{NOTICE_PREFIX}{n}"));
    p.apply(&Write { letters: keys.iter().map(|key| p.letter("a", key)).collect(), ..p.first("child") }).await;
    let head = async || {
        let loaded = p.load("a", None).await;
        (loaded.mail.map(|mail| mail.key), loaded.inbox_len, loaded.deferred_len)
    };
    assert_eq!((head().await, p.due_ids().await), ((Some(keys[0].clone()), 0, 0), vec!["a".into()]));
    assert_eq!(p.enqueue(&p.letter("a", "\u{10ffff}"), 1).await, Enqueued::Added);
    assert_eq!(p.enqueue(&p.letter("a", "more"), 1).await, Enqueued::Full);
    p.step(&mut parent, |write| (write.consume, write.defer) = (Some(keys[0].clone()), Some(keys[1].clone()))).await;
    p.step(&mut parent, |write| write.defer = Some("\u{10ffff}".into())).await;
    assert_eq!(head().await, (Some(keys[2].clone()), 1, 1));
    p.step(&mut parent, |write| (write.defer, write.recall_one) = (Some(keys[2].clone()), Some(keys[1].clone()))).await;
    assert_eq!(head().await, (Some(keys[1].clone()), 1, 1));
    p.step(&mut parent, |write| (write.consume, write.recall) = (Some(keys[1].clone()), true)).await;
    assert_eq!(head().await, (Some(keys[2].clone()), 1, 0));
}
