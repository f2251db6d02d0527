//! Where the time goes. It is measured once in the background, and the page's refreshes only read the result.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use axum::Json;
use axum::extract::{Query, State};
use machine_runtime::admin::Admin;
use machine_runtime::{Error, Filter, Status, Summary};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::graphs::Subject;
use super::instance::millis;
use super::refusal::{Answer, Refusal};
use super::stays::{Nesting, percentile};

/// Of more instances than this, evenly spaced ones are read.
const MOST_JOURNALS: u64 = 20_000;
const MOST_STEPS: usize = 1000;
const MOST_IDLE: usize = 8;
const PAGE: usize = 1000;
const READS_AT_ONCE: usize = 32;

/// The latest measurement of each machine and version, whole or under way.
#[derive(Default)]
pub(super) struct Measurements(Mutex<HashMap<MachineAndVersion, Arc<Mutex<Measurement>>>>);

type MachineAndVersion = (String, Option<u32>);

#[derive(Default)]
struct Measurement {
    began: i64,
    instances: u64,
    listed: u64,
    journals: u64,
    states: BTreeMap<String, StateTimes>,
    end: Option<Result<(), Refusal>>,
}

#[derive(Default)]
struct StateTimes {
    stays: Vec<Duration>,
    /// The unfinished instances that have gone longest without a change, longest first.
    idle: Vec<(SystemTime, String)>,
}

#[derive(Deserialize)]
pub(super) struct TimesQuery {
    machine: String,
    version: Option<u32>,
    /// A measurement that has ended, and began no later than this, is made again.
    newer_than: Option<i64>,
}

pub(super) async fn times(State(subject): State<Arc<Subject>>, Query(query): Query<TimesQuery>) -> Answer {
    let (admin, key) = (subject.admin(&query.machine)?, (query.machine, query.version));
    let mut measurements = locked(&subject.measurements()?.0);
    if let Some(known) = measurements.get(&key).cloned() {
        let mut known = locked(&known);
        if let Some(Err(refusal)) = known.end.take_if(|end| end.is_err()) {
            // The page asks again, and that starts afresh.
            measurements.remove(&key);
            return Err(refusal);
        }
        if known.end.is_none() || query.newer_than.is_none_or(|time| known.began > time) {
            return Ok(Json(known.report()));
        }
    }
    let mut fresh = Measurement { began: millis(SystemTime::now()), ..Measurement::default() };
    let (report, fresh) = (fresh.report(), Arc::new(Mutex::new(fresh)));
    measurements.insert(key, fresh.clone());
    tokio::spawn(async move {
        let end = measure(&admin, query.version, &fresh).await;
        locked(&fresh).end = Some(end.map_err(Refusal::from));
    });
    Ok(Json(report))
}

async fn measure(admin: &Admin, version: Option<u32>, measurement: &Mutex<Measurement>) -> Result<(), Error> {
    let (versions, counts) = tokio::try_join!(admin.versions(), admin.counts())?;
    let is_wanted = |each| version.is_none_or(|wanted| wanted == each);
    let definitions = versions.iter().map(|stored| &stored.definition);
    let nesting = Nesting::of(definitions.filter(|definition| is_wanted(definition.version)));
    let instances: u64 = counts.iter().filter(|count| is_wanted(count.version)).map(|count| count.instances).sum();
    locked(measurement).instances = instances;
    let spacing = instances.div_ceil(MOST_JOURNALS).max(1);

    let (mut filter, mut after) = (Filter::default(), None);
    filter.version = version;
    loop {
        let mut page = admin.list(&filter, after.as_deref(), PAGE).await?;
        let first = locked(measurement).listed;
        let sample: Vec<_> = (first..).zip(&page).filter(|(place, _)| place % spacing == 0).collect();
        for lines in sample.chunks(READS_AT_ONCE) {
            let reads = lines.iter().map(|(_, line)| {
                let (admin, id) = (admin.clone(), line.id.clone());
                async move { admin.history(&id).last(MOST_STEPS).await }
            });
            for journal in reads.collect::<JoinSet<_>>().join_all().await {
                match journal {
                    Ok(journal) => locked(measurement).add_stays(nesting.stays(&journal)),
                    // It was purged meanwhile, or its own page says what is wrong with it.
                    Err(Error::NotFound { .. } | Error::Undecodable { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        locked(measurement).add_listed(&page);
        let Some(last) = page.pop() else { return Ok(()) };
        after = Some(last.id);
    }
}

impl Measurement {
    fn add_stays(&mut self, stays: Vec<(&str, Duration)>) {
        self.journals += 1;
        for (state, stay) in stays {
            self.states.entry(state.into()).or_default().stays.push(stay);
        }
    }

    fn add_listed(&mut self, page: &[Summary]) {
        self.listed += page.len() as u64;
        for line in page.iter().filter(|line| line.status != Status::Finished) {
            let idle = &mut self.states.entry(line.state.clone()).or_default().idle;
            idle.push((line.updated_at, line.id.clone()));
            idle.sort();
            idle.truncate(MOST_IDLE);
        }
    }

    fn report(&mut self) -> Value {
        let states = self.states.iter_mut().map(|(state, StateTimes { stays, idle })| {
            stays.sort();
            let milliseconds = |percent| percentile(stays, percent).map(|stay| stay.as_secs_f64() * 1000.0);
            let idle: Vec<_> = idle.iter().map(|(since, id)| json!({ "id": id, "since": millis(*since) })).collect();
            json!({
                "state": state,
                "stays": stays.len(),
                "median": milliseconds(50),
                "p95": milliseconds(95),
                "total": stays.iter().map(Duration::as_secs_f64).sum::<f64>() * 1000.0,
                "idle": idle,
            })
        });
        json!({
            "states": states.collect::<Vec<_>>(),
            "began": self.began,
            "is_whole": self.end.is_some(),
            "instances": self.instances,
            "listed": self.listed,
            "journals": self.journals,
        })
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
