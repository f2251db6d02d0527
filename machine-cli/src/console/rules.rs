//! What the simulator needs to know that a definition leaves out.

use machine_graph::Table;
use machine_graph::table::Kind;
use machine_runtime::graph::{Failure, Graph};
use serde::Serialize;

#[derive(Clone, Serialize)]
pub(super) struct Rules {
    durable: bool,
    actions_can_fail: bool,
    /// In the order of the definition's rows.
    rows: Vec<Routes>,
}

/// The ways on from a row, for each way that it can end.
#[derive(Clone, Serialize)]
struct Routes {
    taken: [Route; 1],
    rejected: Vec<Route>,
    failed: Vec<Route>,
    timed_out: Vec<Route>,
}

/// As [`machine_runtime::graph::Route`].
#[derive(Clone, Serialize)]
struct Route {
    completed: usize,
    within: Option<&'static str>,
    actions: Vec<&'static str>,
}

impl Rules {
    pub fn new(table: &Table, graph: &Graph) -> Self {
        let rows = graph.rows.iter().map(|row| Routes {
            taken: [Route { completed: 0, within: row.within, actions: Vec::new() }],
            rejected: routes(row.on_reject),
            failed: routes(row.on_error),
            timed_out: routes(row.on_timeout),
        });
        Self { durable: table.kind == Kind::Durable, actions_can_fail: table.actions_can_fail(), rows: rows.collect() }
    }
}

fn routes(edge: Option<&Failure>) -> Vec<Route> {
    let routes = edge.into_iter().flat_map(|edge| edge.routes).map(|route| Route {
        completed: route.completed,
        within: route.within,
        actions: route.calls.iter().map(|call| call.action).collect(),
    });
    routes.collect()
}
