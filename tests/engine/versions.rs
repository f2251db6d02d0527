//! Programs that follow one another on one store.

use machine_runtime::testing::TestKit;
use machine_runtime::{Cause, Error, StartError, Status, state_machine};

use crate::support::*;

state_machine! {
    durable machine First { name: "claim", context: u32, initial: New, terminal: [Paid, Closed] }
    transitions {
        New + Approve => Paid { guard: *ctx < 100 }
        New + after(2d) => Closed,
    }
}

state_machine! {
    durable machine Both { name: "claim", context: u32, initial: New, terminal: [Paid, Closed], versions: 1..=2 }
    transitions {
        /// Neither order, docs nor a guard's expression is structure.
        New + after(2d) => Closed,
        New + Approve => Paid { guard: *ctx < 500, versions: ..=1 }
        New + Approve => Audit { versions: 2.. }
        Audit + Approve => Paid { versions: 2.. }
    }
}

state_machine! {
    durable machine Second { name: "claim", context: u32, initial: New, terminal: [Paid, Closed], versions: 2..=2 }
    transitions { New + after(2d) => Closed, New + Approve => Audit, Audit + Approve => Paid }
}

state_machine! {
    durable machine Edited { name: "claim", context: u32, initial: New, terminal: [Paid, Closed] }
    transitions { New + after(2d) => Closed, New + Approve => Audit, Audit + Approve => Paid }
}

state_machine! {
    durable machine Retyped { name: "claim", context: String, initial: New, terminal: [Paid, Closed] }
    transitions { New + Approve => Paid { guard: ctx.is_empty() } New + after(2d) => Closed }
}

/// A store on which the first program left the instance `old`.
async fn released() -> TestKit {
    let kit = TestKit::new();
    let first = kit.start(|store| First::engine(store, ())).await.unwrap();
    first.create("old", 7).await.unwrap();
    first.shutdown().await;
    kit
}

#[tokio::test]
async fn an_instance_keeps_its_version_and_a_new_one_takes_the_newest() {
    let claims = released().await.start(|store| Both::engine(store, ())).await.unwrap();
    claims.create("new", 7).await.unwrap();
    assert_eq!(claims.fire("old", BothEvent::Approve).await.unwrap().state, BothState::Paid);
    assert_eq!(claims.fire("new", BothEvent::Approve).await.unwrap().state, BothState::Audit);
}

#[tokio::test]
async fn a_changed_published_version_is_refused_with_the_difference_and_the_ways_on() {
    let kit = released().await;
    let error = kit.start(|store| Edited::engine(store, ())).await.unwrap_err();
    insta::assert_snapshot!(error, @r#"
    version 1 of `claim` is published, and the table has changed it:
      + Audit + Approve => Paid
      + New + Approve => Audit
      - New + Approve => Paid { guard: [*ctx < 100] }
      + state Audit
    Keep version 1 as it was and put the change in a new one, with `versions:` in the header and on the rows. In development, `.replace_definitions(true)` on the builder overwrites it.
    "#);
    let claims = kit.start(|store| Edited::engine(store, ()).replace_definitions(true)).await.unwrap();
    assert_eq!(claims.fire("old", EditedEvent::Approve).await.unwrap().state, EditedState::Audit);
}

#[tokio::test]
async fn a_draft_is_taken_only_when_asked_for_until_it_is_published() {
    let claims = released().await.start(|store| Both::engine(store, ()).draft(2)).await.unwrap();
    claims.create("a", 0).await.unwrap();
    claims.create("b", 0).version(2).await.unwrap();
    claims.publish(2).await.unwrap();
    claims.create("c", 0).await.unwrap();
    claims.deprecate(2).await.unwrap();
    claims.create("d", 0).await.unwrap();
    assert!(matches!(claims.create("e", 0).version(2).await, Err(Error::Refused { .. })));
    let listed = claims.list(&Default::default(), None, 4).await.unwrap();
    assert_eq!(listed.iter().map(|claim| claim.version).collect::<Vec<_>>(), [1, 2, 2, 1]);
}

#[tokio::test]
async fn a_draft_may_be_replaced() {
    let kit = TestKit::new();
    kit.start(|store| First::engine(store, ()).draft(1)).await.unwrap();
    let claims = kit.start(|store| Edited::engine(store, ())).await.unwrap();
    assert_eq!(claims.create("c", 0).fire(EditedEvent::Approve).await.unwrap().state, EditedState::Audit);
}

#[tokio::test]
async fn a_version_can_be_dropped_once_its_instances_are_migrated_and_their_timers_run_on() {
    let kit = released().await;
    let second = || kit.start(|store| Second::engine(store, ()));
    assert!(matches!(second().await, Err(StartError::Dropped { version: 1, example, .. }) if example == "old"));
    kit.advance(DAY).await;
    let both = kit.start(|store| Both::engine(store, ())).await.unwrap();
    both.migrate("old", 2).await.unwrap();
    both.shutdown().await;
    let claims = second().await.unwrap();
    kit.advance(DAY).await;
    let old = claims.get("old").await.unwrap();
    assert_eq!((old.version, old.state), (2, SecondState::Closed));
}

#[tokio::test]
async fn a_migration_from_a_state_that_the_version_lacks_must_name_one() {
    let claims = released().await.start(|store| Both::engine(store, ())).await.unwrap();
    claims.create("c", 0).fire(BothEvent::Approve).await.unwrap();
    let error = claims.migrate("c", 1).await.unwrap_err();
    assert_eq!(error.to_string(), "instance \"c\" is in `Audit`, which version 1 lacks; name a state for it");
    claims.migrate_to("c", 1, BothState::New).await.unwrap();
    assert_eq!(claims.fire("c", BothEvent::Approve).await.unwrap().state, BothState::Paid);
}

#[tokio::test]
async fn an_older_program_leaves_newer_instances_alone_and_says_so() {
    let kit = released().await;
    let both = kit.start(|store| Both::engine(store, ())).await.unwrap();
    both.create("new", 0).await.unwrap();
    both.shutdown().await;
    let first = kit.start(|store| First::engine(store, ())).await.unwrap();
    assert!(matches!(first.fire("new", FirstEvent::Approve).await, Err(Error::UnknownVersion { version: 2, .. })));
    kit.advance(3 * DAY).await;
    assert_eq!([state(&first, "old").await, state(&first, "new").await], [FirstState::Closed, FirstState::New]);
}

#[tokio::test]
async fn a_context_that_stays_undecodable_parks_with_its_bytes_untouched() {
    let kit = released().await;
    let retyped = kit.start(|store| Retyped::engine(store, ())).await.unwrap();
    assert!(matches!(retyped.fire("old", RetypedEvent::Approve).await, Err(Error::Undecodable { .. })));
    kit.advance(3 * DAY).await;
    let old = retyped.admin().get("old").await.unwrap();
    assert_eq!((old.status, old.ctx.as_str()), (Status::Failed, "7"));
    assert!(matches!(old.cause, Some(Cause::Fault { .. })));
    retyped.shutdown().await;

    let first = kit.start(|store| First::engine(store, ())).await.unwrap();
    assert_eq!(first.retry("old").await.unwrap().state, FirstState::Closed);
}
