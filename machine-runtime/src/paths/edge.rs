//! The rows and failure edges of a graph, as one list.

use std::collections::HashMap;
use std::fmt;

use machine_step::Mishap;
use machine_step::explore::{Happening, Setback, Transition};
use machine_step::graph::{self as flat, RowId};

use crate::graph::flat::Named;
use crate::graph::{Graph, Row};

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
    /// The state that it ends in; the row's source, if it stays. In a path, that of a history is the one remembered.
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

/// The number of an edge, and the state that it ends in this time, which a history decides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Taken {
    pub edge: usize,
    pub target: &'static str,
}

/// The edges of a graph, row by row.
pub(super) struct Edges {
    pub all: Vec<Edge>,
    /// Of each of those.
    pub triggers: Vec<flat::Trigger>,
    numbers: HashMap<(RowId, EdgeKind), usize>,
}

impl Edges {
    pub fn new(graph: &flat::Graph<Named>, written: &Graph) -> Self {
        let (mut all, mut triggers, mut numbers) = (Vec::new(), Vec::new(), HashMap::new());
        for (group, id) in graph.groups.iter().flat_map(|group| group.rows.clone().map(move |id| (group, id))) {
            let row = &graph.rows[id];
            let trigger = written.trigger_text(row.details.trigger);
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
                triggers.push(row.trigger);
                numbers.insert((id, kind), all.len());
                all.push(Edge { row: row.details, kind, trigger, target: graph.states[target].name });
            }
        }
        Self { all, triggers, numbers }
    }

    /// The edges that a transition follows to their ends. `None` if no path has it: a row fails in it that has no edge
    /// for that, or fails in a way that another transition stands for.
    pub fn taken_by(&self, graph: &flat::Graph<Named>, transition: &Transition) -> Option<Vec<Taken>> {
        let (mut row, mut kind) = (transition.group.map(|group| graph.groups[group].rows.start), EdgeKind::Taken);
        let (mut taken, mut has_failed) = (Vec::new(), None);
        let kind_of = |row: RowId, timed_out: bool| {
            if timed_out && graph.rows[row].on_timeout.is_some() { EdgeKind::TimedOut } else { EdgeKind::Failed }
        };
        for &happening in &transition.happenings {
            match happening {
                Happening::Turn { row: in_turn, .. } => (row, kind) = (in_turn, EdgeKind::Taken),
                Happening::Takes(chosen) => row = Some(chosen),
                Happening::Rejected | Happening::Diverts(Setback::Rejected) => kind = EdgeKind::Rejected,
                Happening::Diverts(setback) => kind = kind_of(row?, setback == Setback::TimedOut),
                Happening::Fails { mishap: Mishap::InDoubt, .. } => return None,
                Happening::Cut(cut) if has_failed == Some(cut) => return None,
                Happening::Fails { mishap, .. } => {
                    graph.rows[row?].on_failure(mishap == Mishap::TimedOut)?;
                    (kind, has_failed) = (kind_of(row?, mishap == Mishap::TimedOut), row);
                }
                // A creation has no row.
                Happening::Arrives { target, .. } if row.is_some() => {
                    let edge = *self.numbers.get(&(row?, kind))?;
                    taken
                        .push(Taken { edge, target: target.map_or(self.all[edge].target, |it| graph.states[it].name) });
                }
                _ => {}
            }
        }
        Some(taken)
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
