//! Few paths that take every edge between them.

use super::Path;
use super::map::{Map, Move, Node};
use super::search::{Memory, Search};
use crate::graph::Graph;

/// A short set of paths that takes every row and failure edge, except those that are [`bypassed`](super::bypassed).
///
/// Each path takes an edge that none before it does, and goes on to a terminal state if it can.
#[must_use]
pub fn covering(graph: &Graph) -> Vec<Path> {
    let map = Map::new(graph);
    let missing = vec![true; map.edges().len()];
    let mut walk = Walk { map, missing, start: 0, moves: Vec::new(), pursuits: Default::default() };
    let mut paths = Vec::new();
    // The initial state goes first, so that only what it cannot lead to needs an adoption.
    for root in walk.map.roots.clone() {
        walk.start = root.node;
        walk.pursuits.iter_mut().for_each(|pursuit| pursuit.from_start = None);
        while walk.take_missing() {
            while walk.take_missing() {}
            walk.finish();
            paths.push(walk.map.path(root, walk.moves.drain(..)));
        }
    }
    paths
}

/// The last move of a route.
#[derive(Clone, Copy)]
enum Goal {
    /// One that no path has taken, and that does not end this one.
    MissingOnward,
    Missing,
    Terminal,
    Rest,
}

/// What is kept of the searches for one goal, so that no work is done over for each path.
#[derive(Default)]
struct Pursuit {
    memory: Memory,
    from_start: Option<Search>,
}

struct Walk {
    map: Map,
    missing: Vec<bool>,
    start: Node,
    moves: Vec<Move>,
    /// One for each goal.
    pursuits: [Pursuit; 4],
}

impl Walk {
    fn node(&self) -> Node {
        self.moves.last().map_or(self.start, |last| last.to)
    }

    /// Goes to the nearest edge that is missing, and takes it. One that would end the path is left for last.
    fn take_missing(&mut self) -> bool {
        let first = self.moves.len();
        let found = self.pursue(Goal::MissingOnward) || self.pursue(Goal::Missing);
        let taken = self.moves[first..].iter().flat_map(|&each| &self.map.details(each).taken);
        taken.for_each(|taken| self.missing[taken.edge] = false);
        found
    }

    /// Goes to a terminal state, or else to one where the instance rests.
    fn finish(&mut self) {
        if !self.map.is_terminal(self.node()) && !self.pursue(Goal::Terminal) && !self.map.rests(self.node()) {
            self.pursue(Goal::Rest);
        }
    }

    fn pursue(&mut self, goal: Goal) -> bool {
        let (node, mut from_elsewhere) = (self.node(), None);
        let Pursuit { memory, from_start } = &mut self.pursuits[goal as usize];
        let search = if node == self.start { from_start } else { &mut from_elsewhere };
        let search = search.get_or_insert_with(|| Search::new(&self.map, [node]));
        let route = search.route(&mut self.map, memory, |map, each| {
            let is_missing = || map.details(each).taken.iter().any(|taken| self.missing[taken.edge]);
            match goal {
                Goal::MissingOnward => is_missing() && !map.is_terminal(each.to),
                Goal::Missing => is_missing(),
                Goal::Terminal => map.is_terminal(each.to),
                Goal::Rest => map.rests(each.to),
            }
        });
        self.moves.extend(route.iter().flatten());
        route.is_some()
    }
}
