//! Finding an instance by something other than its id.

use std::time::Duration;

use machine_runtime::testing::TestKit;
use machine_runtime::{ActionResult, Engine, Error, Filter, Machine, MemoryStore, Step, state_machine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::*;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Basket {
    customer: Value,
    intent: Option<String>,
    captures: u32,
}

/// The same machine, as programs with different indexes have it.
macro_rules! release {
    ($module:ident { $($indexes:tt)* }) => {
        mod $module {
            use super::*;

            state_machine! {
                pub(super) durable machine Order { context: Basket, initial: Cart, terminal: [Paid] }
                events { Open(Option<String>), Capture, Close }
                $($indexes)*
                actions { open(intent: Option<String>) { undo: void }, count => ctx.captures += 1 }
                transitions {
                    Cart + Open(intent) => _ { action: open(intent) }
                    Cart + Capture => _ { action: count }
                    Cart + Close => Paid,
                    Cart + after(30d) => Paid,
                }
            }

            impl OrderActions for () {
                async fn open(&self, step: &mut Step<Order>, intent: Option<String>) -> ActionResult {
                    step.ctx.intent = intent;
                    Ok(())
                }

                async fn void(&self, _: &mut Step<Order>, _: Option<String>) -> ActionResult {
                    Ok(())
                }
            }
        }
    };
}

release!(bare {});
release!(indexed { indexes { customer: ctx.customer, unique intent: ctx.intent } });
use indexed::{Order, OrderEvent, OrderState};

fn basket(customer: Value, intent: Option<&str>) -> Basket {
    Basket { customer, intent: intent.map(Into::into), captures: 0 }
}

async fn start(kit: &TestKit) -> Engine<Order> {
    kit.start(|store| Order::engine(store, ()).inbox_capacity(2)).await.unwrap()
}

async fn ids<M: Machine>(engine: &Engine<M>, filter: Filter) -> Vec<String> {
    engine.list(&filter, None, 1000).await.unwrap().into_iter().map(|summary| summary.id).collect()
}

fn by(index: &str, value: impl Serialize) -> Filter {
    Filter::default().index(index, value)
}

async fn captures(orders: &Engine<Order>, id: &str) -> u32 {
    orders.get(id).await.unwrap().ctx.captures
}

#[tokio::test]
async fn values_follow_the_context_and_last_until_the_purge() {
    let orders = start(&TestKit::new()).await;
    for (id, customer) in [("a", json!(7)), ("b", json!([7, "x"])), ("c", json!(null))] {
        orders.create(id, basket(customer, Some(id))).await.unwrap();
    }
    orders.fire("a", OrderEvent::Open(Some("new".into()))).await.unwrap();
    orders.fire("a", OrderEvent::Close).await.unwrap();
    assert_eq!(ids(&orders, by("customer", 7_i128)).await, ["a", "b"]);
    assert_eq!(ids(&orders, by("customer", 7_u8).state(OrderState::Cart)).await, ["b"]);
    assert_eq!(ids(&orders, by("intent", "new")).await, ["a"]);
    assert!(ids(&orders, by("intent", "a")).await.is_empty());

    orders.purge("a").await.unwrap();
    orders.fire("c", OrderEvent::Open(Some("new".into()))).await.unwrap();
    assert_eq!(ids(&orders, by("intent", "new")).await, ["c"]);
}

#[tokio::test]
async fn each_bad_value_or_name_has_its_own_error() {
    let orders = start(&TestKit::new()).await;
    orders.create("a", basket(json!(1), Some("pi"))).await.unwrap();
    let create = async |customer, intent| orders.create("b", basket(customer, intent)).await.unwrap_err();
    let list = async |filter| orders.list(&filter, None, 1).await.unwrap_err();
    let cases = [
        (create(json!("x".repeat(256)), None).await, "index `customer` cannot be used: a value may have 255 bytes"),
        (create(json!(1.5), None).await, "this is a float"),
        (create(json!(Vec::from_iter(0..1001)), None).await, "1001 items, over the limit of 1000"),
        (create(json!(1), Some("pi")).await, r#"cannot have "pi" in the unique index `intent`: instance "a" has it"#),
        (list(by("custmer", 1)).await, r#"has no index "custmer"; it has customer, intent"#),
        (list(by("customer", true)).await, "this is a boolean"),
        (
            orders.send_by("customer", 1, OrderEvent::Close).await.unwrap_err(),
            "no unique index \"customer\"; it has intent",
        ),
        (orders.send_by("intent", None::<u8>, OrderEvent::Close).await.unwrap_err(), "needs one value"),
        (orders.send_by("intent", 1, OrderEvent::Close).or_create(Basket::default()).await.unwrap_err(), "needs an id"),
    ];
    for (error, reason) in cases {
        assert!(error.to_string().contains(reason) && !error.is_transient(), "{error}");
    }
    assert_eq!(ids(&orders, Filter::default()).await, ["a"]);
}

#[tokio::test]
async fn a_store_that_lacks_an_ability_is_refused_at_the_start() {
    let error = Order::engine(Flaky::default(), ()).start().await.unwrap_err();
    assert!(error.to_string().contains("the store lacks TAGS and CELLS"), "{error}");
    let feed = bare::Order::engine(Flaky::default(), ()).feed_elsewhere("search");
    assert!(feed.check().await.unwrap_err().to_string().contains("FEEDS"));
}

#[tokio::test]
async fn an_action_that_takes_a_used_value_fails_and_is_undone() {
    let kit = TestKit::new();
    let orders = start(&kit).await;
    orders.create("a", basket(json!(1), Some("pi"))).await.unwrap();
    orders.create("b", basket(json!(1), Some("own"))).await.unwrap();
    let error = orders.fire("b", OrderEvent::Open(Some("pi".into()))).await.unwrap_err();
    assert!(matches!(error, Error::ActionFailed { .. }) && error.to_string().contains("the instance \"a\""), "{error}");
    assert_eq!(
        (kit.take_attempts(), ids(&orders, by("intent", "own")).await),
        (vec!["open", "void"], vec!["b".into()])
    );
}

#[tokio::test]
async fn a_letter_by_value_arrives_once_whether_it_is_early_or_late() {
    TestKit::crash_at_each_commit(async |kit| {
        let orders = start(kit).await;
        let webhook = async |key| orders.send_by("intent", "pi", OrderEvent::Capture).key(key).await.unwrap().duplicate;
        orders.create("a", Basket::default()).await.unwrap();
        assert_eq!([webhook("early").await, webhook("early").await], [false, true]);
        assert_eq!(orders.admin().early_mail(10).await.unwrap()[0].value, "pi");
        orders.fire("a", OrderEvent::Open(Some("pi".into()))).await.unwrap();
        assert_eq!([webhook("early").await, webhook("late").await], [true, false]);
        kit.run_until_idle().await;
        assert!(orders.fire("a", OrderEvent::Capture).key("early").await.unwrap().duplicate);
        assert_eq!(captures(&orders, "a").await, 2);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sender_and_a_committer_that_race_do_not_miss_each_other() {
    let orders = Order::engine(MemoryStore::new(), ()).start().await.unwrap();
    for number in 0..100 {
        let (id, sender) = (number.to_string(), orders.clone());
        let send = tokio::spawn(async move { sender.send_by("intent", number, OrderEvent::Close).await });
        orders.create(&id, basket(json!(1), Some(&id))).await.unwrap();
        send.await.unwrap().unwrap();
        orders.wait_for(&id, OrderState::Paid, MINUTE).await.unwrap();
    }
}

#[tokio::test]
async fn early_mail_is_bounded_and_expires_with_a_warning() {
    let (kit, log) = (TestKit::new(), Log::start());
    let orders = start(&kit).await;
    let send = async || orders.send_by("intent", "pi", OrderEvent::Capture).await;
    assert!(matches!([send().await, send().await, send().await], [Ok(_), Ok(_), Err(Error::InboxFull { .. })]));
    kit.advance(7 * DAY + MINUTE).await;
    assert_eq!(log.take().iter().filter(|line| line.contains("a letter has expired")).count(), 2);
    orders.create("a", basket(json!(1), Some("pi"))).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(captures(&orders, "a").await, 0);
}

#[tokio::test]
async fn or_create_makes_one_instance_and_loses_no_letter() {
    TestKit::crash_at_each_commit(async |kit| {
        let orders = start(kit).await;
        let send = |key| orders.send("a", OrderEvent::Capture).or_create(basket(json!(7), None)).key(key).into_future();
        let (first, second) = tokio::join!(send("1"), send("2"));
        assert!(first.is_ok() && second.is_ok() && send("1").await.unwrap().duplicate);
        kit.run_until_idle().await;
        assert_eq!((captures(&orders, "a").await, ids(&orders, by("customer", 7)).await.len()), (2, 1));
    })
    .await;
}

#[tokio::test]
async fn an_index_that_is_added_later_is_filled_in_and_says_so_until_then() {
    let kit = TestKit::new();
    let old = kit.start(|store| bare::Order::engine(store, ()).client_only()).await.unwrap();
    for number in 0..300 {
        old.create(format!("{number:03}"), basket(json!(number % 2), Some(&number.to_string()))).await.unwrap();
    }
    old.create("twin", basket(json!(1), Some("5"))).await.unwrap();
    let timers = old.get("007").await.unwrap().timers;
    kit.advance(DAY).await;

    let orders = start(&kit).await;
    orders.send_by("intent", 7, OrderEvent::Capture).await.unwrap();
    let error = orders.list(&by("customer", 1), None, 1).await.unwrap_err();
    assert!(matches!(error, Error::IndexIncomplete { .. }) && error.is_transient(), "{error}");
    kit.run_until_idle().await;
    let error = orders.list(&by("customer", 1), None, 1).await.unwrap_err();
    assert!(error.to_string().contains(r#"instance "twin" cannot be put in it: the value "5""#), "{error}");

    // The instance that is in the way goes on working, and so can be mended.
    orders.fire("twin", OrderEvent::Capture).await.unwrap();
    orders.fire("twin", OrderEvent::Open(None)).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!((ids(&orders, by("customer", 1)).await.len(), captures(&orders, "007").await), (151, 1));
    assert_eq!(orders.get("007").await.unwrap().timers, timers);

    // Those that the old program creates meanwhile are filled in when they are seen, or on request.
    for id in ["seen", "unseen"] {
        old.create(id, basket(json!("late"), None)).await.unwrap();
    }
    orders.fire("seen", OrderEvent::Capture).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(ids(&orders, by("customer", "late")).await, ["seen"]);
    orders.admin().refill_indexes().await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(ids(&orders, by("customer", "late")).await, ["seen", "unseen"]);
    kit.advance(29 * DAY).await;
    assert_eq!(state(&orders, "008").await, OrderState::Paid);
}

#[tokio::test(start_paused = true)]
async fn a_program_that_lacks_an_index_leaves_the_instance_alone_until_it_is_dropped() {
    let store = MemoryStore::new();
    let orders = Order::engine(store.clone(), ()).client_only().start().await.unwrap();
    orders.create("a", basket(json!(7), Some("pi"))).await.unwrap();
    orders.send("a", OrderEvent::Capture).await.unwrap();
    let old = bare::Order::engine(store.clone(), ()).start().await.unwrap();
    let error = old.fire("a", bare::OrderEvent::Open(None)).await.unwrap_err();
    assert!(matches!(error, Error::Undecodable { .. }) && error.to_string().contains("index `customer`"), "{error}");
    tokio::time::sleep(2 * MINUTE).await;
    assert_eq!(orders.get("a").await.unwrap().step, 1);
    old.shutdown().await;

    let new = bare::Order::engine(store, ()).drop_index("customer").drop_index("intent").start().await.unwrap();
    tokio::time::sleep(Duration::from_secs(10)).await;
    assert_eq!(new.get("a").await.unwrap().ctx.captures, 1);
    assert!(new.admin().indexes().await.unwrap().is_empty() && new.admin().index_values("a").await.unwrap().is_empty());
}
