//! The proofs. Each tag of an error has a file of its name.

mod auto_event;
mod auto_loop;
mod dead_end;
mod dead_row;
mod deadlock;
mod findings;
mod guards;
mod in_guards;
mod interleaving;
mod moves;
mod never_done;
mod nondeterministic;
mod not_total;
mod orphan;
mod rule;
mod runs;
mod shared_field;
mod terminal_exit;
mod together;
mod trap;
mod unknown_name;
mod unreachable;
mod unused;
mod words;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use self::dead_row::Liveness;
use self::findings::{Findings, Subject};
use self::moves::Moves;
use self::runs::{KnownAnswers, Runs};
use crate::graph::{Graph, StateId};
use crate::table::{Row, Table};
use crate::{Assertion, Error, Errors, Tag};

/// Reports what is wrong with `graphs`, and returns what rustc must confirm if nothing is.
pub(crate) fn check(table: &Table, graphs: &[Graph], errors: &mut Errors) -> Vec<Assertion> {
    let mut findings = Findings::new(graphs.len());
    for graph in graphs {
        findings.turn_to(Some(graph));
        terminal_exit::check(graph, &mut findings);
    }
    // What a table lacks through an earlier mistake might be just what the other proofs would miss.
    let assertions =
        if table.incomplete || table.terminal.is_none() { Vec::new() } else { prove(table, graphs, &mut findings) };
    findings.deny_warnings_on_new_rows(table);
    findings.report(errors);
    assertions
}

fn prove(table: &Table, graphs: &[Graph], findings: &mut Findings) -> Vec<Assertion> {
    let mut liveness = Liveness::new(table);
    let mut assertions = judge_groups(table, graphs, &mut liveness, findings);
    findings.turn_to(None);
    let dead_edges = dead_row::check(table, &liveness, findings);
    // An event that is missing from `events` has been reported, and may stand for one that seems to lack a row.
    let events_known = table.events.is_none()
        || graphs.iter().take(1).flat_map(|graph| &graph.events).all(|event| event.declaration.is_some());
    if events_known {
        unused::events(table, findings);
    }
    let mut slips = unused::states_and_actions(table, graphs, findings);
    auto_event::check_options(table, findings);
    let mut answers = KnownAnswers::new();
    for graph in graphs {
        findings.turn_to(Some(graph));
        if graph.has_regions() {
            shared_field::check(graph, findings);
            together::check(table, graph, &mut assertions, findings);
        }
        let moves = Moves::new(table, graph, &dead_edges);
        let unreached = unreachable::Unreached::find(table, graphs, graph, &moves);
        let dead_ends = dead_end::check(table, graph, &moves, &unreached, &mut slips, findings);
        unreached.check(graph, &moves, &slips, findings);
        if events_known {
            auto_event::check(graph, &dead_ends, findings);
        }
        let looping = auto_loop::check(graph, findings);
        check_ways(table, graph, &moves, &[dead_ends, looping].concat(), &mut answers, findings);
    }
    findings.turn_to(None);
    unreachable::check_terminals(table, graphs, &slips, findings);
    let rules = unknown_name::known_rules(table, graphs, &slips, findings);
    for graph in graphs {
        findings.turn_to(Some(graph));
        rule::check(table, graph, &rules, findings);
        orphan::check(table, graph, findings);
    }
    let mut seen = HashSet::new();
    assertions.retain(|assertion| seen.insert((assertion.row.index, assertion.tokens.to_string())));
    assertions
}

/// Checks that each state can finish by the edges as written, and then what is left of all that by the edges that can
/// be taken. Nothing more is said of the `reported` states.
fn check_ways(
    table: &Table,
    graph: &Graph,
    moves: &Moves,
    reported: &[StateId],
    answers: &mut KnownAnswers,
    findings: &mut Findings,
) {
    let must_finish = !table.terminal_names().is_empty();
    let mut ends: Vec<_> = graph.states.iter().map(|state| state.terminal).collect();
    reported.iter().for_each(|&state| ends[state] = true);
    if must_finish && trap::check(graph, moves, &ends, findings) {
        return;
    }
    let Some(runs) = Runs::find(table, graph, answers) else { return report_too_large(table, graph, findings) };
    if must_finish && graph.is_simple() {
        trap::check_idle_exits(table, graph, &runs, &ends, findings);
    }
    if graph.has_regions() && !findings.has_errors() {
        let mut explained = deadlock::check(table, graph, &runs, findings);
        explained.extend(never_done::check(graph, &runs, &explained, findings));
        trap::check_regions(table, graph, &runs, &explained, findings);
    }
    // A warning might only follow from an error.
    if findings.has_errors() {
        return;
    }
    let is_trapped = must_finish && trap::check_runs(graph, &runs, &ends, findings);
    if !is_trapped && !auto_loop::check_runs(graph, &runs, findings) {
        unreachable::check_runs(graph, moves, &runs, findings);
    }
}

/// The edges as written say enough of a simple graph, but not of what happens at once.
fn report_too_large(table: &Table, graph: &Graph, findings: &mut Findings) {
    if !graph.is_simple() {
        findings.add(Tag::Limit, Subject::Name(table.name.symbol, "product"), |tag| {
            Error::new(
                tag,
                &table.name,
                format!("machine `{}` has too many combinations of states to prove", table.name),
            )
            .note("regions are searched together if they share an event or ask about one another with `in(..)`")
            .help("give regions events of their own, or move some of them to a machine of their own")
        });
    }
}

/// Judges each set of rows once, however many states and versions have it as a group.
fn judge_groups(table: &Table, graphs: &[Graph], liveness: &mut Liveness, findings: &mut Findings) -> Vec<Assertion> {
    let (mut verdicts, mut assertions) = (HashMap::new(), Vec::new());
    for graph in graphs {
        findings.turn_to(Some(graph));
        for group in &graph.groups {
            let rows = graph.rows_of(group);
            liveness.note_edges(graph, group);
            if let [only] = rows
                && only.written.conditions().is_empty()
            {
                liveness.note(&only.written, None);
                continue;
            }
            let (tried, otherwise) = rows.split_at(rows.partition_point(|row| !row.written.is_else()));
            // What `in(..)` can answer depends on the source and the version.
            let place = tried.iter().any(|row| row.in_guard.is_some()).then_some((graph.version, group.source));
            let spelled_out = in_guards::spelled_out(graph, &tried.iter().collect::<Vec<_>>());
            let tried: Vec<&Rc<Row>> = spelled_out.iter().collect();
            let must_be_total = graph.must_be_total(group);
            let indices: Vec<_> = tried.iter().map(|row| row.identity()).collect();
            let verdict = verdicts.entry((indices, must_be_total, place)).or_insert_with(|| {
                let mut verdict = guards::judge(table, &tried, must_be_total);
                assertions.append(&mut verdict.assertions);
                verdict
            });
            let is_clear = nondeterministic::check(graph, group, &tried, verdict.overlap.as_ref(), findings);
            if let Some(gap) =
                verdict.gap.as_ref().filter(|_| !verdict.dead.contains(&Some(guards::Dead::Unsatisfiable)))
            {
                not_total::report(graph, group, gap, findings);
            }
            for (row, dead) in tried.iter().zip(&verdict.dead) {
                liveness.note(row, dead.filter(|dead| is_clear || *dead == guards::Dead::Unsatisfiable));
            }
            otherwise.iter().for_each(|row| liveness.note(&row.written, None));
        }
    }
    assertions
}
