//! Rows that are taken while the instance is busy.

use std::sync::Arc;
use std::time::Duration;

use machine_runtime::store::{InstanceKey, Read, Store};
use machine_runtime::testing::TestKit;
use machine_runtime::{Engine, EntryKind, Error, MemoryStore, state_machine};
use tokio::time::Instant;

use self::{VideoEvent as Event, VideoState as State};
use super::{Desk, Mood, a_moment, desk_actions};
use crate::support::{DAY, MINUTE, count};

state_machine! {
    durable machine Video { context: bool, initial: Uploaded, terminal: [Ready, Cancelled, Expired] }

    events { Start, Later, Purge, Cancel, Ask(bool), Poke, Rename }

    states { Live { initial: Uploaded, states { Uploaded, Queued } } }

    actions {
        reserve { undo: release }
        transcode { undo: delete, retries: 5, backoff: fixed(30s) }
    }

    transitions {
        Uploaded + Start => Ready { action: [reserve, transcode, settle] }
        Uploaded + Later => Queued { action: reserve }
        Queued => Ready { action: [transcode, settle] }
        Uploaded + Purge => _ { action: [reserve, release] }
        Uploaded + Rename => _,
        Live + Cancel => Cancelled { interrupts: true, action: [notify, rollback] }
        Live + Ask(hard) => Cancelled { guard: *hard && *ctx, interrupts: true, action: rollback }
        Live + Ask(hard) => _ { guard: !*hard }
        Live + Poke => _ { interrupts: true }
        Live + after(2min) => Expired { interrupts: true, action: rollback }
        Ready + Cancel => _,
    }

    rules { clean(Cancelled), clean(Expired) }
}

desk_actions! { VideoActions for Video: reserve, release, transcode, delete, notify }

async fn open(desk: &Arc<Desk>, store: &MemoryStore) -> (Engine<Video>, Engine<Video>) {
    let videos = Video::engine(store.clone(), desk.clone()).start().await.unwrap();
    videos.create("v", false).await.unwrap();
    (videos, Video::engine(store.clone(), desk.clone()).start().await.unwrap())
}

async fn spawn(videos: &Engine<Video>, event: Event) -> tokio::task::JoinHandle<Result<State, Error<State>>> {
    let videos = videos.clone();
    let call = tokio::spawn(async move { videos.fire("v", event).await.map(|outcome| outcome.state) });
    a_moment().await;
    call
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_comes_by_fire_by_mail_or_as_a_timer_from_any_process() {
    for way in 0..5 {
        let desk = Desk::with(&[("transcode", Mood::Listens)]);
        let (videos, other) = open(&desk, &MemoryStore::new()).await;
        let started = spawn(&videos, Event::Start).await;
        let caller = if way % 2 == 0 { &videos } else { &other };
        match way {
            0 | 1 => assert_eq!(caller.fire("v", Event::Cancel).await.unwrap().state, State::Cancelled),
            2 | 3 => {
                // It overtakes a letter that has to wait.
                caller.send("v", Event::Rename).await.unwrap();
                caller.send("v", Event::Cancel).await.unwrap();
            }
            _ => tokio::time::sleep(2 * MINUTE).await,
        }
        a_moment().await;
        let (end, notice) = if way < 4 { (State::Cancelled, " notify +notify") } else { (State::Expired, "") };
        assert_eq!(other.get("v").await.unwrap().state, end);
        assert!(matches!(started.await.unwrap(), Err(Error::Cut { .. })));
        assert_eq!(desk.take(), format!("reserve +reserve transcode -transcode release +release{notice}"));
        assert_eq!(other.get("v").await.unwrap().inbox_len, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_backoff_ends_at_once_and_the_attempt_in_doubt_is_undone() {
    let desk = Desk::with(&[("transcode", Mood::Errs)]);
    let (videos, other) = open(&desk, &MemoryStore::new()).await;
    assert!(videos.fire("v", Event::Start).key("start").await.unwrap().backing_off);
    desk.mend("transcode");
    let began = Instant::now();
    assert_eq!(other.fire("v", Event::Cancel).await.unwrap().state, State::Cancelled);
    assert!(began.elapsed() < Duration::from_secs(1));
    tokio::time::sleep(MINUTE).await;
    assert_eq!(desk.take(), "reserve +reserve transcode delete +delete release +release notify +notify");
    assert!(matches!(videos.fire("v", Event::Start).key("start").await, Err(Error::Cut { duplicate: true, .. })));
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_does_not_listen_is_dropped_after_the_grace_period() {
    let desk = Desk::with(&[("transcode", Mood::Hangs)]);
    let videos = Video::engine(MemoryStore::new(), desk.clone()).interrupt_grace(MINUTE).start().await.unwrap();
    videos.create("v", false).await.unwrap();
    spawn(&videos, Event::Start).await;
    let began = Instant::now();
    videos.fire("v", Event::Cancel).await.unwrap();
    assert_eq!(began.elapsed().as_secs(), 60);
    assert_eq!(desk.take(), "reserve +reserve transcode delete +delete release +release notify +notify");
}

#[tokio::test(start_paused = true)]
async fn once_the_interrupt_is_committed_an_attempt_that_completes_is_undone_and_never_settles() {
    let (desk, store) = (Desk::with(&[("transcode", Mood::Hangs)]), MemoryStore::new());
    let (videos, other) = open(&desk, &store).await;
    let started = spawn(&videos, Event::Start).await;
    // The holder has not polled yet, so it finds out by a stale write.
    let cancelling = tokio::spawn(async move { other.fire("v", Event::Cancel).await });
    tokio::time::sleep(Duration::from_millis(1)).await;
    desk.mend("transcode");
    assert!(matches!(started.await.unwrap(), Err(Error::Cut { .. })));
    assert_eq!(cancelling.await.unwrap().unwrap().state, State::Cancelled);
    assert_eq!(desk.take(), "reserve +reserve transcode +transcode delete +delete release +release notify +notify");
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_that_comes_after_the_arrival_is_offered_in_the_new_state() {
    let desk = Desk::with(&[("transcode", Mood::Hangs)]);
    let (videos, other) = open(&desk, &MemoryStore::new()).await;
    let started = spawn(&videos, Event::Start).await;
    desk.mend("transcode");
    other.send("v", Event::Cancel).await.unwrap();
    assert_eq!(started.await.unwrap().unwrap(), State::Ready);
    a_moment().await;
    let last = videos.history("v").await.unwrap().pop().unwrap();
    assert_eq!(last.to_string(), "Completed Ready + Cancel");
}

#[tokio::test(start_paused = true)]
async fn the_guard_is_read_first_and_a_row_that_does_not_interrupt_waits() {
    let desk = Desk::with(&[("transcode", Mood::Listens)]);
    let (videos, _) = open(&desk, &MemoryStore::new()).await;
    let started = spawn(&videos, Event::Start).await;
    assert!(matches!(videos.fire("v", Event::Ask(true)).await, Err(Error::GuardRejected { committed: false, .. })));
    assert!(matches!(videos.fire("v", Event::Ask(false)).await, Err(Error::Conflict { .. })));
    videos.send("v", Event::Ask(false)).await.unwrap();
    videos.send("v", Event::Ask(false)).await.unwrap();
    tokio::time::sleep(MINUTE).await;
    assert!(videos.get("v").await.unwrap().step < 8);
    desk.mend("transcode");
    assert_eq!(started.await.unwrap().unwrap(), State::Ready);
}

#[tokio::test(start_paused = true)]
async fn undos_and_interrupting_rows_are_never_interrupted() {
    for (event, held) in [(Event::Purge, "release"), (Event::Cancel, "notify")] {
        let desk = Desk::with(&[(held, Mood::Listens)]);
        let (videos, _) = open(&desk, &MemoryStore::new()).await;
        let first = spawn(&videos, event).await;
        assert!(matches!(videos.fire("v", Event::Poke).await, Err(Error::Conflict { .. })));
        desk.mend(held);
        first.await.unwrap().unwrap();
        assert_eq!(count(&videos, "v", EntryKind::Cut).await, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_triggerless_row_is_taken_again_after_an_interrupt_that_stays() {
    let desk = Desk::with(&[("transcode", Mood::Listens)]);
    let (videos, _) = open(&desk, &MemoryStore::new()).await;
    let started = spawn(&videos, Event::Later).await;
    assert_eq!(videos.fire("v", Event::Poke).await.unwrap().state, State::Queued);
    a_moment().await;
    desk.mend("transcode");
    assert_eq!(started.await.unwrap().unwrap(), State::Ready);
    assert_eq!(desk.take(), "reserve +reserve transcode -transcode transcode +transcode");
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_outlives_the_engine_that_it_interrupts() {
    let desk = Desk::with(&[("transcode", Mood::Hangs)]);
    let (videos, other) = open(&desk, &MemoryStore::new()).await;
    spawn(&videos, Event::Start).await;
    videos.crash();
    desk.mend("transcode");
    assert_eq!(other.fire("v", Event::Cancel).await.unwrap().state, State::Cancelled);
    assert_eq!(desk.take(), "reserve +reserve transcode delete +delete release +release notify +notify");
}

#[tokio::test(start_paused = true)]
async fn a_record_has_the_second_format_only_while_it_needs_it() {
    let (desk, store) = (Desk::with(&[("reserve", Mood::Hangs)]), MemoryStore::new());
    let (videos, _) = open(&desk, &store).await;
    let format = async || {
        let loaded = store.load(&[Read::new(InstanceKey::new("Video", "v"), None)]).await.unwrap().remove(0);
        serde_json::from_slice::<serde_json::Value>(&loaded.record.unwrap().body).unwrap()["format"].clone()
    };
    assert_eq!(format().await, 1);
    let purging = spawn(&videos, Event::Purge).await;
    assert_eq!(format().await, 2);
    desk.mend("reserve");
    purging.await.unwrap().unwrap();
    assert_eq!(format().await, 1);
}

#[tokio::test]
async fn a_subscription_that_is_cancelled_in_a_backoff_is_never_charged_whichever_commit_a_crash_follows() {
    TestKit::crash_at_each_commit(async |kit| {
        let desk = Desk::with(&[("transcode", Mood::Errs)]);
        let videos = kit.start(|store| Video::engine(store, desk.clone())).await.unwrap();
        videos.create("v", false).key("create").await.unwrap();
        drop(videos.fire("v", Event::Start).key("start").await);
        kit.run_until_idle().await;
        desk.mend("transcode");
        assert_eq!(videos.fire("v", Event::Cancel).key("cancel").await.unwrap().state, State::Cancelled);
        kit.advance(DAY).await;
        let log = desk.take();
        assert!(!log.contains("+transcode") && log.contains("+delete") && log.contains("+release"), "{log}");
    })
    .await;
}

#[tokio::test]
async fn a_deadline_whose_row_is_cut_is_read_again_after_the_interrupt() {
    state_machine! {
        durable machine Plan { context: std::time::SystemTime, initial: Active, terminal: [Ended] }
        actions { renew { retries: 5, backoff: fixed(2d) }, gift => *ctx += 9 * DAY }
        transitions {
            Active + at(*ctx) => Ended { action: renew }
            Active + Gift => _ { interrupts: true, action: gift }
        }
    }
    desk_actions!(PlanActions for Plan: renew);
    let (kit, desk) = (TestKit::new(), Desk::with(&[("renew", Mood::Errs)]));
    let plans = kit.start(|store| Plan::engine(store, desk.clone())).await.unwrap();
    plans.create("p", kit.now() + DAY).await.unwrap();
    kit.advance(DAY).await;
    desk.mend("renew");
    plans.fire("p", PlanEvent::Gift).await.unwrap();
    kit.advance(8 * DAY).await;
    assert_eq!(desk.take(), "renew");
    kit.advance(DAY).await;
    assert_eq!(desk.take(), "renew +renew");
}
