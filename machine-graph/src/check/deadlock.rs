//! `deadlock`: regions that wait for each other with `in(..)`.

use super::findings::{Findings, Subject};
use super::interleaving::Story;
use super::runs::Runs;
use super::words::{self, guard_location};
use crate::graph::{Graph, StateId, Trigger};
use crate::table::Table;
use crate::{Error, Tag};

/// Returns the states whose regions do.
pub(super) fn check(table: &Table, graph: &Graph, runs: &Runs, findings: &mut Findings) -> Vec<StateId> {
    let mut forks = Vec::new();
    for standstill in &runs.standstills {
        let groups = standstill.waiting.iter().filter_map(|&state| graph.group(state, Trigger::Arrival));
        let rows: Vec<_> =
            groups.filter_map(|group| graph.rows_of(group).iter().find(|row| row.in_guard.is_some())).collect();
        let Some((first, others)) = rows.split_first() else { continue };
        forks.push(standstill.fork);
        findings.add(Tag::Deadlock, Subject::Name(graph.states[standstill.fork].name.symbol, ""), |tag| {
            let states = words::states(graph, standstill.waiting.iter().copied());
            let error = Error::new(
                tag,
                guard_location(&first.written),
                format!("{states} can wait for each other for ever"),
            )
            .help("let one of them go on without the other, or wait for a state that the other can reach by itself");
            let error = Story::of(table, graph, &standstill.path).told(error);
            others.iter().fold(error, |error, row| error.also(guard_location(&row.written), "this one waits too"))
        });
    }
    forks
}
