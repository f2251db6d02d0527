//! Replies and typed errors, and what a step tells of its row.

use std::fmt;
use std::time::Duration;

use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{ActionError, ActionResult, Engine, EntryKind, Error, MemoryStore, Step, state_machine};
use serde::{Deserialize, Serialize};

use crate::support::*;

macro_rules! errors {
    ($($name:ident),*) => {
        $(#[derive(Debug, PartialEq, Serialize, Deserialize)]
        struct $name {
            code: String,
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(stringify!($name))
            }
        })*
    };
}

errors!(Declined, SoldOut);

state_machine! {
    durable machine Desk { context: u32, reply: Option<String>, initial: Idle, terminal: [Gone] }

    events { Say(Option<String>), Chat, Decline(String), Describe, Throttle(u64), Leave }

    actions {
        say(text: Option<String>),
        stammer { retries: 1 }
        hold { undo: release }
        decline(code: String),
        throttle(millis: u64),
    }

    transitions {
        Idle + Say(text) => _ { action: say(text) }
        Idle + Chat => Chatting { action: say(Some("first".to_owned())) }
        Chatting => Idle { action: [say(Some("second".to_owned())), stammer] }
        Idle + Decline(code) => _ { action: [hold, decline(code)] }
        Idle + Describe => Describing,
        Describing => Gone { action: describe }
        Idle + Throttle(millis) => Gone { action: throttle(millis) }
        Idle + Leave => Gone,
    }
}

struct Staff;

impl DeskActions for Staff {
    async fn say(&self, step: &mut Step<Desk>, text: Option<String>) -> ActionResult {
        step.reply(text);
        Ok(())
    }

    async fn stammer(&self, step: &mut Step<Desk>) -> ActionResult {
        if step.attempt() == 1 {
            step.reply(Some("lost".into()));
            return Err("again".into());
        }
        Ok(())
    }

    async fn hold(&self, _: &mut Step<Desk>) -> ActionResult {
        Ok(())
    }

    async fn release(&self, _: &mut Step<Desk>) -> ActionResult {
        Ok(())
    }

    async fn decline(&self, _: &mut Step<Desk>, code: String) -> ActionResult {
        Err(ActionError::typed(Declined { code: code.repeat(2) }))
    }

    async fn describe(&self, step: &mut Step<Desk>) -> ActionResult {
        step.reply(Some(format!("{} {} {:?}", step.source(), step.target(), step.actor())));
        Ok(())
    }

    /// The service is closed until the context's second, counted from 1970.
    async fn throttle(&self, step: &mut Step<Desk>, millis: u64) -> ActionResult {
        let opens = std::time::UNIX_EPOCH + Duration::from_secs(std::mem::take(&mut step.ctx).into());
        if step.now() < opens { Err(ActionError::retry_after(Duration::from_millis(millis))) } else { Ok(()) }
    }
}

async fn opened(kit: &TestKit) -> Engine<Desk> {
    let desk = kit.start(|store| Desk::engine(store, Staff).max_bytes(100)).await.unwrap();
    desk.create("d", 60).await.unwrap();
    desk
}

#[tokio::test]
async fn the_last_reply_of_an_attempt_that_completed_counts_through_any_crash() {
    TestKit::crash_at_each_commit(async |kit| {
        let desk = opened(kit).await;
        let first = desk.ask("d", DeskEvent::Chat).key("k").await.unwrap();
        assert_eq!(first.reply, Some(Some("second".into())));
        assert_eq!(desk.ask("d", DeskEvent::Leave).await.unwrap().reply, None);
        let again = desk.ask("d", DeskEvent::Chat).key("k").await.unwrap();
        assert_eq!((again.reply, again.outcome.step, again.outcome.duplicate), (first.reply, first.outcome.step, true));
        assert_eq!(desk.get("d").await.unwrap().step, first.outcome.step + 1);
    })
    .await;
}

#[tokio::test]
async fn a_reply_that_is_null_is_a_reply_for_a_duplicate_in_another_engine_too() {
    let store = MemoryStore::new();
    for _ in 0..2 {
        let desk = Desk::engine(store.clone(), Staff).start().await.unwrap();
        desk.create("d", 0).key("create").await.unwrap();
        assert_eq!(desk.ask("d", DeskEvent::Say(None)).key("k").await.unwrap().reply, Some(None));
    }
}

#[tokio::test]
async fn a_typed_error_outlives_the_compensation_and_is_no_other_type() {
    TestKit::crash_at_each_commit(async |kit| {
        let desk = opened(kit).await;
        for _ in 0..2 {
            let error = desk.fire("d", DeskEvent::Decline("4".into())).key("k").await.unwrap_err();
            assert_eq!((error.typed(), error.typed::<SoldOut>()), (Some(Declined { code: "44".into() }), None));
            assert!(error.to_string().contains("action `decline` failed: Declined"), "{error}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_value_over_the_limit_says_so() {
    state_machine! {
        durable machine Horn { reply: String, initial: Quiet, terminal: [Heard] }
        transitions { Quiet + Blow => Heard { action: blow } }
    }
    impl HornActions for Staff {
        async fn blow(&self, step: &mut Step<Horn>) -> ActionResult {
            step.reply("o".repeat(99));
            Ok(())
        }
    }
    let kit = TestKit::new();
    let horn = kit.start(|store| Horn::engine(store, Staff).max_bytes(100)).await.unwrap();
    horn.create("h", ()).await.unwrap();
    let error = horn.ask("h", HornEvent::Blow).await.unwrap_err();
    assert!(error.to_string().contains("the reply is 101 bytes, over the limit of 100"), "{error}");

    let error = opened(&kit).await.fire("d", DeskEvent::Decline("4".repeat(50))).await.unwrap_err();
    assert!(error.to_string().contains("the error's value is 111 bytes, over the limit of 100"), "{error}");
    assert_eq!(error.typed::<Declined>(), None);
}

#[tokio::test]
async fn a_step_tells_its_row_and_who_led_to_it() {
    TestKit::crash_at_each_commit(async |kit| {
        let answer = opened(kit).await.ask("d", DeskEvent::Describe).actor("desk 4").await.unwrap();
        assert_eq!(answer.reply.flatten().unwrap(), r#"Describing Gone Some("desk 4")"#);
    })
    .await;
    let mut step = Step::for_test("d", 0).with_row(DeskState::Idle, DeskState::Gone).with_actor("a");
    Staff.describe(&mut step).await.unwrap();
    assert_eq!(step.replied().flatten().unwrap(), r#"Idle Gone Some("a")"#);
}

#[tokio::test]
async fn retry_after_spends_no_retry_keeps_no_change_and_lets_the_caller_go() {
    for (millis, attempts) in [(20_000, 4), (500, 121)] {
        let kit = TestKit::starting_at(std::time::UNIX_EPOCH);
        let desk = opened(&kit).await;
        assert!(desk.fire("d", DeskEvent::Throttle(millis)).await.unwrap().backing_off);
        let activity = desk.get("d").await.unwrap().activity.unwrap();
        assert_eq!((activity.failures, activity.leased_until), (0, None));
        kit.advance(MINUTE).await;
        assert_eq!((state(&desk, "d").await, kit.take_attempts().len()), (DeskState::Gone, attempts));
    }
}

#[tokio::test]
async fn retry_after_leaves_nothing_in_doubt() {
    let kit = TestKit::starting_at(std::time::UNIX_EPOCH);
    let desk = opened(&kit).await;
    desk.fire("d", DeskEvent::Throttle(10_000)).key("k").await.unwrap();
    kit.fail("throttle", Fault::Permanent);
    kit.advance(MINUTE).await;
    assert!(matches!(desk.fire("d", DeskEvent::Throttle(10_000)).key("k").await, Err(Error::ActionFailed { .. })));
    assert_eq!(count(&desk, "d", EntryKind::InDoubt).await, 0);
}
