//! Retries, backoff and the timeouts of actions.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{ActionResult, Error, MemoryStore, Step, StepKey, state_machine};

use crate::support::*;

state_machine! {
    durable machine Sms { initial: New, terminal: [Sent, Failed, Late] }
    actions {
        text { retries: 4, backoff: exponential(1s) }
        call { timeout: 5s, retries: 1, backoff: fixed(1s) }
    }
    transitions {
        New + Text => Sent { action: text, fail_state: Failed }
        New + Call => Sent { action: call, fail_state: Failed, timeout_state: Late }
    }
}

#[derive(Default)]
struct Carrier(Mutex<Vec<(u32, StepKey, SystemTime)>>);

impl SmsActions for Carrier {
    async fn text(&self, step: &mut Step<Sms>) -> ActionResult {
        self.0.lock().unwrap().push((step.attempt(), step.key(), step.now()));
        Err("no signal".into())
    }

    async fn call(&self, _: &mut Step<Sms>) -> ActionResult {
        std::future::pending().await
    }
}

impl Carrier {
    fn assert_doubling_pauses(&self) {
        let attempts = self.0.lock().unwrap();
        assert_eq!(attempts.iter().map(|attempt| attempt.0).collect::<Vec<_>>(), [1, 2, 3, 4, 5]);
        for (pair, least) in attempts.windows(2).zip([1.0, 2.0, 4.0, 8.0]) {
            let pause = pair[1].2.duration_since(pair[0].2).unwrap().as_secs_f64();
            assert!((least..least * 1.25 + 0.01).contains(&pause), "{pause} s, where {least} s was declared");
            assert_eq!(pair[0].1, pair[1].1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn pauses_double_and_a_long_one_holds_no_lease() {
    let carrier = Arc::new(Carrier::default());
    let texts = Sms::engine(MemoryStore::new(), carrier.clone()).start().await.unwrap();
    let outcome = texts.create("s", ()).fire(SmsEvent::Text).await.unwrap();
    assert_eq!((outcome.state, outcome.backing_off), (SmsState::New, true));
    let activity = texts.get("s").await.unwrap().activity.unwrap();
    assert_eq!((activity.failures, activity.leased_until, activity.retry_at.is_some()), (2, None, true));
    assert!(matches!(texts.fire("s", SmsEvent::Call).await, Err(Error::Conflict { .. })));
    texts.wait_for("s", SmsState::Failed, HOUR).await.unwrap();
    carrier.assert_doubling_pauses();
}

#[tokio::test]
async fn the_kit_keeps_the_same_pauses() {
    let (kit, carrier) = (TestKit::new(), Arc::new(Carrier::default()));
    let texts = kit.start(|store| Sms::engine(store, carrier.clone())).await.unwrap();
    texts.create("s", ()).fire(SmsEvent::Text).await.unwrap();
    kit.advance(MINUTE).await;
    carrier.assert_doubling_pauses();
}

#[tokio::test(start_paused = true)]
async fn each_attempt_has_the_timeout_and_the_last_takes_the_timeout_state() {
    let calls = Sms::engine(MemoryStore::new(), Carrier::default()).start().await.unwrap();
    let began = tokio::time::Instant::now();
    let error = calls.create("s", ()).fire(SmsEvent::Call).await.unwrap_err();
    assert!(matches!(error, Error::ActionFailed { state: SmsState::Late, timed_out: true, .. }), "{error}");
    assert_eq!(began.elapsed(), Duration::from_secs(5 + 1 + 5));
}

#[tokio::test]
async fn an_error_and_a_timeout_each_take_the_most_specific_state() {
    let kit = TestKit::new();
    let calls = kit.start(|store| Sms::engine(store, Carrier::default())).await.unwrap();
    for (id, fault, state) in [("a", Fault::Error, SmsState::Failed), ("b", Fault::Timeout, SmsState::Late)] {
        kit.fail("call", fault);
        assert_eq!(calls.create(id, ()).fire(SmsEvent::Call).await.unwrap_err().state(), Some(&state));
    }
}
