//! `auto-loop`: a cycle of automatic steps that no guard can end.

use super::findings::{Findings, Subject};
use super::words;
use crate::graph::{EventId, Graph, Row, StateId, Trigger};
use crate::{Error, Tag};

/// The index of the group that is fired next, after a step that ends in `target` or stays in `source`.
///
/// An automatic event goes before a triggerless row, and to stay is not to arrive.
pub(super) fn next_group(
    graph: &Graph,
    source: StateId,
    target: Option<StateId>,
    auto_event: Option<EventId>,
) -> Option<usize> {
    let trigger = auto_event.map(Trigger::Event).or(target.map(|_| Trigger::Arrival))?;
    let state = target.unwrap_or(source);
    let offset = graph.groups_of(state).binary_search_by_key(&trigger, |group| group.trigger).ok()?;
    (!graph.states[state].terminal).then_some(graph.states[state].groups.start + offset)
}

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
            next = next_group(graph, row.source, row.target, row.auto_event);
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
