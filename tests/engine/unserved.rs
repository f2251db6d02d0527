//! Instances that no running program can serve. All times are virtual.

use std::time::Duration;

use machine_runtime::{MemoryStore, state_machine};
use tokio::time::sleep;

use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

state_machine! {
    durable machine Old { name: "hold", initial: Held, terminal: [Released] }
    transitions { Held + after(1s) => Released }
}

state_machine! {
    durable machine New { name: "hold", initial: Held, terminal: [Released], versions: 1..=2 }
    transitions { Held + after(1s) => Released, Held + Extend => Held { versions: 2.. } }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_that_strands_instances_is_logged_and_they_are_listed() {
    let (log, store) = (Log::start(), MemoryStore::new());
    let new = New::engine(store.clone(), ()).start().await.unwrap();
    new.create("stranded", ()).await.unwrap();
    new.shutdown().await;
    let old = Old::engine(store, ()).start().await.unwrap();
    old.create("healthy", ()).await.unwrap();
    sleep(MINUTE).await;
    let lines = log.take();
    assert!(lines.iter().all(|line| line.contains("stranded")), "{lines:?}");
    assert!(matches!(&lines[..], [at_start, later] if at_start.starts_with("WARN") && later.contains("instances=1")));

    let overdue = old.admin().overdue(30 * SECOND, 10).await.unwrap();
    assert!(matches!(&overdue[..], [one] if one.id == "stranded" && one.version == 2 && one.unreadable.is_none()));
    assert_eq!(old.admin().overdue(MINUTE, 10).await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn instances_that_a_newer_program_serves_are_not_reported() {
    let (log, store) = (Log::start(), MemoryStore::new());
    let old = Old::engine(store.clone(), ()).start().await.unwrap();
    let new = New::engine(store, ()).start().await.unwrap();
    for number in 0..60 {
        new.create(number.to_string(), ()).await.unwrap();
        sleep(SECOND / 2).await;
    }
    assert_eq!((old.admin().overdue(SECOND, 10).await.unwrap(), log.take()), (vec![], vec![]));
}

#[tokio::test(start_paused = true)]
async fn records_of_a_newer_format_neither_delay_a_timer_nor_flood_the_log() {
    const NEWER: usize = 3000;
    let (log, store) = (Log::start(), Crowded::new());
    let writer = Old::engine(store.inner.clone(), ()).start().await.unwrap();
    for id in (0..NEWER).map(|number| number.to_string()) {
        writer.create(&id, ()).await.unwrap();
        rewrite_body(&store.inner, "hold", &id, |body| body.replace(r#""format":1"#, r#""format":99"#)).await;
    }
    writer.shutdown().await;
    sleep(2 * SECOND).await;

    let holds = Old::engine(store.clone(), ()).poll_interval(SECOND).start().await.unwrap();
    for (id, within) in [("first", 2 * SECOND), ("second", SECOND + SECOND / 5)] {
        holds.create(id, ()).await.unwrap();
        sleep(within).await;
        assert_eq!(state(&holds, id).await, OldState::Released);
    }
    sleep(10 * SECOND).await;
    let lines = log.take();
    assert!(lines.len() <= 3 && lines[0].contains("newer release"), "{lines:?}");
    assert!(lines.last().unwrap().starts_with("ERROR"), "{lines:?}");
    assert!(store.calls("load") < 3 * NEWER / 32, "{} loads", store.calls("load"));

    let overdue = holds.admin().overdue(10 * SECOND, 5).await.unwrap();
    assert_eq!(overdue.len(), 5);
    assert!(overdue.iter().all(|one| one.unreadable.as_ref().is_some_and(|why| why.contains("newer release"))));
}
