//! `rule`: a path that breaks `never_twice`, `needs` or `clean`.

mod path;

use machine_step::Mishap;
use machine_step::explore::{Happening, Input, Standing, Transition};
use machine_step::proof::{Breach, TooLong};

use super::findings::{Findings, Subject};
use super::interleaving::Story;
use crate::graph::{Callee, Graph, Kind, Trigger};
use crate::rules::{BUDGET, Counterexample, counterexample};
use crate::table::{Name, Rule, RuleKind, Table};
use crate::{Error, Tag};

pub(super) fn check(table: &Table, graph: &Graph, rules: &[(usize, &Rule)], findings: &mut Findings) {
    let mut budget = BUDGET / table.versions.clone().count().max(1);
    for &(index, rule) in rules {
        match counterexample(graph, rule, &mut budget) {
            Ok(None) => {}
            Ok(Some(Counterexample { breach, is_warning })) => findings.add(Tag::Rule, Subject::Rule(index), |tag| {
                Error { is_warning, ..describe(tag, table, graph, rule, &breach) }
            }),
            // Release 0.1.0 searched fewer paths, and may have come to the end of them.
            Err(TooLong) => findings.add(Tag::Limit, Subject::Rule(index), |tag| {
                let error =
                    Error::new(tag, rule.location, "there are too many paths to prove this rule, so it may not hold")
                        .help("split the machine, or `settle` what need not be undone any more");
                Error { is_warning: graph.is_simple(), ..error }
            }),
        }
    }
}

fn describe(tag: Tag, table: &Table, graph: &Graph, rule: &Rule, breach: &Breach) -> Error {
    let (message, help) = complaint(graph, rule, breach);
    let mut help = advice_on_mishap(graph, breach).map_or(help, Into::into);
    let error = |culprit: Option<&Name>| Error::new(tag, culprit.map_or(rule.location, Into::into), message);
    let mut error = if graph.is_simple() {
        let lines: Vec<_> = breach.path.iter().map(|transition| path::line(graph, transition)).collect();
        let error = error(lines.last().and_then(|line| line.last_name));
        (1..).zip(&lines).fold(error, |error, (number, line)| error.note(format!("{number}. {}", line.text)))
    } else {
        let story = Story::of(table, graph, &breach.path);
        help = advice_on_regions(graph, rule, breach, &story).unwrap_or(help);
        story.told(error(story.last_name))
    };
    let happenings = || breach.path.iter().flat_map(|transition| &transition.happenings);
    if let (RuleKind::Clean(_), Some(action)) = (&rule.kind, breach.watched)
        && let Some(undo) = graph.actions[action].undo
        && happenings().rfind(|it| [Happening::Completes(action), Happening::Completes(undo)].contains(it))
            == Some(&Happening::Completes(undo))
    {
        let undo = &graph.actions[undo].name;
        error = error.note(format!("`{undo}` undoes only the newest effect, and an earlier one remains"));
    }
    if happenings().any(|happening| matches!(happening, Happening::Guard { holds: true, .. })) {
        error = error.note("a rule must hold whichever way the guards go");
    }
    error.help(help)
}

/// What is wrong, and what to do about it.
fn complaint(graph: &Graph, rule: &Rule, breach: &Breach) -> (String, String) {
    let watched = breach.watched.map(|action| &graph.actions[action]);
    let undo = watched.and_then(|action| action.undo).map(|undo| &graph.actions[undo].name);
    let durable = graph.kind == Kind::Durable;
    match &rule.kind {
        RuleKind::NeverTwice(action) => (
            format!("`{action}` can start while it is in effect, against `never_twice({action})`"),
            match undo {
                Some(undo) => format!("run `{undo}` before it starts again, or lead to a state from which it cannot"),
                None => format!("lead to a state from which it cannot start again, or give `{action}` an `undo`"),
            } + if durable { "; if each run is final, `settle` after it" } else { "" },
        ),
        RuleKind::Needs(action, needed) => (
            format!("`{action}` can start while `{needed}` is not in effect, against `needs({action}, {needed})`"),
            format!("run `{needed}` on this path and keep it in effect, or lead the path away from `{action}`"),
        ),
        RuleKind::Clean(state) => {
            let (action, undo) =
                watched.map(|action| &action.name).zip(undo).expect("`clean` watches actions with an undo");
            let others =
                if durable { " or `rollback` on the way, or `settle` if it is meant to stand" } else { " on the way" };
            (
                format!("`{state}` can be reached with `{action}` in effect, against `clean({state})`"),
                format!("run `{undo}`{others}"),
            )
        }
    }
}

/// Where the needed action is another region's, the rule is broken by the order of their steps.
fn advice_on_regions(graph: &Graph, rule: &Rule, breach: &Breach, story: &Story) -> Option<String> {
    let (RuleKind::Needs(action, needed), source) = (&rule.kind, story.last_source()?) else { return None };
    let callee = Callee::Action(breach.watched?);
    let runs_needed = graph.rows.iter().filter(|row| row.calls.iter().any(|call| call.callee == callee));
    let row =
        runs_needed.filter(|row| graph.are_concurrent(row.source, source)).min_by_key(|row| &row.written.index)?;
    let after = &graph.states[row.target.unwrap_or(row.source)].name;
    Some(format!(
        "`{needed}` runs in another region: wait for it with `guard: in({after})`, or run `{action}` after `done`"
    ))
}

/// Where the path hangs on an undo that went wrong or on `resume`, that is the place to mend it.
fn advice_on_mishap(graph: &Graph, breach: &Breach) -> Option<&'static str> {
    let last = breach.path.last()?.happenings.last()?;
    let unasked_undo_fails = |pair: &[Happening]| {
        matches!(pair, [Happening::Starts { call: None, .. }, Happening::Fails { mishap: Mishap::Permanent, .. }])
    };
    let undo_fails = breach.path.iter().any(|transition| transition.happenings.windows(2).any(unasked_undo_fails));
    let resumes_done = |transition: &Transition| {
        let is_done = |it: &Happening| matches!(*it, Happening::Takes(row) if graph.rows[row].trigger == Trigger::Done);
        transition.input == Input::Resume && transition.happenings.iter().any(is_done)
    };
    let has_failure = breach.path.iter().flat_map(|it| &it.happenings).any(|it| matches!(it, Happening::Fails { .. }));
    if has_failure && matches!(last, Happening::Starts { watched: Standing::MaybeUndone, .. }) {
        Some("an undo that gives up may have landed: lead its failure to a state that does not rely on the effect")
    } else if undo_fails && graph.kind != Kind::Durable {
        Some("give the row an `error_state`, so that a failed undo cannot leave the machine where the row began")
    } else if breach.path.iter().any(resumes_done) {
        Some("`resume` fires `done` again: let its row leave the state, so that it is taken only once")
    } else if breach.path.iter().any(|transition| transition.input == Input::Resume) {
        Some("`resume` takes a triggerless row from its start: give the row an `error_state`, or split it in two")
    } else {
        None
    }
}
