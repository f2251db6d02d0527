//! The limit on a plain machine's automatic steps.

use machine_graph::graph::Group;
use machine_graph::{Graph, Table};

/// The automatic steps that one call may take.
pub fn of(table: &Table) -> u32 {
    table.step_limit.as_ref().map_or(1000, |limit| limit.value)
}

/// Whether the machine needs a field for the step at which the limit stopped it. The proofs of its rules take no event
/// in mid-chain, so that step must come before any.
pub fn keeps_pending_step(table: &Table, graph: &Graph) -> bool {
    !graph.rules.is_empty() && longest_chain(graph).is_none_or(|steps| steps > of(table))
}

/// The most groups that can fire one after another, or `None` if there is a loop.
fn longest_chain(graph: &Graph) -> Option<u32> {
    let followers: Vec<_> = graph.groups.iter().map(|group| followers(graph, group)).collect();
    let mut ways_in = vec![0_usize; followers.len()];
    followers.iter().flatten().for_each(|&follower| ways_in[follower] += 1);
    let mut ready: Vec<_> = (0..ways_in.len()).filter(|&group| ways_in[group] == 0).collect();
    let mut lengths = vec![1; followers.len()];
    while let Some(group) = ready.pop() {
        for &follower in &followers[group] {
            lengths[follower] = lengths[follower].max(lengths[group] + 1);
            ways_in[follower] -= 1;
            if ways_in[follower] == 0 {
                ready.push(follower);
            }
        }
    }
    ways_in.iter().all(|&ways| ways == 0).then(|| lengths.into_iter().max().unwrap_or(0))
}

fn followers(graph: &Graph, group: &Group) -> Vec<usize> {
    let rows = graph.rows_of(group);
    let failures = rows.iter().flat_map(|row| &row.on_error).chain(&group.on_reject);
    let moves = rows.iter().map(|row| (row.target, row.auto_event));
    let moves = moves.chain(failures.map(|failure| (Some(failure.target), failure.auto_event)));
    moves.filter_map(|(target, auto_event)| graph.follower(group.source, target, auto_event)).collect()
}
