//! `terminal-exit`: a row that does anything in a terminal state but absorb a late event.

use super::findings::{Findings, Subject};
use crate::graph::{Graph, Origin, Trigger};
use crate::table::{Row, Source};
use crate::{Error, Tag};

pub(super) fn check(graph: &Graph, findings: &mut Findings) {
    for row in &graph.rows {
        let written = &row.written;
        if !graph.states[row.source].terminal || absorbs(written, row.trigger) {
            continue;
        }
        let state = &graph.states[if let Origin::Parent(parent) = row.origin { parent } else { row.source }].name;
        findings.add(Tag::TerminalExit, Subject::Row(written.index, ""), |tag| {
            let Source::States(sources) = &written.source else { unreachable!("a wildcard covers no terminal state") };
            let at = sources.iter().find(|source| *source == state).unwrap_or(state);
            let leaves = written.target.is_some() || written.failure_states().next().is_some();
            let what = if leaves { "no row can leave it" } else { "nothing can run in it" };
            let absorb = match row.trigger {
                Trigger::Event(_) => {
                    format!(
                        "; `{state} + {} => _` ignores a late event",
                        crate::graph::trigger_text(graph, row.trigger)
                    )
                }
                _ => String::new(),
            };
            Error::new(tag, at, format!("state `{state}` is terminal, so {what}"))
                .help(format!("take `{state}` out of this row or out of `terminal`{absorb}"))
        });
    }
}

fn absorbs(row: &Row, trigger: Trigger) -> bool {
    matches!(trigger, Trigger::Event(_))
        && row.target.is_none()
        && row.actions.is_empty()
        && row.auto_event.is_none()
        && row.failure_states().next().is_none()
}
