//! Requests about many instances.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Query, State};
use machine_runtime::admin::{Admin, Overdue};
use machine_runtime::store::{Count, Filter};
use machine_runtime::{Error, Status, Summary};
use serde::Deserialize;
use serde_json::json;

use super::causes::parked_among;
use super::chart::Way;
use super::graphs::Subject;
use super::instance::millis;
use super::refusal::Answer;
use crate::extras::count_json;

pub(super) const PARKED: &[Option<Status>] = &[Some(Status::Failed), Some(Status::TimedOut)];
const PAGE: usize = 50;
/// Work that has waited this long is not just behind a busy engine.
const OVERDUE: Duration = Duration::from_secs(30);
const MOST_OVERDUE: usize = 5;

#[derive(Deserialize)]
pub(super) struct CensusQuery {
    machine: String,
    /// The version to count, or else all.
    version: Option<u32>,
    /// The version on whose edges to put the traffic.
    drawn: u32,
}

pub(super) async fn census(State(subject): State<Arc<Subject>>, Query(query): Query<CensusQuery>) -> Answer {
    let (admin, chart) = (subject.admin(&query.machine)?, subject.chart(&query.machine, query.drawn).await?);
    let (counts, in_regions, taken) = tokio::try_join!(admin.counts(), admin.active_counts(), admin.traffic())?;
    let is_wanted = |version| query.version.is_none_or(|wanted| wanted == version);

    let (edges, mut traffic) = (chart.edges(), vec![0_u64; chart.diagram.edges().len()]);
    for edge in taken.iter().filter(|edge| is_wanted(edge.version)) {
        let (event, target) = (edge.event.as_deref(), edge.target.as_deref());
        if let Some(&index) = edges.get(&Way { source: &edge.source, event, target, failure: edge.failure }) {
            traffic[index] = traffic[index].saturating_add(edge.taken);
        }
    }
    let wanted =
        |counts: &[Count]| Vec::from_iter(counts.iter().filter(|count| is_wanted(count.version)).map(count_json));
    Ok(Json(json!({ "counts": wanted(&counts), "in_regions": wanted(&in_regions), "traffic": traffic })))
}

#[derive(Deserialize)]
pub(super) struct OverdueQuery {
    machine: String,
}

pub(super) async fn overdue(State(subject): State<Arc<Subject>>, Query(query): Query<OverdueQuery>) -> Answer {
    let found = subject.admin(&query.machine)?.overdue(OVERDUE, MOST_OVERDUE).await?;
    let line = |Overdue { id, state, version, since, unreadable, .. }| json!({ "id": id, "state": state, "version": version, "since": millis(since), "unreadable": unreadable });
    Ok(Json(found.into_iter().map(line).collect()))
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Wanted {
    #[default]
    All,
    Running,
    Parked,
    Finished,
}

#[derive(Deserialize)]
pub(super) struct ListQuery {
    machine: String,
    version: Option<u32>,
    state: Option<String>,
    #[serde(default)]
    status: Wanted,
    index: Option<String>,
    value: Option<String>,
    /// The instance whose children they must be.
    parent: Option<String>,
    parent_machine: Option<String>,
    after: Option<String>,
    limit: Option<usize>,
}

pub(super) async fn instances(State(subject): State<Arc<Subject>>, Query(query): Query<ListQuery>) -> Answer {
    let statuses: &[_] = match query.status {
        Wanted::All => &[None],
        Wanted::Running => &[Some(Status::Running)],
        Wanted::Parked => PARKED,
        Wanted::Finished => &[Some(Status::Finished)],
    };
    let (admin, mut filter) = (subject.admin(&query.machine)?, Filter::default());
    (filter.state, filter.version) = (query.state, query.version);
    if let Some((index, value)) = query.index.zip(query.value) {
        filter = filter.index(&index, value);
    }
    let (after, limit) = (query.after.as_deref(), query.limit.unwrap_or(PAGE).min(PAGE));
    let (found, more) = match query.parent_machine.zip(query.parent) {
        Some((machine, id)) => {
            let parents = subject.admin(&machine)?;
            let children = |filter| {
                let (parents, id, machine) = (&parents, &id, &query.machine);
                async move { parents.children(id, machine, &filter, after, limit + 1).await }
            };
            first_of(children, &filter, statuses, limit).await?
        }
        None => listed(&admin, &filter, statuses, after, limit).await?,
    };

    let causes = parked_among(&admin, &found).await.into_iter();
    let causes: HashMap<_, _> = causes.map(|parked| (parked.id, parked.cause.to_string())).collect();
    let lines = found.iter().map(|line| {
        json!({
            "id": line.id,
            "state": line.state,
            "entering": line.entering,
            "status": line.status,
            "cause": causes.get(&line.id),
            "updated_at": millis(line.updated_at),
        })
    });
    Ok(Json(json!({ "instances": lines.collect::<Vec<_>>(), "more": more })))
}

/// The first `limit` instances that have one of these statuses, and whether there are more.
pub(super) async fn listed(
    admin: &Admin,
    filter: &Filter,
    statuses: &[Option<Status>],
    after: Option<&str>,
    limit: usize,
) -> Answer<(Vec<Summary>, bool)> {
    first_of(|filter| async move { admin.list(&filter, after, limit + 1).await }, filter, statuses, limit).await
}

/// `list` gives one more than `limit`, if there are that many.
async fn first_of<F: Future<Output = Result<Vec<Summary>, Error>>>(
    list: impl Fn(Filter) -> F,
    filter: &Filter,
    statuses: &[Option<Status>],
    limit: usize,
) -> Answer<(Vec<Summary>, bool)> {
    let mut found = Vec::new();
    for &status in statuses {
        let mut filter = filter.clone();
        filter.status = status;
        found.extend(list(filter).await?);
    }
    found.sort_by(|first, second| first.id.cmp(&second.id));
    let more = found.len() > limit;
    found.truncate(limit);
    Ok((found, more))
}
