//! Tags, unique values, and the mail that waits for one.

use std::slice::from_ref;
use std::time::Duration;

use futures_util::future::{join, join_all};

use super::probe::{DAY, StoreProbe, awkward_names, next, sorted};
use crate::store::{Count, Enqueued, Filter, Purge, Routed, Stamp, Status, Store, Tag, Taken, Verdict, Write};

checks!(dyn Store:
    instances_are_listed_by_their_tags,
    tags_compare_bytewise,
    a_state_matches_its_leaves,
    a_unique_value_has_one_owner,
    racing_claims_have_one_winner,
    a_purge_frees_values,
    orphans_match_nothing_and_are_swept,
    early_mail_waits_for_the_value,
    a_value_keeps_its_keys,
    early_mail_expires,
    a_sender_and_a_committer_never_miss_each_other,
    a_letter_is_delivered_or_expires_and_never_both,
);

impl StoreProbe<'_> {
    async fn create_with(&self, id: &str, tags: &[Tag]) -> Write {
        let write = Write { tag: tags.to_vec(), ..self.first(id) };
        self.apply(&write).await;
        write
    }

    pub(super) async fn with_tag(&self, tag: &Tag) -> Vec<String> {
        self.ids(&Filter::default().tag(tag.clone()), None, 1000).await
    }

    async fn send_by(&self, tag: &Tag, key: &str, capacity: u32, lifetime: Duration) -> (Option<String>, Enqueued) {
        let routed = self.subject.enqueue_by(tag, &self.letter("ignored", key), capacity, lifetime).await;
        let Routed { id, enqueued } = routed.expect("enqueue_by failed");
        (id, enqueued)
    }

    async fn expire(&self, limit: usize) -> (Vec<String>, bool) {
        let expired = self.subject.expire_mail(&self.machine, limit).await.expect("expire_mail failed");
        (expired.letters.into_iter().map(|(_, mail)| mail.key).collect(), expired.more)
    }

    async fn early_mail(&self) -> Vec<(Tag, String)> {
        let letters = self.subject.early_mail(&self.machine, 100).await.expect("early_mail failed");
        sorted(letters.into_iter().map(|(tag, mail)| (tag, mail.key)).collect())
    }

    /// The instance that has a value which the write wants.
    async fn obstacle(&self, write: &Write) -> String {
        match self.verdict(write).await {
            Verdict::Taken(Taken::Value { tag, owner }) if write.tag.contains(&tag) => owner,
            other => panic!("a write that wants another's value was answered {other:?}"),
        }
    }
}

async fn instances_are_listed_by_their_tags(p: StoreProbe<'_>) {
    let (red, blue, big) = (Tag::new("colour", "red"), Tag::new("colour", "blue"), Tag::new("size", "red"));
    let mut a = p.create_with("a", &[red.clone(), big.clone()]).await;
    let mut c = p.create_with("c", &[red.clone(), blue.clone()]).await;
    p.apply_all(&[Write { tag: vec![red.clone()], ..p.first("b") }, p.first("plain")]).await;
    p.sibling("x").create_with("other", from_ref(&red)).await;
    p.step(&mut c, |write| (write.listing.state, write.listing.status) = ("Shut".into(), Status::Finished)).await;
    let reds = Filter::default().index("colour", "red");
    assert_eq!(p.ids(&reds, None, 10).await, ["a", "b", "c"]);
    assert_eq!(p.ids(&reds, Some("a"), 1).await, ["b"]);
    assert_eq!(p.ids(&reds.clone().tag(big.clone()), None, 10).await, ["a"]);
    assert_eq!(p.ids(&reds.clone().state("Shut"), None, 1).await, ["c"]);
    assert_eq!(p.ids(&reds.clone().status(Status::Running).version(1), None, 10).await, ["a", "b"]);
    assert!(p.ids(&reds.clone().version(2), None, 10).await.is_empty());
    assert!(p.ids(&reds.updated_before(std::time::UNIX_EPOCH), None, 10).await.is_empty());

    let counts =
        async |value| sorted(p.subject.tag_counts(&p.machine, "colour", value).await.expect("tag_counts failed"));
    let (open, shut) = (Count::new(1, "Open", Status::Running, 2), Count::new(1, "Shut", Status::Finished, 1));
    let all = [("blue".to_owned(), shut.clone()), ("red".to_owned(), open), ("red".to_owned(), shut)];
    assert_eq!(counts(None).await, all);
    assert_eq!(counts(Some("red")).await, all[1..]);

    assert_eq!(p.attempt(&Write { untag: vec![red.clone()], tag: vec![blue.clone()], ..p.first("b") }).await, None);
    p.step(&mut a, |write| (write.untag, write.tag) = (vec![red.clone()], vec![blue.clone()])).await;
    assert_eq!(p.with_tag(&red).await, ["b", "c"]);
    assert_eq!(p.with_tag(&blue).await, ["a", "c"]);
    assert_eq!(p.with_tag(&big).await, ["a"]);
}

async fn tags_compare_bytewise(p: StoreProbe<'_>) {
    let names = awkward_names();
    let tags = |name: &String| vec![Tag::unique("by", name), Tag::new(name, "value")];
    p.apply_all(&Vec::from_iter(names.iter().map(|name| Write { tag: tags(name), ..p.first(name) }))).await;
    for name in &names {
        for tag in tags(name) {
            assert_eq!(p.with_tag(&tag).await, [&**name], "{tag:?}");
        }
    }
}

async fn a_state_matches_its_leaves(p: StoreProbe<'_>) {
    p.create_with("a", &[Tag::leaf("Charging"), Tag::leaf("Scoring")]).await;
    let mut b = p.create("b").await;
    p.step(&mut b, |write| write.listing.state = "Charging".into()).await;
    p.create_with("c", &[Tag::leaf("Charging"), Tag::leaf("Open"), Tag::new("size", "1")]).await;
    let charging = Filter::default().state("Charging");
    assert_eq!(p.ids(&charging, None, 10).await, ["a", "b", "c"]);
    assert_eq!(p.ids(&charging, None, 2).await, ["a", "b"]);
    assert_eq!(p.ids(&charging, Some("b"), 2).await, ["c"]);
    assert!(p.ids(&charging.clone().status(Status::Failed), None, 10).await.is_empty());
    assert_eq!(p.ids(&charging.index("size", 1), None, 10).await, ["c"]);
    assert_eq!(p.ids(&Filter::default().state("Open"), None, 10).await, ["a", "c"]);
    assert_eq!(p.counts().await.iter().map(|count| count.instances).sum::<u64>(), 3, "leaves were counted");
}

async fn a_unique_value_has_one_owner(p: StoreProbe<'_>) {
    let (value, free) = (Tag::unique("intent", "1"), Tag::unique("intent", "2"));
    let mut a = p.create_with("a", from_ref(&value)).await;
    p.sibling("x").create_with("other", from_ref(&value)).await;
    let wants_both =
        Write { tag: vec![free.clone(), value.clone()], letters: vec![p.letter("a", "k")], ..p.first("b") };
    assert_eq!(p.obstacle(&wants_both).await, "a");
    assert_eq!((p.load("b", None).await.record, p.inbox("a").await), (None, vec![]));
    let mut b = p.create_with("b", from_ref(&free)).await;
    assert_eq!(p.attempt(&wants_both).await, None, "a stale write is stale, whatever it wants");

    let verdicts = p.subject.commit(&[Write { tag: vec![value.clone()], ..next(&b) }, p.first("c")]).await;
    assert!(matches!(verdicts.as_deref(), Ok([Verdict::Taken(_), Verdict::Applied(_)])), "{verdicts:?}");
    p.step(&mut a, |write| (write.untag, write.tag) = (vec![value.clone()], vec![value.clone()])).await;
    assert_eq!(p.obstacle(&Write { tag: vec![value.clone()], ..next(&b) }).await, "a");
    p.step(&mut a, |write| write.untag = vec![value.clone()]).await;
    p.step(&mut b, |write| write.tag = vec![value.clone()]).await;
    assert_eq!(p.with_tag(&value).await, ["b"]);
    assert_eq!(p.obstacle(&Write { tag: vec![value], ..next(&a) }).await, "b");
}

async fn racing_claims_have_one_winner(p: StoreProbe<'_>) {
    for round in 0..6 {
        let tags = [Tag::unique("x", round.to_string()), Tag::unique("y", round.to_string())];
        let claim = |racer: usize| {
            let tag = vec![tags[racer % 2].clone(), tags[1 - racer % 2].clone()];
            Write { tag, ..p.first(&format!("{round}-{racer}")) }
        };
        let claims: Vec<_> = (0..4).map(claim).collect();
        let verdicts = if round == 0 {
            p.subject.commit(&claims).await.expect("commit failed")
        } else {
            join_all(claims.iter().map(|claim| p.verdict(claim))).await
        };
        let winners = claims.iter().zip(&verdicts).filter(|(_, verdict)| matches!(verdict, Verdict::Applied(_)));
        let winners: Vec<_> = winners.map(|(claim, _)| claim.instance.id.to_string()).collect();
        let taken = verdicts.iter().filter(|verdict| matches!(verdict, Verdict::Taken(_))).count();
        assert_eq!((winners.len(), taken), (1, 3), "{verdicts:?}");
        assert_eq!((&p.with_tag(&tags[0]).await, &p.with_tag(&tags[1]).await), (&winners, &winners));
    }
}

async fn a_purge_frees_values(p: StoreProbe<'_>) {
    let tags = [Tag::unique("intent", "1"), Tag::new("colour", "red")];
    let a = p.create_with("a", &tags).await;
    let purge = async |expected| {
        let purge = Purge { instance: p.key("a"), expected, untag: tags.to_vec(), ..Purge::default() };
        p.subject.purge_with(&purge).await.expect("purge_with failed")
    };
    assert!(!purge(next(&a).stamp).await);
    assert_eq!(p.obstacle(&Write { tag: tags.to_vec(), ..p.first("b") }).await, "a");
    assert!(purge(a.stamp).await);
    assert_eq!((p.load("a", None).await.record, p.journal("a").await), (None, vec![]));
    let swept = p.subject.sweep(&p.machine, None, 10).await.expect("sweep failed");
    assert_eq!((swept.orphans, swept.next), (vec![], None));
    p.create_with("b", &tags).await;
}

async fn orphans_match_nothing_and_are_swept(p: StoreProbe<'_>) {
    let (red, value) = (Tag::new("colour", "red"), |id: &str| Tag::unique("intent", id));
    for id in ["a", "b", "c", "d", "e"] {
        let write = p.create_with(id, &[red.clone(), value(id)]).await;
        assert!(id == "c" || p.purge(id, write.stamp).await);
    }
    p.apply(&Write { stamp: Stamp::new(8, 1), ..p.first("a") }).await;
    p.apply(&Write { stamp: Stamp::new(8, 1), tag: vec![red.clone()], ..p.first("b") }).await;
    p.create_with("heir", &[value("d")]).await;
    assert_eq!(p.with_tag(&red).await, ["b", "c"]);
    assert_eq!(p.send_by(&value("a"), "k", 9, DAY).await, (None, Enqueued::Added));
    let counts = p.subject.tag_counts(&p.machine, "colour", None).await.expect("tag_counts failed");
    assert_eq!(counts, [("red".to_owned(), Count::new(1, "Open", Status::Running, 2))]);

    for expected in [&["a", "a", "b", "d", "d", "e", "e"][..], &[]] {
        let (mut orphans, mut after) = (Vec::new(), None);
        loop {
            let swept = p.subject.sweep(&p.machine, after.as_ref(), 2).await.expect("sweep failed");
            orphans.extend(swept.orphans);
            let Some(next) = swept.next else { break };
            after = Some(next);
        }
        assert_eq!(sorted(orphans), expected);
    }
    assert_eq!(p.with_tag(&red).await, ["b", "c"]);
    assert_eq!(p.obstacle(&Write { tag: vec![value("d")], ..p.first("late") }).await, "heir");
    p.create_with("late", &[value("a")]).await;
    assert_eq!(p.inbox("late").await, ["k"]);
}

async fn early_mail_waits_for_the_value(p: StoreProbe<'_>) {
    let (value, other) = (Tag::unique("intent", "1"), Tag::unique("intent", "2"));
    let mut a = p.create("a").await;
    p.send("a", "used").await;
    for key in ["z", "used", "y"] {
        assert_eq!(p.send_by(&value, key, 3, DAY).await, (None, Enqueued::Added));
    }
    assert_eq!(p.send_by(&value, "x", 3, DAY).await, (None, Enqueued::Full));
    assert_eq!(p.send_by(&value, "z", 3, DAY).await, (None, Enqueued::Duplicate(b"sent z".into())));
    assert_eq!(p.send_by(&other, "z", 3, DAY).await, (None, Enqueued::Added));
    assert_eq!(p.attempt(&Write { tag: vec![value.clone()], ..p.first("a") }).await, None);
    assert_eq!((p.early_mail().await.len(), p.expire(10).await), (4, (vec![], false)));

    p.step(&mut a, |write| (write.tag, write.letters) = (vec![value.clone()], vec![p.letter("a", "own")])).await;
    assert_eq!(p.inbox("a").await, ["used", "z", "y", "own"]);
    assert_eq!(
        (p.mail("a", 2).await.remove(1).body, p.receipt("a", "z").await),
        (b"event z".into(), Some(b"sent z".into()))
    );
    assert_eq!(p.early_mail().await, [(other.clone(), "z".to_owned())]);
    assert_eq!(p.send_by(&value, "x", 4, DAY).await, (Some("a".into()), Enqueued::Full));
    assert_eq!(p.send_by(&value, "x", 5, DAY).await, (Some("a".into()), Enqueued::Added));
    p.create_with("b", &[other]).await;
    assert_eq!((p.inbox("b").await, p.due_ids().await), (vec!["z".to_owned()], vec!["a".to_owned(), "b".to_owned()]));
}

async fn a_value_keeps_its_keys(p: StoreProbe<'_>) {
    let value = Tag::unique("intent", "1");
    p.send_by(&value, "early", 9, DAY).await;
    let mut a = p.create_with("a", from_ref(&value)).await;
    p.send_by(&value, "late", 9, DAY).await;
    p.send("a", "direct").await;
    assert_eq!(p.send_by(&value, "direct", 9, DAY).await.1, Enqueued::Duplicate(b"sent direct".into()));
    p.step(&mut a, |write| write.untag = vec![value.clone()]).await;
    p.create_with("b", from_ref(&value)).await;
    for key in ["early", "late"] {
        assert_eq!(p.send_by(&value, key, 9, DAY).await.1, Enqueued::Duplicate(format!("sent {key}").into()));
    }
    assert_eq!((p.inbox("a").await.len(), p.inbox("b").await.len()), (3, 0));
}

async fn early_mail_expires(p: StoreProbe<'_>) {
    let (value, owned) = (Tag::unique("intent", "1"), Tag::unique("intent", "2"));
    p.create_with("owner", from_ref(&owned)).await;
    for (tag, key) in [(&value, "first"), (&owned, "delivered"), (&value, "second")] {
        p.send_by(tag, key, 9, Duration::ZERO).await;
        p.tick().await;
    }
    p.send_by(&value, "lasting", 9, DAY).await;
    p.sibling("x").send_by(&value, "other", 9, Duration::ZERO).await;
    let expired = p.subject.expire_mail(&p.machine, 2).await.expect("expire_mail failed");
    let [(tag, mail)] = &expired.letters[..] else { panic!("{expired:?}") };
    assert_eq!((tag, &*mail.key, &*mail.body, expired.more), (&value, "first", &b"event first"[..], true));
    assert_eq!(p.expire(2).await, (vec!["second".into()], false));
    assert_eq!(p.send_by(&value, "first", 9, DAY).await, (None, Enqueued::Added));
    p.create_with("a", &[value]).await;
    assert_eq!(p.inbox("a").await, ["lasting", "first"]);
    assert_eq!(p.obstacle(&Write { tag: vec![owned], ..p.first("b") }).await, "owner");
}

async fn a_sender_and_a_committer_never_miss_each_other(p: StoreProbe<'_>) {
    for round in 0..20 {
        let (id, value) = (round.to_string(), Tag::unique("intent", round.to_string()));
        let write = if round % 2 == 0 { p.first(&id) } else { next(&p.create(&id).await) };
        let senders = join_all(["x", "y", "x"].map(|key| p.send_by(&value, key, 9, DAY)));
        let (answers, _) = join(senders, p.apply(&Write { tag: vec![value.clone()], ..write })).await;
        assert_eq!(answers.iter().filter(|(_, enqueued)| *enqueued == Enqueued::Added).count(), 2, "{answers:?}");
        assert_eq!(sorted(p.inbox(&id).await), ["x", "y"], "in round {round}");
    }
    assert_eq!(p.early_mail().await, []);
}

async fn a_letter_is_delivered_or_expires_and_never_both(p: StoreProbe<'_>) {
    for round in 0..10 {
        let (id, value) = (round.to_string(), [Tag::unique("intent", round.to_string())]);
        p.send_by(&value[0], &id, 9, Duration::ZERO).await;
        let (((first, _), (second, _)), _) = join(join(p.expire(99), p.expire(99)), p.create_with(&id, &value)).await;
        assert_eq!([first, second, p.inbox(&id).await].concat(), [id]);
    }
}
