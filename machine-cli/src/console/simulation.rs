//! The request that runs a table as far as the answers given so far.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use machine_graph::diagram::EdgeKind;
use serde::Deserialize;
use serde_json::{Value, json};

use super::graphs::{Subject, no_version};
use super::refusal::{Answer, Refusal};
use super::tables::Version;
use crate::simulator::{Setup, Simulation};

#[derive(Deserialize)]
pub(super) struct SimulationQuery {
    machine: String,
    version: u32,
    /// Each answer's place among its options, with dots between them.
    #[serde(default)]
    answers: String,
    adopted: Option<String>,
    #[serde(default)]
    thorough: bool,
}

pub(super) async fn simulation(State(subject): State<Arc<Subject>>, Query(query): Query<SimulationQuery>) -> Answer {
    let Subject::Source(tables) = &*subject else {
        return Err(Refusal(StatusCode::NOT_FOUND, "only a source file can be simulated".into()));
    };
    let report = tables.run(move |tables| match tables.version(&query.machine, query.version) {
        Some(version) => Ok(Json(simulate(version, &query))),
        None => Err(no_version(&query.machine, query.version)),
    });
    report.await?
}

fn simulate(Version { chart, table, graph, broken }: &Version, query: &SimulationQuery) -> Value {
    let external = || (0..graph.states.len()).filter(|&id| graph.states[id].external && graph.states[id].is_leaf());
    let name = |state: usize| &*graph.states[state].name.text;
    let adopted = external().find(|&state| Some(name(state)) == query.adopted.as_deref());
    let mut simulation = Simulation::new(table, graph, Setup { adopted, is_thorough: query.thorough });
    let answers = query.answers.split('.').filter(|_| adopted.is_some() == query.adopted.is_some());
    let given: Vec<usize> =
        answers.map_while(|answer| answer.parse().ok()).take_while(|&answer| simulation.choose(answer)).collect();

    let (diagram, narrator) = (&chart.diagram, &simulation.narrator);
    let taken: HashSet<_> = narrator.taken.iter().collect();
    let first_state = name(adopted.unwrap_or(graph.initial));
    let edges = diagram.edges().iter().enumerate().filter(|(_, edge)| match edge.kind {
        EdgeKind::Start => {
            diagram.nodes()[edge.to].name == first_state && edge.captions.is_empty() == adopted.is_none()
        }
        _ => edge.rows.iter().any(|row| taken.contains(row)),
    });
    json!({
        "answers": given,
        "adopted": adopted.map(name),
        "state": simulation.state(),
        "active": simulation.active().collect::<Vec<_>>(),
        "status": simulation.status(),
        "prompt": simulation.prompt,
        "effects": simulation.effects().collect::<Vec<_>>(),
        "story": narrator.chapters,
        "visited": narrator.visited,
        "edges": edges.map(|(index, _)| index).collect::<Vec<_>>(),
        "external": external().map(name).collect::<Vec<_>>(),
        "broken": broken,
    })
}
