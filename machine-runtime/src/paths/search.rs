//! Shortest routes to what is still wanted.

use std::collections::{HashMap, HashSet};

use super::Edge;
use super::map::{Map, Move, Node, Place};

/// What searches for one kind of move have learnt. A move that was once not wanted never is again.
#[derive(Default)]
pub(super) struct Memory {
    /// How many of each node's first moves are not wanted.
    passed: HashMap<Node, usize>,
    /// The nodes from which nothing wanted can be reached.
    barren: HashSet<Node>,
}

/// Goes through nodes, nearest first. After it has found a route, it can go on to the next.
pub(super) struct Search {
    /// Each visit but a start has the visit and the move that it came by.
    visits: Vec<(Node, Option<(usize, Move)>)>,
    finished: usize,
    seen: HashMap<Place, Vec<Node>>,
    /// Where there are too many combinations: each state at rest, and each kind of move, with the progress beside it.
    shown: HashSet<(u64, u64)>,
}

impl Search {
    pub fn new(map: &Map, starts: impl IntoIterator<Item = Node>) -> Self {
        let mut search = Self { visits: Vec::new(), finished: 0, seen: HashMap::new(), shown: HashSet::new() };
        starts.into_iter().for_each(|start| search.queue(map, start, None));
        search
    }

    fn queue(&mut self, map: &Map, node: Node, way: Option<(usize, Move)>) {
        if !self.shows_something_new(map, node, way) {
            return;
        }
        // This keeps the subsets of spent timers from multiplying.
        let seen = self.seen.entry(map.place(node)).or_default();
        if !seen.iter().any(|&earlier| map.can_do_all_of(earlier, node)) {
            seen.push(node);
            self.visits.push((node, way));
        }
    }

    fn shows_something_new(&mut self, map: &Map, node: Node, way: Option<(usize, Move)>) -> bool {
        let Some((states, progress)) = map.outline(node) else { return true };
        let Some((visit, each)) = way.filter(|_| !map.rests(node)) else {
            return states.into_iter().filter(|&state| self.shown.insert((state as u64, progress))).count() > 0;
        };
        // What has been begun is followed to its end in at least one way.
        let is_first = self.visits.last().is_none_or(|(_, last)| last.is_none_or(|(from, _)| from != visit));
        self.shown.insert((map.details(each).sign, progress)) || (is_first && !map.rests(self.visits[visit].0))
    }

    /// A shortest route whose last move is `wanted`.
    pub fn route(
        &mut self,
        map: &mut Map,
        memory: &mut Memory,
        mut wanted: impl FnMut(&Map, Move) -> bool,
    ) -> Option<Vec<Move>> {
        while let Some(&(node, _)) = self.visits.get(self.finished) {
            if !memory.barren.contains(&node) {
                let (moves, passed) = (map.moves(node), memory.passed.entry(node).or_default());
                *passed += moves[*passed..].iter().take_while(|&&each| !wanted(map, each)).count();
                if let Some(&last) = moves.get(*passed) {
                    return Some(self.route_ending_with(last));
                }
                moves.iter().for_each(|&each| self.queue(map, each.to, Some((self.finished, each))));
            }
            self.finished += 1;
        }
        memory.barren.extend(self.visits.drain(..).map(|(node, _)| node));
        None
    }

    fn route_ending_with(&self, last: Move) -> Vec<Move> {
        let ways = std::iter::successors(Some((self.finished, last)), |&(visit, _)| self.visits[visit].1);
        let mut route: Vec<_> = ways.map(|(_, each)| each).collect();
        route.reverse();
        route
    }
}

/// The edges that some path takes, and those that none does.
pub(super) fn reachable_and_not(mut map: Map) -> (Vec<Edge>, Vec<Edge>) {
    let mut is_reached = vec![false; map.edges().len()];
    let mut search = Search::new(&map, map.roots.iter().map(|root| root.node));
    search.route(&mut map, &mut Memory::default(), |map, each| {
        map.details(each).taken.iter().for_each(|taken| is_reached[taken.edge] = true);
        false
    });
    let mut is_reached = is_reached.into_iter();
    map.edges().iter().partition(|_| is_reached.next() == Some(true))
}
