//! The listener that loses nothing.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use machine_runtime::admin::Admin;
use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{ActionResult, Builder, Change, MemoryStore, state_machine};
use tokio::time::sleep;

use crate::support::*;

state_machine! {
    durable machine Page { context: u32, initial: Draft, terminal: [Gone] }
    actions { edit => *ctx += 1 }
    transitions {
        Draft + Edit => _ { action: edit }
        Draft + Publish => Printing,
        Printing => Live { action: print }
        Live + Retract => Gone,
    }
}

idle_actions!(PageActions for Page: print);

type PageChange = Change<PageState, u32>;

/// A search service, which is down for the ids that a test says.
#[derive(Clone, Default)]
struct Search {
    heard: Arc<Mutex<Vec<PageChange>>>,
    down_for: Arc<Mutex<Vec<&'static str>>>,
    delay: Duration,
}

impl Search {
    fn engine(&self, store: MemoryStore) -> Builder<Page> {
        let search = self.clone();
        Page::engine(store, ()).feed("search", move |change| search.clone().hear(change))
    }

    async fn hear(self, change: PageChange) -> ActionResult {
        if !self.delay.is_zero() {
            sleep(self.delay).await;
        }
        if self.down_for.lock().unwrap().contains(&change.id.as_str()) {
            return Err("it is down".into());
        }
        self.heard.lock().unwrap().push(change);
        Ok(())
    }

    fn take(&self) -> Vec<String> {
        let line = |change: PageChange| {
            let kinds: Vec<_> = change.entries.iter().map(|entry| entry.kind).collect();
            format!(
                "{} {} {} {kinds:?}{}",
                change.id,
                change.state,
                change.ctx,
                if change.purged { " purged" } else { "" }
            )
        };
        std::mem::take(&mut *self.heard.lock().unwrap()).into_iter().map(line).collect()
    }
}

#[tokio::test]
async fn it_hears_of_each_kind_of_change_whoever_makes_it() {
    let (kit, search, mut tool) = (TestKit::new(), Search::default(), None);
    let pages = kit.start(|store| search.engine(tool.insert(store).clone())).await.unwrap();
    let tool = Admin::new(tool.unwrap(), "Page");
    pages.create("p", 0).fire(PageEvent::Edit).await.unwrap();
    pages.send("p", PageEvent::Retract).await.unwrap();
    kit.fail_next("print", Fault::Error, 1);
    pages.fire("p", PageEvent::Publish).await.unwrap_err();
    tool.retry("p").await.unwrap();
    kit.run_until_idle().await;
    tool.move_to("p", "Gone").await.unwrap();
    tool.purge("p").await.unwrap();
    pages.create("p", 9).await.unwrap();
    kit.run_until_idle().await;
    let expected = [
        "p Draft 1 [Created, Completed]",
        "p Draft 1 [Dropped]",
        "p Printing 1 [Completed]",
        "p Printing 1 [Parked]",
        "p Printing 1 [Retried]",
        "p Live 1 [Completed]",
        "p Gone 1 [Moved]",
        "p Gone 1 [] purged",
        "p Draft 9 [Created]",
    ];
    assert_eq!(search.take(), expected);
}

#[tokio::test]
async fn a_handler_that_fails_holds_up_only_its_own_instances_changes() {
    let (kit, search) = (TestKit::new(), Search::default());
    let pages = kit.start(|store| search.engine(store)).await.unwrap();
    search.down_for.lock().unwrap().push("a");
    for id in ["a", "b"] {
        pages.create(id, 0).await.unwrap();
        pages.fire(id, PageEvent::Edit).await.unwrap();
    }
    kit.advance(HOUR).await;
    assert_eq!(search.take(), ["b Draft 0 [Created]", "b Draft 1 [Completed]"]);
    let lag = pages.admin().feeds().await.unwrap().remove(0);
    assert_eq!((lag.name.as_str(), lag.changes, lag.behind), ("search", 2, HOUR));

    search.down_for.lock().unwrap().clear();
    kit.advance(MINUTE).await;
    assert_eq!(search.take(), ["a Draft 0 [Created]", "a Draft 1 [Completed]"]);
}

#[tokio::test(start_paused = true)]
async fn consumers_that_are_killed_at_random_miss_nothing_and_keep_the_order() {
    let (store, mut random) = (MemoryStore::new(), fastrand::Rng::with_seed(1));
    let search = Search { delay: Duration::from_millis(30), ..Search::default() };
    let web = Page::engine(store.clone(), ()).client_only().feed_elsewhere("search").start().await.unwrap();
    let start = async || search.engine(store.clone()).lease(Duration::from_secs(1)).start().await.unwrap();
    let mut consumers = [start().await, start().await];
    for round in 0..40 {
        for id in ["a", "b", "c"] {
            let call = if round == 0 { web.create(id, 0).await } else { web.fire(id, PageEvent::Edit).await };
            call.unwrap();
        }
        sleep(Duration::from_millis(random.u64(..400))).await;
        std::mem::replace(&mut consumers[random.usize(..2)], start().await).crash();
    }
    sleep(Duration::from_secs(10)).await;
    let mut reached = BTreeMap::new();
    let heard = search.heard.lock().unwrap();
    for change in heard.iter() {
        let last = reached.entry(change.id.as_str()).or_insert(0);
        assert!(change.step <= *last + 1, "{change:?} came after step {last}");
        *last = change.step.max(*last);
    }
    assert_eq!(Vec::from_iter(reached.into_values()), [40; 3]);
    assert!(heard.len() > 120, "no kill came in the middle of an outbox");
}

#[tokio::test(start_paused = true)]
async fn a_slow_handler_keeps_its_outbox_past_a_lease() {
    let (store, search) = (MemoryStore::new(), Search { delay: MINUTE, ..Search::default() });
    let engines = [search.engine(store.clone()).start().await.unwrap(), search.engine(store).start().await.unwrap()];
    engines[0].create("a", 0).await.unwrap();
    sleep(3 * MINUTE).await;
    assert_eq!(search.take(), ["a Draft 0 [Created]"]);
}

#[tokio::test]
async fn an_instance_is_marked_by_its_next_commit_and_a_dropped_feed_leaves_nothing() {
    let (store, search) = (MemoryStore::new(), Search::default());
    let kit = TestKit::new();
    kit.start(|_| Page::engine(store.clone(), ())).await.unwrap().create("a", 0).await.unwrap();
    let pages = kit.start(|_| Page::engine(store.clone(), ()).feed_elsewhere("old")).await.unwrap();
    pages.fire("a", PageEvent::Edit).await.unwrap();
    assert_eq!(pages.admin().feeds().await.unwrap()[0].changes, 1);

    let pages = kit.start(|_| search.engine(store.clone()).drop_feed("old")).await.unwrap();
    pages.fire("a", PageEvent::Edit).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(search.take(), ["a Draft 2 [Completed]"]);
    assert_eq!(pages.admin().feeds().await.unwrap().len(), 1);
    assert_eq!(machine_runtime::store::Store::feed_lag(&store, "Page", "old").await.unwrap().changes, 0);

    let error = search.engine(store).feed_elsewhere("search").start().await.unwrap_err();
    assert_eq!(error.to_string(), "the feed \"search\" is named twice");
}

#[tokio::test]
async fn an_operators_change_through_an_engine_marks_the_instance_too() {
    let (store, search, kit) = (MemoryStore::new(), Search::default(), TestKit::new());
    let before = kit.start(|_| Page::engine(store.clone(), ())).await.unwrap();
    before.create("a", 0).await.unwrap();
    before.create("b", 0).await.unwrap();
    let pages = kit.start(|_| search.engine(store)).await.unwrap();
    pages.move_to("a", PageState::Gone).await.unwrap();
    pages.purge("b").await.unwrap();
    kit.run_until_idle().await;
    let mut heard = search.take();
    heard.sort();
    assert_eq!(heard, ["a Gone 0 [Moved]", "b Draft 0 [] purged"]);
}
