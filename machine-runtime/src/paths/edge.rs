//! The rows and failure edges of a graph, as one list.

use std::fmt;

use crate::graph::{Call, Failure, Graph, Row};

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
    /// The edges of `row`. A group has one rejection, which goes with the row that `opens_group`.
    pub(super) fn of(graph: &Graph, row: &'static Row, opens_group: bool) -> impl Iterator<Item = Self> + use<> {
        let times_out = row.on_timeout != row.on_error && row.calls.iter().any(|call| can_time_out(graph, call));
        let target = |failure: Option<&Failure>| failure.map(|failure| failure.target);
        let targets = [
            (EdgeKind::Taken, row.target.or(Some(row.source))),
            (EdgeKind::Rejected, target(row.on_reject).filter(|_| opens_group)),
            (EdgeKind::Failed, target(row.on_error)),
            (EdgeKind::TimedOut, target(row.on_timeout).filter(|_| times_out)),
        ];
        let trigger = graph.trigger_text(row.trigger);
        targets.into_iter().filter_map(move |(kind, target)| Some(Self { row, kind, trigger, target: target? }))
    }

    pub(super) fn failure(&self) -> Option<&'static Failure> {
        match self.kind {
            EdgeKind::Taken => None,
            EdgeKind::Rejected => self.row.on_reject,
            EdgeKind::Failed => self.row.on_error,
            EdgeKind::TimedOut => self.row.on_timeout,
        }
    }

    pub(super) fn stays(&self) -> bool {
        self.kind == EdgeKind::Taken && self.row.target.is_none()
    }
}

fn can_time_out(graph: &Graph, call: &Call) -> bool {
    let has_timeout = |name| graph.actions.iter().any(|action| action.name == name && action.timeout.is_some());
    match call.action {
        "rollback" => graph.actions.iter().filter_map(|action| action.undo).any(has_timeout),
        name => has_timeout(name),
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
