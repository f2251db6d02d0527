//! `never-done`: a row for `done` from a state whose regions are never all in their terminal states.

use super::findings::{Findings, Subject};
use super::runs::Runs;
use crate::graph::{Graph, StateId, Trigger};
use crate::{Error, Tag};

/// Returns the states that it reports. Nothing is said of those around or among the `explained` ones.
pub(super) fn check(graph: &Graph, runs: &Runs, explained: &[StateId], findings: &mut Findings) -> Vec<StateId> {
    let is_idle = |&(index, group): &(usize, &crate::graph::Group)| {
        group.trigger == Trigger::Done && runs.reached[group.source] && !runs.fired[index]
    };
    let idle: Vec<_> = graph.groups.iter().enumerate().filter(is_idle).map(|(_, group)| group).collect();
    for group in &idle {
        let (fork, written) = (group.source, &graph.rows[group.rows.start].written);
        let inner = idle.iter().map(|other| other.source).filter(|&other| other != fork);
        if inner.chain(explained.iter().copied()).any(|cause| graph.contains(fork, cause)) {
            continue;
        }
        findings.add(Tag::NeverDone, Subject::Row(written.index, ""), |tag| {
            let (note, help) = why(graph, runs, fork);
            Error::new(tag, written.location, format!("`{}` is never `done`", graph.states[fork].name))
                .note(note)
                .help(help)
        });
    }
    idle.into_iter().map(|group| group.source).collect()
}

fn why(graph: &Graph, runs: &Runs, fork: StateId) -> (String, &'static str) {
    let ends = |region| {
        let completes = move |&state: &StateId| graph.states[state].completes && graph.region_of(state) == Some(region);
        (0..graph.states.len()).filter(completes).filter(|&state| graph.states[state].is_leaf())
    };
    let first = |is_at_fault: &dyn Fn(StateId) -> bool| {
        graph.states[fork].regions.iter().find(|&&region| is_at_fault(region)).map(|&region| &graph.states[region].name)
    };
    if let Some(region) = first(&|region| ends(region).next().is_none()) {
        (format!("region `{region}` has no terminal state"), "list where it is complete: `terminal: [State, ..]`")
    } else if let Some(region) = first(&|region| ends(region).all(|state| !runs.reached[state])) {
        (format!("region `{region}` never reaches a terminal state"), "give it a way there that can be taken")
    } else {
        (
            "each region can reach a terminal state, but they are never all in one at once".into(),
            "look at the events that they share, and at rows that leave a terminal state or the whole state first",
        )
    }
}
