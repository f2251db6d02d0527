//! The nodes that lie between a parallel split and its join. Each branch becomes a region.

use std::collections::VecDeque;

use anyhow::{Result, bail, ensure};

use super::flow::{Flow, Kind};

/// The table's own limit on nesting is reached long before this.
const MAX_SPLITS: usize = 100;

pub struct Branch {
    pub split: usize,
    pub join: usize,
    /// The node that the split's edge leads to, which may be the join.
    pub first: usize,
    /// Whether each node is on a way from `first` to the join. An edge to any other leaves the split.
    nodes: Vec<bool>,
}

pub struct Branches {
    pub all: Vec<Branch>,
    /// The innermost branch of each node.
    pub of_node: Vec<Option<usize>>,
}

impl Branches {
    /// The branches that a node is in, innermost first.
    pub fn around(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.of_node[node], |&branch| self.of_node[self.all[branch].split])
    }

    /// Says what an edge does to the branches beside its own, where that is more than the flow shows.
    pub fn note_crossings(&self, flow: &Flow, notes: &mut Vec<String>) {
        for edge in &flow.edges {
            let title = |branch: usize| &flow.nodes[self.all[branch].split].title;
            let is_own = |branch: usize, other_end: usize| {
                let Branch { split, join, nodes, .. } = &self.all[branch];
                nodes[other_end] || other_end == if other_end == edge.to { *join } else { *split }
            };
            if let Some(branch) = self.around(edge.from).filter(|&branch| !is_own(branch, edge.to)).last() {
                notes.push(format!("{} leaves {}, and so stops its other branches", edge.title, title(branch)));
            }
            if let Some(branch) = self.around(edge.to).filter(|&branch| !is_own(branch, edge.from)).last() {
                notes.push(format!("{} enters {}, and so starts its other branches too", edge.title, title(branch)));
            }
            if edge.id.is_some() && matches!(flow.nodes[edge.from].kind, Kind::Split) {
                notes.push(format!("{} is no row, so its id is left out", edge.title));
            }
        }
    }
}

pub fn find(flow: &Flow) -> Result<Branches> {
    let (mut forwards, mut backwards) = (vec![Vec::new(); flow.nodes.len()], vec![Vec::new(); flow.nodes.len()]);
    for edge in &flow.edges {
        forwards[edge.from].push(edge.to);
        backwards[edge.to].push(edge.from);
    }
    let splits: Vec<_> = (0..flow.nodes.len()).filter(|&node| matches!(flow.nodes[node].kind, Kind::Split)).collect();
    ensure!(splits.len() <= MAX_SPLITS, "the flow has {} splits, over the limit of {MAX_SPLITS}", splits.len());

    let mut all = Vec::<Branch>::new();
    for split in splits {
        let title = &flow.nodes[split].title;
        if let Some(edge) = flow.edges.iter().find(|edge| edge.from == split && edge.condition.is_some()) {
            bail!("{} has a condition, but {title} takes all its edges; put a decision in the branch", edge.title);
        }
        ensure!(forwards[split].len() >= 2, "{title} is a split, and needs at least two edges");
        let join = join_of(flow, &forwards, split)?;
        let leads_to_join = reached(&backwards, &backwards[join], [split, join]);
        let mut is_taken = vec![false; flow.nodes.len()];
        for &first in &forwards[split] {
            if first != join && !leads_to_join[first] {
                bail!("the branch of {title} at {} never comes to {}", flow.nodes[first].title, flow.nodes[join].title);
            }
            let mut nodes = reached(&forwards, &[first], [split, join]);
            for (node, is_inside) in nodes.iter_mut().enumerate() {
                *is_inside &= leads_to_join[node];
                if *is_inside && is_taken[node] {
                    let (node, join) = (&flow.nodes[node].title, &flow.nodes[join].title);
                    bail!("two branches of {title} meet at {node}; they may meet only at its nearest join, {join}");
                }
                is_taken[node] |= *is_inside;
            }
            all.push(Branch { split, join, first, nodes });
        }
    }

    let sizes: Vec<_> = all.iter().map(|branch| branch.nodes.iter().filter(|is_inside| **is_inside).count()).collect();
    let innermost = |node: usize| (0..all.len()).filter(|&branch| all[branch].nodes[node]).min_by_key(|&it| sizes[it]);
    let of_node: Vec<_> = (0..flow.nodes.len()).map(innermost).collect();
    for (index, branch) in all.iter().enumerate() {
        let (split, join) = (&flow.nodes[branch.split].title, &flow.nodes[branch.join].title);
        let is_nested = of_node[branch.split].is_none_or(|outer| sizes[outer] > sizes[index])
            && (branch.first == branch.join || of_node[branch.first] == Some(index));
        ensure!(is_nested && of_node[branch.split] == of_node[branch.join], "{split} and {join} overlap another split");
    }
    Ok(Branches { all, of_node })
}

/// The join that a split's edges come to, past those of the splits on the way.
fn join_of(flow: &Flow, forwards: &[Vec<usize>], split: usize) -> Result<usize> {
    let (mut is_seen, title) = (vec![false; flow.nodes.len()], &flow.nodes[split].title);
    is_seen[split] = true;
    // Breadth first, so that the split's own join is met before any that a failure's edge leads on to.
    let mut left: VecDeque<_> = forwards[split].iter().map(|&node| (node, 0_usize)).collect();
    while let Some((node, depth)) = left.pop_front() {
        let depth = match flow.nodes[node].kind {
            _ if std::mem::replace(&mut is_seen[node], true) => continue,
            Kind::Join if depth == 0 => return Ok(node),
            Kind::Join => depth - 1,
            Kind::Split => depth + 1,
            _ => depth,
        };
        left.extend(forwards[node].iter().map(|&next| (next, depth)));
    }
    bail!("{title} is a split with no join of its own; lead its branches to a node of the type \"join\"")
}

/// Whether each node can be reached from one of `starts` without touching either of `walls`.
fn reached(neighbours: &[Vec<usize>], starts: &[usize], walls: [usize; 2]) -> Vec<bool> {
    let (mut is_reached, mut left) = (vec![false; neighbours.len()], starts.to_vec());
    while let Some(node) = left.pop() {
        if !walls.contains(&node) && !std::mem::replace(&mut is_reached[node], true) {
            left.extend(&neighbours[node]);
        }
    }
    is_reached
}
