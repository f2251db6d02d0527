//! Every path that repeats nothing.

use std::collections::HashSet;

use super::Path;
use super::map::{Map, Move, Place};
use crate::graph::Graph;

/// Every path of at most `max_steps` that never comes back to where it has been, and goes as far as that allows.
///
/// Their number can be exponential, so they are found one at a time, each in time that is linear in the graph's size:
/// `take` as many as you can use.
pub fn simple(graph: &Graph, max_steps: usize) -> impl Iterator<Item = Path> + use<> {
    Search { map: Map::new(graph), max_steps, roots_begun: 0, forks: Vec::new(), visited: HashSet::new() }
}

struct Search {
    map: Map,
    max_steps: usize,
    roots_begun: usize,
    /// The path so far.
    forks: Vec<Fork>,
    visited: HashSet<Place>,
}

struct Fork {
    /// The move that led here, unless this is the start.
    way_in: Option<Move>,
    /// How many edges the path has taken by then.
    steps: usize,
    place: Place,
    untried: std::vec::IntoIter<Move>,
}

impl Iterator for Search {
    type Item = Path;

    fn next(&mut self) -> Option<Path> {
        loop {
            let (way_in, node) = match self.forks.last_mut() {
                None => {
                    let root = self.map.roots.get(self.roots_begun)?;
                    self.roots_begun += 1;
                    (None, root.node)
                }
                Some(fork) => {
                    let Some(next) = fork.untried.next() else {
                        self.visited.remove(&fork.place);
                        self.forks.pop();
                        continue;
                    };
                    (Some(next), next.to)
                }
            };
            let place = self.map.place(node);
            self.visited.insert(place);
            let length = |each: Move, map: &Map| map.details(each).taken.len();
            let steps = self.forks.last().map_or(0, |fork| fork.steps) + way_in.map_or(0, |it| length(it, &self.map));
            let mut moves = if steps < self.max_steps { self.map.moves(node).to_vec() } else { Vec::new() };
            moves.retain(|&next| {
                steps + length(next, &self.map) <= self.max_steps && !self.visited.contains(&self.map.place(next.to))
            });
            let is_end = moves.is_empty();
            self.forks.push(Fork { way_in, steps, place, untried: moves.into_iter() });
            if is_end {
                let root = self.map.roots[self.roots_begun - 1];
                return Some(self.map.path(root, self.forks.iter().filter_map(|fork| fork.way_in)));
            }
        }
    }
}
