//! `nondeterministic`: a group in which the order of rows would decide what happens.

use std::rc::Rc;

use super::findings::{Findings, Subject};
use super::guards::Witness;
use super::words::{self, guard_location};
use crate::graph::{Graph, Group};
use crate::table::Row;
use crate::{Error, Tag};

/// Whether it is clear which row wins. `tried` are the rows but `else`, and `overlap` is two of them that can both hold.
pub(super) fn check(
    graph: &Graph,
    group: &Group,
    tried: &[&Rc<Row>],
    overlap: Option<&Witness>,
    findings: &mut Findings,
) -> bool {
    let rows = graph.rows_of(group);
    if rows.len() == 1 {
        return true;
    }
    let name = || words::group(graph, group);
    let mut add = |row: &Row, part, describe: &dyn Fn(Tag) -> Error| {
        findings.add(Tag::Nondeterministic, Subject::Row(row.index, part), describe);
    };
    if let [first, second, ..] = &rows[tried.len()..] {
        add(&second.written, "else", &|tag| {
            Error::new(tag, guard_location(&second.written), format!("`{}` has two `else` rows", name()))
                .help("remove one, or give it a guard")
                .also(guard_location(&first.written), "the other `else` is here")
        });
    }
    if group.on_reject.is_some()
        && let Some((first, second)) = different_rejections(tried)
    {
        add(second, "fail_state", &|tag| rejections(tag, &name(), first, second));
    }
    let unranked = tried.iter().find(|row| row.priority.is_none()).filter(|_| tried[0].priority.is_some());
    if let Some(row) = unranked {
        add(row, "guard", &|tag| partly_ranked(tag, &name(), row));
    } else if let Some(witness) = overlap {
        let (first, second) = (tried[witness.rows[0]], tried[witness.rows[1]]);
        // The row to change is the one that lacks a guard, or else the later one.
        let later = |row: &Row| (row.guard.is_none(), row.index);
        let (first, second) = if later(first) < later(second) { (first, second) } else { (second, first) };
        add(second, "guard", &|tag| overlapping(tag, &name(), first, second, witness));
    }
    unranked.is_none() && overlap.is_none()
}

fn overlapping(tag: Tag, group: &str, first: &Row, second: &Row, witness: &Witness) -> Error {
    let mut error = Error::new(tag, guard_location(second), format!("two rows of `{group}` can both be taken"));
    if !witness.values.is_empty() {
        error = error.note(format!("both hold when {}", witness.values));
    }
    error.notes.extend(witness.doubt.clone().filter(|_| second.guard.is_some()));
    let help = match (&first.guard, &second.guard, &second.priority) {
        (_, _, Some(priority)) => &format!("both have `priority: {}`: give one another number", priority.value),
        (None, None, _) => "remove one, or give one a `guard` and the other `guard: else`",
        (Some(_), None, _) => "rows have no order: add `guard: else` to take this one only when no other is",
        _ => {
            "make the guards exclude each other, make one `guard: else`, or give each row a `priority` (the lowest wins)"
        }
    };
    error.help(help).also(guard_location(first), "the other row is here")
}

fn partly_ranked(tag: Tag, group: &str, row: &Row) -> Error {
    let help = if row.guard.is_none() {
        "add `guard: else` to take this row only when no other is"
    } else {
        "give this row a `priority` too (the lowest wins), or take it off the others"
    };
    Error::new(tag, guard_location(row), format!("this row of `{group}` has no `priority`, but others do")).help(help)
}

/// Two rows that disagree on what follows when no guard holds.
fn different_rejections<'a>(rows: &[&'a Rc<Row>]) -> Option<(&'a Row, &'a Row)> {
    let edge =
        |row: &Row| [&row.fail_state, &row.fail_auto_event].map(|name| name.as_ref().map(|name| name.value.symbol));
    let mut naming = rows.iter().filter(|row| row.fail_state.is_some());
    let first = naming.next()?;
    Some((first, naming.find(|row| edge(row) != edge(first))?))
}

fn rejections(tag: Tag, group: &str, first: &Row, second: &Row) -> Error {
    let describe = |row: &Row| {
        let state = row.fail_state.iter().map(|state| format!("`{}`", state.value));
        state
            .chain(row.fail_auto_event.iter().map(|event| format!("and fire `{}`", event.value)))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let location = |row: &Row| row.fail_state.as_ref().map_or(row.location, |state| state.location);
    let message =
        format!("if no guard of `{group}` holds, it could go to {}, or to {}", describe(first), describe(second));
    Error::new(tag, location(second), message)
        .help("make them agree, add a `guard: else` row, or write `error_state` if it is for a failed action only")
        .also(location(first), "the other `fail_state` is here")
}
