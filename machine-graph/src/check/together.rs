//! Rows of different regions that one event can select together: which is taken if one leaves the state, and which of
//! them has the payload.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use super::findings::{Findings, Subject};
use super::{guards, in_guards};
use crate::graph::{Graph, Row, StateId, Trigger, trigger_text};
use crate::table::{self, Table};
use crate::{Assertion, Error, Tag};

/// What a region may choose: a row, or the way to its `fail_state` when no guard holds.
#[derive(Clone, Copy)]
struct Choice<'a> {
    row: &'a Row,
    is_rejection: bool,
    /// The innermost region that it does not leave.
    home: Option<StateId>,
}

impl Choice<'_> {
    fn priority(self) -> Option<u32> {
        self.row.priority.filter(|_| !self.is_rejection)
    }

    fn takes_payload(self) -> bool {
        !self.is_rejection && self.row.written.takes_payload()
    }

    fn reads_payload(self) -> bool {
        let written = &self.row.written;
        let is_bound = written.pattern().is_some_and(|pattern| !pattern.bindings.is_empty() || pattern.test.is_some());
        !self.is_rejection && is_bound && written.arguments().chain(&written.values).next().is_some()
    }
}

pub(super) fn check(table: &Table, graph: &Graph, assertions: &mut Vec<Assertion>, findings: &mut Findings) {
    let mut reported = HashSet::new();
    for choices in choices(graph).into_values() {
        let leaves = |choice: &Choice| choice.home != graph.region_of(choice.row.source);
        for &first in choices.iter().filter(|choice| leaves(choice) || choice.takes_payload()) {
            for &second in choices.iter().filter(|other| graph.are_concurrent(first.row.source, other.row.source)) {
                let stops = |one: Choice, other: Choice| graph.covers(one.home, graph.region_of(other.row.source));
                let is_conflict = stops(first, second) || stops(second, first);
                let is_wrong = if is_conflict {
                    stops(first, second) && !are_ranked(first, second)
                } else {
                    first.takes_payload() && second.reads_payload()
                };
                let mut pair = [first, second].map(|choice| choice.row.written.index);
                pair.sort_unstable();
                if !is_wrong
                    || reported.contains(&pair)
                    || exclude_each_other(table, graph, [first, second], assertions)
                {
                    continue;
                }
                reported.insert(pair);
                let tag = if is_conflict { Tag::Nondeterministic } else { Tag::Misuse };
                findings.add(tag, Subject::Row(first.row.written.index, "regions"), |tag| {
                    let error = if is_conflict { unranked } else { shared_payload }(tag, graph, first, second);
                    error.also(second.row.written.location, "the other row is here")
                });
            }
        }
    }
}

/// What the states in regions may choose, for each trigger that is offered to them all.
fn choices(graph: &Graph) -> BTreeMap<Trigger, Vec<Choice<'_>>> {
    let mut choices = BTreeMap::<_, Vec<_>>::new();
    for group in graph.groups.iter().filter(|group| graph.region_of(group.source).is_some()) {
        if !matches!(group.trigger, Trigger::Event(_) | Trigger::Ended(_) | Trigger::Parked(_)) {
            continue;
        }
        let rows = group.rows.clone().map(|row| Choice {
            row: &graph.rows[row],
            is_rejection: false,
            home: graph.home_of(row),
        });
        let rejection = group.on_reject.as_ref().and_then(|edge| {
            let row = graph.rows_of(group).iter().find(|row| row.written.index == edge.written.index)?;
            let home = graph.home(graph.border(group.source, edge.routes[0].within, edge.target));
            Some(Choice { row, is_rejection: true, home })
        });
        choices.entry(group.trigger).or_default().extend(rows.chain(rejection));
    }
    choices
}

/// A `fail_state` gives way to any row that has a priority.
fn are_ranked(first: Choice, second: Choice) -> bool {
    [first, second].iter().all(|choice| choice.is_rejection || choice.priority().is_some())
        && first.priority() != second.priority()
}

fn exclude_each_other(table: &Table, graph: &Graph, pair: [Choice; 2], assertions: &mut Vec<Assertion>) -> bool {
    // Data of the same name in two regions is not the same data.
    let is_comparable = |choice: &Choice| {
        !choice.is_rejection && choice.row.is_guarded && choice.row.written.data_names().next().is_none()
    };
    let [first, second] = pair.map(|choice| choice.row);
    let is_about_states = first.in_guard.is_some() || second.in_guard.is_some();
    if !is_about_states && !pair.iter().all(is_comparable) {
        return false;
    }
    let rows = in_guards::spelled_out(graph, &[first, second]).into_iter().zip(&pair).map(|(written, choice)| {
        let mut written = table::Row { priority: None, ..Rc::unwrap_or_clone(written) };
        written.guard.take_if(|_| !is_comparable(choice));
        Rc::new(written)
    });
    let rows: Vec<_> = rows.collect();
    let mut verdict = guards::judge(table, &rows.iter().collect::<Vec<_>>(), false);
    if verdict.overlap.is_none() {
        assertions.append(&mut verdict.assertions);
    }
    verdict.overlap.is_none()
}

fn unranked(tag: Tag, graph: &Graph, leaving: Choice, other: Choice) -> Error {
    let [source, other_source] = [leaving, other].map(|choice| &graph.states[choice.row.source].name);
    let (trigger, written) = (trigger_text(graph, leaving.row.trigger), &leaving.row.written);
    let message = format!(
        "`{source} + {trigger}` leaves the regions, and can be selected together with `{other_source} + {trigger}`"
    );
    let help = match (leaving.is_rejection, other.is_rejection) {
        (false, false) => "only one can be taken: give each a different `priority` (the lowest wins)",
        (true, true) => "only one can be taken: write `guard: else` rows with priorities in place of `fail_state`",
        _ => "only one can be taken: a `fail_state` gives way to a row with a `priority`, so give that row one",
    };
    let fail_state = written.fail_state.as_ref().filter(|_| leaving.is_rejection);
    Error::new(tag, fail_state.map_or(written.location, |state| state.location), message).help(help)
}

fn shared_payload(tag: Tag, graph: &Graph, taking: Choice, other: Choice) -> Error {
    let (trigger, other) = (trigger_text(graph, taking.row.trigger), &graph.states[other.row.source].name);
    let message = format!("this row moves the payload of `{trigger}`, which `{other} + {trigger}` needs too");
    Error::new(tag, taking.row.written.location, message)
        .help("`move` and a state's data take it whole: pass it to actions by clone or `&`, or give each region its own event")
}
