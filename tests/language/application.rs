//! What a durable table says of the application around it: inline actions, limits, indexes, a reply and children.

use std::time::Duration;

use machine_runtime::definition::Definition;
use machine_runtime::graph::{Action, Backoff};
use machine_runtime::{Machine, Notice, Replies, Spawns, state_machine};
use serde::{Deserialize, Serialize};

const TRIES: u8 = 4;
const LIMIT: Duration = Duration::from_secs(9);

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Basket {
    cents: i64,
    customer: u128,
    tags: Vec<String>,
    intent: Option<String>,
}

state_machine! {
    durable machine Parcel { context: u64, initial: Packing, terminal: [Stopped] }
    transitions { Packing + Stop => Stopped }
}

state_machine! {
    durable machine Order { context: Basket, reply: Vec<String>, initial: Cart, terminal: [Paid] }

    events { Add(i64), Pay }

    indexes { customer: ctx.customer, unique intent: ctx.intent, unique: ctx.tags[..] }

    actions {
        add(cents: i64) { undo: take } => ctx.cents += cents,
        take => ctx.cents -= cents,
        post { transactional: true, undo: unpost, retries: TRIES, timeout: LIMIT, backoff: exponential(1s, 6h) }
        split { spawns: Parcel, concurrency: TRIES * 2, rate: TRIES/1min }
    }

    transitions {
        Cart + Add(cents) => _ { action: add(cents) }
        Cart + Pay => Shipping { action: [post, split] }
        Shipping + ended(Parcel, parcel) => _ { guard: parcel.ctx > 10, action: add(parcel.ctx.cast_signed()) }
        Shipping + parked(Parcel) => _ { action: cancel(Parcel) }
        Shipping + all_ended(Parcel) => Paid,
    }

    children { Parcel { cancel: Stop } }
}

fn action(name: &str) -> &'static Action {
    Order::GRAPH.actions.iter().find(|action| action.name == name).unwrap()
}

#[test]
fn the_graph_holds_each_policy_with_its_constants_worked_out() {
    let (post, split) = (action("post"), action("split"));
    assert_eq!((post.retries, post.timeout), (Some(4), Some(LIMIT)));
    assert_eq!(post.backoff, Some(Backoff::Exponential(Duration::from_secs(1))));
    assert_eq!(post.max_backoff, Some(Duration::from_hours(6)));
    assert_eq!([post, action("unpost"), split].map(|action| action.transactional), [true, true, false]);
    assert_eq!(split.concurrency, Some(8));
    assert_eq!(split.rate.map(|rate| (rate.count, rate.per)), Some((4, Duration::from_mins(1))));
}

#[test]
fn a_constant_may_be_local_to_a_function() {
    const WAIT: Duration = Duration::from_millis(1500);
    state_machine! {
        durable machine Local { initial: Open, terminal: [Closed] }
        states { Open { timeout: WAIT } }
        transitions { Open + Close => Closed }
    }
    assert_eq!(Local::GRAPH.states[0].timeout, Some(WAIT));
}

#[test]
fn an_inline_action_and_its_undo_run_by_name_with_stored_arguments() {
    assert_eq!([action("add"), action("take"), action("post")].map(|action| action.inline), [true, true, false]);
    let call = Order::GRAPH.rows.iter().flat_map(|row| row.calls).find(|call| call.action == "add").unwrap();
    let arguments = Order::arguments(call.code, Some(&OrderEvent::Add(7))).unwrap();
    let mut basket = Basket::default();
    Order::inline("add", &mut basket, &arguments).unwrap();
    Order::inline("take", &mut basket, "[2]").unwrap();
    assert!(Order::inline("add", &mut basket, r#"["7"]"#).is_err());
    assert!(Order::inline("post", &mut basket, "null").is_err());
    assert_eq!(basket.cents, 5);
}

#[test]
fn an_index_is_read_from_the_context() {
    let declared: Vec<_> = Order::GRAPH.indexes.iter().map(|index| (index.name, index.unique)).collect();
    assert_eq!(declared, [("customer", false), ("intent", true), ("unique", false)]);
    let basket = Basket { customer: u128::MAX, tags: vec!["a".into()], ..Basket::default() };
    let values = [0, 1, 2].map(|position| Order::index(position, &basket).unwrap());
    assert_eq!(values, [&u128::MAX.to_string(), "null", r#"["a"]"#]);
}

#[test]
fn the_reply_and_the_children_are_typed() {
    let reply: <Order as Replies>::Reply = vec![Order::GRAPH.reply.unwrap().to_owned()];
    assert_eq!(reply, ["Vec<String>"]);
    let position = <Order as Spawns<Parcel>>::CHILD;
    assert_eq!((Order::GRAPH.children[position].cancel, action("split").spawns), (Some("Stop"), &["Parcel"][..]));
    assert_eq!(Order::child(position), Some(Parcel::GRAPH));
    let notice = Order::notice(position, "p", "Stopped", b"12").unwrap();
    let notice = notice.downcast_ref::<Notice<Parcel>>().unwrap();
    assert_eq!((&*notice.id, notice.state, notice.ctx), ("p", ParcelState::Stopped, 12));
    assert!(Order::notice(position, "p", "Lost", b"12").is_err());
}

#[test]
fn guards_and_arguments_read_a_childs_notice() {
    let row = |text: &str| Order::GRAPH.rows.iter().find(|row| Order::GRAPH.trigger_text(row.trigger) == text).unwrap();
    let (ended, notice) = (row("ended(Parcel)"), |cents: &[u8]| Order::notice(0, "p", "Stopped", cents).unwrap());
    assert_eq!(Order::notice_guard(ended.code, &*notice(b"11"), &Basket::default()), None);
    assert_eq!(Order::notice_guard(ended.code, &*notice(b"10"), &Basket::default()), Some("parcel.ctx > 10"));
    assert_eq!(Order::notice_arguments(ended.calls[0].code, &*notice(b"11")).unwrap(), "[11]");
    assert_eq!(row("parked(Parcel)").calls[0].child, Some("Parcel"));
    assert_eq!(row("all_ended(Parcel)").target, Some("Paid"));
}

state_machine! {
    durable machine Check { context: Basket, initial: Checking, terminal: [Checked], versions: 1..=2 }

    states {
        Checking {
            versions: 2,
            regions {
                Payment { initial: Charging, terminal: [Charged], writes: [cents], states { Charging, Charged } }
                Fraud {
                    initial: Scoring,
                    terminal: [Scoring],
                    writes: [tags],
                    states { Scoring { regions { Inner { initial: Asking, writes: [tags, intent], states { Asking } } } } }
                }
            }
        }
    }

    transitions {
        Checking + Pay => Checked { versions: 1 }
        Charging + Pay => Charged { guard: in(Asking), versions: 2 }
        Checking + Abort => Checked { interrupts: true, versions: 2 }
        Checking + done => Checked { versions: 2 }
    }
}

#[test]
fn a_region_swaps_the_fields_that_it_and_its_regions_write() {
    let swapped = |region: &str| {
        let mut written = Basket { cents: 1, customer: 2, tags: vec!["t".into()], intent: Some("i".into()) };
        let (mut merged, code) =
            (Basket::default(), Check::GRAPH.states.iter().find(|it| it.name == region).unwrap().code);
        Check::swap_writes(code, &mut written, &mut merged);
        merged
    };
    assert_eq!(swapped("Payment"), Basket { cents: 1, ..Basket::default() });
    assert_eq!(swapped("Fraud"), Basket { tags: vec!["t".into()], intent: Some("i".into()), ..Basket::default() });
}

#[test]
fn a_durable_machine_with_regions_answers_for_its_active_states() {
    let next = |active| Check::next(&CheckSaved::of(active), &CheckEvent::Pay, &Basket::default());
    assert_eq!(next(&[CheckState::Charging, CheckState::Asking]), Ok(CheckState::Charged));
    assert_eq!(next(&[CheckState::Charged]).unwrap_err().state(), "Checking");
}

#[test]
fn only_a_version_with_something_new_has_a_definition_in_the_second_format() {
    let [old, new] = [&Check::GRAPH.older[0], Check::GRAPH].map(Definition::of);
    let stored = [&old, &new, &Definition::of(Order::GRAPH)].map(|it| serde_json::to_value(it).unwrap());
    assert_eq!(stored.each_ref().map(|json| json["format"].as_u64().unwrap()), [1, 2, 2]);
    assert_eq!(serde_json::from_value::<Definition>(stored[1].clone()).unwrap(), new);
    let changes = old.difference(&new).structure;
    for line in [
        "+ state Checking { regions: [Payment, Fraud] }",
        "+ state Payment { in: Checking, initial: Charging, writes: [cents] }",
        "+ state Charged { in: Payment, terminal in its region }",
        "+ Checking + Abort => Checked { interrupts }",
        "+ Checking + done => Checked",
        "+ Charging + Pay => Charged { guard: [in(Asking)] }",
    ] {
        assert!(changes.iter().any(|change| change == line), "{line} is not in {changes:#?}");
    }
}
