//! The positions that the stepper can reach, numbered, and the edges between them. Each is explored once, when needed.

use std::collections::HashMap;
use std::sync::Arc;

use machine_step::explore::{Explorer, Input, Position, Precision};
use machine_step::graph as flat;

use super::edge::Edges;
use super::{Edge, Path, Step};
use crate::graph::Graph;
use crate::graph::flat::{Indices, Named};

/// The number of a position.
pub(super) type Node = usize;
/// The number of a state together with what fires there by itself next. Its nodes differ in their spent timers.
pub(super) type Place = usize;

/// An edge, and where it leads from one node.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub edge: usize,
    pub to: Node,
}

/// How a path begins.
#[derive(Clone, Copy)]
pub(super) struct Root {
    pub node: Node,
    adopted: bool,
}

struct Known {
    position: Position,
    place: Place,
    moves: Option<Arc<[Move]>>,
}

pub(super) struct Map {
    graph: flat::Graph<Named>,
    edges: Edges,
    /// The initial state, then the external ones.
    pub roots: Vec<Root>,
    known: Vec<Known>,
    nodes: HashMap<Position, Node>,
    places: HashMap<Position, Place>,
}

/// Effects would make a loop's positions endless, and decide no edge but by making an undo run.
fn explorer(graph: &flat::Graph<Named>) -> Explorer<'_, Named> {
    Explorer::new(graph, None, Precision::NoEffects)
}

impl Map {
    pub fn new(graph: &Graph) -> Self {
        let graph = Indices::new(graph).flat(graph);
        let mut beginnings = explorer(&graph).beginnings();
        // The first of a kind is the one in which nothing fails.
        beginnings.dedup_by_key(|beginning| beginning.input);
        let (edges, nodes, places) = (Edges::new(&graph), HashMap::new(), HashMap::new());
        let mut map = Self { graph, edges, roots: Vec::new(), known: Vec::new(), nodes, places };
        for beginning in beginnings {
            let adopted = beginning.input != Input::Create;
            let root = beginning.to.map(|position| Root { node: map.node(position), adopted });
            map.roots.extend(root);
        }
        map
    }

    fn node(&mut self, position: Position) -> Node {
        *self.nodes.entry(position).or_insert_with_key(|position| {
            let fresh = self.places.len();
            let place = *self.places.entry(position.without_timers()).or_insert(fresh);
            self.known.push(Known { position: position.clone(), place, moves: None });
            self.known.len() - 1
        })
    }

    pub fn edges(&self) -> &[Edge] {
        &self.edges.all
    }

    pub fn place(&self, node: Node) -> Place {
        self.known[node].place
    }

    pub fn is_terminal(&self, node: Node) -> bool {
        self.graph.is_terminal(self.known[node].position.state())
    }

    pub fn rests(&self, node: Node) -> bool {
        self.known[node].position.pending().is_none()
    }

    /// Whether `node` has spent no timer that `other`, of the same place, has not. It can then do all that `other` can.
    pub fn can_do_all_of(&self, node: Node, other: Node) -> bool {
        let [own, other] = [node, other].map(|node| self.known[node].position.spent());
        own.iter().all(|timer| other.binary_search(timer).is_ok())
    }

    /// Each edge that can be taken next, in order.
    pub fn moves(&mut self, node: Node) -> Arc<[Move]> {
        if let Some(moves) = &self.known[node].moves {
            return moves.clone();
        }
        let (explorer, position) = (explorer(&self.graph), &self.known[node].position);
        // A path needs no operator, and never goes back to a step that failed.
        let inputs =
            explorer.inputs(position).into_iter().filter(|input| !matches!(input, Input::Retry | Input::Resume));
        let transitions = inputs.flat_map(|input| explorer.transitions(position, input));
        let mut found: Vec<_> =
            transitions.filter_map(|each| Some((self.edges.taken_by(&self.graph, &each)?, each.to?))).collect();
        found.sort_by_key(|&(edge, _)| edge);
        found.dedup_by_key(|&mut (edge, _)| edge);
        let moves = found.into_iter().map(|(edge, position)| Move { edge, to: self.node(position) }).collect();
        self.known[node].moves.insert(moves).clone()
    }

    pub fn path(&self, root: Root, moves: impl IntoIterator<Item = Move>) -> Path {
        let mut from = root.node;
        let step = |Move { edge, to }| {
            let automatic = !self.rests(std::mem::replace(&mut from, to));
            Step { edge: self.edges.all[edge], automatic }
        };
        let start = self.graph.states[self.known[root.node].position.state()].name;
        Path { start, adopted: root.adopted, steps: moves.into_iter().map(step).collect() }
    }
}
