//! Few paths that take every edge between them.

use std::slice;

use super::Path;
use super::map::{Map, Position};
use crate::graph::Graph;

/// A short set of paths that takes every row and failure edge, except those that are [`bypassed`](super::bypassed).
///
/// Each path takes an edge that none before it does, and goes on to a terminal state if it can.
#[must_use]
pub fn covering(graph: &Graph) -> Vec<Path> {
    let map = Map::new(graph);
    let (starts, mut missing, mut paths) = (map.starts(), vec![true; map.edges.len()], Vec::new());
    // The initial state goes first, so that only what it cannot lead to needs an adoption.
    for (root, start) in starts.into_iter().enumerate() {
        let mut walk = Walk { map: &map, position: start.clone(), edges: Vec::new() };
        while walk.take_missing(&mut missing) {
            while walk.take_missing(&mut missing) {}
            walk.finish();
            paths.push(map.path(root, walk.edges.drain(..)));
            walk.position = start.clone();
        }
    }
    paths
}

struct Walk<'a> {
    map: &'a Map,
    position: Position,
    edges: Vec<usize>,
}

impl Walk<'_> {
    /// Goes to the nearest edge that is `missing`, and takes it. One that would end the path is left for last.
    fn take_missing(&mut self, missing: &mut [bool]) -> bool {
        let (map, first) = (self.map, self.edges.len());
        let found = self.take(|edge, state, _| missing[edge] && !map.is_terminal(state))
            || self.take(|edge, _, _| missing[edge]);
        self.edges[first..].iter().for_each(|&edge| missing[edge] = false);
        found
    }

    /// Goes to a terminal state, or else to one where the instance rests.
    fn finish(&mut self) {
        let (map, (state, pending)) = (self.map, self.position.place);
        if !map.is_terminal(state) && !self.take(|_, state, _| map.is_terminal(state)) && pending.is_some() {
            self.take(|_, _, rests| rests);
        }
    }

    /// `wanted` is told an edge, the state that it leads to, and whether the instance rests there.
    fn take(&mut self, wanted: impl Fn(usize, &str, bool) -> bool) -> bool {
        let wanted = |edge, (state, pending): (_, Option<_>)| wanted(edge, state, pending.is_none());
        let Some(route) = self.map.search(slice::from_ref(&self.position), wanted) else { return false };
        for edge in route {
            self.position = self.map.after(&self.position, edge);
            self.edges.push(edge);
        }
        true
    }
}
