//! Reads all that the writer left, and runs each instance to its end.

use std::fmt::Write;

use machine_runtime::admin::Admin;
use machine_runtime::{Engine, Error, Filter, Status};
use serde_json::json;

use crate::databases::Database;
use crate::flow::BookingEvent::{Arrive, Book, Cancel, Leave, Remind};
use crate::flow::BookingState::{self, Booked, Cancelled, Done};
use crate::flow::{Booking, Call, Hotel, until};
use crate::writer::{BOOK, WAIT};
use crate::{dump, fixture};

/// Each instance's last state and nights, and the actions that are still to run on it.
const ENDS: [(&str, BookingState, u32, &[&str]); 17] = [
    ("finished", Done, 3, &[]),
    ("in-backoff", Done, 3, &["charge", "thank"]),
    ("in-doubt", Done, 3, &["notify", "thank"]),
    ("mail-deferred", Done, 3, &["thank"]),
    ("mail-waiting", Done, 3, &["thank"]),
    ("mid-action", Done, 3, &["charge", "thank"]),
    ("mid-action-declined", Cancelled, 0, &["charge", "refund", "release"]),
    ("mid-letter", Done, 3, &["notify", "thank"]),
    ("mid-undo", Cancelled, 0, &["release"]),
    ("migrated", Done, 3, &["thank"]),
    ("parked-failed", Cancelled, 0, &["refund", "release"]),
    ("parked-timed-out", Cancelled, 0, &[]),
    ("timer-after", Cancelled, 0, &[]),
    ("timer-at", Cancelled, 0, &[]),
    ("trimmed", Cancelled, 0, &["refund", "release"]),
    ("waiting-v1", Done, 3, &[]),
    ("waiting-v2", Done, 3, &["thank"]),
];

pub async fn the_fixture_is_read_and_finished(database: Database) {
    dump::restore(&database, 1).await;
    read_and_finish(&database).await;
}

pub async fn read_and_finish(database: &Database) {
    let (found, expected) = (contents(database).await, std::fs::read_to_string(fixture(1, "contents.txt")).unwrap());
    found.lines().zip(expected.lines()).for_each(|(found, expected)| assert_eq!(found, expected));
    assert_eq!(found.lines().count(), expected.lines().count());

    let hotel = Hotel::default();
    let engine = Booking::engine(database.store().await, hotel.clone()).start().await.unwrap();
    let witness = engine.get("witness").await.unwrap();
    let written_at = witness.ctx.opens_at.unwrap();
    assert!(witness.created_at > written_at - WAIT && witness.created_at < written_at + WAIT, "{witness:?}");
    let long_timer = engine.get("waiting-v1").await.unwrap().timers[0].due.duration_since(written_at).unwrap();
    assert_eq!(long_timer.as_secs().div_ceil(86_400), 36_500);
    let traffic = engine.admin().traffic().await.unwrap();
    assert!(traffic.iter().any(|edge| (edge.version, edge.event.as_deref(), edge.taken) == (1, Some("Book"), 2)));

    finish(&engine).await;
    repeat_keys(&engine).await;
    for (id, state, nights, actions) in ENDS {
        let instance = engine.get(id).await.unwrap();
        assert_eq!((instance.state, instance.ctx.nights, instance.inbox_len), (state, nights, 0), "{id}");
        let of_instance = |calls: &[Call]| calls.iter().filter(|call| call.id == id).cloned().collect::<Vec<_>>();
        let (before, after) = (of_instance(&witness.ctx.calls), of_instance(&hotel.calls()));
        assert_eq!(after.iter().map(|call| &call.action).collect::<Vec<_>>(), actions, "{id}");
        check_keys(&[before, after].concat());
    }
    engine.shutdown().await;
}

/// All that can be read without running anything, but for times and random numbers.
pub async fn contents(database: &Database) -> String {
    let (admin, mut text) = (Admin::new(database.store().await, "Booking"), String::new());
    let mut line = |indent: usize, mut value: serde_json::Value| {
        value.sort_all_objects();
        writeln!(text, "{:indent$}{value}", "").unwrap();
    };
    for version in admin.versions().await.unwrap() {
        line(0, json!([version.status, version.definition]));
    }
    for count in admin.counts().await.unwrap() {
        line(0, json!([count.version, count.state, count.status, count.instances]));
    }
    for listed in admin.list(&Filter::default(), None, 100).await.unwrap().iter().filter(|it| it.id != "witness") {
        let (id, it) = (&listed.id, admin.get(&listed.id).await.unwrap());
        let timers: Vec<_> = it.timers.iter().map(|timer| [&timer.state, &timer.trigger]).collect();
        let activity = it.activity.map(|at| (at.action, at.failures, at.leased_until.is_some(), at.retry_at.is_some()));
        line(0, json!([id, it.version, it.step, it.state, it.entering, it.status, it.cause]));
        line(2, json!({ "context": it.ctx, "activity": activity, "timers": timers, "effects": it.effects }));
        for letter in admin.inbox(id, 100).await.unwrap() {
            line(2, json!({ "letter": [letter.key, letter.event, letter.payload, letter.actor, letter.deferred] }));
        }
        for step in admin.history(id).await.unwrap().chunk_by(|left, right| left.step == right.step) {
            let then = admin.at_step(id, step[0].step).await.unwrap();
            let nights = &then.ctx.decode::<serde_json::Value>().unwrap()["nights"];
            line(2, json!([then.step, then.version, then.state, then.entering, then.status, nights, step]));
        }
    }
    text
}

async fn finish(engine: &Engine<Booking>) {
    let fire = async |id, event| engine.fire(id, event).wait(WAIT).await.unwrap();
    let finished = async |id: &str| until(id, async || engine.get(id).await.unwrap().status == Status::Finished).await;
    // Nothing but the engine's own scan may wake these.
    for id in ["mail-waiting", "mid-action", "mid-action-declined", "mid-undo", "timer-after", "timer-at"] {
        finished(id).await;
    }
    engine.wait_for("in-backoff", Booked, WAIT).await.unwrap();

    engine.retry("parked-failed").await.unwrap();
    engine.skip("parked-timed-out").await.unwrap();
    fire("parked-timed-out", Cancel).await;
    fire("trimmed", Cancel).await;
    fire("in-doubt", Remind("soon".into())).await;
    fire("mail-deferred", Arrive).await;
    for id in ["in-backoff", "in-doubt", "mid-letter", "migrated", "waiting-v1", "waiting-v2"] {
        fire(id, Arrive).await;
        fire(id, Leave).await;
    }
    for (id, ..) in ENDS {
        finished(id).await;
    }
}

/// The receipts, of calls that had ended and of those that were cut short.
async fn repeat_keys(engine: &Engine<Booking>) {
    let repeat = |id, event, key| engine.fire(id, event).key(key).wait(WAIT);
    let outcomes = [
        (repeat("finished", BOOK, "book"), Booked),
        (repeat("mid-action", BOOK, "book"), Booked),
        (repeat("mid-undo", Cancel, "cancel"), Cancelled),
        (repeat("mid-letter", Remind("soon".into()), "remind"), Booked),
        (repeat("mail-deferred", Leave, "leave"), Done),
    ];
    for (call, state) in outcomes {
        let outcome = call.await.unwrap();
        assert_eq!((outcome.duplicate, outcome.state), (true, state));
    }
    let failure = repeat("in-doubt", Remind("soon".into()), "remind").await;
    assert!(matches!(failure, Err(Error::ActionFailed { duplicate: true, .. })), "{failure:?}");
    let other_payload = repeat("finished", Book { nights: 4 }, "book").await;
    assert!(matches!(other_payload, Err(Error::KeyReused { .. })), "{other_payload:?}");
}

/// An action that is run again has the key that the writer gave it, and an undo names that of its action.
fn check_keys(calls: &[Call]) {
    let key_of = |action| calls.iter().find(|call| call.action == action).map(|call| &call.key);
    for call in calls {
        assert!(calls.iter().all(|other| (other.action == call.action) == (other.key == call.key)), "{calls:#?}");
        let undone = match call.action.as_str() {
            "release" => key_of("reserve"),
            "refund" => key_of("charge"),
            _ => None,
        };
        assert_eq!(call.undoes.as_ref(), undone, "{calls:#?}");
    }
}
