//! Regions that act side by side, and the events, letters and timers that concern only some of them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use machine_runtime::testing::{Fault, TestKit};
use machine_runtime::{Change, Engine, EntryKind, Error, Filter, MemoryStore, Status, state_machine};
use serde::{Deserialize, Serialize};

use self::{JobEvent as Event, JobState as State};
use super::{Desk, Mood, a_moment, desk_actions};
use crate::support::{DAY, MINUTE, count};

#[derive(Debug, Default, Serialize, Deserialize)]
struct Sheet {
    built: u32,
    read: u32,
    notes: Vec<u8>,
    tags: HashSet<u32>,
}

state_machine! {
    durable machine Job { context: Sheet, initial: Draft, terminal: [Shipped] }

    events { Start, Build, Read, Both(u8), Note(u8), Meddle, Scribble, Close }

    states {
        Open {
            regions {
                Making { initial: Unbuilt, terminal: [Built], writes: [built], states { Unbuilt, Built } }
                Checking { initial: Unread, terminal: [Passed], writes: [read, notes], states { Unread, Late, Passed } }
            }
        }
    }

    actions {
        build { retries: 1, backoff: fixed(1d) }
        jot(note: u8) => ctx.notes.push(note),
        scribble => ctx.built += 1,
    }

    transitions {
        Draft + Start => Open,
        Unbuilt + Build => Built { action: build }
        Unbuilt + Both(_) => _ { action: build }
        Unread | Late + Read => Passed { action: read }
        Unread + after(2min) => Late,
        Checking + Both(note) => _ { action: jot(note) }
        Checking + Note(note) => _ { action: jot(note) }
        Unread + Meddle => Passed { action: meddle, error_state: Late }
        Unread + Scribble => _ { action: scribble }
        Open + Close => _ { action: audit }
        Open + done => Shipped { action: ship }
    }
}

desk_actions! { JobActions for Job:
    build |ctx| ctx.built += 1, read |ctx| ctx.read += 1, meddle |ctx| ctx.built += 1, audit |ctx| ctx.built += 10, ship
}

/// Two engines on one store, as in two processes.
async fn open(desk: &Arc<Desk>) -> (Engine<Job>, Engine<Job>) {
    let store = MemoryStore::new();
    let jobs = Job::engine(store.clone(), desk.clone()).start().await.unwrap();
    jobs.create("j", Sheet { tags: (0..50).collect(), ..Sheet::default() }).await.unwrap();
    jobs.fire("j", Event::Start).await.unwrap();
    (jobs, Job::engine(store, desk.clone()).start().await.unwrap())
}

fn spawn(jobs: &Engine<Job>, event: Event) -> tokio::task::JoinHandle<Result<State, Error<State>>> {
    let jobs = jobs.clone();
    tokio::spawn(async move { jobs.fire("j", event).await.map(|outcome| outcome.state) })
}

#[tokio::test(start_paused = true)]
async fn an_idle_region_takes_events_from_any_process_while_another_is_busy() {
    for is_remote in [false, true] {
        let desk = Desk::with(&[("build", Mood::Hangs)]);
        let (jobs, other) = open(&desk).await;
        let caller = if is_remote { &other } else { &jobs };
        let building = spawn(&jobs, Event::Build);
        a_moment().await;
        for busy in [Event::Build, Event::Both(1), Event::Close] {
            assert!(matches!(caller.fire("j", busy).await, Err(Error::Conflict { .. })));
        }
        caller.fire("j", Event::Note(7)).await.unwrap();
        assert_eq!(caller.fire("j", Event::Read).await.unwrap().state, State::Open);
        let job = caller.get("j").await.unwrap();
        assert_eq!((job.active, job.ctx.read, job.activities.len()), (vec![State::Unbuilt, State::Passed], 1, 1));

        // `done` joins the chain that enabled it.
        desk.mend("build");
        assert_eq!(building.await.unwrap().unwrap(), State::Shipped);
        assert_eq!(desk.take(), "build read +read +build ship +ship");
        let job = jobs.get("j").await.unwrap();
        assert_eq!((job.ctx.built, job.ctx.read, job.ctx.notes, job.active), (1, 1, vec![7], vec![State::Shipped]));
        assert_eq!(count(&jobs, "j", EntryKind::TakenOver).await, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_is_answered_when_its_own_regions_rest() {
    let desk = Desk::with(&[("build", Mood::Hangs), ("read", Mood::Hangs)]);
    let (jobs, other) = open(&desk).await;
    let building = spawn(&jobs, Event::Build);
    a_moment().await;
    let reading = spawn(&other, Event::Read);
    a_moment().await;
    desk.mend("build");
    assert_eq!(building.await.unwrap().unwrap(), State::Open);
    assert!(!reading.is_finished());
    desk.mend("read");
    assert_eq!(reading.await.unwrap().unwrap(), State::Shipped);
}

#[tokio::test(start_paused = true)]
async fn no_other_region_holds_up_a_timer() {
    for mood in [Mood::Hangs, Mood::Errs] {
        let desk = Desk::with(&[("build", mood)]);
        let (jobs, _) = open(&desk).await;
        spawn(&jobs, Event::Build);
        tokio::time::sleep(2 * MINUTE - Duration::from_secs(1)).await;
        assert_eq!(jobs.get("j").await.unwrap().active, [State::Unbuilt, State::Unread]);
        tokio::time::sleep(Duration::from_secs(2)).await;
        assert_eq!(jobs.get("j").await.unwrap().active, [State::Unbuilt, State::Late]);
        assert_eq!(desk.take(), "build");
    }
}

#[tokio::test(start_paused = true)]
async fn letters_keep_their_order_where_they_concern_the_same_region() {
    let desk = Desk::with(&[("build", Mood::Hangs)]);
    let (jobs, other) = open(&desk).await;
    other.send("j", Event::Both(1)).await.unwrap();
    other.send("j", Event::Build).await.unwrap();
    other.send("j", Event::Note(2)).await.unwrap();
    other.send("j", Event::Both(3)).await.unwrap();
    other.send("j", Event::Note(4)).await.unwrap();
    a_moment().await;
    assert_eq!(jobs.get("j").await.unwrap().ctx.notes, [1, 2]);
    desk.mend("build");
    a_moment().await;
    let job = jobs.get("j").await.unwrap();
    assert_eq!((job.ctx.notes, job.ctx.built, job.inbox_len), (vec![1, 2, 3, 4], 2, 0));
}

#[tokio::test(start_paused = true)]
async fn each_letter_that_waits_for_a_region_costs_a_fixed_number_of_commits() {
    let desk = Desk::with(&[("build", Mood::Hangs)]);
    let (jobs, _) = open(&desk).await;
    for note in 0..60 {
        jobs.send("j", Event::Both(note)).await.unwrap();
    }
    a_moment().await;
    desk.mend("build");
    tokio::time::sleep(MINUTE).await;
    let job = jobs.get("j").await.unwrap();
    assert_eq!(job.ctx.notes, Vec::from_iter(0..60));
    assert!(job.step <= 2 + 3 * 60, "{} commits", job.step);
}

#[tokio::test(start_paused = true)]
async fn a_change_to_another_regions_field_is_a_fault_and_a_set_that_is_left_alone_is_none() {
    let desk = Desk::with(&[]);
    let (jobs, _) = open(&desk).await;
    let error = jobs.fire("j", Event::Scribble).await.unwrap_err();
    assert!(matches!(error, Error::Fault { committed: false, .. }), "{error}");
    jobs.fire("j", Event::Close).await.unwrap();
    jobs.fire("j", Event::Build).await.unwrap();
    let error = jobs.fire("j", Event::Meddle).await.unwrap_err().to_string();
    assert!(error.contains("`meddle`: it changed `built`, which is not among the `writes` of its region `Checking`"));
    let job = jobs.get("j").await.unwrap();
    assert_eq!((job.status, job.ctx.built, job.active), (Status::Failed, 11, vec![State::Built, State::Unread]));
    jobs.skip("j").await.unwrap();
    assert_eq!(jobs.get("j").await.unwrap().state, State::Shipped);
}

#[tokio::test(start_paused = true)]
async fn an_instance_parks_once_the_running_attempts_have_ended() {
    let desk = Desk::with(&[("build", Mood::Hangs), ("read", Mood::Errs)]);
    let (jobs, _) = open(&desk).await;
    let building = spawn(&jobs, Event::Build);
    a_moment().await;
    jobs.send("j", Event::Read).await.unwrap();
    a_moment().await;
    assert_eq!(jobs.get("j").await.unwrap().status, Status::Running);
    assert!(matches!(jobs.fire("j", Event::Note(1)).await, Err(Error::Conflict { .. })));
    desk.mend("build");
    building.await.unwrap().unwrap();
    let job = jobs.get("j").await.unwrap();
    assert_eq!((job.status, job.active), (Status::Failed, vec![State::Built, State::Unread]));
    assert_eq!(count(&jobs, "j", EntryKind::Parked).await, 1);
    desk.mend("read");
    jobs.retry("j").await.unwrap();
    assert_eq!(jobs.get("j").await.unwrap().state, State::Shipped);
}

#[tokio::test(start_paused = true)]
async fn another_engine_takes_over_each_running_attempt_and_leaves_a_backoff_alone() {
    let desk = Desk::with(&[("build", Mood::Errs), ("read", Mood::Hangs)]);
    let (jobs, other) = open(&desk).await;
    assert!(jobs.fire("j", Event::Build).await.unwrap().backing_off);
    spawn(&jobs, Event::Read);
    a_moment().await;
    jobs.crash();
    desk.mend("read");
    desk.mend("build");
    tokio::time::sleep(MINUTE).await;
    assert_eq!(desk.take(), "build read read +read");
    assert_eq!(count(&other, "j", EntryKind::TakenOver).await, 1);
    other.retry("j").await.unwrap();
    assert_eq!(other.get("j").await.unwrap().state, State::Shipped);
}

#[tokio::test(start_paused = true)]
async fn lists_counts_and_waits_see_the_leaves_and_a_move_gives_other_regions_their_initial_states() {
    let desk = Desk::with(&[]);
    let (jobs, _) = open(&desk).await;
    jobs.adopt("k", State::Late, Sheet::default()).await.unwrap();
    assert_eq!(jobs.get("k").await.unwrap().active, [State::Unbuilt, State::Late]);
    let listed = async |state: State| {
        let found = jobs.list(&Filter::default().state(state), None, 10).await.unwrap();
        found.into_iter().map(|summary| summary.id).collect::<String>()
    };
    assert_eq!([listed(State::Open).await, listed(State::Unbuilt).await, listed(State::Late).await], ["jk", "jk", "k"]);
    let counts = jobs.admin().active_counts().await.unwrap();
    let counts: Vec<_> = counts.iter().map(|count| (&*count.state, count.instances)).collect();
    assert_eq!(counts, [("Late", 1), ("Unbuilt", 2), ("Unread", 1)]);

    jobs.move_to("k", State::Built).await.unwrap();
    assert_eq!(jobs.wait_for("k", State::Built, MINUTE).await.unwrap().active, [State::Built, State::Unread]);
    assert_eq!(listed(State::Late).await, "");
    assert_eq!(jobs.wait_for("j", State::Late, 3 * MINUTE).await.unwrap().state, State::Open);
    jobs.purge("j").await.unwrap();
    assert_eq!(listed(State::Unbuilt).await, "");
}

#[tokio::test]
async fn the_kit_serves_one_region_while_another_is_held() {
    let (kit, desk) = (TestKit::new(), Desk::with(&[]));
    let jobs = kit.start(|store| Job::engine(store, desk.clone())).await.unwrap();
    jobs.adopt("j", State::Open, Sheet::default()).await.unwrap();
    let gate = kit.hold("build");
    jobs.send("j", Event::Build).await.unwrap();
    kit.advance(DAY).await;
    assert_eq!(jobs.get("j").await.unwrap().active, [State::Unbuilt, State::Late]);
    kit.fail_next("read", Fault::Permanent, 1);
    assert!(matches!(jobs.fire("j", Event::Read).await, Err(Error::ActionFailed { .. })));
    jobs.send("j", Event::Read).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(jobs.get("j").await.unwrap().active, [State::Unbuilt, State::Passed]);
    gate.release();
    kit.run_until_idle().await;
    assert_eq!(jobs.get("j").await.unwrap().state, State::Shipped);
    assert_eq!(kit.take_attempts(), ["build", "read", "read", "ship"]);
}

#[tokio::test(start_paused = true)]
async fn a_triggerless_row_waits_for_its_sibling_and_sees_it_pass_through() {
    state_machine! {
        durable machine Relay { initial: Racing, terminal: [Over] }
        states {
            Racing {
                regions {
                    First { initial: Running, terminal: [Resting], states { Running, Handing, Resting } }
                    Second { initial: Waiting, terminal: [Home], states { Waiting, Home } }
                }
            }
        }
        transitions {
            Running + Arrive => Handing,
            Handing => Resting,
            Waiting => Home { guard: in(Handing), action: run }
            Racing + done => Over,
        }
    }
    desk_actions! { RelayActions for Relay: run }
    let desk = Desk::with(&[]);
    let relays = Relay::engine(MemoryStore::new(), desk.clone()).start().await.unwrap();
    relays.create("r", ()).await.unwrap();
    assert_eq!(desk.take(), "");
    assert_eq!(relays.fire("r", RelayEvent::Arrive).await.unwrap().state, RelayState::Over);
    assert_eq!(desk.take(), "run +run");
}

#[tokio::test(start_paused = true)]
async fn a_past_step_and_a_feed_show_the_state_of_each_region() {
    let (sender, mut changes) = tokio::sync::mpsc::unbounded_channel();
    let feed = move |change: Change<State, Sheet>| std::future::ready(sender.send(change).map_err(Into::into));
    let jobs = Job::engine(MemoryStore::new(), Desk::with(&[])).feed("all", feed).start().await.unwrap();
    jobs.create("j", Sheet::default()).await.unwrap();
    for event in [Event::Start, Event::Build] {
        jobs.fire("j", event).await.unwrap();
    }
    for active in [&[State::Draft][..], &[State::Unbuilt, State::Unread], &[State::Built, State::Unread]] {
        let change = changes.recv().await.unwrap();
        assert_eq!(change.active, active);
        assert_eq!(jobs.at_step("j", change.step).await.unwrap().active, active);
    }
}
