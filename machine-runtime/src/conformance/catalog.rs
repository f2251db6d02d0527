//! `list`, `counts`, traffic and definitions.

use super::probe::{BATCH, LARGEST, StoreProbe, next};
use crate::store::{Count, Filter, Listed, Listing, Status, Store, StoredDefinition, Traffic, VersionStatus, Write};

checks!(dyn Store:
    instances_under_a_lease_are_listed_and_counted,
    list_gives_the_listing_columns,
    list_is_paged_by_id,
    each_field_of_a_filter_narrows_the_list,
    time_filters_are_strict,
    counts_follow_each_commit,
    traffic_adds_up,
    define_needs_the_revision_before_its_own,
    definitions_are_in_order,
);

async fn list_gives_the_listing_columns(p: StoreProbe<'_>) {
    let mut write = p.first("a");
    let created_at = p.apply(&write).await;
    p.tick().await;
    let listing = Listing { version: 2, state: "Open".into(), entering: Some("Paid".into()), status: Status::TimedOut };
    let updated_at = p.step(&mut write, |write| write.listing = listing.clone()).await;
    let lines = p.subject.list(&p.machine, &Filter::default(), None, 10).await.expect("list failed");
    assert_eq!(lines, [Listed { id: "a".into(), stamp: write.stamp, listing, created_at, updated_at }]);
}

async fn list_is_paged_by_id(p: StoreProbe<'_>) {
    let ids: Vec<_> = (0..BATCH).map(|n| format!("{n:03}")).collect();
    for half in ids.chunks(BATCH / 2).rev() {
        p.apply_all(&half.iter().map(|id| p.first(id)).collect::<Vec<_>>()).await;
    }
    let all = Filter::default();
    let mut after = None;
    for page in ids.chunks(110) {
        assert_eq!(p.ids(&all, after, 110).await, page);
        after = page.last().map(String::as_str);
    }
    assert_eq!(p.ids(&all, after, 110).await, [""; 0]);
    assert_eq!(p.ids(&all, Some("009 is no id"), 1).await, ["010"]);
    assert_eq!(p.ids(&all, None, 0).await, [""; 0]);
    assert_eq!(p.ids(&all, None, usize::MAX).await, ids);
}

async fn each_field_of_a_filter_narrows_the_list(p: StoreProbe<'_>) {
    populate(&p).await;
    let all = Filter::default;
    let cases = [
        (all(), "abcde"),
        (all().state("Open"), "acd"),
        (all().state("Nowhere"), ""),
        (all().status(Status::Running), "abde"),
        (all().status(Status::Failed), "c"),
        (all().version(2), "d"),
        (all().state("Open").status(Status::Running), "ad"),
        (all().state("Open").status(Status::Running).version(1), "a"),
    ];
    for (filter, ids) in cases {
        assert_eq!(p.ids(&filter, None, 10).await.concat(), ids, "{filter:?}");
    }
    assert_eq!(p.ids(&all().state("Open"), Some("a"), 1).await, ["c"], "the limit counts only what matches");
}

async fn time_filters_are_strict(p: StoreProbe<'_>) {
    let a = p.create("a").await;
    p.tick().await;
    let b_created = p.apply(&p.first("b")).await;
    p.tick().await;
    let a_updated = p.apply(&next(&a)).await;
    let all = Filter::default;
    let cases = [
        (all().created_before(b_created.into()), "a"),
        (all().created_before(a_updated.into()), "ab"),
        (all().updated_before(b_created.into()), ""),
        (all().updated_before(a_updated.into()), "b"),
        (all().created_before(b_created.into()).updated_before(a_updated.into()), ""),
    ];
    for (filter, ids) in cases {
        assert_eq!(p.ids(&filter, None, 10).await.concat(), ids, "{filter:?}");
    }
}

async fn counts_follow_each_commit(p: StoreProbe<'_>) {
    assert_eq!(p.counts().await, []);
    let mut writes = populate(&p).await;
    p.sibling("2").create("a").await;
    let mut counts = vec![
        Count::new(1, "Open", Status::Running, 1),
        Count::new(1, "Open", Status::Failed, 1),
        Count::new(1, "Paid", Status::Running, 2),
        Count::new(2, "Open", Status::Running, 1),
    ];
    assert_eq!(p.counts().await, counts);
    p.step(&mut writes[0], |write| write.listing.state = "Paid".into()).await;
    counts[2].instances = 3;
    assert_eq!(p.counts().await, counts[1..], "a state that was left empty has no count");
}

async fn traffic_adds_up(p: StoreProbe<'_>) {
    assert_eq!(p.traffic().await, []);
    p.sibling("2").add_traffic(&[Traffic::new(1, "x", 100)]).await;
    p.add_traffic(&[Traffic::new(1, "x", 1), Traffic::new(1, "y", LARGEST - 1)]).await;
    p.add_traffic(&[Traffic::new(1, "y", 1), Traffic::new(2, "x", 5)]).await;
    assert_eq!(p.traffic().await, [Traffic::new(1, "x", 1), Traffic::new(1, "y", LARGEST), Traffic::new(2, "x", 5)]);
}

async fn define_needs_the_revision_before_its_own(p: StoreProbe<'_>) {
    assert!(!p.define(&p.definition(1, 2)).await, "revision 2 came first");
    assert_eq!(p.definitions().await, []);
    for (revision, status) in (1..).zip([VersionStatus::Draft, VersionStatus::Published, VersionStatus::Deprecated]) {
        let definition = StoredDefinition { status, ..p.definition(1, revision) };
        assert!(p.define(&definition).await, "revision {revision} was refused");
        for wrong in [1, revision, revision + 2] {
            let stale = StoredDefinition { body: b"stale".into(), ..p.definition(1, wrong) };
            assert!(!p.define(&stale).await, "revision {wrong} followed {revision}");
        }
        assert_eq!(p.definitions().await, [definition]);
    }
}

async fn definitions_are_in_order(p: StoreProbe<'_>) {
    let (upper, lower) = (p.sibling("B"), p.sibling("a"));
    let in_order =
        [upper.definition(2, 1), upper.definition(10, 1), upper.definition(u32::MAX, 1), lower.definition(1, 1)];
    for definition in in_order.iter().rev() {
        assert!(p.define(definition).await);
    }
    assert_eq!(upper.definitions().await, in_order[..3]);
    assert_eq!(p.definitions().await, []);
    let mut all = p.subject.definitions(None).await.expect("definitions failed");
    all.retain(|definition| definition.machine.starts_with(&*p.machine));
    assert_eq!(all, in_order);
}

async fn populate(p: &StoreProbe<'_>) -> [Write; 5] {
    let lines = [
        ("a", 1, "Open", Status::Running),
        ("b", 1, "Paid", Status::Running),
        ("c", 1, "Open", Status::Failed),
        ("d", 2, "Open", Status::Running),
        ("e", 1, "Paid", Status::Running),
    ];
    let writes = lines.map(|(id, version, state, status)| Write {
        listing: Listing { version, state: state.into(), entering: None, status },
        ..p.first(id)
    });
    p.apply_all(&writes).await;
    writes
}

async fn instances_under_a_lease_are_listed_and_counted(p: StoreProbe<'_>) {
    for (id, lease) in [("a", Some(1)), ("b", None), ("c", Some(1)), ("d", Some(1))] {
        let mut write = Write { lease, ..p.first(id) };
        write.listing.state = if id == "d" { "Shut" } else { "Open" }.into();
        p.apply(&write).await;
    }
    assert_eq!(p.ids(&Filter::default().state("Open"), None, 9).await, ["a", "b", "c"]);
    assert_eq!(p.ids(&Filter::default().status(Status::Running), Some("a"), 2).await, ["b", "c"]);
    assert_eq!(p.ids(&Filter::default().state("Shut").version(1), None, 9).await, ["d"]);
    assert!(p.ids(&Filter::default().version(2), None, 9).await.is_empty());
    assert_eq!(
        p.counts().await,
        [Count::new(1, "Open", Status::Running, 3), Count::new(1, "Shut", Status::Running, 1)]
    );
}
