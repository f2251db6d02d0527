//! Paths through a machine's graph, for testers: what to try, and what the tests have not tried yet.
//!
//! What can follow what comes from the stepper. A path follows automatic steps, and fires an `after(..)` timer
//! at most once a visit. It takes each guard to go either way and each timer to be able to come first, so the context
//! may rule some paths out.

#[cfg(feature = "engine")]
mod coverage;
mod covering;
mod edge;
mod map;
mod search;
mod simple;

use std::fmt;

#[cfg(feature = "engine")]
pub use self::coverage::Coverage;
pub use self::covering::covering;
pub use self::edge::{Edge, EdgeKind};
pub use self::simple::simple;
use crate::graph::Graph;

/// One way through a graph. `Display` gives its steps as a numbered list.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Path {
    /// The initial state, or an external one.
    pub start: &'static str,
    /// Whether the instance is adopted in `start`, and not created.
    pub adopted: bool,
    /// What happens, in order.
    pub steps: Vec<Step>,
}

/// One step of a [`Path`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The edge that is taken.
    pub edge: Edge,
    /// Whether it follows from the step before, so that the tester fires nothing and waits for no timer.
    pub automatic: bool,
    /// Whether it interrupts, so that the tester must keep the action of its source from ending.
    pub while_busy: bool,
}

impl Path {
    /// The state that the last step ends in.
    #[must_use]
    pub fn end(&self) -> &'static str {
        self.steps.last().map_or(self.start, |step| step.edge.target)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let adopted = if self.adopted { " (adopted)" } else { "" };
        write!(f, "{}{adopted} to {}", self.start, self.end())?;
        for (number, step) in (1..).zip(&self.steps) {
            let when = match (step.automatic, step.while_busy) {
                (true, _) => "by itself: ",
                (_, true) => "while it is busy: ",
                _ => "",
            };
            write!(f, "\n{number:3}. {when}{}", step.edge)?;
        }
        Ok(())
    }
}

/// The edges that no path takes, as when an automatic step always goes first.
///
/// The usual one comes from a wildcard, as when `_ + Cancel` also covers a state that is left on arrival.
#[must_use]
pub fn bypassed(graph: &Graph) -> Vec<Edge> {
    search::reachable_and_not(map::Map::new(graph)).1
}
