//! Where an instance can be between two steps, and the edges from there.

use std::collections::{BTreeSet, HashMap};

use super::{Edge, Path, Step};
use crate::graph::{Graph, State, Trigger};

/// A state, and the trigger that fires there by itself next.
pub(super) type Place = (&'static str, Option<Trigger>);

#[derive(Clone)]
pub(super) struct Position {
    pub place: Place,
    /// The `after(..)` timers that have fired in this visit.
    spent: BTreeSet<usize>,
}

/// How a path begins.
#[derive(Clone)]
pub(super) struct Root {
    pub position: Position,
    adopted: bool,
}

pub(super) struct Map {
    graph: Graph,
    pub edges: Vec<Edge>,
    /// The initial state, then the external ones.
    pub roots: Vec<Root>,
    states: HashMap<&'static str, &'static State>,
    /// Indices of `edges`.
    from: HashMap<Place, Vec<usize>>,
}

impl Map {
    pub fn new(graph: &Graph) -> Self {
        let (mut edges, mut from) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for row in graph.rows {
            let (first, group) = (edges.len(), from.entry((row.source, Some(row.trigger))).or_default());
            edges.extend(Edge::of(graph, row, group.is_empty()));
            group.extend(first..edges.len());
            if row.trigger != Trigger::Arrival {
                from.entry((row.source, None)).or_default().extend(first..edges.len());
            }
        }
        let states = graph.states.iter().map(|state| (state.name, state)).collect();
        let mut map = Self { graph: *graph, edges, roots: Vec::new(), states, from };
        let is_leaf = |state: &State| graph.states.iter().all(|child| child.parent != Some(state.name));
        let external = graph.states.iter().filter(|state| state.external && is_leaf(state));
        let starts = [(graph.initial, false)].into_iter().chain(external.map(|state| (state.name, true)));
        map.roots = starts.map(|(state, adopted)| map.root(state, adopted)).collect();
        map
    }

    fn root(&self, state: &'static str, adopted: bool) -> Root {
        // Adoption runs no entries, and a triggerless row that stays counts as one.
        let mut on_arrival = self.edges_from((state, Some(Trigger::Arrival))).iter();
        let moves_on = on_arrival.any(|&edge| !adopted || self.edges[edge].row.target.is_some());
        let place = self.place(state, moves_on.then_some(Trigger::Arrival));
        Root { position: Position { place, spent: BTreeSet::new() }, adopted }
    }

    fn place(&self, state: &'static str, trigger: Option<Trigger>) -> Place {
        (state, trigger.filter(|_| !self.is_terminal(state) && self.from.contains_key(&(state, trigger))))
    }

    fn edges_from(&self, place: Place) -> &[usize] {
        self.from.get(&place).map_or(&[], Vec::as_slice)
    }

    pub fn is_terminal(&self, state: &str) -> bool {
        self.states.get(state).is_some_and(|state| state.terminal)
    }

    /// Each edge that can be taken next, and where it leads.
    pub fn moves(&self, position: &Position) -> Vec<(usize, Position)> {
        let is_spent =
            |edge: &Edge| matches!(edge.row.trigger, Trigger::Timer(timer) if position.spent.contains(&timer));
        let open = self.edges_from(position.place).iter().filter(|&&edge| !is_spent(&self.edges[edge]));
        open.map(|&edge| (edge, self.after(position, edge))).collect()
    }

    pub fn after(&self, position: &Position, edge: usize) -> Position {
        let (edge, timers, mut spent) = (&self.edges[edge], self.graph.timers, position.spent.clone());
        if let Trigger::Timer(timer) = edge.row.trigger
            && !timers[timer].follows_context
        {
            spent.insert(timer);
        }
        let (auto_event, within) = match edge.failure() {
            Some(failure) => (failure.auto_event, failure.route(0).within),
            None => (edge.row.auto_event, edge.row.within),
        };
        if !edge.stays() {
            let kept = std::iter::successors(within, |state| self.states.get(state)?.parent);
            spent.retain(|&timer| kept.clone().any(|state| state == timers[timer].state));
        }
        let trigger = auto_event.map(Trigger::Event).or((!edge.stays()).then_some(Trigger::Arrival));
        Position { place: self.place(edge.target, trigger), spent }
    }

    /// A shortest route from one of `starts` whose last edge, with the place that it leads to, is `wanted`.
    pub fn search(&self, starts: &[Position], mut wanted: impl FnMut(usize, Place) -> bool) -> Option<Vec<usize>> {
        // Each visit after the starts has the visit and the edge that it came by.
        let mut visits: Vec<(Position, Option<(usize, usize)>)> = Vec::new();
        visits.extend(starts.iter().map(|start| (start.clone(), None)));
        let mut seen = HashMap::<_, Vec<BTreeSet<_>>>::new();
        for mut visit in 0.. {
            let (position, _) = visits.get(visit)?;
            // With more timers spent, no more can be done from a place. This keeps their subsets from multiplying.
            let known = seen.entry(position.place).or_default();
            if known.iter().any(|spent| spent.is_subset(&position.spent)) {
                continue;
            }
            known.push(position.spent.clone());
            for (edge, next) in self.moves(position) {
                if wanted(edge, next.place) {
                    let mut route = vec![edge];
                    while let Some((before, edge)) = visits[visit].1 {
                        route.push(edge);
                        visit = before;
                    }
                    route.reverse();
                    return Some(route);
                }
                visits.push((next, Some((visit, edge))));
            }
        }
        None
    }

    pub fn starts(&self) -> Vec<Position> {
        self.roots.iter().map(|root| root.position.clone()).collect()
    }

    /// For each edge, whether some path takes it.
    pub fn reachable(&self) -> Vec<bool> {
        let mut reachable = vec![false; self.edges.len()];
        self.search(&self.starts(), |edge, _| {
            reachable[edge] = true;
            false
        });
        reachable
    }

    pub fn path(&self, root: usize, edges: impl IntoIterator<Item = usize>) -> Path {
        let Root { mut position, adopted } = self.roots[root].clone();
        let start = position.place.0;
        let step = |edge| {
            let automatic = position.place.1.is_some();
            position = self.after(&position, edge);
            Step { edge: self.edges[edge], automatic }
        };
        Path { start, adopted, steps: edges.into_iter().map(step).collect() }
    }
}
