//! The rows and failure edges of a graph, as one list.

use std::collections::HashMap;
use std::fmt;

use machine_step::Mishap;
use machine_step::explore::{Happening, Transition};
use machine_step::graph::{self as flat, RowId};

use crate::graph::Row;
use crate::graph::flat::Named;

/// A row, or one of its ways to a failure state. `Display` gives it with what it takes to go that way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edge {
    /// The row; for a rejection, the first of the group.
    pub row: &'static Row,
    /// How the row ends.
    pub kind: EdgeKind,
    /// The event's name, or a timer as written; empty for a row that fires on arrival.
    pub trigger: &'static str,
    /// The state that it ends in; the row's source, if it stays.
    pub target: &'static str,
}

/// How the row of an [`Edge`] ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EdgeKind {
    /// Its guard holds and its actions complete.
    Taken,
    /// No guard of its group holds.
    Rejected,
    /// One of its actions fails. So does one that times out, if that leads the same way.
    Failed,
    /// One of its actions times out.
    TimedOut,
}

impl Edge {
    fn stays(&self) -> bool {
        self.kind == EdgeKind::Taken && self.row.target.is_none()
    }
}

/// The edges of a graph, row by row.
pub(super) struct Edges {
    pub all: Vec<Edge>,
    numbers: HashMap<(RowId, EdgeKind), usize>,
}

impl Edges {
    pub fn new(graph: &flat::Graph<Named>) -> Self {
        let (mut all, mut numbers) = (Vec::new(), HashMap::new());
        for (group, id) in graph.groups.iter().flat_map(|group| group.rows.clone().map(move |id| (group, id))) {
            let row = &graph.rows[id];
            let trigger = match row.trigger {
                flat::Trigger::Event(event) => graph.events[event].name,
                flat::Trigger::Timer(timer) => graph.timers[timer].text,
                _ => "",
            };
            let failures = [
                // A group has one rejection, which goes with its first row.
                (EdgeKind::Rejected, group.on_reject.as_ref().filter(|_| id == group.rows.start)),
                (EdgeKind::Failed, row.on_error.as_ref()),
                (
                    EdgeKind::TimedOut,
                    row.on_timeout.as_ref().filter(|_| row.calls.iter().any(|call| graph.can_time_out(call))),
                ),
            ];
            let failures = failures.into_iter().filter_map(|(kind, failure)| Some((kind, failure?.target)));
            for (kind, target) in [(EdgeKind::Taken, row.target.unwrap_or(row.source))].into_iter().chain(failures) {
                numbers.insert((id, kind), all.len());
                all.push(Edge { row: row.details, kind, trigger, target: graph.states[target].name });
            }
        }
        Self { all, numbers }
    }

    /// The number of the edge that a transition follows to its end, if it does.
    pub fn taken_by(&self, graph: &flat::Graph<Named>, transition: &Transition) -> Option<usize> {
        let (mut row, mut kind) = (graph.groups[transition.group?].rows.start, EdgeKind::Taken);
        for &happening in &transition.happenings {
            match happening {
                Happening::Takes(taken) => row = taken,
                Happening::Rejected => kind = EdgeKind::Rejected,
                Happening::Fails { mishap, .. } => {
                    let has_own_edge = mishap == Mishap::TimedOut && graph.rows[row].on_timeout.is_some();
                    kind = if has_own_edge { EdgeKind::TimedOut } else { EdgeKind::Failed };
                }
                Happening::Arrives { .. } => return self.numbers.get(&(row, kind)).copied(),
                _ => {}
            }
        }
        None
    }
}

impl fmt::Display for Edge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (row, plus) = (self.row, if self.trigger.is_empty() { "" } else { " + " });
        write!(f, "{}{plus}{} => {}", row.source, self.trigger, if self.stays() { "_" } else { self.target })?;
        if self.kind == EdgeKind::Rejected {
            return f.write_str(", if no guard holds");
        }
        let mut conditions: Vec<_> = row.guard.iter().map(|guard| format!("`{guard}`")).collect();
        conditions.extend(row.otherwise.then(|| "no other guard holds".into()));
        let mut actions: Vec<_> = row.calls.iter().map(|call| call.action).collect();
        if self.kind != EdgeKind::Taken {
            actions.retain(|&action| action != "settle");
            let outcome = if self.kind == EdgeKind::TimedOut { "times out" } else { "fails" };
            conditions.push(format!("{} {outcome}", std::mem::take(&mut actions).join(" or ")));
        }
        if !conditions.is_empty() {
            write!(f, ", if {}", conditions.join(" and "))?;
        }
        if actions.is_empty() { Ok(()) } else { write!(f, ": runs {}", actions.join(", ")) }
    }
}
