//! Which edges a table can keep, in which order they are tried, and where instances start.

use super::flow::{Edge, Flow, Kind};

/// The edges that leave one node, as indices of the flow's.
#[derive(Default)]
pub struct Exits {
    /// Those with a condition, in the order that they are tried, each with its priority in the table.
    pub guarded: Vec<(usize, Option<u32>)>,
    /// The one that is taken when no condition holds.
    pub otherwise: Option<usize>,
    /// Those of a split, which are all taken.
    parallel: Vec<usize>,
}

pub fn exits(flow: &Flow, node: usize, notes: &mut Vec<String>) -> Exits {
    let mut edges: Vec<_> = flow.edges.iter().enumerate().filter(|(_, edge)| edge.from == node).collect();
    if matches!(flow.nodes[node].kind, Kind::Split) {
        return Exits { parallel: edges.iter().map(|&(index, _)| index).collect(), ..Exits::default() };
    }
    // A default that has no rank, or shares one, comes after the conditions.
    let is_ranked = edges.iter().all(|(_, edge)| edge.priority.is_some());
    edges.sort_by_key(|(_, edge)| {
        let is_default = edge.condition.is_none();
        (is_default && !is_ranked, edge.priority.unwrap_or(i64::MAX), is_default)
    });
    let (guarded, rest) = edges.split_at(edges.iter().take_while(|(_, edge)| edge.condition.is_some()).count());
    for (_, Edge { title, .. }) in rest.iter().skip(1) {
        let first = &rest[0].1.title;
        notes.push(format!(
            "{title} is left out: an instance takes one edge, and {first} comes first with no condition"
        ));
    }

    let given: Option<Vec<u32>> = guarded.iter().map(|(_, edge)| edge.priority?.try_into().ok()).collect();
    let priorities = given.filter(|given| given.is_sorted_by(|a, b| a < b)).unwrap_or_else(|| {
        if guarded.len() > 1 {
            let title = &flow.nodes[node].title;
            notes.push(format!("{title}: its edges get new priorities, by those given and then by the file's order"));
        }
        (1..).take(guarded.len()).collect()
    });
    let priorities = priorities.into_iter().map(|priority| (guarded.len() > 1).then_some(priority));
    let guarded = guarded.iter().map(|&(index, _)| index).zip(priorities).collect();
    Exits { guarded, otherwise: rest.first().map(|&(index, _)| index), parallel: Vec::new() }
}

impl Exits {
    pub fn edges(&self) -> impl Iterator<Item = usize> {
        self.guarded.iter().map(|&(index, _)| index).chain(self.otherwise).chain(self.parallel.iter().copied())
    }
}

/// The initial node, then as many more as it takes to reach every node.
pub fn roots(flow: &Flow, exits: &[Exits], notes: &mut Vec<String>) -> Vec<usize> {
    let mut is_entered = vec![false; flow.nodes.len()];
    flow.edges.iter().for_each(|edge| is_entered[edge.to] = true);
    let mut candidates: Vec<_> = (0..flow.nodes.len()).collect();
    candidates.sort_by_key(|&node| (Some(node) != flow.start, is_entered[node], exits[node].edges().next().is_none()));

    let (mut roots, mut is_reached) = (Vec::new(), vec![false; flow.nodes.len()]);
    for root in candidates {
        if is_reached[root] {
            continue;
        }
        let title = &flow.nodes[root].title;
        if !roots.is_empty() {
            notes.push(format!("{title} cannot be reached from the start, so it is marked `external`"));
        } else if flow.start.is_none() && is_entered[root] {
            notes.push(format!("an edge leads to every node, so {title} is assumed to be the start"));
        }
        roots.push(root);
        let mut left = vec![root];
        while let Some(node) = left.pop() {
            if !std::mem::replace(&mut is_reached[node], true) {
                left.extend(exits[node].edges().map(|edge| flow.edges[edge].to));
            }
        }
    }
    roots
}
