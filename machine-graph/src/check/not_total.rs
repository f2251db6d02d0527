//! `not-total`: triggerless rows none of which may hold, so that nothing would move the instance on.

use super::findings::{Findings, Subject};
use super::guards::Witness;
use super::words::guard_location;
use crate::graph::{Graph, Group};
use crate::{Error, Tag};

pub(super) fn report(graph: &Graph, group: &Group, gap: &Witness, findings: &mut Findings) {
    let Some(last) = graph.rows_of(group).iter().map(|row| &row.written).max_by_key(|row| row.index) else { return };
    let state = &graph.states[group.source].name;
    findings.add(Tag::NotTotal, Subject::Row(last.index, ""), |tag| {
        let mut error =
            Error::new(tag, guard_location(last), format!("the triggerless rows of `{state}` leave a case uncovered"));
        if !gap.values.is_empty() {
            error = error.note(format!("none holds when {}", gap.values));
        }
        error.notes.extend(gap.doubt.clone());
        error.help(format!("add a row `{state} => .. {{ guard: else }}`; with `=> _` it waits there for an event"))
    });
}
