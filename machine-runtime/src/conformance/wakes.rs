//! Wake times, `renew` and `due`.

use std::time::Duration;

use super::probe::{DAY, StoreProbe, next, pause, sorted, wake_after, wake_at};
use crate::store::{Record, Store, Timestamp, Wake, Write};

checks!(dyn Store:
    the_wake_time_is_the_earlier_of_two,
    a_renewal_moves_only_the_wake_time,
    a_renewal_needs_the_lease,
    due_lists_the_earliest_first,
    due_knows_the_next_wake_time,
    due_follows_each_commit,
    nothing_is_due_early_or_late,
    mail_makes_due_only_what_takes_it,
    timers_and_mail_each_have_the_limit,
);

async fn the_wake_time_is_the_earlier_of_two(p: StoreProbe<'_>) {
    let times = [None, Some(Timestamp::from_millis(1)), Some(Timestamp::MAX)];
    let delays = [None, Some(Duration::ZERO), Some(Duration::from_nanos(1)), Some(DAY), Some(Duration::MAX)];
    let wakes = times.into_iter().flat_map(|at| delays.map(|after| Wake { at, after }));
    let mut writes: Vec<_> = wakes.enumerate().map(|(n, wake)| Write { wake, ..p.first(&n.to_string()) }).collect();
    for _ in ["created", "updated"] {
        for (write, time) in writes.iter().zip(p.commit(&writes).await) {
            let expected = write.wake.resolve(time.expect("a write was stale"));
            assert_eq!(p.record(&write.instance.id).await.wake_at, expected, "{:?}", write.wake);
        }
        writes = writes.iter().map(|write| Write { wake: write.wake, ..next(write) }).collect();
    }
}

async fn a_renewal_moves_only_the_wake_time(p: StoreProbe<'_>) {
    let write = Write { lease: Some(5), wake: wake_at(1), ..p.first("a") };
    p.apply(&write).await;
    let record = p.record("a").await;
    p.tick().await;
    // The first renews a lease that has run out, and the second shortens one.
    for lifetime in [DAY * 2, DAY, Duration::MAX, Duration::MAX] {
        let earliest = p.now().await.after(lifetime);
        assert!(p.renew("a", 5, lifetime).await, "the lease was not renewed for {lifetime:?}");
        let latest = p.now().await.after(lifetime);
        let renewed = p.record("a").await;
        assert!(renewed.wake_at.is_some_and(|at| (earliest..=latest).contains(&at)), "{lifetime:?} gave {renewed:?}");
        assert_eq!(Record { wake_at: record.wake_at, ..renewed }, record);
        assert_eq!(p.due_ids().await, [""; 0]);
    }
    assert_eq!(p.journal("a").await.len(), 1);
    p.apply(&next(&write)).await;
}

async fn a_renewal_needs_the_lease(p: StoreProbe<'_>) {
    let q = p.sibling("2");
    let leased = |p: &StoreProbe<'_>, id, lease| Write { lease, wake: wake_at(1), ..p.first(id) };
    let writes = [leased(&p, "a", Some(1)), leased(&p, "b", Some(2)), leased(&p, "c", None), leased(&q, "a", Some(2))];
    p.apply_all(&writes).await;
    let leases = [(p.key("a"), 2), (p.key("b"), 2), (p.key("c"), 0), (p.key("d"), 2), (q.key("a"), 2)];
    assert_eq!(p.subject.renew(&leases, DAY).await.expect("renew failed"), [false, true, false, false, true]);
    assert_eq!(p.due_ids().await, ["a", "c"]);
    p.apply(&next(&writes[1])).await;
    assert!(!p.renew("b", 2, DAY).await, "a lease that a commit gave up was renewed");
    assert_eq!(p.record("b").await.wake_at, None);
}

async fn due_lists_the_earliest_first(p: StoreProbe<'_>) {
    let cases = [("a", 1, 40), ("b", 2, 30), ("c", 3, 10), ("d", 1, 20), ("e", 2, 50)];
    p.apply_all(&cases.map(|(id, version, at)| on_version(&p, id, version, wake_at(at)))).await;
    p.apply_all(&[p.first("idle"), on_version(&p, "later", 1, wake_after(DAY))]).await;
    assert_eq!(p.due(&[1, 2], 10).await.ids, ["d", "b", "a", "e"]);
    assert_eq!(p.due(&[2, 1], 2).await.ids, ["d", "b"]);
    assert_eq!(p.due(&[3, 4], 10).await.ids, ["c"]);
    assert_eq!(p.due(&[1, 2], 0).await.ids, [""; 0]);
    assert_eq!(p.due(&[], 10).await.ids, [""; 0]);
}

async fn due_knows_the_next_wake_time(p: StoreProbe<'_>) {
    let before = p.now().await;
    let nothing = p.due(&[1], 10).await;
    assert_eq!(nothing.next, None);
    assert!((before..=p.now().await).contains(&nothing.now), "`due` must tell the store's time");

    let day = |days| before.after(DAY * days);
    let cases = [("a", 1, day(4)), ("b", 1, day(3)), ("c", 2, day(2)), ("d", 3, day(1)), ("e", 1, before)];
    p.apply_all(&cases.map(|(id, version, at)| on_version(&p, id, version, wake_at(at.millis())))).await;
    assert_eq!(p.due(&[1], 1).await.next, Some(day(3)));
    assert_eq!(p.due(&[1, 2], 1).await.next, Some(day(2)));
    assert_eq!(p.due(&[4], 1).await.next, None);
}

async fn due_follows_each_commit(p: StoreProbe<'_>) {
    let mut write = p.create("a").await;
    for (wake, due) in [(wake_at(1), 1), (wake_after(DAY), 0), (wake_after(Duration::ZERO), 1), (Wake::default(), 0)] {
        p.step(&mut write, |write| write.wake = wake).await;
        assert_eq!(p.due_ids().await.len(), due, "with {wake:?}");
    }
    p.send("a", "key").await;
    for wake in [wake_at(1), Wake::default()] {
        p.step(&mut write, |write| (write.listing.version, write.wake) = (write.listing.version + 1, wake)).await;
        let version = write.listing.version;
        assert_eq!(p.due(&[version - 1], 10).await.ids, [""; 0], "it left version {}", version - 1);
        assert_ne!(p.due(&[version], 10).await.ids, [""; 0], "it moved to version {version}");
    }
}

async fn nothing_is_due_early_or_late(p: StoreProbe<'_>) {
    let delay = Duration::from_millis(50);
    let wake = p.apply(&Write { wake: wake_after(delay), ..p.first("a") }).await.after(delay);
    let mut due = p.due(&[1], 10).await;
    while due.now < wake {
        assert_eq!((due.ids.len(), due.next), (0, Some(wake)), "at {:?}", due.now);
        pause().await;
        due = p.due(&[1], 10).await;
    }
    assert_eq!((due.ids.len(), due.next), (1, None), "at {:?}, for {wake:?}", due.now);
}

async fn mail_makes_due_only_what_takes_it(p: StoreProbe<'_>) {
    let mut write = Write { takes_mail: false, ..p.first("a") };
    p.apply(&write).await;
    p.send("a", "x").await;
    assert_eq!(p.due_ids().await, [""; 0], "it takes no mail");
    let steps: [(_, fn(&mut Write), _); 6] = [
        ("it takes mail", |write| write.takes_mail = true, 1),
        ("it takes none again", |write| write.takes_mail = false, 0),
        ("it takes mail again", |write| write.takes_mail = true, 1),
        ("the letter is deferred", |write| write.defer = Some("x".into()), 0),
        ("the letter is recalled", |write| write.recall = true, 1),
        ("the letter is consumed", |write| write.consume = Some("x".into()), 0),
    ];
    for (reason, change, due) in steps {
        p.step(&mut write, change).await;
        assert_eq!(p.due_ids().await.len(), due, "{reason}");
    }
    p.apply(&Write { letters: vec![p.letter("a", "y"), p.letter("a", "z")], ..p.first("sender") }).await;
    assert_eq!(p.due_ids().await, ["a"], "a commit sent it letters");
    p.step(&mut write, |write| write.consume = Some("y".into())).await;
    assert_eq!(p.due_ids().await, ["a"], "one letter is left");
    assert_eq!(p.due(&[2], 10).await.ids, [""; 0], "it is on another version");
}

async fn timers_and_mail_each_have_the_limit(p: StoreProbe<'_>) {
    // Letters that make nothing due come first, and must not use up the limit.
    p.apply_all(&[Write { takes_mail: false, ..p.first("busy") }, on_version(&p, "elsewhere", 2, Wake::default())])
        .await;
    for id in ["busy", "elsewhere", "mail 1", "mail 2", "mail 3"] {
        p.attempt(&p.first(id)).await;
        for key in ["x", "y", "z"] {
            p.send(id, key).await;
        }
    }
    p.apply_all(&[1, 2, 3].map(|n| on_version(&p, &format!("timer {n}"), 1, wake_at(n)))).await;
    let ids = sorted(p.due(&[1], 2).await.ids);
    let [first, second, timers @ ..] = &ids[..] else { panic!("only {ids:?} are due") };
    assert!(first.starts_with("mail") && second.starts_with("mail") && first != second, "{ids:?}");
    assert_eq!(timers, ["timer 1", "timer 2"]);
}

fn on_version(p: &StoreProbe<'_>, id: &str, version: u32, wake: Wake) -> Write {
    let mut write = Write { wake, ..p.first(id) };
    write.listing.version = version;
    write
}
