//! Why instances are parked.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use machine_runtime::admin::Admin;
use machine_runtime::store::Filter;
use machine_runtime::{Cause, Summary};
use serde::Deserialize;
use serde_json::json;
use tokio::task::JoinSet;

use super::census::{PARKED, listed};
use super::graphs::Subject;
use super::refusal::Answer;

/// A cause is in no index, so each instance has to be read.
const MOST_GROUPED: usize = 500;
/// Each comes with its context, which may be large.
const READS_AT_ONCE: usize = 50;

pub(super) struct Parked {
    pub id: String,
    pub cause: Cause,
    state: String,
    step: u64,
}

/// Those of `lines` that are parked, by id. One that cannot be read is left out, and its own page says what is wrong.
pub(super) async fn parked_among(admin: &Admin, lines: &[Summary]) -> Vec<Parked> {
    let mut parked = Vec::new();
    for lines in lines.chunks(READS_AT_ONCE) {
        let reads = lines.iter().filter(|line| line.status.is_parked()).map(|line| {
            let (admin, id) = (admin.clone(), line.id.clone());
            async move {
                let instance = admin.get(&id).await.ok()?;
                Some(Parked { id, cause: instance.cause?, state: instance.state, step: instance.step })
            }
        });
        parked.extend(reads.collect::<JoinSet<_>>().join_all().await.into_iter().flatten());
    }
    parked.sort_by(|first, second| first.id.cmp(&second.id));
    parked
}

#[derive(Deserialize)]
pub(super) struct CausesQuery {
    machine: String,
    version: Option<u32>,
}

pub(super) async fn causes(State(subject): State<Arc<Subject>>, Query(query): Query<CausesQuery>) -> Answer {
    let (admin, mut filter) = (subject.admin(&query.machine)?, Filter::default());
    filter.version = query.version;
    let (lines, more) = listed(&admin, &filter, PARKED, None, MOST_GROUPED).await?;
    let mut groups = BTreeMap::<_, Vec<Parked>>::new();
    for parked in parked_among(&admin, &lines).await {
        groups.entry((parked.state.clone(), gist(&parked.cause))).or_default().push(parked);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
    let groups = groups.iter().map(|((state, gist), members)| {
        let example = members.first().map(|first| first.cause.to_string());
        let members: Vec<_> = members.iter().map(|each| json!({ "id": each.id, "step": each.step })).collect();
        json!({ "state": state, "cause": gist, "example": example, "members": members })
    });
    Ok(Json(json!({ "groups": groups.collect::<Vec<_>>(), "more": more })))
}

/// An action's error often names its instance, and would put each in a group of its own.
fn gist(cause: &Cause) -> String {
    match cause {
        Cause::ActionFailed { action, .. } => format!("`{action}` failed"),
        cause => cause.to_string(),
    }
}
