//! What listeners and tracing subscribers are told.

use std::sync::{Arc, Mutex};

use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{Cause, Error, Listener, Transition};
use tracing::span::{Attributes, Id};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::Registry;

use crate::support::*;

#[derive(Clone, Default)]
struct Diary(Arc<Mutex<String>>);

impl Diary {
    fn note(&self, what: &str, transition: &Transition<'_, Trip>) {
        let Transition { id, source, target, event, ctx, .. } = transition;
        let event = serde_json::to_string(event).unwrap();
        *self.0.lock().unwrap() += &format!("{id} {source} + {event} => {target}, {} marks: {what}\n", ctx.marks.len());
    }

    fn take(&self) -> String {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl Listener<Trip> for Diary {
    fn on_start(&self, transition: &Transition<'_, Trip>) {
        self.note("start", transition);
    }

    fn on_success(&self, transition: &Transition<'_, Trip>) {
        self.note("success", transition);
    }

    fn on_failure(&self, transition: &Transition<'_, Trip>, cause: &Cause) {
        self.note(&cause.to_string(), transition);
    }

    fn on_guard_rejected(&self, transition: &Transition<'_, Trip>, guard: &str) {
        self.note(&format!("not {guard}"), transition);
    }

    fn on_compensation(&self, transition: &Transition<'_, Trip>, undo: &str, result: Result<(), &Cause>) {
        self.note(&format!("{undo} {}", result.is_ok()), transition);
    }

    fn on_failure_state(&self, transition: &Transition<'_, Trip>, _: &Cause) {
        self.note("diverted", transition);
    }

    fn on_parked(&self, id: &str, state: TripState, cause: &Cause) {
        *self.0.lock().unwrap() += &format!("{id} parked in {state}: {cause}\n");
    }
}

struct Panicker;

impl Listener<Trip> for Panicker {
    fn on_start(&self, _: &Transition<'_, Trip>) {
        panic!("a listener's bug");
    }
}

#[tokio::test]
async fn a_listener_hears_of_everything_though_the_one_before_it_panics() {
    let (kit, diary) = (TestKit::new(), Diary::default());
    let engine = |store| Trip::engine(store, Agency::default()).listener(Panicker).listener(diary.clone());
    let trips = kit.start(engine).await.unwrap();
    trips.create("t", Booking::default()).await.unwrap();
    trips.fire("t", TripEvent::Book(0)).await.unwrap_err();
    trips.fire("t", TripEvent::Book(2)).await.unwrap();
    kit.fail("charge", Fault::Permanent);
    kit.fail("cancel_flight", Fault::Permanent);
    trips.fire("t", TripEvent::Pay).await.unwrap_err();
    insta::assert_snapshot!(diary.take(), @r#"
    t Draft + {"Book":0} => Booked, 0 marks: start
    t Draft + {"Book":0} => Booked, 0 marks: not *seats > 0
    t Draft + {"Book":2} => Booked, 0 marks: start
    t Draft + {"Book":2} => Booked, 3 marks: success
    t Booked + "Pay" => Paid, 3 marks: start
    t Booked + "Pay" => Paid, 3 marks: `charge` failed: the test kit failed it
    t Booked + "Pay" => Unpaid, 3 marks: diverted
    t Unpaid + "Cancel" => Cancelled, 3 marks: start
    t Unpaid + "Cancel" => Cancelled, 4 marks: cancel_hotel true
    t Unpaid + "Cancel" => Cancelled, 4 marks: cancel_flight false
    t parked in Unpaid: `cancel_flight` failed: the test kit failed it
    "#);
    trips.get("t").await.unwrap();
    assert_eq!(diary.take(), "");
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_fails_leaves_the_old_state_and_tells_of_no_success() {
    let (store, diary) = (Flaky::default(), Diary::default());
    let trips = Trip::engine(store.clone(), Agency::default()).listener(diary.clone()).start().await.unwrap();
    trips.adopt("t", TripState::Paid, Booking::default()).await.unwrap();
    store.plan([Mishap::Fails]);
    assert!(matches!(trips.fire("t", TripEvent::Finish).await, Err(Error::Store { .. })));
    assert_eq!((state(&trips, "t").await, diary.take()), (TripState::Paid, String::new()));
}

impl Layer<Registry> for Diary {
    fn on_new_span(&self, span: &Attributes<'_>, id: &Id, context: Context<'_, Registry>) {
        let path: Vec<_> = context.span_scope(id).unwrap().from_root().map(|span| span.name()).collect();
        let mut line = path.join("/");
        span.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
            line += &format!(" {field}={value:?}")
        });
        *self.0.lock().unwrap() += &(line + "\n");
    }
}

#[tokio::test]
async fn each_transition_has_a_span_within_the_callers() {
    use tracing::Instrument;
    let diary = Diary::default();
    // With one subscriber alone, tracing lets another test's thread cache that nobody wants a span.
    let _second = tracing::Dispatch::new(Registry::default());
    let _subscribed = tracing::subscriber::set_default(Registry::default().with(diary.clone()));
    let (kit, trips, _) = drafted().await;
    trips.move_to("t", TripState::Booked).await.unwrap();
    kit.fail("charge", Fault::Error);
    trips.fire("t", TripEvent::Pay).into_future().instrument(tracing::info_span!("request")).await.unwrap_err();
    insta::assert_snapshot!(diary.take(), @r#"
    request
    request/transition machine="Trip" id="t" source="Booked" target="Paid" event="Pay"
    request/transition/action action="charge" attempt=1
    request/transition/action action="charge" attempt=2
    request/transition/action action="refund" attempt=1
    request/transition machine="Trip" id="t" source="Unpaid" target="Cancelled" event="Cancel"
    "#);
}
