//! One version of a machine, as the page draws it.

use std::collections::HashMap;

use machine_graph::diagram::outline::Outcome;
use machine_graph::diagram::{Diagram, Edge};
use machine_runtime::definition::Definition;
use serde_json::{Value, json};

use crate::outline::outline;

/// An edge as the journal and the traffic counters know it.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Way<'a> {
    pub source: &'a str,
    pub event: Option<&'a str>,
    pub target: Option<&'a str>,
    pub failure: bool,
}

#[derive(Clone)]
pub(super) struct Chart {
    pub definition: Definition,
    pub diagram: Diagram,
}

impl Chart {
    pub fn new(definition: Definition) -> Self {
        Self { diagram: Diagram::new(&outline(&definition)), definition }
    }

    /// The index of the edge that shows each way.
    pub fn edges(&self) -> HashMap<Way<'_>, usize> {
        let mut edges = HashMap::new();
        for (index, edge) in self.diagram.edges().iter().enumerate() {
            for &(row, outcome) in &edge.rows {
                let row = &self.definition.rows[row];
                let failure = match outcome {
                    Outcome::Taken => None,
                    Outcome::Rejected => row.on_reject.as_ref(),
                    Outcome::Failed => row.on_error.as_ref(),
                    Outcome::TimedOut => row.on_timeout.as_ref(),
                };
                let target = failure.map_or(row.target.as_deref(), |failure| Some(&failure.target));
                let way = Way { source: &row.source, event: row.trigger.text(), target, failure: failure.is_some() };
                edges.entry(way).or_insert(index);
            }
        }
        edges
    }

    pub fn to_json(&self) -> Value {
        let outcome = |outcome| match outcome {
            Outcome::Taken => "taken",
            Outcome::Rejected => "rejected",
            Outcome::Failed => "failed",
            Outcome::TimedOut => "timed_out",
        };
        let edge = |edge: &Edge| {
            let rows: Vec<_> = edge.rows.iter().map(|&(row, end)| (row, outcome(end))).collect();
            json!({ "kind": edge.kind.name(), "from": edge.from, "to": edge.to, "rows": rows })
        };
        json!({
            "definition": self.definition,
            "nodes": self.diagram.nodes().iter().map(|node| &node.name).collect::<Vec<_>>(),
            "edges": self.diagram.edges().iter().map(edge).collect::<Vec<_>>(),
        })
    }
}
