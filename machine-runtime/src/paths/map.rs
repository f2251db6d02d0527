//! The positions that the stepper can reach, numbered, and the edges between them. Each is explored once, when needed.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use machine_step::configuration::Reason;
use machine_step::explore::{Explorer, Happening, Input, Position, Precision, Transition};
use machine_step::graph as flat;

use super::edge::{Edges, Taken};
use super::{Edge, Path, Step};
use crate::graph::Graph;
use crate::graph::flat::{Indices, Named};

/// With more combinations of their regions' states, a search passes over those that show nothing new.
const MOST_COMBINATIONS: usize = 2000;

/// The number of a position.
pub(super) type Node = usize;
/// The number of a state together with what fires there by itself next. Its nodes differ in their spent timers.
pub(super) type Place = usize;

/// What happens from one node to the next. In a simple graph, that is one edge.
#[derive(Clone, Copy)]
pub(super) struct Move {
    /// Its place in [`Map::details`].
    number: usize,
    pub to: Node,
}

pub(super) struct Details {
    pub taken: Vec<Taken>,
    /// What the tester fires or waits for.
    fires: Option<flat::Trigger>,
    /// Tells what happens in it from what happens in others, wherever the other regions are.
    pub sign: u64,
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
    details: Vec<Details>,
    /// If there are too many combinations, the states that an `in(..)` names.
    watched: Option<Vec<flat::StateId>>,
    nodes: HashMap<Position, Node>,
    places: HashMap<Position, Place>,
}

/// Effects would make a loop's positions endless, and decide no edge but by making an undo run.
fn explorer(graph: &flat::Graph<Named>) -> Explorer<'_, Named> {
    Explorer::new(graph, None, Precision::NoEffects)
}

impl Map {
    pub fn new(written: &Graph) -> Self {
        let graph = Indices::new(written).flat(written);
        let mut beginnings = explorer(&graph).beginnings();
        // The first of a kind is the one in which nothing fails.
        beginnings.dedup_by_key(|beginning| beginning.input);
        let mut sizes = HashMap::<_, usize>::new();
        (0..graph.states.len()).filter_map(|it| graph.region_of(it)).for_each(|it| *sizes.entry(it).or_default() += 1);
        let combinations = sizes.into_values().fold(1_usize, |product, size| product.saturating_mul(size - 1));
        let named = graph.rows.iter().flat_map(|row| &row.in_guard).flat_map(|guard| guard.test.states());
        let watched = (combinations > MOST_COMBINATIONS).then(|| named.collect());
        let (edges, (roots, known, details, nodes, places)) = (Edges::new(&graph, written), Default::default());
        let mut map = Self { graph, edges, roots, known, details, watched, nodes, places };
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

    pub fn details(&self, of: Move) -> &Details {
        &self.details[of.number]
    }

    /// If there are too many combinations to tell apart: the node's states, and a number for how far its regions have
    /// come towards `done` and towards what an `in(..)` waits for.
    pub fn outline(&self, node: Node) -> Option<(Vec<flat::StateId>, u64)> {
        let (watched, states) = (self.watched.as_ref()?, self.known[node].position.states());
        let completed = states.iter().filter(|&&state| self.graph.states[state].completes).count();
        let is_active = |&named: &flat::StateId| states.iter().any(|&state| self.graph.contains(named, state));
        let progress = hash((completed, watched.iter().map(is_active).collect::<Vec<_>>()));
        Some((states, progress))
    }

    /// Each move that can be made next, in the order of their edges.
    pub fn moves(&mut self, node: Node) -> Arc<[Move]> {
        if let Some(moves) = &self.known[node].moves {
            return moves.clone();
        }
        let position = self.known[node].position.clone();
        let mut found = Vec::new();
        for transition in self.transitions(&position) {
            let Some(taken) = self.edges.taken_by(&self.graph, &transition) else { continue };
            let fires = match transition.input {
                Input::Event(event) => Some(flat::Trigger::Event(event)),
                Input::Timer(timer) => Some(flat::Trigger::Timer(timer)),
                Input::Ended(child) => Some(flat::Trigger::Ended(child)),
                Input::Parked(child) => Some(flat::Trigger::Parked(child)),
                _ => None,
            };
            let details =
                Details { taken, fires, sign: self.watched.as_ref().map_or(0, |_| hash(&transition.happenings)) };
            // A row that has begun arrives in a later move, and a notice that no row takes brings `all_ended` nearer.
            let is_refused = transition.happenings.iter().all(|it| !matches!(it, Happening::Takes(_)))
                && matches!(transition.input, Input::Event(_) | Input::Timer(_) | Input::Parked(_));
            let counts = |to: &Position| {
                !details.taken.is_empty()
                    || (!self.graph.is_simple() && !to.is_parked() && (!is_refused || to.pending().is_some()))
            };
            found.extend(transition.to.filter(counts).map(|to| (details, to)));
        }
        if self.graph.is_simple() || position.pending().is_none() {
            found.sort_by(|(left, _), (right, _)| left.taken.cmp(&right.taken));
        }
        found.dedup_by(|(left, left_to), (right, right_to)| {
            left.taken == right.taken && (self.graph.is_simple() || left_to == right_to)
        });
        let mut moves = Vec::new();
        for (details, to) in found {
            moves.push(Move { number: self.details.len(), to: self.node(to) });
            self.details.push(details);
        }
        self.known[node].moves.insert(moves.into()).clone()
    }

    /// A path needs no operator, and never goes back to a step that failed. The actions of regions end in the order
    /// declared, and all that comes between them is an interrupt of a state that is never idle.
    fn transitions(&self, position: &Position) -> Vec<Transition> {
        let (graph, explorer) = (&self.graph, explorer(&self.graph));
        let mut inputs = explorer.inputs(position);
        inputs.retain(|input| !matches!(input, Input::Retry | Input::Resume));
        let mut all = inputs.into_iter().map(|input| (input, explorer.transitions(position, input)));
        let Some(pending) = position.pending() else { return all.flat_map(|(_, transitions)| transitions).collect() };
        let mut transitions = all.next().map(|(_, first)| first).unwrap_or_default();
        if matches!(pending, Reason::Arrival | Reason::AutoEvent(_)) && graph.rows.iter().any(|row| row.interrupts) {
            let interrupts = |transition: &Transition| {
                transition.group.map(|group| &graph.groups[group]).is_some_and(|group| {
                    graph.rows_of(group).iter().all(|row| row.interrupts)
                        && graph.group(group.source, flat::Trigger::Arrival).is_some()
                })
            };
            let outside = all.filter(|(input, _)| !matches!(input, Input::Answer(_)));
            transitions.extend(outside.flat_map(|(_, transitions)| transitions).filter(interrupts));
        }
        transitions
    }

    pub fn path(&self, root: Root, moves: impl IntoIterator<Item = Move>) -> Path {
        let (mut steps, mut from, mut fired) = (Vec::new(), root.node, None);
        for each in moves {
            let Details { taken, fires, .. } = self.details(each);
            let is_busy = !self.rests(std::mem::replace(&mut from, each.to));
            fired = fires.map(|trigger| (trigger, is_busy)).or(fired);
            for &Taken { edge, target } in taken {
                let trigger = self.edges.triggers[edge];
                let is_answer = |&mut (fired, _): &mut (flat::Trigger, bool)| {
                    fired == trigger
                        || matches!((fired, trigger), (flat::Trigger::Ended(_), flat::Trigger::AllEnded(_)))
                };
                let asked = fired.take_if(is_answer);
                let edge = Edge { target, ..self.edges.all[edge] };
                steps.push(Step {
                    edge,
                    automatic: asked.is_none(),
                    while_busy: asked.is_some_and(|(_, is_busy)| is_busy),
                });
            }
        }
        let start = self.graph.states[self.known[root.node].position.state()].name;
        Path { start, adopted: root.adopted, steps }
    }
}

fn hash(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
