//! Requests about machines and their graphs, which a store or a source file can answer.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use machine_graph::diagram::Setting;
use machine_runtime::Error;
use machine_runtime::admin::Admin;
use machine_runtime::store::{Store, StoredDefinition, VersionStatus};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::chart::Chart;
use super::files::SVG;
use super::refusal::{Answer, Refusal};
use super::tables::{Remote, Tables, Version};
use super::times::Measurements;

/// What the console shows.
pub(super) enum Subject {
    Store { store: Arc<dyn Store>, writable: bool, measurements: Measurements },
    Source(Remote),
}

impl Subject {
    pub fn is_writable(&self) -> bool {
        matches!(self, Self::Store { writable: true, .. })
    }

    pub fn admin(&self, machine: &str) -> Answer<Admin> {
        match self {
            Self::Store { store, .. } => Ok(Admin::new(store.clone(), machine).actor("console")),
            Self::Source(_) => Err(no_instances()),
        }
    }

    pub fn measurements(&self) -> Answer<&Measurements> {
        match self {
            Self::Store { measurements, .. } => Ok(measurements),
            Self::Source(_) => Err(no_instances()),
        }
    }

    /// A stored version is read afresh each time, since a draft may be replaced.
    pub async fn chart(&self, machine: &str, version: u32) -> Answer<Chart> {
        let chart = if let Self::Source(tables) = self {
            let machine = machine.to_owned();
            tables.run(move |tables| Some(tables.version(&machine, version)?.chart.clone())).await?
        } else {
            let mut definitions = self.admin(machine)?.versions().await?.into_iter().map(|stored| stored.definition);
            definitions.find(|definition| definition.version == version).map(Chart::new)
        };
        chart.ok_or_else(|| no_version(machine, version))
    }
}

fn no_instances() -> Refusal {
    Refusal(StatusCode::NOT_FOUND, "the simulator has no instances".into())
}

pub(super) fn no_version(machine: &str, version: u32) -> Refusal {
    Refusal(StatusCode::NOT_FOUND, format!("there is no version {version} of `{machine}`"))
}

#[derive(Serialize)]
struct Listed {
    #[serde(skip)]
    machine: String,
    version: u32,
    status: Option<VersionStatus>,
    /// It changes whenever the version's graph may have.
    revision: u64,
}

/// Each page asks this first and then again and again, so it is here that edits to a source file are noticed.
pub(super) async fn about(State(subject): State<Arc<Subject>>) -> Answer {
    let (versions, mistakes) = match &*subject {
        Subject::Store { store, .. } => {
            let listed = |StoredDefinition { machine, version, status, revision, .. }| Listed {
                machine,
                version,
                status: Some(status),
                revision,
            };
            (store.definitions(None).await.map_err(Error::from)?.into_iter().map(listed).collect(), Vec::new())
        }
        Subject::Source(tables) => tables.run(versions_and_mistakes).await?,
    };
    let machines = versions.chunk_by(|first, second| first.machine == second.machine);
    let machines = machines.map(|versions| json!({ "name": versions[0].machine, "versions": versions }));
    Ok(Json(json!({
        "simulator": matches!(*subject, Subject::Source(_)),
        "writable": subject.is_writable(),
        "machines": machines.collect::<Vec<_>>(),
        "mistakes": mistakes,
    })))
}

fn versions_and_mistakes(tables: &mut Tables) -> (Vec<Listed>, Vec<String>) {
    tables.follow_edits();
    let listed = |Version { chart, graph, .. }: &Version| Listed {
        machine: chart.definition.machine.clone(),
        version: graph.version,
        status: None,
        revision: tables.revision,
    };
    (tables.versions.iter().map(listed).collect(), tables.mistakes.clone())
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
