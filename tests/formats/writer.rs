//! Leaves an instance in each condition that a database can hold one in. Each is named after its condition.

use std::time::{Duration, SystemTime};

use machine_runtime::{Engine, Error, Status};

use crate::databases::Database;
use crate::flow::BookingEvent::{Arrive, Ask, Book, Cancel, Hold, Leave, Queue, Remind};
use crate::flow::{Booking, BookingEvent, BookingState, Hotel, Stay, Trouble, until};
use crate::{dump, fixture, reader};

pub const BOOK: BookingEvent = Book { nights: 3 };
pub const WAIT: Duration = Duration::from_secs(180);

const TROUBLES: &[(&str, &str, Trouble)] = &[
    ("in-doubt", "notify", Trouble::Fails),
    ("parked-failed", "refund", Trouble::Refuses),
    ("in-backoff", "charge", Trouble::Fails),
    ("mid-action", "charge", Trouble::Hangs),
    ("mid-action-declined", "charge", Trouble::Hangs),
    ("mid-letter", "notify", Trouble::Hangs),
    ("mid-undo", "release", Trouble::Hangs),
];

/// Whether `scripts/write-fixtures` has asked for those of this format.
pub fn keeps_fixtures(format: u32) -> bool {
    std::env::var("MACHINE_WRITE_FIXTURES").is_ok_and(|wanted| wanted == format.to_string())
}

pub async fn what_this_release_writes_is_read_and_finished(database: Database) {
    write(&database).await;
    if keeps_fixtures(1) {
        std::fs::write(dump::path(&database, 1), dump::take(&database).await).unwrap();
        if database.kind == "sqlite" {
            std::fs::write(fixture(1, "contents.txt"), reader::contents(&database).await).unwrap();
        }
    }
    reader::read_and_finish(&database).await;
}

async fn write(database: &Database) {
    let (store, hotel) = (database.store().await, Hotel::with(TROUBLES));
    let first = Booking::engine(store.clone(), hotel.clone()).start().await.unwrap();
    leave_at_rest(&first).await;
    first.deprecate(1).await.unwrap();
    first.shutdown().await;

    let engine = Booking::engine(store, hotel.clone()).lease(Duration::from_secs(1)).max_background(1);
    let engine = engine.start().await.unwrap();
    leave_with_work_due(&engine, &hotel).await;
    let witness = Stay { calls: hotel.calls(), opens_at: Some(SystemTime::now()), ..Stay::default() };
    engine.adopt("witness", BookingState::Done, witness).await.unwrap();
    engine.crash();
}

fn stay() -> Stay {
    Stay { guest: "Zoë \"旅\" \\ ' \0 🛎".into(), ..Stay::default() }
}

/// Books, and waits for the short timer of `Active` to be spent, so that the journal is the same on every run.
async fn book(engine: &Engine<Booking>, id: &str, version: u32) {
    engine.create(id, stay()).version(version).fire(BOOK).key("book").actor("front desk").await.unwrap();
    until("the short timer fires", async || engine.get(id).await.unwrap().timers.len() == 1).await;
}

async fn leave_at_rest(engine: &Engine<Booking>) {
    for id in ["waiting-v1", "migrated"] {
        book(engine, id, 1).await;
    }
    let others = ["waiting-v2", "trimmed", "finished", "in-doubt", "parked-failed", "mail-deferred", "mail-waiting"];
    for id in others.into_iter().chain(["mid-letter", "mid-undo"]) {
        book(engine, id, 2).await;
    }
    let fire = |id, event| engine.fire(id, event).wait(WAIT);
    engine.migrate("migrated", 2).actor("operator").await.unwrap();
    engine.trim("trimmed", 3).await.unwrap();
    fire("finished", Arrive).await.unwrap();
    fire("finished", Leave).await.unwrap();
    let failed = fire("in-doubt", Remind("soon".into())).key("remind").await;
    assert!(matches!(failed, Err(Error::ActionFailed { .. })), "{failed:?}");
    assert!(matches!(fire("parked-failed", Cancel).await, Err(Error::ActionFailed { status: Status::Failed, .. })));

    engine.create("parked-timed-out", stay()).fire(Ask).await.unwrap();
    until("it times out", async || engine.get("parked-timed-out").await.unwrap().status == Status::TimedOut).await;
    engine.send("mail-deferred", Leave).key("leave").actor("guest").await.unwrap();
    until("it defers", async || engine.admin().inbox("mail-deferred", 1).await.unwrap()[0].deferred).await;
}

async fn leave_with_work_due(engine: &Engine<Booking>, hotel: &Hotel) {
    let hangs = async |id: &str, action: &str| {
        until(id, async || hotel.calls().iter().any(|call| call.id == id && call.action == action)).await;
    };
    // This takes the engine's one place for background work, so no timer, letter or retry is served after it.
    engine.send("mid-letter", Remind("soon".into())).key("remind").await.unwrap();
    hangs("mid-letter", "notify").await;

    let start = |id, ctx| engine.create(id, ctx).fire(BOOK).key("book");
    let cut_short = async {
        tokio::join!(
            start("mid-action", stay()),
            start("mid-action-declined", Stay { declined: true, ..stay() }),
            engine.fire("mid-undo", Cancel).key("cancel"),
        )
    };
    let all_hang = async {
        hangs("mid-action", "charge").await;
        hangs("mid-action-declined", "charge").await;
        hangs("mid-undo", "release").await;
    };
    tokio::select! {
        ended = cut_short => panic!("{ended:?}"),
        () = all_hang => {}
    }

    assert!(start("in-backoff", stay()).await.unwrap().backing_off);
    engine.create("timer-after", stay()).fire(Hold).await.unwrap();
    let opens_at = Some(SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000));
    engine.create("timer-at", Stay { opens_at, ..stay() }).fire(Queue).await.unwrap();
    for id in ["mail-waiting", "mid-action"] {
        engine.send(id, Arrive).key("arrive").await.unwrap();
        engine.send(id, Leave).key("leave").await.unwrap();
    }
}
