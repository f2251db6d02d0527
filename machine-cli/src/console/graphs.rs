//! Requests about machines and their graphs, which a store or a source file can answer.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use machine_graph::diagram::Setting;
use machine_runtime::Error;
use machine_runtime::admin::Admin;
use machine_runtime::store::{Store, VersionStatus};
use serde::Deserialize;
use serde_json::json;

use super::chart::Chart;
use super::files::SVG;
use super::refusal::{Answer, Refusal};

/// What the console shows.
pub(super) enum Subject {
    Store { store: Arc<dyn Store>, writable: bool },
    Source(Vec<Chart>),
}

impl Subject {
    pub fn is_writable(&self) -> bool {
        matches!(self, Self::Store { writable: true, .. })
    }

    pub fn admin(&self, machine: &str) -> Answer<Admin> {
        match self {
            Self::Store { store, .. } => Ok(Admin::new(store.clone(), machine).actor("console")),
            Self::Source(_) => Err(Refusal(StatusCode::NOT_FOUND, "the simulator has no instances".into())),
        }
    }

    /// A stored version is read afresh each time, since a draft may be replaced.
    pub async fn chart(&self, machine: &str, version: u32) -> Answer<Chart> {
        let chart = if let Self::Source(charts) = self {
            charts
                .iter()
                .find(|chart| chart.definition.machine == machine && chart.definition.version == version)
                .cloned()
        } else {
            let mut definitions = self.admin(machine)?.versions().await?.into_iter().map(|stored| stored.definition);
            definitions.find(|definition| definition.version == version).map(Chart::new)
        };
        chart.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, format!("there is no version {version} of `{machine}`")))
    }
}

pub(super) async fn about(State(subject): State<Arc<Subject>>) -> Answer {
    let versions: Vec<(String, u32, Option<VersionStatus>, u64)> = match &*subject {
        Subject::Store { store, .. } => {
            let stored = store.definitions(None).await.map_err(Error::from)?;
            stored.into_iter().map(|each| (each.machine, each.version, Some(each.status), each.revision)).collect()
        }
        Subject::Source(charts) => {
            charts.iter().map(|chart| (chart.definition.machine.clone(), chart.definition.version, None, 0)).collect()
        }
    };
    let machines = versions.chunk_by(|first, second| first.0 == second.0).map(|versions| {
        let each = versions.iter().map(
            |(_, version, status, revision)| json!({ "version": version, "status": status, "revision": revision }),
        );
        json!({ "name": versions[0].0, "versions": each.collect::<Vec<_>>() })
    });
    Ok(Json(json!({
        "simulator": matches!(*subject, Subject::Source(_)),
        "writable": subject.is_writable(),
        "machines": machines.collect::<Vec<_>>(),
    })))
}

#[derive(Deserialize)]
pub(super) struct GraphQuery {
    machine: String,
    version: u32,
    #[serde(default)]
    counted: bool,
    #[serde(default)]
    compact: bool,
}

pub(super) async fn graph(State(subject): State<Arc<Subject>>, Query(query): Query<GraphQuery>) -> Answer {
    Ok(Json(subject.chart(&query.machine, query.version).await?.to_json()))
}

pub(super) async fn picture(
    State(subject): State<Arc<Subject>>,
    Query(query): Query<GraphQuery>,
) -> Answer<impl IntoResponse> {
    let chart = subject.chart(&query.machine, query.version).await?;
    let setting = Setting::Console { counted: query.counted, compact: query.compact };
    let drawing = tokio::task::spawn_blocking(move || chart.diagram.svg(setting));
    let svg = drawing.await.map_err(|error| Refusal(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, SVG)], svg))
}
