//! Fewer arrows for the same rows: lowering gave a parent's or a wildcard's row to each state, and this takes it back.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::{Diagram, Edge, Node, NodeKind, Role};
use crate::sort;

/// With fewer sources than this, an arrow from each is easier to read than one from "any state".
const FEWEST_FOR_ANY: usize = 6;
const MOST_EXCEPTIONS: usize = 3;

/// Adds edges that each have one caption.
pub(super) fn add_edges(diagram: &mut Diagram, edges: Vec<Edge>) {
    let mut live_leaves = vec![0; diagram.nodes.len()];
    let live: Vec<usize> = (0..diagram.nodes.len()).filter(|&node| is_live(&diagram.nodes[node])).collect();
    live.iter().flat_map(|&leaf| in_region(diagram, leaf)).for_each(|node| live_leaves[node] += 1);

    let mut stand_ins = HashMap::new();
    let mut lifted = Vec::new();
    // Only edges that say exactly the same are drawn as one, so that nothing of a row is lost.
    let alike = |edge: &Edge| ((edge.to != edge.from).then_some(edge.to), edge.kind, edge.captions.clone());
    for group in grouped(edges, alike) {
        let mut group = lift_to_parents(diagram, group, &live_leaves);
        if let Some(label) = any_state(diagram, &group, &live) {
            let from = *stand_ins.entry((label.clone(), group[0].to)).or_insert_with(|| {
                diagram.nodes.push(Node::sign(NodeKind::Any, &label, None));
                diagram.nodes.len() - 1
            });
            group = vec![as_one(group, from)];
        }
        lifted.extend(group);
    }

    sort::by_key(&mut lifted, |edge| edge.rows[0].0);
    for parallel in grouped(lifted, |edge| (edge.from, edge.to, edge.kind)) {
        let captions = parallel.iter().flat_map(|edge| &edge.captions);
        let captions = grouped(captions, |&caption| caption).into_iter().map(|same| same[0].clone()).collect();
        let rows = parallel.iter().flat_map(|edge| &edge.rows).copied().collect();
        diagram.edges.push(Edge { captions, rows, ..parallel[0] });
    }
}

/// Whether it is a state that has rows, and is not terminal.
fn is_live(node: &Node) -> bool {
    node.kind == NodeKind::State || node.role == Role::HasRegions
}

/// A node and those of its parents whose rows it has, innermost first.
fn in_region(diagram: &Diagram, node: usize) -> impl Iterator<Item = usize> {
    diagram.lineage(node).take_while(move |&outer| outer == node || diagram.nodes[outer].role != Role::HasRegions)
}

/// The items that share a key, in the order that each key first appears.
fn grouped<T, K: Hash + Eq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}

/// Draws alike edges from the outermost parent whose children all have one, unless they lead into that parent.
fn lift_to_parents(diagram: &Diagram, group: Vec<Edge>, live_leaves: &[usize]) -> Vec<Edge> {
    let sources: HashSet<usize> = group.iter().map(|edge| edge.from).collect();
    let mut covered: HashMap<usize, usize> = HashMap::new();
    let live = sources.into_iter().filter(|&node| is_live(&diagram.nodes[node]));
    live.flat_map(|node| in_region(diagram, node)).for_each(|node| *covered.entry(node).or_default() += 1);

    let source = |edge: &Edge| {
        let is_whole = |node: &usize| live_leaves[*node] > 1 && covered.get(node) == Some(&live_leaves[*node]);
        let is_left = |node: &usize| edge.from == edge.to || diagram.lineage(edge.to).all(|outer| outer != *node);
        in_region(diagram, edge.from).filter(is_whole).take_while(is_left).last().unwrap_or(edge.from)
    };
    let lift = |edges: Vec<Edge>| match source(&edges[0]) {
        from if from == edges[0].from => edges,
        from => vec![as_one(edges, from)],
    };
    grouped(group, source).into_iter().flat_map(lift).collect()
}

/// What to call the sources of alike edges, if they are many and nearly all the states there are.
fn any_state(diagram: &Diagram, group: &[Edge], live: &[usize]) -> Option<String> {
    let sources: HashSet<usize> = group.iter().map(|edge| edge.from).collect();
    if sources.len() < FEWEST_FOR_ANY || sources.iter().any(|&node| diagram.nodes[node].kind == NodeKind::Terminal) {
        return None;
    }
    let is_in_region = |node: usize| diagram.lineage(node).any(|outer| diagram.nodes[outer].role == Role::Region);
    if sources.iter().any(|&node| is_in_region(node)) {
        return None;
    }
    let left_out = live.iter().filter(|&&leaf| !diagram.lineage(leaf).any(|node| sources.contains(&node)));
    let names: Vec<&str> = left_out.take(MOST_EXCEPTIONS + 1).map(|&leaf| diagram.nodes[leaf].label.as_str()).collect();
    match names.len() {
        0 => Some("any state".to_owned()),
        1..=MOST_EXCEPTIONS => Some(format!("any state except {}", names.join(", "))),
        _ => None,
    }
}

/// One edge from `from` for several alike ones.
fn as_one(edges: Vec<Edge>, from: usize) -> Edge {
    let one = edges[0].clone();
    let to = if one.to == one.from { from } else { one.to };
    Edge { from, to, rows: edges.into_iter().flat_map(|edge| edge.rows).collect(), ..one }
}
