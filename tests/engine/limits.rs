//! Limits of rate and concurrency over several engines, and engines that only serve callers.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use machine_runtime::testing::TestKit;
use machine_runtime::{ActionResult, Engine, Error, MemoryStore, Step, state_machine};
use tokio::time::{Instant, sleep};

use crate::support::*;

state_machine! {
    durable machine Job { context: u64, initial: New, terminal: [Done] }
    actions { call { rate: 10/1s }, crunch { concurrency: 3 }, both { rate: 10/1s, concurrency: 2 } }
    transitions {
        New + Call => Done { action: call }
        New + Crunch => Done { action: crunch }
        New + Both => Done { action: both }
        New + Touch => _,
        New + after(1d) => Done,
    }
}

/// Notes when each attempt began and ended. One takes as many milliseconds as its context says.
#[derive(Clone, Default)]
struct Service(Arc<Mutex<Vec<(Instant, Instant)>>>);

impl Service {
    async fn serve(&self, step: &Step<Job>) -> ActionResult {
        let (began, time) = (Instant::now(), Duration::from_millis(step.ctx));
        self.0.lock().unwrap().push((began, began + time));
        sleep(time).await;
        Ok(())
    }

    fn runs(&self) -> Vec<(Instant, Instant)> {
        self.0.lock().unwrap().clone()
    }

    fn most_in_a_second(&self) -> usize {
        let runs = self.runs();
        let within = |from: Instant| runs.iter().filter(|(began, _)| (from..=from + SECOND).contains(began)).count();
        runs.iter().map(|&(began, _)| within(began)).max().unwrap()
    }

    fn most_at_once(&self) -> usize {
        let runs = self.runs();
        let at = |time: Instant| runs.iter().filter(|&&(began, ended)| (began..ended).contains(&time)).count();
        runs.iter().map(|&(began, _)| at(began)).max().unwrap()
    }
}

impl JobActions for Service {
    async fn call(&self, step: &mut Step<Job>) -> ActionResult {
        self.serve(step).await
    }

    async fn crunch(&self, step: &mut Step<Job>) -> ActionResult {
        self.serve(step).await
    }

    async fn both(&self, step: &mut Step<Job>) -> ActionResult {
        self.serve(step).await
    }
}

const SECOND: Duration = Duration::from_secs(1);

async fn engines(store: &MemoryStore, service: &Service, count: usize) -> Vec<Engine<Job>> {
    join_all((0..count).map(async |_| Job::engine(store.clone(), service.clone()).start().await.unwrap())).await
}

async fn flood(engines: &[Engine<Job>], jobs: usize, millis: u64, event: fn() -> JobEvent) {
    let create = |job: usize| engines[job % engines.len()].create(job.to_string(), millis).fire(event()).into_future();
    assert!(join_all((0..jobs).map(create)).await.iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn four_engines_never_exceed_a_rate_and_nearly_reach_it() {
    let (store, service) = (MemoryStore::new(), Service::default());
    let engines = engines(&store, &service, 4).await;
    flood(&engines, 60, 0, || JobEvent::Call).await;
    let waiting = engines[0].get("59").await.unwrap().activity.unwrap();
    assert!(waiting.leased_until.is_none() && waiting.retry_at.is_some() && waiting.failures == 0, "{waiting:?}");
    sleep(10 * SECOND).await;
    let runs = service.runs();
    assert_eq!((runs.len(), service.most_in_a_second()), (60, 10));
    assert!(59.0 / (runs[59].0 - runs[0].0).as_secs_f64() > 9.0);
}

#[tokio::test(start_paused = true)]
async fn starts_that_were_missed_in_an_outage_make_no_burst() {
    let (store, service) = (MemoryStore::new(), Service::default());
    let first = engines(&store, &service, 1).await;
    flood(&first, 40, 0, || JobEvent::Call).await;
    first[0].shutdown().await;
    sleep(MINUTE).await;
    let _second = engines(&store, &service, 2).await;
    sleep(10 * SECOND).await;
    assert_eq!((service.runs().len(), service.most_in_a_second()), (40, 10));
}

#[tokio::test(start_paused = true)]
async fn four_engines_never_exceed_a_concurrency_even_with_attempts_that_outlast_a_lease() {
    for (jobs, millis) in [(30, 200), (6, 25_000)] {
        let (store, service) = (MemoryStore::new(), Service::default());
        let engines = engines(&store, &service, 4).await;
        flood(&engines, jobs, millis, || JobEvent::Crunch).await;
        sleep(Duration::from_millis(millis * jobs as u64 / 2)).await;
        assert_eq!((service.runs().len(), service.most_at_once()), (jobs, 3));
    }
}

#[tokio::test(start_paused = true)]
async fn both_limits_hold_together() {
    let (store, service) = (MemoryStore::new(), Service::default());
    let engines = engines(&store, &service, 2).await;
    flood(&engines, 20, 350, || JobEvent::Both).await;
    sleep(20 * SECOND).await;
    assert_eq!((service.runs().len(), service.most_at_once()), (20, 2));
    assert!(service.most_in_a_second() <= 10);
}

#[tokio::test(start_paused = true)]
async fn a_dead_engines_slots_lapse_with_its_leases() {
    let (store, service) = (MemoryStore::new(), Service::default());
    let dying = engines(&store, &service, 1).await;
    tokio::time::timeout(SECOND, flood(&dying, 3, 60_000, || JobEvent::Crunch)).await.unwrap_err();
    dying[0].crash();
    let _next = engines(&store, &service, 1).await;
    sleep(20 * SECOND).await;
    assert_eq!(service.runs().len(), 6);
}

#[tokio::test(start_paused = true)]
async fn the_kit_waits_for_turns_by_its_own_clock() {
    let kit = TestKit::new();
    let jobs = kit.start(|store| Job::engine(store, Service::default())).await.unwrap();
    flood(&[jobs], 30, 0, || JobEvent::Call).await;
    kit.advance(SECOND).await;
    let early = kit.take_attempts().len();
    kit.advance(MINUTE).await;
    assert!((10..=14).contains(&early) && early + kit.take_attempts().len() == 30, "{early}");
}

#[tokio::test]
async fn a_crash_that_spends_a_start_does_not_fail_the_call() {
    TestKit::crash_at_each_commit(async |kit| {
        let jobs = kit.start(|store| Job::engine(store, Service::default())).await.unwrap();
        assert_eq!(jobs.create("j", 0).fire(JobEvent::Call).await.unwrap().state, JobState::Done);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_client_runs_its_own_calls_and_leaves_mail_and_timers_to_others() {
    let (store, service) = (MemoryStore::new(), Service::default());
    let web = Job::engine(store.clone(), service.clone()).client_only().start().await.unwrap();
    assert_eq!(web.create("own", 0).fire(JobEvent::Crunch).await.unwrap().state, JobState::Done);
    web.create("timer", 0).await.unwrap();
    store.clock().advance(DAY);
    web.create("mail", 0).await.unwrap();
    web.send("mail", JobEvent::Touch).await.unwrap();
    sleep(MINUTE).await;
    for id in ["timer", "mail"] {
        assert!(matches!(web.fire(id, JobEvent::Touch).await, Err(Error::Conflict { .. })));
        assert_eq!(web.get(id).await.unwrap().step, 1);
    }
    let _worker = engines(&store, &service, 1).await;
    assert_eq!(web.fire("mail", JobEvent::Touch).wait(MINUTE).await.unwrap().step, 3);
    web.wait_for("timer", JobState::Done, MINUTE).await.unwrap();
}
