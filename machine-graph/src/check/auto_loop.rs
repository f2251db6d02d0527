//! `auto-loop`: a cycle of automatic steps that no guard can end.

use super::findings::{Findings, Subject};
use super::runs::Runs;
use super::words;
use crate::graph::{Graph, Row, StateId};
use crate::{Error, Tag};

/// Returns the states of the cycles.
pub(super) fn check(graph: &Graph, findings: &mut Findings) -> Vec<StateId> {
    let only_row = |group: usize| match graph.rows_of(&graph.groups[group]) {
        [row] if row.written.conditions().is_empty() => Some(row),
        _ => None,
    };
    let mut looping = Vec::new();
    let mut walked_from = vec![usize::MAX; graph.groups.len()];
    let mut walk: Vec<(usize, &Row)> = Vec::new();
    for start in 0..graph.groups.len() {
        walk.clear();
        let mut next = Some(start);
        while let Some(group) = next
            && walked_from[group] == usize::MAX
            && let Some(row) = only_row(group)
        {
            walked_from[group] = start;
            walk.push((group, row));
            let follower = graph.follower(row.source, row.target, row.auto_event);
            next = follower.filter(|&group| !graph.is_terminal(graph.groups[group].source));
        }
        if let Some(again) = next.filter(|&group| walked_from[group] == start) {
            let cycle = walk.split_off(walk.iter().take_while(|(group, _)| *group != again).count());
            looping.extend(cycle.iter().map(|(_, row)| row.source));
            report(graph, &cycle, findings);
        }
    }
    looping
}

fn report(graph: &Graph, cycle: &[(usize, &Row)], findings: &mut Findings) {
    let mut steps: Vec<_> =
        cycle.iter().map(|&(group, row)| (words::group(graph, &graph.groups[group]), row)).collect();
    let first = (0..steps.len()).min_by_key(|&step| &steps[step].0).unwrap_or(0);
    steps.rotate_left(first);
    let Some((_, closing)) = steps.last() else { return };
    findings.add(Tag::AutoLoop, Subject::Row(closing.written.index, ""), |tag| {
        let location = closing.written.auto_event.as_ref().map_or(closing.written.location, |event| event.location);
        let path: Vec<_> = steps.iter().chain(&steps[..1]).map(|(name, _)| format!("`{name}`")).collect();
        Error::new(tag, location, "these automatic steps would never end")
            .note(path.join(", then "))
            .help("give one of the rows a `guard` and another way to go, or make it wait for an event or a timer")
    });
}

/// Warns of the loops that have guards, all of whose answers lead round again. Returns whether it found any.
pub(super) fn check_runs(graph: &Graph, runs: &Runs, findings: &mut Findings) -> bool {
    let sets = runs.endless_chains();
    for set in &sets {
        let Some(name) = set.iter().map(|&state| &graph.states[state].name).min_by_key(|name| &name.text) else {
            continue;
        };
        findings.add(Tag::AutoLoop, Subject::Name(name.symbol, ""), |tag| {
            let states = words::states(graph, set.iter().copied());
            Error::new(tag, name, format!("the automatic steps through {states} would never end"))
                .note("whichever guard holds, another such step follows")
                .help("let one of the rows lead to a state that waits for an event or a timer, or to a terminal one")
                .as_warning()
        });
    }
    !sets.is_empty()
}
