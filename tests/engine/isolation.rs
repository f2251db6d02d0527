//! What is stuck, slow or hot delays only itself, and costs no other instance its lease. All times are virtual.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use machine_runtime::{ActionError, ActionResult, Engine, EntryKind, Error, MemoryStore, Step, state_machine};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

state_machine! {
    durable machine Job { initial: Idle, terminal: [Done] }
    events { Flap, Work(u64), Note(u32), Arm, Finish, Garble }
    actions {
        flap { retries: 1000, backoff: fixed(1s) }
        work(seconds: u64),
        note(number: u32),
        garble { retries: 1 }
    }
    transitions {
        Idle + Flap => Done { action: flap }
        Idle + Work(seconds) => Done { action: work(seconds) }
        Idle + Note(number) => _ { action: note(number) }
        Idle + Garble => Done { action: garble }
        Idle + Arm => Armed,
        Armed + after(100ms) => Done,
        Idle + Finish => Done,
    }
}

/// Records each `note`, and each `work` by its length.
#[derive(Clone, Default)]
struct Worker(Arc<Mutex<Vec<u64>>>);

impl Worker {
    fn calls(&self) -> Vec<u64> {
        self.0.lock().unwrap().clone()
    }
}

#[derive(Debug)]
struct Unspeakable;

impl std::error::Error for Unspeakable {}

impl std::fmt::Display for Unspeakable {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        panic!("no words")
    }
}

impl JobActions for Worker {
    async fn flap(&self, _: &mut Step<Job>) -> ActionResult {
        Err("the provider is down".into())
    }

    async fn work(&self, _: &mut Step<Job>, seconds: u64) -> ActionResult {
        self.0.lock().unwrap().push(seconds);
        sleep(Duration::from_secs(seconds)).await;
        Ok(())
    }

    async fn note(&self, _: &mut Step<Job>, number: u32) -> ActionResult {
        self.0.lock().unwrap().push(number.into());
        sleep(Duration::from_millis(5)).await;
        Ok(())
    }

    async fn garble(&self, _: &mut Step<Job>) -> ActionResult {
        Err(ActionError::from(Unspeakable))
    }
}

async fn mail_new_instances(jobs: &Engine<Job>, count: usize, event: impl Fn() -> JobEvent) {
    for id in (0..count).map(|number| format!("busy-{number}")) {
        jobs.create(&id, ()).await.unwrap();
        jobs.send(&id, event()).await.unwrap();
    }
}

async fn a_timer_fires_and_a_letter_is_read(jobs: &Engine<Job>, within: Duration) {
    jobs.create("timer", ()).fire(JobEvent::Arm).await.unwrap();
    jobs.create("mail", ()).await.unwrap();
    jobs.send("mail", JobEvent::Finish).await.unwrap();
    sleep(within).await;
    assert_eq!([state(jobs, "timer").await, state(jobs, "mail").await], [JobState::Done; 2]);
}

fn fire_at_new(jobs: &Engine<Job>, id: &str, event: JobEvent) -> impl Future<Output = bool> + use<> {
    let (jobs, id) = (jobs.clone(), id.to_owned());
    async move { jobs.create(id, ()).fire(event).await.is_ok() }
}

#[tokio::test(start_paused = true)]
async fn backoffs_take_up_no_place_in_the_background() {
    let jobs = Job::engine(MemoryStore::new(), Worker::default()).max_background(2).start().await.unwrap();
    mail_new_instances(&jobs, 10, || JobEvent::Flap).await;
    sleep(5 * SECOND + SECOND / 2).await;
    assert_eq!(count(&jobs, "busy-9", EntryKind::AttemptFailed).await, 6);
    a_timer_fires_and_a_letter_is_read(&jobs, SECOND / 5).await;
}

#[tokio::test(start_paused = true)]
async fn long_actions_give_their_places_to_timers_and_mail() {
    let (log, worker) = (Log::start(), Worker::default());
    let jobs = Job::engine(MemoryStore::new(), worker.clone()).start().await.unwrap();
    mail_new_instances(&jobs, 300, || JobEvent::Work(3600)).await;
    a_timer_fires_and_a_letter_is_read(&jobs, 2 * SECOND).await;
    sleep(MINUTE).await;
    assert_eq!((worker.calls().len(), log.take()), (300, vec![]));
}

#[tokio::test(start_paused = true)]
async fn the_slow_ones_are_bounded_too_and_a_saturated_engine_says_so_once() {
    let (log, worker) = (Log::start(), Worker::default());
    let jobs = Job::engine(MemoryStore::new(), worker.clone()).max_background(2).max_slow(3).start().await.unwrap();
    mail_new_instances(&jobs, 8, || JobEvent::Work(600)).await;
    sleep(5 * MINUTE).await;
    assert_eq!(worker.calls().len(), 5);
    sleep(6 * MINUTE).await;
    assert_eq!(worker.calls().len(), 8);
    assert!(matches!(&log.take()[..], [line] if line.contains("saturated") && line.contains("max_slow")));
}

#[tokio::test(start_paused = true)]
async fn calls_that_wait_for_a_place_are_reported_once_and_hold_up_no_send() {
    let log = Log::start();
    let jobs = Job::engine(MemoryStore::new(), Worker::default()).max_calls(1).start().await.unwrap();
    jobs.create("mail", ()).await.unwrap();
    let calls: JoinSet<_> = ["a", "b", "c"].map(|id| fire_at_new(&jobs, id, JobEvent::Work(10))).into_iter().collect();
    sleep(SECOND).await;
    let began = Instant::now();
    jobs.send("mail", JobEvent::Finish).await.unwrap();
    assert_eq!(began.elapsed(), Duration::ZERO);
    assert_eq!(calls.join_all().await, [true; 3]);
    assert!(matches!(&log.take()[..], [line] if line.contains("saturated") && line.contains("max_calls")));
}

#[tokio::test(start_paused = true)]
async fn callers_who_wait_are_served_in_turn() {
    let worker = Worker::default();
    let jobs = Job::engine(MemoryStore::new(), worker.clone()).start().await.unwrap();
    jobs.create("hot", ()).await.unwrap();
    let caller = |number| {
        let jobs = jobs.clone();
        async move {
            for _ in 0..20 {
                jobs.fire("hot", JobEvent::Note(number)).wait(SECOND / 10).await.unwrap();
            }
        }
    };
    (0..8).map(caller).collect::<JoinSet<_>>().join_all().await;
    assert_eq!(worker.calls(), Vec::from_iter(0..8).repeat(20));
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_does_not_wait_for_its_turn() {
    let jobs = Job::engine(MemoryStore::new(), Worker::default()).start().await.unwrap();
    jobs.create("hot", ()).fire(JobEvent::Note(1)).key("k").await.unwrap();
    let duplicate = async {
        sleep(SECOND).await;
        let began = Instant::now();
        assert!(jobs.fire("hot", JobEvent::Note(1)).key("k").wait(HOUR).await.unwrap().duplicate);
        assert_eq!(began.elapsed(), Duration::ZERO);
    };
    tokio::join!(jobs.fire("hot", JobEvent::Work(60)).wait(HOUR), duplicate).0.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_action_does_not_queue_behind_a_caller_who_needs_its_place() {
    state_machine! {
        durable machine Lamp { initial: On, terminal: [] }
        transitions { On + Pass => _ { action: pass } On + Touch => _ }
    }
    impl LampActions for OnceLock<Engine<Lamp>> {
        async fn pass(&self, _: &mut Step<Lamp>) -> ActionResult {
            sleep(SECOND).await;
            self.get().unwrap().fire("b", LampEvent::Touch).wait(DAY).await?;
            Ok(())
        }
    }
    let slot = Arc::new(OnceLock::new());
    let lamps = Lamp::engine(MemoryStore::new(), slot.clone()).max_calls(1).start().await.unwrap();
    slot.set(lamps.clone()).unwrap();
    lamps.create("b", ()).await.unwrap();
    let began = Instant::now();
    let calls = tokio::join!(lamps.create("a", ()).fire(LampEvent::Pass), lamps.fire("b", LampEvent::Touch).wait(DAY));
    assert!(calls.0.is_ok() && calls.1.is_ok() && began.elapsed() < MINUTE);
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_sends_is_batched_and_leaves_the_pool_to_others() {
    let store = Crowded::new();
    let jobs = Job::engine(store.clone(), Worker::default()).inbox_capacity(10_000).start().await.unwrap();
    tokio::spawn(fire_at_new(&jobs, "busy", JobEvent::Work(3600)));
    sleep(SECOND).await;
    let send = |number| {
        let jobs = jobs.clone();
        async move { jobs.send("busy", JobEvent::Note(number)).await.unwrap() }
    };
    let flood: JoinSet<_> = (0..6000).map(send).collect();
    sleep(SECOND / 100).await;
    let began = Instant::now();
    jobs.get("busy").await.unwrap();
    assert!(began.elapsed() < SECOND / 10, "{:?}", began.elapsed());
    flood.join_all().await;
    assert_eq!(jobs.get("busy").await.unwrap().inbox_len, 6000);
    assert!(store.calls("enqueue") + store.calls("enqueue_all") < 100, "{}", store.calls("enqueue_all"));
}

#[tokio::test(start_paused = true)]
async fn an_action_that_ends_while_the_pool_is_exhausted_does_not_run_again() {
    let (store, worker) = (Crowded::new(), Worker::default());
    let jobs = Job::engine(store.clone(), worker.clone()).start().await.unwrap();
    let _rival = Job::engine(store.inner.clone(), worker.clone()).start().await.unwrap();
    let call = tokio::spawn(fire_at_new(&jobs, "a", JobEvent::Work(2)));
    sleep(SECOND).await;
    let pool = store.exhaust_pool().await;
    sleep(2 * MINUTE).await;
    drop(pool);
    assert_eq!((call.await.unwrap(), worker.calls()), (true, vec![2]));
}

#[tokio::test(start_paused = true)]
async fn a_locked_row_holds_up_its_own_batch_once_and_no_other() {
    let (store, worker) = (Crowded::new(), Worker::default());
    let jobs = Job::engine(store.clone(), worker.clone()).start().await.unwrap();
    let _rival = Job::engine(store.inner.clone(), worker.clone()).start().await.unwrap();
    let [locked, beside] = ["locked", "beside"].map(|id| tokio::spawn(fire_at_new(&jobs, id, JobEvent::Work(2))));
    sleep(SECOND).await;
    store.lock_row(Some("locked"));
    sleep(SECOND + SECOND / 20).await;

    let began = Instant::now();
    jobs.create("behind", ()).await.unwrap();
    assert!(began.elapsed() < SECOND / 2, "{:?}", began.elapsed());
    assert!(beside.await.unwrap() && began.elapsed() < 11 * SECOND, "{:?}", began.elapsed());
    sleep(MINUTE).await;
    store.lock_row(None);
    assert_eq!((locked.await.unwrap(), worker.calls()), (true, vec![2, 2]));
}

#[tokio::test(start_paused = true)]
async fn mail_for_another_machine_of_the_process_waits_for_no_poll() {
    state_machine! {
        durable machine Foreman { initial: In, terminal: [Out] }
        transitions { In + Leave => Out { action: dismiss } }
    }
    impl ForemanActions for () {
        async fn dismiss(&self, step: &mut Step<Foreman>) -> ActionResult {
            step.send::<Job>("a", JobEvent::Finish)
        }
    }
    let store = MemoryStore::new();
    let jobs = Job::engine(store.clone(), Worker::default()).poll_interval(HOUR).start().await.unwrap();
    let foremen = Foreman::engine(store, ()).start().await.unwrap();
    jobs.create("a", ()).await.unwrap();
    sleep(SECOND).await;
    foremen.create("f", ()).fire(ForemanEvent::Leave).await.unwrap();
    jobs.wait_for("a", JobState::Done, SECOND / 100).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_error_that_panics_when_it_is_displayed_is_a_failed_attempt() {
    let jobs = Job::engine(MemoryStore::new(), Worker::default()).start().await.unwrap();
    let error = jobs.create("a", ()).fire(JobEvent::Garble).await.unwrap_err();
    assert!(matches!(&error, Error::ActionFailed { message, .. } if message.contains("no words")), "{error}");
    assert_eq!(count(&jobs, "a", EntryKind::AttemptFailed).await, 1);
    assert_eq!(jobs.fire("a", JobEvent::Finish).await.unwrap().state, JobState::Done);
}
