//! Four processes under one rate and one concurrency.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use machine_runtime::{ActionResult, Engine, Step, state_machine};
use tokio::time::sleep;

use super::{Crew, Orders, Report, Trade, persist, settle, start};
use crate::databases::Database;

on_each_store!(four_processes_keep_to_one_rate, four_processes_keep_to_one_concurrency);

const RATE: usize = 10;
const SECOND: Duration = Duration::from_secs(1);

state_machine! {
    pub durable machine Request { initial: New, terminal: [Done] }

    actions { call { rate: 10/1s }, occupy { concurrency: 2 } }

    transitions {
        New + Call => Done { action: call }
        New + Occupy => Done { action: occupy }
    }
}

impl RequestActions for Orders {
    async fn call(&self, step: &mut Step<Request>) -> ActionResult {
        self.tell(step.id(), step.now().duration_since(UNIX_EPOCH)?.as_millis());
        Ok(())
    }

    async fn occupy(&self, step: &mut Step<Request>) -> ActionResult {
        self.tell(step.id(), "in");
        // Long enough for a second worker to get its slot from a slow store.
        sleep(Duration::from_millis(500)).await;
        self.tell(step.id(), "out");
        Ok(())
    }
}

pub async fn work(orders: &Orders) -> Engine<Request> {
    let store = persist(|| machine_any::connect(&orders.store)).await;
    // A long lease, since a slot that has lapsed is given out again.
    let engine = Request::engine(store, orders.clone()).poll_interval(Duration::from_millis(50)).max_background(4);
    engine.start().await.unwrap()
}

/// What the witness heard while four workers took so many requests.
async fn serve(database: Database, requests: usize, event: fn() -> RequestEvent) -> Vec<Report> {
    let crew = Crew::new(database, Trade::Limits);
    let store = crew.database.store().await;
    let client = || Request::engine(store.clone(), crew.orders.clone()).client_only();
    let client = start(|| client().store_timeout(crate::site::PATIENCE)).await;
    let workers = [(); 4].map(|()| crew.hire());
    for worker in &workers {
        crew.until_started(worker).await;
    }
    let send = |number: usize| client.send(number.to_string(), event()).or_create(()).into_future();
    futures_util::future::try_join_all((0..requests).map(send)).await.unwrap();
    assert_eq!(settle(&[client.admin()]).await.len(), requests);
    let reports = crew.reports();
    assert!(reports.iter().any(|report| report.worker != reports[0].worker), "one worker did all of the work");
    reports
}

/// A busy computer may delay a call on its way. So the test counts only a burst that no delay can explain: from the
/// earliest start of eleven calls to the last one's arrival.
async fn four_processes_keep_to_one_rate(database: Database) {
    let calls = serve(database, 25, || RequestEvent::Call).await;
    let began = |call: &Report| UNIX_EPOCH + Duration::from_millis(call.what.parse().unwrap());
    assert_eq!(calls.len(), 25);
    for burst in calls.windows(RATE + 1) {
        let first = burst.iter().map(began).min().unwrap();
        assert!(between(first, burst[RATE].heard_at) >= SECOND, "{burst:#?}");
    }
}

fn between(earlier: SystemTime, later: SystemTime) -> Duration {
    later.duration_since(earlier).unwrap_or_default()
}

async fn four_processes_keep_to_one_concurrency(database: Database) {
    let (mut inside, mut most) = (0, 0);
    for report in serve(database, 24, || RequestEvent::Occupy).await {
        inside += if report.what == "in" { 1 } else { -1 };
        most = most.max(inside);
    }
    assert_eq!((most, inside), (2, 0));
}

mod idle {
    use super::{Database, RATE, Report, RequestEvent, SECOND, between, serve};

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "it goes by the witness's clock alone, and so needs an idle computer"]
    async fn a_server_that_counts_sees_most_of_the_rate_and_never_more() {
        let calls = serve(Database::sqlite(), 101, || RequestEvent::Call).await;
        let span = |calls: &[Report]| between(calls[0].heard_at, calls[calls.len() - 1].heard_at);
        let (shortest, rate) = (calls.windows(RATE + 1).map(span).min().unwrap(), 100.0 / span(&calls).as_secs_f64());
        println!("{rate:.2} calls a second, and any eleven took at least {shortest:?}");
        assert!(shortest >= SECOND && rate >= 9.0);
    }
}
