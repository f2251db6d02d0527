//! `after`, `at` and the timeouts of states.

use std::time::{Duration, SystemTime};

use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{ActionResult, Cause, Engine, EntryKind, MemoryStore, Status, Step, state_machine};
use serde::{Deserialize, Serialize};

use crate::support::*;

const TICK: Duration = Duration::from_millis(1);

#[derive(Default, Serialize, Deserialize)]
struct Terms {
    ends: Option<SystemTime>,
    grace: Duration,
    reminders: u32,
}

state_machine! {
    durable machine Offer { context: Terms, initial: Open, terminal: [Expired, Taken, Withdrawn] }
    events { Read, Renew, Touch, EndAt(Option<SystemTime>), Take, Hold }
    states {
        Open { initial: Unread, states { Unread, Seen } }
        Held { timeout: 2d }
    }
    actions { end_at(time: Option<SystemTime>) }
    transitions {
        Unread + after(1h) => _ { action: remind }
        Unread + Renew => Unread,
        Unread + Touch => _ { action: touch }
        Unread + Read => Seen,
        Open + after(1d) => Expired,
        Open + at(ctx.ends) => Withdrawn,
        Open + EndAt(time) => _ { action: end_at(time) }
        Open + Hold => Held,
        Seen + Take => Grace,
        Held + Take => Taken,
        Grace + after(ctx.grace) => Taken,
    }
}

struct Desk;

impl OfferActions for Desk {
    async fn remind(&self, step: &mut Step<Offer>) -> ActionResult {
        step.ctx.reminders += 1;
        Ok(())
    }

    async fn touch(&self, _: &mut Step<Offer>) -> ActionResult {
        tokio::time::sleep(2 * HOUR).await;
        Ok(())
    }

    async fn end_at(&self, step: &mut Step<Offer>, time: Option<SystemTime>) -> ActionResult {
        step.ctx.ends = time;
        Ok(())
    }
}

async fn opened(terms: Terms) -> (TestKit, Engine<Offer>) {
    let kit = TestKit::new();
    let offers = kit.start(|store| Offer::engine(store, Desk)).await.unwrap();
    offers.create("o", terms).await.unwrap();
    (kit, offers)
}

async fn reminders(offers: &Engine<Offer>) -> u32 {
    offers.get("o").await.unwrap().ctx.reminders
}

#[tokio::test]
async fn a_timer_fires_once_and_not_a_millisecond_early() {
    let (kit, offers) = opened(Terms::default()).await;
    let mut seen = Vec::new();
    for time in [HOUR - TICK, TICK, 10 * HOUR] {
        kit.advance(time).await;
        seen.push(reminders(&offers).await);
    }
    assert_eq!(seen, [0, 1, 1]);
}

#[tokio::test]
async fn entering_a_state_again_restarts_its_timers_and_a_parents_survive() {
    let (kit, offers) = opened(Terms::default()).await;
    kit.advance(HOUR - MINUTE).await;
    offers.fire("o", OfferEvent::Renew).await.unwrap();
    kit.advance(HOUR - MINUTE).await;
    offers.fire("o", OfferEvent::Read).await.unwrap();
    kit.advance(22 * HOUR + 2 * MINUTE - TICK).await;
    assert_eq!(state(&offers, "o").await, OfferState::Seen);
    kit.advance(TICK).await;
    assert_eq!((state(&offers, "o").await, reminders(&offers).await), (OfferState::Expired, 0));
}

#[tokio::test]
async fn at_follows_the_context() {
    let (kit, offers) = opened(Terms::default()).await;
    let start = kit.now();
    for time in [Some(start + HOUR), None, Some(start + 5 * HOUR)] {
        offers.fire("o", OfferEvent::EndAt(time)).await.unwrap();
        kit.advance(50 * MINUTE).await;
    }
    kit.advance(DAY).await;
    let last = offers.history("o").last(1).await.unwrap().pop().unwrap();
    assert_eq!((last.target.as_deref(), last.at), (Some("Withdrawn"), start + 5 * HOUR));
}

#[tokio::test]
async fn a_delay_from_the_context_may_be_zero_or_endless() {
    for (grace, end) in [(Duration::ZERO, OfferState::Taken), (Duration::MAX, OfferState::Grace)] {
        let (kit, offers) = opened(Terms { grace, ..Terms::default() }).await;
        offers.fire("o", OfferEvent::Read).await.unwrap();
        offers.fire("o", OfferEvent::Take).await.unwrap();
        kit.advance(36_500 * DAY).await;
        assert_eq!(state(&offers, "o").await, end);
    }
}

#[tokio::test]
async fn a_states_timeout_parks_and_a_retry_starts_it_again() {
    let (kit, offers) = opened(Terms::default()).await;
    offers.fire("o", OfferEvent::Hold).await.unwrap();
    for _ in 0..2 {
        kit.advance(2 * DAY - TICK).await;
        assert_eq!(offers.get("o").await.unwrap().status, Status::Running);
        kit.advance(TICK).await;
        let offer = offers.get("o").await.unwrap();
        assert!(matches!((offer.status, offer.cause), (Status::TimedOut, Some(Cause::StateTimedOut { .. }))));
        offers.retry("o").await.unwrap();
    }
    assert_eq!(offers.fire("o", OfferEvent::Take).await.unwrap().status, Status::Finished);
}

#[tokio::test]
async fn a_timer_step_that_fails_with_nowhere_to_go_parks() {
    let (kit, offers) = opened(Terms::default()).await;
    kit.fail("remind", Fault::Error);
    kit.advance(2 * DAY).await;
    assert_eq!(offers.get("o").await.unwrap().status, Status::Failed);
    kit.mend("remind");
    assert_eq!(offers.retry("o").await.unwrap().state, OfferState::Expired);
    assert_eq!(reminders(&offers).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_timer_is_held_while_work_is_in_flight() {
    let offers = Offer::engine(MemoryStore::new(), Desk).start().await.unwrap();
    offers.create("o", Terms::default()).fire(OfferEvent::Touch).await.unwrap();
    tokio::time::sleep(MINUTE).await;
    let history = offers.history("o").await.unwrap();
    let done = history.iter().filter(|entry| entry.kind == EntryKind::Completed);
    assert_eq!(done.filter_map(|entry| entry.event.as_deref()).collect::<Vec<_>>(), ["Touch", "after(1h)"]);
}

#[tokio::test(start_paused = true)]
async fn after_a_restart_past_the_deadline_the_timer_goes_before_a_new_event() {
    let store = MemoryStore::new();
    let offers = Offer::engine(store.clone(), Desk).start().await.unwrap();
    offers.create("o", Terms::default()).await.unwrap();
    offers.shutdown().await;
    store.clock().advance(2 * HOUR);
    let offers = Offer::engine(Flaky::cut_off(store), Desk).start().await.unwrap();
    assert_eq!(offers.fire("o", OfferEvent::Read).await.unwrap().state, OfferState::Seen);
    assert_eq!(reminders(&offers).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_steps_back_between_the_claim_and_the_action_fires_the_timer_once() {
    let store = Flaky::default();
    let offers = Offer::engine(store.clone(), Desk).start().await.unwrap();
    offers.create("o", Terms::default()).await.unwrap();
    store.plan([Mishap::Dawdles(Duration::from_secs(2))]);
    tokio::time::sleep(HOUR + Duration::from_secs(1)).await;
    assert_eq!((store.batches(), reminders(&offers).await), (2, 0));
    store.inner.clock().rewind(30 * MINUTE);
    tokio::time::sleep(HOUR).await;
    assert_eq!(reminders(&offers).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_timer_that_another_process_commits_behind_the_scan_fires() {
    let store = MemoryStore::new();
    let scanner = Offer::engine(store.clone(), Desk).start().await.unwrap();
    tokio::time::sleep(MINUTE).await;
    let writer = Offer::engine(Flaky::cut_off(store.clone()), Desk).start().await.unwrap();
    writer.create("o", Terms { ends: Some(store.clock().now() - DAY), ..Terms::default() }).await.unwrap();
    scanner.wait_for("o", OfferState::Withdrawn, Duration::from_secs(1)).await.unwrap();
    assert_eq!(count(&scanner, "o", EntryKind::Completed).await, 1);
}
