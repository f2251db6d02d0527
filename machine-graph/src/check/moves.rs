//! Which leaf has an edge to which, as the table is written, and the walks over such edges.

use super::dead_row::DeadEdge;
use crate::graph::{Graph, Origin, StateId, possible_calls};
use crate::table::{Name, Table, in_version};

pub(super) struct Moves {
    /// For each state, the other leaves that a row or failure edge leads to.
    pub next: Vec<Vec<StateId>>,
    /// For each state, whether a row that is not a wildcard leads to another.
    pub leaves_by_name: Vec<bool>,
    /// Where instances start or are adopted.
    pub roots: Vec<StateId>,
    /// Each symbol's state.
    pub ids: Vec<Option<StateId>>,
}

impl Moves {
    /// The edges that have been reported as dead count here, so that their states are not reported too.
    pub fn new(table: &Table, graph: &Graph, dead_edges: &[DeadEdge]) -> Self {
        Self::among(table, graph, dead_edges, |_| true)
    }

    /// Only by the groups whose index `counts`.
    pub fn among(table: &Table, graph: &Graph, dead_edges: &[DeadEdge], counts: impl Fn(usize) -> bool) -> Self {
        let count = graph.states.len();
        let mut moves = Self {
            next: vec![Vec::new(); count],
            leaves_by_name: vec![false; count],
            roots: vec![graph.initial],
            ids: vec![None; table.symbols],
        };
        for (id, state) in graph.states.iter().enumerate() {
            moves.ids[state.name.symbol] = Some(id);
            if state.external && state.is_leaf() {
                moves.roots.push(id);
            }
        }
        let mut excused = vec![Vec::new(); if dead_edges.is_empty() { 0 } else { table.rows.len() }];
        for edge in dead_edges.iter().filter(|edge| in_version(&edge.row.versions, graph.version)) {
            let leaf = moves.leaf(graph, edge.target);
            if edge.has_source { excused[edge.row.index].extend(leaf) } else { moves.roots.extend(leaf) }
        }
        for (_, group) in graph.groups.iter().enumerate().filter(|(index, _)| counts(*index)) {
            let rows = graph.rows_of(group);
            let mut add = |target: StateId| {
                if target != group.source {
                    moves.next[group.source].push(target);
                    moves.leaves_by_name[group.source] |= rows[0].origin != Origin::Wildcard;
                }
            };
            if let Some(failure) = &group.on_reject {
                add(failure.target);
            }
            for row in rows {
                if let Some(target) = row.target {
                    add(target);
                }
                if let Some(failure) = &row.on_error {
                    add(failure.target);
                }
                if let Some(failure) = &row.on_timeout
                    && possible_calls(graph, row).into_iter().any(|call| graph.can_time_out(call))
                {
                    add(failure.target);
                }
                if let Some(targets) = excused.get(row.written.index) {
                    targets.iter().copied().for_each(&mut add);
                }
            }
        }
        moves.join_regions(graph);
        moves
    }

    /// A state with regions leads to where they start, and what leaves it also leaves the states in them. Which of
    /// those can be active together is for the stepper's search to say.
    fn join_regions(&mut self, graph: &Graph) {
        for (id, state) in graph.states.iter().enumerate().filter(|(_, state)| graph.has_regions() && state.is_leaf()) {
            let starts: Vec<_> =
                state.regions.iter().flat_map(|&region| self.leaf(graph, &graph.states[region].name)).collect();
            let fork = graph.region_of(id).and_then(|region| graph.states[region].parent);
            self.leaves_by_name[id] |= fork.is_some() || !starts.is_empty();
            self.next[id].extend(starts.into_iter().chain(fork));
        }
    }

    /// The leaf that a move to `name` ends in.
    fn leaf(&self, graph: &Graph, name: &Name) -> Option<StateId> {
        std::iter::successors(self.ids[name.symbol], |&state| graph.states[state].initial).last()
    }

    /// For each state, those that lead to it.
    pub fn previous(&self) -> Vec<Vec<StateId>> {
        reversed(&self.next)
    }
}

pub(super) fn reversed(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut previous = vec![Vec::new(); edges.len()];
    for (source, targets) in edges.iter().enumerate() {
        for &target in targets {
            previous[target].push(source);
        }
    }
    previous
}

/// Marks all that `edges` lead to from `starts` without passing a marked state, and returns those states.
pub(super) fn spread(
    edges: &[Vec<StateId>],
    starts: impl IntoIterator<Item = StateId>,
    marked: &mut [bool],
) -> Vec<StateId> {
    let mut found: Vec<_> = starts.into_iter().filter(|&start| !std::mem::replace(&mut marked[start], true)).collect();
    let mut done = 0;
    while let Some(&state) = found.get(done) {
        for &next in &edges[state] {
            if !std::mem::replace(&mut marked[next], true) {
                found.push(next);
            }
        }
        done += 1;
    }
    found
}

/// Among the unmarked states, the sets whose members all lead to one another and to which no other leads.
///
/// Such a set is where a fault begins; the states after it only suffer from it. `back` is `edges` reversed.
pub(super) fn origins(edges: &[Vec<StateId>], back: &[Vec<StateId>], marked: &[bool]) -> Vec<Vec<StateId>> {
    // Of walks from each state not yet met, those that no later walk runs into start in such a set.
    let mut met = marked.to_vec();
    let starts: Vec<_> =
        (0..edges.len()).filter(|&state| !met[state] && !spread(edges, [state], &mut met).is_empty()).collect();
    let (mut covered, mut gathered) = (marked.to_vec(), marked.to_vec());
    let mut sets: Vec<_> = starts
        .into_iter()
        .rev()
        .filter(|&start| !spread(edges, [start], &mut covered).is_empty())
        .map(|start| spread(back, [start], &mut gathered))
        .collect();
    sets.reverse();
    sets
}
