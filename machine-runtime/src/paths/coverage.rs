//! Which edges a program's tests take.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use super::map::Map;
use super::search::reachable_and_not;
use super::{Edge, EdgeKind};
use crate::graph::{Graph, Row};
use crate::sync::locked;
use crate::{Cause, Listener, Machine, Transition};

/// A listener that knows which rows and failure edges have not been taken. `Display` gives a report.
///
/// Clones share their record, so one can serve many engines. Edges that are [`bypassed`](super::bypassed) don't count.
#[derive(Clone, Debug)]
pub struct Coverage {
    name: &'static str,
    version: u32,
    edges: usize,
    record: Arc<Mutex<Record>>,
}

#[derive(Debug)]
struct Record {
    missed: Vec<Edge>,
    /// The row under way in each instance and state, which an engine no longer knows after a takeover or a long backoff.
    started: HashMap<(String, String), &'static Row>,
}

impl Coverage {
    /// Watches the instances that run on this version of a machine.
    #[must_use]
    pub fn new(graph: &Graph) -> Self {
        let (missed, _) = reachable_and_not(Map::new(graph));
        let (edges, record) = (missed.len(), Record { missed, started: HashMap::new() });
        Self { name: graph.name, version: graph.version, edges, record: Arc::new(Mutex::new(record)) }
    }

    /// The edges that no instance has followed to their end.
    #[must_use]
    pub fn missed(&self) -> Vec<Edge> {
        locked(&self.record).missed.clone()
    }

    fn watches<M: Machine>(&self, transition: &Transition<'_, M>) -> bool {
        (M::GRAPH.name, transition.version) == (self.name, self.version)
    }

    fn note<M: Machine>(&self, transition: &Transition<'_, M>, is_taken: impl Fn(&Edge, &Row) -> bool) {
        if self.watches(transition) {
            let mut record = locked(&self.record);
            if let Some(row) =
                transition.row.or(record.started.remove(&(transition.id.into(), transition.source.to_string())))
            {
                record.missed.retain(|edge| !is_taken(edge, row));
            }
        }
    }
}

impl<M: Machine> Listener<M> for Coverage {
    fn on_start(&self, transition: &Transition<'_, M>) {
        if let Some(row) = transition.row.filter(|_| self.watches(transition)) {
            locked(&self.record).started.insert((transition.id.into(), transition.source.to_string()), row);
        }
    }

    fn on_success(&self, transition: &Transition<'_, M>) {
        self.note(transition, |edge, row| edge.kind == EdgeKind::Taken && edge.row == row);
    }

    fn on_failure_state(&self, transition: &Transition<'_, M>, cause: &Cause) {
        self.note(transition, |edge, row| match cause {
            Cause::GuardRejected { .. } => {
                edge.kind == EdgeKind::Rejected && (edge.row.source, edge.row.trigger) == (row.source, row.trigger)
            }
            _ if cause.is_timeout() && row.on_timeout != row.on_error => {
                edge.kind == EdgeKind::TimedOut && edge.row == row
            }
            _ => edge.kind == EdgeKind::Failed && edge.row == row,
        });
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (missed, Self { name, edges, .. }) = (self.missed(), self);
        write!(f, "{name}: {} of {edges} rows and failure edges were taken", edges - missed.len())?;
        missed.iter().try_for_each(|edge| write!(f, "\nnever: {edge}"))
    }
}
