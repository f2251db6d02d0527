//! `dead-row`: a row or option that can never act, in any state or version that has it.

use super::findings::{Findings, Subject};
use super::guards::Dead;
use super::words::guard_location;
use crate::graph::{Graph, Group, possible_calls};
use crate::table::{Name, Row, Setting, Source, Table};
use crate::{Error, Location, Tag};

/// An edge that has been reported as one that is never taken.
pub(super) struct DeadEdge<'a> {
    pub row: &'a Row,
    pub target: &'a Name,
    /// Whether the row covers any state.
    pub has_source: bool,
}

/// What each written row can do somewhere.
pub(super) struct Liveness(Vec<Life>);

#[derive(Clone, Copy, Default)]
struct Life {
    covers: bool,
    wins: bool,
    dead: Option<Dead>,
    rejects: bool,
    fails: bool,
    times_out: bool,
    /// Its `priority` then also ranks it against the rows of other regions.
    is_in_region: bool,
}

impl Liveness {
    pub fn new(table: &Table) -> Self {
        Self(vec![Life::default(); table.rows.len()])
    }

    /// Notes how `row` fares in one group.
    pub fn note(&mut self, row: &Row, dead: Option<Dead>) {
        let life = &mut self.0[row.index];
        (life.covers, life.wins, life.dead) = (true, life.wins || dead.is_none(), dead.or(life.dead));
    }

    pub fn note_edges(&mut self, graph: &Graph, group: &Group) {
        // A row in a terminal state is wrong as a whole.
        let excused = graph.states[group.source].terminal;
        for row in graph.rows_of(group) {
            let life = &mut self.0[row.written.index];
            life.rejects |= excused || group.on_reject.is_some();
            life.fails |= excused || row.on_error.is_some();
            life.times_out |= excused
                || row.on_timeout.is_some()
                    && possible_calls(graph, row).into_iter().any(|call| graph.can_time_out(call));
            life.is_in_region |= graph.region_of(group.source).is_some();
        }
    }
}

pub(super) fn check<'a>(table: &'a Table, liveness: &Liveness, findings: &mut Findings) -> Vec<DeadEdge<'a>> {
    let mut edges = Vec::new();
    for (row, life) in table.rows.iter().zip(&liveness.0) {
        let mut add = |part, location: Location, message: &str, help: &str| {
            findings
                .add(Tag::DeadRow, Subject::Row(row.index, part), |tag| Error::new(tag, location, message).help(help));
        };
        if !life.covers {
            let (message, help) = match row.source {
                Source::Wildcard { .. } => (
                    "this wildcard covers no state",
                    "remove the row: each state is terminal, left out, or has a row of its own for this trigger",
                ),
                Source::States(_) => (
                    "this row covers no state",
                    "remove it: each child of this parent is terminal, or has a row of its own for this trigger",
                ),
            };
            add("", row.location, message, help);
            let targets = row.target.iter().chain(row.failure_states().map(|state| &state.value));
            edges.extend(targets.map(|target| DeadEdge { row, target, has_source: false }));
            continue;
        }
        match life.dead.filter(|_| !life.wins) {
            Some(Dead::Unsatisfiable) => {
                add("", guard_location(row), "this guard can never hold", "correct it, or remove the row");
            }
            Some(Dead::Outranked) => add(
                "",
                row.priority.as_ref().map_or(row.location, |priority| priority.location),
                "this row is never taken: whenever its guard holds, so does one that outranks it",
                "the lowest `priority` wins: give the narrower guard the lower number, or remove the row",
            ),
            None => {}
        }
        if let Some(priority) = row.priority.as_ref().filter(|_| row.is_else() && !life.is_in_region) {
            add(
                "priority",
                priority.location,
                "`priority` has no effect beside `guard: else`",
                "remove it: `else` is always last",
            );
        }
        for (key, state, cause, help) in dead_failures(table, row, life) {
            add(key, state.location, &format!("this `{key}` is never taken: {cause}"), help);
            edges.push(DeadEdge { row, target: &state.value, has_source: true });
        }
    }
    check_terminal_options(table, findings);
    edges
}

/// Each failure state that is never taken, with its key, why, and what to do.
fn dead_failures<'a>(
    table: &Table,
    row: &'a Row,
    life: &Life,
) -> Vec<(&'static str, &'a Setting<Name>, &'static str, &'static str)> {
    let mut dead = Vec::new();
    let (no_error_type, add_error_type) =
        ("this machine's actions cannot fail", "give the machine an `error` type in its header, or remove this");
    let infallible = !row.actions.is_empty() && !table.actions_can_fail();
    if let Some(state) = row.fail_state.as_ref().filter(|_| !life.rejects && (!life.fails || row.error_state.is_some()))
    {
        let (cause, help) = match (life.fails, row.guard.is_some()) {
            (true, _) => ("no guard can reject, and `error_state` takes failed actions", "remove it"),
            _ if infallible => (no_error_type, add_error_type),
            (_, true) => ("another row is taken when this guard rejects, and no action can fail", "remove it"),
            _ => (
                "the row has no guard and no action that can fail",
                "remove it, or add the `guard` or `action` that it is for",
            ),
        };
        dead.push(("fail_state", state, cause, help));
    }
    if let Some(state) = row.error_state.as_ref().filter(|_| !life.fails) {
        let no_action = (
            "the row has no action that can fail",
            "remove it, or write `fail_state` if it is for a guard that rejects",
        );
        let (cause, help) = if infallible { (no_error_type, add_error_type) } else { no_action };
        dead.push(("error_state", state, cause, help));
    }
    if let Some(state) = row.timeout_state.as_ref().filter(|_| !life.times_out) {
        let help = "declare one, as in `actions { name { timeout: 5s } }`; to limit the wait in a state, add a row with `after(5min)`";
        dead.push(("timeout_state", state, "none of the row's actions has a `timeout`", help));
    }
    dead
}

/// An instance does not wait in a terminal state, and never leaves it.
fn check_terminal_options(table: &Table, findings: &mut Findings) {
    let mut is_terminal = vec![false; table.symbols];
    table.terminal_names().iter().for_each(|name| is_terminal[name.symbol] = true);
    for state in table.states.iter().filter(|state| is_terminal[state.name.symbol]) {
        let options = [
            ("exit", state.exit.first().map(|call| Location::from(&call.name))),
            ("timeout", state.timeout.as_ref().map(|timeout| timeout.location)),
            ("defer", state.defer.first().map(Location::from)),
        ];
        for (key, location) in options.into_iter().filter_map(|(key, location)| Some((key, location?))) {
            findings.add(Tag::DeadRow, Subject::Name(state.name.symbol, key), |tag| {
                let help = if key == "exit" { "move it to `entry`, or remove it" } else { "remove it" };
                Error::new(tag, location, format!("`{key}` has no effect, since `{}` is terminal", state.name))
                    .help(help)
            });
        }
    }
}
